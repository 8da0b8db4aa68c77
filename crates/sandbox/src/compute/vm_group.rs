//! VM groups: roles, and rules about which VMs may share a host.

use std::collections::{BTreeMap, BTreeSet};

use super::resolve;
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Object, Reply, Session, View, id_list, join_ids,
    stored,
};
use crate::template::{Template, Vector};
use crate::xml::Xml;

#[derive(Clone)]
pub struct VmGroup {
    pub meta: Meta,
    roles: Roles,
}

#[derive(Clone, Default)]
struct Roles {
    by_id: BTreeMap<Id, Role>,
    next_id: Id,
}

#[derive(Clone)]
struct Role {
    attributes: Vector,
    vms: BTreeSet<Id>,
}

stored!(VmGroup, Kind::VmGroup, compute.vm_groups);

impl Roles {
    fn named(&self, name: &str) -> Option<&Role> {
        self.by_id
            .values()
            .find(|role| role.attributes.text("NAME") == name)
    }

    fn add(&mut self, mut attributes: Vector) -> Result<(), String> {
        let name = attributes
            .filled("NAME")
            .ok_or("Missing NAME in VM group role")?;
        if self.named(name).is_some() {
            return Err("Role already exists".into());
        }
        attributes.remove("VMS");
        attributes.set("ID", self.next_id);
        self.by_id.insert(
            self.next_id,
            Role {
                attributes,
                vms: BTreeSet::new(),
            },
        );
        self.next_id += 1;
        Ok(())
    }

    /// Moves the roles out of a template, and checks the rules that stay in it.
    fn extract(template: &mut Template) -> Result<Self, String> {
        let mut roles = Self::default();
        template
            .take_vectors("ROLE")
            .into_iter()
            .try_for_each(|role| roles.add(role))?;
        Ok(roles)
    }

    fn check_rules(&self, template: &Template) -> Result<(), String> {
        for rule in ["AFFINED", "ANTI_AFFINED"] {
            let broken = |names: &&str| {
                names
                    .split(',')
                    .any(|name| !name.is_empty() && self.named(name.trim()).is_none())
            };
            if let Some(names) = template.values_at(rule).into_iter().find(broken) {
                return Err(format!(
                    "Some roles used in {rule} attribute ({names}) are not defined"
                ));
            }
        }
        Ok(())
    }
}

impl VmGroup {
    /// The group that a VM's VMGROUP attribute names.
    pub fn of_vm<'a>(cloud: &'a Cloud, membership: &Vector, uid: Id) -> Result<&'a Self, String> {
        resolve(cloud, membership, "VMGROUP", "VMGROUP_NAME", uid)
            .map_err(|_| "Cannot find VM Group to associate the VM".into())
    }

    pub fn join(&mut self, role: &str, vm: Id) -> Result<(), String> {
        let role = self
            .roles
            .by_id
            .values_mut()
            .find(|known| known.attributes.text("NAME") == role);
        role.ok_or("Role does not exist in VM Group")?
            .vms
            .insert(vm);
        Ok(())
    }

    pub fn leave(&mut self, vm: Id) {
        for role in self.roles.by_id.values_mut() {
            role.vms.remove(&vm);
        }
    }

    /// Whether a VM of a role may go to a host. `host_of` tells where another VM is.
    pub fn admits(&self, role: &str, host: Id, host_of: impl Fn(Id) -> Option<Id>) -> bool {
        let Some(Role { attributes, .. }) = self.roles.named(role) else {
            return true;
        };
        let hosts_under = |rule: &str| -> BTreeSet<Id> {
            let lists = self
                .meta
                .template
                .values_at(rule)
                .into_iter()
                .map(|list| list.split(',').map(str::trim));
            let others = lists
                .filter(|names| names.clone().any(|name| name == role))
                .flatten()
                .filter(|&name| name != role);
            let own = if attributes.text("POLICY").eq_ignore_ascii_case(rule) {
                Some(role)
            } else {
                None
            };
            let roles = others.chain(own).filter_map(|name| self.roles.named(name));
            roles
                .flat_map(|role| &role.vms)
                .filter_map(|&vm| host_of(vm))
                .collect()
        };
        let wanted = [
            id_list(attributes.text("HOST_AFFINED")),
            hosts_under("AFFINED"),
        ];
        let avoided = [
            id_list(attributes.text("HOST_ANTI_AFFINED")),
            hosts_under("ANTI_AFFINED"),
        ];
        wanted
            .iter()
            .all(|hosts| hosts.is_empty() || hosts.contains(&host))
            && !avoided.iter().any(|hosts| hosts.contains(&host))
    }
}

impl Object for VmGroup {
    fn write(&self, _: &View, xml: &mut Xml) {
        self.meta.write_identity(xml);
        self.meta.permissions.write(xml);
        self.meta.write_lock(xml);
        xml.element("ROLES", |xml| {
            for role in self.roles.by_id.values() {
                let mut attributes = role.attributes.clone();
                if !role.vms.is_empty() {
                    attributes.set("VMS", join_ids(&role.vms));
                }
                attributes.write(xml, "ROLE");
            }
        });
        self.meta.template.write(xml, "TEMPLATE");
    }

    fn set_template(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        mut template: Template,
    ) -> Result<(), Failure> {
        let group = cloud.get_mut::<Self>(id)?;
        let members: usize = group.roles.by_id.values().map(|role| role.vms.len()).sum();
        if members > 0 {
            return Err(Failure::update(format!("VM Group has {members} VMs")));
        }
        // Roles cannot be changed this way.
        template.remove("ROLE");
        group
            .roles
            .check_rules(&template)
            .map_err(Failure::update)?;
        group.meta.template = template;
        Ok(())
    }
}

pub fn register(methods: &mut Methods) {
    methods.owned::<VmGroup>();
    methods.verb::<VmGroup>("allocate", allocate);
    methods.verb::<VmGroup>("delete", |cloud, call| {
        let id = cloud.manage::<VmGroup>(call.session, call.int(0)?)?.meta.id;
        cloud.compute.vm_groups.remove(id);
        Ok(id.into())
    });
    methods.verb::<VmGroup>("roleadd", |cloud, call| {
        let role = role_in(cloud, call.string(1)?)?;
        edit_roles(cloud, call, |roles| roles.add(role))
    });
    methods.verb::<VmGroup>("roleupdate", update_role);
    methods.verb::<VmGroup>("roledelete", |cloud, call| {
        let id = call.int(1)?;
        edit_roles(cloud, call, |roles| match roles.by_id.remove(&id) {
            Some(role) if role.vms.is_empty() => Ok(()),
            Some(_) => Err(format!(
                "Unable to delete role {id}, the role has assigned VMs "
            )),
            None => Err(format!(
                "Unable to delete role {id}, the role doesn't exists"
            )),
        })
    });
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let mut template = cloud.parse(call.string(0)?)?;
    cloud.authorize_create(call.session, Kind::VmGroup)?;
    let name = template.take("NAME").unwrap_or_default();
    let pool = &mut cloud.compute.vm_groups;
    pool.check_new_name(&name, call.session.uid)
        .map_err(Failure::internal)?;
    let storable = if template.is_storable() {
        Ok(())
    } else {
        Err("Error transforming the VM group to XML.".into())
    };
    let roles = (storable.and_then(|()| Roles::extract(&mut template)))
        .and_then(|roles| roles.check_rules(&template).map(|()| roles))
        .inspect_err(|_| pool.abandon_id())
        .map_err(Failure::internal)?;
    Ok(pool
        .add(VmGroup {
            meta: Meta::owned(call.session, name, template),
            roles,
        })
        .into())
}

fn role_in(cloud: &Cloud, source: &str) -> Result<Vector, Failure> {
    cloud
        .parse(source)?
        .vector("ROLE")
        .cloned()
        .ok_or_else(|| Failure::action("No ROLE attribute in template"))
}

fn update_role(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, mut sent) = (call.int(1)?, role_in(cloud, call.string(2)?)?);
    sent.retain(|key| key != "ID" && key != "VMS");
    edit_roles(cloud, call, |roles| {
        let role = roles
            .by_id
            .get_mut(&id)
            .ok_or_else(|| format!("Unable to update role {id}, the role doesn't exists"))?;
        if !role.vms.is_empty() {
            return Err(format!(
                "Unable to update role {id}, the role has assigned VMs "
            ));
        }
        role.attributes.merge(sent);
        Ok(())
    })
}

fn edit_roles(
    cloud: &mut Cloud,
    call: &Call,
    edit: impl FnOnce(&mut Roles) -> Result<(), String>,
) -> Reply {
    let group = cloud.manage::<VmGroup>(call.session, call.int(0)?)?;
    let mut roles = group.roles.clone();
    edit(&mut roles)
        .and_then(|()| roles.check_rules(&group.meta.template))
        .map_err(Failure::action)?;
    group.roles = roles;
    Ok(group.meta.id.into())
}
