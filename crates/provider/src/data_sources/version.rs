//! The server's version.

use tfplugin::{Attr, DataSource, Model};

use crate::framework::{Context, Failure, Operation, Provider};

/// Tells which version of OpenNebula the provider talks to.
#[derive(Clone, Default, Model)]
pub struct Version {
    /// The whole version, such as `6.10.5`.
    #[output]
    version: Attr<String>,
    /// The 6 of 6.10.5.
    #[output]
    major: Attr<i64>,
    /// The 10 of 6.10.5.
    #[output]
    minor: Attr<i64>,
    /// The 5 of 6.10.5.
    #[output]
    patch: Attr<i64>,
}

impl DataSource for Version {
    type Provider = Provider;
    type Model = Self;

    const NAME: &'static str = "opennebula_version";

    async fn read(cx: &Context, _: &Self) -> tfplugin::Result<Self> {
        let ask = async { Ok::<_, Failure>(Operation::new(cx)?.version().await?) };
        let version = ask
            .await
            .map_err(|failure| failure.explain("look up", "the server's version"))?;
        Ok(Self {
            version: version.to_string().into(),
            major: i64::from(version.major).into(),
            minor: i64::from(version.minor).into(),
            patch: i64::from(version.patch).into(),
        })
    }
}
