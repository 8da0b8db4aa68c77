//! Backup jobs. They run when asked; their schedules are only stored.

use std::collections::{BTreeMap, BTreeSet};

use crate::cloud::{
    Call, Cloud, Code, Failure, Id, Kind, Meta, Methods, Object, Reply, Right, Session, View,
    id_list, join_ids, now, stored,
};
use crate::compute::vm::{self, ScheduledAction};
use crate::compute::yes_no;
use crate::template::{Template, Vector};
use crate::xml::Xml;

const DEFAULT_PRIORITY: i32 = 50;

/// How far a VM has come in the latest run, in the order in which the lists are shown.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Done,
    Waiting,
    Running,
    Failed,
}

#[derive(Clone)]
pub struct BackupJob {
    meta: Meta,
    priority: i32,
    schedule: BTreeMap<Id, ScheduledAction>,
    progress: BTreeMap<Id, Progress>,
    last_start: u64,
    last_duration: u64,
}

stored!(BackupJob, Kind::BackupJob, platform.backup_jobs);

impl BackupJob {
    fn vms_at(&self, wanted: Progress) -> impl Iterator<Item = Id> {
        self.progress
            .iter()
            .filter(move |(_, progress)| **progress == wanted)
            .map(|(&vm, _)| vm)
    }
}

impl Object for BackupJob {
    fn write(&self, view: &View, xml: &mut Xml) {
        use Progress::{Done, Failed, Running, Waiting};
        self.meta.write_head(xml);
        xml.text("PRIORITY", self.priority)
            .text("LAST_BACKUP_TIME", self.last_start)
            .text("LAST_BACKUP_DURATION", self.last_duration);
        xml.ids("SCHED_ACTIONS", self.schedule.keys());
        for (name, progress) in [
            ("UPDATED_VMS", Done),
            ("OUTDATED_VMS", Waiting),
            ("BACKING_UP_VMS", Running),
            ("ERROR_VMS", Failed),
        ] {
            xml.ids(name, self.vms_at(progress));
        }
        xml.element("TEMPLATE", |xml| {
            self.meta.template.write_attributes(xml);
            if !view.listing {
                for (&id, action) in &self.schedule {
                    action.write(xml, id, self.meta.id, "BACKUPJOB");
                }
            }
        });
    }

    /// The priority and the schedule change only through their own calls.
    fn set_template(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        mut template: Template,
    ) -> Result<(), Failure> {
        template.remove("PRIORITY");
        template.remove("SCHED_ACTION");
        complete(cloud, id, &mut template).map_err(Failure::update)?;
        let job = cloud.get_mut::<Self>(id)?;
        job.progress.retain(|vm, _| vms_of(&template).contains(vm));
        job.meta.template = template;
        Ok(())
    }
}

fn vms_of(template: &Template) -> BTreeSet<Id> {
    id_list(template.text("BACKUP_VMS"))
}

/// The job that a VM is in. It stays in it when it is done.
pub fn job_of(cloud: &Cloud, vm: Id) -> Option<Id> {
    cloud
        .platform
        .backup_jobs
        .iter()
        .find(|job| vms_of(&job.meta.template).contains(&vm))
        .map(|job| job.meta.id)
}

/// Fills in the defaults, which also replace unknown choices, and checks that the VMs are free.
fn complete(cloud: &Cloud, id: Id, template: &mut Template) -> Result<(), String> {
    let mut choose = |key: &str, choices: &[&'static str]| {
        let choice = choices
            .iter()
            .find(|choice| choice.eq_ignore_ascii_case(template.text(key)))
            .unwrap_or(&choices[0]);
        template.set(key, choice);
        *choice
    };
    choose("FS_FREEZE", &["NONE", "AGENT", "SUSPEND"]);
    choose("EXECUTION", &["SEQUENTIAL", "PARALLEL"]);
    if choose("MODE", &["FULL", "INCREMENT"]) == "INCREMENT" {
        choose("INCREMENT_MODE", &["CBT", "SNAPSHOT"]);
    }
    template.set(
        "KEEP_LAST",
        template.number::<u32>("KEEP_LAST").unwrap_or(0),
    );
    template.set(
        "BACKUP_VOLATILE",
        yes_no(template.is_yes("BACKUP_VOLATILE")),
    );
    let mut vms: Vec<Id> = template
        .text("BACKUP_VMS")
        .split(',')
        .filter_map(|vm| vm.trim().parse().ok())
        .collect();
    vms.dedup();
    template.set("BACKUP_VMS", join_ids(&vms));
    for vm in vms
        .into_iter()
        .filter(|&vm| cloud.compute.vms.get(vm).is_some())
    {
        if let Some(other) = job_of(cloud, vm).filter(|&other| other != id) {
            return Err(format!(
                "Unable to add VM {vm} to Backup Job {id}. It's already in Backup Job {other}"
            ));
        }
    }
    Ok(())
}

pub fn register(methods: &mut Methods) {
    methods.owned::<BackupJob>();
    methods.verb::<BackupJob>("allocate", allocate);
    methods.verb::<BackupJob>("delete", |cloud, call| {
        super::delete::<BackupJob>(cloud, call, Right::Manage, |_, _| None)
    });
    methods.verb::<BackupJob>("priority", set_priority);
    methods.verb::<BackupJob>("backup", run);
    methods.verb::<BackupJob>("retry", retry);
    methods.verb::<BackupJob>("cancel", |cloud, call| {
        let job = cloud.manage::<BackupJob>(call.session, call.int(0)?)?;
        job.progress
            .retain(|_, progress| matches!(progress, Progress::Done | Progress::Failed));
        Ok(job.meta.id.into())
    });
    methods.verb::<BackupJob>("schedadd", |cloud, call| {
        let id = cloud
            .authorize::<BackupJob>(call.session, Right::Manage, call.int(0)?)?
            .meta
            .id;
        let action = backup_action(sent_action(cloud, call.string(1)?, Code::Action)?)
            .map_err(Failure::action)?;
        Ok(schedule(cloud, id, action)?.into())
    });
    methods.verb::<BackupJob>("schedupdate", |cloud, call| {
        let (id, sent) = (
            call.int(1)?,
            sent_action(cloud, call.string(2)?, Code::Internal)?,
        );
        let action = cloud
            .manage::<BackupJob>(call.session, call.int(0)?)?
            .schedule
            .get_mut(&id);
        let action = action.ok_or_else(|| {
            Failure::internal(format!("SCHED_ACTION with id = {id} doesn't exist"))
        })?;
        *action = action.merged(&sent, now()).map_err(Failure::internal)?;
        Ok(id.into())
    });
    methods.verb::<BackupJob>("scheddelete", |cloud, call| {
        let id = call.int(1)?;
        let removed = cloud
            .manage::<BackupJob>(call.session, call.int(0)?)?
            .schedule
            .remove(&id);
        removed
            .map(|_| id.into())
            .ok_or_else(|| ScheduledAction::missing(id))
    });
}

fn sent_action(cloud: &Cloud, source: &str, code: Code) -> Result<Vector, Failure> {
    cloud
        .parse(source)?
        .vector("SCHED_ACTION")
        .cloned()
        .ok_or_else(|| Failure::new(code, "No SCHED_ACTION attribute in template"))
}

fn backup_action(mut sent: Vector) -> Result<ScheduledAction, String> {
    ScheduledAction::new(sent.set("ACTION", "backup").set("ARGS", ""), now())
}

fn schedule(cloud: &mut Cloud, job: Id, action: ScheduledAction) -> Result<Id, Failure> {
    let id = cloud.compute.next_scheduled_action;
    cloud.get_mut::<BackupJob>(job)?.schedule.insert(id, action);
    cloud.compute.next_scheduled_action += 1;
    Ok(id)
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let mut template = cloud.parse(call.string(0)?)?;
    cloud.authorize_create(call.session, Kind::BackupJob)?;
    let priority = template
        .take("PRIORITY")
        .and_then(|priority| priority.parse().ok())
        .unwrap_or(DEFAULT_PRIORITY);
    if !(0..100).contains(&priority) {
        return Err(Failure::internal("Wrong priority value"));
    }
    if priority > DEFAULT_PRIORITY && !call.session.is_admin() {
        return Err(Failure::forbidden(
            call.session.uid,
            "Not authorized to perform CREATE BACKUPJOB",
        ));
    }
    let (name, pool) = (
        template.take("NAME").unwrap_or_default(),
        &cloud.platform.backup_jobs,
    );
    pool.check_new_name(&name, call.session.uid)
        .map_err(|reason| Failure::internal(reason.replace("BACKUPJOB", "BACKUP JOB")))?;
    let actions = template
        .take_vectors("SCHED_ACTION")
        .into_iter()
        .map(backup_action);
    let actions = actions
        .collect::<Result<Vec<_>, _>>()
        .map_err(Failure::internal)?;
    complete(cloud, pool.next_id(), &mut template).map_err(Failure::internal)?;
    let meta = Meta::owned(call.session, name, template);
    let job = BackupJob {
        meta,
        priority,
        schedule: BTreeMap::new(),
        progress: BTreeMap::new(),
        last_start: 0,
        last_duration: 0,
    };
    let id = cloud.platform.backup_jobs.add(job);
    actions
        .into_iter()
        .try_for_each(|action| schedule(cloud, id, action).map(drop))?;
    Ok(id.into())
}

fn set_priority(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, priority) = (call.int(0)?, call.int(1)?);
    if !(0..100).contains(&priority) {
        return Err(Failure::action("Wrong priority value"));
    }
    cloud.authorize::<BackupJob>(
        call.session,
        if priority < DEFAULT_PRIORITY {
            Right::Manage
        } else {
            Right::Admin
        },
        id,
    )?;
    cloud.get_mut::<BackupJob>(id)?.priority = priority;
    Ok(id.into())
}

fn run(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = call.int(0)?;
    let job = cloud.manage::<BackupJob>(call.session, id)?;
    if job
        .vms_at(Progress::Waiting)
        .chain(job.vms_at(Progress::Running))
        .next()
        .is_some()
    {
        return Err(Failure::action(
            "Unable to execute Backup Job, pending backups in progress",
        ));
    }
    job.progress = vms_of(&job.meta.template)
        .into_iter()
        .map(|vm| (vm, Progress::Waiting))
        .collect();
    job.last_start = now();
    cloud.later(move |cloud| start_waiting(cloud, id));
    Ok(id.into())
}

fn retry(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = call.int(0)?;
    let progress = cloud
        .manage::<BackupJob>(call.session, id)?
        .progress
        .values_mut();
    progress
        .filter(|progress| **progress == Progress::Failed)
        .for_each(|progress| *progress = Progress::Waiting);
    cloud.later(move |cloud| start_waiting(cloud, id));
    Ok(id.into())
}

fn start_waiting(cloud: &mut Cloud, id: Id) {
    let Some(job) = cloud.platform.backup_jobs.get(id) else {
        return;
    };
    let (template, vms) = (
        job.meta.template.clone(),
        job.vms_at(Progress::Waiting).collect::<Vec<_>>(),
    );
    let settings: Vector = ["KEEP_LAST", "BACKUP_VOLATILE", "FS_FREEZE", "MODE"]
        .into_iter()
        .map(|key| (key, template.text(key)))
        .collect();
    for vm in vms {
        let started = vm::back_up_for_job(
            cloud,
            vm,
            template.number("DATASTORE_ID").unwrap_or(-1),
            &settings,
        );
        if let Some(job) = cloud.platform.backup_jobs.get_mut(id) {
            job.progress.insert(
                vm,
                if started.is_ok() {
                    Progress::Running
                } else {
                    Progress::Failed
                },
            );
        }
    }
}

/// Tells a VM's job, if it has one that is running, how its backup ended.
pub fn backup_ended(cloud: &mut Cloud, vm: Id, works: bool) {
    for job in cloud
        .platform
        .backup_jobs
        .iter_mut()
        .filter(|job| job.progress.get(&vm) == Some(&Progress::Running))
    {
        job.progress.insert(
            vm,
            if works {
                Progress::Done
            } else {
                Progress::Failed
            },
        );
        job.last_duration = now().saturating_sub(job.last_start);
    }
}
