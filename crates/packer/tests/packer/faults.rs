//! Whatever goes wrong, a build leaves either all of its results or the cloud as it was.

use std::time::Duration;

use futures::{StreamExt, stream};
use opennebula_client::{ImageId, kind};
use opennebula_sandbox::{Disruption, DriverAction, Trigger};

use crate::bed::{Cloud, Outcome, Packer, Running, Sshd, WITHOUT_SSH, shell, template};
use crate::provisioners::SFTP;
use crate::results::add_datastore;

/// Many of the builds only wait, for a call that may arrive late.
const AT_ONCE: usize = 8;
const FAULTS: [Disruption; 4] = [
    Disruption::DropReply,
    Disruption::Deny,
    Disruption::Late(Duration::from_millis(300)),
    Disruption::Refuse,
];

/// A build that makes every kind of call: it copies its source, saves into another datastore, and
/// replaces an image and a template.
struct Scene {
    cloud: Cloud,
    packer: Packer,
    source: String,
    old: ImageId,
    before: Vec<String>,
    /// The number of the last call before the build's.
    start: u64,
}

impl Scene {
    async fn new() -> Self {
        let cloud = Cloud::in_sandbox().await;
        let base = cloud.named::<kind::Image>("base").await.id;
        cloud.user.image_set_persistent(base, true).await.unwrap();
        cloud.add_template("web", "MEMORY = 1").await;
        let (datastore, group) = (add_datastore(&cloud).await, cloud.user.username());
        Self {
            source: format!(
                "{WITHOUT_SSH}template_name = \"web\"\ndatastore_id = {datastore}\ngroup = {group:?}\n\
                 permissions = \"640\"\ntags = {{ role = \"web\" }}"
            ),
            old: cloud.add_image("golden", "").await,
            before: cloud.inventory().await,
            packer: Packer::on(&cloud),
            start: cloud.sandbox().call_count(),
            cloud,
        }
    }

    fn build(&self) -> Running {
        self.packer
            .start("build -force", &template(&self.source, ""))
    }

    /// The methods that an undisturbed build calls, in order.
    async fn calls() -> Vec<String> {
        let scene = Self::new().await;
        scene.build().finish().await.succeeds(&[]);
        let calls = scene
            .cloud
            .sandbox()
            .calls()
            .split_off(scene.start as usize);
        Vec::from_iter(calls.into_iter().map(|call| call.method))
    }

    fn disrupt(&self, place: usize, fault: Disruption) -> u64 {
        let number = self.start + 1 + place as u64;
        self.cloud.sandbox().disrupt(Trigger::Call(number), fault);
        number
    }

    /// Returns whether the results are there.
    async fn check(&self, outcome: &Outcome, what: &str) -> bool {
        let (cloud, context) = (&self.cloud, format!("{what}:\n{}", outcome.output));
        cloud.sandbox().calm();
        assert_eq!(cloud.inventory().await, self.before, "{context}");
        let image = cloud.named::<kind::Image>("golden").await;
        let web = cloud.named::<kind::VmTemplate>("web").await;
        let is_new = image.id != self.old;
        assert_eq!(
            web.parsed("TEMPLATE/DISK/IMAGE_ID") == Some(image.id),
            is_new,
            "{context}"
        );
        assert_eq!(image.template.get("ROLE").is_some(), is_new, "{context}");
        is_new
    }
}

fn wants_all_faults() -> bool {
    std::env::var_os("ACCEPTANCE_ALL_FAULTS").is_some()
}

fn is_read(method: &str) -> bool {
    method.contains("info") || method.starts_with("one.system.")
}

/// Each call meets one fault, or with `--all-faults` each of them. A write loses its reply.
#[tokio::test]
async fn sandbox_only_a_fault_at_each_call() {
    let calls = Scene::calls().await;
    let mut cases = Vec::new();
    for (place, method) in calls.iter().enumerate() {
        let faults = match (wants_all_faults(), is_read(method)) {
            (true, _) => &FAULTS[..],
            (false, true) => &FAULTS[1..2],
            (false, false) => &FAULTS[..2],
        };
        cases.extend(faults.iter().map(|fault| (place, *fault)));
    }
    assert!(calls.len() > 40, "{calls:?}");
    let case = async |(place, fault): (usize, Disruption)| {
        let (scene, what) = (
            Scene::new().await,
            format!("{fault:?} at {place}, {}", calls[place]),
        );
        let number = scene.disrupt(place, fault);
        let outcome = scene.build().finish().await;
        assert!(
            scene.cloud.sandbox().call_count() >= number,
            "{what} was not reached"
        );
        assert_eq!(
            scene.check(&outcome, &what).await,
            outcome.has_succeeded,
            "{what}"
        );
        assert!(
            outcome.has_succeeded || fault == Disruption::Deny,
            "{what}:\n{}",
            outcome.output
        );
    };
    stream::iter(cases)
        .for_each_concurrent(AT_ONCE, &case)
        .await;
}

/// The server has acted on the call, and its reply is still to come. Without `--all-faults`, only at
/// the writes. The last step is left out, since it runs to its end.
#[tokio::test]
async fn sandbox_only_ctrl_c_at_each_call() {
    let calls = Scene::calls().await;
    let publishing = calls
        .iter()
        .rposition(|it| it == "one.image.update")
        .unwrap();
    let places = (0..publishing).filter(|place| wants_all_faults() || !is_read(&calls[*place]));
    let case = async |place: usize| {
        let scene = Scene::new().await;
        let number = scene.disrupt(place, Disruption::ActThenHang);
        let mut running = scene.build();
        assert!(
            running
                .until(|_| scene.cloud.sandbox().call_count() >= number)
                .await
        );
        running.signal("INT").await;
        let outcome = running.finish().await;
        outcome.fails(&["interrupt"]);
        assert!(
            !scene
                .check(&outcome, &format!("at {place}, {}", calls[place]))
                .await
        );
    };
    stream::iter(places)
        .for_each_concurrent(AT_ONCE, &case)
        .await;
}

#[tokio::test]
async fn sandbox_only_a_failing_driver_leaves_nothing() {
    use DriverAction::{CreateImage, Deploy, GuestBoot, Prolog, Schedule};
    let cases = [
        (CreateImage, "", "Cannot copy image"),
        (Schedule, "boot_timeout = \"1s\"", "raise `boot_timeout`"),
        (Prolog, "", "PROLOG_FAILURE"),
        (Deploy, "", "BOOT_FAILURE"),
        (
            GuestBoot,
            "shutdown_timeout = \"1s\"",
            "Set a `shutdown_command`",
        ),
    ];
    let case = async |(action, setting, message): (DriverAction, &str, &str)| {
        let mut scene = Scene::new().await;
        let sandbox = scene.cloud.sandbox();
        sandbox.set_action_delay(DriverAction::ShutdownTimeout, Duration::from_secs(3600));
        sandbox.set_failing(action, true);
        scene.source += &format!("\n{setting}");
        let outcome = scene.build().finish().await;
        outcome.fails(&[message]);
        assert!(!scene.check(&outcome, action.name()).await);
    };
    stream::iter(cases)
        .for_each_concurrent(AT_ONCE, &case)
        .await;
}

#[tokio::test]
async fn sandbox_only_ctrl_c_waits_for_a_disk_that_is_being_saved() {
    let cloud = Cloud::in_sandbox().await;
    let (packer, sandbox) = (Packer::on(&cloud), cloud.sandbox());
    sandbox.set_delay(Duration::from_millis(50));
    for action in [DriverAction::CreateImage, DriverAction::Snapshot] {
        sandbox.set_action_delay(action, Duration::from_secs(3600));
    }
    let mut running = packer.start("build", &template(WITHOUT_SSH, ""));
    let is_saving = |_: &str| {
        sandbox
            .calls()
            .iter()
            .any(|it| it.method == "one.vm.disksaveas")
    };
    assert!(running.until(is_saving).await);
    running.signal("INT").await;
    running.until_it_says("Cleaning up").await;
    sandbox.advance(Duration::from_secs(3600));
    running.finish().await.fails(&[]);
    cloud.ends_with(&["image base"]).await;
}

#[tokio::test]
async fn a_signal_during_a_script_leaves_nothing() {
    let cloud = Cloud::new().await;
    let (guest, packer) = (Sshd::as_guest_of(&cloud, SFTP).await, Packer::on(&cloud));
    let script = shell("while echo at work; do sleep 0.2; done");
    // A closed terminal ends Packer at once, and the plugin cleans up alone.
    for signal in ["INT", "TERM", "HUP"] {
        let mut running = packer.start("build", &template(&guest.source(), &script));
        running.until_it_says("at work").await;
        running.signal(signal).await;
        running.finish().await.fails(&[]);
        if signal == "HUP" {
            let vm = cloud.past_vms().await.pop().unwrap().id;
            opennebula_runtime::vm::wait_until_gone(&cloud.admin, vm)
                .await
                .unwrap();
        }
        assert_eq!(cloud.inventory().await, ["image base"], "{signal}");
    }
    cloud.ends_with(&["image base"]).await;
}
