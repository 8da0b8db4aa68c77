//! The data source `opennebula-image`.

use std::collections::BTreeMap;

use anyhow::Result;
use opennebula_runtime::filter::Candidate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cloud::Connection;
use crate::lookup::{Criteria, Lookup};
use crate::protocol::{DataSource, Problems};

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    #[serde(flatten)]
    connection: Connection,
    #[serde(flatten)]
    criteria: Criteria,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    /// Its ID.
    id: u32,
    /// Its name.
    name: String,
    /// The name of the user who owns it.
    owner: String,
    /// The name of the group that it belongs to.
    group: String,
    /// The name of its state.
    state_name: String,
    /// What it is for, such as `OS`.
    r#type: String,
    /// Its format, such as `qcow2`.
    format: String,
    /// Its size in MB.
    size: u64,
    /// Whether a VM writes to the image itself.
    persistent: bool,
    /// The datastore that holds it.
    datastore_id: Option<u32>,
    /// When it was made, in seconds since 1970.
    register_date: Option<i64>,
    /// Its labels.
    labels: Vec<String>,
    /// Its attributes, without secrets. The keys are in upper case.
    tags: BTreeMap<String, String>,
}

pub struct ImageSource {
    connection: Connection,
    lookup: Lookup,
}

impl DataSource for ImageSource {
    type Config = Config;
    type Output = Found;

    fn prepare(config: Config) -> Result<Self> {
        let mut problems = Problems::default();
        config.connection.check(&mut problems);
        let lookup = config.criteria.check("opennebula-image", &mut problems);
        let connection = config.connection;
        problems.or(Self { connection, lookup })
    }

    async fn read(&self) -> Result<Found> {
        let client = self.connection.connect().await?;
        let image = self.lookup.find(&client, Candidate::image).await?;
        let seen = Candidate::image(&image);
        let (owner, group) =
            (image.owner.clone().map(|it| (it.uname, it.gname))).unwrap_or_default();
        Ok(Found {
            id: seen.id,
            owner,
            group,
            state_name: image.state().to_string(),
            r#type: image.image_type().to_string(),
            format: image.format().unwrap_or_default().to_owned(),
            size: image.size(),
            persistent: image.is_persistent(),
            datastore_id: image.datastore_id().map(Into::into),
            register_date: seen.created,
            labels: seen.labels().map(str::to_owned).collect(),
            name: seen.name,
            tags: seen.tags,
        })
    }
}
