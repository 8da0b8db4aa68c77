//! Fuzz targets for every parser in the workspace. No input may make one panic, hang or run out of
//! memory. Each crate's `fuzzing` module reaches its private parsers.

mod seeds;
mod templates;

use std::io;
use std::sync::LazyLock;

use tfplugin::{Plugin, Schema};

/// One family of parsers.
pub struct Target {
    /// Its name for `cargo xtask fuzz`, and that of its folder in `findings`.
    pub name: &'static str,
    /// Takes one input, and panics if a parser misbehaves.
    pub run: fn(&[u8]),
    /// Good inputs to start from.
    pub seeds: fn() -> io::Result<Vec<Vec<u8>>>,
}

/// Every target.
pub static TARGETS: [Target; 6] = [
    Target {
        name: "replies",
        run: opennebula_client::fuzzing::reply,
        seeds: seeds::replies,
    },
    Target {
        name: "templates",
        run: templates::run,
        seeds: seeds::templates,
    },
    Target {
        name: "requests",
        run: opennebula_sandbox::fuzzing::requests,
        seeds: seeds::requests,
    },
    Target {
        name: "values",
        run: values,
        seeds: seeds::values,
    },
    Target {
        name: "text",
        run: text,
        seeds: seeds::text,
    },
    Target {
        name: "packer",
        run: packer_plugin_opennebula::fuzzing::input,
        seeds: || Ok(packer_plugin_opennebula::fuzzing::seeds()),
    },
];

impl Target {
    /// The target of that name, or an error that lists them.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let names = TARGETS.each_ref().map(|target| target.name).join(", ");
        let target = TARGETS.iter().find(|target| target.name == name);
        target.ok_or_else(|| format!("the targets are {names}"))
    }
}

static PLUGIN: LazyLock<Plugin> = LazyLock::new(opennebula_provider::plugin);

/// What Terraform sends. The first byte chooses the resource.
fn values(input: &[u8]) {
    if let Some((choice, bytes)) = input.split_first()
        && let Some(name) = PLUGIN.resource_names().nth(usize::from(*choice))
    {
        tfplugin::fuzzing::value(&PLUGIN, name, bytes);
    }
}

/// What users write: an argument, or a file that the commands read.
fn text(input: &[u8]) {
    static CHECKS: LazyLock<tfplugin::fuzzing::Checks> = LazyLock::new(|| {
        let resources = PLUGIN.resource_names().map(|it| PLUGIN.resource_schema(it));
        let lookups = PLUGIN.data_source_names();
        let schemas = resources.chain(lookups.map(|it| PLUGIN.data_source_schema(it)));
        let schemas: Vec<&Schema> = schemas.flatten().collect();
        tfplugin::fuzzing::Checks::of(schemas.into_iter().chain([PLUGIN.provider_schema()]))
    });
    opennebula_client::fuzzing::settings_file(input);
    if let Ok(text) = str::from_utf8(input) {
        let (text, other) = text.split_once('\0').unwrap_or((text, text));
        CHECKS.run(text, other);
        opennebula_provider::fuzzing::text(text, other);
        terraform_provider_opennebula::fuzzing::file(text);
    }
}
