//! Talking to the user, through Packer.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use rmpv::Value;

use super::rpc::{self, Client};

/// How many bytes a progress bar moves at a time.
const PROGRESS_STEP: i64 = 1 << 20;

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

/// What provisioners print comes through the plugin, on its way back to Packer.
pub(super) struct Relay<'a> {
    packer: &'a Client,
    /// The bytes that each progress bar has yet to hear of.
    progress: RefCell<HashMap<String, i64>>,
}

impl<'a> Relay<'a> {
    pub fn to(packer: &'a Client) -> Self {
        Self {
            packer,
            progress: RefCell::default(),
        }
    }

    /// An upload waits for its progress bar after every 32 kB, so those calls are gathered.
    pub async fn pass(&self, method: &str, call: Value) -> Result<Value> {
        let (bar, verb) = method.rsplit_once('.').unwrap_or_default();
        let mut bytes = self.progress.borrow_mut().remove(bar).unwrap_or_default();
        if verb == "Add" {
            bytes = bytes.saturating_add(call.as_i64().unwrap_or_default());
            if bytes >= PROGRESS_STEP {
                return self.packer.call(method, bytes.into()).await;
            }
            self.progress.borrow_mut().insert(bar.to_owned(), bytes);
            return Ok(Value::Nil);
        }
        if bytes > 0 {
            self.packer
                .call(&format!("{bar}.Add"), bytes.into())
                .await?;
        }
        self.packer.call(method, call).await
    }
}
