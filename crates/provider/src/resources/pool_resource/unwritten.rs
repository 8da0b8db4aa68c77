//! What an object has, and one made from its exported configuration would lack.

use opennebula_client::{Object, Template, Vector};
use opennebula_runtime::marker;
use opennebula_runtime::text::listed;
use tfplugin::{Member, Schema};

use super::PoolResource;
use super::lifecycle::{id_of, rendering};
use crate::arguments::is_servers_key;
use crate::framework::{Operation, Result, codec};

pub const TAKES_FREE_ADDRESSES: &str =
    "A new one takes any free addresses, so make it after the objects that ask for fixed ones.";

/// Each thing that a new object would lack, in a sentence. `model` is a configuration with an ID.
pub async fn sentences<M: PoolResource>(op: &Operation<'_>, model: &M) -> Result<Vec<String>> {
    let id = id_of(model)?;
    let found = match op.pooled(id).await {
        None => op.find(id).await?,
        pooled => pooled,
    };
    match found {
        Some(object) => model.unwritten(op, &object).await,
        None => Ok(Vec::new()),
    }
}

/// Says which attributes of the object's template the model leaves out.
pub fn in_template<M: PoolResource>(model: &M, object: &Object<M::Kind>) -> Vec<String> {
    Vec::from_iter(attributes::<M>(&object.editable(), &rendering(model)))
}

/// Names what `held` has and `written` has not, but for what an argument's default or the server accounts for.
pub fn attributes<M: PoolResource>(held: &Template, written: &Template) -> Option<String> {
    let is_ours = |key: &str| key != "NAME" && !M::RESERVED.contains(&key) && !is_servers_key(key);
    let mut names = Vec::new();
    for (key, value) in held.singles().filter(|(key, _)| is_ours(key)) {
        let is_repeated = held.get(key) != Some(value);
        if is_repeated || is_lost(M::schema(), key, value, written.get(key)) {
            names.push(key.to_owned());
        }
    }
    let mut vectors: Vec<_> = held.all_vectors().map(Vector::name).collect();
    vectors.sort_unstable();
    vectors.dedup();
    for name in vectors.into_iter().filter(|name| is_ours(name)) {
        let block = argument(M::schema(), name).and_then(Member::block_schema);
        let mut written = written.vectors(name);
        for vector in held.vectors(name).filter(|vector| !vector.is_empty()) {
            let Some(written) = written.next() else {
                names.push(name.to_owned());
                continue;
            };
            let none = Schema::default();
            let is_lacking = |&(key, value): &(&str, &str)| {
                key != marker::KEY && is_lost(block.unwrap_or(&none), key, value, written.get(key))
            };
            let lacking = vector.iter().filter(is_lacking);
            names.extend(lacking.map(|(key, _)| format!("{name}/{key}")));
        }
    }
    names.dedup();
    if names.is_empty() {
        return None;
    }
    Some(format!(
        "Not written, as a secret or for want of an argument that can say it: {}.",
        listed(names)
    ))
}

fn is_lost(schema: &Schema, key: &str, value: &str, written: Option<&str>) -> bool {
    // A secret that is needed becomes a variable.
    let is_withheld = |member: &Member| member.is_sensitive && !member.is_needed;
    !value.trim().is_empty() && written.is_none() && argument(schema, key).is_none_or(is_withheld)
}

fn argument<'a>(schema: &'a Schema, key: &str) -> Option<&'a Member> {
    let found = codec::keyed(schema).find(|(taken, _)| *taken == key);
    found.map(|(_, member)| member)
}
