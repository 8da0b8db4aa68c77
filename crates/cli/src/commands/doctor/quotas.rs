//! Whether a quota of the user, or of their group, is nearly used up.

use opennebula_client::kind::{Group, User};
use opennebula_client::{Client, Element, Id, Object};

use super::Finding;

const SECTIONS: [(&str, &str); 4] = [
    ("VM_QUOTA/VM", ""),
    ("DATASTORE_QUOTA/DATASTORE", "datastore"),
    ("NETWORK_QUOTA/NETWORK", "network"),
    ("IMAGE_QUOTA/IMAGE", "image"),
];
/// As a limit, this means the default one. Other negative limits mean none.
const DEFAULT: f64 = -1.0;
const NEARLY: f64 = 0.9;

pub async fn check(client: &Client, user: &Object<User>) -> Finding {
    let mut tight = tight_quotas(&user.to_string(), user.xml(), "DEFAULT_USER_QUOTAS");
    if let Some(group) = user.parsed::<Id<Group>>("GID") {
        match client.info(group).await {
            Ok(group) => {
                let found = tight_quotas(&group.to_string(), group.xml(), "DEFAULT_GROUP_QUOTAS");
                tight.extend(found);
            }
            Err(error) if tight.is_empty() => {
                let detail = format!("The user has room, but the group cannot be read: {error}");
                return Finding::warning(detail, "Ask an administrator for the group's quotas.");
            }
            Err(_) => {}
        }
    }
    if tight.is_empty() {
        return Finding::ok("No quota of the user or the group is nearly full.");
    }
    Finding::warning(
        tight.join("; ") + ".",
        "Free some of what the quota counts, or ask an administrator to raise it.",
    )
}

fn tight_quotas(holder: &str, xml: &Element, defaults: &str) -> Vec<String> {
    let mut tight = Vec::new();
    for (section, noun) in SECTIONS {
        let defaults = format!("{defaults}/{section}");
        for entry in xml.all(section) {
            let id = entry.field("ID");
            let default = xml.all(&defaults).find(|it| it.field("ID") == id);
            let place = id.map(|id| format!(" in {noun} {id}")).unwrap_or_default();
            for name in entry.children().iter().map(Element::name) {
                let limit = match entry.parsed::<f64>(name) {
                    Some(DEFAULT) => default.and_then(|default| default.parsed(name)),
                    limit => limit,
                };
                let used = entry.parsed::<f64>(&format!("{name}_USED"));
                if let (Some(limit), Some(used)) = (limit, used)
                    && limit >= 0.0
                    && used >= limit * NEARLY
                {
                    tight.push(format!("{holder} uses {used} of {limit} {name}{place}"));
                }
            }
        }
    }
    tight
}
