//! As much of HTTP/1.1 as oned speaks: one request per connection, with a stated length.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

const MAX_HEAD: u64 = 64 * 1024;
const MAX_BODY: u64 = 32 * 1024 * 1024;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// The path, with its query if it has one.
    pub path: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let header = self
            .headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name));
        header.map(|(_, value)| value.as_str())
    }

    /// Reads a request, or gives the status that refuses it.
    pub fn read(stream: impl Read, mut sender: impl Write) -> Result<Self, u16> {
        let mut reader = BufReader::new(stream).take(MAX_HEAD);
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") {
            if reader.read_until(b'\n', &mut head).map_err(|_| 408_u16)? == 0 {
                return Err(400);
            }
        }
        let mut request = Self::from_head(&head).ok_or(400_u16)?;
        if request.header("transfer-encoding").is_some() {
            return Err(411);
        }
        let length: u64 = request
            .header("content-length")
            .unwrap_or("0")
            .parse()
            .map_err(|_| 400_u16)?;
        if length > MAX_BODY {
            return Err(413);
        }
        if request.header("expect").is_some() {
            sender
                .write_all(b"HTTP/1.1 100 Continue\r\n\r\n")
                .map_err(|_| 400_u16)?;
        }
        reader.set_limit(length);
        reader.read_to_end(&mut request.body).map_err(|_| 408_u16)?;
        if reader.limit() == 0 {
            Ok(request)
        } else {
            Err(400)
        }
    }

    fn from_head(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(head).ok()?;
        Some(Self {
            method: parsed.method?.into(),
            path: parsed.path?.into(),
            headers: (parsed.headers.iter())
                .map(|header| {
                    (
                        header.name.into(),
                        String::from_utf8_lossy(header.value).into(),
                    )
                })
                .collect(),
            body: Vec::new(),
        })
    }
}

pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Response {
    pub fn new(status: u16, content_type: &'static str, body: impl Into<String>) -> Self {
        Self {
            status,
            content_type,
            body: body.into(),
        }
    }

    /// The HTML page of a web server or a proxy.
    pub fn error(status: u16) -> Self {
        let body = format!(
            "<HTML><BODY><H1>Error {status}</H1><P>{}</P></BODY></HTML>",
            reason(status)
        );
        Self::new(status, "text/html", body)
    }

    pub(super) fn write(&self, mut stream: &TcpStream) -> io::Result<()> {
        let Self {
            status,
            content_type,
            body,
        } = self;
        let message = format!(
            "HTTP/1.1 {status} {}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
             Connection: close\r\n\r\n{body}",
            reason(*status),
            body.len()
        );
        stream.write_all(message.as_bytes())
    }
}

fn reason(status: u16) -> &'static str {
    match status {
        200 => "OK",
        201 => "Created",
        204 => "No Content",
        400 => "Bad Request",
        401 => "Unauthorized",
        404 => "Not Found",
        405 => "Method Not Allowed",
        408 => "Request Timeout",
        411 => "Length Required",
        413 => "Content Too Large",
        500 => "Internal Server Error",
        502 => "Bad Gateway",
        503 => "Service Unavailable",
        504 => "Gateway Timeout",
        _ => "Unknown",
    }
}
