//! Users' text stays text, all the way to the server: it arrives whole, or the plan refuses it.

use std::collections::BTreeSet;

use opennebula_client::kind::{ServiceTemplate, Vm, VmTemplate};
use opennebula_client::{Attribute, Template};
use serde_json::{Map, Value, json};

use crate::rig::Case;

const SAMPLES: usize = 16;
/// What could close a value, a vector or an element, and open another.
const PIECES: [&str; 26] = [
    "\"",
    "\\",
    "\\\"",
    "'",
    "\n",
    "\t",
    " ",
    "]",
    "[",
    ",",
    "=",
    "#",
    "<",
    ">",
    "&",
    "&amp;",
    "]]>",
    "<![CDATA[",
    "</TEMPLATE>",
    "<EVIL>1</EVIL>",
    "\"\nEVIL=\"1",
    "\"]\nEVIL=[A=\"1",
    "\", \"evil\": \"",
    "\r",
    "żółć",
    "x",
];

/// Where a text can go: the resource's type, and its arguments with the text in one place.
type Place = (&'static str, fn(&str) -> Value);

const PLACES: [Place; 7] = [
    ("template", |text| json!({ "name": format!("acc-{text}") })),
    ("template", |text| json!({ "tags": { "TEXT": text } })),
    ("template", |text| json!({ "context": { "TEXT": text } })),
    ("template", |text| {
        let section = json!({ "name": "SECTION", "elements": { "TEXT": text } });
        json!({ "template_section": [section] })
    }),
    (
        "virtual_machine",
        |text| json!({ "tags": { "TEXT": text } }),
    ),
    (
        "virtual_machine",
        |text| json!({ "context": { "TEXT": text } }),
    ),
    ("service_template", |text| {
        let roles = json!([{ "name": "web", "vm_template": 0 }]);
        let body = json!({ "name": "acc-flow", "description": text, "roles": roles });
        json!({ "template": body.to_string() })
    }),
];

/// Every path and value in a template.
fn pairs(template: &Template) -> Vec<(String, String)> {
    let of = |attribute: &Attribute| match attribute {
        Attribute::Single(key, value) => vec![(key.clone(), value.clone())],
        Attribute::Vector(vector) => (vector.iter())
            .map(|(key, value)| (format!("{}/{key}", vector.name()), value.to_owned()))
            .collect(),
    };
    template.iter().flat_map(of).collect()
}

/// The paths of all that the server holds for a resource, and the text where it should be.
fn held(case: &Case, kind: &str, address: &str) -> (BTreeSet<String>, String) {
    let (name, pairs) = match kind {
        "template" => {
            let template = case.object::<VmTemplate>(address);
            (template.name, pairs(&template.template))
        }
        "virtual_machine" => {
            let vm = case.object::<Vm>(address);
            let mut pairs = [pairs(&vm.template), pairs(vm.user_template())].concat();
            // A busy scheduler can deploy a VM twice, and notes that the second try failed.
            pairs.retain(|(path, text)| path != "ERROR" || !text.contains("[deploy]"));
            (vm.name, pairs)
        }
        _ => {
            let body = case.object::<ServiceTemplate>(address).flow_body().unwrap();
            let paths = body.as_object().unwrap().keys().cloned().collect();
            return (paths, body["description"].as_str().unwrap().to_owned());
        }
    };
    let text = pairs.iter().find(|(path, _)| path.ends_with("TEXT"));
    let text = text.map_or(name.replace(&case.cloud.prefix, ""), |it| it.1.clone());
    (pairs.into_iter().map(|(path, _)| path).collect(), text)
}

/// The server makes line ends LF, and version 7.4 trims.
fn plain(text: &str) -> String {
    text.trim().replace("\r\n", "\n").replace('\r', "\n")
}

fn config(texts: &[String], refused: &BTreeSet<String>) -> String {
    let mut resources = Map::new();
    for (place, (kind, arguments)) in PLACES.iter().enumerate() {
        for (number, text) in texts.iter().enumerate() {
            let (kind, name) = (format!("opennebula_{kind}"), format!("t{place}_{number}"));
            let mut all = json!({ "name": format!("acc-{name}") });
            if kind != "opennebula_service_template" {
                (all["cpu"], all["memory"]) = (0.01.into(), 8.into());
            }
            (all.as_object_mut().unwrap()).append(arguments(text).as_object_mut().unwrap());
            if !refused.contains(&format!("{kind}.{name}")) {
                resources.entry(kind).or_insert(json!({}))[name] = all;
            }
        }
    }
    json!({ "resource": resources }).to_string()
}

#[test]
fn hostile_text_arrives_whole_and_alone_or_is_refused_at_plan() {
    let case = Case::new();
    case.forgo_round_trips();
    let mut random = fastrand::Rng::with_seed(6);
    let mut refused = BTreeSet::new();
    // Created with one text, then updated to another.
    for _ in 0..2 {
        let mut hostile = |number: usize| {
            let pieces = (0..random.usize(1..4)).map(|_| PIECES[random.usize(..PIECES.len())]);
            format!("{number}{}", String::from_iter(pieces))
        };
        // The first is harmless, and shows what belongs on the server.
        let texts = ["plain".to_owned()].into_iter();
        let texts = Vec::from_iter(texts.chain((1..SAMPLES).map(&mut hostile)));
        refused.clear();
        // Errors of validation hide those of the plan.
        for _ in 0..2 {
            case.configure(&config(&texts, &refused));
            let errors = case.run(&["plan"]).errors();
            refused.extend(errors.iter().map(|it| it.split(':').next().unwrap().into()));
        }
        case.apply(&config(&texts, &refused));

        for (place, (kind, _)) in PLACES.iter().enumerate() {
            let address = |number| format!("opennebula_{kind}.t{place}_{number}");
            let (expected, _) = held(&case, kind, &address(0));
            let accepted = (0..SAMPLES).filter(|number| !refused.contains(&address(*number)));
            let accepted = Vec::from_iter(accepted);
            // Names admit few of the pieces.
            assert!(
                accepted.len() > if place == 0 { 0 } else { SAMPLES / 2 },
                "{refused:?}"
            );
            for number in accepted {
                let (paths, text) = held(&case, kind, &address(number));
                assert_eq!((&paths, plain(&text)), (&expected, plain(&texts[number])));
            }
        }
    }
}
