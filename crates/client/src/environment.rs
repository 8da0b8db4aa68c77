//! The settings that OpenNebula's own tools take from the environment and the home directory.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::{Client, Credentials, Error, Result, Settings};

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

    /// Whole settings, from `OPENNEBULA_ENDPOINT`, `_USERNAME`, `_PASSWORD`, `_FLOW_ENDPOINT`,
    /// `_CA_FILE`, `_CLIENT_CERTIFICATE`, `_CLIENT_KEY` and `_INSECURE`.
    ///
    /// Without the first, [`endpoint`](Self::endpoint) and [`flow_endpoint`](Self::flow_endpoint)
    /// are asked, and without a password, [`credentials`](Self::credentials).
    pub fn settings(&self) -> Result<Settings> {
        let get = |name: &str| self.get(&format!("OPENNEBULA_{name}"));
        let missing = |what: &str| Error::Invalid(format!("the environment has no {what}"));
        let (endpoint, flow_endpoint) = match (get("ENDPOINT"), get("FLOW_ENDPOINT")) {
            // The tools' OneFlow may belong to another cloud than this endpoint.
            (Some(endpoint), flow) => (Some(endpoint), flow),
            (None, Some(flow)) => (self.endpoint()?, Some(flow)),
            (None, None) => (self.endpoint()?, self.flow_endpoint()?),
        };
        let endpoint = endpoint.ok_or_else(|| missing("OPENNEBULA_ENDPOINT or ONE_XMLRPC"))?;
        // Spaces may be part of a password.
        let password = (self.variable)("OPENNEBULA_PASSWORD").filter(|text| !text.is_empty());
        let credentials = match (get("USERNAME"), password) {
            (Some(username), Some(password)) => Credentials::new(username, password),
            (None, Some(_)) => return Err(missing("OPENNEBULA_USERNAME for the password")),
            (username, None) => match self.credentials()? {
                Some(saved) if username.is_none_or(|name| name == saved.username) => saved,
                _ => {
                    return Err(missing(
                        "OPENNEBULA_PASSWORD, and no one_auth file for the user",
                    ));
                }
            },
        };
        let insecure = match get("INSECURE").unwrap_or_default().to_lowercase().as_str() {
            "1" | "t" | "true" | "yes" => true,
            "" | "0" | "f" | "false" | "no" => false,
            _ => {
                return Err(Error::Invalid(
                    "OPENNEBULA_INSECURE must be true or false".to_owned(),
                ));
            }
        };
        Ok(Settings {
            flow_endpoint,
            insecure,
            ca_file: get("CA_FILE").map(PathBuf::from),
            client_certificate: get("CLIENT_CERTIFICATE").map(PathBuf::from),
            client_key: get("CLIENT_KEY").map(PathBuf::from),
            ..Settings::new(endpoint, credentials)
        })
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

impl Client {
    /// A client for the [settings](Environment::settings) in this process's environment. The cloud
    /// is contacted only if `OPENNEBULA_ZONE` names a [zone](Self::in_zone).
    pub async fn from_env() -> Result<Self> {
        let environment = Environment::new(|name: &str| std::env::var(name).ok());
        let client = Self::new(environment.settings()?);
        match environment.get("OPENNEBULA_ZONE") {
            Some(zone) => client.in_zone(&zone).await,
            None => Ok(client),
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
