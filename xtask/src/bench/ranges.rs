//! The rows of one network with many address ranges.

use anyhow::Result;

use super::Bench;
use super::cloud::PREFIX;
use super::table::{Table, Target};
use super::workspace::{Measured, Workspace};

fn configuration(count: usize) -> String {
    format!(
        r#"resource "opennebula_virtual_network" "wide" {{
          name   = "{PREFIX}wide"
          type   = "dummy"
          bridge = "br0"
        }}
        resource "opennebula_virtual_network_address_range" "part" {{
          count              = {count}
          virtual_network_id = opennebula_virtual_network.wide.id
          ip4                = "10.200.${{count.index}}.1"
          size               = 100
          hold_ips           = [for host in range(1, 11) : "10.200.${{count.index}}.${{host}}"]
        }}"#
    )
}

pub fn rows(bench: &Bench, table: &Table) -> Result<()> {
    let life = |count| -> Result<[Measured; 2]> {
        let workspace = Workspace::new(bench, &bench.ours)?;
        let runs = [
            workspace.configure(&configuration(count))?.apply()?,
            workspace.plan()?,
        ];
        workspace.run(&["destroy", "-auto-approve"])?;
        Ok(runs)
    };
    let ([small_apply, small_plan], [apply, plan]) = (life(20)?, life(200)?);
    let linear = || Target::AtMost(11.0);
    table.single(
        "Apply 20 ranges with 200 holds",
        " s",
        small_apply.seconds,
        Target::None,
    );
    table.single(
        "… ten times as many: time",
        "×",
        apply.seconds / small_apply.seconds,
        linear(),
    );
    table.single(
        "… the provider's CPU time",
        "×",
        apply.cpu_seconds() / small_apply.cpu_seconds(),
        linear(),
    );
    table.single(
        "… the apply's bytes",
        "×",
        apply.kib() / small_apply.kib(),
        Target::None,
    );
    table.single(
        "… a plan's bytes",
        "×",
        plan.kib() / small_plan.kib(),
        linear(),
    );
    Ok(())
}
