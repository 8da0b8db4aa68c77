//! `ephemeral "opennebula_login_token"`.

use opennebula_client::GroupId;
use tfplugin::{Attr, EphemeralResource, Model};

use crate::framework::{Context, Failure, Operation, Provider, Result, checks};

/// A token that stands for a user's password during one plan or apply, and is then revoked.
///
/// It never reaches the state or a plan file. A user can have ten tokens at a time, and changing
/// the password revokes them all.
#[derive(Clone, Default, Model)]
pub struct LoginToken {
    /// The name of the user that it acts as. Unset, it is the provider's own.
    #[input]
    username: Attr<String>,
    /// The only group that it acts in. Unset, it has all of the user's, which the server allows
    /// only if the provider's user has just the same groups.
    #[input]
    group_id: Attr<GroupId>,
    /// When it expires if the run is still going, or was killed before it could revoke it.
    #[input(default = "1h", check = checks::duration)]
    lifetime: Attr<String>,
    /// The token, to use in place of a password.
    #[output(sensitive)]
    token: Attr<String>,
}

impl EphemeralResource for LoginToken {
    type Provider = Provider;

    const NAME: &'static str = "opennebula_login_token";

    async fn open(&mut self, cx: &Context) -> tfplugin::Result<()> {
        let outcome = self.add(cx).await;
        outcome.map_err(|failure| failure.explain("create", self.subject()))
    }

    async fn close(&self, cx: &Context) -> tfplugin::Result<()> {
        let (user, token) = (self.username.text(), self.token.text());
        let revoke = async { Ok(Operation::new(cx)?.login_token_revoke(user, token).await?) };
        revoke.await.map_err(|failure: Failure| {
            let advice = format!("It expires {} after it was made.", self.lifetime.text());
            failure.advise(advice).explain("revoke", self.subject())
        })
    }
}

impl LoginToken {
    fn subject(&self) -> String {
        let user = self.username.as_str().map(|name| format!(" for {name:?}"));
        format!("a login token{}", user.unwrap_or_default())
    }

    async fn add(&mut self, cx: &Context) -> Result<()> {
        let op = Operation::new(cx)?;
        if self.username.is_unset() {
            self.username = op.username().into();
        }
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| Failure::new(error.to_string()))?;
        self.token = secret.iter().map(|byte| format!("{byte:02x}")).collect();
        let lifetime = humantime::parse_duration(self.lifetime.text()).unwrap_or_default();
        let seconds = i32::try_from(lifetime.as_secs()).unwrap_or(i32::MAX);
        let (user, token) = (self.username.text(), self.token.text());
        match (op.login_token_add(user, token, seconds, self.group_id.value())).await {
            Err(error) if error.says("Cannot create a full token") => Err(Failure::from(error)
                .advise("Set `group_id` to one of that user's groups.")
                .at("group_id")),
            Err(error) if error.is_not_found() => {
                Err(Failure::new("There is no user of that name.").at("username"))
            }
            outcome => Ok(outcome?),
        }
    }
}
