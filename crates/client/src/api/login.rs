//! Login tokens.

use crate::{Client, Error, GroupId, Result};

impl Client {
    /// Makes `token` stand for a user's password for at least one and at most `seconds` seconds.
    /// With `group`, it acts in that group alone. Without, the caller must be in the same groups as
    /// the user, even if it is an administrator.
    pub async fn login_token_add(
        &self,
        user: &str,
        token: &str,
        seconds: i32,
        group: Option<GroupId>,
    ) -> Result<()> {
        // No time at all would revoke it.
        self.login(user, token, seconds.max(1), group).await
    }

    /// Revokes one token. It is no error if that is gone already.
    pub async fn login_token_revoke(&self, user: &str, token: &str) -> Result<()> {
        match self.login(user, token, 0, None).await {
            Err(error) if error.is_not_found() || error.says("Could not find token") => Ok(()),
            outcome => outcome,
        }
    }

    async fn login(
        &self,
        user: &str,
        token: &str,
        seconds: i32,
        group: Option<GroupId>,
    ) -> Result<()> {
        // The server would make up a token that a repeat cannot find, or revoke all of the user's.
        if token.is_empty() {
            return Err(Error::Invalid("a login token cannot be empty".into()));
        }
        self.write_idempotent("one.user.login", (user, token, seconds, group))
            .await
    }
}
