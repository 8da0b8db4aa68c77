//! `find`: tries a data source before anything is deployed.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use opennebula_provider::{Inventory, ObjectKind};
use serde_json::{Value as Json, json};
use tfplugin::Value;

use super::criteria::{self, NO_MATCH};
use super::kinds::short_names;
use super::output::print;

const SEVERAL_MATCHES: u8 = 4;

const MORE: &str = "\
The cloud and the credentials come from the environment, as for an empty provider block.

Exit codes: 0 found, 1 failed, 2 wrong usage, 3 no match, 4 several matches without --all.

Example:
  terraform-provider-opennebula find virtual_network --tags tier=web --cidr 10.0.0.0/16";

/// Find an object as a data source would, or say why that fails
#[derive(Args)]
#[command(after_help = MORE, subcommand_value_name = "KIND", subcommand_help_heading = "Kinds")]
pub struct Arguments {
    /// List every match, and do not demand exactly one
    #[arg(long, global = true)]
    all: bool,
    /// Print each whole object, as a data source returns it
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    query: Query,
}

/// A subcommand for each kind, so that its help and completions offer just its own criteria.
struct Query(ArgMatches);

impl FromArgMatches for Query {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

impl Args for Query {
    fn augment_args(command: Command) -> Command {
        let kinds = ObjectKind::all().filter(|kind| kind.criteria().next().is_some());
        let subcommand = |kind: ObjectKind| {
            let about = format!("Find one {}", kind.noun());
            Command::new(kind.name())
                .visible_aliases(short_names(kind))
                .about(about)
                .args(kind.criteria().map(criteria::option))
        };
        command
            .subcommands(kinds.map(subcommand))
            .subcommand_required(true)
            .arg_required_else_help(true)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (name, matches) = arguments.query.0.subcommand().context("name a kind")?;
    let kind = ObjectKind::all()
        .find(|kind| kind.name() == name)
        .context("unknown kind")?;
    let given = match criteria::given(kind.criteria(), matches) {
        Ok(given) => given,
        Err(mistake) => return Ok(criteria::refuse(&mistake)),
    };
    if let Some(mistake) = kind.validate(&given).first() {
        return Ok(criteria::refuse(mistake));
    }
    let found = tokio::runtime::Runtime::new()?.block_on(async {
        let inventory = Inventory::from_environment().await?;
        inventory.find(kind, &given, arguments.json).await
    })?;
    let objection = if found.matches.is_empty() || !arguments.all {
        found.objection
    } else {
        None
    };
    if arguments.json {
        let objects: Json = found
            .matches
            .iter()
            .map(|found| to_json(&found.object))
            .collect();
        let error = objection.as_ref().map(|objection| &objection.detail);
        print(format_args!(
            "{:#}",
            json!({ "matches": objects, "error": error })
        ))?;
    } else if let Some(objection) = &objection {
        eprintln!("error: {}\n\n{}", objection.summary, objection.detail);
    } else {
        found
            .matches
            .iter()
            .try_for_each(|found| print(&found.summary))?;
    }
    Ok(match objection {
        None => ExitCode::SUCCESS,
        Some(_) if found.matches.is_empty() => NO_MATCH.into(),
        Some(_) => SEVERAL_MATCHES.into(),
    })
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Null | Value::Unknown => Json::Null,
        Value::Bool(flag) => json!(flag),
        Value::Number(number) => number.as_i64().map_or(json!(number.as_f64()), Json::from),
        Value::String(text) => json!(text),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(pairs) => pairs
            .iter()
            .map(|(key, value)| (key, to_json(value)))
            .collect(),
    }
}
