//! Templates for virtual networks.

use crate::cloud::{
    Call, Cloud, Failure, Kind, Meta, Methods, Object, Reply, Right, View, id_list, now, stored,
};
use crate::compute::{Network, network};
use crate::template::Template;
use crate::xml::Xml;

#[derive(Clone)]
pub struct NetworkTemplate {
    meta: Meta,
    registered: u64,
}

stored!(
    NetworkTemplate,
    Kind::NetworkTemplate,
    platform.network_templates
);

impl Object for NetworkTemplate {
    const RESTRICTED: &[&str] = Network::RESTRICTED;

    fn write(&self, _: &View, xml: &mut Xml) {
        self.meta.write_head(xml);
        xml.text("REGTIME", self.registered);
        self.meta.template.write(xml, "TEMPLATE");
    }
}

pub fn register(methods: &mut Methods) {
    methods.owned::<NetworkTemplate>();
    methods.verb::<NetworkTemplate>("allocate", |cloud, call| {
        let mut template = cloud.parse(call.string(0)?)?;
        call.session
            .check_restricted::<NetworkTemplate>(&template)?;
        let name = template.take("NAME").unwrap_or_default();
        create(cloud, call, &name, template)
    });
    methods.verb::<NetworkTemplate>("clone", |cloud, call| {
        let template = cloud
            .authorize::<NetworkTemplate>(call.session, Right::Use, call.int(0)?)?
            .meta
            .template
            .clone();
        create(cloud, call, call.string(1)?, template)
    });
    methods.verb::<NetworkTemplate>("instantiate", instantiate);
    methods.verb::<NetworkTemplate>("delete", |cloud, call| {
        super::delete::<NetworkTemplate>(cloud, call, Right::Manage, |_, _| None)
    });
}

fn create(cloud: &mut Cloud, call: &Call, name: &str, template: Template) -> Reply {
    cloud.authorize_create(call.session, Kind::NetworkTemplate)?;
    let pool = &mut cloud.platform.network_templates;
    pool.check_new_name(name, call.session.uid)
        .map_err(|reason| Failure::internal(reason.replace("VNTEMPLATE", "VN TEMPLATE")))?;
    if template.text("VN_MAD").is_empty() {
        return Err(Failure::internal(
            "Error inserting Template in DB. VN_MAD is mandatory",
        ));
    }
    Ok(pool
        .add(NetworkTemplate {
            meta: Meta::owned(call.session, name, template),
            registered: now(),
        })
        .into())
}

/// Extra attributes replace the template's, except that address ranges are added to its own.
fn instantiate(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, name) = (call.int(0)?, call.string(1)?);
    let source = &cloud
        .authorize::<NetworkTemplate>(call.session, Right::Use, id)?
        .meta;
    let mut extra = cloud.parse(call.string_or_empty(2)?)?;
    let mut template = source.template.clone();
    let mut clusters = id_list(
        template
            .get("CLUSTER_IDS")
            .filter(|ids| !ids.is_empty())
            .unwrap_or("0"),
    );
    clusters.retain(|&cluster| cloud.platform.clusters.get(cluster).is_some());
    // In 6.10 the ranges that are sent replace those of the template.
    if !cloud.is_v6() {
        for range in extra.take_vectors("AR") {
            template.push_vector("AR", range);
        }
    }
    template.merge(extra);
    if let Some(name) = call
        .session
        .restricted_change::<Network>(&source.template, &mut template)
    {
        return Err(Failure::forbidden(
            call.session.uid,
            format!("Extra Template includes a restricted attribute {name}"),
        ));
    }
    template.set(
        "NAME",
        if name.is_empty() {
            format!("{}-{}", source.name, cloud.compute.networks.next_id())
        } else {
            name.into()
        },
    );
    let network = network::create(cloud, call.session, template, clusters)
        .map_err(|reason| Failure::allocate(Kind::NetworkTemplate, reason))?;
    let is_v6 = cloud.is_v6();
    let made = cloud.get_mut::<Network>(network)?;
    made.template_id = Some(id);
    if is_v6 {
        made.meta.template.set("TEMPLATE_ID", id);
    }
    Ok(network.into())
}
