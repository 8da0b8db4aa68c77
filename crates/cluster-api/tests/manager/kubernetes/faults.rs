//! Exactly once: a cluster's whole life, with a fault at each call in turn.
//!
//! Each call has a cloud and a namespace of its own, and all run side by side under one manager.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use opennebula_sandbox::{Disruption, Trigger};

use crate::bed::process::Process;
use crate::bed::site::{CLUSTER, MADE, declaring};
use crate::bed::{Cloud, Manager, Site, condition, eventually};

const FLAGS: [&str; 1] = ["--concurrency=0"];

struct Case {
    site: Site,
    /// The number of the cloud's last call before this half of the life.
    start: u64,
}

impl Case {
    async fn new(manager: &Manager, kube: &crate::bed::kube::Kube) -> Self {
        let site = Site::on(kube, manager, &Cloud::in_sandbox().await).await;
        Self { site, start: 0 }
    }

    fn plan(&mut self, fault: Option<(&Fault, Disruption)>) {
        let sandbox = self.site.cloud.sandbox();
        sandbox.calm();
        self.start = sandbox.call_count();
        match fault {
            Some((Fault::Nth(n), how)) => sandbox.disrupt(Trigger::Call(self.start + n), how),
            Some((Fault::At(method), how)) => sandbox.disrupt(Trigger::Method(method.clone()), how),
            None => {}
        }
    }

    /// The methods that were called in this half, and whether one met its fault.
    fn calls(&self) -> (Vec<String>, bool) {
        let mut calls = self.site.cloud.sandbox().calls();
        calls.retain(|call| call.number > self.start);
        let is_hit = calls.iter().any(|call| call.disruption.is_some());
        (calls.into_iter().map(|call| call.method).collect(), is_hit)
    }

    async fn begin(&self, half: Half) {
        match half {
            Half::Making => {
                self.site
                    .add_machine("cp", "{templateName: own-node}")
                    .await;
                self.site.add_cluster(declaring()).await;
            }
            Half::Deleting => self.site.start_deleting().await,
        }
    }

    async fn complete(&self, half: Half) {
        match half {
            Half::Making => {
                self.site.provision_cluster().await;
                self.site.wait("ONEMachine", "cp", "Ready").await;
            }
            Half::Deleting => self.site.wait_until_deleted().await,
        }
    }

    /// Goes on until the fault has been met, or it is clear that it will not be.
    async fn reach_fault(&self, half: Half) {
        let is_hit = eventually(
            "the fault",
            async || if self.calls().1 { Ok(()) } else { Err(()) },
        );
        tokio::select! {
            () = is_hit => {}
            () = self.complete(half) => {}
        }
    }

    async fn verify(&self, half: Half, fault: &Fault) {
        let (cloud, calls) = (&self.site.cloud, self.calls().0);
        cloud.sandbox().calm();
        let context = format!("{fault:?} of {calls:?}");
        if half == Half::Deleting {
            return assert_eq!(cloud.inventory().await, [""; 0], "{context}");
        }
        assert_eq!(cloud.inventory().await, MADE, "{context}");
        let cluster = self.site.wait("ONECluster", CLUSTER, "Ready").await;
        assert_eq!(
            cluster["spec"]["controlPlaneEndpoint"]["host"], "192.0.2.10",
            "{context}"
        );
        assert_eq!(condition(&cluster, "Ready")["status"], "True");
        let backend = self
            .site
            .vm("cp")
            .await
            .user_template()
            .parsed("ONEGATE_HAPROXY_LB0_ID");
        assert_eq!(
            backend,
            cluster["status"]["resolved"]["routerID"].as_u64(),
            "{context}"
        );
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Half {
    Making,
    Deleting,
}

/// Polls make the numbers vary a little from run to run, so each method is also met by name.
#[derive(Debug)]
enum Fault {
    Nth(u64),
    At(String),
}

async fn sweep(how: Disruption, kills: bool) {
    let manager = Manager::new().await;
    let kube = manager.server.admin().await;
    let mut process: Process = manager.start_with(&FLAGS);

    let mut trial = Case::new(&manager, &kube).await;
    let mut faults = Vec::new();
    for half in [Half::Making, Half::Deleting] {
        trial.plan(None);
        trial.begin(half).await;
        trial.complete(half).await;
        let (calls, _) = trial.calls();
        let mut all = Vec::from_iter((1..=calls.len() as u64).map(Fault::Nth));
        all.extend(BTreeSet::from_iter(calls).into_iter().map(Fault::At));
        faults.push((half, all));
    }
    let count = faults.iter().map(|(_, all)| all.len()).max().unwrap();
    let mut cases = join_all((0..count).map(|_| Case::new(&manager, &kube))).await;

    for (half, faults) in faults {
        for (case, fault) in cases.iter_mut().zip(faults.iter().cycle()) {
            case.plan(Some((fault, how)));
        }
        join_all(cases.iter().map(|case| case.begin(half))).await;
        if kills {
            join_all(cases.iter().map(|case| case.reach_fault(half))).await;
            drop(process);
            cases
                .iter()
                .for_each(|case| case.site.cloud.sandbox().calm());
            process = manager.start_with(&FLAGS);
        }
        join_all(cases.iter().map(|case| case.complete(half))).await;
        for (case, fault) in cases.iter().zip(faults.iter().cycle()) {
            let is_write = matches!(fault, Fault::At(method) if !method.contains(".info"));
            assert!(case.calls().1 || !is_write, "{fault:?} was never met");
            case.verify(half, fault).await;
        }
    }
}

/// Sweeps with the first fault, and under `cargo xtask test --all-faults` with the others too.
async fn sweep_with(faults: &[Disruption], kills: bool) {
    let wants_all = std::env::var_os("ACCEPTANCE_ALL_FAULTS").is_some();
    for fault in if wants_all { faults } else { &faults[..1] } {
        sweep(*fault, kills).await;
    }
}

#[tokio::test]
async fn sandbox_only_any_call_fails() {
    sweep_with(&[Disruption::Deny, Disruption::Refuse], false).await;
}

#[tokio::test]
async fn sandbox_only_any_reply_is_lost() {
    let late = Disruption::Late(Duration::from_secs(3));
    sweep_with(
        &[Disruption::DropReply, Disruption::ActThenStatus(504), late],
        false,
    )
    .await;
}

#[tokio::test]
async fn sandbox_only_the_manager_is_killed_at_any_call() {
    sweep_with(&[Disruption::ActThenHang, Disruption::Hang], true).await;
}

#[tokio::test]
async fn sandbox_only_a_call_that_outlives_its_manager_makes_no_twin() {
    let (manager, process, site) = super::start(Cloud::in_sandbox().await).await;
    let (sandbox, call) = (
        site.cloud.sandbox(),
        Trigger::Method("one.template.instantiate".into()),
    );
    site.start_cluster(crate::bed::site::PLAIN).await;
    sandbox.disrupt(call.clone(), Disruption::Late(Duration::from_secs(4)));
    site.add_machine("worker", "{templateName: node}").await;
    assert!(sandbox.wait_for(&call, Duration::from_secs(240)).is_some());
    drop(process);
    let _process = manager.start();
    site.vm("worker").await;
    let calls = sandbox.calls();
    assert_eq!(
        calls
            .iter()
            .filter(|it| it.method == "one.template.instantiate")
            .count(),
        1
    );
    site.finish().await;
}
