//! Documents: templates of any content, in pools that are told apart by a number.

use crate::cloud::{
    Call, Cloud, Failure, Kind, Meta, Methods, Names, Object, Reply, Right, View, shared, stored,
};
use crate::template::Template;
use crate::xml::Xml;

#[derive(Clone)]
pub struct Document {
    meta: Meta,
    pool: i32,
}

stored!(Document, Kind::Document, platform.documents);

impl Object for Document {
    const ENCRYPTED: &[&str] = &["PROVISION_BODY"];
    const NAMES: Names = Names::Repeatable;

    fn write(&self, view: &View, xml: &mut Xml) {
        self.meta.write_identity(xml);
        xml.text("TYPE", self.pool);
        self.meta.permissions.write(xml);
        self.meta.write_lock(xml);
        view.write_template::<Self>(xml, "TEMPLATE", &self.meta.template);
    }
}

pub fn register(methods: &mut Methods) {
    methods.owned::<Document>();
    methods.verb::<Document>("allocate", |cloud, call| {
        let mut template = cloud.parse(call.string(0)?)?;
        let name = template.take("NAME").unwrap_or_default();
        create(cloud, call, &name, template, call.int(1)?)
    });
    methods.verb::<Document>("clone", |cloud, call| {
        let source = cloud.authorize::<Document>(call.session, Right::Use, call.int(0)?)?;
        let (template, pool) = (source.meta.template.clone(), source.pool);
        create(cloud, call, call.string(1)?, template, pool)
    });
    methods.verb::<Document>("delete", |cloud, call| {
        super::delete::<Document>(cloud, call, Right::Manage, |_, _| None)
    });
    methods.add("one.documentpool.info", |cloud, call| {
        let pool = call.int(3)?;
        Ok(shared::listing(
            cloud,
            call,
            shared::select::<Document>(cloud, call, |document| document.pool == pool)?,
        )
        .into())
    });
}

fn create(cloud: &mut Cloud, call: &Call, name: &str, mut template: Template, pool: i32) -> Reply {
    cloud.authorize_create(call.session, Kind::Document)?;
    let documents = &mut cloud.platform.documents;
    let name = match name.len() {
        0 => format!("document-{}", documents.next_id()),
        1..=128 => name.into(),
        _ => {
            return Err(Failure::internal(
                "NAME is too long; max length is 128 chars.",
            ));
        }
    };
    template.encrypt(Document::ENCRYPTED);
    Ok(documents
        .add(Document {
            meta: Meta::owned(call.session, name, template),
            pool,
        })
        .into())
}
