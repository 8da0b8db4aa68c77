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
    /// `upload_listen`. A change of its content replaces the image, or is refused if that is persistent. Another path to the same content does nothing.
    #[arg(uncomputed, conflicts_with(path, clone_from_image, content, content_base64), on_change = Nothing)]
    source_file: Attr<String>,
    /// Text to upload, such as a script. A change replaces the image, as that of a `source_file` does.
    #[arg(uncomputed, conflicts_with(path, clone_from_image, content_base64), on_change = Nothing)]
    content: Attr<String>,
    /// Bytes to upload, in Base64. A change replaces the image, as that of a `source_file` does.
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

/// A new image's file may be yet to be made. But Terraform plans a replacement as an update and then as a
/// new image, and that would delete what may be the only copy of a file that is lost.
pub fn check_new(cx: &Context, wanted: &Upload) -> Result<()> {
    if cx.provider.upcoming.is_lost_file(wanted.source_file.text()) {
        let reason =
            "The file cannot be read, so the image that was made of it cannot be replaced.";
        return Err(Failure::new(reason)
            .advise("Put the file in place first.")
            .at("source_file"));
    }
    Ok(())
}

/// Replaces an image that exists if its content has changed.
pub async fn plan(cx: &Context, plan: &mut Plan<Image>) -> Result<()> {
    let (Some(prior), wanted) = (&plan.prior, &plan.config.upload) else {
        return Ok(());
    };
    if !wanted.is_given() {
        return Ok(());
    }
    let (held, id) = (&prior.upload.source_sha256, prior.identity.id.text());
    let sha256 = match wanted.content() {
        Some(content) => content.checksums().await.map(|sums| sums.sha256.into()),
        None => Ok(Attr::Unknown),
    };
    match sha256 {
        // An error would block a destroy.
        Err(error) => {
            cx.provider
                .upcoming
                .note_lost_file(wanted.source_file.text());
            let summary = format!("Image {id} cannot be compared with its file");
            cx.report(Diagnostic::warning(summary, error.to_string()).at("source_file"));
        }
        Ok(sha256) if sha256 == *held => {}
        Ok(_) if cx.is_imported && held.is_unset() => {
            plan.planned.upload.source_sha256 = Attr::Unknown
        }
        // The apply plans again, and refuses it then.
        Ok(Attr::Unknown) if prior.persistent.is_true() => {
            plan.planned.upload.source_sha256 = Attr::Unknown
        }
        Ok(_) if prior.persistent.is_true() && plan.replace.is_empty() => {
            // Only a change can be refused.
            plan.planned.upload.source_sha256 = Attr::Unknown;
            let reason = "Its content has changed, and the image is persistent: a new upload would discard what VMs have written to it.";
            return Err(Failure::new(reason).advise("Delete the line that uploads it. Or give the data up with `apply -replace=ADDRESS`."));
        }
        Ok(sha256) => {
            if sha256.is_unknown() {
                cx.report(Diagnostic::warning(
                    format!("This plan replaces image {id}, perhaps for nothing"),
                    "Its file or content is not known yet. The replacement happens even if that turns out unchanged.",
                ));
            }
            plan.planned.upload.source_sha256 = Attr::Unknown;
            plan.replace.push("source_sha256".into());
        }
    }
    Ok(())
}
