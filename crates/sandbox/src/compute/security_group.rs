//! Security groups.

use std::net::IpAddr;

use super::rollout::Rollout;
use super::vm;
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Object, Permissions, Reply, Right, Session,
    View, stored,
};
use crate::template::{Template, Vector};
use crate::xml::Xml;

const BUILT_IN_DESCRIPTION: &str = "The default security group is added to every network. Use it to add default filter \
    rules for your networks. You may remove this security group from any network by updating its properties.";

#[derive(Clone)]
pub struct SecurityGroup {
    pub meta: Meta,
    pub vms: Rollout,
}

stored!(SecurityGroup, Kind::SecurityGroup, compute.security_groups);

impl SecurityGroup {
    pub(super) fn built_in() -> Self {
        let mut template = Template::from_iter([("DESCRIPTION", BUILT_IN_DESCRIPTION)]);
        for direction in ["OUTBOUND", "INBOUND"] {
            template.push_vector(
                "RULE",
                Vector::from_iter([("PROTOCOL", "ALL"), ("RULE_TYPE", direction)]),
            );
        }
        let meta = Meta {
            permissions: Permissions(0o744),
            ..Meta::owned(&Session::oneadmin(), "default", template)
        };
        Self {
            meta,
            vms: Rollout::default(),
        }
    }

    /// The rules as a VM holds them: one that names a network becomes one for each of its ranges.
    pub fn rules_for_vm(&self, cloud: &Cloud) -> Vec<Vector> {
        let mut rules = Vec::new();
        for mut rule in self.meta.template.vectors("RULE").cloned() {
            rule.set("SECURITY_GROUP_ID", self.meta.id)
                .set("SECURITY_GROUP_NAME", &self.meta.name);
            let Some(network) = rule.number("NETWORK_ID") else {
                rules.push(rule);
                continue;
            };
            for range in cloud
                .compute
                .networks
                .get(network)
                .iter()
                .flat_map(|network| &network.ranges)
            {
                let keys = [
                    "AR_ID",
                    "TYPE",
                    "SIZE",
                    "MAC",
                    "IP",
                    "IP6",
                    "GLOBAL_PREFIX",
                    "ULA_PREFIX",
                ];
                let mut rule = rule.clone();
                rule.merge(range.attributes.only(&keys));
                rules.push(rule);
            }
        }
        rules
    }
}

impl Object for SecurityGroup {
    fn write(&self, _: &View, xml: &mut Xml) {
        self.meta.write_head(xml);
        self.vms.write(xml);
        self.meta.template.write(xml, "TEMPLATE");
    }

    fn set_template(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        mut template: Template,
    ) -> Result<(), Failure> {
        settle_rules(&mut template).map_err(Failure::update)?;
        let group = cloud.get_mut::<Self>(id)?;
        group.meta.template = template;
        group.vms.restart(false);
        vm::spread_rules(cloud, id);
        Ok(())
    }
}

pub fn register(methods: &mut Methods) {
    methods.owned::<SecurityGroup>();
    methods.remove("one.secgroup.lock");
    methods.remove("one.secgroup.unlock");
    methods.verb::<SecurityGroup>("allocate", |cloud, call| {
        let mut template = cloud.parse(call.string(0)?)?;
        let name = template.take("NAME").unwrap_or_default();
        create(cloud, call.session, &name, template)
    });
    methods.verb::<SecurityGroup>("clone", |cloud, call| {
        let template = cloud
            .authorize::<SecurityGroup>(call.session, Right::Use, call.int(0)?)?
            .meta
            .template
            .clone();
        create(cloud, call.session, call.string(1)?, template)
    });
    methods.verb::<SecurityGroup>("commit", |cloud, call| {
        let (id, only_unreached) = (call.int(0)?, call.bool(1)?);
        let group = cloud.manage::<SecurityGroup>(call.session, id)?;
        group.vms.restart(only_unreached);
        vm::spread_rules(cloud, id);
        Ok(id.into())
    });
    methods.verb::<SecurityGroup>("delete", delete);
}

fn create(cloud: &mut Cloud, session: &Session, name: &str, mut template: Template) -> Reply {
    cloud.authorize_create(session, Kind::SecurityGroup)?;
    let pool = &mut cloud.compute.security_groups;
    pool.check_new_name(name, session.uid)
        .map_err(Failure::internal)?;
    settle_rules(&mut template).map_err(Failure::internal)?;
    if !template.is_storable() {
        return Err(Failure::internal(
            "Error transforming the SecurityGroup to XML.",
        ));
    }
    Ok(pool
        .add(SecurityGroup {
            meta: Meta::owned(session, name, template),
            vms: Rollout::default(),
        })
        .into())
}

fn delete(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = call.int(0)?;
    let group = cloud.manage::<SecurityGroup>(call.session, id)?;
    let refuse = |reason| {
        Err(Failure::action(format!(
            "Cannot delete security group. {reason}"
        )))
    };
    if id == 0 {
        return refuse("The default security group (ID 0) cannot be deleted.");
    }
    if !group.vms.is_empty() {
        return refuse("The security group has VMs using it");
    }
    cloud.compute.security_groups.remove(id);
    Ok(id.into())
}

/// Checks the rules and drops exact duplicates.
fn settle_rules(template: &mut Template) -> Result<(), &'static str> {
    for rule in template.take_vectors("RULE") {
        check_rule(&rule)?;
        if !template.vectors("RULE").any(|kept| *kept == rule) {
            template.push_vector("RULE", rule);
        }
    }
    Ok(())
}

fn check_rule(rule: &Vector) -> Result<(), &'static str> {
    let one_of = |key, choices: &[&str]| {
        choices
            .iter()
            .any(|choice| rule.text(key).eq_ignore_ascii_case(choice))
    };
    let has = |key| rule.filled(key).is_some();
    let is_number = |key| rule.number::<u32>(key).is_some();
    let faults = [
        (
            !one_of(
                "PROTOCOL",
                &["TCP", "UDP", "ICMP", "ICMPV6", "IPSEC", "ALL"],
            ),
            "Wrong PROTOCOL in rule. Valid options: TCP, UDP, ICMP, ICMPV6, IPSEC, ALL.",
        ),
        (
            has("RANGE") && !one_of("PROTOCOL", &["TCP", "UDP"]),
            "RANGE is supported only for TCP and UDP protocols.",
        ),
        (
            has("ICMP_TYPE") && !one_of("PROTOCOL", &["ICMP"]),
            "ICMP_TYPE is supported only for ICMP protocol.",
        ),
        (
            has("ICMP_TYPE") && !is_number("ICMP_TYPE"),
            "Wrong ICMP_TYPE, it must be integer",
        ),
        (
            has("ICMPV6_TYPE") && !one_of("PROTOCOL", &["ICMPV6"]),
            "ICMPV6_TYPE is supported only for ICMPV6 protocol.",
        ),
        (
            has("ICMPV6_TYPE") && !is_number("ICMPV6_TYPE"),
            "Wrong ICMPV6_TYPE, it must be integer",
        ),
        (
            !one_of("RULE_TYPE", &["INBOUND", "OUTBOUND"]),
            "Wrong RULE_TYPE in rule. Valid options: INBOUND, OUTBOUND.",
        ),
        (has("IP") && !is_number("SIZE"), "Wrong or empty SIZE."),
        (
            has("IP") && rule.number::<IpAddr>("IP").is_none(),
            "Wrong format for IP value.",
        ),
        (
            !has("IP")
                && rule.get("NETWORK_ID").is_some()
                && rule.number::<Id>("NETWORK_ID").is_none(),
            "Wrong NETWORK_ID.",
        ),
    ];
    match faults.into_iter().find(|(found, _)| *found) {
        Some((_, message)) => Err(message),
        None => rule.filled("RANGE").map_or(Ok(()), check_ports),
    }
}

fn check_ports(ports: &str) -> Result<(), &'static str> {
    let port = |text: &str| {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err("Invalid RANGE specification.");
        }
        text.parse::<u16>()
            .map_err(|_| "RANGE out of bounds 0-65536.")
    };
    for part in ports.split(',') {
        let (first, last) = part.split_once(':').unwrap_or((part, part));
        if port(first)? > port(last)? {
            return Err("RANGE BEGIN value is greater than RANGE END value");
        }
    }
    if ports.split([',', ':']).count() > 15 {
        Err("Not more than 15 ports can be specified in a RULE")
    } else {
        Ok(())
    }
}
