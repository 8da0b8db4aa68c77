//! The VM to make and the template to leave, with every filter resolved. Nothing here writes.

use anyhow::{Result, bail};
use opennebula_client::{Client, GroupId, ImageId, Object, Template, Vector, kind};
use opennebula_runtime::filter::Candidate;
use opennebula_runtime::marker;
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::NewVm;

use super::disks::{self, Disk, Image, set_image};
use super::plan::{Goal, Plan};
use crate::cloud::OrCannot;

const DEFAULT_CAPACITY: [(&str, u32); 3] = [("CPU", 1), ("VCPU", 2), ("MEMORY", 2048)];
const IMAGE_DATASTORE: &str = "0";

pub struct Blueprint<'a> {
    plan: &'a Plan,
    pub template: Option<Object<kind::VmTemplate>>,
    /// What that holds, if there is one.
    inherited: Template,
    pub disks: Vec<Disk>,
    nics: Vec<Vector>,
    pub group: Option<GroupId>,
}

impl<'a> Blueprint<'a> {
    pub async fn resolve(client: &Client, plan: &'a Plan) -> Result<Self> {
        let template = match &plan.machine.template {
            Some(lookup) => Some(lookup.find(client, Candidate::vm_template).await?),
            None => None,
        };
        let inherited = (template.as_ref().map(|it| it.template.clone())).unwrap_or_default();
        let output = plan.output.as_ref();
        if let Some(id) = output.and_then(|it| it.datastore) {
            let datastore = client.info(id).await.or_cannot("use `datastore_id`")?;
            if datastore.field("TYPE") != Some(IMAGE_DATASTORE) {
                bail!("datastore_id: {datastore} is not for images.");
            }
        }
        Ok(Self {
            plan,
            disks: disks::resolve(client, plan, &inherited).await?,
            nics: nics(client, plan, &inherited).await?,
            group: match output.and_then(|it| it.group.as_ref()) {
                Some(name) => Some(client.id_by_name(name).await.or_cannot("use `group`")?),
                None => None,
            },
            template,
            inherited,
        })
    }

    /// The image of the first disk that can be saved.
    pub fn source_image(&self) -> Option<&Image> {
        (self.disks.iter().find(|disk| disk.can_be_saved()))?
            .image
            .as_ref()
    }

    /// `stand_ins` has an entry for each disk. `keys` are lines for `authorized_keys`.
    pub fn vm(&self, name: &str, stand_ins: &[Option<ImageId>], keys: &[String]) -> NewVm {
        let mut request = self.hardware(self.nics.iter().cloned()).with("NAME", name);
        let disks = Vec::from_iter(self.disks.iter().zip(stand_ins).map(|(disk, stand_in)| {
            let mut vector = disk.vector.clone();
            if let Some(id) = stand_in {
                set_image(&mut vector, *id);
            }
            vector
        }));
        // A template may have attributes in them that only an administrator may send.
        let is_inherited = self.inherited.vectors("DISK").map(sorted);
        if !is_inherited.eq(disks.iter().map(sorted)) {
            request.extend(disks);
        }
        request.push(self.context(keys));
        match &self.template {
            Some(template) => NewVm::new(request).over(template),
            None => NewVm::new(request),
        }
    }

    /// The new template's contents. `saved` has an entry for each disk.
    pub fn new_template(&self, saved: &[Option<ImageId>]) -> Template {
        let mut contents = self.inherited.clone();
        if self.template.is_some() {
            contents.merge(self.plan.machine.attributes.clone());
        } else {
            contents = self.hardware(self.nics.iter().cloned().map(|mut nic| {
                nic.retain(|key, _| !key.starts_with("IP"));
                nic
            }));
            contents.set_in("CONTEXT", "NETWORK", "YES");
            contents.set_in("CONTEXT", "SSH_PUBLIC_KEY", "$USER[SSH_PUBLIC_KEY]");
        }
        contents.remove(marker::KEY);
        contents.remove("DISK");
        for (disk, saved) in self.disks.iter().zip(saved).filter(|(it, _)| it.is_kept) {
            let mut vector = disk.vector.clone();
            if let Some(id) = saved {
                set_image(&mut vector, *id);
                vector.remove("SIZE");
            }
            contents.push(vector);
        }
        contents
    }

    fn hardware(&self, nics: impl Iterator<Item = Vector>) -> Template {
        let machine = &self.plan.machine;
        // A template without VCPU means one of them.
        let is_wanted =
            |key| !self.inherited.contains(key) && (key != "VCPU" || self.template.is_none());
        let mut hardware = Template::from_iter(
            DEFAULT_CAPACITY
                .into_iter()
                .filter(|(key, _)| is_wanted(key)),
        );
        hardware.merge(machine.capacity.clone());
        hardware.merge(machine.attributes.clone());
        hardware.extend(nics);
        hardware
    }

    fn context(&self, keys: &[String]) -> Vector {
        let (machine, inherited) = (&self.plan.machine, self.inherited.vector("CONTEXT"));
        let mut context = Vector::new("CONTEXT").with("NETWORK", "YES");
        // Without this, a guest gives the keys to root.
        match &self.plan.ssh {
            Some(ssh) if !keys.is_empty() && ssh.guest.user != "root" => {
                context.set("USERNAME", &ssh.guest.user);
            }
            _ => {}
        }
        context.retain(|key, _| inherited.is_none_or(|it| it.get(key).is_none()));
        if machine.wait_for == Goal::Ready {
            context.extend([("TOKEN", "YES"), ("REPORT_READY", "YES")]);
        }
        context.extend(machine.context.singles());
        // The template's own keys are left out, since they would stay in the image.
        let own = machine.context.get("SSH_PUBLIC_KEY").into_iter();
        let lines = Vec::from_iter(own.chain(keys.iter().map(String::as_str)));
        context.with("SSH_PUBLIC_KEY", lines.join("\n"))
    }
}

fn sorted(vector: &Vector) -> std::collections::BTreeSet<(&str, &str)> {
    vector.iter().collect()
}

async fn nics(client: &Client, plan: &Plan, inherited: &Template) -> Result<Vec<Vector>> {
    let mut nics = Vec::new();
    for (lookup, nic) in &plan.machine.nics {
        let network = lookup.find(client, Candidate::network).await?;
        nics.push(nic.clone().with("NETWORK_ID", network.id));
    }
    let has_own = |it: &Template| it.contains("NIC") || it.contains("PCI");
    if !nics.is_empty() || has_own(inherited) || has_own(&plan.machine.attributes) {
        return Ok(nics);
    }
    let needs_address = (plan.ssh.as_ref()).is_some_and(|ssh| ssh.guest.host.is_empty());
    let networks = client.pool::<kind::Network>().await;
    match &networks.or_cannot("list the virtual networks")?[..] {
        [only] => Ok(vec![Vector::new("NIC").with("NETWORK_ID", only.id)]),
        _ if !needs_address => Ok(Vec::new()),
        [] => bail!("SSH needs the VM to be on a virtual network, and this user can see none."),
        several => bail!(
            "Add a `network` block that says which virtual network the VM goes on: {}.",
            listed(several.iter().map(|it| format!("{:?}", it.name)))
        ),
    }
}
