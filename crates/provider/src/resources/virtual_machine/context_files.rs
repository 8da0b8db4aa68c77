//! Keeps a VM's context files through a change of its other variables.
//!
//! The server stores `FILES_DS` as `source:'name' `, and takes it only as `$FILE[…]`.

use opennebula_client::kind::Image;
use opennebula_client::{ImageType, UpdateMode, Vector};

use crate::arguments::vm_spec::context::FILES;
use crate::framework::{Failure, Operation, Result};

/// Makes `sent` leave the files as they are, unless it gives others.
pub async fn keep(
    op: &Operation<'_>,
    sent: &mut Vector,
    held: &Vector,
    mode: UpdateMode,
) -> Result<()> {
    let Some(stored) = held
        .get(FILES)
        .filter(|stored| sent.get(FILES) == Some(stored))
    else {
        return Ok(());
    };
    if mode == UpdateMode::Merge {
        sent.remove(FILES);
        return Ok(());
    }
    let images = op.fresh_pool::<Image>().await?;
    let mut files = Vec::new();
    for (source, name) in parse(stored) {
        let mut alike: Vec<_> = (images.iter())
            .filter(|it| {
                it.image_type() == ImageType::Context && it.field("SOURCE") == Some(source)
            })
            .collect();
        // It may have been renamed since.
        alike.sort_by_key(|image| image.name != name);
        let image = alike.first().ok_or_else(|| {
            let reason = format!("Removing a setting makes the server look the context's files up again, and this user can find no image for {name:?}.");
            Failure::new(reason)
                .advise("Set `FILES_DS` in `context` to the files that the VM is to have.")
                .at("context")
        })?;
        files.push(format!("$FILE[IMAGE_ID={}]", image.id));
    }
    sent.set(FILES, files.join(" "));
    Ok(())
}

/// The source and the name of each file. No name has a quote in it.
fn parse(stored: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut parts = stored.split('\'');
    std::iter::from_fn(move || Some((parts.next()?.trim().strip_suffix(':')?, parts.next()?)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_the_stored_list() {
        let files: Vec<_> = super::parse("/ds/2/ab:'set up.sh' /ds/2/cd:'b' ").collect();
        assert_eq!(files, [("/ds/2/ab", "set up.sh"), ("/ds/2/cd", "b")]);
    }
}
