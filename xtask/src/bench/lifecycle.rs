//! The rows that wait for VMs to boot and end.

use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use super::cloud::in_parallel;
use super::table::{Table, Target};
use super::workspace::{Measured, Workspace};
use super::{Bench, fleet};

const VMS: usize = 50;
const STEPS: [&str; 3] = ["create", "retag", "destroy"];

pub fn whole(bench: &Bench, table: &Table) -> Result<()> {
    let tagged = |tag: &str| bench.vms("vm", VMS, &format!("tags = {{ stage = {tag:?} }}"));
    let runs = bench.both(|provider| cycle(&Workspace::new(bench, provider)?, tagged))?;
    let idle = |tag: &str| {
        format!("resource \"terraform_data\" \"vm\" {{\ncount = {VMS}\ninput = {tag:?}\n}}")
    };
    let idle = cycle(&Workspace::new(bench, &bench.ours)?, idle)?;
    let bare = bare_cycle(bench)?;

    let sum =
        |runs: &[Measured; 3], figure: fn(&Measured) -> f64| runs.iter().map(figure).sum::<f64>();
    let seconds = runs.map(|runs| sum(runs, |run| run.seconds));
    table.row(
        &format!("Create, retag and destroy {VMS} VMs"),
        " s",
        &seconds,
        Target::Ahead(8.0),
    );
    for (place, step) in STEPS.into_iter().enumerate() {
        table.row(
            &format!("… {step}"),
            " s",
            &runs.map(|runs| runs[place].seconds),
            Target::None,
        );
    }
    let calls = runs.map(|runs| sum(runs, |run| run.calls.len() as f64));
    table.row("… calls", "", &calls, Target::None);
    let cpu = runs.map(|runs| sum(runs, Measured::cpu_seconds));
    table.row("… the provider's CPU time", " s", &cpu, Target::None);
    let cpu = runs.map(|runs| sum(runs, |run| run.tool_cpu_seconds));
    table.row("… Terraform's CPU time", " s", &cpu, Target::None);
    let idle = sum(&idle, |run| run.seconds);
    table.single("… the bare client", " s", bare, Target::None);
    table.single("… Terraform alone", " s", idle, Target::None);
    let to_limit = seconds.map(|seconds| seconds / (bare + idle));
    table.row(
        "… against the sum of those two",
        "×",
        &to_limit,
        Target::AtMost(1.25),
    );
    Ok(())
}

fn cycle(workspace: &Workspace<'_>, tagged: impl Fn(&str) -> String) -> Result<[Measured; 3]> {
    Ok([
        workspace.configure(&tagged("one"))?.apply()?,
        workspace.configure(&tagged("two"))?.apply()?,
        workspace.run(&["destroy", "-auto-approve"])?,
    ])
}

fn bare_cycle(bench: &Bench) -> Result<f64> {
    let (cloud, start) = (&bench.cloud, Instant::now());
    let ids = bare_create(bench, VMS)?;
    let merge = 1;
    in_parallel(VMS, |place| {
        cloud.call("vm.update", json!([ids[place], "STAGE=two", merge]))
    })?;
    in_parallel(VMS, |place| cloud.terminate(ids[place], "terminate"))?;
    Ok(start.elapsed().as_secs_f64())
}

fn bare_create(bench: &Bench, count: usize) -> Result<Vec<u32>> {
    in_parallel(count, |place| {
        let id = (bench.cloud).allocate("vm", &bench.vm_template(place), json!(false))?;
        bench.cloud.wait("vm", id, "<LCM_STATE>3<").map(|()| id)
    })
}

pub fn placement(bench: &Bench, table: &Table) -> Result<()> {
    for count in [1, 20, 50] {
        let seconds = bench.both(|provider| {
            // A stock scheduler goes by timers. Each trial starts just after one has placed a VM.
            bare_create(bench, 1)?;
            let workspace = Workspace::new(bench, provider)?;
            let run = workspace.configure(&bench.vms("vm", count, ""))?.apply()?;
            bench.cloud.end_vms(Some(fleet::NAME))?;
            Ok(run.seconds)
        })?;
        let work = format!("Create {count} VM{}", if count == 1 { "" } else { "s" });
        table.row(&work, " s", &seconds, Target::Ahead(1.0));
    }
    Ok(())
}
