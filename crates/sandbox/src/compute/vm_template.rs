//! VM templates.

use crate::cloud::{Call, Cloud, Failure, Kind, Meta, Methods, Object, Reply, View, now, stored};
use crate::xml::Xml;

pub struct VmTemplate {
    pub meta: Meta,
    registered: u64,
}

stored!(VmTemplate, Kind::Template, compute.templates);

impl Object for VmTemplate {
    fn write(&self, view: &View, xml: &mut Xml) {
        self.meta.write_head(xml);
        xml.text("REGTIME", self.registered);
        view.write_template::<Self>(xml, "TEMPLATE", &self.meta.template);
    }
}

pub fn register(methods: &mut Methods) {
    methods.owned::<VmTemplate>();
    methods.verb::<VmTemplate>("allocate", allocate);
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let mut template = cloud.parse(call.string(0)?)?;
    cloud.authorize_create(call.session, Kind::Template)?;
    let name = template.take("NAME").unwrap_or_default();
    let pool = &mut cloud.compute.templates;
    pool.check_new_name(&name, call.session.uid)
        .map_err(Failure::internal)?;
    Ok(pool
        .add(VmTemplate {
            meta: Meta::owned(call.session, name, template),
            registered: now(),
        })
        .into())
}
