//! What a new VM is asked to be.

use opennebula_client::{Template, VmTemplateId};

use super::model::Machine;
use super::power::Vm;
use crate::framework::{Context, Operation, Result, codec, marker};

/// The template that `vm` was made from, as it is today; empty if there is none that we can read.
pub async fn source(op: &Operation<'_>, vm: &Vm) -> Result<Template> {
    let Some(id) = vm.template.parsed::<VmTemplateId>("TEMPLATE_ID") else {
        return Ok(Template::new());
    };
    match op.find(id).await {
        Err(error) if error.is_unauthorized() => Ok(Template::new()),
        found => Ok(found?.map(|found| found.template).unwrap_or_default()),
    }
}

impl Machine {
    /// Adds its own attributes to `request`, which is to be laid over `source`, and notes what that has.
    pub fn prepare(&mut self, cx: &Context, request: &mut Template, source: Option<&Template>) {
        request.merge(codec::encode(self));
        self.vm_sections
            .add_secrets(cx, None, &mut Template::new(), request);
        // The server replaces whole vectors.
        let inherited = source.and_then(|source| source.vector("CONTEXT"));
        if let Some((ours, inherited)) = request.vector_mut("CONTEXT").zip(inherited) {
            let mut merged = inherited.clone();
            merged.extend(ours.iter());
            *ours = merged;
        }
        if let Some(os) = request.vector_mut("OS") {
            let order: String = os
                .remove("BOOT")
                .unwrap_or_default()
                .split_whitespace()
                .collect();
            os.extend((!order.is_empty()).then_some(("BOOT", order)));
        }
        let singles = source
            .into_iter()
            .flat_map(Template::singles)
            .filter(|(key, _)| *key != marker::KEY);
        self.template_tags = singles
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        let vectors = source.into_iter().flat_map(Template::all_vectors);
        self.template_section_names = vectors
            .map(|vector| (vector.name().to_owned(), String::new()))
            .collect();
    }
}
