//! The small Linux guest that the acceptance tests in `guests::` boot on a real hypervisor.

mod disk;
mod initramfs;
mod kernel;
mod tools;

use std::fs;
use std::net::Ipv4Addr;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use self::kernel::Kernel;
use crate::cargo;
use crate::process::Run;

const IMAGE: &str = "guest.qcow2";
const KEY: &str = "key";

/// With the scripts, what the image is made by. A change to any of them makes a new one.
const RECIPE: [&str; 3] = [
    include_str!("disk.rs"),
    include_str!("initramfs.rs"),
    include_str!("kernel.rs"),
];

#[derive(clap::Args)]
#[command(next_help_heading = "Guests")]
pub struct Options {
    /// Where to put the guest's image, for the front-end to read at the same path
    #[arg(long, value_name = "PATH", default_value = "/var/tmp")]
    image_folder: PathBuf,
    /// The bridge that the guests are put on, which this machine must have an address on
    #[arg(long, value_name = "NAME", default_value = "br0")]
    bridge: String,
    /// The bridge's subnet. Guests get addresses from the 16th on
    #[arg(long, value_name = "CIDR", default_value = "198.51.100.0/24", value_parser = subnet)]
    subnet: String,
}

/// `cargo xtask guest`.
pub fn run(options: &Options) -> Result<()> {
    for (name, value) in prepare(options)? {
        println!("export {name}='{}'", value.replace('\'', r"'\''"));
    }
    Ok(())
}

/// Puts the image in place, and returns the variables that the tests need.
pub fn prepare(options: &Options) -> Result<Vec<(&'static str, String)>> {
    let built = built()?;
    let image = publish(&built.join(IMAGE), &options.image_folder)?;
    let key = built.join(KEY);
    Ok(vec![
        ("ACCEPTANCE_GUEST_IMAGE", image.display().to_string()),
        ("ACCEPTANCE_GUEST_KEY", key.display().to_string()),
        ("ACCEPTANCE_GUEST_BRIDGE", options.bridge.clone()),
        ("ACCEPTANCE_GUEST_SUBNET", options.subnet.clone()),
    ])
}

/// The folder with the image and the key that it lets in.
fn built() -> Result<PathBuf> {
    let cache = cargo::target_folder()?.join("guest");
    let scripts = initramfs::SCRIPTS.map(|(_, text)| text);
    let folder = cache.join(digest((RECIPE.concat() + &scripts.concat()).as_bytes()));
    if folder.is_dir() {
        return Ok(folder);
    }
    tools::check()?;
    eprintln!("Building the guest's image");
    fs::create_dir_all(&cache)?;
    let kernel = Kernel::obtain(&cache)?;
    let scratch = TempDir::new_in(&cache)?;
    let result = scratch.path().join("result");
    fs::create_dir(&result)?;

    let key = result.join(KEY);
    (tools::command("ssh-keygen")?.args(["-q", "-t", "ed25519", "-N", "", "-C", "guest", "-f"]))
        .arg(&key)
        .run()?;
    let initramfs = initramfs::build(scratch.path(), &kernel, &key.with_extension("pub"))?;
    disk::build(
        scratch.path(),
        &kernel.image()?,
        &initramfs,
        &result.join(IMAGE),
    )?;
    fs::rename(result, &folder)?;
    Ok(folder)
}

/// Named by its content, since each checkout's image lets another key in.
fn publish(image: &Path, folder: &Path) -> Result<PathBuf> {
    let name = format!("acceptance-guest-{}.qcow2", digest(&fs::read(image)?));
    let path = path::absolute(folder.join(name))?;
    if !path.is_file() {
        let scratch = TempDir::new_in(folder)
            .with_context(|| format!("cannot put the image in {}", folder.display()))?;
        let copy = scratch.path().join(IMAGE);
        fs::copy(image, &copy)?;
        Command::new("chmod").arg("644").arg(&copy).run()?;
        fs::rename(copy, &path)?;
    }
    Ok(path)
}

fn digest(bytes: &[u8]) -> String {
    let digest = Sha256::digest(bytes);
    digest[..6]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn subnet(text: &str) -> Result<String, &'static str> {
    let is_usable = |(network, length): (&str, &str)| {
        let (network, length) = (network.parse::<Ipv4Addr>().ok()?, length.parse().ok()?);
        let is_network = |length: u32| network.to_bits() << length == 0;
        if (8..=26).contains(&length) && is_network(length) {
            Some(text.to_owned())
        } else {
            None
        }
    };
    (text.split_once('/').and_then(is_usable))
        .ok_or("give an IPv4 network from /8 to /26, such as 198.51.100.0/24")
}

#[cfg(test)]
mod tests {
    use super::subnet;

    #[test]
    fn a_subnet_is_a_network_with_room_for_guests() {
        assert!(subnet("198.51.100.64/26").is_ok());
        for bad in [
            "198.51.100.0",
            "198.51.100.1/24",
            "198.51.100.0/32",
            "::/24",
        ] {
            assert!(subnet(bad).is_err(), "{bad}");
        }
    }
}
