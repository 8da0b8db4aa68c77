//! Between the parts of a rule as people write them and as the bit masks that the server keeps.

type Parsed = Result<u64, String>;
type Names = [(&'static str, u64)];

pub const ONE: u64 = 1 << 32;
pub const GROUP: u64 = 1 << 33;
pub const ALL: u64 = 1 << 34;
pub const CLUSTER: u64 = 1 << 35;
const SIGNS: [(char, u64); 3] = [('#', ONE), ('@', GROUP), ('%', CLUSTER)];

/// The bits of a resource that say which objects it means. The others say which kinds.
pub const SCOPE: u64 = (1 << 36) - 1;
pub const HOST: u64 = 1 << 37;
pub const NET: u64 = 1 << 38;
pub const DATASTORE: u64 = 1 << 44;
pub const KINDS: &Names = &[
    ("VM", 1 << 36),
    ("HOST", HOST),
    ("NET", NET),
    ("IMAGE", 1 << 39),
    ("USER", 1 << 40),
    ("TEMPLATE", 1 << 41),
    ("GROUP", 1 << 42),
    ("ACL", 1 << 43),
    ("DATASTORE", DATASTORE),
    ("CLUSTER", 1 << 45),
    ("DOCUMENT", 1 << 46),
    ("ZONE", 1 << 47),
    ("SECGROUP", 1 << 48),
    ("VDC", 1 << 49),
    ("VROUTER", 1 << 50),
    ("MARKETPLACE", 1 << 51),
    ("MARKETPLACEAPP", 1 << 52),
    ("VMGROUP", 1 << 53),
    ("VNTEMPLATE", 1 << 54),
    ("BACKUPJOB", 1 << 56),
];

pub const CREATE: u64 = 8;
pub const RIGHTS: &Names = &[("USE", 1), ("MANAGE", 2), ("ADMIN", 4), ("CREATE", CREATE)];

pub fn user(text: &str) -> Parsed {
    scope(text, "#@")
        .ok_or_else(|| format!("{text:?} is not \"#USER_ID\", \"@GROUP_ID\" or \"*\"."))
}

pub fn zone(text: &str) -> Parsed {
    scope(text, "#").ok_or_else(|| format!("{text:?} is not \"#ZONE_ID\" or \"*\"."))
}

pub fn rights(text: &str) -> Parsed {
    union(RIGHTS, text.split('+'))
}

pub fn resource(text: &str) -> Parsed {
    let parts = text.split_once('/');
    let Some((kinds, Some(which))) = parts.map(|(kinds, which)| (kinds, scope(which, "#@%")))
    else {
        return Err(format!(
            "{text:?} must end in \"/#ID\", \"/@GROUP_ID\", \"/%CLUSTER_ID\" or \"/*\", as in \"VM+IMAGE/@100\"."
        ));
    };
    let kinds = union(KINDS, kinds.split('+'))?;
    let is_groupless = |name| ["HOST", "GROUP", "CLUSTER", "ZONE", "VDC"].contains(&name);
    match names(KINDS, kinds).find(|name| is_groupless(*name)) {
        Some(name) if which & GROUP != 0 => Err(format!(
            "No {name} belongs to a group, so \"@\" cannot pick one."
        )),
        _ => Ok(kinds | which),
    }
}

/// The bits of all these names.
pub fn union<'a>(known: &Names, words: impl IntoIterator<Item = &'a str>) -> Parsed {
    words.into_iter().try_fold(0, |mask, word| {
        let is_meant = |(name, _): &&(&str, u64)| name.eq_ignore_ascii_case(word.trim());
        let (_, bit) = known.iter().find(is_meant).ok_or_else(|| {
            let names: Vec<_> = names(known, u64::MAX).collect();
            format!("{word:?} is not one of {}.", names.join(", "))
        })?;
        Ok(mask | bit)
    })
}

/// The names of the bits in `mask`, in the server's order.
pub fn names(known: &Names, mask: u64) -> impl Iterator<Item = &'static str> {
    let held = known.iter().filter(move |(_, bit)| mask & bit != 0);
    held.map(|(name, _)| *name)
}

pub fn print_names(known: &Names, mask: u64) -> String {
    names(known, mask).collect::<Vec<_>>().join("+")
}

pub fn print_scope(mask: u64) -> String {
    match SIGNS.iter().find(|(_, bit)| mask & bit != 0) {
        Some((sign, _)) => format!("{sign}{}", mask & (ONE - 1)),
        None => "*".to_owned(),
    }
}

pub fn print_resource(mask: u64) -> String {
    format!("{}/{}", print_names(KINDS, mask), print_scope(mask))
}

fn scope(text: &str, allowed_signs: &str) -> Option<u64> {
    let text = text.trim();
    if text == "*" {
        return Some(ALL);
    }
    let mut signs = SIGNS
        .iter()
        .filter(|(sign, _)| allowed_signs.contains(*sign));
    signs.find_map(|(sign, bit)| {
        let id: i32 = text.strip_prefix(*sign)?.parse().ok()?;
        Some(bit | u64::try_from(id).ok()?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_masks_of_the_servers_own_rules() {
        let stock = "VM+IMAGE+TEMPLATE+DOCUMENT+SECGROUP+VMGROUP+BACKUPJOB/*";
        assert_eq!(resource(stock), Ok(0x0121_4294_0000_0000));
        assert_eq!(print_resource(0x0121_4294_0000_0000), stock);
        assert_eq!(
            resource("MARKETPLACEAPP+marketplace/*"),
            Ok(0x18_0004_0000_0000)
        );
        assert_eq!(user("@1"), Ok(0x2_0000_0001));
        assert_eq!(zone("#0"), Ok(0x1_0000_0000));
        assert_eq!(rights("create+USE"), Ok(9));
    }

    #[test]
    fn refuses_what_the_server_would() {
        for text in [
            "VM",
            "VM/",
            "/*",
            "VM/#-1",
            "VM/#2147483648",
            "CAR/*",
            "HOST/@1",
        ] {
            assert!(resource(text).is_err(), "{text}");
        }
        assert!(user("%1").is_err() && user("7").is_err() && zone("@0").is_err());
        assert!(rights("").is_err());
    }
}
