//! Stands between the provider and the server, to note each write and to spoil chosen attaches.
//!
//! The sandbox's log has no parameters, and a real server has no such log.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// Its whole-number parameters: the VM's ID, and then for a detach the device's.
    pub numbers: Vec<u64>,
    pub is_accepted: bool,
    pub is_spoiled: bool,
}

/// An attach that is to fail.
#[derive(Clone, Copy, Debug)]
pub struct Mishap {
    /// How many attaches go through before it.
    pub after: usize,
    /// Whether the server takes it and the driver fails, where the VM runs. Else it is refused.
    pub is_in_driver: bool,
}

type Sabotage = Box<dyn Fn(&mut String) + Send + Sync>;

struct Shared {
    server: String,
    http: reqwest::Client,
    sabotage: Sabotage,
    writes: Mutex<Vec<Call>>,
    mishaps: Mutex<BTreeMap<u64, Mishap>>,
}

pub struct Relay {
    pub endpoint: String,
    shared: Arc<Shared>,
    listener: JoinHandle<()>,
}

impl Relay {
    /// `sabotage` sees to it that the driver fails a request.
    pub fn start(
        runtime: &Runtime,
        server: &str,
        sabotage: impl Fn(&mut String) + Send + Sync + 'static,
    ) -> Self {
        let socket = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        // oned closes idle connections, and a request that meets that is lost.
        let http = reqwest::Client::builder().pool_idle_timeout(Duration::from_secs(1));
        // The servers are on this machine, and loading its certificates is slow.
        let http = http.no_proxy().tls_certs_only([]);
        let shared = Arc::new(Shared {
            http: http.build().unwrap(),
            server: server.to_owned(),
            sabotage: Box::new(sabotage),
            writes: Mutex::default(),
            mishaps: Mutex::default(),
        });
        Self {
            endpoint: format!("http://{}/RPC2", socket.local_addr().unwrap()),
            shared: shared.clone(),
            listener: runtime.spawn(async move {
                while let Ok((stream, _)) = socket.accept().await {
                    tokio::spawn(serve(stream, shared.clone()));
                }
            }),
        }
    }

    pub fn arrange(&self, vm: u32, mishap: Option<Mishap>) {
        let mut mishaps = self.shared.mishaps.lock().unwrap();
        match mishap {
            Some(mishap) => mishaps.insert(vm.into(), mishap),
            None => mishaps.remove(&vm.into()),
        };
    }

    /// The writes to a VM since this was last asked.
    pub fn take_writes(&self, vm: u32) -> Vec<Call> {
        let mut writes = self.shared.writes.lock().unwrap();
        let is_its = |call: &mut Call| call.numbers.first() == Some(&vm.into());
        writes.extract_if(.., is_its).collect()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn serve(stream: TcpStream, shared: Arc<Shared>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut stream = BufReader::new(stream);
    loop {
        let (mut line, mut length) = (String::new(), 0);
        while line != "\r\n" {
            line.clear();
            if stream.read_line(&mut line).await.ok()? == 0 {
                return None;
            }
            if let Some(value) = line.to_lowercase().strip_prefix("content-length:") {
                length = value.trim().parse().ok()?;
            }
        }
        let mut body = vec![0; length];
        stream.read_exact(&mut body).await.ok()?;
        let reply = shared.pass(String::from_utf8(body).ok()?).await?;
        let head = "HTTP/1.1 200 OK\r\nContent-Type: text/xml\r\nContent-Length";
        let reply = format!("{head}: {}\r\n\r\n{reply}", reply.len());
        stream.write_all(reply.as_bytes()).await.ok()?;
    }
}

impl Shared {
    async fn pass(&self, mut body: String) -> Option<String> {
        let method = elements(&body, "methodName").next()?.to_owned();
        let numbers = elements(&body, "i4").chain(elements(&body, "int"));
        let numbers = Vec::from_iter(numbers.flat_map(str::parse));
        let is_attach = ["one.vm.attach", "one.vm.attachnic"].contains(&&*method);
        let mishap = if is_attach {
            self.due(numbers[0])
        } else {
            None
        };
        match mishap {
            // An alias is no hardware, so its driver has nothing to fail on.
            Some(mishap) if mishap.is_in_driver && !body.contains("NIC_ALIAS") => {
                (self.sabotage)(&mut body);
            }
            // As if its image or network had been deleted since the provider looked.
            Some(_) => {
                for key in ["IMAGE_ID", "NETWORK_ID", "TYPE"] {
                    let tag = format!("&lt;{key}&gt;");
                    body = body.replace(&tag, &format!("{tag}9999"));
                }
            }
            None => {}
        }
        let request = self
            .http
            .post(&self.server)
            .header("Content-Type", "text/xml");
        let reply = request.body(body).send().await.ok()?.text().await.ok()?;
        if method.starts_with("one.vm.")
            && !["one.vm.info", "one.vm.monitoring"].contains(&&*method)
        {
            // No driver plugs anything into a VM that is off.
            if method == "one.vm.action"
                && let Some(mishap) = self.mishaps.lock().unwrap().get_mut(&numbers[0])
            {
                mishap.is_in_driver = false;
            }
            self.writes.lock().unwrap().push(Call {
                method,
                numbers,
                is_accepted: elements(&reply, "boolean").next() == Some("1"),
                is_spoiled: mishap.is_some(),
            });
        }
        Some(reply)
    }

    /// Counts an attach, and gives the VM's mishap if this is the one.
    fn due(&self, vm: u64) -> Option<Mishap> {
        let mut mishaps = self.mishaps.lock().unwrap();
        let mishap = mishaps.get_mut(&vm)?;
        if mishap.after == 0 {
            return mishaps.remove(&vm);
        }
        mishap.after -= 1;
        None
    }
}

fn elements<'a>(xml: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    (xml.split('<')).filter_map(move |part| part.strip_prefix(name)?.strip_prefix('>'))
}
