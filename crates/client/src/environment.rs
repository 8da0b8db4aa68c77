//! The settings that OpenNebula's own tools take from the environment and the home directory.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::{Credentials, Error, Result};

/// Far more than any password or token.
const MAX_FILE_BYTES: u64 = 64 << 10;

/// Reads what OpenNebula's tools would. Unlike them, it never falls back on a local server or on
/// oneadmin's own files: a cloud is only ever changed on purpose.
///
/// ```
/// let environment = opennebula_client::Environment::new(|name| std::env::var(name).ok());
/// ```
pub struct Environment<F> {
    variable: F,
}

impl<F: Fn(&str) -> Option<String>> Environment<F> {
    /// An environment in which `variable` gives each variable's value.
    pub fn new(variable: F) -> Self {
        Self { variable }
    }

    /// `ONE_XMLRPC`, or else the content of `~/.one/one_endpoint`.
    pub fn endpoint(&self) -> Result<Option<String>> {
        self.variable_or_file("ONE_XMLRPC", "one_endpoint")
    }

    /// `ONEFLOW_URL`, or else the content of `~/.one/oneflow_endpoint`.
    pub fn flow_endpoint(&self) -> Result<Option<String>> {
        self.variable_or_file("ONEFLOW_URL", "oneflow_endpoint")
    }

    /// The `user:password` or `user:token` in the file that `ONE_AUTH` names, or else in
    /// `~/.one/one_auth`.
    pub fn credentials(&self) -> Result<Option<Credentials>> {
        // The variable's value is never quoted, since people put the password itself there.
        let (line, source) = match self.get("ONE_AUTH") {
            Some(path) => {
                let line = first_line(Path::new(&path)).map_err(|error| {
                    Error::Invalid(format!(
                        "ONE_AUTH must be the path of a file that holds user:password, and it cannot be read: {error}"
                    ))
                })?;
                (Some(line), "the file that ONE_AUTH names")
            }
            None => (self.home_file("one_auth")?, "~/.one/one_auth"),
        };
        let parse = |line: String| match line.split_once(':') {
            Some((user, password)) if !user.is_empty() && !password.is_empty() => {
                Ok(Credentials::new(user, password))
            }
            _ => Err(Error::Invalid(format!(
                "{source} must hold one line, user:password or user:token"
            ))),
        };
        line.map(parse).transpose()
    }

    fn get(&self, name: &str) -> Option<String> {
        let value = (self.variable)(name)?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn variable_or_file(&self, variable: &str, file: &str) -> Result<Option<String>> {
        match self.get(variable) {
            Some(value) => Ok(Some(value)),
            None => Ok(self.home_file(file)?.filter(|line| !line.is_empty())),
        }
    }

    fn home_file(&self, name: &str) -> Result<Option<String>> {
        let Some(home) = self.get("HOME").or_else(|| self.get("USERPROFILE")) else {
            return Ok(None);
        };
        let path: PathBuf = [&home, ".one", name].iter().collect();
        match first_line(&path) {
            Ok(line) => Ok(Some(line)),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(Error::Invalid(format!(
                "cannot read {}: {error}",
                path.display()
            ))),
        }
    }
}

fn first_line(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)?;
    first_line_in(bytes)
}

/// The first line that is not blank, however an editor or PowerShell saved it.
pub(crate) fn first_line_in(bytes: Vec<u8>) -> io::Result<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok()
    };
    let text = match bytes[..] {
        [0xFF, 0xFE, ..] => utf16(u16::from_le_bytes),
        [0xFE, 0xFF, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    let text = text.ok_or_else(|| io::Error::other("it is not UTF-8 text"))?;
    let mut lines = text.trim_start_matches('\u{FEFF}').lines().map(str::trim);
    Ok(lines
        .find(|line| !line.is_empty())
        .unwrap_or_default()
        .to_owned())
}
