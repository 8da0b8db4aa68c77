//! Backups of a VM. A full one is an image of its own, and an increment joins the image of its chain.

use super::{Action, Requester, State, Vm, edit, method};
use crate::DriverAction;
use crate::cloud::{Cloud, Failure, Id, Methods, Right, now};
use crate::compute::{Image, image, yes_no};
use crate::platform::{self, Datastore, DatastoreType};
use crate::template::Vector;
use crate::xml::Xml;

const ROUTES: &[(State, State)] = &[
    (State::Running, State::Backup),
    (State::Poweroff, State::BackupPoweroff),
];

pub fn register(methods: &mut Methods) {
    method(methods, "backup", Right::Admin, |cloud, vm, call| {
        if platform::backup_job_of(cloud, vm.id()).is_some() {
            return Err(Failure::internal(
                "Unable to start an individual backup for the Virtual Machine, it is part of Backup Job ID -1",
            ));
        }
        let datastore = cloud
            .authorize::<Datastore>(call.session, Right::Use, call.int(1)?)?
            .meta
            .id;
        if call.flag(2)? {
            vm.end_chain_of_increments();
        }
        vm.back_up(cloud, datastore, call.into())?;
        Ok(vm.id().into())
    });
    method(methods, "backupcancel", Right::Admin, |cloud, vm, _| {
        let then = vm
            .awaiting
            .0
            .take_if(|_| matches!(vm.state, State::Backup | State::BackupPoweroff));
        let then = then.ok_or_else(|| {
            Failure::internal(format!(
                "Could not cancel backup for VM {}, no backup in progress",
                vm.id()
            ))
        })?;
        then(cloud, vm, false);
        Ok(vm.id().into())
    });
}

/// Gives a VM the settings of its job, and starts its backup.
pub fn back_up_for_job(
    cloud: &mut Cloud,
    id: Id,
    datastore: Id,
    settings: &Vector,
) -> Result<(), Failure> {
    cloud.get::<Vm>(id)?;
    let started = edit(cloud, id, |cloud, vm| {
        vm.configure_backups(settings, true);
        vm.back_up(cloud, datastore, Requester::SERVER)
    });
    started.unwrap_or(Ok(()))
}

/// Oldest first.
fn backups_of(cloud: &Cloud, vm: Id) -> Vec<Id> {
    let is_its = |image: &&Image| image.backup.as_ref().is_some_and(|backup| backup.vm == vm);
    cloud
        .compute
        .images
        .iter()
        .filter(is_its)
        .map(|image| image.meta.id)
        .collect()
}

impl Vm {
    /// Takes a BACKUP_CONFIG. Unless it merges, what it leaves out goes back to the default.
    pub(super) fn configure_backups(&mut self, sent: &Vector, merges: bool) {
        let config = &mut self.backup_config;
        if !merges {
            let defaults = [
                ("BACKUP_VOLATILE", "NO"),
                ("FS_FREEZE", "NONE"),
                ("INCREMENT_MODE", "CBT"),
                ("INTERACTIVE", "NO"),
                ("MODE", "FULL"),
            ];
            *config = Vector::from_iter(defaults);
        }
        config.merge(sent.only(&["KEEP_LAST", "DISK_IDS"]));
        for key in ["FS_FREEZE", "MODE", "INCREMENT_MODE"] {
            sent.filled(key)
                .map(|choice| config.set(key, choice.to_uppercase()));
        }
        for key in ["BACKUP_VOLATILE", "INTERACTIVE"] {
            sent.filled(key)
                .map(|_| config.set(key, yes_no(sent.is_yes(key))));
        }
        if config.get("MODE").is_some() {
            config
                .set("INCREMENTAL_BACKUP_ID", -1)
                .set("LAST_INCREMENT_ID", -1);
        }
    }

    fn back_up(
        &mut self,
        cloud: &mut Cloud,
        datastore: Id,
        requester: Requester,
    ) -> Result<(), Failure> {
        if cloud.get::<Datastore>(datastore)?.kind != DatastoreType::Backup {
            return Err(Failure::action("Datastore needs to be of type BACKUP"));
        }
        let through = self
            .route(ROUTES, "create a new backup for")
            .map_err(|failure| Failure::internal(failure.text()))?;
        self.record_change(Action::Backup, requester);
        self.detour(
            cloud,
            through,
            DriverAction::Backup,
            move |cloud, vm, works| {
                if works {
                    vm.store_backup(cloud, datastore);
                    let kept = vm
                        .backup_config
                        .number("KEEP_LAST")
                        .filter(|&kept| kept > 0)
                        .unwrap_or(usize::MAX);
                    backups_of(cloud, vm.id())
                        .into_iter()
                        .rev()
                        .skip(kept)
                        .for_each(|old| _ = cloud.compute.images.remove(old));
                }
                platform::backup_ended(cloud, vm.id(), works);
            },
        );
        Ok(())
    }

    pub(super) fn end_chain_of_increments(&mut self) {
        if self.backup_config.get("MODE").is_some() {
            self.backup_config
                .set("INCREMENTAL_BACKUP_ID", -1)
                .set("LAST_INCREMENT_ID", -1);
        }
    }

    fn store_backup(&mut self, cloud: &mut Cloud, datastore: Id) {
        if self.backup_config.text("MODE") != "INCREMENT" {
            image::add_backup(cloud, self, datastore);
            return;
        }
        let chain = self.backup_config.number("INCREMENTAL_BACKUP_ID");
        let chain = chain.filter(|id| cloud.compute.images.get(*id).is_some());
        let id = chain.unwrap_or_else(|| image::add_backup(cloud, self, datastore));
        if let Some(backup) = cloud
            .compute
            .images
            .get_mut(id)
            .and_then(|it| it.backup.as_mut())
        {
            self.backup_config
                .set("INCREMENTAL_BACKUP_ID", id)
                .set("LAST_INCREMENT_ID", backup.increments.len());
            backup.increments.push(now());
        }
    }

    pub(super) fn write_backups(&self, cloud: &Cloud, xml: &mut Xml) {
        let mut config = self.backup_config.clone();
        platform::backup_job_of(cloud, self.id()).map(|job| config.set("BACKUP_JOB_ID", job));
        xml.element("BACKUPS", |xml| {
            xml.element("BACKUP_CONFIG", |xml| config.write_keys(xml))
                .ids("BACKUP_IDS", backups_of(cloud, self.id()));
        });
    }
}
