//! Sending a file from this machine into a datastore.
//!
//! XML-RPC has no upload, and FireEdge's needs a second login and leaves the file on the front-end.
//! But every datastore driver downloads from a URL and checks a SHA-1, so we offer the file at one.

use std::io::{self, Cursor};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use aws_lc_rs::digest;
use opennebula_client::{Client, DatastoreId, ImageId, Template, UpdateMode};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::file_server::{FileServer, Route};
use super::wait_until_ready;
use crate::{Error, ErrorKind, Result, marker, storage};

pub(super) const CHUNK: usize = 256 * 1024;

/// What an image is to hold.
#[derive(Clone)]
pub enum Content {
    /// A file, which is never held in memory whole.
    File(PathBuf),
    /// These bytes.
    Bytes(Arc<[u8]>),
}

/// What tells one content from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksums {
    /// Its SHA-256, in hexadecimal.
    pub sha256: String,
    /// The best that the server's drivers can check.
    sha1: String,
    length: u64,
}

impl Content {
    pub(super) async fn open(&self) -> io::Result<Pin<Box<dyn AsyncRead + Send>>> {
        Ok(match self {
            // A pipe or a device would not give the same bytes twice.
            Self::File(path) if !tokio::fs::metadata(path).await?.is_file() => {
                return Err(io::Error::other("it is not a plain file"));
            }
            Self::File(path) => Box::pin(tokio::fs::File::open(path).await?),
            Self::Bytes(bytes) => Box::pin(Cursor::new(bytes.clone())),
        })
    }

    /// Reads it through.
    pub async fn checksums(&self) -> Result<Checksums> {
        self.digest().await.map_err(|error| match self {
            Self::File(path) => {
                Error::invalid(format!("The file {path:?} cannot be read: {error}."))
            }
            Self::Bytes(_) => Error::invalid(error.to_string()),
        })
    }

    async fn digest(&self) -> io::Result<Checksums> {
        let mut sums =
            [&digest::SHA256, &digest::SHA1_FOR_LEGACY_USE_ONLY].map(digest::Context::new);
        let (mut reader, mut chunk, mut length) =
            (self.open().await?, Vec::with_capacity(CHUNK), 0);
        while reader.read_buf(&mut chunk).await? > 0 {
            sums.iter_mut().for_each(|sum| sum.update(&chunk));
            length += chunk.len() as u64;
            chunk.clear();
        }
        let [sha256, sha1] = sums.map(|sum| hexadecimal(sum.finish().as_ref()));
        Ok(Checksums {
            sha256,
            sha1,
            length,
        })
    }
}

pub(super) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Makes an image of `content` exactly once, and waits for it. `request` has its other attributes
/// and a [`marker`]. The front-end must be able to connect to this machine by `route`.
pub async fn upload(
    client: &Client,
    content: &Content,
    route: &Route,
    request: Template,
    datastore: DatastoreId,
    made: &mut Option<ImageId>,
) -> Result<()> {
    let sums = content.checksums().await?;
    if sums.length == 0 {
        return Err(Error::invalid(
            "The file is empty, and the server takes no empty image.",
        ));
    }
    let server = FileServer::start(client, route, content.clone(), sums.length).await?;
    let request = request
        .with("PATH", server.url())
        .with("SHA1", &sums.sha1)
        .with(marker::CHECKSUM_KEY, &sums.sha256);
    let stored = async {
        let id = *made.insert(storage::create_image(client, &request, datastore).await?);
        // It has served its purpose, and would look like one of the caller's own attributes.
        let mut template = wait_until_ready(client, id).await?.editable();
        template.remove("SHA1");
        Ok::<_, Error>(client.update(id, &template, UpdateMode::Replace).await?)
    };
    let stored = match stored.await {
        Err(error)
            if *error.kind() == ErrorKind::Failed
                && content.checksums().await.ok() != Some(sums.clone()) =>
        {
            Err(error.adding("The file changed while it was being sent."))
        }
        outcome => outcome,
    };
    stored.map_err(|error| {
        // The server asks for the file's size before it makes the image.
        let is_about_fetching = error.client_error().is_some_and(|it| it.says("image SIZE"))
            || matches!(
                error.kind(),
                ErrorKind::TimedOut | ErrorKind::OutcomeUnknown
            );
        if server.was_asked() || !is_about_fetching {
            return error;
        }
        let sentence = format!(
            "The front-end never connected to this machine at {}.",
            server.address()
        );
        error
            .adding(&sentence)
            .with_kind(ErrorKind::UploadNotFetched)
    })
}
