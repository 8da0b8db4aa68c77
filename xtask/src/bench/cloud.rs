//! The bare client: XML-RPC by hand, sharing nothing with the provider that it is the limit of.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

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
        Ok(Self {
            host: host.into(),
            path: path.into(),
            username,
            password,
        })
    }

    pub fn exchange(&self, request: &str) -> io::Result<String> {
        let mut stream = TcpStream::connect(&self.host)?;
        let start = format!("POST /{} HTTP/1.1\r\nHost: {}", self.path, self.host);
        stream.write_all(message(&start, request).as_bytes())?;
        read_body(&stream)
    }

    /// Sends a whole request, and returns the ID or text in its reply.
    pub fn send(&self, request: &str) -> Result<String> {
        let reply = self.exchange(request).context("cannot reach the cloud")?;
        let value = between(&reply, "<string>", "</string>").or(between(&reply, "<i4>", "<"));
        let value = value
            .unwrap_or_default()
            .replace("&lt;", "<")
            .replace("&gt;", ">");
        ensure!(reply.contains("<boolean>1<"), "the cloud says: {value}");
        Ok(value.replace("<![CDATA[", "").replace("]]>", ""))
    }

    pub fn call(&self, method: &str, parameters: Value) -> Result<String> {
        let session = Value::from(format!("{}:{}", self.username, self.password));
        let mut request = format!("<methodCall><methodName>one.{method}</methodName><params>");
        for parameter in [&session]
            .into_iter()
            .chain(parameters.as_array().into_iter().flatten())
        {
            let value = match parameter {
                Value::Bool(flag) => format!("<boolean>{}</boolean>", u8::from(*flag)),
                Value::String(text) => {
                    format!(
                        "<string>{}</string>",
                        text.replace('&', "&amp;").replace('<', "&lt;")
                    )
                }
                number => format!("<i4>{number}</i4>"),
            };
            request += &format!("<param><value>{value}</value></param>");
        }
        self.send(&format!(
            "<?xml version=\"1.0\"?>{request}</params></methodCall>"
        ))
    }

    pub fn allocate(&self, kind: &str, template: &str, more: Value) -> Result<u32> {
        let id = self.call(&format!("{kind}.allocate"), json!([template, more]))?;
        Ok(id.parse()?)
    }

    /// Reads an object until it holds `text`.
    pub fn wait(&self, kind: &str, id: u32, text: &str) -> Result<()> {
        let start = Instant::now();
        while !(self.call(&format!("{kind}.info"), json!([id, false]))?).contains(text) {
            ensure!(start.elapsed() < PATIENCE, "{kind} {id} never had {text}");
            thread::sleep(POLL);
        }
        Ok(())
    }

    pub fn terminate(&self, id: u32, action: &str) -> Result<()> {
        self.call("vm.action", json!([action, id]))?;
        self.wait("vm", id, "<STATE>6<")
    }

    /// The ID and name of each object in a pool, such as `vn` with its elements `VNET`.
    pub fn list(&self, kind: &str, element: &str) -> Result<Vec<(u32, String)>> {
        let pool = self.call(&format!("{kind}pool.info"), json!([-2, -1, -1, -1]))?;
        let entry = |text: &str| {
            let id = text.split_once('<')?.0.parse().ok()?;
            Some((id, between(text, "<NAME>", "<")?.to_owned()))
        };
        Ok(pool
            .split(&format!("<{element}><ID>"))
            .filter_map(entry)
            .collect())
    }

    /// The version, and what decides how soon a VM is placed.
    pub fn describe(&self) -> Result<String> {
        let configuration = self.call("system.config", json!([]))?;
        let setting = |name| {
            let value = between(&configuration, &format!("<{name}>"), "<")?;
            Some(format!("{name}={value}"))
        };
        let settings: Vec<_> = SCHEDULER_SETTINGS.into_iter().filter_map(setting).collect();
        Ok(format!(
            "OpenNebula {} (hosts: {}, VMs: {}, scheduler: {})",
            self.call("system.version", json!([]))?,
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
        let network = spared.is_none().then_some(("vn", "VNET"));
        for (kind, element) in [("template", "VMTEMPLATE")].into_iter().chain(network) {
            for (id, name) in self.list(kind, element)? {
                if name.starts_with(PREFIX) {
                    self.call(&format!("{kind}.delete"), json!([id, false]))?;
                }
            }
        }
        Ok(())
    }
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
