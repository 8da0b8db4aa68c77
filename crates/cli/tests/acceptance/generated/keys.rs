//! Each declared key against the names that OpenNebula knows, in `server_keys.txt`.
//!
//! The server stores any key, so a misspelt one would pass every other test.

use std::collections::{BTreeMap, BTreeSet};

use tfplugin::Schema;

/// Keys that are not meant to be the server's: whatever the user adds, and the provider's own.
const NOT_THE_SERVERS: [&str; 3] = ["*", "TF_MARKER", "TF_SHA256"];

/// The attribute names, by each resource or vector that a heading lists.
type Names = BTreeMap<&'static str, BTreeSet<&'static str>>;

fn server_names() -> Names {
    let (mut names, mut heading) = (Names::new(), "");
    let lines = include_str!("server_keys.txt").lines();
    for line in lines.filter(|line| !line.starts_with('#')) {
        if let Some(owners) = line.strip_prefix('[') {
            heading = owners.trim_end_matches(']');
        } else {
            for owner in heading.split_whitespace() {
                (names.entry(owner).or_default()).extend(line.split_whitespace());
            }
        }
    }
    names
}

/// Adds the keys in `schema` that `owner`, a resource or a vector, is not known to have.
fn find_unknown(names: &Names, owner: &str, path: &str, schema: &Schema, found: &mut Vec<String>) {
    for member in &schema.members {
        let path = format!("{path}.{}", member.name);
        // `SHARED=YES` names a flag's word too.
        let key = member.key.and_then(|key| key.split('=').next());
        if let Some(key) = key
            && !NOT_THE_SERVERS.contains(&key)
            && !names.get(owner).is_some_and(|known| known.contains(key))
        {
            found.push(format!("{path}: [{owner}] has no {key}"));
        }
        if let Some(block) = member.block_schema() {
            // A block without a key is a vector if the list has its name, and else only a group.
            let name = member.name.to_uppercase();
            let inner = match key {
                Some(key) => key,
                // A quota's `pci` block is only a group.
                None if owner == "VM" => owner,
                None if names.contains_key(name.as_str()) => &name,
                None => owner,
            };
            find_unknown(names, inner, &path, block, found);
        }
    }
}

#[test]
fn the_server_knows_each_declared_key() {
    let (plugin, names) = (opennebula_provider::plugin(), server_names());
    let mut found = Vec::new();
    for resource in plugin.resource_names() {
        let owner = resource.trim_start_matches("opennebula_");
        let schema = plugin.resource_schema(resource).unwrap();
        find_unknown(&names, owner, resource, schema, &mut found);
        if let Ok(schema) = plugin.data_source_schema(resource) {
            let path = format!("data.{resource}");
            find_unknown(&names, owner, &path, schema, &mut found);
        }
    }
    assert!(
        found.is_empty(),
        "\n{}\nMend the key, or find it in OpenNebula's source and add it to generated/server_keys.txt.",
        found.join("\n")
    );
}
