//! The calls that manage a host.

use std::time::Duration;

use opennebula_client::{Client, HostId, HostStatus, Object, Template, UpdateMode, Version, kind};
use opennebula_runtime::{ErrorKind, conditions, create, wait};
use tfplugin::Operation::{Create, Delete};
use tfplugin::{Attr, Diagnostic, Diagnostics, Plan};

use super::model::{CUSTOM, Drivers, Overcommit, TYPES};
use super::{Host, status};
use crate::arguments::clusters;
use crate::framework::{
    Context, Failure, Operation, Result, Timeouts, edited, in_use, minutes, refuse_several,
    restore_default,
};
use crate::resources::pool_resource::PoolResource;

const IN_USE: &str = "Migrate or terminate them, then try again.";

/// How long to wait for a first report that nothing in the configuration depends on.
const REPORT_WAIT: Duration = Duration::from_secs(30);

/// The server's names for what `overcommit` has, in the order of [`Host::capacity`].
const RESOURCES: [&str; 2] = ["CPU", "MEM"];

impl PoolResource for Host {
    type Kind = kind::Host;

    const NAME: &'static str = "opennebula_host";
    const TIMEOUTS: Timeouts = &[(Create, minutes(20)), (Delete, minutes(20))];
    /// Most of these are what monitoring reports.
    const RESERVED: &'static [&'static str] = &[
        "ARCH",
        "CGROUPS_VERSION",
        "CLUSTER_ID",
        "CPUSPEED",
        "HOSTNAME",
        "HYPERVISOR",
        "IM_MAD",
        "KVM_CPU_FEATURES",
        "KVM_CPU_MODEL",
        "KVM_CPU_MODELS",
        "KVM_MACHINES",
        "LXC_PROFILES",
        "MEMORY_ENCRYPTION",
        "MODELNAME",
        "RESERVED_CPU",
        "RESERVED_MEM",
        "TOTALCPU",
        "TOTALMEMORY",
        "TOTAL_WILDS",
        "TOTAL_ZOMBIES",
        "VERSION",
        "VM_MAD",
        "WILDS",
        "ZOMBIES",
    ];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        refuse_several(self, &["custom", "overcommit"], diagnostics);
        let names_both = |drivers: &Drivers| {
            !drivers.information.is_unset() && !drivers.virtualization.is_unset()
        };
        let has_drivers = self.custom.is_unknown() || self.custom.items().iter().any(names_both);
        if self.r#type.text() == CUSTOM && !has_drivers {
            let detail = "A host of type custom needs a `custom` block with `information` and `virtualization`.";
            diagnostics.push(Diagnostic::invalid("type", detail));
        }
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        if plan.prior.is_some() {
            restore_default(&plan.config.status, &mut plan.planned.status, "enabled");
        }
        let hypervisor = plan.planned.r#type.text();
        let dropped = match hypervisor {
            _ if plan.prior.is_some() || !cx.provider.is_reachable() => return Ok(()),
            "lxd" | "firecracker" => Version::new(6, 10),
            "vcenter" => Version::new(7, 0),
            _ => return Ok(()),
        };
        let driver = format!("The {hypervisor} driver");
        let outcome = Operation::new(cx)?.refuse_since(dropped, &driver).await;
        outcome.map_err(|failure| failure.at("type"))
    }

    async fn allocate(&mut self, op: &Operation<'_>, _: Template) -> Result<HostId> {
        let (information, virtualization) = match (self.r#type.text(), self.custom.items()) {
            (CUSTOM, [drivers]) => (drivers.information.text(), drivers.virtualization.text()),
            (hypervisor, _) => (hypervisor, hypervisor),
        };
        let (name, cluster) = (self.name.text(), self.cluster_id.value());
        Ok(create::once_named(op, name, || {
            op.host_allocate(name, information, virtualization, cluster)
        })
        .await?)
    }

    async fn wait_until_ready(&self, op: &Operation<'_>, id: HostId) -> Result<Object<kind::Host>> {
        let needs_report = self.capacity().iter().any(Option::is_some);
        // It takes no VM meanwhile, and a host that is to be offline may not answer yet.
        match status::parse(self.status.text()) {
            Some(HostStatus::Offline) if !needs_report => return Ok(op.info(id).await?),
            Some(HostStatus::Disabled | HostStatus::Offline) => {
                op.host_set_status(id, HostStatus::Disabled).await?
            }
            _ => {}
        }
        if needs_report {
            return Ok(wait_for_report(op, id).await?);
        }
        match wait_for_report(&op.within(REPORT_WAIT), id).await {
            Err(error) if *error.kind() == ErrorKind::TimedOut => {
                let detail = "It takes no VMs until it does. If it stays so, check its drivers and the front-end's monitor.log.";
                op.cx.report(Diagnostic::warning(
                    format!("Host {id} has not reported yet"),
                    detail,
                ));
                Ok(op.info(id).await?)
            }
            outcome => Ok(outcome?),
        }
    }

    async fn observe(&mut self, op: &Operation<'_>, host: &Object<kind::Host>) -> Result<()> {
        let (information, virtualization) = (host.field("IM_MAD"), host.field("VM_MAD"));
        let stock = information.filter(|driver| {
            information == virtualization && TYPES.contains(driver) && self.r#type.text() != CUSTOM
        });
        self.r#type = stock.unwrap_or(CUSTOM).into();
        if stock.is_none() {
            self.custom = vec![Drivers {
                information: information.into(),
                virtualization: virtualization.into(),
            }]
            .into();
        }
        self.status = status::name_of(host).into();
        let cluster = host.parsed("CLUSTER_ID");
        self.cluster_id = cluster
            .filter(|id| !op.is_import() || *id != clusters::DEFAULT)
            .into();
        // A host that is offline reports no size to measure against.
        if total(host, "CPU").is_some() {
            let [cpu, memory] = RESOURCES.map(|resource| {
                let reserved = host.template.get(&format!("RESERVED_{resource}"));
                reserved
                    .filter(|text| !text.is_empty())
                    .and_then(|_| host.parsed(&format!("HOST_SHARE/MAX_{resource}")))
            });
            if !self.overcommit.items().is_empty() || cpu.or(memory).is_some() {
                self.overcommit = vec![Overcommit {
                    cpu: cpu.into(),
                    memory: memory.into(),
                }]
                .into();
            }
        }
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        host: &Object<kind::Host>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let was = prior.as_deref().map(|prior| &prior.status);
        let wanted = edited(was, &self.status, &status::name_of(host).to_owned());
        let wanted = wanted.as_deref().and_then(status::parse);
        let mut host = host.clone();
        // Only a host that is monitored has the size that `overcommit` is set against.
        if let Some(status @ (HostStatus::Enabled | HostStatus::Disabled)) = wanted {
            op.host_set_status(host.id, status).await?;
            host = match status {
                HostStatus::Enabled => self.wait_until_ready(op, host.id).await?,
                _ => host,
            };
        }
        let written = if op.cx.is_unclaimed { None } else { prior };
        let written = written.cloned().unwrap_or_default();
        let mut sizes = written.capacity().into_iter().zip(self.capacity());
        let has_new_size = sizes.any(|(before, after)| after.is_some() && before != after);
        let is_offline = opennebula_runtime::host::status(&host) == HostStatus::Offline;
        // Something else may have added or enabled it a moment ago.
        if has_new_size && total(&host, "CPU").is_none() && !is_offline {
            host = wait_for_report(op, host.id).await?;
        }
        let host = &host;
        // Adding moves a host. Removing would also take it out of a cluster that it has since joined.
        let cluster = self
            .cluster_id
            .value()
            .or(written.cluster_id.get().map(|_| clusters::DEFAULT));
        if let Some(cluster) = cluster.filter(|id| host.parsed("CLUSTER_ID") != Some(*id)) {
            op.cluster_add_host(cluster, host.id)
                .await
                .map_err(|error| Failure::from(error).at("cluster_id"))?;
        }
        let mut reservations = Template::new();
        for ((resource, before), after) in RESOURCES
            .into_iter()
            .zip(written.capacity())
            .zip(self.capacity())
        {
            let reserved = match (after, total(host, resource)) {
                (Some(wanted), Some(total)) => total.saturating_sub(wanted).to_string(),
                (None, _) if before.is_some() => String::new(),
                _ if before == after => continue,
                _ => {
                    let failure = Failure::new(
                        "The host has not reported its size, which `overcommit` is set against.",
                    );
                    return Err(failure
                        .advise("Enable it, and apply again once it is monitored.")
                        .at("overcommit"));
                }
            };
            let key = format!("RESERVED_{resource}");
            if host.template.get(&key).unwrap_or_default() != reserved {
                reservations.set(&key, reserved);
            }
        }
        if !reservations.is_empty() {
            op.update(host.id, &reservations, UpdateMode::Merge).await?;
        }
        if wanted == Some(HostStatus::Offline) {
            op.host_set_status(host.id, HostStatus::Offline).await?;
        }
        Ok(())
    }

    async fn delete(&self, op: &Operation<'_>, host: &Object<kind::Host>) -> Result<()> {
        in_use::wait_until_free(op, &host.ids("VMS"), Vec::new(), IN_USE).await?;
        Ok(op.delete(host.id).await?)
    }
}

impl Host {
    fn capacity(&self) -> [Option<i64>; 2] {
        let block = self.overcommit.items().first();
        block.map_or([None; 2], |block| [block.cpu.value(), block.memory.value()])
    }
}

fn total(host: &Object<kind::Host>, resource: &str) -> Option<i64> {
    host.parsed(&format!("HOST_SHARE/TOTAL_{resource}"))
        .filter(|total| *total > 0)
}

async fn wait_for_report(
    client: &Client,
    id: HostId,
) -> opennebula_runtime::Result<Object<kind::Host>> {
    wait::until(client, id, "to be monitored", conditions::host_monitored).await
}
