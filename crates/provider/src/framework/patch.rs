//! Edits a server's template so that it says what we want, and keeps what we did not write.

use std::collections::BTreeSet;

use opennebula_client::{Attribute, Template, UpdateMode, Vector};
use opennebula_runtime::text::same_text;
use tfplugin::{Member, Presence, Schema, Type};

use crate::framework::codec;

/// A change from one rendering of a model to another.
pub struct Patch<'a> {
    /// The declarations that say how each vector is kept.
    pub schema: &'static Schema,
    pub before: &'a Template,
    pub after: &'a Template,
    /// What shows again where one of our values goes: a VM's template.
    pub beneath: &'a Template,
    /// `before` was imported, so what `after` leaves out is not ours to remove.
    pub is_unclaimed: bool,
    /// The custom sections on either side. They live beside other people's, even under a block's name.
    pub sections: &'a Template,
}

impl Patch<'_> {
    pub fn apply(&self, current: &Template) -> Template {
        let mut next = current.clone();
        for (key, _) in self
            .before
            .singles()
            .filter(|(key, _)| !self.is_unclaimed && self.after.get(key).is_none())
        {
            match self.beneath.get(key) {
                Some(inherited) => next.set(key, inherited),
                None => next.retain(|old| old.name() != key || matches!(old, Attribute::Vector(_))),
            }
        }
        for (key, value) in self.after.singles() {
            let is_held = match current.get(key) {
                Some(held) => same_text(held, value),
                None => self.before.get(key) == Some(value) && is_default(self.schema, key, value),
            };
            if !is_held {
                next.set(key, value);
            }
        }
        let names: BTreeSet<_> = self
            .before
            .all_vectors()
            .chain(self.after.all_vectors())
            .map(Vector::name)
            .collect();
        for name in names {
            let held: Vec<_> = current.vectors(name).collect();
            let vectors = self.vectors(name, &held);
            if !vectors.iter().eq(held) {
                next.retain(|old| old.name() != name || !matches!(old, Attribute::Vector(_)));
                next.extend(vectors.into_iter().filter(|vector| !vector.is_empty()));
            }
        }
        next
    }

    fn vectors(&self, name: &str, held: &[&Vector]) -> Vec<Vector> {
        let (before, after): (Vec<_>, Vec<_>) = (
            self.before.vectors(name).collect(),
            self.after.vectors(name).collect(),
        );
        if after.is_empty() && self.is_unclaimed {
            return held.iter().copied().cloned().collect();
        }
        let member = codec::arguments(self.schema)
            .find(|(key, _)| *key == name && !self.sections.contains(name))
            .map(|(_, member)| member);
        let (none, inherited) = (Vector::new(name), self.beneath.vector(name));
        let is_map = member.is_some_and(|member| matches!(member.ty, Type::Map(_)));
        let is_single =
            member.is_some_and(|member| member.max_items == Some(1)) && after.len() == 1;
        if is_map || is_single {
            let [held, before, after] =
                [held, &before, &after].map(|vectors| vectors.first().copied().unwrap_or(&none));
            return vec![self.edit(
                member,
                held,
                before,
                after,
                if is_map { inherited } else { None },
            )];
        }
        if after.is_empty() && inherited.is_some() {
            return self.beneath.vectors(name).cloned().collect();
        }
        let mut owners = match_up(&before, held, |ours, held| covers(held, ours));
        let origins = match_up(&after, &before, |a, b| a == b);
        let mut vectors = Vec::new();
        for (wanted, origin) in after.iter().zip(origins) {
            // A vector that already says it all was written by an apply that then failed.
            let stray = || {
                (0..held.len()).find(|at| !owners.contains(&Some(*at)) && covers(held[*at], wanted))
            };
            let place = origin.and_then(|origin| owners[origin]).or_else(stray);
            owners.push(place);
            let (held, before) = (
                place.map_or(&none, |at| held[at]),
                origin.map_or(&none, |at| before[at]),
            );
            vectors.push(self.edit(member, held, before, wanted, None));
        }
        // Blocks stand for the whole list. Sections live beside other people's.
        let is_foreign = |at: &usize| member.is_none() && !owners.contains(&Some(*at));
        let is_released = |at: &usize| {
            member.is_none() && self.is_unclaimed && !owners[before.len()..].contains(&Some(*at))
        };
        let kept = (0..held.len()).filter(|at| is_foreign(at) || is_released(at));
        kept.map(|at| held[at].clone()).chain(vectors).collect()
    }

    fn edit(
        &self,
        member: Option<&Member>,
        held: &Vector,
        before: &Vector,
        after: &Vector,
        inherited: Option<&Vector>,
    ) -> Vector {
        let mut vector = held.clone();
        let may_remove = !self.is_unclaimed || member.is_some_and(Member::is_exact);
        for (key, _) in before
            .iter()
            .filter(|(key, _)| (may_remove || is_required(member, key)) && after.get(key).is_none())
        {
            match inherited.and_then(|inherited| inherited.get(key)) {
                Some(value) => vector.set(key, value),
                None => drop(vector.remove(key)),
            }
        }
        for (key, value) in after.iter() {
            // What the server holds for such a value is its own doing, so only an edit sends it again.
            let is_settled = member.is_some_and(|member| member.is_rewritten(key, value))
                && (self.is_unclaimed || before.get(key) == Some(value));
            let schema = member.and_then(Member::block_schema);
            let is_held = match held.get(key) {
                Some(held) => is_settled || same_text(held, value),
                None => {
                    !held.is_empty()
                        && before.get(key) == Some(value)
                        && schema.is_some_and(|schema| is_default(schema, key, value))
                }
            };
            if !is_held {
                vector.set(key, value);
            }
        }
        vector
    }

    /// The narrowest update that turns `current` into `next`; none if they are the same.
    /// A merge leaves alone whatever the server or others write meanwhile.
    pub fn narrowest(current: &Template, mut next: Template) -> Option<(Template, UpdateMode)> {
        if current.iter().any(|old| !next.contains(old.name())) {
            return Some((next, UpdateMode::Replace));
        }
        let named = |template: &Template, name: &str| -> Vec<Attribute> {
            template
                .iter()
                .filter(|attribute| attribute.name() == name)
                .cloned()
                .collect()
        };
        let whole = next.clone();
        next.retain(|attribute| {
            named(&whole, attribute.name()) != named(current, attribute.name())
        });
        if !next.is_empty() {
            Some((next, UpdateMode::Merge))
        } else {
            None
        }
    }
}

/// A state has the default where the server has nothing, and only an edit is to write it there.
fn is_default(schema: &Schema, key: &str, text: &str) -> bool {
    (schema.members.iter()).any(|member| match (&member.presence, member.block_schema()) {
        (Presence::Default(default), _) => {
            member.key == Some(key) && codec::text(member, default).as_deref() == Some(text)
        }
        // A block without a key of its own keeps its arguments beside the others.
        (_, Some(schema)) => member.key.is_none() && is_default(schema, key, text),
        _ => false,
    })
}

/// Whether a block must give `key`, so that a vector without it says that it is empty.
pub fn is_required(block: Option<&Member>, key: &str) -> bool {
    let members = block.and_then(Member::block_schema).map(codec::arguments);
    members
        .is_some_and(|mut all| all.any(|(its, it)| its == key && it.presence == Presence::Required))
}

/// Whether `held` says all that `wanted` does.
pub fn covers(held: &Vector, wanted: &Vector) -> bool {
    wanted
        .iter()
        .all(|(key, value)| same_text(held.get(key).unwrap_or_default(), value))
}

/// For each of `these`, the place of its counterpart among `those`: one that matches, or else, if
/// as many are left on each side, the one in the same turn.
pub fn match_up(
    these: &[&Vector],
    those: &[&Vector],
    matches: impl Fn(&Vector, &Vector) -> bool,
) -> Vec<Option<usize>> {
    let distance =
        |this: &Vector, that: &Vector| that.iter().count().abs_diff(this.iter().count()) as u32;
    let mut places = crate::framework::pairing::pair(these.len(), those.len(), |this, that| {
        if matches(these[this], those[that]) {
            Some(distance(these[this], those[that]))
        } else {
            None
        }
    });
    let left: Vec<_> = (0..those.len())
        .filter(|place| !places.contains(&Some(*place)))
        .collect();
    if these.len() == those.len() {
        places
            .iter_mut()
            .filter(|place| place.is_none())
            .zip(left)
            .for_each(|(place, left)| *place = Some(left));
    }
    places
}

#[cfg(test)]
mod tests {
    use tfplugin::Model;

    use super::*;

    fn patched([before, after, current]: [&str; 3], is_unclaimed: bool) -> Template {
        let [before, after, current]: [Template; 3] =
            [before, after, current].map(|text| text.parse().unwrap());
        let schema = crate::resources::template::VmTemplate::schema();
        Patch {
            schema,
            before: &before,
            after: &after,
            beneath: &Template::new(),
            sections: &Vector::new("PCI").into(),
            is_unclaimed,
        }
        .apply(&current)
    }

    #[track_caller]
    fn check(texts: [&str; 3], expected: &str) {
        assert_eq!(patched(texts, false), expected.parse().unwrap());
    }

    #[test]
    fn removes_only_what_we_wrote() {
        check(["A=1 B=2", "B=3", "A=1 B=2 C=4"], "B=3 C=4");
        check(["CONTEXT=[A=1]", "", "CONTEXT=[A=1, B=2]"], "CONTEXT=[B=2]");
        check(
            [
                "PCI=[A=1] PCI=[A=2]",
                "PCI=[A=2]",
                "PCI=[A=1] PCI=[A=9] PCI=[A=2]",
            ],
            "PCI=[A=9] PCI=[A=2]",
        );
    }

    #[test]
    fn an_edited_block_keeps_foreign_keys() {
        check(
            ["DISK=[SIZE=1]", "DISK=[SIZE=2]", "DISK=[IMAGE=x, SIZE=1]"],
            "DISK=[IMAGE=x, SIZE=2]",
        );
    }

    #[test]
    fn an_unchanged_variable_is_not_sent_again() {
        check(
            [
                r#"CONTEXT=[H="$NAME"]"#,
                r#"CONTEXT=[H="$NAME", A=1]"#,
                "CONTEXT=[H=web]",
            ],
            "CONTEXT=[H=web, A=1]",
        );
    }

    #[test]
    fn a_section_is_not_written_twice() {
        check(["", "PCI=[A=1]", "PCI=[A=1]"], "PCI=[A=1]");
    }

    #[test]
    fn nothing_imported_is_removed() {
        let held = "A=1 OS=[ARCH=x] PCI=[A=1] PCI=[A=2]";
        assert_eq!(
            patched([held, "PCI=[A=2]", held], true),
            held.parse().unwrap()
        );
    }
}
