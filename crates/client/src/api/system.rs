//! What the server says about itself, which is asked for once.

use std::sync::Arc;

use crate::{Client, Element, Error, Object, Result, Template, Version, kind::User};

impl Client {
    /// The server's version, asked for once.
    pub async fn version(&self) -> Result<Version> {
        const METHOD: &str = "one.system.version";
        let ask = || async {
            let text: String = self.read(METHOD, ()).await?;
            text.parse()
                .map_err(|error: Error| Error::bad_reply(METHOD, error.to_string()))
        };
        self.limited(
            "the server's version",
            self.shared.version.get_or_try_init(ask),
        )
        .await?
        .copied()
    }

    /// The user that the client signs in as, asked for once.
    pub async fn whoami(&self) -> Result<Object<User>> {
        let ask = || async {
            Object::from_xml(&self.read::<String>("one.user.info", (-1, false)).await?)
        };
        self.limited("the user's details", self.shared.user.get_or_try_init(ask))
            .await?
            .cloned()
    }

    /// The server's settings from oned.conf, asked for once. They are empty if it will not say.
    pub async fn configuration(&self) -> Result<Arc<Template>> {
        let ask = || async {
            match self.read::<Element>("one.system.config", ()).await {
                Ok(configuration) => Ok(Arc::new(Template::from(&configuration))),
                Err(Error::Refused { .. }) => Ok(Arc::default()),
                Err(error) => Err(error),
            }
        };
        let configuration = self.shared.configuration.get_or_try_init(ask);
        self.limited("the server's settings", configuration)
            .await?
            .cloned()
    }
}
