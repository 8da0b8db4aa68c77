//! Go's `net/rpc` in MessagePack. A message is a header and then a body, with nothing around them.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use rmpv::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use super::mux::{GONE, Stream};

const DEEPEST: usize = 64;
const READ_AT_ONCE: usize = 64 << 10;

pub struct Message {
    method: String,
    sequence: u64,
    error: String,
    pub body: Value,
}

impl Message {
    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        let header = rmpv::decode::read_value_with_max_depth(from, DEEPEST)?;
        Ok(Self {
            method: text(&header["ServiceMethod"]),
            sequence: header["Seq"].as_u64().unwrap_or_default(),
            error: text(&header["Error"]),
            body: rmpv::decode::read_value_with_max_depth(from, DEEPEST)?,
        })
    }

    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let header = fields([
            ("ServiceMethod", self.method.as_str().into()),
            ("Seq", self.sequence.into()),
            ("Error", self.error.as_str().into()),
        ]);
        let mut bytes = Vec::new();
        encode(&mut bytes, &header)?;
        encode(&mut bytes, &self.body)?;
        Ok(bytes)
    }
}

/// Go decodes by the form of a number, and provisioners expect `int64` of one such as the port.
fn encode(bytes: &mut Vec<u8>, value: &Value) -> io::Result<()> {
    match (value, value.as_i64()) {
        (_, Some(number)) => Ok(rmp::encode::write_i64(bytes, number)?),
        (Value::Map(pairs), _) => {
            rmp::encode::write_map_len(bytes, pairs.len().try_into().map_err(io::Error::other)?)?;
            let mut items = pairs.iter().flat_map(|(key, value)| [key, value]);
            items.try_for_each(|item| encode(bytes, item))
        }
        _ => Ok(rmpv::encode::write_value(bytes, value)?),
    }
}

/// A Go struct or map.
pub fn fields<'a>(pairs: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Map(Vec::from_iter(
        pairs.into_iter().map(|(name, value)| (name.into(), value)),
    ))
}

/// A Go string, which may come as bytes or as nil.
pub fn text(value: &Value) -> String {
    String::from_utf8_lossy(value.as_slice().unwrap_or_default()).into_owned()
}

/// The `Error` field of a reply.
pub fn error_field<T>(outcome: &Result<T>) -> (&'static str, Value) {
    let describe = |error| fields([("Message", format!("{error:#}").into())]);
    ("Error", outcome.as_ref().err().map_or(Value::Nil, describe))
}

/// The number of a stream. For most, 0 means that there is none.
pub fn stream_id(value: &Value) -> u32 {
    (value.as_u64().and_then(|id| id.try_into().ok())).unwrap_or_default()
}

/// Tasks of their own read and write, so that an abandoned call leaves no half of a message.
fn messages(stream: Stream) -> (mpsc::UnboundedSender<Message>, mpsc::Receiver<Message>) {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let (outbox, mut outgoing) = mpsc::unbounded_channel::<Message>();
    let (incoming, inbox) = mpsc::channel(1);
    tokio::spawn(async move {
        while let Some(message) = outgoing.recv().await {
            writer.write_all(&message.to_bytes()?).await?;
        }
        writer.shutdown().await
    });
    tokio::spawn(async move {
        let mut buffer = Vec::new();
        loop {
            // Only decoding finds a message's end.
            let mut rest = &buffer[..];
            match Message::read(&mut rest) {
                Ok(message) => {
                    buffer.drain(..buffer.len() - rest.len());
                    incoming.send(message).await.ok()?;
                }
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    buffer.reserve(READ_AT_ONCE);
                    if reader.read_buf(&mut buffer).await.ok()? == 0 {
                        return Some(());
                    }
                }
                Err(_) => return None,
            }
        }
    });
    (outbox, inbox)
}

/// Answers calls, several at once, until the stream has ended and each of them has.
pub async fn serve(stream: Stream, answer: impl AsyncFn(&str, Value) -> Result<Value>) {
    let (outbox, mut inbox) = messages(stream);
    let reply = async |mut message: Message| {
        let argument = std::mem::replace(&mut message.body, Value::Nil);
        match answer(&message.method, argument).await {
            Ok(body) => message.body = body,
            Err(error) => message.error = format!("{error:#}"),
        }
        drop(outbox.send(message));
    };
    futures::stream::poll_fn(|cx| inbox.poll_recv(cx))
        .for_each_concurrent(None, &reply)
        .await;
}

pub fn unknown_method(method: &str) -> Result<Value> {
    bail!("the plugin has no method {method}")
}

/// The calls that await a reply. None once no reply can come.
type Pending = Mutex<Option<HashMap<u64, oneshot::Sender<Message>>>>;

pub struct Client {
    outbox: mpsc::UnboundedSender<Message>,
    pending: Arc<Pending>,
    next_sequence: AtomicU64,
}

impl Client {
    pub fn new(stream: Stream) -> Self {
        let (outbox, mut inbox) = messages(stream);
        let pending: Arc<Pending> = Arc::new(Mutex::new(Some(HashMap::new())));
        let shared = pending.clone();
        tokio::spawn(async move {
            let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
            while let Some(reply) = inbox.recv().await {
                if let Some(caller) = lock().as_mut().and_then(|it| it.remove(&reply.sequence)) {
                    drop(caller.send(reply));
                }
            }
            *lock() = None;
        });
        Self {
            outbox,
            pending,
            next_sequence: AtomicU64::new(0),
        }
    }

    pub async fn call(&self, method: &str, body: Value) -> Result<Value> {
        let sequence = self.next_sequence.fetch_add(1, Ordering::Relaxed);
        let (caller, reply) = oneshot::channel();
        (self.pending.lock().unwrap_or_else(PoisonError::into_inner))
            .as_mut()
            .context(GONE)?
            .insert(sequence, caller);
        let request = Message {
            method: method.to_owned(),
            sequence,
            error: String::new(),
            body,
        };
        self.outbox.send(request).ok().context(GONE)?;
        match reply.await.context(GONE)? {
            reply if reply.error.is_empty() => Ok(reply.body),
            reply => bail!(reply.error),
        }
    }
}
