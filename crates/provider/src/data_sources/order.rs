//! The order of a list.

use std::cmp::Ordering;

use tfplugin::{Attr, Diagnostic, Member, Model, Value};

use super::Entry;
use super::kind::{Direction, Plural};

#[derive(Clone, Default, Model)]
pub struct Order {
    /// What to sort by, smallest first. Unset, the newest object comes first.
    #[input(ignore_case, conflicts_with(sort_on, order))]
    sort_by: Attr<String>,
    /// Sorts the largest first. It needs `sort_by`.
    #[input]
    descending: Attr<bool>,
    /// What `order` sorts on. Prefer `sort_by`.
    #[input(ignore_case)]
    sort_on: Attr<String>,
    /// `ASC` puts the largest first and `DESC` the smallest, as in the official provider. Prefer `sort_by`.
    #[input(ignore_case, one_of = &["ASC", "DESC"])]
    order: Attr<String>,
}

impl Order {
    pub fn members(plural: &Plural) -> impl Iterator<Item = Member> {
        Self::schema()
            .members
            .iter()
            .cloned()
            .filter_map(|member| match member.name {
                _ if plural.sort_keys.is_empty() => None,
                "sort_on" | "order" if plural.order.is_none() => None,
                "sort_by" if plural.order.is_none() => {
                    Some(member.one_of(plural.sort_keys).conflicts_with(&[]))
                }
                "order" if plural.order == Some(Direction::AsItReads) => {
                    let mut member = member;
                    member.description =
                        "`ASC` puts the smallest first and `DESC` the largest. Prefer `sort_by`.";
                    Some(member)
                }
                "sort_by" | "sort_on" => Some(member.one_of(plural.sort_keys)),
                _ => Some(member),
            })
    }

    pub fn refusal(&self) -> Option<Diagnostic> {
        let is_ignored = self.descending.is_true() && self.sort_by.is_unset();
        if is_ignored {
            Some(Diagnostic::invalid("descending", "It needs `sort_by`."))
        } else {
            None
        }
    }

    /// What to say about `order`, where it does not do what it reads.
    pub fn warning(&self, plural: &Plural) -> Option<Diagnostic> {
        let order = self.order.as_str()?;
        let warning = match self.sort_on.as_str() {
            None => Diagnostic::warning(
                "`order` has no effect",
                "Without `sort_on`, the newest object comes first. To sort, use `sort_by`.",
            ),
            Some(_) if plural.order == Some(Direction::AsItReads) => return None,
            Some(key) => {
                let (first, more) = if self.is_descending(plural) {
                    ("largest", " and `descending = true`")
                } else {
                    ("smallest", "")
                };
                Diagnostic::warning(
                    format!("`order = {order:?}` puts the {first} first"),
                    format!(
                        "That is the official provider's direction, which is kept so that no list changes. For the same list from arguments that mean what they say, use `sort_by = {key:?}`{more}."
                    ),
                )
            }
        };
        Some(warning.at("order"))
    }

    /// What the official provider derives a list's `id` from, before `name_regex`.
    pub fn official_key(&self) -> String {
        format!("{}{}", self.order.text(), self.sort_on.text())
    }

    fn is_descending(&self, plural: &Plural) -> bool {
        let largest_first = match plural.order {
            Some(Direction::Reversed) => "ASC",
            _ => "DESC",
        };
        self.descending.is_true() || self.order.text().eq_ignore_ascii_case(largest_first)
    }

    /// Sorts a listing that has the oldest first. Among equals, the newest comes first.
    pub fn sort(&self, plural: &Plural, entries: &mut [Entry]) {
        entries.reverse();
        let Some(key) = self.sort_by.as_str().or(self.sort_on.as_str()) else {
            return;
        };
        let key = key.to_lowercase();
        entries.sort_by(|a, b| match self.is_descending(plural) {
            true => compare(&key, b, a),
            false => compare(&key, a, b),
        });
    }
}

fn compare(key: &str, a: &Entry, b: &Entry) -> Ordering {
    let number = |fact: &Value| fact.as_number().map_or(0.0, |number| number.as_f64());
    match key {
        "id" => a.id.cmp(&b.id),
        "name" => a.name.cmp(&b.name),
        "register_date" => (a.created, a.id).cmp(&(b.created, b.id)),
        _ => number(a.facts.get(key)).total_cmp(&number(b.facts.get(key))),
    }
}
