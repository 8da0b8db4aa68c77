//! How a user proves who it is.

use opennebula_client::{Object, kind};
use sha2::{Digest, Sha256};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model};

use crate::framework::{Failure, Operation, Result};

const DRIVERS: &[&str] = &[
    "core",
    "public",
    "ssh",
    "x509",
    "ldap",
    "saml",
    "server_cipher",
    "server_x509",
    "custom",
];

#[derive(Clone, Default, Model)]
pub struct Login {
    /// What checks its credentials. A change needs the password too, but for `ldap` and `saml`.
    #[arg(default = "core", one_of = DRIVERS, on_change = Update)]
    pub auth_driver: Attr<String>,
    /// Its password, which the state then holds. One that someone else sets is drift. A change
    /// revokes the user's login tokens. For `ldap` it is the distinguished name, with `%20` for a space.
    #[arg(sensitive, check = password, on_change = Update)]
    password: Attr<String>,
    /// Its password, kept out of the plan and the state, so that drift goes unseen. It is sent
    /// when `password_wo_version` or `auth_driver` changes. It needs Terraform or OpenTofu 1.11.
    #[arg(write_only, check = password, conflicts_with(password), on_change = Nothing)]
    password_wo: Attr<String>,
    /// Change this number to send `password_wo` again.
    #[arg(at_least = 1, on_change = Update)]
    password_wo_version: Attr<i64>,
}

fn password(text: &str) -> std::result::Result<(), String> {
    if text.contains(|c: char| c.is_ascii_whitespace()) {
        return Err("OpenNebula allows no white space in a password.".into());
    }
    Ok(())
}

fn is_distinguished_name(text: &str) -> bool {
    let is_attribute = |part: &str| {
        let (name, value) = part.split_once('=').unwrap_or_default();
        !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphabetic())
            && value.contains(|c| c != '=')
    };
    text.contains(',') && text.split(',').next().is_some_and(is_attribute)
}

impl Login {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        if self.is_ignored() {
            let detail = "The directory checks an `ldap` user's password. OpenNebula keeps only a distinguished name, such as `uid=ann,dc=example,dc=org`, and this is none. Remove the line.";
            diagnostics.push(
                Diagnostic::warning("The password of an `ldap` user is not sent", detail)
                    .at("auth_driver"),
            );
        }
        if !self.password_wo.is_unset() && self.password_wo_version.is_unset() {
            let detail = "`password_wo` needs `password_wo_version`, since no plan can see it change. Start with 1.";
            diagnostics.push(Diagnostic::invalid("password_wo", detail));
        }
    }

    /// The server stores a password in a form that depends on the driver, and cannot convert it.
    pub fn check(&self, prior: Option<&Self>) -> Result<()> {
        let is_new = |driver: &&str| prior.is_none_or(|prior| prior.auth_driver.text() != *driver);
        let is_missing = self.password.is_unset() && self.password_wo.is_unset();
        match self.auth_driver.as_str().filter(is_new) {
            Some(driver) if is_missing && !["ldap", "saml"].contains(&driver) => Err(Failure::new(
                format!("The {driver} driver needs a password."),
            )
            .advise("Set `password_wo` or `password`.")
            .at("password")),
            _ => Ok(()),
        }
    }

    /// The password to send, which is empty if there is none.
    pub fn secret(&self) -> &str {
        if self.is_ignored() { "" } else { self.given() }
    }

    fn given(&self) -> &str {
        self.password.as_str().unwrap_or(self.password_wo.text())
    }

    /// The `ldap` driver keeps a distinguished name here, in the clear. A real password must not end up there.
    fn is_ignored(&self) -> bool {
        self.auth_driver.text() == "ldap"
            && !self.given().is_empty()
            && !is_distinguished_name(self.given())
    }

    pub fn observe(&mut self, user: &Object<kind::User>) {
        self.auth_driver = user.field("AUTH_DRIVER").into();
        if self.password.is_set() && !self.is_held_by(user) {
            self.password = Attr::Unset;
        }
    }

    /// Sends a password only if it differs, since that revokes every login token.
    pub async fn apply(
        &self,
        op: &Operation<'_>,
        user: &Object<kind::User>,
        prior: &Self,
    ) -> Result<()> {
        let driver = self.auth_driver.text();
        let is_due =
            self.password.is_set() || self.password_wo_version != prior.password_wo_version;
        if user.field("AUTH_DRIVER") != Some(driver) {
            op.user_set_driver(user.id, driver, self.secret()).await?;
        } else if is_due && !self.is_held_by(user) {
            op.user_set_password(user.id, self.secret()).await?;
        }
        Ok(())
    }

    fn is_held_by(&self, user: &Object<kind::User>) -> bool {
        let held = user.field("PASSWORD").unwrap_or_default();
        match (self.secret(), self.auth_driver.text()) {
            ("", _) => true,
            (secret, "core") => held == format!("{:x}", Sha256::digest(secret)),
            (secret, _) => held == secret,
        }
    }
}
