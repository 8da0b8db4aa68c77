//! Tells the state's object from another with its ID, as in another cloud or a restored database.

use opennebula_client::Object;
use opennebula_runtime::marker;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::PoolResource;
use crate::framework::{Context, Failure, Result};

const NOTE: &str = "seen";

const ADVICE: &str = "It was left as it is. Check that the provider's endpoint is the cloud and zone that this state belongs to. If it is, take the resource out of the state with `terraform state rm`, and import the object if it is the one you mean.";

/// What an object keeps for all its life.
#[derive(Serialize, Deserialize)]
struct Seen {
    id: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    marker: Option<String>,
    /// When it was made, for the kinds that record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    made: Option<i64>,
}

impl Seen {
    fn difference_from(&self, noted: &Self, has_same_name: bool) -> Option<String> {
        let has_marker = match (&self.marker, &noted.marker) {
            (Some(held), Some(noted)) => held == noted,
            // Whoever replaces a template by hand drops the marker, but not the name.
            (None, Some(_)) => has_same_name,
            (_, None) => true,
        };
        if !has_marker {
            Some(format!("it lacks that one's `{}`", marker::KEY))
        } else if self.made.zip(noted.made).is_some_and(|(a, b)| a != b) {
            Some("it was made at another time".to_owned())
        } else {
            None
        }
    }
}

/// Refuses an object that is not the one that `known` stands for, and takes note of one that is.
pub fn recognize<M: PoolResource>(
    cx: &Context,
    known: &mut M,
    object: &Object<M::Kind>,
) -> Result<()> {
    let seen = Seen {
        id: object.id.get(),
        marker: M::marker(object),
        made: object.parsed("STIME").or(object.parsed("REGTIME")),
    };
    if let Some(noted) = cx.note::<Seen>(NOTE).filter(|noted| noted.id == seen.id)
        && let Some(difference) = seen.difference_from(&noted, known.name().text() == object.name)
    {
        let reason = format!("The server's {object} is not the one in the state: {difference}.");
        return Err(Failure::new(reason).advise(ADVICE));
    }
    cx.set_note(NOTE, json!(seen));
    Ok(())
}
