//! From sockets to the cloud and back.

mod http;
mod listener;
mod traffic;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use http::{Request, Response};
pub use listener::Listener;
pub use traffic::{CallRecord, Disruption, Trigger};

use crate::cloud::{Cloud, Code, Failure};
use crate::rpc::{self, MethodCall};
use traffic::Traffic;

const DENIAL: &str = "The sandbox was told to deny this call.";

pub struct Server {
    cloud: Mutex<Cloud>,
    pub traffic: Traffic,
}

/// What to do with a connection once its request has been read.
pub enum Outcome {
    Respond(Response),
    Close,
    Hang,
}

impl Server {
    pub fn new(cloud: Cloud) -> Self {
        Self {
            cloud: Mutex::new(cloud),
            traffic: Traffic::default(),
        }
    }

    /// The cloud as it is now, with all the work that was due done.
    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        let mut cloud = self.cloud.lock().unwrap_or_else(PoisonError::into_inner);
        cloud.catch_up();
        cloud
    }

    pub fn oned(&self, request: &Request) -> Outcome {
        if request.path != self.cloud().options.rpc_path {
            return Outcome::Respond(Response::error(404));
        }
        if request.method != "POST" {
            return Outcome::Respond(Response::error(405));
        }
        let call = MethodCall::parse(&request.body);
        let method = call
            .as_ref()
            .map(|call| call.name.clone())
            .unwrap_or_default();
        let respond = |result| Response::new(200, "text/xml; charset=utf-8", rpc::response(result));
        let act = || respond(call.and_then(|call| self.cloud().answer(&call.name, &call.params)));
        let denial = || respond(Failure::new(Code::Internal, DENIAL).into_reply(&method));
        let postpone = |delay| {
            if let Ok(call) = MethodCall::parse(&request.body) {
                self.cloud().after(delay, move |cloud| {
                    drop(cloud.answer(&call.name, &call.params))
                });
            }
        };
        (self.traffic).pass(method.clone(), request.body.len(), act, denial, postpone)
    }

    pub fn flow(&self, request: &Request) -> Outcome {
        let method = format!("{} {}", request.method, request.path);
        let act = || crate::flow::handle(&mut self.cloud(), request);
        let denial = || Response::new(500, "text/html;charset=utf-8", DENIAL);
        let postpone = |delay| {
            let request = request.clone();
            self.cloud().after(delay, move |cloud| {
                drop(crate::flow::handle(cloud, &request))
            });
        };
        self.traffic
            .pass(method, request.body.len(), act, denial, postpone)
    }
}
