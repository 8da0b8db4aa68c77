//! Monitoring and accounting. A running VM has one sample, taken now, and uses half of what it has.

use super::history::Detail;
use super::{State, Vm};
use crate::cloud::{Call, Cloud, Methods, Reply, Right, View, now, shared};
use crate::xml::Xml;

pub fn register(methods: &mut Methods) {
    methods.verb::<Vm>("monitoring", |cloud, call| {
        let vm = cloud.authorize_despite_lock::<Vm>(call.session, Right::Use, call.int(0)?)?;
        Ok(samples([vm]).into())
    });
    methods.add("one.vmpool.monitoring", |cloud, call| {
        let vms = shared::owned_by::<Vm>(cloud, call.session, call.int(0)?)?;
        Ok(samples(vms).into())
    });
    methods.add("one.vmpool.accounting", accounting);
    // Nothing is billed.
    methods.add("one.vmpool.showback", |_, _| {
        Ok(Xml::document("SHOWBACK_RECORDS", |_| ()).into())
    });
}

fn samples<'a>(vms: impl IntoIterator<Item = &'a Vm>) -> String {
    Xml::document("MONITORING_DATA", |xml| {
        for vm in vms.into_iter().filter(|vm| vm.state == State::Running) {
            let size = |key| vm.template.number::<f64>(key).unwrap_or(0.0);
            xml.element("MONITORING", |xml| {
                xml.cdata("CPU", size("CPU") * 50.0);
                for counter in ["DISKRDBYTES", "DISKRDIOPS", "DISKWRBYTES", "DISKWRIOPS"] {
                    xml.cdata(counter, 0);
                }
                xml.cdata("ID", vm.id())
                    .cdata("MEMORY", size("MEMORY") * 512.0)
                    .cdata("NETRX", 0)
                    .cdata("NETTX", 0)
                    .cdata("TIMESTAMP", now());
            });
        }
    })
}

/// Each record shows its VM as it is now, where the server keeps a copy from the record's time.
fn accounting(cloud: &mut Cloud, call: &Call) -> Reply {
    let vms = shared::owned_by::<Vm>(cloud, call.session, call.int(0)?)?;
    let period = (call.int(1)?, call.int(2)?);
    let view = View {
        cloud,
        session: call.session,
        listing: true,
        decrypt: false,
    };
    let records = Xml::document("HISTORY_RECORDS", |xml| {
        for vm in vms {
            vm.history
                .write_period(xml, vm.id(), period, cloud.is_v6(), |xml| {
                    xml.element("VM", |xml| vm.write_detail(&view, xml, Detail::Extended));
                });
        }
    });
    Ok(records.into())
}
