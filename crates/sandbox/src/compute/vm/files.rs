//! CONTEXT/FILES_DS: the images that go on the context CD.

use super::variables;
use crate::cloud::{Cloud, Id, Object, Right};
use crate::compute::image::{Image, ImageType};
use crate::platform::session_of;
use crate::template::Vector;

const READY: i32 = 1;

/// The paths that the server stores in place of `$FILE[…]`. It holds none of the images.
///
/// Each ends in a blank. From 7.4 that is trimmed off whatever is sent, so the stored value never
/// comes back as it was: it is parsed again, and refused.
pub fn resolve(cloud: &Cloud, owner: Id, sent: &str) -> Result<String, String> {
    let images = variables::files(sent)?.into_iter().map(|file| {
        find(cloud, owner, file).map_err(|reason| format!("Error parsing: {sent}. {reason}"))
    });
    let images: Vec<&Image> = images.collect::<Result<_, _>>()?;
    let paths = images.into_iter().map(|image| {
        if image.kind != ImageType::Context {
            return Err("Only images of type CONTEXT can be used in FILE_DS attribute.".into());
        }
        if image.state().0 != READY {
            let id = image.meta.id;
            return Err(format!("CONTEXT Image '{id}' not in READY state."));
        }
        Ok(format!("{}:'{}' ", image.source, image.meta.name))
    });
    paths.collect()
}

fn find(cloud: &Cloud, owner: Id, (name, pairs): variables::File) -> Result<&Image, String> {
    if name != "FILE" {
        return Err("Must use FILE variable for attribute.".into());
    }
    // The first key says how the image is named. The second can only say whose it is.
    let kept = pairs.into_iter().enumerate().filter(|(index, (key, _))| {
        [["IMAGE", "IMAGE_ID"], ["IMAGE_UID", "IMAGE_UNAME"]]
            .get(*index)
            .is_some_and(|keys| keys.contains(&key.as_str()))
    });
    let reference = Vector::from_iter(kept.map(|(_, pair)| pair));
    let image = Image::of_disk(cloud, &reference, owner)?
        .ok_or("Cannot get image, set IMAGE_ID or IMAGE.")?;
    let target = image.target(cloud);
    match session_of(cloud, owner) {
        Some(session) if cloud.check(&session, Right::Use, &target).is_ok() => Ok(image),
        _ => Err("User not authorize to use image.".into()),
    }
}
