//! The configured provider, which all requests share.

use std::sync::atomic::{AtomicBool, Ordering};

use opennebula_client::{Client, check_value};
use opennebula_runtime::image::Route;
use opennebula_runtime::text::same_text;
use tfplugin::{Attr, Dialect, Value};

use super::Pairs;
use super::activity::Activity;
use super::image_locks::ImageLocks;
use super::lease_turns::LeaseTurns;
use super::readings::Readings;
use super::settings::Settings;
use super::upcoming::Upcoming;
use crate::data_sources::lookup_kinds;

/// The configured provider.
pub struct Provider {
    /// None while a setting is unknown.
    pub(super) client: Option<Client>,
    pub default_tags: Attr<Pairs>,
    pub upload_route: Route,
    pub upcoming: Upcoming,
    pub image_locks: ImageLocks,
    pub lease_turns: LeaseTurns,
    pub(super) activity: Activity,
    pub(super) readings: Readings,
    pub(super) is_applying: AtomicBool,
}

impl tfplugin::Provider for Provider {
    type Settings = Settings;

    const DIALECT: Dialect = Dialect {
        same_text,
        same_key: str::eq_ignore_ascii_case,
        check_text: check_value,
    };

    async fn configure(settings: Settings) -> tfplugin::Result<Self> {
        let (upload_route, client) = if settings.is_known() {
            (settings.upload_route()?, Some(settings.connect().await?))
        } else {
            (Route::default(), None)
        };
        Ok(Self {
            client,
            upload_route,
            default_tags: settings.default_tags(),
            activity: Activity::default(),
            readings: Readings::default(),
            is_applying: AtomicBool::new(false),
            lease_turns: LeaseTurns::default(),
            upcoming: Upcoming::default(),
            image_locks: ImageLocks::default(),
        })
    }

    fn is_reachable(&self) -> bool {
        Self::is_reachable(self)
    }

    fn may_lag(&self) -> bool {
        self.client.as_ref().is_some_and(Client::may_lag)
    }

    fn tidy_export(resource: &str, state: &mut Value) {
        if let Some(kind) = lookup_kinds().iter().find(|it| it.resource == resource) {
            (kind.tidy)(state);
        }
    }
}

impl Provider {
    /// Whether its settings are known, so that it can make calls.
    pub fn is_reachable(&self) -> bool {
        self.client.is_some()
    }

    /// Whether this run has begun to change things. A plan of an update is then Terraform's second, which must agree with the first.
    pub fn is_applying(&self) -> bool {
        self.is_applying.load(Ordering::Relaxed)
    }
}

/// What a request gives a resource.
pub type Context = tfplugin::Context<Provider>;
