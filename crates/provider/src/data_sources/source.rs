//! The data sources of a subject: one that finds exactly one object, and one that lists.

use std::sync::OnceLock;

use sha2::{Digest, Sha512};
use tfplugin::{Diagnostics, DynamicDataSource, Member, Model, Result, Schema, Type, Value};

use super::kind::Plural;
use super::order::Order;
use super::{Criteria, Finder, outputs};
use crate::framework::{Context, Provider};

/// The criterion that a part's data sources cannot do without.
const PARENT: &str = "virtual_network_id";

fn criteria(finder: &Finder) -> impl Iterator<Item = Member> {
    let demand = |member: Member| {
        if member.name == PARENT {
            member.required()
        } else {
            member
        }
    };
    finder.lookup_kind.criteria().cloned().map(demand)
}

pub struct One {
    finder: Finder,
    schema: OnceLock<Schema>,
}

impl One {
    pub fn new(finder: Finder) -> Self {
        let schema = OnceLock::new();
        Self { finder, schema }
    }
}

impl DynamicDataSource for One {
    type Provider = Provider;

    fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| {
            let (lookup_kind, outputs) = (self.finder.lookup_kind, self.finder.outputs());
            let typed_as_output = |mut criterion: Member| {
                if let Some(output) = outputs.iter().find(|output| output.name == "id" && criterion.name == "id") {
                    criterion.ty = output.ty.clone();
                }
                criterion
            };
            let criteria = criteria(&self.finder).map(typed_as_output).collect();
            let members = outputs::joined(criteria, outputs).into_iter();
            let description = if lookup_kind.offered.is_empty() {
                format!("Describes the {}.", lookup_kind.noun)
            } else {
                format!("Finds exactly one {}. Every argument that is given must hold, and comes back unchanged. The others describe what was found.", lookup_kind.noun)
            };
            Schema {
                description: description.leak(),
                members: members.map(|it| lookup_kind.declare(it)).collect(),
            }
        })
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        Criteria::validate(self.schema(), config, diagnostics);
    }

    async fn read(&self, cx: &Context, config: &Value) -> Result<Value> {
        let search = self.finder.search(cx, &Criteria::given(config)).await?;
        if let Some(error) = search.error {
            return Err(error);
        }
        let mut found = self
            .finder
            .describe(cx, &search, &self.schema().members)
            .await?;
        Ok(found.pop().unwrap_or_default())
    }
}

pub struct Many {
    finder: Finder,
    plural: &'static Plural,
    schema: OnceLock<Schema>,
}

impl Many {
    pub fn new(finder: Finder, plural: &'static Plural) -> Self {
        let schema = OnceLock::new();
        Self {
            finder,
            plural,
            schema,
        }
    }
}

impl DynamicDataSource for Many {
    type Provider = Provider;

    fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| {
            let criteria = criteria(&self.finder).filter(|member| !matches!(member.name, "id" | "most_recent"));
            let items = Type::List(outputs::object(self.finder.outputs()).into());
            let outputs = [
                Member::new("id", "A name for this search, which filters nothing.", Type::String).output(),
                Member::new(self.plural.attribute, "What was found.", items).output(),
            ];
            let noun = self.finder.lookup_kind.noun;
            let arguments = criteria.chain(Order::members(self.plural));
            Schema {
                description: format!("Lists every {noun} for which each argument that is given holds. The list may be empty.").leak(),
                members: arguments.map(|it| self.finder.lookup_kind.declare(it)).chain(outputs).collect(),
            }
        })
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        Criteria::validate(self.schema(), config, diagnostics);
        diagnostics.extend(Order::from_value(config).refusal());
    }

    async fn read(&self, cx: &Context, config: &Value) -> Result<Value> {
        let order = Order::from_value(config);
        // Terraform validates more than once a run, and reads once.
        order
            .warning(self.plural)
            .into_iter()
            .for_each(|warning| cx.report(warning));
        let mut search = self.finder.search(cx, &Criteria::given(config)).await?;
        if !self.plural.sort_keys.is_empty() {
            order.sort(self.plural, &mut search.matches);
        }
        let item = self
            .schema()
            .member(self.plural.attribute)
            .and_then(|list| list.ty.schema());
        let members = item.map_or(&[][..], |item| &item.members);
        let mut items = self.finder.describe(cx, &search, members).await?;
        items.iter_mut().for_each(self.plural.amend);
        let id = match config.get(PARENT) {
            Value::Number(parent) => parent.to_string(),
            _ => {
                let pattern = config.get("name_regex").as_str().unwrap_or_default();
                format!("{:x}", Sha512::digest(order.official_key() + pattern))
            }
        };
        let outputs = [
            ("id", id.into()),
            (self.plural.attribute, Value::List(items)),
        ];
        Ok(Value::Map(
            outputs.map(|(name, value)| (name.to_owned(), value)).into(),
        ))
    }
}
