//! Private keys: the user's, and temporary ones.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use anyhow::Result;
use russh::keys::ssh_key::LineEnding;
use russh::keys::{Algorithm, Certificate, PrivateKey, PublicKey};

/// Far more than any key.
const MOST_BYTES: u64 = 1 << 20;
const USE_THE_AGENT: &str = "Add it to your SSH agent, and log in with that";

#[derive(Clone)]
pub struct Key {
    pub(super) private: Arc<PrivateKey>,
    pub(super) certificate: Option<Certificate>,
    /// None for a temporary key.
    pub file: Option<PathBuf>,
}

impl Key {
    pub async fn temporary(algorithm: Algorithm) -> Result<Self> {
        let make = || PrivateKey::random(&mut rand::rng(), algorithm);
        Ok(Self {
            private: tokio::task::spawn_blocking(make).await??.into(),
            certificate: None,
            file: None,
        })
    }

    pub(super) fn read(path: &str) -> Result<Self, String> {
        let (file, bytes) = read(path)?;
        Ok(Self {
            private: parse(&bytes)?.into(),
            certificate: None,
            file: Some(file),
        })
    }

    pub(super) fn certify(&mut self, path: &str) -> Result<(), String> {
        let certificate = Certificate::from_openssh(as_text(&read(path)?.1).trim())
            .map_err(|_| "the file holds no OpenSSH certificate")?;
        if certificate.public_key() != self.private.public_key().key_data() {
            return Err("the certificate is for another key".to_owned());
        }
        self.certificate = Some(certificate);
        Ok(())
    }

    pub fn private_text(&self) -> Result<String> {
        Ok(self.private.to_openssh(LineEnding::LF)?.to_string())
    }
}

/// A line for `authorized_keys`.
pub(super) fn public_line(key: &PublicKey, comment: &str) -> Result<String> {
    Ok(PublicKey::new(key.key_data().clone(), comment).to_openssh()?)
}

/// No message quotes the path, since people put the key itself there.
fn read(path: &str) -> Result<(PathBuf, Vec<u8>), String> {
    if path.contains("PRIVATE KEY") {
        return Err("it must be the path of a file, and not the key itself".to_owned());
    }
    let file = match path.strip_prefix("~/").zip(env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => path.into(),
    };
    let mut bytes = Vec::new();
    fs::File::open(&file)
        .and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes))
        .map_err(|error: io::Error| format!("the file cannot be read: {error}"))?;
    Ok((file, bytes))
}

/// The text without what editors add: a byte order mark, CRs, and blanks around its lines.
fn as_text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let lines = text.trim_start_matches('\u{FEFF}').lines().map(str::trim);
    Vec::from_iter(lines).join("\n")
}

pub fn parse(bytes: &[u8]) -> Result<PrivateKey, String> {
    let text = as_text(bytes);
    let has_passphrase = || format!("the key has a passphrase. {USE_THE_AGENT}");
    if matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
        return Err("the file is in UTF-16. Save it as UTF-8".to_owned());
    }
    if text.starts_with("PuTTY-User-Key-File") {
        return Err("the key is in PuTTY's format. Export it in OpenSSH's".to_owned());
    }
    if text.contains("ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(has_passphrase());
    }
    if !text.contains("PRIVATE KEY") {
        return Err("the file holds no private key. A public one will not do".to_owned());
    }
    match russh::keys::decode_secret_key(&text, None) {
        Ok(key) if key.is_encrypted() => Err(has_passphrase()),
        Ok(key) => Ok(key),
        Err(russh::keys::Error::KeyIsEncrypted) => Err(has_passphrase()),
        Err(error) => Err(format!(
            "the key is damaged or of an unknown type ({error})"
        )),
    }
}
