//! The zones that a cloud lists: its own, and any that a test adds.

use super::FIRST_FREE_ID;
use crate::Version;
use crate::cloud::{Cloud, Failure, Kind, Meta, Methods, Names, Object, Pool, Right, View, stored};
use crate::template::Template;
use crate::xml::Xml;

#[derive(Clone)]
pub struct Zone {
    meta: Meta,
}

stored!(Zone, Kind::Zone, platform.zones);

impl Object for Zone {
    const NAMES: Names = Names::Unique;

    fn write(&self, _: &View, xml: &mut Xml) {
        xml.text("ID", self.meta.id)
            .text("NAME", &self.meta.name)
            .text("STATE", 0);
        self.meta.template.write(xml, "TEMPLATE");
        xml.text("SERVER_POOL", "");
    }
}

/// As on a real server, the endpoint is the stock one and not the address that the client used.
pub fn built_in(version: Version) -> Pool<Zone> {
    let mut template = Template::from_iter([("ENDPOINT", "http://localhost:2633/RPC2")]);
    if version >= Version::V7_4 {
        template.set("ENDPOINT_GRPC", "localhost:2634");
    }
    Pool::new(
        [Zone {
            meta: Meta::unowned("OpenNebula", template),
        }],
        FIRST_FREE_ID,
    )
}

pub fn add_zone(cloud: &mut Cloud, name: &str, endpoint: &str, flow_endpoint: &str) {
    let template = [("ENDPOINT", endpoint), ("ONEFLOW_ENDPOINT", flow_endpoint)];
    let meta = Meta::unowned(name, Template::from_iter(template));
    cloud.platform.zones.add(Zone { meta });
}

pub fn register(methods: &mut Methods) {
    methods.unowned::<Zone>();
    methods.verb::<Zone>("allocate", |_, _| {
        Err(Failure::allocate(
            Kind::Zone,
            "New zones can only be created at federation master",
        ))
    });
    methods.verb::<Zone>("delete", |cloud, call| {
        super::delete::<Zone>(cloud, call, Right::Admin, |_, _| {
            Some("System Zones (ID < 100) cannot be deleted.".into())
        })
    });
    methods.verb::<Zone>("raftstatus", |cloud, call| {
        cloud.authorize::<Zone>(call.session, Right::Admin, 0)?;
        let solo = [
            ("SERVER_ID", -1),
            ("STATE", 0),
            ("TERM", 0),
            ("VOTEDFOR", -1),
            ("COMMIT", 0),
            ("LOG_INDEX", -1),
            ("LOG_TERM", -1),
            ("FEDLOG_INDEX", -1),
        ];
        Ok(Xml::document("RAFT", |xml| {
            solo.iter()
                .for_each(|(name, value)| _ = xml.text(name, value))
        })
        .into())
    });
}
