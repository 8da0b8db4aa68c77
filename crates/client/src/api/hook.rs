//! Calls on hooks.

use crate::{Client, HookId, Result, Template};

impl Client {
    /// Creates a hook.
    pub async fn hook_allocate(&self, template: &Template) -> Result<HookId> {
        self.write("one.hook.allocate", template).await
    }
}
