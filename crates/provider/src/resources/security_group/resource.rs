//! The calls that manage a security group.

use std::collections::BTreeSet;

use opennebula_client::{Object, SecurityGroupId, Template, kind};
use opennebula_runtime::{ErrorKind, create, rollout};
use tfplugin::Operation::Update;
use tfplugin::{Attr, Diagnostic, Diagnostics, Plan, Purpose};

use super::model::Rule;
use super::{SecurityGroup, rules};
use crate::arguments::Rollout;
use crate::framework::{Context, Operation, Result, Timeouts, codec, in_use, minutes};
use crate::resources::pool_resource::PoolResource;

const IN_USE: &str = "Take it out of their NICs' `security_groups` and apply, then try again. A NIC that got it from its network keeps it until `onevm sg-detach VM NIC GROUP`. To replace a group that VMs use in one apply, give the new one another name and set `create_before_destroy` in its `lifecycle` block. Rules change in place, without a replacement.";

impl PoolResource for SecurityGroup {
    type Kind = kind::SecurityGroup;

    const NAME: &'static str = "opennebula_security_group";
    const TIMEOUTS: Timeouts = &[(Update, minutes(60))];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn render(&self) -> Template {
        let rule = self.rule.items().iter().map(Rule::for_hosts).collect();
        codec::encode(&Self {
            rule,
            ..self.clone()
        })
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        rules::validate(self.rule.items(), diagnostics);
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let is_unfinished = plan
            .prior
            .as_ref()
            .is_some_and(|prior| prior.rollout.is_unfinished());
        if is_unfinished && plan.planned.commit != false.into() {
            plan.planned.rollout.plan_again();
        }
        let old = plan
            .prior
            .as_ref()
            .map_or(&[][..], |prior| prior.rule.items());
        rules::check_networks(cx, old, plan.planned.rule.items()).await
    }

    async fn allocate(
        &mut self,
        op: &Operation<'_>,
        template: Template,
    ) -> Result<SecurityGroupId> {
        Ok(create::once_marked(op, &template, || op.security_group_allocate(&template)).await?)
    }

    async fn observe(
        &mut self,
        op: &Operation<'_>,
        group: &Object<kind::SecurityGroup>,
    ) -> Result<()> {
        *self = codec::decode(self, &group.template);
        self.rollout.outdated_vms = rollout::unreached(group).into();
        let failed = BTreeSet::from_iter(group.ids("ERROR_VMS"));
        if op.cx.purpose == Purpose::Refresh && !failed.is_empty() {
            op.cx.report(Diagnostic::warning(
                format!("The rules of {group} were not in effect on {}", Rollout::name(&failed)),
                "That was so when this run began. Such a VM has the old rules or, if its driver failed, no firewall at all. With `commit = true`, an apply sends the rules again, and completes only if that works.",
            ));
        }
        Ok(())
    }

    /// Any update of its template makes the server send the rules again.
    async fn change(
        &mut self,
        op: &Operation<'_>,
        group: &Object<kind::SecurityGroup>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let Some(prior) = prior else {
            return Ok(());
        };
        if !self.commit.is_true() {
            return match rollout::await_rules(op, group).await {
                Err(error) if *error.kind() == ErrorKind::NotInEffect => {
                    let summary = format!("The rules of {group} did not reach all of its VMs");
                    op.cx
                        .report(Diagnostic::warning(summary, error.to_string()));
                    Ok(())
                }
                outcome => Ok(outcome?),
            };
        }
        // A driver that was cut short never answers, so its VM is not waited for.
        if self.rollout.is_planned_again() && prior.rule == self.rule {
            rollout::resend_rules(op, group).await?;
        }
        Ok(rollout::deliver_rules(op, group).await?)
    }

    async fn delete(&self, op: &Operation<'_>, group: &Object<kind::SecurityGroup>) -> Result<()> {
        in_use::wait_until_free(op, &group.vms(), Vec::new(), IN_USE).await?;
        Ok(op.delete(group.id).await?)
    }
}
