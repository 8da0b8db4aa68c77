//! The ways in which an image comes to be: allocated, cloned or saved from a disk.

use std::collections::BTreeSet;

use super::{Backup, Image, ImageType, Phase, download};
use crate::DriverAction;
use crate::cloud::{Call, Cloud, Failure, Id, Kind, Meta, Reply, Right, Session, dated, now};
use crate::compute::snapshots::Snapshots;
use crate::compute::vm;
use crate::platform::{self, Datastore, DatastoreType};
use crate::template::Template;

/// What the dummy datastore driver reports for any file, in MiB.
const FILE_SIZE: i64 = 1024;

fn refusal(reason: impl std::fmt::Display) -> Failure {
    Failure::allocate(Kind::Image, reason)
}

impl Image {
    fn new(meta: Meta, kind: ImageType, datastore: Id, size: i64) -> Self {
        Self {
            meta,
            kind,
            phase: Phase::Locked,
            persistent: false,
            datastore,
            size,
            format: String::new(),
            source: String::new(),
            path: String::new(),
            filesystem: String::new(),
            registered: now(),
            users: Vec::new(),
            clones: BTreeSet::new(),
            cloned_from: None,
            backup: None,
            snapshots: Some(Snapshots::default()),
        }
    }

    fn copy(&self, meta: Meta, datastore: Id) -> Self {
        Self {
            format: self.format.clone(),
            path: self.source.clone(),
            ..Self::new(meta, self.kind, datastore, self.size)
        }
    }
}

pub fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let (source, datastore, skip_capacity_check) = (call.string(0)?, call.int(1)?, call.flag(2)?);
    let mut template = cloud.parse(source)?;
    let holds = cloud.get::<Datastore>(datastore)?.kind;
    if !matches!(holds, DatastoreType::Image | DatastoreType::File) {
        return Err(refusal(
            "New images can only be allocated in a files or image datastore.",
        ));
    }
    let appliance = template.number("FROM_APP");
    if let Some(appliance) = appliance {
        platform::export_appliance(cloud, appliance, &mut template)?;
    }
    let downloaded = download::fetch(&template).transpose();
    let downloaded = downloaded
        .map_err(|_| Failure::internal("Cannot parse image SIZE: Failed to get image head"))?;
    let size = if appliance.is_some() || template.text("PATH").is_empty() {
        template.number("SIZE")
    } else if let Some(file) = &downloaded {
        Some(file.size)
    } else {
        Some(FILE_SIZE)
    };
    let size = size.ok_or_else(|| {
        Failure::internal("Cannot parse image SIZE: Wrong number or missing SIZE attribute.")
    })?;
    if !template.text("PATH").is_empty() && !cloud.attempt(DriverAction::FindImage) {
        return Err(Failure::internal(format!(
            "Cannot parse image SIZE: {} does not exist",
            template.text("PATH")
        )));
    }
    let is_checked = !skip_capacity_check || !call.session.is_admin();
    if is_checked && !cloud.get::<Datastore>(datastore)?.has_room(size) {
        return Err(Failure::action("Not enough space in datastore"));
    }
    call.session.check_restricted::<Image>(&template)?;
    cloud.authorize_create(call.session, Kind::Image)?;
    cloud.authorize::<Datastore>(call.session, Right::Use, datastore)?;

    let mut take = |name| template.take(name).unwrap_or_default();
    let [name, kind, persistent, path, source, format, filesystem, ..] = [
        "NAME",
        "TYPE",
        "PERSISTENT",
        "PATH",
        "SOURCE",
        "FORMAT",
        "FS",
        "SIZE",
        "DRIVER",
        "TM_MAD",
    ]
    .map(&mut take);
    cloud
        .compute
        .images
        .check_new_name(&name, call.session.uid)
        .map_err(refusal)?;
    let kind = ImageType::parse(if kind.is_empty() { "OS" } else { &kind })
        .ok_or_else(|| refusal("Unknown type "))?;
    let image = Image {
        persistent: kind.is_writable() && persistent.eq_ignore_ascii_case("yes"),
        path,
        source,
        format,
        filesystem,
        ..Image::new(
            Meta::owned(call.session, name, template),
            kind,
            datastore,
            size,
        )
    };
    check(&image, holds).map_err(refusal)?;
    let format = match (image.path.is_empty(), image.format.as_str()) {
        (false, _) => "dummy_format",
        (true, "") => "raw",
        (true, format) => format,
    };
    if downloaded.is_some_and(|file| !file.is_intact) {
        cloud.failing_once.push(DriverAction::CreateImage);
    }
    Ok(store(
        cloud,
        Image {
            format: format.into(),
            ..image
        },
    )?
    .into())
}

fn check(image: &Image, holds: DatastoreType) -> Result<(), &'static str> {
    match (image.kind.is_file(), holds == DatastoreType::File) {
        (true, false) => {
            return Err(
                "IMAGES of type KERNEL, RAMDISK and CONTEXT cannot be registered in an IMAGE_DS datastore",
            );
        }
        (false, true) => {
            return Err(
                "Only IMAGES of type KERNEL, RAMDISK and CONTEXT can be registered in a FILE_DS datastore",
            );
        }
        _ => {}
    }
    match (image.path.is_empty(), image.source.is_empty()) {
        (false, false) => Err("PATH and SOURCE cannot be both set."),
        (true, false) if image.format.is_empty() => Err("SOURCE needs FORMAT to be set."),
        (true, true) if !image.kind.is_writable() => Err("No PATH nor SOURCE in template."),
        _ => Ok(()),
    }
}

/// Clones an image into a datastore, or into its own for -1.
pub fn clone(
    cloud: &mut Cloud,
    session: &Session,
    id: Id,
    name: &str,
    datastore: Id,
) -> Result<Id, Failure> {
    let original = cloud.authorize::<Image>(session, Right::Use, id)?;
    if original.kind.is_file() {
        return Err(refusal("KERNEL, RAMDISK and CONTEXT cannot be cloned."));
    }
    if original
        .snapshots
        .as_ref()
        .is_some_and(|snapshots| !snapshots.is_empty())
    {
        return Err(Failure::action("Cannot clone images with snapshots"));
    }
    let datastore = if datastore == -1 {
        original.datastore
    } else {
        datastore
    };
    cloud.authorize_create(session, Kind::Image)?;
    if cloud
        .authorize::<Datastore>(session, Right::Use, datastore)?
        .kind
        != DatastoreType::Image
    {
        return Err(Failure::action(
            "Clone only supported for IMAGE_DS Datastores",
        ));
    }
    if !cloud.get::<Datastore>(datastore)?.has_room(original.size) {
        return Err(Failure::action("Not enough space in datastore"));
    }
    cloud
        .compute
        .images
        .check_new_name(name, session.uid)
        .map_err(refusal)?;
    if original.phase != Phase::Ready || original.persistent && !original.users.is_empty() {
        return Err(refusal(format!(
            "Cannot clone image in state: {}",
            original.state().1
        )));
    }
    let copy = original.copy(
        Meta::owned(session, name, original.meta.template.clone()),
        datastore,
    );
    let copy = store(
        cloud,
        Image {
            persistent: original.persistent,
            cloned_from: Some(id),
            ..copy
        },
    )?;
    (cloud.get_mut::<Image>(id)?).change_use(|it| it.clones.insert(copy));
    Ok(copy)
}

/// Makes an image from the disk of a VM that was itself made from the image `origin`.
pub fn save_as(
    cloud: &mut Cloud,
    session: &Session,
    origin: Id,
    name: &str,
    kind: &str,
    size: i64,
    mut template: Template,
) -> Result<Id, Failure> {
    let original = cloud.get::<Image>(origin)?;
    cloud.authorize_create(session, Kind::Image)?;
    cloud.authorize::<Datastore>(session, Right::Use, original.datastore)?;
    cloud
        .compute
        .images
        .check_new_name(name, session.uid)
        .map_err(refusal)?;
    let kind = if kind.is_empty() {
        original.kind
    } else {
        ImageType::parse(kind).ok_or_else(|| refusal("Unknown type "))?
    };
    for key in ["DEV_PREFIX", "TARGET"] {
        if let Some(value) = original.meta.template.get(key) {
            template.set(key, value);
        }
    }
    let copy = original.copy(Meta::owned(session, name, template), original.datastore);
    store(
        cloud,
        Image {
            kind,
            size,
            path: String::new(),
            ..copy
        },
    )
}

/// Stores a new image, which stays locked until the datastore driver has made it.
fn store(cloud: &mut Cloud, mut image: Image) -> Result<Id, Failure> {
    let template = &mut image.meta.template;
    match image.kind {
        kind if kind.is_writable() => template.set_default("DEV_PREFIX", "sd"),
        ImageType::Cdrom if cloud.is_v6() => template.set_default("DEV_PREFIX", "hd"),
        _ => _ = template.remove("DEV_PREFIX"),
    }
    if !template.is_storable() {
        return Err(refusal("Error transforming the Image to XML."));
    }
    platform::quota::admit_image(cloud, &image)?;
    let original = image.cloned_from;
    let id = cloud.compute.images.add(image);
    cloud.drive(DriverAction::CreateImage, move |cloud, works| {
        let images = &mut cloud.compute.images;
        if let Some(original) = original.and_then(|original| images.get_mut(original)) {
            original.change_use(|it| it.clones.remove(&id));
        }
        let Some(image) = images
            .get_mut(id)
            .filter(|image| image.phase == Phase::Locked)
        else {
            return;
        };
        image.cloned_from = None;
        if !works {
            image.phase = Phase::Error;
            image
                .meta
                .template
                .set("ERROR", dated("Error copying image in the datastore"));
        } else {
            image.phase = Phase::Ready;
            if image.source.is_empty() {
                image.source = "dummy_path".into();
            }
        }
        for user in image.users.clone() {
            vm::image_settled(cloud, user);
        }
    });
    Ok(id)
}

/// Stores a finished backup of a VM.
pub fn add_backup(cloud: &mut Cloud, vm: &vm::Vm, datastore: Id) -> Id {
    let name = format!("{} {}", vm.meta.id, now());
    let meta = Meta {
        name,
        lock: None,
        template: Template::default(),
        ..vm.meta.clone()
    };
    let disks = vm
        .template
        .vectors("DISK")
        .filter_map(|disk| disk.number("DISK_ID"))
        .collect();
    cloud.compute.images.add(Image {
        phase: Phase::Ready,
        persistent: true,
        source: "dummy-backup-id".into(),
        format: "raw".into(),
        backup: Some(Backup {
            vm: vm.meta.id,
            disks,
            template: vm.template.clone(),
            increments: Vec::new(),
        }),
        ..Image::new(meta, ImageType::Backup, datastore, FILE_SIZE)
    })
}
