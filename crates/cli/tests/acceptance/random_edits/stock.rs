//! The images, networks and template that one VM's edits choose from.

use std::net::Ipv4Addr;

use opennebula_client::kind::{Image, Network};
use opennebula_client::{Id, ImageState, NetworkState, Result, Template};

use super::config::Kind;
use crate::rig::Cloud;

/// In MB, of every image but the one that boots.
pub const IMAGE_SIZE: u64 = 8;
/// How many of a network's addresses the server chooses from, and how many follow for `ip`.
const LEASED: u32 = 12;
const FIXED: u32 = 4;

/// Where a VM is to live.
pub struct Site<'a> {
    pub name: &'a str,
    pub bridge: &'a str,
    /// For each network, the first of 16 addresses.
    pub addresses: [Ipv4Addr; 2],
    /// The image that a real guest boots from.
    pub boot: Option<u32>,
    pub memory: u64,
}

#[derive(Clone)]
pub struct Stock {
    pub name: String,
    pub boot: Option<u32>,
    pub memory: u64,
    pub images: [u32; 2],
    pub persistent: [u32; 2],
    pub networks: [u32; 2],
    pub groups: [u32; 2],
    pub template: u32,
    addresses: [Ipv4Addr; 2],
}

impl Stock {
    pub fn make(cloud: &Cloud, site: &Site) -> Self {
        let name = format!("{}{}", cloud.prefix, site.name);
        let (client, parse) = (&cloud.client, |text: &str| {
            Template::from_text(text).unwrap()
        });
        let image = |label: &str, persistent: &str| {
            let text = format!(
                "NAME={name}-{label}\nTYPE=DATABLOCK\nSIZE={IMAGE_SIZE}\nDEV_PREFIX=vd\n\
                 PERSISTENT={persistent}"
            );
            keep(cloud, client.image_allocate(&parse(&text), Id::new(1)))
        };
        let network = |index: usize| {
            let (bridge, first) = (site.bridge, site.addresses[index]);
            let fixed = Ipv4Addr::from(first.to_bits() + LEASED);
            let text = format!(
                "NAME={name}-{index}\nVN_MAD=bridge\nBRIDGE=\"{bridge}\"\n\
                 AR=[TYPE=IP4,IP={first},SIZE={LEASED}]\nAR=[TYPE=IP4,IP={fixed},SIZE={FIXED}]"
            );
            keep(cloud, client.network_allocate(&parse(&text), None))
        };
        let group = |index: usize| {
            let text = format!("NAME={name}-{index}\nRULE=[PROTOCOL=ALL,RULE_TYPE=inbound]");
            keep(cloud, client.security_group_allocate(&parse(&text)))
        };
        let mut stock = Self {
            boot: site.boot,
            memory: site.memory,
            images: ["a", "b"].map(|label| image(label, "NO")),
            persistent: ["p", "q"].map(|label| image(label, "YES")),
            networks: [0, 1].map(network),
            groups: [0, 1].map(group),
            template: 0,
            addresses: site.addresses,
            name,
        };
        let mut text = format!("NAME={}\nCPU=0.1\nMEMORY={}\n", stock.name, site.memory);
        for kind in Kind::ALL {
            for source in stock.in_template(kind) {
                let pairs = match source {
                    Some(id) => format!("{}={id}", kind.source_key()),
                    None => format!("TYPE=fs,DEV_PREFIX=vd,SIZE={IMAGE_SIZE}"),
                };
                text += &format!("{}=[{pairs}]\n", kind.name());
            }
        }
        stock.template = keep(cloud, client.template_allocate(&parse(&text)));
        for id in stock.images.into_iter().chain(stock.persistent) {
            cloud.wait_until(Id::<Image>::new(id), |i| i.state() == ImageState::Ready);
        }
        for id in stock.networks {
            cloud.wait_until(Id::<Network>::new(id), |n| n.state() == NetworkState::Ready);
        }
        stock
    }

    /// The sources of the template's devices.
    pub fn in_template(&self, kind: Kind) -> Vec<Option<u32>> {
        match kind {
            Kind::Disk => {
                let images = self.boot.into_iter().chain([self.images[0]]);
                images.map(Some).chain([None]).collect()
            }
            Kind::Nic => vec![Some(self.networks[0])],
            Kind::Alias => Vec::new(),
        }
    }

    pub fn is_persistent(&self, kind: Kind, source: Option<u32>) -> bool {
        kind == Kind::Disk && source.is_some_and(|id| self.persistent.contains(&id))
    }

    /// The addresses that the server leases last, so that a block can count on them.
    pub fn fixed_addresses(&self, network: Option<u32>) -> impl Iterator<Item = Ipv4Addr> {
        let first = self.addresses[usize::from(network == Some(self.networks[1]))];
        (LEASED..LEASED + FIXED).map(move |offset| Ipv4Addr::from(first.to_bits() + offset))
    }
}

/// Makes an object that lasts as long as the test.
fn keep<K: opennebula_client::Kind>(
    cloud: &Cloud,
    call: impl Future<Output = Result<Id<K>>>,
) -> u32 {
    let id = cloud.call(call);
    cloud.made_by_hand(id);
    id.get()
}
