//! The rows that ask how little the provider does.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use super::cloud::{PREFIX, in_parallel};
use super::table::{Table, Target};
use super::workspace::{Measured, Workspace};
use super::{Bench, fleet};

const CROWD: usize = 5000;
const WAIT: Duration = Duration::from_secs(60);

pub fn lookups(bench: &Bench, table: &Table) -> Result<()> {
    for place in 0..100 {
        let template = format!("NAME={PREFIX}{place}\nCPU=1\nMEMORY=32");
        bench.cloud.call("template.allocate", json!([template]))?;
    }
    let lookups = format!(
        "data \"opennebula_template\" \"t\" {{\ncount = 100\nname = \"{PREFIX}${{count.index}}\"\n}}"
    );
    let runs =
        bench.both(|provider| Workspace::new(bench, provider)?.configure(&lookups)?.plan())?;
    let downloads = runs.map(|run| {
        run.calls
            .iter()
            .filter(|call| call.method.contains("pool."))
            .count() as f64
    });
    table.row(
        "100 lookups of templates: pool downloads",
        "",
        &downloads,
        Target::AtMost(1.0),
    );
    table.row("… traffic", " KiB", &runs.map(Measured::kib), Target::None);
    Ok(())
}

/// No real VM can be told to take a minute to boot, so these wait for a host that does not exist.
pub fn waiting(bench: &Bench, table: &Table) -> Result<()> {
    let vms = bench.vms("vm", 100, "sched_requirements = \"ID = 999999\"");
    let rates = bench.both(|provider| {
        let workspace = Workspace::new(bench, provider)?;
        workspace.configure(&vms)?;
        thread::scope(|scope| {
            let apply =
                scope.spawn(|| workspace.run(&["apply", "-auto-approve", "-parallelism=100"]));
            let is_allocation = |method: &str| method == "one.vm.allocate";
            let allocations = || {
                let calls = workspace.relay.calls();
                calls
                    .iter()
                    .filter(|call| is_allocation(&call.method))
                    .count()
            };
            while allocations() == 0 && !apply.is_finished() {
                thread::sleep(Duration::from_millis(10));
            }
            let start = Instant::now();
            while start.elapsed() < WAIT && !apply.is_finished() {
                thread::sleep(Duration::from_millis(10));
            }
            let (made, calls) = (allocations(), workspace.relay.calls().clone());
            // This fails the apply, which is how it ends.
            while !apply.is_finished() {
                bench.cloud.end_vms(Some(fleet::NAME))?;
                thread::sleep(Duration::from_secs(1));
            }
            let ending = apply.join().map_err(|_| anyhow!("a thread panicked"))?;
            ensure!(made == 100, "{made} VMs waited: {:?}", ending.err());
            let polls = calls
                .iter()
                .filter(|call| call.at >= start && !is_allocation(&call.method));
            Ok(polls.count() as f64 / WAIT.as_secs_f64())
        })
    })?;
    table.row(
        "100 VMs waiting 60 s: calls a second",
        "",
        &rates,
        Target::AtMost(5.0),
    );
    Ok(())
}

pub fn crowd(bench: &Bench, table: &Table) -> Result<()> {
    let cloud = &bench.cloud;
    let before = cloud.list("vm", "VM")?.len();
    let workspace = Workspace::new(bench, &bench.ours)?;
    workspace
        .configure(&bench.vms("vm", 1, "pending = true"))?
        .apply()?;
    let alone = workspace.plan()?.kib();
    let template = format!("NAME={PREFIX}crowd\nCPU=0.1\nMEMORY=32");
    in_parallel(CROWD.saturating_sub(before + 1), |_| {
        cloud.allocate("vm", &template, json!(true))
    })?;
    let crowded = workspace.plan()?.kib();
    table.single(
        "Plan for 1 VM in a cloud of 5,000: traffic",
        " KiB",
        crowded,
        Target::None,
    );
    let work = format!("… against a cloud with {before} other VMs");
    table.single(&work, "×", crowded / alone, Target::AtMost(2.0));
    cloud.end_vms(Some(fleet::NAME))
}
