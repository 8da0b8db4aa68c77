//! The end of every build, however it went.

use std::time::Duration;

use anyhow::{Result, anyhow};
use opennebula_client::{Client, VmId, kind};
use opennebula_runtime::create;

use super::artifact::Images;
use super::removal::{self, insist};
use super::{Build, STEP_TIMEOUT};
use crate::cloud::{Failure, OrCannot};
use crate::scratch;

const TIME_TO_COME_BACK: Duration = Duration::from_secs(2 * 60);

impl Build<'_> {
    pub(super) async fn finish(mut self, outcome: Result<()>) -> Result<Option<Images>> {
        let run = self.run;
        if run.is_aborted() {
            self.abort().await;
            return outcome.map(|()| None);
        }
        run.pause("before cleaning up").await;
        run.ui.say("Cleaning up...").await;
        if outcome.as_ref().is_err_and(Failure::is_in_doubt) {
            tokio::time::sleep(self.client.late_call_limit()).await;
        }
        // A disk that is being saved cannot be hurried.
        let client = self.regardless(self.plan.save_timeout.max(STEP_TIMEOUT));
        let mut failures = Vec::new();
        // But a server that is down must not keep the user for so long.
        let first_look = client.within(TIME_TO_COME_BACK);
        match insist(async || self.find_vm(&first_look).await).await {
            Ok(vm) => {
                if outcome.is_err() {
                    failures.extend(self.give_names_back().await);
                }
                failures.extend(self.remove_scratch(&client, vm).await);
            }
            Err(error) => failures.push(error),
        }
        let mut report = Vec::from_iter(failures.iter().map(|it| format!("{it:#}")));
        if !report.is_empty() {
            report.push(format!(
                "Remove by hand what is left of {}.",
                self.leftovers()
            ));
        }
        if let Err(error) = outcome {
            report.insert(0, format!("{error:#}"));
            return Err(anyhow!(report.join("\n")));
        }
        report.extend(self.remove_replaced(&client).await);
        for line in report {
            run.ui.error(line).await;
        }
        let artifact = self.artifact();
        // Packer lists no artifact after an interruption.
        if let Some(made) = artifact.as_ref().filter(|_| run.cancel.is_cancelled()) {
            run.ui
                .say(format!("It was too late to cancel. {made}"))
                .await;
        }
        Ok(artifact)
    }

    /// Undoes as much of the last step as was done.
    async fn give_names_back(&mut self) -> Vec<anyhow::Error> {
        let client = self.regardless(STEP_TIMEOUT);
        let templates = insist(async || self.template_names.undo(&client).await).await;
        let images = insist(async || self.image_names.undo(&client).await).await;
        templates.err().into_iter().chain(images.err()).collect()
    }

    async fn abort(&mut self) {
        for error in self.give_names_back().await {
            self.run.ui.error(format!("{error:#}")).await;
        }
        let mut text = format!("Not cleaning up. Remove by hand {}.", self.leftovers());
        if let Some(Ok((_, path))) = self.access.key_file.take().map(|file| file.keep()) {
            text += &format!(" The VM's key is in {}", path.display());
        }
        self.run.ui.error(text).await;
    }

    fn leftovers(&self) -> String {
        let (id, name) = (self.vm.map(|id| format!("{id}, ")), &self.vm_name);
        format!(
            "the VM ({}{name:?}), and any image or VM template whose name starts with {:?}",
            id.unwrap_or_default(),
            self.token
        )
    }

    async fn find_vm(&self, client: &Client) -> Result<Option<VmId>> {
        let found = match self.vm {
            Some(id) => client.find(id).await.map(|_| Some(id)).map_err(Into::into),
            None => create::find(client, &self.vm_name, &self.token).await,
        };
        found.or_cannot("look for the VM")
    }

    /// Goes on after a failure, and returns them all.
    async fn remove_scratch(&self, client: &Client, vm: Option<VmId>) -> Vec<anyhow::Error> {
        let mut failures = Vec::new();
        let is_own = |name: &str| {
            name.starts_with(&self.token)
                || vm.is_some_and(|id| scratch::saved_from(name) == Some(id.get()))
        };
        if let Some(id) = vm {
            failures.extend(removal::vm(client, id).await.err());
        }
        if (self.plan.output.as_ref()).is_some_and(|it| it.template_name.is_some()) {
            let templates =
                insist(async || removal::named::<kind::VmTemplate>(client, is_own).await);
            for id in templates
                .await
                .map_err(|it| failures.push(it))
                .unwrap_or_default()
            {
                failures.extend(removal::template(client, id).await.err());
            }
        }
        let images = insist(async || removal::named(client, is_own).await);
        for id in images
            .await
            .map_err(|it| failures.push(it))
            .unwrap_or_default()
        {
            failures.extend(removal::image(client, id).await.err());
        }
        failures
    }

    /// After the VM has gone, which may have stood on the very image that is replaced.
    async fn remove_replaced(&self, client: &Client) -> Vec<String> {
        let (ui, mut failures) = (&self.run.ui, Vec::new());
        for id in &self.template_names.replaced {
            let remove = async {
                self.template_names.check_again(client, *id).await?;
                ui.say(format!("Deleting the old VM template {id}..."))
                    .await;
                removal::template(client, *id).await
            };
            failures.extend(remove.await.err());
        }
        for id in &self.image_names.replaced {
            let remove = async {
                self.image_names.check_again(client, *id).await?;
                ui.say(format!("Deleting the old image {id}...")).await;
                removal::image(client, *id).await
            };
            failures.extend(remove.await.err());
        }
        let note =
            |error| format!("{error:#} It stays, under a name that starts with \"retired-\".");
        failures.iter().map(note).collect()
    }

    fn artifact(mut self) -> Option<Images> {
        let (output, images) = (self.plan.output.as_ref()?, self.images());
        let generated = &mut self.variables.generated;
        generated.extend(images.first().map(|(id, _)| ("ImageID", id.to_string())));
        generated.extend(self.template.map(|id| ("TemplateID", id.to_string())));
        Some(Images {
            client: self.client,
            images,
            template: self.template.zip(output.template_name.clone()),
            variables: self.variables,
        })
    }
}
