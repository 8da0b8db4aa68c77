//! What every acceptance test stands on.
//!
//! ```text
//! let case = Case::new();
//! case.apply(r#"resource "opennebula_template" "t" { name = "acc-web" }"#);
//! let template = case.object::<VmTemplate>("opennebula_template.t");
//! assert_eq!(template.name, case.name("web"));
//! ```
//!
//! - Start every object's name with `acc-`. The rig makes that prefix unique, so tests can share a
//!   real cloud, and finds leftovers by it.
//! - [`Workspace::apply`] also demands that the next plan is empty.
//! - When a [`Case`] is dropped it destroys, and demands that nothing is left.
//! - A test that needs [`Cloud::sandbox`] has `sandbox_only` in its name or its module's.
//! - A test that boots a real guest is in `guests`, and starts with [`Guests::from_env`].
//! - A test that needs a newer tool has a mark such as `needs_actions` there; xtask lists them all,
//!   and reports each as not run where it cannot. No test returns early instead.
//! - [`for_both_roles!`] runs a test as the administrator and as an ordinary user.
//! - With `--official`, it then takes each configuration that applied on a [round trip](round_trip).
//! - A failed test keeps its folder. `TF_LOG` and `TF_LOG_PATH` are passed on.

mod cloud;
mod guest;
mod inventory;
mod probe;
mod report;
mod rpc;
mod workspace;

use std::cell::Cell;
use std::ops::Deref;
use std::thread;

use opennebula_client::{Id, Kind, Object};
use opennebula_sandbox::Options;

pub use self::cloud::Cloud;
pub use self::guest::{Guest, Guests};
pub use self::probe::Probe;
pub use self::report::{Plan, Report};
pub use self::workspace::{PROVIDER, REQUIRED_PROVIDERS, Workspace, isolated, tool};
use crate::switching::round_trip;

/// Makes tests `as_admin::NAME` and `as_user::NAME` from functions that take a `&Case`.
macro_rules! for_both_roles {
    ($($test:ident),+ $(,)?) => {
        mod as_admin {
            $(#[test] fn $test() { super::$test(&$crate::rig::Case::new()) })+
        }
        mod as_user {
            $(#[test] fn $test() { super::$test(&$crate::rig::Case::as_user()) })+
        }
    };
}

/// One test's cloud and working folder. It has all the methods of its [`Workspace`].
pub struct Case {
    pub cloud: Cloud,
    workspace: Workspace,
    /// How many calls the sandbox had had when a plan was last seen to be empty.
    settled_at: Cell<Option<u64>>,
}

impl Case {
    /// As the administrator.
    pub fn new() -> Self {
        Self::on(Cloud::open())
    }

    /// As a new member of the group `users`. The administrator still makes the networks.
    pub fn as_user() -> Self {
        Self::on(Cloud::open().with_user())
    }

    /// On a sandbox with these options, for a test named `sandbox_only`.
    pub fn on_sandbox(options: Options) -> Self {
        Self::on(Cloud::sandbox_with(options))
    }

    fn on(cloud: Cloud) -> Self {
        let workspace = Workspace::new(&cloud);
        Self {
            cloud,
            workspace,
            settled_at: Cell::default(),
        }
    }

    /// As [`Workspace::apply`], and remembers that the state then agreed with the cloud.
    #[track_caller]
    pub fn apply(&self, config: &str) -> Report {
        let report = self.workspace.apply(config);
        self.mark_settled();
        report
    }

    /// Spares the last destroy its refresh, unless the sandbox is written to before then.
    pub fn mark_settled(&self) {
        self.settled_at.set(self.cloud.call_count());
    }

    /// Leaves the cloud and the state as they were before the official binary ran.
    pub fn sweep_after_official(&self) {
        self.workspace.start_afresh();
        self.cloud.clear(&self.workspace.vms());
    }

    /// Given an official binary, takes each configuration that applied on a round trip.
    fn round_trips(&self) -> Vec<String> {
        let Some(official) = round_trip::official() else {
            return Vec::new();
        };
        let trip = |config: String| {
            let faults = round_trip::repeat(&self.workspace, &official, &config);
            self.sweep_after_official();
            faults
        };
        self.take_history().into_iter().flat_map(trip).collect()
    }

    /// The real name of what a configuration calls `acc-{name}`.
    pub fn name(&self, name: &str) -> String {
        format!("{}{name}", self.cloud.prefix)
    }

    /// The ID that the state has for a resource or lookup.
    pub fn id<K>(&self, address: &str) -> Id<K> {
        let id = self.state(address)["id"].to_string();
        id.trim_matches('"').parse().unwrap()
    }

    /// What the server holds for a resource in the state.
    pub fn object<K: Kind>(&self, address: &str) -> Object<K> {
        self.cloud.object(self.id(address))
    }
}

impl Deref for Case {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        if thread::panicking() {
            self.cloud.sweep(&self.workspace.vms());
            return;
        }
        // A refresh is a third of a destroy, and would only repeat the reads of the last plan.
        let is_settled = self
            .settled_at
            .get()
            .is_some_and(|count| self.cloud.is_only_read_since(count));
        let destroy = self.workspace.try_destroy(!is_settled);
        let is_destroyed = destroy.as_ref().is_none_or(Report::is_success);
        let faults = if is_destroyed {
            self.round_trips()
        } else {
            Vec::new()
        };
        let left = self.cloud.sweep(&self.workspace.vms());
        if let Some(report) = destroy {
            report.succeeded();
        }
        assert!(left.is_empty(), "left on the server: {left:#?}");
        let unmet = self.cloud.unmet_faults();
        assert!(unmet.is_empty(), "no reply was lost for {unmet:?}");
        assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    }
}
