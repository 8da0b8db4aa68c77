//! The sandbox or, with `ACCEPTANCE_LIVE` set, a real cloud.

use std::time::Duration;

use opennebula_client::*;
use opennebula_sandbox::{Options, Sandbox};

/// The image datastore that every cloud starts with.
pub const IMAGES: DatastoreId = DatastoreId::new(1);

pub struct Cloud {
    pub client: Client,
    /// A name that nothing else in the cloud has.
    pub name: String,
    _sandbox: Option<Sandbox>,
}

pub fn cloud() -> Cloud {
    if std::env::var_os("ACCEPTANCE_LIVE").is_none() {
        let (sandbox, client) = sandbox();
        return Cloud::new(client, Some(sandbox));
    }
    let settings = Environment::new(|name| std::env::var(name).ok()).settings();
    Cloud::new(Client::new(settings.unwrap()), None)
}

impl Cloud {
    fn new(client: Client, sandbox: Option<Sandbox>) -> Self {
        Self {
            client: client.within(Duration::from_secs(180)),
            name: format!("client-test-{:08x}", fastrand::u32(..)),
            _sandbox: sandbox,
        }
    }
}

/// Always the sandbox, for what a real cloud cannot be made to do.
pub fn sandbox() -> (Sandbox, Client) {
    let sandbox = Sandbox::start(Options::default()).unwrap();
    let client = Client::builder()
        .endpoint(sandbox.endpoint())
        .flow_endpoint(sandbox.flow_endpoint())
        .credentials(Credentials::new(sandbox.username(), sandbox.password()))
        .build();
    (sandbox, client.unwrap())
}

pub fn signed_in_as(client: &Client, username: &str, password: &str) -> Client {
    Client::new(Settings {
        credentials: Credentials::new(username, password),
        ..client.settings().clone()
    })
}

pub fn text(template: &str) -> Template {
    template.parse().unwrap()
}

pub async fn until<K: Kind>(
    client: &Client,
    id: Id<K>,
    reached: impl Fn(&Object<K>) -> bool,
) -> Object<K> {
    let judge = |seen: Option<&Object<K>>| match seen {
        Some(object) if reached(object) => Progress::Done(object.clone()),
        Some(object) if object.error().is_some() => {
            Progress::Failed(format!("{:?}", object.error()))
        }
        Some(object) => Progress::Pending(format!("state {:?}", object.field("STATE"))),
        None => Progress::Failed("it is gone".into()),
    };
    client.wait(id, "to settle", judge).await.unwrap()
}

pub async fn until_gone<K: Kind>(client: &Client, id: Id<K>) {
    let judge = |seen: Option<&Object<K>>| {
        seen.map_or(Progress::Done(()), |_| {
            Progress::Pending("it is there".into())
        })
    };
    client.wait(id, "to go", judge).await.unwrap();
}

pub async fn remove<K: Kind>(client: &Client, id: Id<K>) {
    client.delete(id).await.unwrap();
    until_gone(client, id).await;
}

pub async fn terminate(client: &Client, id: VmId) {
    client.vm_action(id, VmAction::TerminateHard).await.unwrap();
    until_gone(client, id).await;
}

pub async fn network(client: &Client, name: &str) -> NetworkId {
    let template =
        text("VN_MAD=dummy BRIDGE=br0 AR=[TYPE=IP4, IP=10.77.0.1, SIZE=20]").with("NAME", name);
    let id = client.network_allocate(&template, None).await.unwrap();
    until(client, id, |network| network.state() == NetworkState::Ready)
        .await
        .id
}

pub async fn image(client: &Client, name: &str) -> ImageId {
    let id = client
        .create_image(&ImageSpec::empty(name, 1), IMAGES)
        .await
        .unwrap();
    ready(client, id).await.id
}

pub async fn ready(client: &Client, id: ImageId) -> Object<kind::Image> {
    until(client, id, |image| image.state() == ImageState::Ready).await
}

pub fn small(name: &str) -> VmSpec {
    VmSpec::new(name).cpu(0.1).memory(8)
}

pub async fn held(client: &Client, spec: &VmSpec) -> VmId {
    let options = CreateVmOptions::default().hold(true);
    client.create_vm(spec, options).await.unwrap()
}

/// Boots a VM on host 0, which unlike other tests' hosts stays.
pub async fn booted<'a>(client: &'a Client, spec: &VmSpec) -> VmHandle<'a> {
    let spec = spec.clone().host_requirements("ID = 0");
    let id = client.create_vm(&spec, CreateVmOptions::default()).await;
    client.vm(running(client, id.unwrap()).await.id)
}

pub async fn running(client: &Client, id: VmId) -> Object<kind::Vm> {
    until(client, id, Object::<kind::Vm>::is_running).await
}

pub async fn powered_off(client: &Client, id: VmId) -> Object<kind::Vm> {
    until(client, id, |vm| vm.state() == VmState::Poweroff).await
}
