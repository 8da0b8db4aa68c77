//! A cloud with an ordinary user of the test's own, who has a network and an image called "base".

use std::env;
use std::sync::Arc;
use std::time::Duration;

use opennebula_client::{
    Client, Credentials, GroupId, ImageId, Kind, NetworkId, Object, PoolFilter, Template, UserId,
    VmId, kind,
};
use opennebula_runtime::vm::{self, NewVm, Shutdown, Termination};
use opennebula_runtime::{conditions, marker, wait};
use opennebula_sandbox::{Options, Sandbox};

pub const PASSWORD: &str = "bakers-password-31f7";

#[derive(Clone)]
pub struct Cloud {
    sandbox: Option<Arc<Sandbox>>,
    pub admin: Client,
    pub user: Client,
    pub user_id: UserId,
    /// A second group of the user's, with the user's name.
    pub group: GroupId,
}

fn connect(endpoint: &str, user: &str, password: &str) -> Client {
    let builder = Client::builder()
        .endpoint(endpoint)
        .cache_lifetime(Duration::ZERO);
    (builder
        .credentials(Credentials::new(user, password))
        .build())
    .unwrap()
}

impl Cloud {
    /// The sandbox, or with ACCEPTANCE_LIVE a real cloud.
    pub async fn new() -> Self {
        match env::var_os("ACCEPTANCE_LIVE") {
            None => Self::in_sandbox().await,
            Some(_) => Self::live().await.furnished().await,
        }
    }

    /// With no image and no network yet.
    pub async fn live() -> Self {
        Self::with_user(None, Client::from_env().await.unwrap()).await
    }

    /// Its drivers take no time, so that a build makes the same calls each time.
    pub async fn in_sandbox() -> Self {
        let options = Options {
            delay: Duration::ZERO,
            ..Options::default()
        };
        let sandbox = Sandbox::start(options).unwrap();
        let admin = connect(sandbox.endpoint(), sandbox.username(), sandbox.password());
        Self::with_user(Some(sandbox.into()), admin)
            .await
            .furnished()
            .await
    }

    async fn with_user(sandbox: Option<Arc<Sandbox>>, admin: Client) -> Self {
        let name = format!("baker-{}", marker::fresh());
        let group = admin.group_allocate(&name).await.unwrap();
        let groups = [1.into(), group];
        let user_id = admin.user_allocate(&name, PASSWORD, "core", &groups);
        Self {
            sandbox,
            user_id: user_id.await.unwrap(),
            user: connect(&admin.settings().endpoint, &name, PASSWORD),
            admin,
            group,
        }
    }

    async fn furnished(self) -> Self {
        self.add_image("base", "").await;
        self.add_network("build", "AR = [TYPE = IP4, IP = 192.0.2.10, SIZE = 9]")
            .await;
        self
    }

    pub fn sandbox(&self) -> &Sandbox {
        self.sandbox.as_ref().expect("this test is for the sandbox")
    }

    pub async fn add_image(&self, name: &str, attributes: &str) -> ImageId {
        let mut request = Template::from_text("TYPE = DATABLOCK\nSIZE = 8\nFORMAT = raw").unwrap();
        request.merge(attributes.parse().unwrap());
        request.set("NAME", marker::fresh());
        let id = self.admin.image_allocate(&request, 1.into()).await.unwrap();
        let ready = wait::until(&self.admin, id, "to be ready", conditions::image_ready);
        ready.await.unwrap();
        self.give(id, name).await;
        id
    }

    pub async fn add_network(&self, name: &str, attributes: &str) -> NetworkId {
        let mut request = Template::from_text("VN_MAD = dummy\nBRIDGE = br0").unwrap();
        request.merge(attributes.parse().unwrap());
        request.set("NAME", marker::fresh());
        let id = self.admin.network_allocate(&request, None).await.unwrap();
        let ready = wait::until(&self.admin, id, "to be ready", conditions::network_ready);
        ready.await.unwrap();
        self.give(id, name).await;
        id
    }

    async fn give<K: Kind>(&self, id: opennebula_client::Id<K>, name: &str) {
        self.admin
            .chown(id, Some(self.user_id), None)
            .await
            .unwrap();
        self.admin.rename(id, name).await.unwrap();
    }

    pub async fn add_template(&self, name: &str, attributes: &str) {
        let request = Template::from_text(attributes).unwrap();
        let request = request.with("NAME", marker::fresh());
        let id = self.admin.template_allocate(&request).await.unwrap();
        self.give(id, name).await;
    }

    pub async fn add_vm(&self, image: ImageId) -> VmId {
        let request = format!("NAME = other\nCPU = 0.1\nMEMORY = 32\nDISK = [IMAGE_ID = {image}]");
        let vm = NewVm::new(request.parse().unwrap()).on_hold(true);
        vm.create(&self.user).await.unwrap()
    }

    /// The user's own, oldest first.
    pub async fn all<K: Kind>(&self) -> Vec<Object<K>> {
        let own = PoolFilter::default().user(self.user_id);
        self.admin.list(&own).await.unwrap()
    }

    pub async fn named<K: Kind>(&self, name: &str) -> Object<K> {
        let found = self.all().await.into_iter().find(|it| it.name == name);
        found.unwrap_or_else(|| panic!("there is no {} {name:?}", K::NOUN))
    }

    /// The user's VMs that have ended too, oldest first.
    pub async fn past_vms(&self) -> Vec<vm::Vm> {
        let own = PoolFilter::default().user(self.user_id).including_done();
        self.admin.list(&own).await.unwrap()
    }

    /// The user's images, templates and VMs, as in `["image base", "vm web"]`.
    pub async fn inventory(&self) -> Vec<String> {
        let (images, templates) = (self.all::<kind::Image>(), self.all::<kind::VmTemplate>());
        let mut all = Vec::from_iter(images.await.iter().map(|it| format!("image {}", it.name)));
        all.extend((templates.await.iter()).map(|it| format!("template {}", it.name)));
        all.extend((self.all::<kind::Vm>().await.iter()).map(|it| format!("vm {}", it.name)));
        all.sort();
        all
    }

    /// Demands this inventory, and then removes the user with all that it has.
    pub async fn ends_with(self, expected: &[&str]) {
        assert_eq!(self.inventory().await, expected);
        if self.sandbox.is_some() {
            return;
        }
        let hard = Termination {
            shutdown: Shutdown::Hard,
            ..Termination::default()
        };
        for vm in self.all().await {
            vm::terminate(&self.admin, &vm, hard).await.unwrap();
        }
        self.delete_all::<kind::VmTemplate>().await;
        self.delete_all::<kind::Image>().await;
        self.delete_all::<kind::Network>().await;
        self.admin.delete(self.user_id).await.unwrap();
        self.admin.delete(self.group).await.unwrap();
    }

    async fn delete_all<K: Kind>(&self) {
        for object in self.all::<K>().await {
            self.admin.delete(object.id).await.unwrap();
            let gone = |seen: Option<&Object<K>>| conditions::deleted(seen, |_| None);
            wait::until_deleted(&self.admin, object.id, gone)
                .await
                .unwrap();
        }
    }
}
