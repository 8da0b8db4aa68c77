//! A container image of one static program, as an OCI archive. The same files always give the same bytes.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// By custom, the user of images that have none.
const USER: &str = "65532:65532";

/// The image's certificate authorities, in PEM.
const AUTHORITIES: &str = "authorities.pem";

type File = (String, Vec<u8>, u32);

/// `name` has a tag.
pub fn archive(
    name: &str,
    architecture: &str,
    program: &[u8],
    license: &[u8],
    authorities: &[u8],
) -> Result<Vec<u8>> {
    let layer = tar(&[
        ("LICENSE".to_owned(), license.into(), 0o644),
        (AUTHORITIES.to_owned(), authorities.into(), 0o644),
        ("manager".to_owned(), program.into(), 0o755),
    ])?;
    let mut compressed = GzEncoder::new(Vec::new(), Compression::default());
    compressed.write_all(&layer)?;

    let mut files = Vec::new();
    let mut add_blob = |kind: &str, content: Vec<u8>| {
        let (hash, size) = (Sha256::digest(&content), content.len());
        files.push((format!("blobs/sha256/{hash:x}"), content, 0o644));
        json!({"mediaType": media_type(kind), "digest": format!("sha256:{hash:x}"), "size": size})
    };
    let config = json!({
        "os": "linux",
        "architecture": architecture,
        "config": {
            "User": USER,
            "Entrypoint": ["/manager"],
            "Env": [format!("SSL_CERT_FILE=/{AUTHORITIES}")],
        },
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{:x}", Sha256::digest(&layer))]},
    });
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": media_type("manifest.v1+json"),
        "config": add_blob("config.v1+json", bytes(&config)),
        "layers": [add_blob("layer.v1.tar+gzip", compressed.finish()?)],
    });
    let mut entry = add_blob("manifest.v1+json", bytes(&manifest));
    entry["platform"] = json!({"os": "linux", "architecture": architecture});
    // containerd names what it imports by the first, and Podman by the second.
    entry["annotations"] =
        json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name});
    let index = json!({"schemaVersion": 2, "manifests": [entry]});
    let layout = json!({"imageLayoutVersion": "1.0.0"});
    files.push(("index.json".to_owned(), bytes(&index), 0o644));
    files.push(("oci-layout".to_owned(), bytes(&layout), 0o644));
    tar(&files)
}

fn media_type(kind: &str) -> String {
    format!("application/vnd.oci.image.{kind}")
}

fn bytes(value: &Value) -> Vec<u8> {
    value.to_string().into_bytes()
}

fn tar(files: &[File]) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content, mode) in files {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(content.len() as u64);
        header.set_mode(*mode);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, path, &content[..])?;
    }
    Ok(archive.into_inner()?)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::Read;

    use super::*;

    fn unpack(archive: impl Read) -> Result<BTreeMap<String, (Vec<u8>, u32)>> {
        let mut files = BTreeMap::new();
        for entry in tar::Archive::new(archive).entries()? {
            let (mut entry, mut content) = (entry?, Vec::new());
            entry.read_to_end(&mut content)?;
            files.insert(
                entry.path()?.display().to_string(),
                (content, entry.header().mode()?),
            );
        }
        Ok(files)
    }

    #[test]
    fn the_index_leads_by_digests_to_an_executable_program() -> Result<()> {
        let image = archive("localhost/a:v1", "arm64", b"program", b"license", b"roots")?;
        let files = unpack(&image[..])?;
        let follow = |descriptor: &Value| {
            let hash = descriptor["digest"]
                .as_str()
                .unwrap()
                .strip_prefix("sha256:")
                .unwrap();
            let (blob, _) = &files[&format!("blobs/sha256/{hash}")];
            assert_eq!(format!("{:x}", Sha256::digest(blob)), hash);
            assert_eq!(descriptor["size"], blob.len());
            &blob[..]
        };
        let index: Value = serde_json::from_slice(&files["index.json"].0)?;
        let manifest: Value = serde_json::from_slice(follow(&index["manifests"][0]))?;
        let config: Value = serde_json::from_slice(follow(&manifest["config"]))?;
        assert_eq!(config["architecture"], "arm64");
        let layer = unpack(flate2::read::GzDecoder::new(follow(&manifest["layers"][0])))?;
        assert_eq!(layer["manager"], (b"program".to_vec(), 0o755));
        let variable = config["config"]["Env"][0].as_str().unwrap();
        let path = variable.strip_prefix("SSL_CERT_FILE=/").unwrap();
        assert_eq!(layer[path], (b"roots".to_vec(), 0o644));
        Ok(())
    }
}
