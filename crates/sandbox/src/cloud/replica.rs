//! Answering reads from an older copy of the cloud, as a follower and a federation's slave do.

use std::collections::VecDeque;
use std::mem::swap;
use std::time::Duration;

use super::{Cloud, Code, Failure};
use crate::Replica;
use crate::compute::Compute;
use crate::platform::Platform;
use crate::rpc::{Fault, Value};
use crate::template::{Attribute, Vector};

/// What a slave has only a copy of.
const FEDERATED: [&str; 6] = ["user", "group", "vdc", "zone", "market", "marketapp"];
/// A slave reads its ACL rules from that copy only this often.
const ACL_RELOAD: Duration = Duration::from_secs(1);

pub struct Lag {
    replica: Replica,
    time: Duration,
    /// The cloud as it was until each of its recent changes, oldest first.
    past: VecDeque<(Duration, Compute, Platform)>,
}

impl Lag {
    /// How old the answer to a call is; none if the call is passed on, or is about the slave's own zone.
    fn of_answer(&self, method: &str) -> Option<Duration> {
        let (object, _) = method.strip_prefix("one.")?.split_once(".info")?;
        match (self.replica, object.trim_end_matches("pool")) {
            (Replica::Follower, "acl") => None,
            (Replica::Slave, "acl") => Some(self.time + ACL_RELOAD),
            (Replica::Slave, kind) if !FEDERATED.contains(&kind) => None,
            _ => Some(self.time),
        }
    }
}

impl Cloud {
    pub fn set_lag(&mut self, replica: Replica, time: Duration) {
        let (mode, server) = match replica {
            Replica::Follower => ("STANDALONE", "0"),
            Replica::Slave => ("SLAVE", "-1"),
        };
        let federation = [("MODE", mode), ("SERVER_ID", server), ("ZONE_ID", "0")];
        let config = &mut self.platform.config;
        config.remove("FEDERATION");
        config.push(
            "FEDERATION",
            Attribute::Vector(Vector::from_iter(federation)),
        );
        config.set("MANAGER_TIMER", ACL_RELOAD.as_secs());
        let past = VecDeque::new();
        self.lag = Some(Lag {
            replica,
            time,
            past,
        });
    }

    /// Keeps the cloud as it is, because it is about to change.
    pub fn remember(&mut self) {
        let now = self.uptime();
        if let Some(lag) = &mut self.lag {
            let longest = lag.time + ACL_RELOAD;
            lag.past.retain(|(until, ..)| *until + longest > now);
            lag.past
                .push_back((now, self.compute.clone(), self.platform.clone()));
        }
    }

    /// Answers a call as the server does that clients reach, which may be a replica.
    pub fn answer(&mut self, method: &str, params: &[Value]) -> Result<Value, Fault> {
        let Some(lag) = &self.lag else {
            return self.dispatch(method, params);
        };
        if let Some(age) = lag.of_answer(method) {
            return self.as_it_was(age, |cloud| cloud.dispatch(method, params));
        }
        let (is_follower, age) = (lag.replica == Replica::Follower, lag.time);
        // The replica checks the credentials itself, before it passes a call on.
        if let [Value::String(credentials), ..] = params
            && self
                .as_it_was(age, |cloud| {
                    crate::platform::authenticate(cloud, credentials)
                })
                .is_none()
        {
            return self.as_it_was(age, |cloud| cloud.dispatch(method, params));
        }
        if !method.contains(".info") {
            self.remember();
        }
        match self.dispatch(method, params) {
            Err(fault) if is_follower && self.has_method(method) => {
                Failure::new(Code::Internal, fault.text).into_reply(method)
            }
            reply => reply,
        }
    }

    fn as_it_was<T>(&mut self, age: Duration, look: impl FnOnce(&mut Self) -> T) -> T {
        let (now, mut lag) = (self.uptime(), self.lag.take());
        let mut past = lag.iter_mut().flat_map(|lag| &mut lag.past);
        let seen = match past.find(|(until, ..)| *until + age > now) {
            None => look(self),
            Some((_, compute, platform)) => {
                swap(compute, &mut self.compute);
                swap(platform, &mut self.platform);
                let seen = look(self);
                swap(compute, &mut self.compute);
                swap(platform, &mut self.platform);
                seen
            }
        };
        self.lag = lag;
        seen
    }
}
