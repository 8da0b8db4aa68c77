//! Tags: attributes of the user's own in an object's template.

use opennebula_client::Template;
use opennebula_runtime::marker;
use opennebula_runtime::text::same_text;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path};

use crate::framework::{Pairs, checks, pairs};
use opennebula_runtime::secret::answers_password_input;

/// What the server itself writes into templates.
const SERVER_KEYS: [&str; 3] = [marker::KEY, "ERROR", "SCHED_MESSAGE"];

pub fn is_servers_key(key: &str) -> bool {
    SERVER_KEYS.contains(&key)
}

#[derive(Clone, Default, Model)]
pub struct Tags {
    /// Attributes of your own. The server holds their keys in upper case. Attributes that others
    /// add are left alone.
    #[arg(check_keys = checks::tag_key, on_change = Update)]
    pub tags: Attr<Pairs>,
    /// The provider's default tags.
    #[output]
    pub default_tags: Attr<Pairs>,
    /// The tags together with the provider's default tags.
    #[output]
    pub tags_all: Attr<Pairs>,
}

impl Tags {
    /// The tags and the default tags, as the server takes them.
    pub fn encode(&self) -> Template {
        let mut template = Template::new();
        for (key, value) in pairs(&self.tags_all).chain(pairs(&self.tags)) {
            template.set(key, value);
        }
        template
    }

    /// A tag cannot share its key with an argument that is set.
    pub fn validate(&self, arguments: &Template, diagnostics: &mut Diagnostics) {
        for (key, value) in pairs(&self.tags) {
            if arguments.contains(key) && arguments.get(key) != Some(value) {
                let detail = format!(
                    "One of this resource's arguments sets {} too. Set it there alone.",
                    key.to_uppercase()
                );
                diagnostics.push(Diagnostic::invalid(Path::from("tags").key(key), detail));
            }
        }
    }

    /// Plans `tags_all`. The configuration's tags and arguments beat `inherited`, which beats `defaults`.
    pub fn plan(
        &mut self,
        prior: Option<&Self>,
        defaults: &Attr<Pairs>,
        inherited: &Attr<Pairs>,
        arguments: &Template,
    ) {
        let has_defaults = pairs(defaults).next().is_some();
        if self.tags.is_unknown()
            || defaults.is_unknown()
            || (inherited.is_unknown() && has_defaults)
        {
            self.tags_all = Attr::Unknown;
            self.default_tags = defaults.clone();
            return;
        }
        let is_tag = |key: &str| pairs(&self.tags).any(|(tag, _)| tag.eq_ignore_ascii_case(key));
        let applying = pairs(defaults).filter(|(key, _)| !is_tag(key) && !arguments.contains(key));
        let applying = applying.map(|(key, value)| {
            (
                key,
                inherited
                    .get()
                    .and_then(|map| map.get(&key.to_uppercase()))
                    .unwrap_or(value),
            )
        });
        let all: Pairs = applying
            .chain(pairs(&self.tags))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let is_as_before = prior.map(Self::encode).is_some_and(|before| {
            let holds = |(key, value): (&String, &String)| {
                before.get(key).is_some_and(|held| same_text(held, value))
            };
            before.singles().count() == all.len() && all.iter().all(holds)
        });
        if !is_as_before {
            self.tags_all = all.into();
            self.default_tags = defaults.clone();
        }
    }

    /// The tags as `held` has them. An import takes each attribute that `is_tag` accepts.
    pub fn observe(
        &mut self,
        held: &Template,
        defaults: &Attr<Pairs>,
        import: Option<&dyn Fn(&str) -> bool>,
    ) {
        let as_held = |expected: &Attr<Pairs>| -> Attr<Pairs> {
            let pair = |(key, value): (&String, &String)| {
                let held = match held.get(key) {
                    None if value.trim().is_empty() => "",
                    held => held?,
                };
                Some((
                    key.clone(),
                    if same_text(held, value) { value } else { held }.to_owned(),
                ))
            };
            pairs(expected).filter_map(pair).collect()
        };
        if let Some(is_tag) = import {
            let found = held.singles().filter(|(key, value)| {
                // An empty vector reads as an empty value, and no plan would keep either.
                is_tag(key)
                    && !value.trim().is_empty()
                    && !is_servers_key(key)
                    && checks::is_importable(key, value)
                    && !answers_password_input(held, key, value)
            });
            let is_default =
                |key: &str| pairs(defaults).any(|(default, _)| default.eq_ignore_ascii_case(key));
            self.tags = found
                .filter(|(key, _)| !is_default(key))
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .collect();
        }
        if import.is_some() || self.tags_all.is_unknown() {
            let is_tag =
                |key: &str| pairs(&self.tags).any(|(tag, _)| tag.eq_ignore_ascii_case(key));
            let all = pairs(defaults)
                .filter(|(key, _)| !is_tag(key))
                .chain(pairs(&self.tags));
            self.tags_all = all
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect();
        }
        // Until its next refresh, the official provider leaves the defaults out of a new object's `tags_all`.
        if !held.contains(marker::KEY) {
            let listed = self.encode();
            let omitted = pairs(&self.default_tags).filter(|(key, value)| {
                !listed.contains(key) && held.get(key).is_some_and(|held| same_text(held, value))
            });
            let all = omitted.chain(pairs(&self.tags_all));
            self.tags_all = all
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect();
        }
        self.tags = as_held(&self.tags);
        self.tags_all = as_held(&self.tags_all);
        if defaults.is_set() {
            self.default_tags = defaults.clone();
        }
    }
}
