//! From sockets to the cloud and back.

mod http;
mod listener;
mod traffic;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use http::{Request, Response};
pub use listener::Listener;
pub use traffic::{CallRecord, Disruption, Trigger};

use crate::cloud::Cloud;
use crate::rpc::{self, MethodCall};
use traffic::Traffic;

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
        self.traffic.pass(method, request.body.len(), || {
            let result = call.and_then(|call| self.cloud().dispatch(&call.name, &call.params));
            Response::new(200, "text/xml; charset=utf-8", rpc::response(result))
        })
    }

    pub fn flow(&self, request: &Request) -> Outcome {
        let method = format!("{} {}", request.method, request.path);
        self.traffic.pass(method, request.body.len(), || {
            crate::flow::handle(&mut self.cloud(), request)
        })
    }
}
