//! The option `create_only`: arguments that the server reads only when it makes the object.

use opennebula_client::Template;
use opennebula_runtime::text::is_yes;
use tfplugin::{Member, Model, OnChange, Path, Plan, Presence, Schema};

use super::{codec, suppress_replace};

/// Keeps the deletion of such a line from replacing the object.
pub fn ignore_deleted<M: Model>(plan: &mut Plan<M>) {
    if plan.replace.is_empty() {
        return;
    }
    let config = plan.config.to_value();
    for member in &M::schema().members {
        if member.is_create_only && member.is_unset(config.get(member.name)) {
            suppress_replace(plan, member.name);
        }
    }
}

/// One whose change is refused.
pub struct Argument {
    pub member: &'static Member,
    pub path: Path,
    /// The vector that it is in, if it is in a block.
    vector: Option<&'static str>,
    key: &'static str,
}

/// Those of `schema`, and of its blocks.
pub fn arguments(schema: &'static Schema) -> Vec<Argument> {
    let is_refused =
        |member: &Member| member.is_create_only && member.on_change != OnChange::Replace;
    let mut all = Vec::new();
    for (key, member) in codec::arguments(schema) {
        if is_refused(member) {
            all.push(Argument {
                member,
                path: member.name.into(),
                vector: None,
                key,
            });
        }
        for (inner_key, inner) in member.block_schema().into_iter().flat_map(codec::arguments) {
            if is_refused(inner) {
                let path = Path::from(member.name).index(0).attribute(inner.name);
                all.push(Argument {
                    member: inner,
                    path,
                    vector: Some(key),
                    key: inner_key,
                });
            }
        }
    }
    all
}

impl Argument {
    pub fn value_in<'a>(&self, template: &'a Template) -> Option<&'a str> {
        match self.vector {
            Some(name) => template.vector(name)?.get(self.key),
            None => template.get(self.key),
        }
    }

    /// Whether going from `before` to `after` asks for something that the object has not got.
    pub fn is_changed(&self, [before, after, held]: [&Template; 3], is_imported: bool) -> bool {
        let [before, after, held] = [before, after, held].map(|it| self.value_in(it));
        match after {
            None => {
                before.is_some() && !is_imported && self.member.presence != Presence::ServerDefault
            }
            Some("YES") if held.is_some_and(is_yes) => false,
            Some(_) => after != before && after != held,
        }
    }
}
