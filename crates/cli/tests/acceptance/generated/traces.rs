//! What an argument leaves on the server once it has been set and removed again.

use std::collections::BTreeMap;

use opennebula_client::Element;

use super::trial::Trial;

/// Its table "What stays" has the arguments that are meant to leave a trace.
const MANUAL: &str = include_str!("../../../../../docs/guides/in-effect.md");

/// What the server changes as it works, whatever was asked of it. A service's BODY has its log.
const BOOKKEEPING: &[&str] = &[
    "BODY",
    "FREE_MB",
    "HISTORY_RECORDS",
    "INCREMENTAL_BACKUP_ID",
    "LAST_INCREMENT_ID",
    "LAST_POLL",
    "MONITORING",
    "PREV_LCM_STATE",
    "PREV_STATE",
    "TF_MARKER",
    "TIME",
    "TM_MAD_SYSTEM",
    "TOTAL_MB",
    "USED_MB",
];

/// The ends of the paths of IDs and leases. A part that is made again gets others, so only their presence counts.
const IDS_AND_LEASES: &[&str] = &[
    "/ALIAS_ID",
    "/ALIAS_IDS",
    "/DISK_ID",
    "/IP",
    "/IP6",
    "/IP_END",
    "/MAC",
    "/MAC_END",
    "/NIC/NAME",
    "/NIC/TARGET",
    "/NIC_ALIAS/NAME",
    "/NIC_ALIAS/TARGET",
    "/NIC_ID",
    "/ROLE/ID",
    "/VROUTER_IP",
    "/VROUTER_MAC",
];

/// What the server assumes where there is no value.
const ASSUMED: &[&str] = &[
    "BACKUP_VOLATILE=NO",
    "FS_FREEZE=NONE",
    "INCREMENT_MODE=CBT",
    "INTERACTIVE=NO",
    "MACHINE=q35",
    "MODE=FULL",
    "REMOTE=NO",
    "VCPU=1",
];

/// Whether the manual lists the argument, by itself or as `BLOCK.NAME`, for a resource that it names beside it.
pub fn is_meant_to_stay(resource: &str, trial: &Trial) -> bool {
    let (_, section) = MANUAL.split_once("### What stays").unwrap();
    let rows = section.lines().take_while(|line| !line.starts_with("## "));
    let name = resource.trim_start_matches("opennebula_");
    rows.filter_map(|row| row.strip_prefix('|')?.split_once('|'))
        .any(|(resources, rest)| {
            let quoted = |text: &str, word: &str| text.contains(&format!("`{word}`"));
            let arguments = rest.split('|').next().unwrap_or_default();
            (resources.trim() == "Any" || quoted(resources, name))
                && quoted(arguments, &trial.path.join("."))
        })
}

/// Each `PATH=text` that the two descriptions of one object do not have equally often.
pub fn differences(never_set: &Element, removed: &Element) -> Vec<String> {
    let mut counts = BTreeMap::new();
    count(never_set, "", -1, &mut counts);
    count(removed, "", 1, &mut counts);
    counts.retain(|_, count| *count != 0);
    let word = |(leaf, count): (String, i32)| {
        format!("{} {leaf}", if count > 0 { "keeps" } else { "lacks" })
    };
    counts.into_iter().map(word).collect()
}

/// An empty element says no more than a missing one.
fn count(element: &Element, parent: &str, step: i32, counts: &mut BTreeMap<String, i32>) {
    if BOOKKEEPING.contains(&element.name()) {
        return;
    }
    let path = format!("{parent}/{}", element.name());
    let is_assumed = ASSUMED.contains(&format!("{}={}", element.name(), element.text()).as_str());
    if !element.text().is_empty() && !is_assumed {
        let is_anew = IDS_AND_LEASES.iter().any(|end| path.ends_with(end));
        let text = if is_anew { "any" } else { element.text() };
        *counts.entry(format!("{path}={text}")).or_default() += step;
    }
    for child in element.children() {
        count(child, &path, step, counts);
    }
}
