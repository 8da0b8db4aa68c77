//! What a build leaves.

use std::fmt;

use anyhow::Result;
use opennebula_client::{Client, ImageId, VmTemplateId};
use opennebula_runtime::text::listed;

use super::removal;
use crate::protocol::{Artifact, Variables};

pub struct Images {
    pub client: Client,
    /// Each with its name, in the order of the disks.
    pub images: Vec<(ImageId, String)>,
    pub template: Option<(VmTemplateId, String)>,
    pub variables: Variables,
}

impl Artifact for Images {
    const BUILDER_ID: &str = "opennebula.image";

    fn id(&self) -> String {
        let images = Vec::from_iter(self.images.iter().map(|(id, _)| id.to_string())).join(",");
        match &self.template {
            Some((id, _)) => format!("{images}:{id}"),
            None => images,
        }
    }

    fn variables(&self) -> &Variables {
        &self.variables
    }

    /// Goes on after a failure, so that as little as possible is left.
    async fn destroy(&self) -> Result<()> {
        let mut outcome = Ok(());
        if let Some((id, _)) = &self.template {
            outcome = removal::template(&self.client, *id).await;
        }
        for (id, _) in &self.images {
            outcome = outcome.and(removal::image(&self.client, *id).await);
        }
        outcome
    }
}

impl fmt::Display for Images {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let images = (self.images.iter()).map(|(id, name)| format!("image {id} ({name:?})"));
        let template =
            (self.template.iter()).map(|(id, name)| format!("VM template {id} ({name:?})"));
        write!(f, "Made {}.", listed(images.chain(template)))
    }
}
