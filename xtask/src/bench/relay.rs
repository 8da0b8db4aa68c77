//! A stop on the way to the cloud, which notes each call.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use anyhow::Result;

use super::cloud::{Cloud, between};

#[derive(Clone)]
pub struct Call {
    pub at: Instant,
    pub method: String,
    pub request: String,
    /// The length of the request's body and the reply's.
    pub bytes: usize,
}

#[derive(Clone)]
pub struct Relay {
    pub address: SocketAddr,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Relay {
    /// Listens on loopback until the process ends.
    pub fn start(cloud: &Cloud) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let relay = Self {
            address: listener.local_addr()?,
            calls: Arc::default(),
        };
        let both = (relay.clone(), cloud.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (relay, cloud) = both.clone();
                thread::spawn(move || relay.pass(&cloud, stream));
            }
        });
        Ok(relay)
    }

    pub fn calls(&self) -> MutexGuard<'_, Vec<Call>> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pass(&self, cloud: &Cloud, mut stream: TcpStream) -> io::Result<()> {
        let request = read_body(&stream)?;
        let at = Instant::now();
        let reply = cloud.exchange(&request)?;
        self.calls().push(Call {
            at,
            method: between(&request, "<methodName>", "<").unwrap_or("").into(),
            bytes: request.len() + reply.len(),
            request,
        });
        stream.write_all(message("HTTP/1.1 200 OK", &reply).as_bytes())
    }
}

/// An HTTP message that ends its connection, as each of oned's does.
pub fn message(start: &str, body: &str) -> String {
    let headers = "Connection: close\r\nContent-Type: text/xml\r\nContent-Length";
    format!("{start}\r\n{headers}: {}\r\n\r\n{body}", body.len())
}

pub fn read_body(stream: &TcpStream) -> io::Result<String> {
    let (mut reader, mut length) = (BufReader::new(stream), None);
    for line in reader.by_ref().lines() {
        let line = line?.to_ascii_lowercase();
        if line.is_empty() {
            break;
        }
        length = length.or_else(|| line.strip_prefix("content-length:")?.trim().parse().ok());
    }
    let length = length.ok_or_else(|| io::Error::other("a message has no Content-Length"))?;
    io::read_to_string(reader.take(length))
}
