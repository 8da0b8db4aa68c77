//! Talking to the user, through Packer.

use std::rc::Rc;

use anyhow::Result;

use super::rpc::{self, Client};

#[derive(Clone)]
pub struct Ui(pub(super) Rc<Client>);

impl Ui {
    pub async fn say(&self, text: impl Into<String>) {
        self.tell("Ui.Say", text.into()).await;
    }

    pub async fn error(&self, text: impl Into<String>) {
        self.tell("Ui.Error", text.into()).await;
    }

    /// Fails if Packer has no terminal.
    pub async fn ask(&self, question: &str) -> Result<String> {
        Ok(rpc::text(&self.0.call("Ui.Ask", question.into()).await?))
    }

    /// Cleaning up goes on when Packer is gone, so a failure here is no reason to stop.
    async fn tell(&self, method: &str, text: String) {
        if let Err(error) = self.0.call(method, text.as_str().into()).await {
            tracing::warn!("{text} ({error})");
        }
    }
}
