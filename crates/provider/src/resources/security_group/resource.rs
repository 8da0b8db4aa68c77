//! The calls that manage a security group.

use opennebula_client::{Object, SecurityGroupId, Template, kind};
use opennebula_runtime::create;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path};

use super::SecurityGroup;
use crate::framework::{Operation, Result, in_use};
use crate::resources::pool_resource::PoolResource;

const IN_USE: &str = "Take it out of their NICs' `security_groups` and apply, then try again. To replace a group that VMs use in one apply, give the new one another name and set `create_before_destroy` in its `lifecycle` block. Rules change in place, without a replacement.";

impl PoolResource for SecurityGroup {
    type Kind = kind::SecurityGroup;

    const NAME: &'static str = "opennebula_security_group";

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        let rules = self.rule.items();
        for (index, rule) in rules.iter().enumerate() {
            let path = Path::from("rule").index(index);
            let is_not = |protocols: &[&str]| {
                rule.protocol.is_set()
                    && !protocols.contains(&rule.protocol.text().to_uppercase().as_str())
            };
            let faults = [
                (
                    "range",
                    rule.range.is_set() && is_not(&["TCP", "UDP"]),
                    "Only TCP and UDP have a port range.",
                ),
                (
                    "icmp_type",
                    rule.icmp_type.is_set() && is_not(&["ICMP"]),
                    "Only ICMP has message types.",
                ),
                (
                    "size",
                    rule.ip.is_set() && rule.size.is_unset(),
                    "`ip` needs `size`, which is 1 for a single address.",
                ),
            ];
            let faults = faults.into_iter().filter(|(_, is_wrong, _)| *is_wrong);
            diagnostics.extend(
                faults.map(|(name, _, detail)| Diagnostic::invalid(path.attribute(name), detail)),
            );
            let twin = rules
                .iter()
                .position(|other| other == rule)
                .filter(|twin| *twin < index);
            if let Some(twin) = twin
                && rule.to_value().is_known()
            {
                diagnostics.push(Diagnostic::invalid(
                    path,
                    format!(
                        "It repeats rule[{twin}], and the server drops repeated rules. Remove one."
                    ),
                ));
            }
        }
    }

    async fn allocate(
        &mut self,
        op: &Operation<'_>,
        template: Template,
    ) -> Result<SecurityGroupId> {
        Ok(create::once_marked(op, &template, || op.security_group_allocate(&template)).await?)
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        group: &Object<kind::SecurityGroup>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let has_new_rules = prior.is_some_and(|prior| prior.rule != self.rule);
        if has_new_rules && self.commit.is_true() && !group.ids::<kind::Vm>("ERROR_VMS").is_empty()
        {
            op.security_group_commit(group.id, true).await?;
        }
        Ok(())
    }

    async fn delete(&self, op: &Operation<'_>, group: &Object<kind::SecurityGroup>) -> Result<()> {
        in_use::wait_until_free(op, &group.vms(), Vec::new(), IN_USE).await?;
        Ok(op.delete(group.id).await?)
    }
}
