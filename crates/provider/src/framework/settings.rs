//! The `provider` block, and where each setting comes from when the block leaves it out.

use std::net::SocketAddr;
use std::path::PathBuf;

use opennebula_client::{Client, Credentials, Environment, Error, check_value};
use opennebula_runtime::image::Route;
use tfplugin::{Attr, Diagnostic, Model, Result};

use crate::framework::{Failure, Pairs, checks};

/// Manages an OpenNebula cloud, version 6.10 or later.
#[derive(Clone, Default, Model)]
pub struct Settings {
    /// The address of OpenNebula's XML-RPC API, such as `https://one.example.com:2633/RPC2`.
    /// The last resorts are `ONE_XMLRPC` and `~/.one/one_endpoint`.
    #[input(uncomputed, env = "OPENNEBULA_ENDPOINT")]
    endpoint: Attr<String>,
    /// The address of OneFlow. It is contacted only when a service needs it. The last resorts are
    /// `ONEFLOW_URL` and `~/.one/oneflow_endpoint`.
    #[input(uncomputed, env = "OPENNEBULA_FLOW_ENDPOINT")]
    flow_endpoint: Attr<String>,
    /// The name or ID of the zone to manage, in a federation. Unset, it is the zone of `endpoint`.
    #[input(uncomputed, env = "OPENNEBULA_ZONE")]
    zone: Attr<String>,
    /// The user to act as. The last resorts are the file that `ONE_AUTH` names and `~/.one/one_auth`.
    #[input(uncomputed, env = "OPENNEBULA_USERNAME")]
    username: Attr<String>,
    /// That user's password, or a login token.
    #[input(uncomputed, sensitive, env = "OPENNEBULA_PASSWORD")]
    password: Attr<String>,
    /// Accepts any TLS certificate from the server. Unset, it is `false`.
    #[input(server_default, uncomputed, env = "OPENNEBULA_INSECURE")]
    insecure: Attr<bool>,
    /// The path of a PEM file with the certificate authorities to trust, in place of the system's.
    #[input(uncomputed, env = "OPENNEBULA_CA_FILE")]
    ca_file: Attr<String>,
    /// The path of a PEM file with a certificate to show to the server.
    #[input(uncomputed, env = "OPENNEBULA_CLIENT_CERTIFICATE")]
    client_certificate: Attr<String>,
    /// The path of a PEM file with that certificate's key, unless the certificate's file holds it.
    #[input(uncomputed, sensitive, env = "OPENNEBULA_CLIENT_KEY")]
    client_key: Attr<String>,
    /// The `IP:PORT` at which a file is offered to the front-end during an image's upload. Unset, it
    /// is a free port of the address from which this machine reaches `endpoint`.
    #[input(uncomputed, env = "OPENNEBULA_UPLOAD_LISTEN")]
    upload_listen: Attr<String>,
    /// The `HOST:PORT` by which the front-end reaches `upload_listen`, if NAT or a tunnel lies between.
    #[input(uncomputed, env = "OPENNEBULA_UPLOAD_ADDRESS")]
    upload_address: Attr<String>,
    /// Tags for every resource that has `tags`. A resource's own tag of the same name wins.
    #[input(block, set)]
    default_tags: Attr<Vec<DefaultTags>>,
}

#[derive(Clone, Default, Model)]
struct DefaultTags {
    /// The tags.
    #[input(uncomputed, check = check_value, check_keys = checks::tag_key)]
    tags: Attr<Pairs>,
}

/// The client that an empty `provider` block would give: every setting comes from the environment.
///
/// The cloud is contacted only if `OPENNEBULA_ZONE` is set.
pub async fn client_from_environment() -> Result<Client> {
    Settings::default().connect().await
}

impl Settings {
    pub fn default_tags(&self) -> Attr<Pairs> {
        let blocks = self.default_tags.items();
        if self.default_tags.is_unknown() || blocks.iter().any(|block| block.tags.is_unknown()) {
            return Attr::Unknown;
        }
        let tags = blocks.iter().filter_map(|block| block.tags.value());
        tags.flatten().collect()
    }

    pub fn upload_route(&self) -> Result<Route> {
        let invalid = |setting, text: &str, example| {
            let detail = format!("{text:?} is not an address with a port, such as \"{example}\".");
            Diagnostic::error(format!("Invalid {setting}"), detail)
        };
        let parse = |text: String| {
            let address = text.trim().parse::<SocketAddr>();
            address.map_err(|_| invalid("upload_listen", &text, "0.0.0.0:8099"))
        };
        let listen = self.text("upload_listen").map(parse).transpose()?;
        let address = self
            .text("upload_address")
            .map(|text| text.trim().to_owned());
        match &address {
            Some(text) if !is_host_and_port(text) => {
                Err(invalid("upload_address", text, "runner.example.com:8099"))
            }
            Some(_) if listen.is_none_or(|listen| listen.port() == 0) => Err(missing(
                "upload_listen",
                "in the environment, to the port that `upload_address` leads to",
            )),
            _ => Ok(Route { listen, address }),
        }
    }

    /// Whether all that [`connect`](Self::connect) needs is known.
    pub fn is_known(&self) -> bool {
        let mut connection = self.clone();
        connection.default_tags = Attr::Unset;
        connection.to_value().is_known()
    }

    pub async fn connect(&self) -> Result<Client> {
        let home = Client::new(self.connection()?);
        let Some(zone) = self.text("zone") else {
            return Ok(home);
        };
        let there = home.in_zone(&zone).await.map_err(|error| {
            Failure::from(error).explain("reach", format_args!("the zone {zone:?}"))
        })?;
        let mut settings = there.settings().clone();
        // A variable serves every alias, so it does not say where OneFlow is in one block's zone.
        let explicit = match self.zone {
            Attr::Set(_) => self.flow_endpoint.value(),
            _ => self.text("flow_endpoint"),
        };
        settings.flow_endpoint = explicit.or(settings.flow_endpoint);
        Ok(Client::new(settings))
    }

    fn connection(&self) -> Result<opennebula_client::Settings> {
        let tools = Environment::new(|name: &str| std::env::var(name).ok());
        let endpoint = match self.text("endpoint") {
            Some(endpoint) => endpoint,
            None => (tools.endpoint().map_err(unusable)?)
                .ok_or_else(|| missing("endpoint", "or ONE_XMLRPC in the environment"))?,
        };
        let credentials = match (self.text("username"), self.text("password")) {
            (Some(username), Some(password)) => Credentials::new(username, password),
            (None, Some(_)) => {
                return Err(missing(
                    "username",
                    "in the environment, to go with the password",
                ));
            }
            (username, None) => saved(tools.credentials().map_err(unusable)?, username)?,
        };
        // Where OpenNebula's tools are set up for another cloud, so is their OneFlow.
        let is_theirs =
            |theirs: Option<String>| theirs.is_none_or(|it| same_server(&it, &endpoint));
        let flow_endpoint = match self.text("flow_endpoint") {
            None if tools.endpoint().is_ok_and(is_theirs) => {
                tools.flow_endpoint().map_err(unusable)?
            }
            given => given,
        };
        Ok(opennebula_client::Settings {
            flow_endpoint,
            insecure: self.is_insecure()?,
            ca_file: self.text("ca_file").map(PathBuf::from),
            client_certificate: self.text("client_certificate").map(PathBuf::from),
            client_key: self.text("client_key").map(PathBuf::from),
            ..opennebula_client::Settings::new(endpoint, credentials)
        })
    }

    /// A setting from the block, or else from its variable.
    fn text(&self, setting: &str) -> Option<String> {
        let block = self.to_value();
        let configured = block.get(setting).as_str().map(str::to_owned);
        let is_given = |text: &String| !text.is_empty();
        (configured.filter(is_given))
            .or_else(|| std::env::var(variable(setting)).ok().filter(is_given))
    }

    fn is_insecure(&self) -> Result<bool> {
        let (None, Some(text)) = (self.insecure.get(), self.text("insecure")) else {
            return Ok(self.insecure.is_true());
        };
        match text.trim().to_lowercase().as_str() {
            "1" | "t" | "true" | "yes" => Ok(true),
            "0" | "f" | "false" | "no" => Ok(false),
            _ => Err(Diagnostic::error(
                "Invalid OPENNEBULA_INSECURE",
                format!("{text:?} is neither true nor false."),
            )),
        }
    }
}

/// The credentials from a `one_auth` file, unless they are not those of `username`.
fn saved(credentials: Option<Credentials>, username: Option<String>) -> Result<Credentials> {
    match (credentials, username) {
        (Some(saved), None) => Ok(saved),
        (Some(saved), Some(username)) if saved.username == username => Ok(saved),
        (_, Some(username)) => Err(missing(
            "password",
            &format!("in the environment. A one_auth file is used only if it is for {username:?}"),
        )),
        (None, None) => Err(missing(
            "username",
            "in the environment, or put user:password in ~/.one/one_auth or the file that ONE_AUTH names",
        )),
    }
}

fn is_host_and_port(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ".-_".contains(letter);
    let is_name = |(host, port): (&str, &str)| {
        !host.is_empty() && host.chars().all(is_plain) && port.parse::<u16>().is_ok()
    };
    text.parse::<SocketAddr>().is_ok() || text.split_once(':').is_some_and(is_name)
}

fn same_server(a: &str, b: &str) -> bool {
    let bare = |address: &str| {
        let address = address.trim().trim_end_matches('/');
        address.trim_end_matches("/RPC2").to_lowercase()
    };
    bare(a) == bare(b)
}

fn variable(setting: &str) -> &'static str {
    let member = Settings::schema().member(setting);
    member.and_then(|member| member.env).unwrap_or_default()
}

fn missing(setting: &str, rest: &str) -> Diagnostic {
    Diagnostic::error(
        format!("The OpenNebula provider has no {setting}"),
        format!(
            "Set `{setting}` in the provider block, or {} {rest}.",
            variable(setting)
        ),
    )
}

fn unusable(error: Error) -> Diagnostic {
    Failure::from(error).explain("use", "the settings of OpenNebula's tools")
}
