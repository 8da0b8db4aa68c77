//! Cases on lookups.

use serde_json::json;

use super::step;
use crate::rig::Case;

#[test]
fn lookup_explains_itself() {
    let (case, step) = (Case::new(), |number| step("lookup-explains-itself", number));
    let [blue, green] = ["blue", "green"].map(|name| case.name(name));
    let bystander = "resource \"opennebula_virtual_network\" \"red\" {\n name = \"acc-red\"\n}\n";
    let step = |number| step(number) + bystander;
    case.apply(&step(1));
    assert_eq!(case.output("picked"), green);

    let several = case.plan_fails(&step(2));
    for (name, range) in [
        ("blue", "10.47.1.10-10.47.1.17"),
        ("green", "10.47.2.10-10.47.2.17"),
    ] {
        let id = &case.state(&format!("opennebula_virtual_network.{name}"))["id"];
        let (id, name, owner) = (
            id.as_str().unwrap(),
            case.name(name),
            &case.cloud.admin.username,
        );
        several.assert_error(&[&format!(
            "ID {id}: {name:?}, owner {owner}, READY, addresses {range}"
        )]);
    }
    several.assert_error(&[
        "2 virtual networks meet",
        "tells them apart",
        "  cidr = \"10.47.",
        "  name = ",
    ]);
    assert!(
        !several.to_string().contains(&case.name("red")),
        "{several}"
    );

    case.plan_fails(&step(3)).assert_error(&[
        "\" } matches 2 virtual networks",
        "gren\" matches no virtual networks",
        &format!("The nearest names: {green:?}"),
        &format!("User {:?} can see", case.cloud.admin.username),
    ]);

    case.apply(&step(4));
    assert_eq!(case.output("picked"), blue);
}

#[test]
fn templates_sort_on() {
    let case = Case::new();
    let report = case.apply(&step("templates-sort-on", 1));
    let [a, b, c] = ["a", "b", "c"].map(|name| case.name(name));
    assert_eq!(case.output("up"), json!([a, c, b]));
    assert_eq!(case.output("down"), json!([b, c, a]));
    report.assert_warning(&[
        "templates.up",
        "largest first",
        "`sort_by = \"memory\"` and `descending = true`",
    ]);
    report.assert_warning(&[
        "templates.down",
        "smallest first",
        "`sort_by = \"memory\"`.",
    ]);
    assert_eq!(report.warnings().len(), 2, "{report}");
}
