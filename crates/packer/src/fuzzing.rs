//! The way for fuzz targets to the private parsers. It is no part of the API.

use std::sync::LazyLock;

use crate::builder::{ImageBuilder, config::Config};
use crate::protocol::rpc::{Message, fields};
use crate::protocol::spec::{Member, members_of};
use crate::protocol::{Builder, config};
use crate::ssh;

/// Takes `input` for a message from Packer, for a configuration, for a key, and for a guest's listing.
pub fn input(input: &[u8]) {
    if let Ok(message) = Message::read(&mut &*input) {
        drop(message.to_bytes());
        prepare(&message.body["Configs"]);
    }
    prepare(&vec![rmpv::Value::from(input)].into());
    drop(ssh::key::parse(input));
    drop(ssh::shell::entries(input));
}

/// Each argument by itself, in HCL's form and in a message with a legacy template.
pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = members().iter().flat_map(|Member { name, .. }| {
        let value = serde_json::json!({"value": {"source_image": {"id": 1}, name: "{{uuid}}"}});
        let legacy = fields([(name.as_str(), "1".into())]);
        let mut message = vec![0x80];
        let body = fields([("Configs", vec![legacy].into())]);
        drop(rmpv::encode::write_value(&mut message, &body));
        [value.to_string().into_bytes(), message]
    });
    seeds.chain([b"dfolder\0xscript\0".to_vec()]).collect()
}

fn members() -> &'static [Member] {
    static MEMBERS: LazyLock<Vec<Member>> = LazyLock::new(members_of::<Config>);
    &MEMBERS
}

fn prepare(configs: &rmpv::Value) {
    // An invented path could be that of a device or a pipe.
    let names_file = format!("{configs}").contains("_file")
        || (configs[0].as_slice()).is_some_and(|it| String::from_utf8_lossy(it).contains("_file"));
    if let Ok((config, _)) = config::decode(configs, members())
        && !names_file
    {
        drop(ImageBuilder::prepare(config));
    }
}
