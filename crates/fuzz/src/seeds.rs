//! Inputs to start from, taken from the recordings and the saved states.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use quick_xml::escape::escape;
use serde_json::{Value, json};

use crate::PLUGIN;

type Seeds = io::Result<Vec<Vec<u8>>>;

/// How many calls a seed for the sandbox has.
const STORY: usize = 12;
/// Base64 for the sandbox's `oneadmin:opennebula`.
const BASIC: &str = "b25lYWRtaW46b3Blbm5lYnVsYQ==";

fn files(folder: &str) -> io::Result<BTreeSet<PathBuf>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    fs::read_dir(folder)?.map(|it| Ok(it?.path())).collect()
}

/// The exchanges in each recording.
fn recordings() -> io::Result<Vec<Vec<Value>>> {
    let read = |file| {
        let text = fs::read_to_string(file)?;
        let lines = text.lines().map(serde_json::from_str::<Value>);
        let mut lines = lines.collect::<Result<Vec<_>, _>>()?;
        lines.retain(|line| line.get("reply").is_some());
        Ok(lines)
    };
    let files = files("../sandbox/tests/recordings")?;
    files.into_iter().map(read).collect()
}

/// The type and attributes of the first resources of each saved state.
fn states() -> io::Result<Vec<(String, Value)>> {
    let mut states = Vec::new();
    for writer in files("../cli/tests/acceptance/switching/states")? {
        for file in files(&writer.to_string_lossy())? {
            let saved: Value = serde_json::from_slice(&fs::read(file)?)?;
            let resources = saved["state"]["resources"].as_array().into_iter().flatten();
            states.extend(resources.filter_map(|resource| {
                let attributes = resource["instances"][0]["attributes"].clone();
                Some((resource["type"].as_str()?.to_owned(), attributes))
            }));
        }
    }
    Ok(states)
}

fn distinct(seeds: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Seeds {
    let seeds = BTreeSet::from_iter(seeds.into_iter().map(Into::into));
    Ok(Vec::from_iter(seeds))
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

pub fn replies() -> Seeds {
    let mut seeds = Vec::new();
    for line in recordings()?.concat() {
        let reply = &line["reply"];
        if let Some(text) = reply[1].as_str() {
            let is_success = u8::from(reply[0] == true);
            seeds.push(text.to_owned());
            seeds.push(format!(
                "<methodResponse><params><param><value><array><data>\
                 <value><boolean>{is_success}</boolean></value><value><string>{}</string></value>\
                 <value><i4>{}</i4></value></data></array></value></param></params></methodResponse>",
                escape(text.get(..500).unwrap_or(text)),
                reply[2],
            ));
        } else if let Some(body) = reply.pointer("/DOCUMENT/TEMPLATE/BODY") {
            seeds.push(format!(
                "<DOCUMENT><ID>0</ID><TYPE>100</TYPE>\
                 <TEMPLATE><BODY><![CDATA[{body}]]></BODY></TEMPLATE></DOCUMENT>"
            ));
        }
    }
    distinct(seeds)
}

pub fn templates() -> Seeds {
    let lines = recordings()?.concat();
    let texts = lines.iter().flat_map(|line| strings(&line["params"]));
    distinct(texts.filter(|text| text.contains(['=', '<'])))
}

pub fn requests() -> Seeds {
    let request = |line: &Value| match line["http"].as_str().zip(line["path"].as_str()) {
        Some((method, path)) => {
            let head = format!("{method} {path} HTTP/1.1\r\nAuthorization: Basic {BASIC}");
            format!("{head}\r\n\r\n{}", line["body"])
        }
        None => json!([line["call"], line["params"]]).to_string(),
    };
    let call = "<methodCall><methodName>one.vm.allocate</methodName><params>\
        <param><value>oneadmin:opennebula</value></param>\
        <param><value><string>CPU=1\nMEMORY=&#56;</string></value></param>\
        <param><value><boolean>0</boolean></value></param>\
        <param><value><array><data><value><i4>1</i4></value></data></array></value></param>\
        </params></methodCall>";
    let mut seeds = vec![format!(
        "POST /RPC2 HTTP/1.1\r\nContent-Length: {}\r\n\r\n{call}",
        call.len()
    )];
    for lines in recordings()? {
        // A recording begins by making what its later calls name.
        let requests = Vec::from_iter(lines.iter().map(request));
        let opening = requests.iter().take(STORY / 2);
        let story = |calls: &[String]| Vec::from_iter(opening.clone().chain(calls).cloned());
        seeds.extend(requests.chunks(STORY / 2).map(|it| story(it).join("\0")));
    }
    distinct(seeds)
}

pub fn values() -> Seeds {
    let mut seeds = Vec::new();
    for (kind, attributes) in states()? {
        let choice = (0..).zip(PLUGIN.resource_names()).find(|it| it.1 == kind);
        let json = attributes.to_string().into_bytes();
        let packed = tfplugin::fuzzing::packed_state(&PLUGIN, &kind, &json);
        for bytes in [Some(json), packed].into_iter().flatten() {
            seeds.extend(choice.map(|(choice, _)| [&[choice], &bytes[..]].concat()));
        }
    }
    distinct(seeds)
}

pub fn text() -> Seeds {
    let (states, lines) = (states()?, recordings()?.concat());
    let arguments = states
        .iter()
        .flat_map(|(_, attributes)| strings(attributes));
    let files = [
        "\u{FEFF}ann:pass:word\r\n",
        "~> 1.4, != 1.4.1",
        "provider \"registry.terraform.io/opennebula/opennebula\" {\n  version = \"1.5.0\"\n}\n",
        "provider_installation {\n  direct {}\n}\n",
        "echo $HOME ${X} $NIC[IP, NETWORK=\"lan\"]",
    ];
    let bodies = lines.iter().filter_map(|line| line.get("body"));
    let texts = arguments.chain(files).map(str::to_owned);
    distinct(texts.chain(bodies.map(Value::to_string)))
}
