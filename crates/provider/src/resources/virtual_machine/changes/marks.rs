//! The markers by which an update, and the state after it, know the devices that it attaches.

use opennebula_client::Vector;
use opennebula_runtime::marker;
use opennebula_runtime::vm::device::DeviceKind;

use super::ChangeSet;
use super::step::{Action, Attach, Owner};

impl ChangeSet {
    /// Gives each device that may be attached a marker, so that the state can name it beforehand.
    pub fn mark(&mut self, prefix: &str) {
        for step in &mut self.steps {
            let (request, keeps_marker) = match &mut step.action {
                // Another resource may know this one by the marker that it has.
                Action::Attach(Attach {
                    owner: Owner::Others,
                    request,
                    succeeds,
                    ..
                }) => {
                    let old = succeeds.first().and_then(|old| old.get(marker::KEY));
                    request.set(marker::KEY, old.map_or_else(marker::fresh, str::to_owned));
                    continue;
                }
                Action::Attach(Attach { request, .. }) | Action::Try { request, .. } => {
                    (request, false)
                }
                Action::Detach {
                    put_back: Some(request),
                    ..
                } => (request, true),
                _ => continue,
            };
            if !keeps_marker || request.get(marker::KEY).is_none() {
                let is_alias = DeviceKind::of(request) == DeviceKind::Alias;
                let prefix = if is_alias { "" } else { prefix };
                request.set(marker::KEY, format!("{prefix}{}", marker::fresh()));
            }
        }
    }

    /// The marked requests that may have made a device for `owner`, the final one first.
    pub fn requests_of(&self, kind: DeviceKind, owner: Owner) -> impl Iterator<Item = &Vector> {
        self.steps
            .iter()
            .rev()
            .filter_map(move |step| match &step.action {
                Action::Attach(Attach {
                    owner: it, request, ..
                })
                | Action::Try { owner: it, request }
                    if *it == owner && DeviceKind::of(request) == kind =>
                {
                    Some(request)
                }
                _ => None,
            })
    }

    /// The marked request that may have put `device` back.
    pub fn put_back_of(&self, device: &Vector) -> Option<&Vector> {
        self.steps.iter().find_map(|step| match &step.action {
            Action::Detach { held, put_back } if held == device => put_back.as_ref(),
            _ => None,
        })
    }
}
