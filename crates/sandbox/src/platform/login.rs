//! Passwords, authentication drivers and login tokens.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::{User, config};
use crate::cloud::{Call, Cloud, Failure, Id, Kind, Methods, Reply, Right, Session, now};
use crate::xml::Xml;

const MAX_TOKENS: usize = 10;
const DEFAULT_UMASK: u16 = 0o177;

#[derive(Clone)]
pub struct Credentials {
    pub driver: String,
    /// Hashed if the driver was `core` when it was set.
    pub password: String,
    tokens: BTreeMap<String, Token>,
}

#[derive(Clone)]
struct Token {
    expires: Option<u64>,
    /// The only group in which the token acts.
    group: Option<Id>,
}

impl Token {
    fn is_live(&self) -> bool {
        self.expires.is_none_or(|time| now() < time)
    }
}

impl Credentials {
    pub fn new(driver: &str, password: &str) -> Self {
        let password = if driver == "core" {
            digest(password)
        } else {
            password.into()
        };
        Self {
            driver: driver.into(),
            password,
            tokens: BTreeMap::new(),
        }
    }

    pub fn revoke_tokens(&mut self) {
        self.tokens.clear();
    }

    pub fn write_tokens(&self, xml: &mut Xml) {
        for (secret, token) in &self.tokens {
            xml.element("LOGIN_TOKEN", |xml| {
                xml.text("TOKEN", secret).text(
                    "EXPIRATION_TIME",
                    token.expires.map_or(-1, u64::cast_signed),
                );
                xml.text("EGID", token.group.unwrap_or(-1));
            });
        }
    }
}

fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

pub fn random_secret() -> String {
    digest(&fastrand::u128(..).to_string())
}

pub fn check_password(password: &str) -> Result<(), String> {
    match password
        .chars()
        .find(|&c| c == ' ' || ('\t'..='\r').contains(&c))
    {
        Some(bad) => Err(format!(
            "Invalid password, character '{bad}' is not allowed"
        )),
        None if password.is_empty() => Err("Invalid password, it cannot be empty".into()),
        None => Ok(()),
    }
}

/// A setting of an authentication driver. Unknown drivers have none.
pub fn setting<'a>(cloud: &'a Cloud, driver: &str, key: &str) -> &'a str {
    config::driver(&cloud.platform.config, "AUTH_MAD_CONF", driver)
        .map_or("", |driver| driver.text(key))
}

/// The session for `name:password` or `name:token`. Of the drivers, only `core` takes a password.
pub fn authenticate(cloud: &Cloud, credentials: &str) -> Option<Session> {
    let (name, secret) = credentials.split_once(':')?;
    let user = cloud
        .platform
        .users
        .named(name, -1)
        .filter(|user| user.enabled)?;
    let Credentials {
        driver,
        password,
        tokens,
    } = &user.credentials;
    let session = session_of(cloud, user.meta.id)?;
    let Some(token) = tokens.get(secret) else {
        return if driver == "core" && *password == digest(secret) {
            Some(session)
        } else {
            None
        };
    };
    match token.group {
        _ if !token.is_live() => None,
        Some(gid) => {
            if !user.groups.contains(&gid) {
                return None;
            }
            let group = cloud.platform.groups.get(gid)?;
            Some(Session {
                gid,
                gname: group.meta.name.clone(),
                groups: [gid].into(),
                ..session
            })
        }
        None => Some(session),
    }
}

/// The session in which the server acts for a user, as when it schedules that user's VM.
pub fn session_of(cloud: &Cloud, uid: Id) -> Option<Session> {
    let user = cloud.platform.users.get(uid)?;
    Some(Session {
        uid,
        gid: user.meta.gid,
        uname: user.meta.name.clone(),
        gname: cloud.platform.groups.get(user.meta.gid)?.meta.name.clone(),
        groups: user.groups.clone(),
        umask: u16::from_str_radix(user.meta.template.text("UMASK"), 8)
            .map_or(DEFAULT_UMASK, |umask| umask & 0o777),
    })
}

pub fn register(methods: &mut Methods) {
    methods.verb::<User>("passwd", change_password);
    methods.verb::<User>("chauth", change_driver);
    methods.verb::<User>("login", login);
}

/// Revokes every token.
fn change_password(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, password) = (call.int(0)?, call.string(1)?);
    let driver = cloud
        .authorize::<User>(call.session, Right::Manage, id)?
        .credentials
        .driver
        .clone();
    if !call.session.is_admin() && setting(cloud, &driver, "PASSWORD_CHANGE") != "YES" {
        return Err(Failure::action(format!(
            "Password for driver {driver} cannot be changed."
        )));
    }
    check_password(password).map_err(Failure::action)?;
    cloud.get_mut::<User>(id)?.credentials = Credentials::new(&driver, password);
    Ok(id.into())
}

/// Without a password the stored one stays as it is, even if the new driver cannot read it.
fn change_driver(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, driver, password) = (call.int(0)?, call.string(1)?, call.string(2)?);
    cloud.authorize::<User>(call.session, Right::Admin, id)?;
    let credentials = &mut cloud.get_mut::<User>(id)?.credentials;
    if password.is_empty() {
        credentials.driver = driver.into();
    } else {
        check_password(password).map_err(Failure::action)?;
        *credentials = Credentials::new(driver, password);
    }
    Ok(id.into())
}

fn login(cloud: &mut Cloud, call: &Call) -> Reply {
    let (name, secret, seconds, gid) = (
        call.string(0)?,
        call.string(1)?,
        call.int(2)?,
        call.int_or(3, -1)?,
    );
    let id = cloud
        .platform
        .users
        .named(name, -1)
        .ok_or_else(|| Failure::missing(Kind::User, -1))?
        .meta
        .id;
    let user = cloud.authorize::<User>(call.session, Right::Manage, id)?;
    let longest = setting(cloud, &user.credentials.driver, "MAX_TOKEN_TIME")
        .parse::<u64>()
        .ok();
    let user = cloud.get_mut::<User>(id)?;
    let tokens = &mut user.credentials.tokens;
    if seconds == 0 {
        if secret.is_empty() {
            tokens.clear();
        } else if tokens.remove(secret).is_none() {
            return Err(Failure::api(format!("Could not find token: {secret}")));
        }
        return Ok(secret.into());
    }
    tokens.retain(|_, token| token.is_live());
    let in_group = user.groups.contains(&gid) && call.session.groups.contains(&gid);
    let objections = [
        (seconds < -1, "Wrong valid period for token"),
        (
            gid != -1 && !call.session.is_admin() && !in_group,
            "EGID is not in user group list",
        ),
        (
            gid == -1 && user.groups != call.session.groups,
            "Cannot create a full token with a specific group token",
        ),
        (
            tokens.len() >= MAX_TOKENS,
            "Max number of tokens limit reached.",
        ),
    ];
    if let Some((_, reason)) = objections.into_iter().find(|(applies, _)| *applies) {
        return Err(Failure::api(reason));
    }
    let secret = if secret.is_empty() {
        random_secret()
    } else {
        secret.into()
    };
    let lifetime = u64::try_from(seconds).ok().into_iter().chain(longest).min();
    // Asking again for a live token succeeds, and leaves its time and group as they were.
    tokens.entry(secret.clone()).or_insert(Token {
        expires: lifetime.map(|lifetime| now() + lifetime),
        group: if gid != -1 { Some(gid) } else { None },
    });
    Ok(secret.into())
}
