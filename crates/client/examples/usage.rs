//! Shows what hosts and VMs use now, and the core hours that each user reserved in the last day.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use opennebula_client::{Client, PoolFilter, Result};

/// Runs against the cloud that the environment names.
#[tokio::main]
pub async fn main() -> Result<()> {
    let client = Client::from_env().await?;
    let everyone = PoolFilter::default();

    for sample in client.host_pool_monitoring().await? {
        let cores = sample.used_cpu.unwrap_or(0.0) / 100.0;
        println!("host {} uses {cores:.2} cores", sample.host_id);
    }
    for sample in client.vm_pool_monitoring(&everyone).await? {
        let mib = sample.memory_kib.unwrap_or(0) / 1024;
        println!("VM {} uses {mib} MiB", sample.vm_id);
    }

    let now = SystemTime::now();
    let yesterday = now - Duration::from_secs(24 * 60 * 60);
    let mut core_hours = BTreeMap::<String, f64>::new();
    for record in client.accounting(&everyone, yesterday..).await? {
        let (Some(owner), Some(start)) = (record.owner, record.start) else {
            continue;
        };
        // A record may have begun before the period, and may not have ended.
        let time = record
            .end
            .unwrap_or(now)
            .duration_since(start.max(yesterday));
        let hours = time.unwrap_or_default().as_secs_f64() / 3600.0;
        *core_hours.entry(owner.uname).or_default() += hours * record.cpu.unwrap_or(0.0);
    }
    for (user, total) in core_hours {
        println!("{user} reserved {total:.2} core hours");
    }
    Ok(())
}
