//! The provider crate's `plugin()`, or a plugin with nothing in it until that crate has one.
#![allow(dead_code, unused_imports)]

pub fn current() -> tfplugin::Plugin {
    use opennebula_provider::*;
    plugin()
}

fn plugin() -> tfplugin::Plugin {
    tfplugin::Plugin::new::<Empty>()
}

/// No settings.
#[derive(Clone, Default, tfplugin::Object)]
struct Empty {
    /// The URL of the XML-RPC API.
    #[input]
    endpoint: tfplugin::Attr<String>,
}

impl tfplugin::Provider for Empty {
    type Settings = Self;
    const DIALECT: tfplugin::Dialect = tfplugin::Dialect {
        same_text: str::eq,
        same_key: str::eq,
        check_text: |_| Ok(()),
    };

    async fn configure(settings: Self) -> tfplugin::Result<Self> {
        Ok(settings)
    }

    fn is_reachable(&self) -> bool {
        false
    }
}
