//! Virtual routers. A router holds the floating addresses, and gives each of its VMs a copy of its NICs.

use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Reply, Right, Session, View,
    check_name, shared, stored,
};
use crate::compute::network::Holder;
use crate::compute::{Network, Vm, VmTemplate, vm, vm_template};
use crate::template::{Template, Vector};
use crate::xml::Xml;

const RECOVER_DELETE: i32 = 3;

#[derive(Clone)]
pub struct Router {
    pub meta: Meta,
    vms: Vec<Id>,
}

stored!(Router, Kind::Router, platform.routers);

impl Router {
    fn live_vms(&self, cloud: &Cloud) -> Vec<Id> {
        let is_live = |id: &Id| {
            cloud
                .compute
                .vms
                .get(*id)
                .is_some_and(|vm| vm.state != vm::State::Done)
        };
        self.vms.iter().copied().filter(is_live).collect()
    }

    /// What it overrides in the template of each VM.
    fn vm_attributes(&self) -> Template {
        let (id, own) = (self.meta.id, &self.meta.template);
        let mut attributes = Template::from_iter([
            ("VROUTER_ID", id),
            (
                "VROUTER_KEEPALIVED_ID",
                own.number("KEEPALIVED_ID").unwrap_or(id % 255 + 1),
            ),
        ]);
        if let Some(password) = own
            .get("KEEPALIVED_PASSWORD")
            .filter(|password| !password.is_empty())
        {
            attributes.set("VROUTER_KEEPALIVED_PASSWORD", password);
        }
        own.vectors("NIC")
            .for_each(|nic| attributes.push_vector("NIC", nic.clone()));
        attributes
    }
}

impl Object for Router {
    const NAMES: Names = Names::Repeatable;

    fn write(&self, view: &View, xml: &mut Xml) {
        self.meta.write_identity(xml);
        self.meta.permissions.write(xml);
        self.meta.write_lock(xml);
        xml.ids("VMS", self.live_vms(view.cloud));
        self.meta.template.write(xml, "TEMPLATE");
    }

    /// No update reaches the NICs.
    fn set_template(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        mut template: Template,
    ) -> Result<(), Failure> {
        let old = &mut cloud.get_mut::<Self>(id)?.meta.template;
        template.remove("NIC");
        old.take_vectors("NIC")
            .into_iter()
            .for_each(|nic| template.push_vector("NIC", nic));
        *old = template;
        Ok(())
    }

    fn before_chown(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        uid: Id,
        gid: Id,
    ) -> Result<(), Failure> {
        let vms = cloud.get::<Self>(id)?.live_vms(cloud);
        vms.into_iter().try_for_each(|vm| {
            cloud
                .invoke(
                    &Session::oneadmin(),
                    "one.vm.chown",
                    &[vm.into(), uid.into(), gid.into()],
                )
                .map(drop)
        })
    }
}

pub fn register(methods: &mut Methods) {
    methods.owned::<Router>();
    methods.verb::<Router>("allocate", allocate);
    methods.verb::<Router>("chmod", chmod);
    methods.verb::<Router>("instantiate", instantiate);
    methods.verb::<Router>("attachnic", attach_nic);
    methods.verb::<Router>("detachnic", detach_nic);
    methods.verb::<Router>("delete", delete);
}

fn authorize_networks(
    cloud: &Cloud,
    session: &Session,
    template: &Template,
) -> Result<(), Failure> {
    let mut networks = template
        .vectors("NIC")
        .filter_map(|nic| Network::of_nic(cloud, nic, session.uid).ok()?);
    networks.try_for_each(|network| cloud.check(session, Right::Use, &network.target(cloud)))
}

/// Adds a NIC under the highest ID plus one. A floating address is leased now, and shown as `VROUTER_IP`.
fn connect(cloud: &mut Cloud, router: &mut Meta, mut nic: Vector) -> Result<Vector, String> {
    if nic.text("NETWORK_MODE").eq_ignore_ascii_case("auto") {
        return Err("Virtual Router is incompatible with auto mode".into());
    }
    let highest = router
        .template
        .vectors("NIC")
        .filter_map(|nic| nic.number::<Id>("NIC_ID"))
        .max();
    nic.set("NIC_ID", highest.map_or(0, |id| id + 1));
    let id = Network::of_nic(cloud, &nic, router.uid)?.map(|network| network.meta.id);
    if let Some(network) = id.and_then(|id| cloud.compute.networks.get_mut(id)) {
        nic.set("NETWORK", &network.meta.name)
            .set("NETWORK_ID", network.meta.id);
        if nic.is_yes("FLOATING_IP") {
            let lease = network.lease(&nic, Holder::Router(router.id));
            nic.merge(lease.ok_or_else(|| {
                format!(
                    "Cannot get IP/MAC lease from virtual network {}.",
                    network.meta.id
                )
            })?);
            for key in ["MAC", "IP", "IP6_LINK", "IP6_ULA", "IP6_GLOBAL", "VLAN_ID"] {
                nic.remove(key)
                    .map(|address| nic.set(&format!("VROUTER_{key}"), address));
            }
        }
        network.routers.insert(router.id);
    }
    router.template.push_vector("NIC", nic.clone());
    Ok(nic)
}

fn disconnect(cloud: &mut Cloud, router: Id, nic: &Vector) {
    if let Some(network) = nic
        .number("NETWORK_ID")
        .and_then(|id| cloud.compute.networks.get_mut(id))
    {
        let mut address = nic.only(&["AR_ID"]);
        address.set("MAC", nic.text("VROUTER_MAC"));
        network.release(&address, Holder::Router(router));
        network.routers.remove(&router);
    }
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let mut template = cloud.parse(call.string(0)?)?;
    cloud.authorize_create(call.session, Kind::Router)?;
    authorize_networks(cloud, call.session, &template)?;
    let (name, nics) = (
        template.take("NAME").unwrap_or_default(),
        template.take_vectors("NIC"),
    );
    check_name(&name).map_err(Failure::internal)?;
    let mut meta = Meta {
        id: cloud.platform.routers.next_id(),
        ..Meta::owned(call.session, name, template)
    };
    if let Err(reason) = nics
        .into_iter()
        .try_for_each(|nic| connect(cloud, &mut meta, nic).map(drop))
    {
        meta.template
            .vectors("NIC")
            .for_each(|nic| disconnect(cloud, meta.id, nic));
        return Err(Failure::internal(reason));
    }
    Ok(cloud
        .platform
        .routers
        .add(Router {
            meta,
            vms: Vec::new(),
        })
        .into())
}

/// Answers with the router's ID, not the VMs'.
fn instantiate(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, count, source) = (call.int(0)?, call.int(1)?, call.int(2)?);
    let (names, hold, extra) = (call.string(3)?, call.bool(4)?, call.string_or_empty(5)?);
    let router = cloud.authorize::<Router>(call.session, Right::Manage, id)?;
    let source = Some(source)
        .filter(|&source| source != -1)
        .or(router.meta.template.number("TEMPLATE_ID"));
    let source = source.ok_or_else(|| {
        Failure::action(
            "A template ID was not provided, and the virtual router does not have a default one",
        )
    })?;
    if !cloud
        .get::<VmTemplate>(source)?
        .meta
        .template
        .is_yes("VROUTER")
    {
        return Err(Failure::action("Only virtual router templates are allowed"));
    }
    let names = if names.is_empty() {
        format!("vr-{}-%i", router.meta.name)
    } else {
        names.into()
    };
    let mut template = vm_template::merged(cloud, call.session, source, extra)?;
    template.merge(router.vm_attributes());

    let mut vms = Vec::new();
    for number in 0..count {
        match vm_template::launch(
            cloud,
            call.session,
            source,
            &names.replace("%i", &number.to_string()),
            template.clone(),
            true,
        ) {
            Ok(vm) => vms.push(vm),
            Err(failure) => {
                vms.into_iter().for_each(|vm| end(cloud, vm));
                return Err(failure);
            }
        }
    }
    if !hold {
        for &vm in &vms {
            // A VM that still waits for an image stays on hold.
            _ = cloud.invoke(
                &Session::oneadmin(),
                "one.vm.action",
                &["release".into(), vm.into()],
            );
        }
    }
    let router = cloud.get_mut::<Router>(id)?;
    router.vms.extend(vms);
    router.meta.template.set("TEMPLATE_ID", source);
    Ok(id.into())
}

/// A failure on one VM undoes nothing: the router and the earlier VMs keep the NIC.
fn attach_nic(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, mut sent) = (call.int(0)?, cloud.parse(call.string(1)?)?);
    let router = cloud.authorize::<Router>(call.session, Right::Manage, id)?;
    authorize_networks(cloud, call.session, &sent)?;
    if sent.contains("NIC_ALIAS") {
        return Err(Failure::action(
            "Alias can't be attached to virtual router.",
        ));
    }
    let [nic] = <[Vector; 1]>::try_from(sent.take_vectors("NIC"))
        .map_err(|_| Failure::action("The template must contain one NIC attribute"))?;
    let (mut meta, vms) = (router.meta.clone(), router.live_vms(cloud));
    let nic = connect(cloud, &mut meta, nic).map_err(Failure::action)?;
    cloud.get_mut::<Router>(id)?.meta = meta;
    for vm in vms {
        cloud.authorize::<Vm>(call.session, Right::Manage, vm)?;
        vm::attach_router_nic(cloud, call, vm, nic.clone())?;
    }
    Ok(id.into())
}

fn detach_nic(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, nic_id) = (call.int(0)?, call.int(1)?);
    let router = cloud.authorize::<Router>(call.session, Right::Manage, id)?;
    let nic = router
        .meta
        .template
        .vectors("NIC")
        .find(|nic| nic.number("NIC_ID") == Some(nic_id))
        .cloned();
    let nic =
        nic.ok_or_else(|| Failure::action(format!("NIC with NIC_ID {nic_id} does not exist.")))?;
    let vms = router.live_vms(cloud);
    disconnect(cloud, id, &nic);
    cloud
        .get_mut::<Router>(id)?
        .meta
        .template
        .retain_vectors("NIC", |other| *other != nic);
    vms.into_iter()
        .try_for_each(|vm| vm::detach_router_nic(cloud, call, vm, nic_id).map(drop))?;
    Ok(id.into())
}

/// Means to reach the VMs too. 7.4 takes their IDs for those of routers: it changes those that
/// exist, and fails for the others after it has changed the router that was meant.
fn chmod(cloud: &mut Cloud, call: &Call) -> Reply {
    let mut reply = Ok(shared::chmod::<Router>(cloud, call)?);
    let bits = (1..=9)
        .map(|index| call.int(index))
        .collect::<Result<Vec<_>, _>>()?;
    for vm in cloud.get::<Router>(call.int(0)?)?.live_vms(cloud) {
        let changed = if cloud.is_v6() {
            shared::set_permissions::<Vm>(cloud, call.session, vm, &bits)
        } else {
            shared::set_permissions::<Router>(cloud, call.session, vm, &bits)
        };
        reply = changed.and(reply);
    }
    reply
}

fn end(cloud: &mut Cloud, vm: Id) {
    let admin = Session::oneadmin();
    let terminated = cloud.invoke(
        &admin,
        "one.vm.action",
        &["terminate-hard".into(), vm.into()],
    );
    _ = terminated.or_else(|_| {
        cloud.invoke(
            &admin,
            "one.vm.recover",
            &[vm.into(), RECOVER_DELETE.into()],
        )
    });
}

/// The router goes at once; its VMs, and so their leases, take a while longer.
fn delete(cloud: &mut Cloud, call: &Call) -> Reply {
    let router = cloud.get::<Router>(call.int(0)?)?;
    let (meta, vms) = (router.meta.clone(), router.live_vms(cloud));
    let reply = super::delete::<Router>(cloud, call, Right::Manage, |_, _| None)?;
    meta.template
        .vectors("NIC")
        .for_each(|nic| disconnect(cloud, meta.id, nic));
    vms.into_iter().for_each(|vm| end(cloud, vm));
    Ok(reply)
}
