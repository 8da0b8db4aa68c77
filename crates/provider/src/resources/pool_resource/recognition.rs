//! Tells the state's object from another with its ID, as in another cloud or a restored database.

use opennebula_client::Object;
use opennebula_runtime::marker;
use serde_json::json;

use super::PoolResource;
use crate::framework::{Context, Failure, Result};

/// The object's ID and its marker, as last seen.
const NOTE: &str = "marked";

const ADVICE: &str = "Nothing was changed. Check that the provider's endpoint is the cloud and zone that this state belongs to. If it is, take the resource out of the state with `terraform state rm`, and import the object if it is the one you mean.";

/// Refuses an object that is not the one that `known` stands for, and notes the marker of one that is.
pub fn recognize<M: PoolResource>(
    cx: &Context,
    known: &mut M,
    object: &Object<M::Kind>,
) -> Result<()> {
    let (id, template) = (object.id.get(), object.editable());
    let held = template.get(marker::KEY);
    let noted = cx.note::<(u32, String)>(NOTE).filter(|(of, _)| *of == id);
    let is_another = noted.as_ref().is_some_and(|(_, noted)| match held {
        Some(held) => held != noted,
        // Whoever replaces a template by hand drops the marker, but not the name.
        None => known.name().text() != object.name,
    });
    if is_another {
        let reason = format!(
            "The server's {object} is not the one in the state: it lacks that one's `{}`.",
            marker::KEY
        );
        return Err(Failure::new(reason).advise(ADVICE));
    }
    if held.is_some() || noted.is_some() {
        cx.set_note(NOTE, held.map(|held| json!([id, held])));
    }
    Ok(())
}
