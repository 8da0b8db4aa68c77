//! The bare client, which is the limit that the provider is measured against. It makes raw calls
//! only, so it has none of the provider's batches, caches or pacing.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use opennebula_client::{Client, Credentials, Element, Param};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::relay::{message, read_body};

/// How the name of everything that the bench makes, and removes, begins.
pub const PREFIX: &str = "xtask-bench-";
/// Terraform's default.
const PARALLELISM: usize = 10;
const POLL: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(600);
const SCHEDULER_SETTINGS: [&str; 5] = [
    "SCHED_MAX_WND_TIME",
    "SCHED_MAX_WND_LENGTH",
    "SCHED_RETRY_TIME",
    "MAX_ACTIONS_PER_HOST",
    "MAX_ACTIONS_PER_CLUSTER",
];

#[derive(Clone)]
pub struct Cloud {
    client: Client,
    runtime: Arc<Runtime>,
    host: String,
    path: String,
    pub username: String,
    pub password: String,
}

impl Cloud {
    pub fn new(endpoint: &str, username: String, password: String) -> Result<Self> {
        let (host, path) = (endpoint.strip_prefix("http://"))
            .and_then(|rest| rest.split_once('/'))
            .context("the bench needs oned's own address, such as http://localhost:2633/RPC2")?;
        let client = Client::builder()
            .endpoint(endpoint)
            .credentials(Credentials::new(&username, password.as_str()))
            .max_calls(PARALLELISM)
            .reply_timeout(PATIENCE)
            .build()?;
        Ok(Self {
            client,
            runtime: Arc::new(Runtime::new()?),
            host: host.into(),
            path: path.into(),
            username,
            password,
        })
    }

    /// Passes on a request that the provider wrote, byte for byte.
    pub fn exchange(&self, request: &str) -> io::Result<String> {
        let mut stream = TcpStream::connect(&self.host)?;
        let start = format!("POST /{} HTTP/1.1\r\nHost: {}", self.path, self.host);
        stream.write_all(message(&start, request).as_bytes())?;
        read_body(&stream)
    }

    /// Replays an allocation that the provider wrote, and returns the new ID.
    pub fn send(&self, request: &str) -> Result<String> {
        let reply = self.exchange(request).context("cannot reach the cloud")?;
        match between(&reply, "<i4>", "<") {
            Some(id) if reply.contains("<boolean>1<") => Ok(id.to_owned()),
            _ => bail!("the cloud says: {reply}"),
        }
    }

    /// Makes a call that changes something, such as `vm.update`, and returns its ID or text.
    pub fn call(&self, method: &str, parameters: Value) -> Result<String> {
        let parameters = parameters.as_array().into_iter().flatten().map(parameter);
        let parameters = parameters.collect::<Result<Vec<_>>>()?;
        let method = format!("one.{method}");
        Ok(self
            .runtime
            .block_on(self.client.raw_write(&method, &parameters))?)
    }

    fn read(&self, method: &str, parameters: &[Param]) -> Result<String> {
        let method = format!("one.{method}");
        Ok(self
            .runtime
            .block_on(self.client.raw_read(&method, parameters))?)
    }

    pub fn allocate(&self, kind: &str, template: &str, more: Value) -> Result<u32> {
        let id = self.call(&format!("{kind}.allocate"), json!([template, more]))?;
        Ok(id.parse()?)
    }

    /// Reads an object until it holds `text`.
    pub fn wait(&self, kind: &str, id: u32, text: &str) -> Result<()> {
        let (start, method) = (Instant::now(), format!("{kind}.info"));
        loop {
            let object = self.read(&method, &[id.into(), false.into()])?;
            // The server wraps some values, such as a network's state.
            if object
                .replace("<![CDATA[", "")
                .replace("]]>", "")
                .contains(text)
            {
                return Ok(());
            }
            ensure!(start.elapsed() < PATIENCE, "{kind} {id} never had {text}");
            thread::sleep(POLL);
        }
    }

    pub fn terminate(&self, id: u32, action: &str) -> Result<()> {
        self.call("vm.action", json!([action, id]))?;
        self.wait("vm", id, "<STATE>6<")
    }

    /// The ID and name of each object in a pool, such as `vn` with its elements `VNET`.
    pub fn list(&self, kind: &str, element: &str) -> Result<Vec<(u32, String)>> {
        let everything = [-2, -1, -1, -1].map(Param::from);
        let pool: Element = self
            .read(&format!("{kind}pool.info"), &everything)?
            .parse()?;
        let entry = |object: &Element| Some((object.parsed("ID")?, object.field("NAME")?.into()));
        Ok(pool.all(element).filter_map(entry).collect())
    }

    /// The version, and what decides how soon a VM is placed.
    pub fn describe(&self) -> Result<String> {
        let configuration = self.runtime.block_on(self.client.configuration())?;
        let setting = |name| Some(format!("{name}={}", configuration.get(name)?));
        let settings: Vec<_> = SCHEDULER_SETTINGS.into_iter().filter_map(setting).collect();
        Ok(format!(
            "OpenNebula {} (hosts: {}, VMs: {}, scheduler: {})",
            self.runtime.block_on(self.client.version())?,
            self.list("host", "HOST")?.len(),
            self.list("vm", "VM")?.len(),
            if settings.is_empty() {
                "not reported".into()
            } else {
                settings.join(" ")
            },
        ))
    }

    /// The bench's network, which is made if an earlier run has not kept it.
    pub fn network(&self) -> Result<u32> {
        let name = format!("{PREFIX}network");
        if let Some((id, _)) = self.list("vn", "VNET")?.iter().find(|n| n.1 == name) {
            return Ok(*id);
        }
        let range = "AR=[TYPE=IP4, IP=198.18.0.1, SIZE=8000]";
        let template = format!("NAME={name}\nVN_MAD=dummy\nBRIDGE=bench\n{range}");
        let id = self.allocate("vn", &template, json!(-1))?;
        self.wait("vn", id, "<STATE>1<").map(|()| id)
    }

    /// Ends the bench's VMs, but for those whose names go on with `spared`.
    pub fn end_vms(&self, spared: Option<&str>) -> Result<()> {
        let mut vms = self.list("vm", "VM")?;
        vms.retain(|(_, name)| {
            (name.strip_prefix(PREFIX))
                .is_some_and(|rest| spared.is_none_or(|s| !rest.starts_with(s)))
        });
        in_parallel(vms.len(), |place| {
            self.terminate(vms[place].0, "terminate-hard")
        })
        .map(drop)
    }

    /// Removes all that the bench made, but for the `spared` VMs and their network.
    pub fn tidy(&self, spared: Option<&str>) -> Result<()> {
        self.end_vms(spared)?;
        let mut pools = vec![("template", "VMTEMPLATE")];
        if spared.is_none() {
            pools.push(("vn", "VNET"));
        }
        for (kind, element) in pools {
            for (id, name) in self.list(kind, element)? {
                if name.starts_with(PREFIX) {
                    self.call(&format!("{kind}.delete"), json!([id, false]))?;
                }
            }
        }
        Ok(())
    }
}

fn parameter(value: &Value) -> Result<Param> {
    Ok(match (value, value.as_i64()) {
        (_, Some(number)) => Param::Int(number),
        (Value::Bool(flag), _) => Param::Bool(*flag),
        (Value::String(text), _) => Param::Text(text.clone()),
        _ => bail!("no call takes {value}"),
    })
}

pub fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// Does `count` pieces of work as many at a time as Terraform would, and keeps their order.
pub fn in_parallel<T: Send>(
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let worker = || -> Result<Vec<_>> {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let places = places.take_while(|place| *place < count);
        places.map(|place| Ok((place, work(place)?))).collect()
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..PARALLELISM).map(|_| scope.spawn(worker)).collect();
        let mut done = Vec::new();
        for worker in workers {
            done.extend(worker.join().map_err(|_| anyhow!("a thread panicked"))??);
        }
        done.sort_by_key(|(place, _)| *place);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    })
}
