//! The `provider` block, and the connection that it gives.

use std::ops::Deref;

use opennebula_client::{Client, Credentials, Id, Kind, Object as Remote, Version, check_value};
use tfplugin::{Attr, Context, Diagnostic, Dialect, Object, Provider, Purpose};

use crate::failure::{Failure, Result};
use crate::shared::{Pairs, checks, same_text};

/// Manages an OpenNebula cloud, version 6.10 or later.
#[derive(Clone, Default, Object)]
pub struct Settings {
    /// The address of OpenNebula's XML-RPC API, such as `https://one.example.com:2633/RPC2`.
    #[input(uncomputed, env = "OPENNEBULA_ENDPOINT")]
    endpoint: Attr<String>,
    /// The address of OneFlow. It is contacted only when a service needs it.
    #[input(uncomputed, env = "OPENNEBULA_FLOW_ENDPOINT")]
    flow_endpoint: Attr<String>,
    /// The user to act as.
    #[input(uncomputed, env = "OPENNEBULA_USERNAME")]
    username: Attr<String>,
    /// That user's password, or a login token.
    #[input(uncomputed, sensitive, env = "OPENNEBULA_PASSWORD")]
    password: Attr<String>,
    /// Accepts any TLS certificate from the server. Unset, it is `false`.
    #[input(server_default, uncomputed, env = "OPENNEBULA_INSECURE")]
    insecure: Attr<bool>,
    /// Tags for every resource that has `tags`. A resource's own tag of the same name wins.
    #[input(block, set)]
    default_tags: Attr<Vec<DefaultTags>>,
}

#[derive(Clone, Default, Object)]
struct DefaultTags {
    /// The tags.
    #[input(uncomputed, check = check_value, check_keys = checks::tag_key)]
    tags: Attr<Pairs>,
}

/// The configured provider.
pub struct Cloud {
    /// None while a setting is unknown.
    client: Option<Client>,
    pub default_tags: Attr<Pairs>,
}

impl Provider for Cloud {
    type Settings = Settings;

    const DIALECT: Dialect = Dialect {
        same_text,
        same_key: str::eq_ignore_ascii_case,
        check_text: check_value,
    };

    async fn configure(settings: Settings) -> tfplugin::Result<Self> {
        let blocks = settings.default_tags.items();
        let default_tags = if settings.default_tags.is_unknown()
            || blocks.iter().any(|block| block.tags.is_unknown())
        {
            Attr::Unknown
        } else {
            blocks
                .iter()
                .filter_map(|block| block.tags.value())
                .flatten()
                .collect()
        };
        Ok(Self {
            client: settings.connection()?.map(Client::new),
            default_tags,
        })
    }

    fn is_reachable(&self) -> bool {
        self.client.is_some()
    }
}

impl Settings {
    fn connection(&self) -> tfplugin::Result<Option<opennebula_client::Settings>> {
        let texts = [
            &self.endpoint,
            &self.flow_endpoint,
            &self.username,
            &self.password,
        ];
        if texts.iter().any(|setting| setting.is_unknown()) || self.insecure.is_unknown() {
            return Ok(None);
        }
        let endpoint = required("endpoint", &self.endpoint)?;
        let credentials = Credentials::new(
            required("username", &self.username)?,
            required("password", &self.password)?,
        );
        let mut settings = opennebula_client::Settings::new(endpoint, credentials);
        settings.flow_endpoint = self
            .flow_endpoint
            .value()
            .or_else(|| from_environment("flow_endpoint"));
        settings.insecure = match (self.insecure.value(), from_environment("insecure")) {
            (Some(insecure), _) => insecure,
            (None, None) => false,
            (None, Some(text)) => match text.trim().to_lowercase().as_str() {
                "1" | "t" | "true" | "yes" => true,
                "0" | "f" | "false" | "no" => false,
                _ => {
                    return Err(Diagnostic::error(
                        "Invalid OPENNEBULA_INSECURE",
                        format!("{text:?} is neither true nor false."),
                    ));
                }
            },
        };
        Ok(Some(settings))
    }
}

fn variable(setting: &str) -> &'static str {
    Settings::schema()
        .member(setting)
        .and_then(|member| member.env)
        .unwrap_or_default()
}

fn from_environment(setting: &str) -> Option<String> {
    std::env::var(variable(setting))
        .ok()
        .filter(|value| !value.is_empty())
}

fn required(setting: &str, configured: &Attr<String>) -> tfplugin::Result<String> {
    configured
        .value()
        .or_else(|| from_environment(setting))
        .ok_or_else(|| {
            let detail = format!(
                "Set `{setting}` in the provider block, or {} in the environment.",
                variable(setting)
            );
            Diagnostic::error(format!("The OpenNebula provider has no {setting}"), detail)
        })
}

/// What a request gives a resource.
pub type Cx = Context<Cloud>;

/// One request's use of the cloud: a client that obeys its time limit and Ctrl-C.
pub struct Job<'a> {
    pub cx: &'a Cx,
    client: Client,
}

impl<'a> Job<'a> {
    pub fn new(cx: &'a Cx) -> Result<Self> {
        let client = cx.provider.client.as_ref().ok_or_else(|| {
            Failure::new("The provider's settings are not known until apply.").advise(
                "Add `depends_on` for whatever they come from, or apply that first with `-target`.",
            )
        })?;
        Ok(Self {
            cx,
            client: client.scoped(cx.time_left(), cx.cancellation.clone()),
        })
    }

    /// A client for a step that is owed even after the time limit or Ctrl-C.
    pub fn owed(&self) -> Client {
        let limit = if self.cx.cancellation.is_cancelled() {
            700
        } else {
            30_000
        };
        self.client
            .scoped(std::time::Duration::from_millis(limit), Default::default())
    }

    pub fn is_import(&self) -> bool {
        self.cx.purpose == Purpose::Import
    }

    /// The object, or none on proof that it is gone. A refresh may be served by a batch.
    pub async fn look<K: Kind>(&self, id: Id<K>) -> Result<Option<Remote<K>>> {
        Ok(if self.cx.purpose == Purpose::Refresh {
            self.refresh(id).await?
        } else {
            self.find(id).await?
        })
    }

    /// Refuses the argument at `path` on a server older than `needed`.
    pub async fn require_version(&self, needed: Version, path: &str) -> Result<()> {
        let version = self.version().await?;
        if version >= needed {
            return Ok(());
        }
        Err(Failure::new(format!(
            "`{path}` needs OpenNebula {needed} or later, and this server is {version}."
        ))
        .at(path))
    }
}

impl Deref for Job<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
