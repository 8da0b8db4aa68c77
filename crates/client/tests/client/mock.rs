//! A server on loopback that answers as a test tells it to.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use opennebula_client::{CancellationToken, Client, ClientBuilder, Credentials, Settings};
use quick_xml::escape::{escape, unescape};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpSocket,
    sync::Semaphore,
    task::JoinHandle,
};
use tokio_rustls::TlsAcceptor;

pub const PASSWORD: &str = "hunter2:<&>";

#[derive(Clone, Debug)]
pub struct Call {
    /// How many calls came before it.
    pub number: usize,
    pub head: String,
    pub body: String,
    pub method: String,
    /// The parameters after the session.
    pub params: Vec<String>,
}

impl Call {
    pub fn int(&self, place: usize) -> u32 {
        self.params[place].parse().unwrap()
    }
}

pub enum Reply {
    Raw(String),
    HangUp,
    /// Replies once the gate is closed.
    After(Arc<Semaphore>, Box<Reply>),
}

impl Reply {
    pub fn after(self, gate: &Arc<Semaphore>) -> Self {
        Self::After(gate.clone(), Box::new(self))
    }
}

pub fn gate() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(0))
}

pub fn silence() -> Reply {
    Reply::HangUp.after(&gate())
}

pub fn http(status: u16, body: &str) -> Reply {
    Reply::Raw(format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    ))
}

pub fn envelope(values: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\r\n<methodResponse>\r\n<params><param><value><array><data>\r\n{values}\
         </data></array></value></param></params></methodResponse>"
    )
}

fn answer(success: u8, text: &str, code: i32) -> Reply {
    let text = escape(text);
    let values = format!(
        "<value><boolean>{success}</boolean></value><value><string>{text}</string></value><value><i4>{code}</i4></value>"
    );
    http(200, &envelope(&values))
}

pub fn ok(value: impl ToString) -> Reply {
    answer(1, &value.to_string(), 0)
}

pub fn refuse(code: i32, text: &str) -> Reply {
    answer(0, text, code)
}

/// A running VM, with `more` inside it.
pub fn vm(id: u32, more: &str) -> String {
    format!("<VM><ID>{id}</ID>{more}<NAME>vm</NAME><STATE>3</STATE><LCM_STATE>3</LCM_STATE></VM>")
}

pub fn settings(endpoint: &str) -> Settings {
    Settings::new(endpoint, Credentials::new("ann", PASSWORD))
}

pub fn cancellable(client: &Client) -> (Client, CancellationToken) {
    let cancel = CancellationToken::new();
    (
        client.scoped(Duration::from_secs(600), cancel.clone()),
        cancel,
    )
}

type Handler = Arc<dyn Fn(&Call) -> Reply + Send + Sync>;

#[derive(Clone)]
struct Service {
    handler: Handler,
    calls: Arc<Mutex<Vec<Call>>>,
    tls: Option<TlsAcceptor>,
}

pub struct Mock {
    pub address: SocketAddr,
    service: Service,
    task: JoinHandle<()>,
}

/// A port that is ours, and refuses connections until it listens.
pub fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(address).unwrap();
    socket
}

pub fn any_port() -> TcpSocket {
    bind(([127, 0, 0, 1], 0).into())
}

impl Mock {
    pub fn start(handler: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> Self {
        Self::with_tls(None, handler)
    }

    pub fn with_tls(
        tls: Option<TlsAcceptor>,
        handler: impl Fn(&Call) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let service = Service {
            handler: Arc::new(handler),
            calls: Arc::default(),
            tls,
        };
        let socket = any_port();
        Self {
            address: socket.local_addr().unwrap(),
            task: service.clone().listen(socket),
            service,
        }
    }

    /// Refuses connections until `resume` is given the socket back.
    pub async fn stop(&mut self) -> TcpSocket {
        self.task.abort();
        let _ = (&mut self.task).await;
        bind(self.address)
    }

    pub fn resume(&mut self, socket: TcpSocket) {
        self.task = self.service.clone().listen(socket);
    }

    pub fn url(&self) -> String {
        let scheme = if self.service.tls.is_some() {
            "https"
        } else {
            "http"
        };
        format!("{scheme}://{}", self.address)
    }

    pub fn settings(&self) -> Settings {
        Settings {
            flow_endpoint: Some(self.url()),
            ..settings(&self.url())
        }
    }

    /// It makes no call of its own before a write, and is quick to repeat one.
    pub fn client(&self) -> Client {
        let builder = ClientBuilder::from(self.settings()).wait_for_replicas(false);
        builder
            .late_call_limit(Duration::from_millis(900))
            .build()
            .unwrap()
    }

    pub fn calls(&self) -> Vec<Call> {
        self.service.calls.lock().unwrap().clone()
    }

    pub fn count(&self, method: &str) -> usize {
        self.calls()
            .iter()
            .filter(|call| call.method == method)
            .count()
    }

    pub async fn until_calls(&self, count: usize) {
        while self.calls().len() < count {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

impl Service {
    fn listen(self, socket: TcpSocket) -> JoinHandle<()> {
        let listener = socket.listen(256).unwrap();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let service = self.clone();
                tokio::spawn(async move {
                    let Some(tls) = &service.tls else {
                        return service.serve(stream).await;
                    };
                    match tls.accept(stream).into_fallible().await {
                        Ok(stream) => service.serve(stream).await,
                        // Reading on lets the alert arrive before any reset.
                        Err((_, mut stream)) => {
                            stream.read_to_end(&mut Vec::new()).await.ok().map(drop)
                        }
                    }
                });
            }
        })
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<()> {
        let mut stream = BufReader::new(stream);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            stream
                .read_line(&mut head)
                .await
                .ok()
                .filter(|read| *read > 0)?;
        }
        let length = between(&head, "content-length: ", "\r")
            .next()
            .map_or(0, |length| length.parse().unwrap());
        let mut body = vec![0; length];
        stream.read_exact(&mut body).await.ok()?;
        let body = String::from_utf8(body).unwrap();
        let method = between(&body, "<methodName>", "<").collect();
        let text = |value| {
            unescape(between(value, ">", "<").next().unwrap())
                .unwrap()
                .into_owned()
        };
        let params = between(&body, "<value>", "</value>")
            .skip(1)
            .map(text)
            .collect();
        let mut reply = {
            let mut calls = self.calls.lock().unwrap();
            let call = Call {
                number: calls.len(),
                head,
                body,
                method,
                params,
            };
            calls.push(call.clone());
            (self.handler)(&call)
        };
        while let Reply::After(gate, then) = reply {
            let _ = gate.acquire().await;
            reply = *then;
        }
        if let Reply::Raw(text) = reply {
            stream.write_all(text.as_bytes()).await.ok()?;
        }
        stream.shutdown().await.ok()
    }
}

fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start)
        .skip(1)
        .filter_map(move |rest| Some(rest.split_once(end)?.0))
}
