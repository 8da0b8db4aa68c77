//! The rows that plan over many VMs.

use std::fs;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Bench;
use super::cloud::in_parallel;
use super::table::{Table, Target};
use super::workspace::{Measured, Workspace};

pub const NAME: &str = "fleet";
const MORE: &str = "pending = true\ntags = { stage = \"one\" }";
const INSTANCES: &str = "/resources/0/instances";

pub fn plans(bench: &Bench, table: &Table, compared: bool, growth: bool) -> Result<()> {
    if !compared && !growth {
        return Ok(());
    }
    let state = state(
        bench,
        if growth || bench.keep.is_some() {
            2000
        } else {
            1000
        },
    )?;
    let plan = |provider: &_, count| {
        let workspace = Workspace::new(bench, provider)?;
        let mut state = state.clone();
        instances(&mut state)?.truncate(count);
        fs::write(workspace.state(), state.to_string())?;
        workspace.configure(&bench.vms(NAME, count, MORE))?.plan()
    };
    let calls = |run: &Measured| run.calls.len() as f64;
    let small = bench.both(|provider| plan(provider, 200))?;
    table.row(
        "Plan over 200 VMs: calls",
        "",
        &small.map(calls),
        Target::AtMost(20.0),
    );
    if compared {
        let large = bench.both(|provider| plan(provider, 1000))?;
        let row = |work, unit, figure: &dyn Fn(&Measured) -> f64, target| {
            table.row(work, unit, &large.map(figure), target);
        };
        row(
            "Plan over 1,000 VMs: calls",
            "",
            &calls,
            Target::AtMost(50.0),
        );
        row("… time", " s", &|run| run.seconds, Target::Ahead(1.0));
        row(
            "… Terraform's CPU time",
            " s",
            &|run| run.tool_cpu_seconds,
            Target::None,
        );
        row(
            "… the provider's CPU time",
            " s",
            &Measured::cpu_seconds,
            Target::Ahead(5.0),
        );
        row(
            "… the provider's peak memory",
            " MiB",
            &Measured::peak_mib,
            Target::Ahead(3.0),
        );
    }
    if growth {
        let (small, large) = (small.ours, plan(&bench.ours, 2000)?);
        let cpu = large.cpu_seconds() / small.cpu_seconds();
        table.single(
            "From 200 to 2,000 VMs: the provider's CPU time",
            "×",
            cpu,
            Target::AtMost(11.0),
        );
        let memory = large.peak_mib() / small.peak_mib();
        table.single("… its peak memory", "×", memory, Target::AtMost(11.0));
    }
    Ok(())
}

/// The state of `count` VMs on hold.
///
/// Terraform writes its whole state after each creation, which for thousands takes very long. So it
/// creates one, whose call is repeated for the others, and a refresh then fills in their state.
fn state(bench: &Bench, count: usize) -> Result<Value> {
    let kept = bench
        .keep
        .as_ref()
        .map(|folder| folder.join("fleet.tfstate"));
    if let Some(text) = kept.as_ref().and_then(|file| fs::read(file).ok()) {
        return Ok(serde_json::from_slice(&text)?);
    }
    let workspace = Workspace::new(bench, &bench.ours)?;
    let calls = workspace
        .configure(&bench.vms(NAME, 1, MORE))?
        .apply()?
        .calls;
    let call = calls.iter().find(|call| call.method == "one.vm.allocate");
    let request = &call.context("the provider made no VM")?.request;
    let mut state = serde_json::from_slice(&fs::read(workspace.state())?)?;
    let first = instances(&mut state)?
        .first()
        .context("the state is empty")?
        .to_string();
    let copies = in_parallel(count - 1, |place| {
        let renamed =
            |text: &str| text.replace(&format!("{NAME}-0"), &format!("{NAME}-{}", place + 1));
        let mut copy: Value = serde_json::from_str(&renamed(&first))?;
        copy["index_key"] = (place + 1).into();
        copy["attributes"]["id"] = bench.cloud.send(&renamed(request))?.into();
        Ok(copy)
    })?;
    instances(&mut state)?.extend(copies);
    fs::write(workspace.state(), state.to_string())?;
    workspace.configure(&bench.vms(NAME, count, MORE))?;
    workspace.run(&["apply", "-refresh-only", "-auto-approve"])?;
    let text = fs::read(workspace.state())?;
    if let Some((folder, file)) = bench.keep.as_ref().zip(kept) {
        fs::create_dir_all(folder)?;
        fs::write(file, &text)?;
    }
    Ok(serde_json::from_slice(&text)?)
}

fn instances(state: &mut Value) -> Result<&mut Vec<Value>> {
    let instances = state.pointer_mut(INSTANCES).and_then(Value::as_array_mut);
    instances.context("the state has no VMs")
}
