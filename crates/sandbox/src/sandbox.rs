//! The handle on a running sandbox.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::cloud::Cloud;
use crate::transport::{CallRecord, Disruption, Listener, Server, Trigger};
use crate::{DriverAction, Guest, Options, Replica, compute, platform};

/// A running sandbox. It serves from threads of its own, on loopback only, until it is dropped.
pub struct Sandbox {
    server: Arc<Server>,
    endpoint: String,
    flow_endpoint: String,
    _listeners: [Listener; 2],
}

impl Sandbox {
    /// Starts a fresh cloud: one host, the three default datastores and the administrator.
    pub fn start(options: Options) -> io::Result<Self> {
        let server = Arc::new(Server::new(Cloud::new(options.clone())));
        let oned = Listener::start(options.port, &server, Server::oned)?;
        let flow = Listener::start(options.flow_port, &server, Server::flow)?;
        Ok(Self {
            server,
            endpoint: format!("http://{}{}", oned.address(), options.rpc_path),
            flow_endpoint: format!("http://{}", flow.address()),
            _listeners: [oned, flow],
        })
    }

    /// The URL of the XML-RPC API.
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// The URL of OneFlow.
    pub fn flow_endpoint(&self) -> &str {
        &self.flow_endpoint
    }

    /// The administrator's name.
    pub fn username(&self) -> &str {
        platform::ADMIN_NAME
    }

    /// The administrator's password.
    pub fn password(&self) -> &str {
        platform::ADMIN_PASSWORD
    }

    /// Sets how long transient states last from now on, except where an action has its own delay.
    pub fn set_delay(&self, delay: Duration) {
        self.server.cloud().options.delay = delay;
    }

    /// Sets how long one driver action takes from now on.
    pub fn set_action_delay(&self, action: DriverAction, delay: Duration) {
        self.server.cloud().options.delays.insert(action, delay);
    }

    /// Makes a driver action fail from now on, or work again.
    pub fn set_failing(&self, action: DriverAction, failing: bool) {
        let mut cloud = self.server.cloud();
        if failing {
            cloud.options.failing.insert(action);
        } else {
            cloud.options.failing.remove(&action);
        }
    }

    /// Makes the next such driver action fail, and only that one. Each call adds one failure.
    pub fn fail_next(&self, action: DriverAction) {
        self.server.cloud().failing_once.push(action);
    }

    /// Makes hosts ask guest agents for their addresses. Like stock hosts, they do not at first.
    pub fn set_guest_agents(&self, are_asked: bool) {
        self.server.cloud().asks_guest_agents = are_asked;
    }

    /// Makes it answer as a replica that is `lag` behind. Clients that have written already do not notice.
    pub fn set_lag(&self, replica: Replica, lag: Duration) {
        self.server.cloud().set_lag(replica, lag);
    }

    /// Sets `VM_SUBMIT_ON_HOLD`, which holds every new VM.
    pub fn set_submit_on_hold(&self, holds: bool) {
        let config = &mut self.server.cloud().platform.config;
        config.set("VM_SUBMIT_ON_HOLD", compute::yes_no(holds));
    }

    /// What a VM really has, which can differ from its record. None unless it is on a host.
    pub fn guest(&self, vm: u32) -> Option<Guest> {
        let mut cloud = self.server.cloud();
        cloud.catch_up();
        compute::vm::inspect_guest(&cloud, vm.try_into().ok()?)
    }

    /// Makes a running guest power itself off. The server notices after [`DriverAction::MonitorVm`].
    pub fn halt_guest(&self, vm: u32) {
        let mut cloud = self.server.cloud();
        cloud.catch_up();
        compute::vm::halt_guest(&mut cloud, vm.cast_signed());
    }

    /// Lists another sandbox as a zone of this one's federation, with the next ID from 100.
    /// The two share nothing else.
    pub fn add_zone(&self, name: &str, zone: &Sandbox) {
        let cloud = &mut self.server.cloud();
        platform::add_zone(cloud, name, zone.endpoint(), zone.flow_endpoint());
    }

    /// Lets `time` pass at once for the work in progress, so that a test need not sleep.
    pub fn advance(&self, time: Duration) {
        self.server.cloud().skip(time);
    }

    /// The calls received, oldest first. Only the latest 100,000 are kept.
    pub fn calls(&self) -> Vec<CallRecord> {
        self.server.traffic.calls()
    }

    /// How many calls have arrived, which is also the number of the latest one.
    pub fn call_count(&self) -> u64 {
        self.server.traffic.count()
    }

    /// Disrupts one call that is yet to arrive.
    pub fn disrupt(&self, trigger: Trigger, disruption: Disruption) {
        self.server.traffic.plan(trigger, disruption);
    }

    /// Withdraws the disruptions that no call has met yet.
    pub fn calm(&self) {
        self.server.traffic.calm();
    }

    /// Blocks until the log holds a call that matches, and returns the latest such call.
    ///
    /// A call is logged once the cloud has acted on it, or a disruption has kept it from doing so.
    pub fn wait_for(&self, trigger: &Trigger, timeout: Duration) -> Option<CallRecord> {
        self.server.traffic.wait_for(trigger, timeout)
    }
}
