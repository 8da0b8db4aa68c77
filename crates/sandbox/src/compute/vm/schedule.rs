//! Scheduled actions. They are stored, and never carried out.

use super::actions::ACTIONS;
use super::{Vm, method};
use crate::cloud::{Call, Cloud, Code, Failure, Id, Methods, Reply, Right};
use crate::template::Vector;
use crate::xml::Xml;

/// The keys that are kept, in the order in which they are shown, with their defaults.
const FIELDS: [(&str, &str); 10] = [
    ("ACTION", ""),
    ("ARGS", ""),
    ("TIME", "-1"),
    ("REPEAT", "-1"),
    ("DAYS", ""),
    ("END_TYPE", "-1"),
    ("END_VALUE", "-1"),
    ("DONE", "-1"),
    ("MESSAGE", ""),
    ("WARNING", "0"),
];

const MORE_ACTIONS: &[&str] = &[
    "backup",
    "snapshot-create",
    "snapshot-revert",
    "snapshot-delete",
    "disk-snapshot-create",
    "disk-snapshot-revert",
    "disk-snapshot-delete",
];

#[derive(Clone)]
pub struct ScheduledAction(Vector);

impl ScheduledAction {
    /// A time such as `+60` counts from `origin`.
    pub fn new(sent: &Vector, origin: u64) -> Result<Self, String> {
        Self(FIELDS.into_iter().collect()).merged(sent, origin)
    }

    pub fn merged(&self, sent: &Vector, origin: u64) -> Result<Self, String> {
        let mut fields = self.0.clone();
        fields.merge(sent.only(&FIELDS.map(|(key, _)| key)));
        let time: u64 = fields
            .number("TIME")
            .ok_or("Unable to compute scheduled action time")?;
        if fields.text("TIME").starts_with('+') {
            fields.set("TIME", origin.saturating_add(time));
        }
        Ok(Self(fields))
    }

    pub(super) fn for_vm(sent: &Vector, origin: u64) -> Result<Self, String> {
        check_action(
            sent.filled("ACTION")
                .ok_or("No ACTION in template for Scheduled Action.")?,
        )?;
        Self::new(sent, origin)
    }

    pub fn missing(id: Id) -> Failure {
        Failure::Refused {
            code: Code::NoExists,
            text: format!("Error getting scheduled action [{id}]."),
            id,
        }
    }

    pub fn write(&self, xml: &mut Xml, id: Id, parent: Id, parent_kind: &str) {
        xml.element("SCHED_ACTION", |xml| {
            xml.cdata("ID", id)
                .cdata("PARENT_ID", parent)
                .cdata("TYPE", parent_kind);
            for (key, _) in FIELDS {
                xml.cdata(key, self.0.text(key));
            }
        });
    }
}

fn check_action(name: &str) -> Result<(), String> {
    if ACTIONS.contains(&name) || MORE_ACTIONS.contains(&name) {
        Ok(())
    } else {
        Err(format!("{name} is not supported."))
    }
}

impl Vm {
    pub(super) fn add_scheduled(&mut self, cloud: &mut Cloud, action: ScheduledAction) -> Id {
        let id = cloud.compute.next_scheduled_action;
        cloud.compute.next_scheduled_action += 1;
        self.scheduled.insert(id, action);
        id
    }
}

pub fn register(methods: &mut Methods) {
    method(methods, "schedadd", Right::Manage, |cloud, vm, call| {
        let action = ScheduledAction::for_vm(&sent(cloud, call.string(1)?)?, vm.started)
            .map_err(Failure::action)?;
        Ok(vm.add_scheduled(cloud, action).into())
    });
    method(methods, "schedupdate", Right::Manage, update);
    method(methods, "scheddelete", Right::Manage, |cloud, vm, call| {
        let id = call.int(1)?;
        vm.scheduled
            .remove(&id)
            .ok_or_else(|| ScheduledAction::missing(id))?;
        Ok(if cloud.is_v6() { id } else { vm.id() }.into())
    });
}

fn update(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let (id, sent) = (call.int(1)?, sent(cloud, call.string(2)?)?);
    let action = vm
        .scheduled
        .get_mut(&id)
        .ok_or_else(|| ScheduledAction::missing(id))?;
    sent.filled("ACTION")
        .map_or(Ok(()), check_action)
        .map_err(Failure::action)?;
    *action = action.merged(&sent, vm.started).map_err(Failure::action)?;
    Ok(id.into())
}

fn sent(cloud: &Cloud, source: &str) -> Result<Vector, Failure> {
    cloud
        .parse(source)?
        .vector("SCHED_ACTION")
        .cloned()
        .ok_or_else(|| Failure::action("No SCHED_ACTION attribute in template"))
}
