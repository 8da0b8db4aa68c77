//! Errors that say what failed, on which object, why, and what to do.

use std::fmt::Display;

use opennebula_client::Error as ClientError;
use opennebula_runtime::{Error, ErrorKind};
use tfplugin::{Context, Diagnostic, Path, Plan};

use super::advice::advice;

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
    /// What the runtime or the client said, if the failure is theirs.
    source: Option<Error>,
    /// Whether it was foreseen, before any write, that another object has what this one needs.
    is_contested: bool,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self(Box::new(Details {
            reason: reason.into(),
            ..Details::default()
        }))
    }

    pub fn is(&self, kind: &ErrorKind) -> bool {
        (self.0.source.as_ref()).is_some_and(|error| error.kind() == kind)
    }

    /// Whether the server's refusal has this phrase.
    pub fn says(&self, phrase: &str) -> bool {
        self.client_error().is_some_and(|error| error.says(phrase))
    }

    pub fn is_in_use(&self) -> bool {
        self.is(&ErrorKind::InUse) || self.says("is not empty")
    }

    /// Says whether it is only that another object has what this one needs, and nothing has been written.
    pub fn contested(mut self, is_contested: bool) -> Self {
        self.0.is_contested = is_contested;
        self
    }

    /// Whether the same update can be tried again, once another object has given something up.
    pub fn is_contested(&self) -> bool {
        self.0.is_contested || self.client_error().is_some_and(ClientError::is_name_taken)
    }

    /// Whether a creation that failed like this may work once another object has given something up.
    pub fn is_for_want_of_room(&self) -> bool {
        const PHRASES: [&str; 4] = [
            "persistent and already in use",
            "already exists",
            "Not enough free addresses",
            "Cannot get IP/MAC lease",
        ];
        self.is_contested()
            || self.client_error().is_some_and(ClientError::is_over_quota)
            || PHRASES.iter().any(|phrase| self.says(phrase))
    }

    /// Says what to do, in place of any general advice.
    pub fn advise(mut self, advice: impl Into<String>) -> Self {
        self.0.advice = Some(advice.into());
        self
    }

    /// Gives `advice` only if the server's refusal has `phrase`.
    pub fn advise_on(self, phrase: &str, advice: &str) -> Self {
        if self.says(phrase) {
            self.advise(advice)
        } else {
            self
        }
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
        self.client_error()
            .is_some_and(ClientError::is_unauthorized)
    }

    fn client_error(&self) -> Option<&ClientError> {
        self.0.source.as_ref()?.client_error()
    }

    /// Puts what the reason is about before it.
    pub fn concerning(mut self, subject: impl Display) -> Self {
        self.0.reason = format!("{subject}: {}", self.0.reason);
        self
    }

    /// Puts more of the reason after it.
    pub fn followed_by(mut self, text: &str) -> Self {
        self.0.reason += text;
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
        let is_from_call = !matches!(self.client_error(), None | Some(ClientError::Invalid(_)));
        if plan.prior.is_none() || is_from_call {
            return Err(self.explain("plan", subject));
        }
        if self.0.is_contested {
            let summary = format!("The update of {subject} needs something that is in use");
            let detail = format!(
                "If another resource gives it up in this apply, the update waits for that. Otherwise it will fail as follows, before it changes any device.\n\n{}",
                self.detail()
            );
            cx.report(Diagnostic::warning(summary, detail).at(self.0.path));
            return Ok(());
        }
        cx.refuse(self.explain("update", subject));
        Ok(())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let path = match error.kind() {
            ErrorKind::NeedsRecovery => "desired_state".into(),
            _ => Path::default(),
        };
        Self(Box::new(Details {
            step: None,
            reason: error.to_string(),
            advice: advice(error.kind()),
            path,
            source: Some(error),
            is_contested: false,
        }))
    }
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        Error::from(error).into()
    }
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
