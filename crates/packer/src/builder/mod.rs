//! The builder `opennebula-image`.
//!
//! All that a build makes has a scratch name until all of it is ready. So a failure at any step is
//! mended in one way, by removing what has such a name.

mod artifact;
mod blueprint;
mod cleanup;
pub mod config;
mod disks;
mod guest;
mod machine;
mod names;
mod plan;
mod removal;
mod results;

use std::time::Duration;

use anyhow::Result;
use opennebula_client::{CancellationToken, Client, ImageId, VmId, VmTemplateId, kind};

use self::artifact::Images;
use self::blueprint::Blueprint;
use self::guest::Access;
use self::names::Names;
use self::plan::Plan;
use crate::protocol::{Builder, Run, Variables};
use crate::scratch;

/// The builder's own `build.*` variables.
pub const VARIABLES: [(&str, &str); 5] = [
    ("VMName", "The VM's name."),
    (
        "SourceImageID",
        "The ID of the image that the first disk started as.",
    ),
    ("SourceImageName", "That image's name."),
    (
        "ImageID",
        "The ID of the first new image. Only post-processors have it.",
    ),
    (
        "TemplateID",
        "The ID of the new VM template. Only post-processors have it.",
    ),
];

/// For the steps that copy no disk and wait for no guest.
const STEP_TIMEOUT: Duration = Duration::from_secs(5 * 60);

pub struct ImageBuilder(Plan);

impl Builder for ImageBuilder {
    type Config = config::Config;
    type Artifact = Images;

    fn generated_variables() -> Vec<&'static str> {
        VARIABLES.map(|(name, _)| name).into()
    }

    fn prepare(config: Self::Config) -> Result<Self> {
        Plan::of(config).map(Self)
    }

    async fn run(&self, run: &Run) -> Result<Option<Images>> {
        let plan = &self.0;
        let token = scratch::token();
        let prepare = async || {
            let client = plan.connection.connect().await?;
            let blueprint = Blueprint::resolve(&client, plan).await?;
            let names = results::check_names(&client, plan, &blueprint, run.flags.force).await?;
            let access = Access::prepare(plan, run, &token).await?;
            Ok((client, blueprint, names, access))
        };
        let prepare = async || run.until_cancelled(prepare()).await;
        let (client, blueprint, names, access) = run.step("prepare", prepare).await?;
        let (image_names, template_names) = names;

        let mut build = Build {
            run,
            plan,
            client,
            vm_name: plan.machine.name.clone().unwrap_or_else(|| token.clone()),
            token,
            vm: None,
            stand_ins: vec![None; blueprint.disks.len()],
            saved: vec![None; blueprint.disks.len()],
            template: None,
            image_names,
            template_names,
            variables: Variables::default(),
            blueprint,
            access,
        };
        let outcome = build.steps().await;
        build.finish(outcome).await
    }
}

/// One build, and how far it has come.
struct Build<'a> {
    run: &'a Run,
    plan: &'a Plan,
    blueprint: Blueprint<'a>,
    access: Access,
    client: Client,
    /// Starts every scratch name, and is the VM's marker and the comment of its keys.
    token: String,
    vm_name: String,
    vm: Option<VmId>,
    /// These two have an entry for each disk.
    stand_ins: Vec<Option<ImageId>>,
    saved: Vec<Option<ImageId>>,
    template: Option<VmTemplateId>,
    image_names: Names<kind::Image>,
    template_names: Names<kind::VmTemplate>,
    variables: Variables,
}

impl Build<'_> {
    async fn steps(&mut self) -> Result<()> {
        let (run, output) = (self.run, self.plan.output.as_ref());
        let wants_template = output.is_some_and(|it| it.template_name.is_some());
        // First, so that a user who may not make a template learns that before the build. With a
        // source template, making the VM takes that right too.
        if wants_template && self.blueprint.template.is_none() {
            (run.step("make the template", async || self.make_template().await)).await?;
        }
        let vm = (run.step("make the VM", async || self.make_vm().await)).await?;
        (run.step("boot", async || self.boot(vm).await)).await?;
        let ssh = match self.plan.ssh {
            Some(_) => Some(run.step("connect", async || self.connect(vm).await).await?),
            None => None,
        };
        run.provision(ssh.as_ref(), &self.variables).await?;
        let Some(output) = output else {
            run.ui
                .say("Saving nothing, since `skip_create_image` is set.")
                .await;
            return Ok(());
        };
        if let Some(ssh) = ssh.as_ref().filter(|ssh| self.access.must_clear(ssh)) {
            (run.step("remove the key", async || self.remove_key(ssh).await)).await?;
        }
        (run.step("shut down", async || self.shut_down(vm, ssh.as_ref()).await)).await?;
        drop(ssh);
        (run.step("save the disks", async || self.save_disks(vm, output).await)).await?;
        // Last, since filters take a clone for its source until it is published.
        if wants_template && self.template.is_none() {
            (run.step("make the template", async || self.make_template().await)).await?;
        }
        (run.step("publish", async || self.publish(output).await)).await
    }

    /// A client that gives up after `limit`, or when the build is cancelled.
    fn within(&self, limit: Duration) -> Client {
        self.client.scoped(limit, self.run.cancel.clone())
    }

    /// A client for work that must not be left half done.
    fn regardless(&self, limit: Duration) -> Client {
        self.client.scoped(limit, CancellationToken::new())
    }

    fn scratch_name(&self) -> String {
        scratch::name(&self.token)
    }
}
