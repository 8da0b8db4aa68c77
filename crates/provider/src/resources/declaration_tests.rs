//! Each keyed argument of a VM or a network is sent, updated and read, with no code beyond its declaration.

use std::time::Duration;

use opennebula_client::{Object, Template, kind};
use tfplugin::{Member, Model, OnChange, Presence, Provider as _, Purpose, Schema, Type, Value};

use super::pool_resource::PoolResource;
use super::virtual_machine::{
    VirtualMachine, {self},
};
use super::virtual_network::Network;
use crate::framework::settings::Settings;
use crate::framework::{Context, Operation, Provider, codec};

/// A keyed argument, and the keyed block that it is in.
struct Argument {
    block: Option<&'static Member>,
    member: &'static Member,
}

impl Argument {
    fn all(schema: &'static Schema) -> Vec<Self> {
        let mut all = Vec::new();
        for (_, member) in codec::arguments(schema) {
            match member.block_schema() {
                Some(inner) => all.extend(codec::arguments(inner).map(|(_, inner)| Self {
                    block: Some(member),
                    member: inner,
                })),
                None => all.push(Self {
                    block: None,
                    member,
                }),
            }
        }
        all
    }

    fn name(&self) -> String {
        let names = self
            .block
            .into_iter()
            .chain([self.member])
            .map(|it| it.name);
        Vec::from_iter(names).join(".")
    }

    fn replaces(&self) -> bool {
        self.block.unwrap_or(self.member).on_change == OnChange::Replace
    }

    /// A model that sets this argument, and what its block requires.
    fn set_in<M: Model>(&self) -> M {
        let mut object = M::default().to_value();
        let Some(block) = self.block else {
            object.set(self.member.name, sample(self.member, &self.member.ty));
            return M::from_value(&object);
        };
        let mut item = Value::Map(Default::default());
        for member in &block.block_schema().unwrap().members {
            if member.presence == Presence::Required || member.name == self.member.name {
                item.set(member.name, sample(member, &member.ty));
            }
        }
        object.set(block.name, Value::List(vec![item]));
        M::from_value(&object)
    }

    fn value_of(&self, model: &impl Model) -> Value {
        let object = model.to_value();
        let holder = self
            .block
            .map_or(&object, |block| object.get(block.name).item(0));
        holder.get(self.member.name).clone()
    }

    fn is_in(&self, template: &Template) -> bool {
        let key = self.member.key.unwrap().split('=').next().unwrap();
        match self.block {
            Some(block) => template
                .vector(block.key.unwrap())
                .is_some_and(|it| it.get(key).is_some()),
            None => template.contains(key),
        }
    }
}

fn sample(member: &Member, ty: &Type) -> Value {
    match ty {
        Type::Bool => (member.presence != Presence::Default(true.into())).into(),
        Type::String => member.one_of.first().copied().unwrap_or("7").into(),
        Type::List(element) | Type::Set(element) => Value::List(vec![sample(member, element)]),
        Type::Map(_) => Value::Map([("SAMPLE".to_owned(), "7".into())].into()),
        _ => 7.into(),
    }
}

/// Its client is never used.
async fn context(purpose: Purpose) -> Context {
    let mut settings = Settings::default().to_value();
    for (name, value) in [
        ("endpoint", "http://127.0.0.1:1/RPC2"),
        ("username", "ann"),
        ("password", "secret"),
    ] {
        settings.set(name, value.into());
    }
    let provider = Provider::configure(Settings::from_value(&settings))
        .await
        .unwrap();
    let mut cx = Context::new(provider, Duration::from_secs(5));
    cx.purpose = purpose;
    cx
}

fn elements(template: &Template) -> String {
    let xml = template.to_xml().unwrap();
    xml["<TEMPLATE>".len()..xml.len() - "</TEMPLATE>".len()].to_owned()
}

async fn read<M: PoolResource>(object: &Object<M::Kind>, purpose: Purpose) -> M {
    let (cx, mut model) = (context(purpose).await, M::default());
    model
        .observe(&Operation::new(&cx).unwrap(), object)
        .await
        .unwrap();
    model
}

/// The VM that the server makes of `request`.
fn vm_of(request: &Template) -> Object<kind::Vm> {
    let part = |is_wanted: &dyn Fn(&str) -> bool| {
        let mut part = request.clone();
        part.retain(|attribute| is_wanted(attribute.name()));
        elements(&part)
    };
    let own = part(&|name| VirtualMachine::is_kept_apart(name) && name != "BACKUP_CONFIG");
    let user = part(&|name| !VirtualMachine::is_kept_apart(name));
    let backups = part(&|name| name == "BACKUP_CONFIG");
    Object::from_xml(&format!("<VM><ID>1</ID><STATE>3</STATE><LCM_STATE>3</LCM_STATE><TEMPLATE>{own}</TEMPLATE><USER_TEMPLATE>{user}</USER_TEMPLATE><BACKUPS>{backups}</BACKUPS></VM>")).unwrap()
}

const REMEDY: &str = "declare it in one of the groups in `arguments/vm_spec`";

#[tokio::test]
async fn every_keyed_argument_of_a_vm_is_sent_updated_and_read() {
    let arguments = Argument::all(VirtualMachine::schema());
    assert!(arguments.len() > 60);
    let cx = context(Purpose::Apply).await;
    for argument in arguments {
        let (name, planned) = (argument.name(), argument.set_in::<VirtualMachine>());
        let mut request = Template::new();
        planned.machine.clone().prepare(&cx, &mut request, None);
        assert!(argument.is_in(&request), "{name} is not sent: {REMEDY}");

        let is_updated =
            argument.is_in(&planned.render()) || virtual_machine::is_changed_or_refused(&planned);
        assert!(
            is_updated || argument.replaces(),
            "{name} is not updated: {REMEDY}"
        );

        // What cannot change is read only by an import, and so is a device that no block has.
        let is_fixed = argument.replaces()
            || name.starts_with("pci.")
            || (argument.block.is_none() && argument.member.is_create_only);
        let purpose = if is_fixed {
            Purpose::Import
        } else {
            Purpose::Refresh
        };
        let held: VirtualMachine = read(&vm_of(&request), purpose).await;
        assert_eq!(
            argument.value_of(&held),
            argument.value_of(&planned),
            "{name} is not read: {REMEDY}"
        );
    }
}

#[tokio::test]
async fn every_keyed_argument_of_a_network_is_sent_updated_and_read() {
    let arguments = Argument::all(Network::schema());
    assert!(arguments.len() > 10);
    for argument in arguments {
        let (name, planned) = (argument.name(), argument.set_in::<Network>());
        // Creation and updates both send this.
        let request = planned.render();
        assert!(argument.is_in(&request), "{name} is not sent");

        // The server repeats some attributes beside the template.
        let all = elements(&request);
        let xml = format!("<VNET><ID>1</ID>{all}<TEMPLATE>{all}</TEMPLATE></VNET>");
        let held: Network = read(&Object::from_xml(&xml).unwrap(), Purpose::Refresh).await;
        assert_eq!(
            argument.value_of(&held),
            argument.value_of(&planned),
            "{name} is not read"
        );
    }
}

#[test]
fn only_vms_declare_a_change_that_is_refused() {
    let plugin = super::plugin();
    let of_a_vm = Vec::from_iter(
        Argument::all(VirtualMachine::schema())
            .iter()
            .map(Argument::name),
    );
    for resource in plugin.resource_names() {
        let schema: &'static Schema =
            Box::leak(plugin.resource_schema(resource).unwrap().clone().into());
        for argument in Argument::all(schema) {
            let is_refused = argument.member.is_create_only && !argument.replaces();
            let name = argument.name();
            assert!(
                !is_refused || of_a_vm.contains(&name),
                "{resource}.{name}: `create_only` needs `on_change = Replace` here"
            );
        }
    }
}
