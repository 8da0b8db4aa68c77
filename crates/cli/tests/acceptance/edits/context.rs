//! Context files, and the server's grammar for `$`.

use opennebula_client::kind::Vm;

use super::{context, fails_harmlessly, vm};
use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;

for_both_roles!(
    a_key_is_dropped_and_own_files_stay,
    a_key_is_dropped_and_the_templates_files_stay,
    files_are_added_changed_and_removed,
    files_are_named_in_every_spelling,
    variables_are_taken_as_the_server_takes_them,
);

/// Two files, as `local.a` and `local.b`.
const FILES: &str = r#"
resource "opennebula_image" "file" {
  for_each     = toset(["a", "b"])
  name         = "acc-${each.key}.sh"
  type         = "CONTEXT"
  datastore_id = 2
  path         = "/var/tmp/setup.sh"
}

locals {
  a = opennebula_image.file["a"]
  b = opennebula_image.file["b"]
}
"#;
const FILE_A: &str = r#"FILES_DS = "$FILE[IMAGE_ID=${local.a.id}]""#;

/// The names of a VM's files, without the test's prefix. The server stores `PATH:'NAME'`.
fn files(case: &Case, address: &str) -> String {
    let vm = case.object::<Vm>(address);
    let stored = context(&vm, "FILES_DS").unwrap_or_default();
    let names = Vec::from_iter(stored.split('\'').skip(1).step_by(2));
    names.join(" ").replace(&case.cloud.prefix, "")
}

fn with_context(lines: &str) -> String {
    FILES.to_owned() + &small_vm("vm", &format!("context = {{ {lines} }}"))
}

fn files_are_named_in_every_spelling(case: &Case) {
    let (a, b) = (
        "$FILE[IMAGE_ID=${local.a.id}]",
        "$FILE[IMAGE_ID=${local.b.id}]",
    );
    let alone = [
        r#"$FILE[IMAGE_ID=\"${local.a.id}\"]"#,
        r#"$FILE[IMAGE=\"${local.a.name}\"]"#,
        r#"$FILE[IMAGE=\"${local.a.name}\", IMAGE_UID=${local.a.uid}]"#,
        r#"$FILE[IMAGE=\"${local.a.name}\",IMAGE_UNAME=\"${local.a.uname}\"]"#,
        "$file[image_id = ${local.a.id}]",
    ];
    let pairs = [" ", "", "\\n"].map(|gap| (format!("{a}{gap}{b}"), "a.sh b.sh"));
    let spellings = alone.map(|text| (text.to_owned(), "a.sh")).into_iter();
    let spellings = Vec::from_iter(spellings.chain(pairs));

    // The second round drops a key, for which the whole context must be sent again.
    for more in [r#"ROLE = "a"; OLD = "x""#, r#"ROLE = "b""#] {
        let vms = spellings.iter().enumerate().map(|(index, (text, _))| {
            let lines = format!("context = {{ FILES_DS = \"{text}\"; {more} }}");
            small_vm(&format!("vm{index}"), &lines)
        });
        case.apply(&(FILES.to_owned() + &String::from_iter(vms)));
        for (index, (text, names)) in spellings.iter().enumerate() {
            assert_eq!(files(case, &format!("{VM}{index}")), *names, "{text}");
        }
    }
}

fn files_are_added_changed_and_removed(case: &Case) {
    let file_b = FILE_A.replace("local.a", "local.b");
    for (line, names) in [("", ""), (FILE_A, "a.sh"), (&file_b, "b.sh"), ("", "")] {
        let report = case.apply(&with_context(&format!("ROLE = \"a\"; {line}")));
        assert_ne!(report.changes()[VM], "replace");
        assert_eq!(files(case, VM), names);
    }
}

#[track_caller]
fn assert_dropped(case: &Case) {
    let vm = vm(case);
    assert_eq!(
        ["ROLE", "OLD"].map(|key| context(&vm, key)),
        [Some("a"), None]
    );
    assert_eq!(files(case, VM), "a.sh");
}

fn a_key_is_dropped_and_own_files_stay(case: &Case) {
    case.apply(&with_context(&format!(
        "ROLE = \"a\"; OLD = \"x\"; {FILE_A}"
    )));
    case.apply(&with_context(&format!("ROLE = \"a\"; {FILE_A}")));
    assert_dropped(case);
}

fn a_key_is_dropped_and_the_templates_files_stay(case: &Case) {
    let edit = |lines: &str| {
        let own = format!("template_id = opennebula_template.base.id; context = {{ {lines} }}");
        let base = resource("template", "base", &format!("context = {{ {FILE_A} }}"));
        FILES.to_owned() + &base + &small_vm("vm", &own)
    };
    case.apply(&edit(r#"ROLE = "a"; OLD = "x""#));
    case.apply(&edit(r#"ROLE = "a""#));
    assert_dropped(case);
}

fn variables_are_taken_as_the_server_takes_them(case: &Case) {
    let name = case.name("vm");
    let values = [
        ("$NAME$MEMORY", format!("{name}8")),
        ("$name.$memory", format!("{name}.8")),
        ("$NAME\\n$MEMORY", format!("{name}8")),
        ("$NAME\\n- x", format!("{name}- x")),
        ("$NAME\\\\$MEMORY", format!("{name}\\8")),
        ("\\\\$HOME", "\\$HOME".to_owned()),
        ("$OS[ARCH]/$NIC[IP, NIC_ID = 7]/", "//".to_owned()),
    ];
    // First in a new VM, and then as an edit.
    for stem in ["A", "B"] {
        let line =
            |(index, (text, _)): (usize, &(&str, _))| format!("{stem}{index} = \"{text}\"\n");
        case.apply(&with_context(&String::from_iter(
            values.iter().enumerate().map(line),
        )));
        let vm = vm(case);
        for (index, (text, value)) in values.iter().enumerate() {
            assert_eq!(
                context(&vm, &format!("{stem}{index}")),
                Some(&**value),
                "{text}"
            );
        }
    }
    for text in ["$(date)", "$NAME\\nword", "$NAME, x"] {
        let config = with_context(&format!("BAD = \"{text}\""));
        fails_harmlessly(case, VM, &config).assert_error(&["BAD"]);
    }
}
