//! The reconciler of `ONEMachineTemplate`, which tries its references and tells the autoscaler a node's size.

use std::time::Duration;

use kube::runtime::reflector::ObjectRef;

use super::reconcile::{Outcome, Reconciled};
use super::session::Session;
use super::watch::Target;
use crate::api::{Conditions, ONEMachineTemplate, ONEMachineTemplateStatus};
use crate::cloud::blueprint::{self, Blueprint};
use crate::cloud::resolver::Resolver;
use crate::problem::Result;

impl Reconciled for ONEMachineTemplate {
    type Status = ONEMachineTemplateStatus;

    const RESYNC: Duration = Duration::from_secs(10 * 60);

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn conditions(status: &mut Self::Status) -> &mut Conditions {
        &mut status.conditions
    }

    fn target(&self) -> Target {
        Target::Template(ObjectRef::from_obj(self))
    }

    async fn reconcile(session: &mut Session<'_, Self>) -> Result<Outcome> {
        let stores = &session.cx.stores;
        // That of a ClusterClass belongs to no cluster, and so has no cloud.
        let Some(cluster) = stores.one_cluster_of(&session.object) else {
            return Ok(Outcome::Skipped);
        };
        let has_its_templates = cluster.status.as_ref().is_some_and(|status| status.ready);
        if session.check_paused(stores.cluster_of(&session.object).as_deref())
            || !has_its_templates
            || cluster.metadata.deletion_timestamp.is_some()
        {
            return Ok(Outcome::Skipped);
        }
        let client = session.connect(&cluster.spec.secret_name).await?.client();
        let mut resolver = Resolver::new(&client);
        let spec = &session.object.spec.template.spec;
        let vm = Blueprint::of(spec, &cluster.spec_for_machines(), &mut resolver)
            .await?
            .whole();
        resolver.finish()?;
        session.status.capacity = blueprint::capacity(&vm);
        session.status.node_info = Some(blueprint::node_info(&vm));
        session.status.resolved = Some(blueprint::resolved(&vm));
        Ok(Outcome::Ready(String::new()))
    }
}
