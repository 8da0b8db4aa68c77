//! A cloud with a tenant of the test's own, who has two networks, an image and two templates.

use std::env;
use std::sync::Arc;

use opennebula_client::{
    AclRule, Client, Credentials, GroupId, Id, ImageId, Kind, NetworkId, Object, PoolFilter,
    Template, UserId, VmTemplateId, kind,
};
use opennebula_runtime::vm::{self, Shutdown, Termination};
use opennebula_runtime::{conditions, wait};
use opennebula_sandbox::{Options, Sandbox};
use serde_json::{Value, json};

use super::unique;

pub const PASSWORD: &str = "tenant-password-7c1e";
pub const IMAGE: &str = "TYPE = DATABLOCK\nSIZE = 8\nFORMAT = raw";
pub const NODE: &str = r#"
    CPU = 0.1
    MEMORY = 64
    OS = [ARCH = "x86_64"]
    CONTEXT = [NETWORK = "YES", SET_HOSTNAME = "$NAME"]"#;
pub const ROUTER: &str = r#"
    CPU = 0.1
    MEMORY = 32
    VROUTER = "YES"
    CONTEXT = [NETWORK = "YES", ONEAPP_VNF_NAT4_ENABLED = "YES"]"#;

#[derive(Clone)]
pub struct Cloud {
    sandbox: Option<Arc<Sandbox>>,
    pub admin: Client,
    pub tenant: Client,
    pub user: UserId,
    pub public: NetworkId,
    pub private: NetworkId,
    pub image: ImageId,
    pub node: VmTemplateId,
    pub router: VmTemplateId,
}

impl Cloud {
    /// The sandbox, or with ACCEPTANCE_LIVE a real cloud.
    pub async fn new() -> Self {
        if env::var_os("ACCEPTANCE_LIVE").is_none() {
            return Self::in_sandbox().await;
        }
        Self::furnish(None, Client::from_env().await.unwrap()).await
    }

    pub async fn in_sandbox() -> Self {
        let sandbox = Sandbox::start(Options::default()).unwrap();
        let admin = connect(sandbox.endpoint(), sandbox.username(), sandbox.password());
        Self::furnish(Some(Arc::new(sandbox)), admin).await
    }

    /// The same cloud, as another tenant has it.
    pub async fn neighbor(&self) -> Self {
        Self::furnish(self.sandbox.clone(), self.admin.clone()).await
    }

    async fn furnish(sandbox: Option<Arc<Sandbox>>, admin: Client) -> Self {
        let name = unique("tenant");
        let user = add_tenant(&admin, &name).await;
        let tenant = connect(&admin.settings().endpoint, &name, PASSWORD);
        let image = template(IMAGE).with("NAME", "base");
        let image = tenant.image_allocate(&image, 1.into()).await.unwrap();
        wait::until(&tenant, image, "to be ready", conditions::image_ready)
            .await
            .unwrap();
        let node = template(&format!("{NODE}\nDISK = [IMAGE = base]")).with("NAME", "node");
        let node = tenant.template_allocate(&node).await.unwrap();
        let router = template(ROUTER).with("NAME", "router");
        let router = tenant.template_allocate(&router).await.unwrap();
        let mut cloud = Self {
            sandbox,
            admin,
            tenant,
            user,
            public: 0.into(),
            private: 0.into(),
            image,
            node,
            router,
        };
        cloud.public = cloud
            .add_network("public", "AR = [TYPE = IP4, IP = 192.0.2.10, SIZE = 20]")
            .await;
        cloud.private = cloud
            .add_network("private", "AR = [TYPE = IP4, IP = 10.0.1.10, SIZE = 200]")
            .await;
        cloud
    }

    pub fn sandbox(&self) -> &Sandbox {
        self.sandbox
            .as_ref()
            .expect("this test is for the sandbox only")
    }

    /// The keys of a Secret.
    pub fn login(&self) -> Value {
        let auth = format!("{}:{PASSWORD}", self.tenant.username());
        json!({"ONE_XMLRPC": self.tenant.settings().endpoint, "ONE_AUTH": auth})
    }

    pub async fn add_network(&self, name: &str, content: &str) -> NetworkId {
        let mut request = template("VN_MAD = dummy\nBRIDGE = br0").with("NAME", unique(name));
        request.merge(template(content));
        let id = self.admin.network_allocate(&request, None).await.unwrap();
        wait::until(&self.admin, id, "to be ready", conditions::network_ready)
            .await
            .unwrap();
        self.admin.chown(id, Some(self.user), None).await.unwrap();
        self.admin.rename(id, name).await.unwrap();
        id
    }

    /// The tenant's own.
    pub async fn all<K: Kind>(&self) -> Vec<Object<K>> {
        self.tenant
            .list(&PoolFilter::default().mine())
            .await
            .unwrap()
    }

    pub async fn read<K: Kind>(&self, id: Id<K>) -> Object<K> {
        self.tenant.info(id).await.unwrap()
    }

    pub async fn terminate(&self, id: opennebula_client::VmId) {
        let hard = Termination {
            shutdown: Shutdown::Hard,
            ..Termination::default()
        };
        vm::terminate(&self.tenant, &self.read(id).await, hard)
            .await
            .unwrap();
    }

    /// The kind and name of all that the tenant has, beyond what it began with. Networks count if they have leases.
    pub async fn inventory(&self) -> Vec<String> {
        fn names<K: Kind>(objects: Vec<Object<K>>, given: &[Id<K>]) -> Vec<String> {
            let made = objects.iter().filter(|it| !given.contains(&it.id));
            made.map(|it| format!("{} {}", K::API, it.name)).collect()
        }
        let mut networks = self.all::<kind::Network>().await;
        networks.retain(|it| it.used_leases() > 0 || it.parent().is_some());
        let mut all = [
            names(self.all::<kind::Vm>().await, &[]),
            names(self.all::<kind::Router>().await, &[]),
            names(self.all().await, &[self.image]),
            names(self.all().await, &[self.node, self.router]),
            names(networks, &[]),
        ]
        .concat();
        all.sort();
        all
    }

    /// Checks that nothing is left, and takes the tenant off a real cloud.
    pub async fn finish(&self) {
        assert_eq!(self.inventory().await, [""; 0]);
        if self.sandbox.is_none() {
            self.delete_all::<kind::VmTemplate>().await;
            self.delete_all::<kind::Image>().await;
            self.delete_all::<kind::Network>().await;
            self.delete_all::<kind::SecurityGroup>().await;
            self.delete_all::<kind::VmGroup>().await;
            let group: GroupId = self
                .admin
                .info(self.user)
                .await
                .unwrap()
                .parsed("GID")
                .unwrap();
            self.admin.delete(self.user).await.unwrap();
            self.admin.delete(group).await.unwrap();
        }
    }

    async fn delete_all<K: Kind>(&self) {
        for object in self.all::<K>().await {
            self.admin.delete(object.id).await.unwrap();
        }
    }
}

/// Its group is in no data center, so that tests on one cloud do not see each other's networks.
async fn add_tenant(admin: &Client, name: &str) -> UserId {
    const ONE_USER: u64 = 1 << 32;
    const ALL: u64 = 1 << 34;
    let (vm, host, network, image, template) = (1 << 36, 1 << 37, 1 << 38, 1 << 39, 1 << 41);
    let (datastore, cluster, firewall, router, vm_group) =
        (1 << 44, 1 << 45, 1 << 48, 1 << 50, 1 << 53);
    let (r#use, manage, create) = (1, 2, 8);
    let group = admin.group_allocate(name).await.unwrap();
    admin.vdc_remove_group(0.into(), group).await.unwrap();
    let user = admin
        .user_allocate(name, PASSWORD, "core", &[group])
        .await
        .unwrap();
    for (kinds, rights) in [
        (
            vm | network | image | template | firewall | router | vm_group,
            create,
        ),
        (datastore | cluster, r#use),
        (host, manage),
    ] {
        let rule = AclRule {
            user: ONE_USER | u64::from(user.get()),
            resource: ALL | kinds,
            rights,
            zone: None,
        };
        admin.acl_add(rule).await.unwrap();
    }
    user
}

pub fn template(text: &str) -> Template {
    Template::from_text(text).unwrap()
}

fn connect(endpoint: &str, username: &str, password: &str) -> Client {
    let builder = Client::builder().endpoint(endpoint).scheduler_pacing(false);
    builder
        .credentials(Credentials::new(username, password))
        .build()
        .unwrap()
}
