//! A change that an object cannot take stops an apply, and never a destroy or a replacement.

use super::{assert_refused, destroy, preview, replace, volatile};
use crate::machines::{VM, config, resource};
use crate::rig::Case;

for_both_roles!(
    a_first_context,
    a_new_console_port,
    a_protected_disk,
    a_smaller_disk,
    an_ambiguous_discard,
    an_automatic_nic,
);

/// Goes there and back, so `after` must be refused from `before`, and work on a new VM.
#[track_caller]
fn blocks_only_the_update(case: &Case, before: &str, after: &str, phrases: &[&str]) {
    // An edit that could be made shows that nothing is written.
    let renamed = config(after).replace("acc-vm", "acc-renamed");
    case.apply(&config(before));
    assert_refused(case, &renamed, phrases);
    replace(case, &renamed, VM);
    replace(case, &config(before), VM);
    destroy(case, &renamed).succeeded();
}

fn a_first_context(case: &Case) {
    blocks_only_the_update(case, "", r#"context = { A = "a" }"#, &["-replace"]);
}

fn a_new_console_port(case: &Case) {
    let console = r#"graphics { type = "VNC"; listen = "127.0.0.1"; PORT }"#;
    // Tests on one cloud must not ask for the same port.
    let port = format!("port = \"{}\"", fastrand::u16(40_000..60_000));
    let [before, after] = ["", &port].map(|line| console.replace("PORT", line));
    blocks_only_the_update(case, &before, &after, &["port"]);
}

fn a_protected_disk(case: &Case) {
    let protected = |sizes| volatile(sizes) + "protect_disks = true";
    blocks_only_the_update(case, &protected(&[16]), &protected(&[]), &["protect_disks"]);
}

fn a_smaller_disk(case: &Case) {
    blocks_only_the_update(case, &volatile(&[32]), &volatile(&[16]), &["shrink"]);
}

fn an_ambiguous_discard(case: &Case) {
    blocks_only_the_update(case, &volatile(&[16, 32]), &volatile(&[64]), &["`target`"]);
}

fn an_automatic_nic(case: &Case) {
    case.apply(&config(""));
    let after = config("nic { network_mode_auto = true }");
    assert_refused(case, &after, &["-replace"]);
    destroy(case, &after).succeeded();
}

#[test]
fn an_image_in_use_that_is_to_become_persistent() {
    let case = Case::new();
    let edit = |is_persistent: bool| {
        let image = r#"datastore_id = 1; type = "DATABLOCK"; size = 8"#;
        config("disk { image_id = opennebula_image.data.id }")
            + &resource(
                "image",
                "data",
                &format!("{image}; persistent = {is_persistent}"),
            )
    };
    case.apply(&edit(false));
    case.apply_fails(&edit(true));
    destroy(&case, &edit(true)).succeeded();
}

#[test]
fn a_range_that_is_to_shrink_past_a_lease() {
    let case = Case::new();
    let before = config(r#"nic { network_id = local.lan[0]; ip = "10.0.0.200" }"#);
    let after = before.replace("= 250", "= 100");
    case.apply(&before);
    case.apply_fails(&after);
    destroy(&case, &after).succeeded();
}

#[test]
fn a_user_whose_new_driver_lacks_a_password() {
    let case = Case::new();
    let user = |driver: &str| resource("user", "ann", &format!("auth_driver = {driver:?}"));
    case.apply(&user("ldap"));
    preview(&case, &user("core")).assert_warning(&["password"]);
    case.apply_fails(&user("core")).assert_error(&["password"]);
    destroy(&case, &user("core")).succeeded();
}
