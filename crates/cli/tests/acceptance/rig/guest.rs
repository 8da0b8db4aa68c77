//! Looking into the real guests that `cargo xtask test --live --guests` makes an image for.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, thread};

/// How long an emulated guest on a busy host may take to boot.
const PATIENCE: Duration = Duration::from_secs(240);
const PAUSE: Duration = Duration::from_millis(250);

/// At 1 MiB, which the boot disk leaves unused and the smallest data disk has.
const STAMP_SECTOR: u32 = 2048;
const STAMP_MARK: &str = "stamp:";

/// The first address of each block that a running test has.
static TAKEN: Mutex<BTreeSet<Ipv4Addr>> = Mutex::new(BTreeSet::new());

/// What a test needs to make guests. Make it before the `Case`, so that it outlives the VMs.
pub struct Guests {
    /// The path of a bootable qcow2 image.
    pub image: String,
    pub bridge: String,
    /// As in `198.51.100.0/24`.
    pub subnet: String,
    first: Ipv4Addr,
}

impl Guests {
    /// How many addresses each test has to itself, since all share one bridge.
    pub const ADDRESSES: u32 = 16;

    pub fn from_env() -> Self {
        let (image, bridge, subnet) = (setting("IMAGE"), setting("BRIDGE"), setting("SUBNET"));
        let (network, length) = subnet.split_once('/').unwrap();
        let network = network.parse::<Ipv4Addr>().unwrap().to_bits();
        let count = (1 << (32 - length.parse::<u32>().unwrap())) / Self::ADDRESSES;
        // The first block has the host's address, and the last the broadcast address.
        let blocks = (1..count - 1).map(|block| Ipv4Addr::from(network + block * Self::ADDRESSES));
        let first = loop {
            match (blocks.clone()).find(|first| TAKEN.lock().unwrap().insert(*first)) {
                Some(first) => break first,
                None => thread::sleep(PAUSE),
            }
        };
        Self {
            image,
            bridge,
            subnet,
            first,
        }
    }

    /// One of this test's consecutive addresses, counting from 0.
    pub fn address(&self, index: u32) -> Ipv4Addr {
        let (count, subnet) = (Self::ADDRESSES, &self.subnet);
        assert!(index < count, "a test has only {count} of {subnet}");
        Ipv4Addr::from(self.first.to_bits() + index)
    }
}

impl Drop for Guests {
    fn drop(&mut self) {
        // A failed test may have left a guest running.
        if !thread::panicking() {
            TAKEN.lock().unwrap().remove(&self.first);
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct GuestDisk {
    /// The guest's name for it, such as `vdb`, which need not be OpenNebula's TARGET.
    pub device: String,
    pub size_mb: u64,
    pub stamp: Option<String>,
}

/// A guest, as reached through one of its addresses.
pub struct Guest {
    pub address: Ipv4Addr,
}

impl Guest {
    pub fn at(address: Ipv4Addr) -> Self {
        Self { address }
    }

    /// Whether a NIC on the bridge has this address now. It takes two seconds to say no.
    ///
    /// This asks by ARP, past the host's cache and any security group, and so needs CAP_NET_RAW.
    #[track_caller]
    pub fn answers(address: Ipv4Addr) -> bool {
        let output = Command::new("busybox")
            .args(["arping", "-f", "-w", "2", "-I", &setting("BRIDGE")])
            .arg(address.to_string())
            .output()
            .expect("cannot run busybox");
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(complaint.is_empty(), "{complaint}");
        output.status.success()
    }

    /// Waits until it has booted and lets the test in.
    #[track_caller]
    pub fn wait_until_up(&self) {
        self.wait_until("to let the test in", |guest| {
            // Far cheaper than a failed login.
            let port = (guest.address, 22).into();
            TcpStream::connect_timeout(&port, Duration::from_secs(1)).is_ok()
                && guest.try_run("true").is_ok()
        });
    }

    /// Waits for a condition, since a guest learns of a change a moment after OpenNebula reports it.
    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !condition(self) {
            let address = self.address;
            assert!(
                start.elapsed() < PATIENCE,
                "waited in vain for {address} {what}"
            );
            thread::sleep(PAUSE);
        }
    }

    /// Runs a shell command as root, which must succeed. The output lacks its last line break.
    #[track_caller]
    pub fn run(&self, command: &str) -> String {
        match self.try_run(command) {
            Ok(output) => output,
            Err(reason) => panic!("`{command}` on {}: {reason}", self.address),
        }
    }

    /// Runs a shell command as root, and returns its output or why it failed.
    pub fn try_run(&self, command: &str) -> Result<String, String> {
        let options = [
            "BatchMode=yes",
            "IdentitiesOnly=yes",
            "StrictHostKeyChecking=no",
            "UserKnownHostsFile=/dev/null",
            "LogLevel=ERROR",
            "ConnectTimeout=30",
            "ServerAliveInterval=10",
        ];
        let output = Command::new("ssh")
            .args(["-F", "none", "-i", &setting("KEY")])
            .args(options.iter().flat_map(|option| ["-o", option]))
            .args([&format!("root@{}", self.address), command])
            .output()
            .expect("cannot run ssh");
        let [said, complaint] =
            [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
        match output.status.success() {
            true => Ok(said.strip_suffix('\n').unwrap_or(&said).to_owned()),
            false => Err(format!("{}: {complaint}", output.status)),
        }
    }

    /// Every disk but CDs, by name, with the stamp that is on the disk itself and not in a cache.
    #[track_caller]
    pub fn disks(&self) -> Vec<GuestDisk> {
        let listing = self.run(&format!(
            r#"set -o pipefail; cd /sys/block
            for disk in [sv]d*; do
                read -r sectors <$disk/size || exit
                text=$(dd if=/dev/$disk iflag=direct skip={STAMP_SECTOR} count=1 status=none |
                    tr -d '\0\n') || exit
                echo "$disk $sectors $text"
            done"#
        ));
        let disk = |line: &str| {
            let [device, sectors, text] = Vec::from_iter(line.splitn(3, ' '))[..] else {
                panic!("this is no disk: {line}");
            };
            GuestDisk {
                device: device.to_owned(),
                size_mb: sectors.parse::<u64>().unwrap() / 2048,
                stamp: text.strip_prefix(STAMP_MARK).map(str::to_owned),
            }
        };
        listing.lines().map(disk).collect()
    }

    /// Writes one short line on a disk such as `vdb`, by which [`Guest::disks`] knows it again.
    #[track_caller]
    pub fn stamp(&self, device: &str, text: &str) {
        let stamp = format!("{STAMP_MARK}{text}");
        assert!(
            stamp.len() <= 512 && !stamp.contains('\n'),
            "no stamp can be {text:?}"
        );
        let (stamp, path) = (quoted(&stamp), quoted(&format!("/dev/{device}")));
        self.run(&format!(
            "test -b {path} && printf %s {stamp} |
            dd of={path} seek={STAMP_SECTOR} iflag=fullblock conv=sync,notrunc,fsync status=none"
        ));
    }

    /// Runs a command in the file system of the boot disk, which is mounted only meanwhile.
    #[track_caller]
    pub fn on_boot_disk(&self, command: &str) -> String {
        self.run(&format!(
            "mkdir -p /boot && mount -t vfat /dev/vda1 /boot && (cd /boot && {command}); status=$?; umount /boot; sync; exit $status"
        ))
    }

    /// Each NIC's MAC, with its IPv4 addresses in order.
    #[track_caller]
    pub fn addresses(&self) -> BTreeMap<String, Vec<Ipv4Addr>> {
        let listing = self.run("ip address");
        let nics = listing.split("link/ether ").skip(1).map(|nic| {
            let inets = nic
                .lines()
                .filter_map(|line| line.trim().strip_prefix("inet "));
            let addresses = inets.map(|inet| inet.split('/').next().unwrap().parse().unwrap());
            let mac = nic.split(' ').next().unwrap().to_owned();
            (mac, Vec::from_iter(BTreeSet::from_iter(addresses)))
        });
        nics.collect()
    }

    /// Differs after each boot.
    #[track_caller]
    pub fn boot_id(&self) -> String {
        self.run("cat /proc/sys/kernel/random/boot_id")
    }

    /// The CPUs that are plugged in, online or not.
    #[track_caller]
    pub fn cpus(&self) -> usize {
        (self.run("ls -d /sys/devices/system/cpu/cpu[0-9]*").lines()).count()
    }

    /// The memory that the kernel manages: less than the VM's by the kernel's own, and any balloon.
    #[track_caller]
    pub fn memory_mb(&self) -> u64 {
        let kb = self.run("awk '/^MemTotal/ { print $2 }' /proc/meminfo");
        kb.parse::<u64>().unwrap() / 1024
    }

    /// Makes it deaf to PCI plugs and unplugs until it boots again. SCSI disks are not asked for.
    #[track_caller]
    pub fn ignore_unplugs(&self) {
        self.run("echo mask >/sys/firmware/acpi/interrupts/gpe01");
    }

    /// A file such as `context.sh`, from the context CD that is in the drive now.
    #[track_caller]
    pub fn context_file(&self, name: &str) -> String {
        self.run(&format!("read-context {}", quoted(name)))
    }
}

#[track_caller]
fn setting(name: &str) -> String {
    let name = format!("ACCEPTANCE_GUEST_{name}");
    match env::var(&name) {
        Ok(value) if env::var("ACCEPTANCE_LIVE").is_ok_and(|live| live == "1") => value,
        _ => panic!(
            "this test boots real guests, and needs {name} and ACCEPTANCE_LIVE=1: \
             run it with `cargo xtask test --live --guests`"
        ),
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
