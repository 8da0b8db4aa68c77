//! A VM as XML, in three degrees of detail, and the calls that list VMs.

use super::Vm;
use super::history::Detail;
use crate::cloud::{Call, Cloud, Failure, Methods, Reply, View, id_list, shared};
use crate::template::Template;
use crate::xml::Xml;

const SHORT_DISK: &[&str] = &[
    "DISK_ID",
    "DATASTORE",
    "DATASTORE_ID",
    "IMAGE",
    "IMAGE_ID",
    "SIZE",
    "TYPE",
    "CLONE",
    "CLONE_TARGET",
    "LN_TARGET",
    "DISK_SNAPSHOT_TOTAL_SIZE",
];
const SHORT_NIC: &[&str] = &[
    "IP",
    "IP6",
    "IP6_ULA",
    "IP6_LINK",
    "IP6_GLOBAL",
    "EXTERNAL_IP",
    "MAC",
    "NETWORK",
    "NETWORK_ID",
    "NIC_ID",
    "PARENT",
    "PARENT_ID",
    "SECURITY_GROUPS",
    "VROUTER_IP",
    "VROUTER_IP6_GLOBAL",
    "VROUTER_IP6_ULA",
];

pub fn register(methods: &mut Methods) {
    methods.add("one.vmpool.info", |cloud, call| {
        pool(cloud, call, Detail::Short)
    });
    methods.add("one.vmpool.infoextended", |cloud, call| {
        pool(cloud, call, Detail::Extended)
    });
    methods.add("one.vmpool.infoset", |cloud, call| {
        let (ids, detail) = (
            id_list(call.string(0)?),
            if call.bool(1)? {
                Detail::Extended
            } else {
                Detail::Short
            },
        );
        let vms = ids
            .into_iter()
            .rev()
            .filter_map(|id| cloud.compute.vms.get(id));
        Ok(listing(
            cloud,
            call,
            vms.filter(|vm| cloud.is_visible(call.session, *vm)),
            detail,
        )
        .into())
    });
}

fn pool(cloud: &mut Cloud, call: &Call, detail: Detail) -> Reply {
    let wanted = call.int(3)?;
    if !(-2..=11).contains(&wanted) {
        return Err(Failure::api("Incorrect filter_flag, state"));
    }
    if !call.string_or_empty(4)?.is_empty() {
        return Err(Failure::internal(
            "JSON query search is not supported by the SQL backend",
        ));
    }
    let vms = shared::select::<Vm>(cloud, call, |vm| match wanted {
        -2 => true,
        -1 => vm.state != super::State::Done,
        state => vm.state.numbers().0 == state,
    })?;
    Ok(listing(cloud, call, vms, detail).into())
}

fn listing<'a>(
    cloud: &Cloud,
    call: &Call,
    vms: impl IntoIterator<Item = &'a Vm>,
    detail: Detail,
) -> String {
    let view = View {
        cloud,
        session: call.session,
        listing: true,
        decrypt: false,
    };
    Xml::document("VM_POOL", |xml| {
        for vm in vms {
            xml.element("VM", |xml| vm.write_detail(&view, xml, detail));
        }
    })
}

impl Vm {
    pub(super) fn write_detail(&self, view: &View, xml: &mut Xml, detail: Detail) {
        let (state, mut lcm_state) = self.state.numbers();
        if self.has_stale_lcm_state {
            lcm_state = super::State::Running.numbers().1;
        }
        let short = detail == Detail::Short;
        self.meta.write_identity(xml);
        if !short {
            self.meta.permissions.write(xml);
        }
        xml.text("LAST_POLL", 0)
            .text("STATE", state)
            .text("LCM_STATE", lcm_state);
        if !short {
            xml.text("PREV_STATE", state)
                .text("PREV_LCM_STATE", lcm_state);
        }
        xml.text("RESCHED", u8::from(self.is_to_move))
            .text("STIME", self.started)
            .text("ETIME", self.ended)
            .text("DEPLOY_ID", &self.deploy_id);
        if short {
            self.write_summary(xml);
            return self
                .history
                .write(xml, self.id(), detail, view.cloud.is_v6());
        }
        self.meta.write_lock(xml);
        if detail == Detail::Full {
            self.write_monitoring(view.cloud, xml);
        } else {
            xml.empty("MONITORING");
        }
        xml.ids("SCHED_ACTIONS", self.scheduled.keys());
        xml.element("TEMPLATE", |xml| {
            view.reveal::<Self>(&self.template).write_attributes(xml);
            if detail == Detail::Full {
                for (&id, action) in &self.scheduled {
                    action.write(xml, id, self.id(), "VM");
                }
            }
        });
        view.write_template::<Self>(xml, "USER_TEMPLATE", &self.meta.template);
        self.history
            .write(xml, self.id(), detail, view.cloud.is_v6());
        for (&disk, snapshots) in self
            .disk_snapshots
            .iter()
            .filter(|(_, snapshots)| !snapshots.is_empty())
        {
            snapshots.write(xml, Some(disk));
        }
        self.write_backups(view.cloud, xml);
    }

    fn write_summary(&self, xml: &mut Xml) {
        if let Some(lock) = &self.meta.lock {
            xml.element("LOCK", |xml| _ = xml.text("LOCKED", lock.level));
        }
        xml.element("TEMPLATE", |xml| {
            for key in ["CPU", "MEMORY", "VCPU"] {
                xml.cdata(key, self.template.text(key));
            }
            for (name, keys) in [
                ("DISK", SHORT_DISK),
                ("NIC", SHORT_NIC),
                ("NIC_ALIAS", SHORT_NIC),
            ] {
                write_keys(xml, &self.template, name, keys);
            }
            if let Some(graphics) = self.template.vector("GRAPHICS") {
                graphics.write(xml, "GRAPHICS");
            }
        });
        xml.empty("MONITORING").element("USER_TEMPLATE", |xml| {
            for key in [
                "LABELS",
                "ERROR",
                "SCHED_MESSAGE",
                "SCHED_RANK",
                "SCHED_DS_RANK",
                "SCHED_REQUIREMENTS",
                "SCHED_DS_REQUIREMENTS",
            ] {
                if let Some(value) = self.meta.template.get(key) {
                    xml.cdata(key, value);
                }
            }
        });
    }
}

fn write_keys(xml: &mut Xml, template: &Template, name: &str, keys: &[&str]) {
    for vector in template.vectors(name) {
        xml.element(name, |xml| {
            for (key, value) in keys
                .iter()
                .filter_map(|key| Some((key, vector.filled(key)?)))
            {
                xml.cdata(key, value);
            }
        });
    }
}
