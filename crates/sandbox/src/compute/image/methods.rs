//! The methods that change or delete an image.

use super::{Image, ImageType, Phase, create};
use crate::DriverAction;
use crate::cloud::{Call, Cloud, Failure, Id, Methods, Reply, Right, Session, dated};
use crate::compute::snapshots::Snapshots;

pub fn register(methods: &mut Methods) {
    methods.owned::<Image>();
    methods.verb::<Image>("allocate", create::allocate);
    methods.verb::<Image>("clone", |cloud, call| {
        Ok(create::clone(
            cloud,
            call.session,
            call.int(0)?,
            call.string(1)?,
            call.int_or(2, -1)?,
        )?
        .into())
    });
    methods.verb::<Image>("delete", |cloud, call| {
        Ok(delete(cloud, call.session, call.int(0)?, call.flag(1)?)?.into())
    });
    methods.verb::<Image>("enable", enable);
    methods.verb::<Image>("persistent", persistent);
    methods.verb::<Image>("chtype", change_type);
    methods.verb::<Image>("snapshotdelete", |cloud, call| {
        snapshot(cloud, call, Snapshots::check_removable, Snapshots::remove)
    });
    methods.verb::<Image>("snapshotrevert", |cloud, call| {
        snapshot(cloud, call, Snapshots::check_exists, Snapshots::revert)
    });
    methods.verb::<Image>("snapshotflatten", |cloud, call| {
        snapshot(cloud, call, Snapshots::check_exists, |snapshots, _| {
            *snapshots = Snapshots::default()
        })
    });
}

pub fn delete(cloud: &mut Cloud, session: &Session, id: Id, force: bool) -> Result<Id, Failure> {
    let locked = cloud.get::<Image>(id)?.phase == Phase::Locked;
    cloud.authorize::<Image>(
        session,
        if locked && force {
            Right::Admin
        } else {
            Right::Manage
        },
        id,
    )?;
    let image = cloud.get_mut::<Image>(id)?;
    let refuse = |reason: String| Err(Failure::action(format!("Cannot delete image. {reason}")));
    if !image.clones.is_empty() {
        return refuse(format!(
            "There are {} active clone operations.",
            image.clones.len()
        ));
    }
    if !image.users.is_empty() {
        return refuse(format!("There are {} VMs using it.", image.users.len()));
    }
    if locked && !force {
        return refuse("Image is in state LOCKED, use force to delete it.".into());
    }
    if image.source.is_empty() || force && image.phase == Phase::Error {
        cloud.compute.images.remove(id);
        return Ok(id);
    }
    image.phase = Phase::Deleting;
    cloud.drive(DriverAction::DeleteImage, move |cloud, works| {
        if works || force {
            cloud.compute.images.remove(id);
        } else if let Some(image) = cloud.compute.images.get_mut(id) {
            image.phase = Phase::Error;
            image
                .meta
                .template
                .set("ERROR", dated("Error removing image from datastore"));
        }
    });
    Ok(id)
}

fn enable(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, enable) = (call.int(0)?, call.bool(1)?);
    let image = cloud.manage::<Image>(call.session, id)?;
    if !image.is_idle() || matches!(image.phase, Phase::Locked | Phase::Deleting) {
        let verb = if enable { "enable" } else { "disable" };
        return Err(Failure::internal(format!(
            "Could not {verb} image: Image cannot be in state {}.",
            image.state().1
        )));
    }
    image.phase = if enable {
        Phase::Ready
    } else {
        Phase::Disabled
    };
    Ok(id.into())
}

fn persistent(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, persistent) = (call.int(0)?, call.bool(1)?);
    let image = cloud.manage::<Image>(call.session, id)?;
    if image.kind.is_file() {
        return Err(Failure::action(
            "KERNEL, RAMDISK and CONTEXT must be non-persistent",
        ));
    }
    let wanted = if persistent {
        "persistent"
    } else {
        "non-persistent"
    };
    let refuse = |reason: &str| {
        Err(Failure::internal(format!(
            "Could not make image {wanted}: {reason}"
        )))
    };
    if !image.is_idle() || image.phase == Phase::Deleting {
        return refuse(&format!("Image cannot be in state {}.", image.state().1));
    }
    if image
        .snapshots
        .as_ref()
        .is_some_and(|snapshots| !snapshots.is_empty())
    {
        return refuse("Image has snapshots.");
    }
    image.persistent = persistent;
    Ok(id.into())
}

fn change_type(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, name) = (call.int(0)?, call.string(1)?);
    let image = cloud.manage::<Image>(call.session, id)?;
    image.kind = Some(ImageType::parse(name).ok_or_else(|| Failure::internal("Unknown type "))?)
        .filter(|kind| kind.is_file() == image.kind.is_file())
        .ok_or_else(|| {
            Failure::action(
                "Cannot change image type to an incompatible type for the current datastore.",
            )
        })?;
    Ok(id.into())
}

fn snapshot(
    cloud: &mut Cloud,
    call: &Call,
    check: fn(&Snapshots, Id) -> Result<(), &'static str>,
    apply: fn(&mut Snapshots, Id),
) -> Reply {
    let (id, snapshot) = (call.int(0)?, call.int(1)?);
    let image = cloud.manage::<Image>(call.session, id)?;
    if image.phase != Phase::Ready || !image.is_idle() {
        return Err(Failure::action(format!(
            "Cannot change snapshots in state {}",
            image.state().1
        )));
    }
    check(&image.snapshots.clone().unwrap_or_default(), snapshot).map_err(Failure::action)?;
    image.phase = Phase::Locked;
    cloud.drive(DriverAction::Snapshot, move |cloud, works| {
        let Some(image) = cloud.compute.images.get_mut(id) else {
            return;
        };
        image.phase = Phase::Ready;
        if works {
            apply(image.snapshots.get_or_insert_default(), snapshot);
            image.snapshots.take_if(|snapshots| snapshots.is_empty());
        }
    });
    Ok(id.into())
}
