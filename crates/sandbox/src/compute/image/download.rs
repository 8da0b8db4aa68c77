//! Fetching an image that comes with a checksum, as a real driver does. Only loopback is ever contacted.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use sha1::{Digest, Sha1};

use crate::template::Template;

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Download {
    /// In MiB.
    pub size: i64,
    pub is_intact: bool,
}

/// None if there is nothing to fetch.
pub fn fetch(image: &Template) -> Option<io::Result<Download>> {
    let (checksum, rest) = (
        image.get("SHA1")?,
        image.text("PATH").strip_prefix("http://")?,
    );
    let (address, path) = rest.split_once('/')?;
    let address = address
        .parse()
        .ok()
        .filter(|it: &SocketAddr| it.ip().is_loopback())?;
    if path.contains(|letter: char| !letter.is_ascii_graphic()) {
        return None;
    }
    Some(get(address, path, checksum))
}

fn get(address: SocketAddr, path: &str, checksum: &str) -> io::Result<Download> {
    let mut stream = TcpStream::connect_timeout(&address, PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("GET /{path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut reply = BufReader::new(stream);
    let lines = (&mut reply).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    if head.first().is_none_or(|status| !status.contains(" 200 ")) {
        return Err(io::ErrorKind::NotFound.into());
    }
    let mut sum = Sha1::new();
    let length = io::copy(&mut reply, &mut sum)?;
    Ok(Download {
        size: length.div_ceil(1 << 20).cast_signed(),
        is_intact: format!("{:x}", sum.finalize()) == checksum,
    })
}
