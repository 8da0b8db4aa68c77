//! Keeps the reference pages in docs/ fresh. `cargo xtask docs` writes them.
#![cfg(test)]

mod page;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use page::{Import, Page, Subject};
use tfplugin::{Presence, Schema};

/// The folders in docs/ that hold nothing but generated pages.
const FOLDERS: [&str; 6] = [
    "resources",
    "data-sources",
    "ephemeral-resources",
    "actions",
    "list-resources",
    "functions",
];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn example(path: &str) -> Option<String> {
    fs::read_to_string(root().join("examples").join(path)).ok()
}

fn required_example(path: &str) -> String {
    example(path).unwrap_or_else(|| panic!("write examples/{path}"))
}

/// All lists are used alike. Only a part's needs anything: its parent's ID.
fn list_example(name: &str, criteria: &Schema) -> String {
    let required = criteria
        .members
        .iter()
        .filter(|member| member.presence == Presence::Required);
    let config: String = required
        .map(|member| format!("    {} = 123\n", member.name))
        .collect();
    let config = match config.is_empty() {
        true => config,
        false => format!("\n  config {{\n{config}  }}\n"),
    };
    format!("list {name:?} \"all\" {{\n  provider = opennebula\n{config}}}\n")
}

/// Each page by its path from the root.
fn pages() -> BTreeMap<String, String> {
    let plugin = opennebula_provider::plugin();
    let index = Page {
        subject: Subject::Provider,
        name: "OpenNebula",
        schema: plugin.provider_schema(),
        example: required_example("provider/provider.tf"),
        import: None,
    };
    let mut pages = BTreeMap::from([("docs/index.md".to_owned(), index.render())]);
    let short = |name: &'static str| name.trim_start_matches("opennebula_");
    for name in plugin.resource_names() {
        let by_id = format!("import {{\n  to = {name}.example\n  id = \"123\"\n}}\n");
        let schema = plugin.resource_schema(name).unwrap();
        let import = Import {
            by_id: example(&format!("resources/{name}/import.tf")).unwrap_or(by_id),
            identity: plugin.identity_schema(name).unwrap(),
        };
        let is_importable = !schema.description.contains("cannot be imported");
        let page = Page {
            subject: Subject::Resource,
            name,
            schema,
            example: required_example(&format!("resources/{name}/resource.tf")),
            import: if is_importable { Some(import) } else { None },
        };
        pages.insert(format!("docs/resources/{}.md", short(name)), page.render());
    }
    let lookups = plugin.data_source_names();
    let lookups = lookups.map(|name| (name, plugin.data_source_schema(name).unwrap()));
    let others = [
        (Subject::DataSource, "data-source", Vec::from_iter(lookups)),
        (
            Subject::Ephemeral,
            "ephemeral-resource",
            plugin.ephemeral_schemas().collect(),
        ),
        (Subject::Action, "action", plugin.action_schemas().collect()),
        (
            Subject::List,
            "list-resource",
            plugin.list_schemas().collect(),
        ),
        (
            Subject::Function,
            "function",
            plugin.function_schemas().collect(),
        ),
    ];
    for (subject, kind, schemas) in others {
        for (name, schema) in schemas {
            let example = match subject {
                Subject::List => list_example(name, schema),
                _ => required_example(&format!("{kind}s/{name}/{kind}.tf")),
            };
            let page = Page {
                subject,
                name,
                schema,
                example,
                import: None,
            };
            pages.insert(format!("docs/{kind}s/{}.md", short(name)), page.render());
        }
    }
    pages
}

#[test]
fn reference_pages_are_fresh() {
    let pages = pages();
    let mut stale: Vec<String> = pages.keys().cloned().collect();
    for folder in FOLDERS.map(|folder| format!("docs/{folder}")) {
        let files = fs::read_dir(root().join(&folder)).into_iter().flatten();
        let paths = files.map(|file| format!("{folder}/{}", file.unwrap().file_name().display()));
        stale.extend(paths.filter(|path| !pages.contains_key(path)));
    }
    stale.retain(|path| fs::read_to_string(root().join(path)).ok().as_ref() != pages.get(path));
    if env::var_os("UPDATE_DOCS").is_some() {
        for path in stale.drain(..) {
            let file = root().join(&path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            match pages.get(&path) {
                Some(page) => fs::write(file, page).unwrap(),
                None => fs::remove_file(file).unwrap(),
            }
        }
    }
    assert!(stale.is_empty(), "run `cargo xtask docs` for {stale:#?}");
}
