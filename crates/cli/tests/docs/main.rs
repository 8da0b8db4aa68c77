//! Keeps the reference pages in docs/ fresh. `cargo xtask docs` writes them.
#![cfg(test)]

mod page;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use page::{Page, Subject};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn example(path: &str) -> Option<String> {
    fs::read_to_string(root().join("examples").join(path)).ok()
}

fn required_example(path: &str) -> String {
    example(path).unwrap_or_else(|| panic!("write examples/{path}"))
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
        let page = Page {
            subject: Subject::Resource,
            name,
            schema: plugin.resource_schema(name).unwrap(),
            example: required_example(&format!("resources/{name}/resource.tf")),
            import: example(&format!("resources/{name}/import.tf")).or(Some(by_id)),
        };
        pages.insert(format!("docs/resources/{}.md", short(name)), page.render());
    }
    for name in plugin.data_source_names() {
        let page = Page {
            subject: Subject::DataSource,
            name,
            schema: plugin.data_source_schema(name).unwrap(),
            example: required_example(&format!("data-sources/{name}/data-source.tf")),
            import: None,
        };
        let path = format!("docs/data-sources/{}.md", short(name));
        pages.insert(path, page.render());
    }
    pages
}

#[test]
fn reference_pages_are_fresh() {
    let pages = pages();
    let mut stale: Vec<String> = pages.keys().cloned().collect();
    for folder in ["docs/resources", "docs/data-sources"] {
        let files = fs::read_dir(root().join(folder)).into_iter().flatten();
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
