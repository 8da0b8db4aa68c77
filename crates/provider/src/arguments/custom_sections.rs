//! Custom sections: vectors of the user's own in an object's template.

use std::collections::BTreeSet;

use opennebula_client::{Template, Vector, check_key};
use opennebula_runtime::marker;
use opennebula_runtime::text::same_text;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model};

use crate::framework::patch::{covers, match_up};
use crate::framework::{Pairs, checks, pairs};

#[derive(Clone, Default, Model)]
pub struct CustomSections {
    /// A vector attribute of your own, or one that has no argument here. A name may repeat.
    #[block(set, on_change = Update)]
    pub template_section: Attr<Vec<Section>>,
}

#[derive(Clone, Default, Model)]
pub struct Section {
    /// The vector's name.
    #[arg(required, ignore_case, check = check_key, on_change = Update)]
    pub name: Attr<String>,
    /// Its attributes.
    #[arg(check_keys = checks::tag_key, on_change = Update)]
    pub elements: Attr<Pairs>,
}

impl Section {
    pub fn encode(&self) -> Vector {
        let mut vector = Vector::new(self.name.text());
        vector.extend(pairs(&self.elements));
        vector
    }

    fn decode(vector: &Vector) -> Self {
        let pairs = vector.iter().filter(|(key, _)| *key != marker::KEY);
        Self {
            name: vector.name().into(),
            elements: pairs
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .collect(),
        }
    }
}

impl CustomSections {
    pub fn encode(&self) -> Template {
        self.template_section
            .items()
            .iter()
            .map(Section::encode)
            .filter(|vector| !vector.is_empty())
            .collect()
    }

    /// Replaces its sections with those of `other`, for each upper-case name that `is_taken` accepts.
    pub fn take_from(&mut self, other: &Self, is_taken: impl Fn(&str) -> bool) {
        let is_taken = |section: &&Section| is_taken(&section.name.text().to_uppercase());
        let own = self.template_section.items().iter();
        let others = other.template_section.items().iter();
        let sections = own
            .filter(|it| !is_taken(it))
            .chain(others.filter(is_taken));
        self.template_section = sections.cloned().collect();
    }

    /// A section cannot share its name with a block that is set, which stands for all such vectors.
    pub fn validate(&self, arguments: &Template, diagnostics: &mut Diagnostics) {
        let names = self
            .template_section
            .items()
            .iter()
            .filter_map(|section| section.name.as_str());
        for name in names.filter(|name| arguments.contains(name)) {
            let detail = format!(
                "One of this resource's arguments sets {} too. Use one or the other.",
                name.to_uppercase()
            );
            diagnostics.push(Diagnostic::invalid("template_section", detail));
        }
    }

    /// Each section as `held` has it, under the configured keys alone.
    pub fn observe(&mut self, held: &Template) {
        let expected = self.template_section.items();
        let vectors: Vec<_> = expected.iter().map(Section::encode).collect();
        // The server stores no empty vector.
        let empty = expected
            .iter()
            .zip(&vectors)
            .filter(|(_, vector)| vector.is_empty());
        let mut found: Vec<Section> = empty.map(|(section, _)| section.clone()).collect();
        for name in vectors.iter().map(Vector::name).collect::<BTreeSet<_>>() {
            let named = expected
                .iter()
                .zip(&vectors)
                .filter(|(_, vector)| vector.name() == name && !vector.is_empty());
            let (sections, wanted): (Vec<_>, Vec<_>) = named.unzip();
            let held: Vec<_> = held.vectors(name).collect();
            for (section, place) in
                sections
                    .into_iter()
                    .zip(match_up(&wanted, &held, |wanted, held| {
                        covers(held, wanted)
                    }))
            {
                let Some(held) = place.map(|place| held[place]) else {
                    continue;
                };
                let as_held = |(key, value): (&String, &String)| match held.get(key) {
                    held if same_text(held.unwrap_or_default(), value) => {
                        Some((key.clone(), value.clone()))
                    }
                    held => Some((key.clone(), held?.to_owned())),
                };
                found.push(Section {
                    name: section.name.clone(),
                    elements: pairs(&section.elements).filter_map(as_held).collect(),
                });
            }
        }
        self.template_section = found.into();
    }

    /// Every vector in `held` whose name `is_section` accepts.
    pub fn import(held: &Template, is_section: &dyn Fn(&str) -> bool) -> Self {
        let is_writable = |vector: &Vector| {
            let mut pairs = vector.iter().filter(|(key, _)| *key != marker::KEY);
            check_key(vector.name()).is_ok()
                && pairs.all(|(key, value)| checks::is_importable(key, value))
        };
        let mut vectors: Vec<_> = held
            .all_vectors()
            .filter(|vector| is_section(vector.name()) && is_writable(vector))
            .collect();
        vectors.dedup();
        Self {
            template_section: vectors.into_iter().map(Section::decode).collect(),
        }
    }
}
