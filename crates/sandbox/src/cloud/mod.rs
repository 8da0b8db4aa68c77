//! The state of the cloud, and what all its kinds of object share.

mod access;
mod call;
mod clock;
mod dispatch;
mod failure;
mod kind;
mod meta;
mod object;
mod replica;
pub mod shared;

use std::sync::Arc;

pub use access::{Right, Session, Target};
pub use call::{Call, Reply};
pub use clock::{dated, now};
pub use dispatch::Methods;
pub use failure::{Code, Failure};
pub use kind::Kind;
pub use meta::{Meta, Permissions, check_name};
pub(crate) use object::stored;
pub use object::{Id, Names, Object, Pool, Stored, View, id_list, join_ids};

use crate::compute::Compute;
use crate::platform::Platform;
use crate::template::Template;
use crate::{DriverAction, Options, Version};

pub struct Cloud {
    pub options: Options,
    /// Each entry fails one driver action.
    pub failing_once: Vec<DriverAction>,
    /// Whether hosts ask guest agents, which stock ones do not.
    pub asks_guest_agents: bool,
    pub compute: Compute,
    pub platform: Platform,
    pub service_waits: Vec<crate::flow::Wait>,
    clock: clock::Clock,
    methods: Arc<Methods>,
    lag: Option<replica::Lag>,
}

impl Cloud {
    pub fn new(options: Options) -> Self {
        Self {
            failing_once: Vec::new(),
            asks_guest_agents: false,
            compute: Compute::new(),
            platform: Platform::new(options.version),
            service_waits: Vec::new(),
            clock: clock::Clock::new(),
            methods: Arc::new(Methods::all()),
            lag: None,
            options,
        }
    }

    /// Whether this is a release before 7.0.
    pub fn is_v6(&self) -> bool {
        self.options.version == Version::V6_10
    }

    /// Parses a template; an error is a failure with the code [`Code::Internal`].
    pub fn parse(&self, source: &str) -> Result<Template, Failure> {
        Template::parse(source, self.options.version).map_err(Failure::internal)
    }

    pub fn get<T: Stored>(&self, id: Id) -> Result<&T, Failure> {
        T::pool(self)
            .get(id)
            .ok_or_else(|| Failure::missing(T::KIND, id))
    }

    pub fn get_mut<T: Stored>(&mut self, id: Id) -> Result<&mut T, Failure> {
        T::pool_mut(self)
            .get_mut(id)
            .ok_or_else(|| Failure::missing(T::KIND, id))
    }
}
