//! Hosts. Whatever its drivers, a host is found to be the same large machine shortly after it is enabled.

use super::{cluster, for_admins, hardware};
use crate::Version;
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Pool, Reply, Right, Session,
    Target, View, shared, stored,
};
use crate::compute::vm::HostUsage;
use crate::template::Template;
use crate::xml::Xml;

const INIT: i32 = 0;
const MONITORED: i32 = 2;
const DISABLED: i32 = 4;
const OFFLINE: i32 = 8;

#[derive(Clone)]
pub struct Host {
    pub meta: Meta,
    pub cluster: Id,
    pub vm_mad: String,
    /// 2 is monitored, 4 disabled and 8 offline.
    pub state: i32,
    im_mad: String,
    probed: bool,
}

stored!(Host, Kind::Host, platform.hosts);

impl Host {
    fn new(name: &str, im_mad: &str, vm_mad: &str, cluster: Id) -> Self {
        let template = Template::from_iter([
            ("IM_MAD", im_mad),
            ("VM_MAD", vm_mad),
            ("RESERVED_CPU", ""),
            ("RESERVED_MEM", ""),
        ]);
        Self {
            meta: Meta::unowned(name, template),
            cluster,
            vm_mad: vm_mad.into(),
            state: INIT,
            im_mad: im_mad.into(),
            probed: false,
        }
    }

    fn probe(&mut self, version: Version) {
        self.meta
            .template
            .merge(hardware::report(&self.meta.name, version));
        self.probed = true;
        if self.state == INIT {
            self.state = MONITORED;
        }
    }

    fn totals(&self) -> (i64, i64) {
        if self.probed && self.state != OFFLINE {
            (hardware::CPU, hardware::MEMORY)
        } else {
            (0, 0)
        }
    }

    /// What VMs may use in all: hundredths of a CPU, and KiB of memory.
    pub fn capacity(&self, cloud: &Cloud) -> (i64, i64) {
        let cluster = cloud.platform.clusters.get(self.cluster);
        let left = |total: i64, key: &str| {
            let own = self
                .meta
                .template
                .get(key)
                .filter(|reserved| !reserved.is_empty());
            let reserved = own
                .or_else(|| cluster?.meta.template.get(key))
                .unwrap_or_default();
            let amount = match reserved.strip_suffix('%') {
                Some(share) => share
                    .parse::<i32>()
                    .map(|share| total.saturating_mul(share.into()) / 100),
                None => reserved.parse(),
            };
            if total == 0 {
                0
            } else {
                total.saturating_sub(amount.unwrap_or(0))
            }
        };
        let (cpu, memory) = self.totals();
        (left(cpu, "RESERVED_CPU"), left(memory, "RESERVED_MEM"))
    }
}

impl Object for Host {
    const NAMES: Names = Names::Unique;

    fn write(&self, view: &View, xml: &mut Xml) {
        let cluster = view
            .cloud
            .platform
            .clusters
            .get(self.cluster)
            .map_or("", |cluster| &cluster.meta.name);
        let idle = HostUsage::default();
        let load = view
            .cloud
            .compute
            .host_usage
            .get(&self.meta.id)
            .unwrap_or(&idle);
        let ((total_cpu, total_memory), (cpu, memory)) = (self.totals(), self.capacity(view.cloud));
        xml.text("ID", self.meta.id)
            .text("NAME", &self.meta.name)
            .text("STATE", self.state)
            .text("PREV_STATE", self.state);
        xml.cdata("IM_MAD", &self.im_mad)
            .cdata("VM_MAD", &self.vm_mad)
            .text("CLUSTER_ID", self.cluster)
            .text("CLUSTER", cluster);
        xml.element("HOST_SHARE", |xml| {
            xml.text("MEM_USAGE", load.memory)
                .text("CPU_USAGE", load.cpu);
            xml.text("TOTAL_MEM", total_memory)
                .text("TOTAL_CPU", total_cpu)
                .text("MAX_MEM", memory)
                .text("MAX_CPU", cpu);
            xml.text("RUNNING_VMS", load.vms.len()).text(
                "VMS_THREAD",
                self.meta
                    .template
                    .number("VMS_THREAD")
                    .unwrap_or(1_u32)
                    .max(1),
            );
            hardware::write(xml, self.probed, load);
        });
        xml.ids("VMS", &load.vms);
        self.meta.template.write(xml, "TEMPLATE");
        xml.element("MONITORING", |xml| {
            if self.probed && !view.listing {
                hardware::write_monitoring(xml, self.meta.id, load);
            }
        });
    }

    fn target(&self, _: &Cloud) -> Target {
        Target::of(self).in_clusters([self.cluster])
    }

    fn set_template(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        mut template: Template,
    ) -> Result<(), Failure> {
        let host = cloud.get_mut::<Self>(id)?;
        for (key, driver) in [("IM_MAD", &mut host.im_mad), ("VM_MAD", &mut host.vm_mad)] {
            match template.text(key) {
                "" => template.set(key, driver),
                new => *driver = new.into(),
            }
        }
        host.meta.template = template;
        Ok(())
    }
}

pub fn built_in(version: Version) -> Pool<Host> {
    let mut host = Host::new("dummy", "dummy", "dummy", 0);
    host.probe(version);
    Pool::new([host], 1)
}

pub fn register(methods: &mut Methods) {
    methods.unowned::<Host>();
    methods.verb::<Host>("update", for_admins::<Host>(shared::update::<Host>));
    methods.verb::<Host>("rename", for_admins::<Host>(shared::rename::<Host>));
    methods.verb::<Host>("allocate", allocate);
    methods.verb::<Host>("status", set_status);
    methods.verb::<Host>("monitoring", |cloud, call| {
        let host = cloud.authorize::<Host>(call.session, Right::Use, call.int(0)?)?;
        Ok(samples(cloud, [host]).into())
    });
    methods.add("one.hostpool.monitoring", |cloud, call| {
        let hosts = shared::owned_by::<Host>(cloud, call.session, -2)?;
        Ok(samples(cloud, hosts).into())
    });
    methods.verb::<Host>("delete", |cloud, call| {
        super::delete::<Host>(cloud, call, Right::Admin, |cloud, host| {
            if !cloud.compute.host_usage.get(&host.meta.id)?.vms.is_empty() {
                Some("Can not remove a host with running VMs".into())
            } else {
                None
            }
        })
    });
}

/// One sample, taken now, of each host that has reported.
fn samples<'a>(cloud: &Cloud, hosts: impl IntoIterator<Item = &'a Host>) -> String {
    let idle = HostUsage::default();
    Xml::document("MONITORING_DATA", |xml| {
        for host in hosts.into_iter().filter(|host| host.probed) {
            let id = host.meta.id;
            let load = cloud.compute.host_usage.get(&id).unwrap_or(&idle);
            xml.element("MONITORING", |xml| {
                hardware::write_monitoring(xml, id, load)
            });
        }
    })
}

fn probe_later(cloud: &mut Cloud, id: Id) {
    cloud.later(move |cloud| {
        if let Some(host) = cloud
            .platform
            .hosts
            .get_mut(id)
            .filter(|host| host.state != OFFLINE)
        {
            host.probe(cloud.options.version);
        }
    });
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let (name, im_mad, vm_mad) = (call.string(0)?, call.string(1)?, call.string(2)?);
    let cluster = cluster::for_new_member(cloud, call.session, Kind::Host, call.int_or(3, -1)?)?;
    let refuse = |reason: String| Failure::allocate(Kind::Host, reason);
    if let Some((key, _)) = [("IM_MAD_NAME", im_mad), ("VMM_MAD_NAME", vm_mad)]
        .into_iter()
        .find(|(_, driver)| driver.is_empty())
    {
        return Err(refuse(format!("{key} cannot be empty.")));
    }
    cloud
        .platform
        .hosts
        .check_new_name(name, -1)
        .map_err(refuse)?;
    let id = cloud
        .platform
        .hosts
        .add(Host::new(name, im_mad, vm_mad, cluster));
    probe_later(cloud, id);
    Ok(id.into())
}

fn set_status(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, status) = (call.int(0)?, call.int(1)?);
    cloud.authorize::<Host>(call.session, Right::Admin, id)?;
    cloud.get_mut::<Host>(id)?.state = match status {
        0 => INIT,
        1 => DISABLED,
        2 => OFFLINE,
        _ => return Err(Failure::internal("Wrong status code")),
    };
    if status == 0 {
        probe_later(cloud, id);
    }
    Ok(id.into())
}
