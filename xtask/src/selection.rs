//! The acceptance tests that stand for the rest, each by its name or by a module that ends in `::`.

use anyhow::{Result, ensure};

/// For `--quick`: each part of the provider and of the command line once, with cheap tests.
pub const QUICK: &[&str] = &[
    "adoption::export::a_cloud_made_by_hand_imports_with_no_change",
    "adoption::export::every_resource_can_be_exported",
    "adoption::find::find_agrees_with_the_data_source",
    "cases::lookups::lookup_explains_itself",
    "cases::machines::as_user::vm_import_with_disk_and_nic",
    "cases::objects::deleted_outside_terraform",
    "command_line::by_hand_it_explains_itself",
    "command_line::the_log_joins_terraforms_and_has_no_password",
    "credentials::the_settings_of_opennebulas_tools_are_the_last_resort",
    "doctor::",
    "edits::cases::as_user::disk_tuning_wipes_root",
    "edits::cases::as_user::nic_setting_changes_address",
    "edits::failures::as_user::sandbox_only_a_failed_swap_keeps_the_old_disk",
    "edits::power::as_user::fewer_vcpus_take_a_restart",
    "examples::every_resource_example_applies",
    "examples::the_quickstart_gives_the_addresses_of_running_vms",
    "extensions::functions_parse_and_print_templates_as_the_server_does",
    "fixtures::each_argument_changes_alone::image",
    "fixtures::every_resource_has_one",
    "fixtures::import_by_id_changes_nothing::security_group",
    "fixtures::switching_changes_nothing::virtual_network",
    "generated::keys::",
    "infrastructure::networks::a_reservation_gains_and_gives_back_ranges",
    "install::one_project_switches_and_comes_back_while_another_stays",
    "machines::parts::as_user::parts_live_beside_the_vms_own_blocks",
    "official::",
    "refusals::a_full_quota_names_itself_and_leaves_no_vm",
    "routers::sandbox_only::lost_replies_and_failing_drivers_leave_nothing_extra",
    "secrets::every_argument_that_is_named_like_a_secret_is_sensitive",
    "services::the_example_gives_its_vms_and_their_network",
    "settings::settings_may_be_unknown_at_plan",
    "switching::damaged::renamed_retyped_and_removed_attributes_open",
    "switching::saved::",
    "tenants::users::memberships_follow_the_configuration",
];

/// For the second tool, beside those: where Terraform and OpenTofu differ.
pub const TOOLS_DIFFER: &[&str] = &[
    "adoption::query::",
    "command_line::",
    "extensions::",
    "install::",
    "one_apply::interruptions::sandbox_only::",
    "one_apply::together::drop_secgroup_with_its_use",
    "secrets::",
    "switching::mocks::",
    "switching::older::",
    "switching::way_back::",
    "teams::",
];

pub fn has(selection: &[&str], name: &str) -> bool {
    (selection.iter())
        .any(|&entry| entry == name || entry.ends_with("::") && name.starts_with(entry))
}

/// Demands that each entry selects one of `names`, so that a renamed test does not drop out unseen.
pub fn check(names: &[String]) -> Result<()> {
    for entry in QUICK.iter().chain(TOOLS_DIFFER) {
        ensure!(
            names.iter().any(|name| has(&[entry], name)),
            "xtask/src/selection.rs lists {entry}, but there is no such acceptance test"
        );
    }
    Ok(())
}
