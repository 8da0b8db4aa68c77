//! Edits to a VM that exists. None may cost a disk or an address that was not given up.
//!
//! Each folder has the steps of one case, and [`cases`] runs them. The rest are their siblings.

mod attachments;
mod cases;
mod context;
mod disks;
mod failures;
mod limits;
mod nics;
mod power;
mod refused;
mod routers;
mod same_run;
mod saves;
mod templates;

use std::fs;
use std::path::Path;

use opennebula_client::Object;
use opennebula_client::kind::Vm;

use crate::machines::{VM, resource, summary};
use crate::rig::{Case, Report};

/// The codes in a VM's history.
const DELETE: &str = "13";
const DISK_ATTACH: &str = "21";
const DISK_DETACH: &str = "22";
const NIC_ATTACH: &str = "23";
const NIC_DETACH: &str = "24";

const KEEP: &str = r#"template_devices = "keep""#;
const RECREATE: &str = r#"on_disk_change = "recreate""#;
/// The ID of the image that [`persistent`] declares.
const DATA: &str = "opennebula_image.data.id";

fn file(case: &str, name: &str) -> String {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/acceptance/edits");
    fs::read_to_string(cases.join(case).join(name)).unwrap()
}

/// The whole configuration of one step of a case.
fn step(case: &str, number: u32) -> String {
    file(case, &format!("step{number}.tf"))
}

/// A persistent image of 8 MB.
fn persistent() -> String {
    let lines = r#"datastore_id = 1; type = "DATABLOCK"; size = 8; persistent = true"#;
    resource("image", "data", lines)
}

/// A block for each size.
fn volatile(sizes: &[u32]) -> String {
    let block = |size| format!("disk {{ volatile_type = \"fs\"; size = {size} }}\n");
    sizes.iter().map(block).collect()
}

/// `opennebula_virtual_machine_{kind}.it`, on [`VM`].
pub fn attachment(kind: &str, lines: &str) -> String {
    format!(
        "resource \"opennebula_virtual_machine_{kind}\" \"it\" {{\nvirtual_machine_id = {VM}.id\n{}\n}}\n",
        lines.replace("; ", "\n")
    )
}

fn vm(case: &Case) -> Object<Vm> {
    case.object(VM)
}

fn disks(case: &Case, keys: &[&str]) -> Vec<String> {
    summary(vm(case).disks(), keys)
}

fn nics(case: &Case, keys: &[&str]) -> Vec<String> {
    summary(vm(case).template.vectors("NIC"), keys)
}

fn aliases(case: &Case, keys: &[&str]) -> Vec<String> {
    summary(vm(case).template.vectors("NIC_ALIAS"), keys)
}

fn context<'a>(vm: &'a Object<Vm>, key: &str) -> Option<&'a str> {
    vm.template.vector("CONTEXT").unwrap().get(key)
}

/// Those of `codes` that the VM went through, in order.
///
/// The server reuses IDs, so only this tells a device that stayed from a fresh one in its place.
fn history(vm: &Object<Vm>, codes: &[&'static str]) -> Vec<&'static str> {
    let records = vm.xml().all("HISTORY_RECORDS/HISTORY");
    let actions = records.filter_map(|record| record.field("ACTION"));
    let known = |action| codes.iter().copied().find(|code| *code == action);
    actions.filter_map(known).collect()
}

/// How many disks and NICs were ever detached from [`VM`].
fn detaches(case: &Case) -> usize {
    history(&vm(case), &[DISK_DETACH, NIC_DETACH]).len()
}

/// Plans, which must succeed. Unlike those of an apply, its warnings came in time.
#[track_caller]
fn preview(case: &Case, config: &str) -> Report {
    case.configure(config);
    case.run(&["plan"]).succeeded()
}

#[track_caller]
fn assert_no_warning(report: &Report, phrase: &str) {
    let mut warnings = report.warnings();
    warnings.retain(|warning| warning.contains(phrase));
    assert!(warnings.is_empty(), "{warnings:#?}");
}

/// Demands that applying fails, and leaves the VM at `address` just as it was.
#[track_caller]
fn fails_harmlessly(case: &Case, address: &str, config: &str) -> Report {
    let look = || {
        let vm = case.object::<Vm>(address);
        let sequence = vm.last_history().map(|record| record.sequence);
        (vm.id, vm.state_name(), sequence, vm.name, vm.template)
    };
    let before = look();
    let report = case.apply_fails(config);
    assert_eq!(look(), before, "{report}");
    report
}

/// Demands a warning at plan, and an error at apply before any write to [`VM`].
#[track_caller]
fn assert_refused(case: &Case, config: &str, phrases: &[&str]) {
    preview(case, config).assert_warning(phrases);
    fails_harmlessly(case, VM, config).assert_error(phrases);
}

/// Runs `apply -replace`, and demands that the next plan is empty.
#[track_caller]
fn replace(case: &Case, config: &str, address: &str) {
    case.configure(config);
    let report = case.run(&["apply", "-auto-approve", &format!("-replace={address}")]);
    assert_eq!(report.succeeded().changes()[address], "replace");
    case.assert_empty_plan();
}

fn destroy(case: &Case, config: &str) -> Report {
    case.configure(config);
    case.run(&["destroy", "-auto-approve"])
}
