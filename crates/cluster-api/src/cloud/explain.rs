//! The runtime's explanation of a filter, with criteria as a manifest spells them.

use opennebula_runtime::filter::{Criterion, NotOne};
use opennebula_runtime::secret::{WITHHELD, is_secret};

use crate::api::Criteria;

pub fn explain<F: Criteria>(failure: &NotOne, username: &str) -> String {
    let several = match failure {
        NotOne::NoMatch(none) => {
            let reason = none.reason_with(&format!("User {username:?}"), spell);
            return format!("{reason}\n\n{}", none.advice());
        }
        NotOne::Ambiguous(several) => several,
    };
    let mut text = several.reason();
    text += "\n\nAdd what tells them apart to a filter, or give the id. Each of these picks the first:\n";
    for criterion in &several.distinctions {
        if matches!(criterion, Criterion::Id(_)) || F::offers(field(criterion)) {
            text += &format!("\n  {}", spell(criterion));
        }
    }
    if F::offers("mostRecent") {
        text += "\n\nOr set `mostRecent: true` in the filter for the one that was made last.";
    }
    text
}

fn field(criterion: &Criterion) -> &'static str {
    match criterion.name() {
        "name_regex" => "nameRegex",
        "cluster_id" => "clusterID",
        "state_name" => "stateName",
        "tags_any" => "tagsAny",
        "tags_none" => "tagsNone",
        "ip_version" => "ipVersion",
        "has_cpu" => "hasCPU",
        "has_vcpu" => "hasVCPU",
        "has_memory" => "hasMemory",
        same => same,
    }
}

fn spell(criterion: &Criterion) -> String {
    let value = match criterion {
        Criterion::Tags(tags) | Criterion::TagsAny(tags) | Criterion::TagsNone(tags) => {
            let pairs = tags.iter().map(|(key, value)| match is_secret(key, value) {
                true => format!("{key}: {WITHHELD}"),
                false => format!("{key}: {value:?}"),
            });
            format!("{{{}}}", Vec::from_iter(pairs).join(", "))
        }
        // Every other value is written alike in both languages.
        other => other
            .to_string()
            .split_off(other.name().len() + " = ".len()),
    };
    format!("{}: {value}", field(criterion))
}
