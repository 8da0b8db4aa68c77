//! Errors that say what failed, on which object, why, and what to do.

use std::fmt::Display;

use opennebula_client::Error;
use tfplugin::{Context, Diagnostic, Path, Plan};

pub type Result<T> = std::result::Result<T, Failure>;

/// Why a step failed. [`Failure::explain`] adds which object it was.
#[derive(Clone, Debug)]
pub struct Failure(Box<Details>);

#[derive(Clone, Debug, Default)]
struct Details {
    step: Option<String>,
    reason: String,
    advice: Option<String>,
    path: Path,
    is_unauthorized: bool,
    is_in_use: bool,
    is_from_call: bool,
    is_from_driver: bool,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self(Box::new(Details {
            reason: reason.into(),
            ..Details::default()
        }))
    }

    /// The object cannot go while `users` have it.
    pub fn in_use(users: &[String]) -> Self {
        let mut failure = Self::new(format!("It is in use by {}.", listed(users)));
        failure.0.is_in_use = true;
        failure
    }

    pub fn is_in_use(&self) -> bool {
        self.0.is_in_use
    }

    /// Says what to do, in place of any general advice.
    pub fn advise(mut self, advice: impl Into<String>) -> Self {
        self.0.advice = Some(advice.into());
        self
    }

    /// Names the step, to follow "Could not", as in "attach disk[1]".
    pub fn during(mut self, step: impl Into<String>) -> Self {
        self.0.step = Some(step.into());
        self
    }

    /// Points at the argument concerned.
    pub fn at(mut self, path: impl Into<Path>) -> Self {
        self.0.path = path.into();
        self
    }

    /// Whether the server refused because the user lacks a right.
    pub fn is_unauthorized(&self) -> bool {
        self.0.is_unauthorized
    }

    /// Whether the server accepted the call, and then could not carry it out.
    pub fn is_from_driver(&self) -> bool {
        self.0.is_from_driver
    }

    /// Puts what the reason is about before it.
    pub fn concerning(mut self, subject: impl Display) -> Self {
        self.0.reason = format!("{subject}: {}", self.0.reason);
        self
    }

    /// Adds a paragraph after the advice.
    pub fn also(self, paragraph: impl Display) -> Self {
        let advice = match &self.0.advice {
            Some(advice) => format!("{advice}\n\n{paragraph}"),
            None => paragraph.to_string(),
        };
        self.advise(advice)
    }

    /// What failed and why, as a sentence.
    pub fn cause(&self) -> String {
        let mut cause = match &self.0.step {
            Some(step) => format!("Could not {step}: {}", self.0.reason),
            None => capitalised(&self.0.reason),
        };
        if !cause.ends_with('.') {
            cause.push('.');
        }
        cause
    }

    /// The cause, and then the advice.
    pub fn detail(&self) -> String {
        match &self.0.advice {
            Some(advice) => format!("{}\n\n{advice}", self.cause()),
            None => self.cause(),
        }
    }

    /// The one place where a failure becomes a message.
    pub fn explain(self, verb: &str, subject: impl Display) -> Diagnostic {
        Diagnostic::error(format!("Cannot {verb} {subject}"), self.detail()).at(self.0.path)
    }

    /// Ends a plan. An update that the object cannot take fails only at apply, so that it blocks no
    /// destroy. A call that failed leaves the plan incomplete, and so fails it.
    pub fn end_plan<P, M>(
        self,
        cx: &Context<P>,
        plan: &Plan<M>,
        subject: impl Display,
    ) -> tfplugin::Result<()> {
        if plan.prior.is_none() || self.0.is_from_call {
            return Err(self.explain("plan", subject));
        }
        cx.refuse(self.explain("update", subject));
        Ok(())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let mut failure = Self::new(error.to_string());
        failure.0.is_unauthorized = error.is_unauthorized();
        failure.0.is_from_driver = matches!(error, Error::Failed { .. });
        failure.0.is_from_call = !matches!(error, Error::Invalid(_));
        match advice(&error) {
            Some(advice) => failure.advise(advice),
            None => failure,
        }
    }
}

fn advice(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Unreachable { .. } => {
            "Check the provider's `endpoint` and `flow_endpoint`, and that OpenNebula is running."
        }
        Error::TimedOut { .. } => {
            "If it only needs more time, raise the limit in the resource's `timeouts` block."
        }
        Error::Failed { .. } => {
            "The object's log in OpenNebula has the details. Mend the cause and apply again."
        }
        Error::Cancelled => "What was done so far is in the state. Apply again to finish.",
        Error::OutcomeUnknown { .. } => {
            "Look in OpenNebula for what the call would have made, and import it if it is there."
        }
        _ if error.is_unauthenticated() => {
            "Check the provider's `username` and `password`. A disabled user and an expired token give this error too."
        }
        _ if error.is_over_quota() => {
            "Free some of what the quota counts, or ask an administrator to raise it."
        }
        _ if error.is_locked() => {
            "Apply `lock = \"UNLOCK\"` to the locked object first, or ask whoever locked it."
        }
        _ if error.says("restricted attribute") => {
            "Only administrators may set that attribute. Leave it out, or have them put it in a template."
        }
        _ if error.is_unauthorized() => {
            "Ask an administrator for the permission. A locked object gives this error too."
        }
        _ if error.is_name_taken() => {
            "Choose another name, or import the object that has this one."
        }
        _ if error.says("Cannot get IP/MAC lease") => {
            "The address is taken, on hold or outside the network's ranges, or the network has no free address. If a range is added in the same apply, take `network_id` from that range's `virtual_network_id`, so that it comes first."
        }
        _ => return None,
    })
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

/// "a, b and c", cut short after ten.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 10;
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST {
        let more = items.split_off(MOST).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
