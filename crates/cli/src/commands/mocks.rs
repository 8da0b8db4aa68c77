//! `mocks`: makes `mock_provider` leave unset arguments null, as it does with the official provider.
//!
//! Those arguments are declared as computed, for the sake of that provider's state, and a mock
//! makes up a value for whatever is computed.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use tfplugin::{Presence, Schema};

use super::output::print;

const MORE: &str = "\
Terraform reads the file by `source` in `mock_provider`. OpenTofu takes such blocks inside that, and
only with the lines for what your module leaves unset.

Example:
  terraform-provider-opennebula mocks > tests/mocks/opennebula.tfmock.hcl";

/// Print `mock_resource` blocks that keep unset arguments null in tests with `mock_provider`
#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Arguments {
    /// The resources to print, such as opennebula_virtual_machine [default: all]
    #[arg(value_name = "RESOURCE", hide_possible_values = true, value_parser = resources())]
    resources: Vec<String>,
}

fn resources() -> PossibleValuesParser {
    PossibleValuesParser::new(opennebula_provider::plugin().resource_names())
}

pub fn run(Arguments { resources }: Arguments) -> Result<ExitCode> {
    let (plugin, mut blocks) = (opennebula_provider::plugin(), Vec::new());
    for name in plugin.resource_names() {
        let is_wanted = resources.is_empty() || resources.iter().any(|it| it == name);
        if is_wanted {
            let nulls = nulls(plugin.resource_schema(name)?, "    ");
            // A made-up ID is no number, which other resources' arguments need.
            let defaults = format!("id = \"1\"\n\n{nulls}");
            blocks.push(format!(
                "mock_resource {name:?} {{\n  defaults = {{\n    {}\n  }}\n}}",
                defaults.trim_end()
            ));
        }
    }
    print(blocks.join("\n\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// A line with a null for each such argument, in the layout of `terraform fmt`. One for a block holds for each of its kind.
fn nulls(schema: &Schema, indent: &str) -> String {
    let arguments = schema.members.iter().filter(|member| {
        member.is_computed && matches!(member.presence, Presence::Optional | Presence::Default(_))
    });
    let width = arguments.clone().map(|it| it.name.len()).max().unwrap_or(0);
    let mut lines: String = arguments
        .map(|it| format!("{indent}{:width$} = null\n", it.name))
        .collect();
    for member in &schema.members {
        let block = member
            .block_schema()
            .map(|it| nulls(it, &format!("{indent}  ")));
        if let Some(block) = block.filter(|block| !block.is_empty()) {
            lines += &format!("{indent}{} = {{\n{block}{indent}}}\n", member.name);
        }
    }
    lines
}
