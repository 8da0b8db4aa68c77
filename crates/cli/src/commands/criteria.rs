//! The data sources' criteria as command-line options, for `find` and `export`.

use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches};
use tfplugin::{Diagnostic, Member, Type, Value};

/// The exit code when nothing meets the criteria.
pub const NO_MATCH: u8 = 3;
/// The exit code for a mistake on the command line, which is clap's too.
const USAGE: u8 = 2;

/// `name_regex` becomes `--name-regex`. A list or a map is given by repeating its option.
pub fn option(criterion: &Member) -> Arg {
    let option = Arg::new(criterion.name)
        .long(&*criterion.name.replace('_', "-").leak())
        .help(criterion.description.trim_end_matches('.'))
        .help_heading("Criteria");
    let (option, ty) = match &criterion.ty {
        Type::Bool => return option.action(ArgAction::SetTrue),
        Type::Map(_) => {
            return option
                .action(ArgAction::Append)
                .value_name("KEY=VALUE")
                .value_parser(pair);
        }
        Type::List(element) | Type::Set(element) => (option.action(ArgAction::Append), &**element),
        scalar => (option, scalar),
    };
    match ty {
        Type::String => option.value_name("TEXT").value_parser(text),
        _ => option.value_name("NUMBER").value_parser(number),
    }
}

/// An unset shell variable must not turn a criterion into none, which all objects meet.
fn text(text: &str) -> Result<Value, &'static str> {
    if text.trim().is_empty() {
        return Err("it cannot be empty");
    }
    Ok(text.into())
}

fn pair(text: &str) -> Result<Value, &'static str> {
    let (key, value) = text.split_once('=').ok_or("it must be KEY=VALUE")?;
    Ok(Value::Map([(key.to_owned(), value.into())].into()))
}

fn number(text: &str) -> Result<Value, &'static str> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    number.map(Value::from).ok_or("it must be a number")
}

/// The criteria that were given, as a configuration would have them.
pub fn given<'a>(
    criteria: impl Iterator<Item = &'a Member>,
    matches: &ArgMatches,
) -> Result<Value, Diagnostic> {
    let mut given = Value::Map(Default::default());
    for criterion in criteria {
        let values = || {
            matches
                .get_many::<Value>(criterion.name)
                .into_iter()
                .flatten()
                .cloned()
        };
        let value = match criterion.ty {
            Type::Bool => matches.get_flag(criterion.name).into(),
            Type::List(_) | Type::Set(_) => Value::List(values().collect()),
            Type::Map(_) => {
                let pairs: Vec<_> = values()
                    .filter_map(|pair| pair.as_map().cloned())
                    .flatten()
                    .collect();
                let map: std::collections::BTreeMap<_, _> = pairs.iter().cloned().collect();
                if map.len() < pairs.len() {
                    return Err(Diagnostic::invalid(
                        criterion.name,
                        "A key can be given only once.",
                    ));
                }
                Value::Map(map)
            }
            _ => values().next().unwrap_or_default(),
        };
        // An amount of 0 is kept, to be refused.
        let is_amount = value.as_number().is_some() && criterion.id_type.is_none();
        if !is_amount && value.as_number().is_some() && criterion.is_unset(&value) {
            return Err(Diagnostic::invalid(
                criterion.name,
                "An ID cannot be negative.",
            ));
        }
        if is_amount || !criterion.is_unset(&value) {
            given.set(criterion.name, value);
        }
    }
    Ok(given)
}

/// Says what is wrong with the command line.
pub fn refuse(mistake: &Diagnostic) -> ExitCode {
    eprintln!("error: {mistake}");
    ExitCode::from(USAGE)
}
