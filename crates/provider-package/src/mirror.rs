//! A folder of static files that is both a filesystem mirror and a network mirror.

use std::path::Path;
use std::{fs, io};

use serde_json::{Map, Value, json};

use crate::{Contents, Source, VERSION, sha256, zip_name, zip_path};

/// Adds the zips of `platforms` in the folder `release` to `mirror`, as this version and as each
/// of `other_versions`. Versions that the mirror already has stay listed.
pub fn write_mirror(
    mirror: &Path,
    release: &Path,
    platforms: &[&str],
    sources: &[Source],
    other_versions: &[String],
) -> io::Result<()> {
    let mut zips = Vec::new();
    for platform in platforms {
        let path = zip_path(release, platform);
        let of_zip = format!("zh:{}", sha256(&fs::read(&path)?));
        zips.push((platform, [Contents::of_zip(&path)?.hash(), of_zip], path));
    }
    for address in Source::addresses(sources) {
        let folder = mirror.join(address);
        fs::create_dir_all(&folder)?;
        for version in other_versions.iter().map(String::as_str).chain([VERSION]) {
            let mut archives = Map::new();
            for (platform, hashes, path) in &zips {
                let name = zip_name(version, platform);
                fs::copy(path, folder.join(&name))?;
                let archive = json!({ "url": name, "hashes": hashes });
                archives.insert(platform.to_string(), archive);
            }
            let listing = json!({ "archives": archives });
            write(&folder.join(format!("{version}.json")), &listing)?;
        }
        write(&folder.join("index.json"), &index(&folder)?)?;
    }
    Ok(())
}

fn index(folder: &Path) -> io::Result<Value> {
    let mut versions = Map::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if let Some(version) = name.strip_suffix(".json").filter(|it| *it != "index") {
            versions.insert(version.to_owned(), json!({}));
        }
    }
    versions.sort_keys();
    Ok(json!({ "versions": versions }))
}

fn write(path: &Path, json: &Value) -> io::Result<()> {
    fs::write(path, format!("{json:#}\n"))
}
