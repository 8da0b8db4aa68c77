//! Another machine on the guests' bridge. A firewall does not filter what the host itself sends.

use std::net::Ipv4Addr;
use std::process::Command;
use std::thread;

use super::Guests;

/// A network namespace with one port on the bridge, which needs `ip` and CAP_NET_ADMIN.
pub struct Probe {
    name: String,
}

impl Probe {
    /// It takes the last of the test's addresses.
    pub fn new(guests: &Guests) -> Self {
        let address = guests.address(Guests::ADDRESSES - 1);
        let (_, length) = guests.subnet.split_once('/').unwrap();
        let probe = Self {
            name: format!("probe{:08x}", fastrand::u32(..)),
        };
        let (name, bridge) = (&probe.name, &guests.bridge);
        for line in [
            format!("netns add {name}"),
            format!("link add {name} type veth peer name eth0 netns {name}"),
            format!("link set {name} master {bridge} up"),
            format!("-n {name} address add {address}/{length} dev eth0"),
            format!("-n {name} link set eth0 up"),
        ] {
            let output = Command::new("ip")
                .args(line.split(' '))
                .output()
                .expect("cannot run ip");
            assert!(output.status.success(), "ip {line}: {output:?}");
        }
        probe
    }

    /// Those of `ports` that each address accepts a connection on. All are tried at once.
    pub fn open_ports(&self, addresses: &[Ipv4Addr], ports: &[u16]) -> Vec<Vec<u16>> {
        thread::scope(|scope| {
            let start = |&address| {
                Vec::from_iter(
                    ports
                        .iter()
                        .map(|&port| (port, scope.spawn(move || self.connects(address, port)))),
                )
            };
            let tries = Vec::from_iter(addresses.iter().map(start));
            let open = |tries: Vec<(u16, thread::ScopedJoinHandle<bool>)>| {
                let outcomes = tries
                    .into_iter()
                    .map(|(port, connects)| (port, connects.join().unwrap()));
                outcomes
                    .filter(|(_, is_open)| *is_open)
                    .map(|(port, _)| port)
                    .collect()
            };
            tries.into_iter().map(open).collect()
        })
    }

    fn connects(&self, address: Ipv4Addr, port: u16) -> bool {
        // With `-e` it ends once it is connected. The wait is too short for a second try.
        let line = format!(
            "netns exec {} busybox nc -w 1 {address} {port} -e true",
            self.name
        );
        Command::new("ip")
            .args(line.split(' '))
            .output()
            .unwrap()
            .status
            .success()
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        // Its port goes with it.
        let _ = Command::new("ip")
            .args(["netns", "delete", &self.name])
            .status();
    }
}
