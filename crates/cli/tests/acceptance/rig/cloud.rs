//! The server under test: a sandbox of the test's own, or the real cloud.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
use std::{env, thread};

use opennebula_client::kind::User;
use opennebula_client::{Client, Credentials, Id, Kind, Object, Progress, Settings, VmId};
use opennebula_sandbox::{Disruption, Options, Sandbox, Trigger};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::inventory::{self, Entry};
use super::rpc;

const USERS_GROUP: u32 = 1;
/// As far behind as real replicas are on loopback.
const LAG: Duration = Duration::from_millis(400);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone)]
pub struct Login {
    pub username: String,
    pub password: String,
}

pub struct Cloud {
    pub endpoint: String,
    pub flow_endpoint: String,
    /// What stands in for `acc-`.
    pub prefix: String,
    pub admin: Login,
    /// The ordinary user that the provider acts as, if any.
    pub user: Option<Login>,
    /// The administrator's client; see [`Cloud::call`].
    pub client: Client,
    sandbox: Option<Sandbox>,
    /// What the sandbox started with.
    fresh: BTreeSet<(&'static str, u32)>,
    by_hand: Mutex<BTreeSet<(&'static str, u32)>>,
    /// The methods that are to lose a reply.
    lost_replies: Mutex<Vec<String>>,
}

impl Cloud {
    /// Only `cargo xtask test --live` sets the variable that leads to a real cloud.
    pub(super) fn open() -> Self {
        if !env::var("ACCEPTANCE_LIVE").is_ok_and(|live| live == "1") {
            return Self::start(Options::default());
        }
        let setting = |name| env::var(format!("OPENNEBULA_{name}"));
        let admin = Login {
            username: setting("USERNAME").unwrap(),
            password: setting("PASSWORD").unwrap(),
        };
        let flow_endpoint = setting("FLOW_ENDPOINT").unwrap_or_default();
        Self::at(setting("ENDPOINT").unwrap(), flow_endpoint, admin)
    }

    pub(super) fn sandbox_with(options: Options) -> Self {
        assert_sandbox_only();
        Self::start(options)
    }

    fn start(options: Options) -> Self {
        let sandbox = Sandbox::start(options).unwrap();
        if let Ok(replica) = env::var("ACCEPTANCE_LAG") {
            sandbox.set_lag(replica.parse().unwrap(), LAG);
        }
        let admin = Login {
            username: sandbox.username().to_owned(),
            password: sandbox.password().to_owned(),
        };
        let (endpoint, flow_endpoint) = (sandbox.endpoint(), sandbox.flow_endpoint());
        let mut cloud = Self::at(endpoint.to_owned(), flow_endpoint.to_owned(), admin);
        let fresh = cloud.call(inventory::list(&cloud.client));
        cloud.fresh = fresh.iter().map(Entry::key).collect();
        cloud.sandbox = Some(sandbox);
        cloud
    }

    fn at(endpoint: String, flow_endpoint: String, admin: Login) -> Self {
        let credentials = Credentials::new(&admin.username, admin.password.as_str());
        let mut settings = Settings::new(&endpoint, credentials);
        if !flow_endpoint.is_empty() {
            settings.flow_endpoint = Some(flow_endpoint.clone());
        }
        Self {
            client: Client::new(settings),
            prefix: format!("acc{:08x}-", fastrand::u32(..)),
            endpoint,
            flow_endpoint,
            admin,
            user: None,
            sandbox: None,
            fresh: BTreeSet::new(),
            by_hand: Mutex::default(),
            lost_replies: Mutex::default(),
        }
    }

    pub(super) fn with_user(mut self) -> Self {
        self.user = Some(self.new_user("user"));
        self
    }

    /// Makes the ordinary user `acc-{name}`, for as long as the test lasts.
    pub fn new_user(&self, name: &str) -> Login {
        let username = format!("{}{name}", self.prefix);
        let password = format!("{:032x}", fastrand::u128(..));
        self.allocate::<User>(json!([username, password, "core", [USERS_GROUP]]));
        Login { username, password }
    }

    /// Waits for a call on [`Cloud::client`], which must succeed.
    #[track_caller]
    pub fn call<T>(&self, call: impl Future<Output = opennebula_client::Result<T>>) -> T {
        RUNTIME.block_on(call).unwrap()
    }

    /// Makes any XML-RPC call as the administrator, and returns its ID or text.
    #[track_caller]
    pub fn rpc(&self, method: &str, parameters: Value) -> String {
        let call = rpc::call(&self.endpoint, &self.admin, method, &parameters);
        match RUNTIME.block_on(call) {
            Ok(answer) => answer,
            Err(reason) => panic!("{method} {parameters}: {reason}"),
        }
    }

    /// An object as it is now, with its secrets in the clear.
    #[track_caller]
    pub fn object<K: Kind>(&self, id: Id<K>) -> Object<K> {
        self.call(self.client.info_decrypted(id))
    }

    /// The objects that a configuration would call `acc-{name}`.
    pub fn named<K: Kind>(&self, name: &str) -> Vec<Object<K>> {
        let mut pool = self.call(self.client.fresh_pool());
        pool.retain(|object| object.name.strip_prefix(&self.prefix) == Some(name));
        pool
    }

    /// The noun and name of every object.
    pub fn inventory(&self) -> Vec<(&'static str, String)> {
        let entries = self.call(inventory::list(&self.client)).into_iter();
        entries.map(|entry| (entry.noun, entry.name)).collect()
    }

    /// The ACL rules for `#USER` or `@GROUP`, without that part and sorted: `NET/* USE #0`.
    pub fn acl_rules(&self, whom: &str) -> Vec<String> {
        let list = self.rpc("one.acl.info", json!([]));
        let list = opennebula_client::Template::from_xml(&list).unwrap();
        let rules = list.vectors("ACL").filter_map(|rule| {
            let rest = rule.get("STRING")?.strip_prefix(whom)?.strip_prefix(' ')?;
            Some(rest.to_owned())
        });
        Vec::from_iter(BTreeSet::from_iter(rules))
    }

    /// Deletes an object behind Terraform's back, and waits until it is gone.
    pub fn delete<K: Kind>(&self, id: Id<K>) {
        self.call(inventory::remove(&self.client, id));
    }

    /// Waits until an object meets a condition.
    pub fn wait_until<K: Kind>(&self, id: Id<K>, condition: impl Fn(&Object<K>) -> bool) {
        self.call(
            self.client
                .wait(id, "to be as the test needs", |seen| match seen {
                    Some(object) if condition(object) => Progress::Done(()),
                    Some(_) => Progress::Pending("it is not".into()),
                    None => Progress::Failed("it is gone".into()),
                }),
        );
    }

    pub fn wait_until_gone<K: Kind>(&self, id: Id<K>) {
        self.call(self.client.wait(id, "to be gone", |seen| match seen {
            Some(_) => Progress::Pending("it is there".into()),
            None => Progress::Done(()),
        }));
    }

    /// Makes an object by hand. It is removed at the end, and is no leftover of the provider's.
    pub fn allocate<K: Kind>(&self, parameters: Value) -> Id<K> {
        let id = self.rpc(&format!("one.{}.allocate", K::API), parameters);
        let id: Id<K> = id.parse().unwrap();
        self.made_by_hand(id);
        id
    }

    /// The zone that the endpoint serves.
    pub fn zone(&self) -> u32 {
        let settings = self.call(self.client.configuration());
        let federation = settings.vector("FEDERATION");
        federation
            .and_then(|it| it.parsed("ZONE_ID"))
            .unwrap_or_default()
    }

    pub fn is_real(&self) -> bool {
        self.sandbox.is_none()
    }

    /// Treats an object that some other call made as [`Cloud::allocate`] would.
    pub fn made_by_hand<K: Kind>(&self, id: Id<K>) {
        self.by_hand.lock().unwrap().insert((K::NOUN, id.get()));
    }

    /// The sandbox, for its faults and its log of calls.
    pub fn sandbox(&self) -> &Sandbox {
        assert_sandbox_only();
        (self.sandbox.as_ref()).expect("this test is not applicable to a real cloud")
    }

    /// How many calls the sandbox has had. A real cloud does not tell.
    pub(super) fn call_count(&self) -> Option<u64> {
        self.sandbox.as_ref().map(Sandbox::call_count)
    }

    /// Whether each call after the first `count` only read.
    pub(super) fn is_only_read_since(&self, count: u64) -> bool {
        let is_read = |method: &str| {
            method.contains(".info")
                || method.starts_with("one.system.")
                || method.starts_with("GET ")
        };
        let mut calls = self.sandbox.iter().flat_map(Sandbox::calls);
        calls.all(|call| call.number <= count || is_read(&call.method))
    }

    /// Loses the reply to the next call of `method`. The test fails if no such call comes.
    pub fn lose_reply(&self, method: &str) {
        let trigger = Trigger::Method(method.to_owned());
        self.sandbox().disrupt(trigger, Disruption::DropReply);
        self.lost_replies.lock().unwrap().push(method.to_owned());
    }

    /// The methods that were to lose a reply, and never did.
    pub(super) fn unmet_faults(&self) -> Vec<String> {
        let mut unmet = self.lost_replies.lock().unwrap().clone();
        let calls = self.sandbox.iter().flat_map(Sandbox::calls);
        for call in calls.filter(|call| call.disruption.is_some()) {
            if let Some(position) = unmet.iter().position(|method| *method == call.method) {
                unmet.remove(position);
            }
        }
        unmet
    }

    /// The methods that the sandbox is called with during `work`, in order.
    pub fn calls_during(&self, work: impl FnOnce()) -> Vec<String> {
        let before = self.sandbox().call_count();
        work();
        let calls = self.sandbox().calls().into_iter();
        let calls = calls.filter(|call| call.number > before);
        calls.map(|call| call.method).collect()
    }

    /// Removes all but what the test made by hand, since the official binary leaves things behind.
    pub(super) fn clear(&self, vms: &BTreeSet<VmId>) {
        let by_hand = self.by_hand.lock().unwrap().clone();
        for entry in self.call(inventory::list(&self.client)) {
            let is_the_tests = entry.name.starts_with(&self.prefix)
                || vms.iter().any(|vm| entry.is(*vm))
                || (self.sandbox.is_some() && !self.fresh.contains(&entry.key()));
            if is_the_tests && !by_hand.contains(&entry.key()) {
                // The sweep reports what stays.
                let _ = RUNTIME.block_on(entry.remove(&self.client));
            }
        }
    }

    /// Returns what the provider left behind, and on a real cloud removes all that the test made.
    pub(super) fn sweep(&self, vms: &BTreeSet<VmId>) -> Vec<String> {
        let mut entries = match RUNTIME.block_on(inventory::list(&self.client)) {
            Ok(entries) => entries,
            Err(error) => return vec![format!("cannot list the cloud: {error}")],
        };
        let by_hand = self.by_hand.lock().unwrap();
        entries.retain(|entry| match self.sandbox {
            Some(_) => !self.fresh.contains(&entry.key()),
            None => {
                entry.name.starts_with(&self.prefix)
                    || by_hand.contains(&entry.key())
                    || vms.iter().any(|vm| entry.is(*vm))
            }
        });
        let left = entries.iter().filter(|e| !by_hand.contains(&e.key()));
        let mut left: Vec<_> = left.map(Entry::to_string).collect();
        if !self.is_real() {
            return left;
        }
        for entry in &entries {
            if let Err(error) = RUNTIME.block_on(entry.remove(&self.client)) {
                eprintln!("cannot remove {entry}: {error}");
                left.push(entry.to_string());
            }
        }
        left
    }
}

/// `cargo xtask test --live` goes by the name to report a test as not applicable.
fn assert_sandbox_only() {
    let thread = thread::current();
    assert!(
        thread
            .name()
            .is_none_or(|name| name.contains("sandbox_only")),
        "this test needs the sandbox, so put sandbox_only in its name"
    );
}
