//! The log of calls, and the disruptions planned for them.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Outcome, Response};

const LOG_LENGTH: usize = 100_000;

/// One call that the sandbox received.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallRecord {
    /// Its place in the order of arrival, from 1.
    pub number: u64,
    /// The XML-RPC method, such as `one.vm.info`, or OneFlow's verb and path, such as `GET /service/3`.
    pub method: String,
    /// The length of the request's body.
    pub request_bytes: usize,
    /// The length of the reply's body; 0 if none was sent.
    pub reply_bytes: usize,
    /// The disruption that it met.
    pub disruption: Option<Disruption>,
}

/// Selects a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// The call with this [number](CallRecord::number).
    Call(u64),
    /// A call of this [method](CallRecord::method).
    Method(String),
}

impl Trigger {
    fn matches(&self, call: &CallRecord) -> bool {
        match self {
            Self::Call(number) => *number == call.number,
            Self::Method(method) => *method == call.method,
        }
    }
}

/// A way for a call to go wrong between the client and the cloud.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Disruption {
    /// Close the connection without acting.
    Refuse,
    /// Answer with an error of the server's own without acting, as when its database fails.
    Deny,
    /// Act, then close the connection without replying.
    DropReply,
    /// Answer with this HTTP status without acting, like a proxy that cannot reach the cloud.
    Status(u16),
    /// Act, then answer with this HTTP status, like a proxy that gave up waiting.
    ActThenStatus(u16),
    /// Neither act nor reply, until the client gives up.
    Hang,
    /// Act, then keep silent until the client gives up.
    ActThenHang,
    /// Answer with HTTP 504 at once and act after this time, like a gateway that gives up on a busy server.
    Late(Duration),
}

#[derive(Default)]
pub struct Traffic {
    state: Mutex<State>,
    logged: Condvar,
}

#[derive(Default)]
struct State {
    count: u64,
    log: VecDeque<CallRecord>,
    planned: Vec<(Trigger, Disruption)>,
}

impl Traffic {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets a call through to `act`, unless a disruption is planned for it. `denial` is how
    /// this server says that it has failed, and `postpone` has it act after a time.
    pub fn pass(
        &self,
        method: String,
        request_bytes: usize,
        act: impl FnOnce() -> Response,
        denial: impl FnOnce() -> Response,
        postpone: impl FnOnce(Duration),
    ) -> Outcome {
        use Disruption::{ActThenHang, ActThenStatus, Deny, DropReply, Hang, Late, Refuse, Status};

        // Held throughout, so that the cloud acts on calls in the order of their numbers.
        let mut state = self.state();
        state.count += 1;
        let mut call = CallRecord {
            number: state.count,
            method,
            request_bytes,
            reply_bytes: 0,
            disruption: None,
        };
        let planned = state
            .planned
            .iter()
            .position(|(trigger, _)| trigger.matches(&call));
        call.disruption = planned.map(|index| state.planned.remove(index).1);
        let outcome = match call.disruption {
            None => Outcome::Respond(act()),
            Some(disruption) => {
                if matches!(disruption, DropReply | ActThenStatus(_) | ActThenHang) {
                    act();
                }
                match disruption {
                    Refuse | DropReply => Outcome::Close,
                    Deny => Outcome::Respond(denial()),
                    Status(status) | ActThenStatus(status) => {
                        Outcome::Respond(Response::error(status))
                    }
                    Hang | ActThenHang => Outcome::Hang,
                    Late(delay) => {
                        postpone(delay);
                        Outcome::Respond(Response::error(504))
                    }
                }
            }
        };
        if let Outcome::Respond(response) = &outcome {
            call.reply_bytes = response.body.len();
        }
        if state.log.len() == LOG_LENGTH {
            state.log.pop_front();
        }
        state.log.push_back(call);
        self.logged.notify_all();
        outcome
    }

    pub fn plan(&self, trigger: Trigger, disruption: Disruption) {
        self.state().planned.push((trigger, disruption));
    }

    pub fn calm(&self) {
        self.state().planned.clear();
    }

    pub fn calls(&self) -> Vec<CallRecord> {
        self.state().log.iter().cloned().collect()
    }

    pub fn count(&self) -> u64 {
        self.state().count
    }

    pub fn wait_for(&self, trigger: &Trigger, timeout: Duration) -> Option<CallRecord> {
        let find = |state: &State| {
            state
                .log
                .iter()
                .rfind(|call| trigger.matches(call))
                .cloned()
        };
        let waited = self
            .logged
            .wait_timeout_while(self.state(), timeout, |state| find(state).is_none());
        find(&waited.unwrap_or_else(PoisonError::into_inner).0)
    }
}
