//! The `source` by which a configuration asks for the provider.

use std::str::FromStr;

const REGISTRIES: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];
const NAME: &str = "opennebula";

/// A source address, such as `registry.example.com/platform/opennebula`.
#[derive(Clone, Debug)]
pub struct Source {
    host: Option<String>,
    namespace: String,
}

impl Source {
    /// The full addresses that the tools take these for. No source means `OpenNebula/opennebula`.
    pub fn addresses(sources: &[Self]) -> Vec<String> {
        let official = [Self {
            host: None,
            namespace: NAME.to_owned(),
        }];
        let mut addresses = Vec::new();
        for source in if sources.is_empty() {
            &official
        } else {
            sources
        } {
            let hosts = (source.host.as_deref()).map_or(REGISTRIES.to_vec(), |host| vec![host]);
            for host in hosts {
                let address = format!("{host}/{}/{NAME}", source.namespace);
                if !addresses.contains(&address) {
                    addresses.push(address);
                }
            }
        }
        addresses
    }
}

impl FromStr for Source {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let (host, namespace) = match Vec::from_iter(text.split('/'))[..] {
            [namespace, NAME] => (None, namespace),
            [host, namespace, NAME] => (Some(host), namespace),
            _ => return Err("write it as [HOST/]NAMESPACE/opennebula"),
        };
        let is_label = |label: &str| {
            let is_word = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric());
            !label.starts_with('-')
                && !label.ends_with('-')
                && !label.is_empty()
                && label.split('-').all(is_word)
        };
        if !is_label(namespace) {
            return Err("a namespace has only letters, digits and inner dashes");
        }
        // The tools' mirrors cannot spell a port.
        if !host.is_none_or(|host| host.split('.').all(is_label)) {
            return Err("its host must be a name in ASCII, without a port");
        }
        Ok(Self {
            host: host.map(str::to_owned),
            namespace: namespace.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_read_as_the_tools_read_it() {
        let addresses = |text: &str| text.parse().map(|it| Source::addresses(&[it]));
        assert_eq!(
            addresses("OpenNebula/opennebula"),
            Ok(Source::addresses(&[]))
        );
        assert_eq!(
            addresses("TF.example.com/a-b/opennebula"),
            Ok(vec!["tf.example.com/a-b/opennebula".to_owned()])
        );
        for wrong in [
            "opennebula",
            "acme/one",
            "../acme/opennebula",
            "example.com/opennebula",
            "example.com:8443/acme/opennebula",
            "https://example.com/acme/opennebula",
        ] {
            assert!(addresses(wrong).is_err(), "{wrong}");
        }
    }
}
