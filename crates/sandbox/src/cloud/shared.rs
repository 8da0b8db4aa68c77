//! The methods that work alike on many kinds of object.

use super::meta::Lock;
use super::{
    Call, Cloud, Failure, Id, Methods, Object, Reply, Right, Session, View, check_name, now,
};
use crate::platform::{Group, User};
use crate::xml::Xml;

impl Methods {
    /// Adds `one.KIND.VERB`.
    pub fn verb<T: Object>(
        &mut self,
        verb: &str,
        handler: impl Fn(&mut Cloud, &Call) -> Reply + Send + Sync + 'static,
    ) {
        self.add(format!("one.{}.{verb}", T::KIND.prefix()), handler);
    }

    /// Adds info, update, rename and a pool listing without filters.
    pub fn unowned<T: Object>(&mut self) {
        self.verb::<T>("info", info::<T>);
        self.verb::<T>("update", update::<T>);
        self.verb::<T>("rename", rename::<T>);
        self.add(
            format!("one.{}pool.info", T::KIND.prefix()),
            |cloud, call| {
                let visible = T::pool(cloud)
                    .iter()
                    .rev()
                    .filter(|object| cloud.is_visible(call.session, *object));
                Ok(listing(cloud, call, visible).into())
            },
        );
    }

    /// Adds info, update, rename, chmod, chown, lock, unlock and a pool listing with filters.
    pub fn owned<T: Object>(&mut self) {
        self.unowned::<T>();
        self.verb::<T>("chmod", chmod::<T>);
        self.verb::<T>("chown", chown::<T>);
        self.verb::<T>("lock", lock::<T>);
        self.verb::<T>("unlock", unlock::<T>);
        self.add(
            format!("one.{}pool.info", T::KIND.prefix()),
            |cloud, call| Ok(listing(cloud, call, select::<T>(cloud, call, |_| true)?).into()),
        );
    }
}

pub fn info<T: Object>(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, decrypt) = (call.int(0)?, call.flag(1)?);
    let object = cloud.authorize_despite_lock::<T>(call.session, Right::Use, id)?;
    Ok(document(cloud, call, object, decrypt).into())
}

/// The XML of one object. Only an administrator gets it decrypted.
pub fn document<T: Object>(cloud: &Cloud, call: &Call, object: &T, decrypt: bool) -> String {
    let view = View {
        cloud,
        session: call.session,
        listing: false,
        decrypt: decrypt && call.session.is_admin(),
    };
    Xml::document(T::KIND.element(), |xml| object.write(&view, xml))
}

/// The XML of a pool.
pub fn listing<'a, T: Object>(
    cloud: &Cloud,
    call: &Call,
    objects: impl IntoIterator<Item = &'a T>,
) -> String {
    let view = View {
        cloud,
        session: call.session,
        listing: true,
        decrypt: false,
    };
    Xml::document(&format!("{}_POOL", T::KIND.element()), |xml| {
        for object in objects {
            xml.element(T::KIND.element(), |xml| object.write(&view, xml));
        }
    })
}

/// The visible objects that a pool call's owner filter keeps, oldest first.
pub fn owned_by<'a, T: Object>(
    cloud: &'a Cloud,
    session: &Session,
    whose: i32,
) -> Result<Vec<&'a T>, Failure> {
    if whose < -4 {
        return Err(Failure::api("Incorrect filter_flag"));
    }
    let chosen = T::pool(cloud).iter().filter(|object| {
        let meta = object.meta();
        let theirs = match whose {
            -4 => meta.gid == session.gid,
            -3 => meta.uid == session.uid,
            -2 => true,
            -1 => meta.uid == session.uid || session.groups.contains(&meta.gid),
            uid => meta.uid == uid,
        };
        theirs && cloud.is_visible(session, *object)
    });
    Ok(chosen.collect())
}

/// Applies a pool call's first three parameters: whose objects, and a range of IDs or a page.
pub fn select<'a, T: Object>(
    cloud: &'a Cloud,
    call: &Call,
    keep: impl Fn(&T) -> bool,
) -> Result<Vec<&'a T>, Failure> {
    let (whose, start, end) = (call.int(0)?, call.int(1)?, call.int(2)?);
    let owned = owned_by::<T>(cloud, call.session, whose)?;
    let chosen = owned.into_iter().rev().filter(|object| {
        let id = object.meta().id;
        let in_range = end < -1 || start == -1 || id >= start && (end == -1 || id <= end);
        in_range && keep(object)
    });
    Ok(if end < -1 {
        chosen
            .skip(usize::try_from(start).unwrap_or(0))
            .take(end.unsigned_abs() as usize)
            .collect()
    } else {
        chosen.collect()
    })
}

pub fn update<T: Object>(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, source) = (call.int(0)?, call.string(1)?);
    let old = &cloud
        .authorize::<T>(call.session, Right::Manage, id)?
        .meta()
        .template;
    let merges = call.merges(2)?;
    let sent = cloud
        .parse(source)
        .map_err(|failure| Failure::update(failure.text()))?;
    let mut template = if merges {
        old.clone()
    } else {
        Default::default()
    };
    template.merge(sent);
    if let Some(name) = call.session.restricted_change::<T>(old, &mut template) {
        return Err(Failure::update(format!(
            "Tried to change restricted attribute: {name}"
        )));
    }
    // The server does not notice that its database refused the write.
    if template.is_storable() {
        template.encrypt(T::ENCRYPTED);
        T::set_template(cloud, call.session, id, template)?;
    }
    Ok(id.into())
}

pub fn rename<T: Object>(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, name) = (call.int(0)?, call.string(1)?);
    if cloud.get::<T>(id)?.meta().name == name {
        return Ok(id.into());
    }
    let uid = cloud
        .authorize::<T>(call.session, Right::Manage, id)?
        .meta()
        .uid;
    if let Some(other) = T::pool(cloud).named(name, uid) {
        let (noun, other) = (T::KIND.noun(), other.meta().id);
        return Err(Failure::action(format!(
            "{noun} cannot be renamed to {name} because it collides with {noun} {other}"
        )));
    }
    check_name(name).map_err(Failure::action)?;
    cloud.get_mut::<T>(id)?.meta_mut().name = name.into();
    T::after_rename(cloud, id);
    Ok(id.into())
}

pub fn chmod<T: Object>(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = call.int(0)?;
    let bits = (1..=9)
        .map(|index| call.int(index))
        .collect::<Result<Vec<_>, _>>()?;
    set_permissions::<T>(cloud, call.session, id, &bits)
}

/// Takes the nine bits of chmod, where -1 leaves one as it is.
pub fn set_permissions<T: Object>(
    cloud: &mut Cloud,
    session: &Session,
    id: Id,
    bits: &[i32],
) -> Reply {
    let old = cloud.get::<T>(id)?.meta().permissions;
    let mut new = old;
    for (place, &bit) in bits.iter().enumerate().filter(|(_, bit)| **bit != -1) {
        new.set(place, bit == 1);
    }
    let right = if (old.0 ^ new.0) & 0o111 == 0 {
        Right::Manage
    } else {
        Right::Admin
    };
    cloud.authorize::<T>(session, right, id)?;
    if bits.iter().any(|bit| !(-1..=1).contains(bit)) {
        return Err(Failure::internal(
            "New permission values must be -1, 0 or 1",
        ));
    }
    cloud.get_mut::<T>(id)?.meta_mut().permissions = new;
    Ok(id.into())
}

pub fn chown<T: Object>(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, uid, gid) = (call.int(0)?, call.int(1)?, call.int(2)?);
    let user = if uid >= 0 {
        Some((uid, cloud.get::<User>(uid)?.meta.name.clone()))
    } else {
        None
    };
    let group = if gid >= 0 {
        Some((gid, cloud.get::<Group>(gid)?.meta.name.clone()))
    } else {
        None
    };
    let meta = cloud
        .authorize::<T>(call.session, Right::Manage, id)?
        .meta();
    let (uid, uname) = user.unwrap_or((meta.uid, meta.uname.clone()));
    let (gid, gname) = group.unwrap_or((meta.gid, meta.gname.clone()));
    if uid != meta.uid {
        cloud.authorize::<User>(call.session, Right::Manage, uid)?;
    }
    if gid != meta.gid {
        cloud.authorize::<Group>(call.session, Right::Use, gid)?;
    }
    if let Some(other) = T::pool(cloud)
        .named(&meta.name, uid)
        .map(T::meta)
        .filter(|other| other.id != id)
    {
        let (label, other) = (T::KIND.label(), other.id);
        return Err(Failure::internal(format!(
            "USER [{uid}] already owns {label} [{other}] with NAME {}",
            meta.name
        )));
    }
    T::before_chown(cloud, call.session, id, uid, gid)?;
    let meta = cloud.get_mut::<T>(id)?.meta_mut();
    (meta.uid, meta.uname, meta.gid, meta.gname) = (uid, uname, gid, gname);
    Ok(id.into())
}

pub fn lock<T: Object>(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, level, test) = (call.int(0)?, call.int(1)?, call.flag(2)?);
    let held = &cloud
        .authorize_despite_lock::<T>(call.session, Right::Manage, id)?
        .meta()
        .lock;
    let level = match level {
        1..=3 => level,
        4 => 1,
        _ => return Err(Failure::action("Wrong lock level specified")),
    };
    match held {
        Some(held) if test => return Err(Failure::action(held.time.to_string())),
        Some(held) if !may_lift(call, Some(held.owner)) => {
            return Err(Failure::action("Error trying to lock the resource."));
        }
        _ => {}
    }
    let lock = Lock {
        level,
        owner: call.session.uid,
        time: now(),
        request_id: call.request_id,
    };
    cloud.get_mut::<T>(id)?.meta_mut().lock = Some(lock);
    Ok(id.into())
}

pub fn unlock<T: Object>(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = call.int(0)?;
    let held = &cloud
        .authorize_despite_lock::<T>(call.session, Right::Manage, id)?
        .meta()
        .lock;
    // To an ordinary user, no lock at all is also somebody else's.
    if !may_lift(call, held.as_ref().map(|lock| lock.owner)) {
        return Err(Failure::action(
            "Cannot unlock: Lock is owned by another user",
        ));
    }
    cloud.get_mut::<T>(id)?.meta_mut().lock = None;
    Ok(id.into())
}

fn may_lift(call: &Call, owner: Option<Id>) -> bool {
    call.session.is_admin() || owner == Some(call.session.uid)
}
