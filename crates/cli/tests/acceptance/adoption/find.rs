//! The commands `find` and `completions`.

use opennebula_client::kind::VmTemplate;
use serde_json::json;

use super::Run;
use crate::rig::Case;

#[test]
fn find_agrees_with_the_data_source() {
    let case = Case::new();
    let [small, large] = [("small", 64), ("large", 512)].map(|(name, memory)| {
        let template = format!(
            "NAME=\"{}\"\nMEMORY={memory}\nAPP=\"{}\"",
            case.name(name),
            case.name("shop")
        );
        case.cloud.allocate::<VmTemplate>(json!([template]))
    });
    let tag = format!("app={}", case.name("shop"));
    let find = |more: &[&str]| {
        Run::new(
            &case.cloud,
            &[&["find", "template", "--tags", &tag], more].concat(),
        )
    };
    let lookup = |more: &str| {
        format!(
            "data \"opennebula_template\" \"t\" {{\n tags = {{ app = \"acc-shop\" }}\n {more}\n}}\n"
        )
    };

    let one = find(&["--memory", "64"]).exits_with(0);
    assert!(
        one.stdout
            .starts_with(&format!("ID {small}: {:?}", case.name("small")))
    );
    let all = find(&["--all"]).exits_with(0);
    assert_eq!(all.stdout.lines().count(), 2);

    let several = find(&["--json"]).exits_with(4).json();
    assert_eq!(several["matches"].as_array().unwrap().len(), 2);
    case.plan_fails(&lookup(""))
        .assert_error(&[several["error"].as_str().unwrap(), "memory = 64"]);
    let none = find(&["--name", &case.name("smal")]).exits_with(3);
    assert!(
        none.stderr
            .contains(&format!("The nearest names: {:?}", case.name("small"))),
        "{}",
        none.stderr
    );
    assert_eq!(none.stdout, "");

    let newest = find(&["--most-recent", "--json"]).exits_with(0).json();
    assert_eq!(newest["matches"][0]["id"], large.get());
    case.apply(&lookup("most_recent = true"));
    let state = case.state("data.opennebula_template.t");
    for (name, value) in newest["matches"][0].as_object().unwrap() {
        assert!(
            name == "tags" || state[name] == *value,
            "{name}: {value} and {}",
            state[name]
        );
    }
}

#[test]
fn mistakes_on_the_command_line_exit_with_2() {
    let case = Case::new();
    let mistakes = [
        ("find", "Kinds:"),
        ("find imag", "image"),
        ("find image --cidr 10.0.0.0/8", "--cidr"),
        ("find image --name-regex (", "unclosed group"),
        ("find image --id 1.5", "not an ID"),
        ("find image --tags a", "KEY=VALUE"),
        ("find image --tags a=1 --tags a=2", "only once"),
        ("find template --memory 0", "cannot be 0"),
        (
            "export --out unused image --cidr 10.0.0.0/8",
            "does not apply to image",
        ),
        ("export --out unused --cidr everything", "not a block"),
        ("export --out unused --owner=", "cannot be empty"),
        ("find vm --name=", "cannot be empty"),
        ("find vm --id=-1", "cannot be negative"),
    ];
    for (arguments, reason) in mistakes {
        let run = Run::new(&case.cloud, &Vec::from_iter(arguments.split(' '))).exits_with(2);
        assert!(run.stderr.contains(reason), "{arguments}: {}", run.stderr);
    }
}

#[test]
fn completions_know_the_kinds_and_their_criteria() {
    let case = Case::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Run::new(&case.cloud, &["completions", shell])
            .exits_with(0)
            .stdout;
        assert!(
            script.contains("virtual_network") && script.contains("name-regex"),
            "{shell}"
        );
    }
}
