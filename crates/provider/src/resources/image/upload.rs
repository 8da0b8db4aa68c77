//! An image whose content comes from the machine that runs Terraform.

use opennebula_client::{Template, UpdateMode};
use opennebula_runtime::image::Content;
use opennebula_runtime::marker::CHECKSUM_KEY;
use tfplugin::{Attr, Diagnostic, Model, Plan};

use super::Image;
use crate::framework::{Context, Failure, Operation, Result, checks};

#[derive(Clone, Default, Model)]
pub struct Upload {
    /// A file on this machine to upload. The front-end must be able to connect here: see the provider's
    /// `upload_listen`. Another content replaces the image, and another path to the same content does not.
    #[arg(uncomputed, conflicts_with(path, clone_from_image, content, content_base64), on_change = Nothing)]
    source_file: Attr<String>,
    /// Text to upload in the same way, such as a script.
    #[arg(uncomputed, conflicts_with(path, clone_from_image, content_base64), on_change = Nothing)]
    content: Attr<String>,
    /// Any bytes to upload in the same way, in Base64.
    #[arg(uncomputed, conflicts_with(path, clone_from_image), check = checks::base64, on_change = Nothing)]
    content_base64: Attr<String>,
    /// The SHA-256 of what was uploaded.
    #[output(key = CHECKSUM_KEY)]
    pub source_sha256: Attr<String>,
}

impl Upload {
    fn arguments(&self) -> [&Attr<String>; 3] {
        [&self.source_file, &self.content, &self.content_base64]
    }

    pub fn is_given(&self) -> bool {
        !self.arguments().into_iter().all(Attr::is_unset)
    }

    /// None if there is none, or it is unknown.
    pub fn content(&self) -> Option<Content> {
        match self.arguments().map(Attr::as_str) {
            [Some(path), ..] => Some(Content::File(path.into())),
            [_, Some(text), _] => Some(Content::Bytes(text.as_bytes().into())),
            [.., encoded] => Some(Content::Bytes(checks::from_base64(encoded?)?.into())),
        }
    }

    /// Notes that an imported image holds this content, so that a later change of it is noticed.
    pub async fn adopt(&self, op: &Operation<'_>, image: opennebula_client::ImageId) -> Result<()> {
        let Some(content) = self.content().filter(|_| self.source_sha256.is_unknown()) else {
            return Ok(());
        };
        let sums = content
            .checksums()
            .await
            .map_err(|error| Failure::from(error).at("source_file"))?;
        let note = Template::new().with(CHECKSUM_KEY, sums.sha256);
        Ok(op.update(image, &note, UpdateMode::Merge).await?)
    }
}

/// Replaces an image that exists if its content has changed. A new one's file may be yet to be made.
pub async fn plan(cx: &Context, plan: &mut Plan<Image>) {
    let (Some(prior), wanted) = (&plan.prior, &plan.config.upload) else {
        return;
    };
    if !wanted.is_given() {
        return;
    }
    let held = &prior.upload.source_sha256;
    if cx.is_unclaimed && held.is_unset() {
        plan.planned.upload.source_sha256 = Attr::Unknown;
        return;
    }
    let sha256 = match wanted.content() {
        Some(content) => content.checksums().await.map(|sums| sums.sha256.into()),
        None => Ok(Attr::Unknown),
    };
    match sha256 {
        Ok(sha256) if sha256 == *held => {}
        Ok(_) => {
            plan.planned.upload.source_sha256 = Attr::Unknown;
            plan.replace.push("source_sha256".into());
        }
        // An error would block a destroy, and a replacement would delete the image for nothing.
        Err(error) => {
            let summary = format!(
                "Image {} cannot be compared with its file",
                prior.identity.id.text()
            );
            let detail = format!("{error} The image stays as it is.");
            cx.report(Diagnostic::warning(summary, detail).at("source_file"));
        }
    }
}
