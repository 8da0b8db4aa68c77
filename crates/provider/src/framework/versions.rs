//! The option `since`: an older server would store such an argument and ignore it.

use opennebula_client::Version;
use tfplugin::{Model, Path, Plan, Schema, Type, Value};

use super::{Context, Failure, Operation, Result};

/// An argument that is set, and that old servers do not know.
struct Use {
    name: &'static str,
    path: Path,
    since: Version,
}

/// Refuses what the plan newly asks of a server that is too old. What is in use already is left alone.
pub async fn check<M: Model>(cx: &Context, plan: &Plan<M>) -> Result<()> {
    if !has_any(M::schema()) || !cx.provider.is_reachable() {
        return Ok(());
    }
    let uses_of = |model: &M| uses(M::schema(), &model.to_sparse_value(), &Path::default());
    let mut new = uses_of(&plan.planned);
    if let Some(prior) = &plan.prior
        && !new.is_empty()
    {
        let old = uses_of(prior);
        new.retain(|it| old.iter().all(|other| other.name != it.name));
    }
    for Use { name, path, since } in new {
        let version = Operation::new(cx)?.version().await?;
        if version < since {
            let reason = format!(
                "`{name}` needs OpenNebula {since} or later, and this server is {version}."
            );
            return Err(Failure::new(reason).at(path));
        }
    }
    Ok(())
}

fn has_any(schema: &Schema) -> bool {
    let mut members = schema.members.iter();
    members.any(|member| member.since.is_some() || member.block_schema().is_some_and(has_any))
}

fn uses(schema: &Schema, object: &Value, parent: &Path) -> Vec<Use> {
    let mut found = Vec::new();
    for member in &schema.members {
        let (name, value) = (member.name, object.get(member.name));
        if let Some((major, minor, patch)) = member.since
            && *value != Value::Unknown
            && *value != member.blank()
            && !member.is_unset(value)
        {
            found.push(Use {
                name,
                path: parent.attribute(name),
                since: Version {
                    major,
                    minor,
                    patch,
                },
            });
        }
        let Some(block) = member.block_schema() else {
            continue;
        };
        for (index, item) in value.items().iter().enumerate() {
            let path = parent.attribute(name);
            for mut inner in uses(block, item, &path.index(index)) {
                // A path cannot point into a set.
                if matches!(member.ty, Type::Set(_)) {
                    inner.path = path.clone();
                }
                found.push(inner);
            }
        }
    }
    found
}
