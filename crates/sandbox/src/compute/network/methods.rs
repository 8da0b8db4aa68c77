//! The methods that create and delete networks, and edit their ranges and holds.

use std::collections::BTreeSet;

use super::range::names_address;
use super::{BANDWIDTH, Driver, Holder, INHERITED, Network, State, reservation, update};
use crate::DriverAction;
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Reply, Right, Session, Target, dated, id_list,
    join_ids,
};
use crate::compute::rollout::Stage;
use crate::platform::{self, Cluster};
use crate::template::{Template, Vector};

pub fn register(methods: &mut Methods) {
    methods.owned::<Network>();
    methods.verb::<Network>("allocate", allocate);
    methods.verb::<Network>("delete", delete);
    methods.verb::<Network>("recover", recover);
    methods.verb::<Network>("add_ar", add_range);
    methods.verb::<Network>("update_ar", update_range);
    methods.verb::<Network>("rm_ar", |cloud, call| {
        remove_range(cloud, call, Right::Admin, call.flag(2)?)
    });
    methods.verb::<Network>("free_ar", |cloud, call| {
        remove_range(cloud, call, Right::Manage, false)
    });
    methods.verb::<Network>("reserve", reservation::reserve);
    methods.verb::<Network>("hold", hold);
    methods.verb::<Network>("release", |cloud, call| {
        let address = lease_in(cloud, call)?;
        ready(cloud, call, Right::Manage, "release")?.release(&address, Holder::HOLD);
        Ok(call.int(0)?.into())
    });
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let template = cloud.parse(call.string(0)?)?;
    let cluster = cloud
        .get::<Cluster>(call.int_or(1, -1).map(|id| if id == -1 { 0 } else { id })?)?
        .meta
        .id;
    call.session.check_restricted::<Network>(&template)?;
    let session = call.session;
    let target = Target {
        uid: session.uid,
        gid: session.gid,
        ..Target::kind(Kind::Network)
    };
    cloud.check(session, Right::Create, &target.in_clusters([cluster]))?;
    cloud.authorize::<Cluster>(session, Right::Admin, cluster)?;
    Ok(create(cloud, session, template, [cluster].into())
        .map_err(Failure::internal)?
        .into())
}

/// Creates a network, which is ready once its driver has answered.
pub fn create(
    cloud: &mut Cloud,
    session: &Session,
    mut template: Template,
    clusters: BTreeSet<Id>,
) -> Result<Id, String> {
    let is_v6 = cloud.is_v6();
    let pool = &mut cloud.compute.networks;
    let name = template
        .take("NAME")
        .filter(|name| !name.is_empty())
        .ok_or("No NAME in template for Virtual Network.")?;
    pool.check_new_name(&name, session.uid)?;
    let driver = Driver::new(
        &mut template,
        pool.next_id(),
        is_v6,
        pool.iter().map(|other| &other.driver),
    );
    let driver = driver.inspect_err(|_| pool.abandon_id())?;
    if !template.is_storable() {
        return Err("Error transforming the Virtual Network to XML.".into());
    }
    add_default_group(&mut template);
    let id = pool.add(Network::new(
        Meta::owned(session, name, template),
        driver,
        clusters,
    ));
    start(cloud, id);
    Ok(id)
}

/// Every new network gets it, whatever else it has.
pub(super) fn add_default_group(template: &mut Template) {
    let mut groups = id_list(template.text("SECURITY_GROUPS"));
    groups.insert(0);
    template.set("SECURITY_GROUPS", join_ids(groups));
}

impl Network {
    pub(super) fn new(meta: Meta, driver: Driver, clusters: BTreeSet<Id>) -> Self {
        Self {
            meta,
            state: State::Creating,
            clusters,
            ranges: Vec::new(),
            parent: None,
            template_id: None,
            routers: BTreeSet::new(),
            driver,
            vms: Default::default(),
        }
    }

    /// Ranges wait in the template until now, so a faulty one fails the network and not the call.
    fn open(&mut self, v6_server: bool) {
        self.state = State::Ready;
        for range in self.meta.template.take_vectors("AR") {
            if let Err(reason) = self.add_range(range, v6_server) {
                self.fail(reason);
            }
        }
    }

    fn fail(&mut self, message: &str) {
        self.state = State::Error;
        self.meta.template.set("ERROR", dated(message));
    }
}

pub(super) fn start(cloud: &mut Cloud, id: Id) {
    let v6_server = cloud.is_v6();
    cloud.drive(DriverAction::CreateNetwork, move |cloud, works| match cloud
        .compute
        .networks
        .get_mut(id)
        .filter(|network| network.state == State::Creating)
    {
        Some(network) if works => network.open(v6_server),
        Some(network) => network.fail("Error creating the network"),
        None => {}
    });
}

fn delete(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = call.int(0)?;
    let network = cloud.manage::<Network>(call.session, id)?;
    let refuse = |reason: &str| {
        Err(Failure::action(format!(
            "Cannot delete virtual network. {reason}"
        )))
    };
    if network.used_leases() > 0 {
        return refuse("Can not remove a virtual network with leases in use");
    }
    if matches!(network.state, State::Creating | State::Deleting) {
        return refuse(&format!(
            "Can not remove a Virtual Network, wrong state {}",
            network.state.name()
        ));
    }
    network.state = State::Deleting;
    platform::forget(cloud, Kind::Network, id);
    cloud.drive(DriverAction::DeleteNetwork, move |cloud, works| {
        if works {
            discard(cloud, id);
        } else if let Some(network) = cloud.compute.networks.get_mut(id) {
            network.fail("Error deleting the network");
        }
    });
    Ok(id.into())
}

fn discard(cloud: &mut Cloud, id: Id) {
    let Some(network) = cloud.compute.networks.remove(id) else {
        return;
    };
    for range in &network.ranges {
        reservation::give_back(cloud, id, network.parent, range);
    }
}

fn recover(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, operation) = (call.int(0)?, call.int(1)?);
    let network = cloud.manage::<Network>(call.session, id)?;
    match (operation, network.state) {
        (2, _) | (1, State::Deleting) => discard(cloud, id),
        (0, State::Creating | State::Deleting) => network.fail("Failure forced by user"),
        (1, State::Creating | State::Error | State::UpdateFailure) => network.state = State::Ready,
        (3, State::UpdateFailure) => {
            network.state = State::Ready;
            network.vms.restart(true);
            update::spread_soon(cloud, id);
        }
        (0 | 1 | 3, _) => {
            return Err(Failure::internal(
                "Could not perform the recover action, wrong state",
            ));
        }
        _ => return Err(Failure::action("Wrong recovery operation code")),
    }
    Ok(id.into())
}

/// The network of a call that edits ranges or holds, which needs it to be ready.
fn ready<'a>(
    cloud: &'a mut Cloud,
    call: &Call,
    right: Right,
    verb: &str,
) -> Result<&'a mut Network, Failure> {
    let id = call.int(0)?;
    match cloud.authorize::<Network>(call.session, right, id)?.state {
        State::Ready | State::UpdateFailure => cloud.get_mut(id),
        state => Err(Failure::action(format!(
            "Could not execute one.vn.{verb}Virtual Network is in wrong state: {}",
            state.name()
        ))),
    }
}

fn ranges_in(cloud: &Cloud, call: &Call) -> Result<Vec<Vector>, Failure> {
    let mut template = cloud.parse(call.string(1)?)?;
    // As with any update, what cannot be stored is dropped in silence.
    Ok(if template.is_storable() {
        template.take_vectors("AR")
    } else {
        Vec::new()
    })
}

fn add_range(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, ranges, v6_server) = (call.int(0)?, ranges_in(cloud, call)?, cloud.is_v6());
    let from_template = cloud.get::<Network>(id)?.template_id.is_some();
    let network = ready(
        cloud,
        call,
        if from_template {
            Right::Manage
        } else {
            Right::Admin
        },
        "add_ar",
    )?;
    if let Some(range) = ranges.into_iter().next() {
        network
            .add_range(range, v6_server)
            .map_err(Failure::internal)?;
    }
    Ok(id.into())
}

fn update_range(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, ranges, is_v6) = (call.int(0)?, ranges_in(cloud, call)?, cloud.is_v6());
    let network = ready(cloud, call, Right::Manage, "update_ar")?;
    let sent = ranges
        .into_iter()
        .next()
        .ok_or_else(|| Failure::internal("Wrong AR definition. AR vector attribute is missing."))?;
    let range_id: Id = sent
        .number("AR_ID")
        .ok_or_else(|| Failure::internal("AR/AR_ID attribute is missing."))?;
    let range = network.ranges.iter_mut().find(|range| range.id == range_id);
    let range = range.ok_or_else(|| {
        Failure::internal(format!("Address Range with ID {range_id} was not found."))
    })?;
    let old = range.attributes.clone();
    range.update(sent).map_err(Failure::internal)?;
    let changed = INHERITED
        .iter()
        .chain(BANDWIDTH)
        .filter(|key| old.get(key) != range.attributes.get(key));
    let before: Vector = changed.map(|&key| (key, old.text(key))).collect();
    if !before.is_empty() {
        if !is_v6 && range.leases.values().any(|holder| *holder == Holder::HOLD) {
            return Err(Failure::internal(
                "A real oned would have crashed: the range has addresses on hold.",
            ));
        }
        for holder in range.leases.values() {
            if let Holder::Vm(vm) = holder {
                network.vms.set(*vm, Stage::Outdated);
            }
        }
        network.announce(before);
        update::spread_soon(cloud, id);
    }
    Ok(id.into())
}

fn remove_range(cloud: &mut Cloud, call: &Call, right: Right, force: bool) -> Reply {
    let (id, range_id) = (call.int(0)?, call.int(1)?);
    let network = ready(cloud, call, right, "rm_ar")?;
    let index = network.ranges.iter().position(|range| range.id == range_id);
    let index = index.ok_or_else(|| Failure::internal("Address Range does not exist"))?;
    if !force && !network.ranges[index].leases.is_empty() {
        return Err(Failure::internal("Address Range has leases in use"));
    }
    let (range, parent) = (network.ranges.remove(index), network.parent);
    reservation::give_back(cloud, id, parent, &range);
    Ok(id.into())
}

fn lease_in(cloud: &Cloud, call: &Call) -> Result<Vector, Failure> {
    let address = cloud.parse(call.string(1)?)?.vector("LEASES").cloned();
    address
        .filter(names_address)
        .ok_or_else(|| Failure::internal("Missing IP, IP6 or MAC in LEASES."))
}

fn hold(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, address) = (call.int(0)?, lease_in(cloud, call)?);
    let only = address.number::<Id>("AR_ID");
    let ranges = ready(cloud, call, Right::Manage, "hold")?.ranges.iter_mut();
    // Where ranges overlap, the address is held in each.
    let held = ranges
        .filter(|range| only.is_none_or(|id| id == range.id))
        .filter_map(|range| range.lease(&address, 1, Holder::HOLD));
    if held.count() == 0 {
        return Err(Failure::internal(
            "Address is not part of the address range or in use.",
        ));
    }
    Ok(id.into())
}
