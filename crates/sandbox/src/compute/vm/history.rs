//! A VM's history: where it ran, and which action ended each stretch.

use crate::cloud::{Call, Id, Meta, now};
use crate::xml::Xml;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    None = 0,
    Migrate = 1,
    LiveMigrate = 2,
    Undeploy = 5,
    UndeployHard = 6,
    Stop = 9,
    Suspend = 10,
    Delete = 13,
    DeleteRecreate = 14,
    Poweroff = 19,
    PoweroffHard = 20,
    DiskAttach = 21,
    DiskDetach = 22,
    NicAttach = 23,
    NicDetach = 24,
    DiskSnapshotCreate = 25,
    DiskSnapshotDelete = 26,
    Terminate = 27,
    TerminateHard = 28,
    DiskResize = 29,
    Resize = 35,
    DiskSnapshotRevert = 41,
    AliasAttach = 46,
    AliasDetach = 47,
    Backup = 50,
    NicUpdate = 51,
    PciAttach = 58,
    PciDetach = 59,
    Restore = 60,
    Exec = 61,
}

/// Who asked for an action.
#[derive(Clone, Copy)]
pub struct Requester {
    uid: Id,
    gid: Id,
    request: i32,
}

impl Requester {
    pub const SERVER: Self = Self {
        uid: 0,
        gid: 0,
        request: 0,
    };
    const NOBODY: Self = Self {
        uid: -1,
        gid: -1,
        request: -1,
    };

    pub fn posing_as(self, owner: &Meta) -> Self {
        Self {
            uid: owner.uid,
            gid: owner.gid,
            ..self
        }
    }
}

impl From<&Call<'_>> for Requester {
    fn from(call: &Call) -> Self {
        Self {
            uid: call.session.uid,
            gid: call.session.gid,
            request: call.request_id,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Span {
    start: u64,
    end: u64,
}

impl Span {
    pub fn open(&mut self) {
        *self = Self {
            start: now(),
            end: 0,
        };
    }

    pub fn close(&mut self) {
        if self.start != 0 && self.end == 0 {
            self.end = now();
        }
    }
}

#[derive(Clone)]
pub struct Placement {
    pub host: Id,
    pub hostname: String,
    pub cluster: Id,
    pub vm_mad: String,
    pub datastore: Id,
    pub tm_mad: String,
    pub by_scheduler: bool,
}

#[derive(Clone)]
pub struct Record {
    pub placement: Placement,
    pub whole: Span,
    pub prolog: Span,
    pub running: Span,
    pub epilog: Span,
    pub action: Action,
    requester: Requester,
}

#[derive(Clone, Default)]
pub struct History(Vec<Record>);

impl History {
    pub fn last(&self) -> Option<&Record> {
        self.0.last()
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut Record)) {
        self.0.last_mut().map(edit);
    }

    pub fn note(&mut self, action: Action, requester: Requester) {
        self.edit(|record| (record.action, record.requester) = (action, requester));
    }

    /// Forgets an action that failed.
    pub fn retract(&mut self) {
        self.note(Action::None, Requester::NOBODY);
    }

    pub fn close(&mut self) {
        self.edit(|record| {
            [
                &mut record.whole,
                &mut record.prolog,
                &mut record.running,
                &mut record.epilog,
            ]
            .into_iter()
            .for_each(Span::close)
        });
    }

    pub fn begin(&mut self, placement: Placement) {
        self.close();
        let (whole, idle) = (
            Span {
                start: now(),
                end: 0,
            },
            Span::default(),
        );
        self.0.push(Record {
            placement,
            whole,
            prolog: idle,
            running: idle,
            epilog: idle,
            action: Action::None,
            requester: Requester::NOBODY,
        });
    }

    /// Begins a record in the same place, with the VM running.
    pub fn resume(&mut self) {
        if let Some(last) = self.last() {
            self.begin(last.placement.clone());
            self.edit(|record| record.running.open());
        }
    }

    /// Every change of hardware ends a record and begins the next.
    pub fn split(&mut self, action: Action, requester: Requester, powered_off: bool) {
        self.note(action, requester);
        self.resume();
        if powered_off {
            self.note(Action::Poweroff, Requester::NOBODY);
            self.edit(|record| record.running.close());
        }
    }

    pub fn write(&self, xml: &mut Xml, vm: Id, detail: Detail, v6_server: bool) {
        let skipped = if detail == Detail::Full {
            0
        } else {
            self.0.len().saturating_sub(1)
        };
        xml.element("HISTORY_RECORDS", |xml| {
            for (sequence, record) in self.0.iter().enumerate().skip(skipped) {
                xml.element("HISTORY", |xml| {
                    record.write(xml.text("OID", vm).text("SEQ", sequence), detail, v6_server)
                });
            }
        });
    }

    /// Writes the records that overlap a period, each ending with `more`. -1 is an open end.
    pub fn write_period(
        &self,
        xml: &mut Xml,
        vm: Id,
        (from, to): (i32, i32),
        v6_server: bool,
        more: impl Fn(&mut Xml),
    ) {
        for (sequence, record) in self.0.iter().enumerate() {
            let Span { start, end } = record.whole;
            let ended_before = end != 0 && u64::try_from(from).is_ok_and(|from| end <= from);
            let began_after = u64::try_from(to).is_ok_and(|to| start >= to);
            if !ended_before && !began_after {
                xml.element("HISTORY", |xml| {
                    xml.text("OID", vm).text("SEQ", sequence);
                    record.write(xml, Detail::Full, v6_server);
                    more(xml);
                });
            }
        }
    }
}

/// How much of a VM a reply shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Short,
    Extended,
    Full,
}

impl Record {
    fn write(&self, xml: &mut Xml, detail: Detail, v6_server: bool) {
        let place = &self.placement;
        xml.text("HOSTNAME", &place.hostname)
            .text("HID", place.host)
            .text("CID", place.cluster);
        if detail == Detail::Short {
            xml.text("DS_ID", place.datastore)
                .cdata("VM_MAD", &place.vm_mad)
                .cdata("TM_MAD", &place.tm_mad);
            xml.text("ACTION", self.action as u8);
            return;
        }
        xml.text("STIME", self.whole.start)
            .text("ETIME", self.whole.end);
        xml.cdata("VM_MAD", &place.vm_mad)
            .cdata("TM_MAD", &place.tm_mad)
            .text("DS_ID", place.datastore);
        if !v6_server {
            let (plan, step) = if place.by_scheduler {
                (-1, 0)
            } else {
                (-2, -1)
            };
            xml.text("PLAN_ID", plan).text("ACTION_ID", step);
        }
        xml.text("PSTIME", self.prolog.start)
            .text("PETIME", self.prolog.end);
        xml.text("RSTIME", self.running.start)
            .text("RETIME", self.running.end);
        xml.text("ESTIME", self.epilog.start)
            .text("EETIME", self.epilog.end)
            .text("ACTION", self.action as u8);
        xml.text("UID", self.requester.uid)
            .text("GID", self.requester.gid)
            .text("REQUEST_ID", self.requester.request);
    }
}
