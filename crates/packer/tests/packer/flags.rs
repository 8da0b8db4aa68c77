//! `-force`, `-on-error` and `-debug`.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use opennebula_client::kind;

use crate::bed::{Cloud, Packer, Running, Sshd, WITHOUT_SSH, shell, template, tool};
use crate::provisioners::SFTP;

/// Holds a build until the file `go` is there.
pub const WAIT: &str = "echo waiting now; while [ ! -e go ]; do sleep 0.05; done";

pub fn local(script: &str) -> String {
    format!("provisioner \"shell-local\" {{\ninline = [{script:?}]\n}}\n")
}

#[tokio::test]
async fn force_replaces_only_once_the_new_image_is_ready() {
    let cloud = Cloud::new().await;
    let packer = Packer::on(&cloud);
    cloud.add_template("web", "MEMORY = 1").await;
    let old = cloud.named::<kind::Image>("base").await.id;
    // It replaces the very image that it starts from.
    let source = WITHOUT_SSH.replace("golden", "base") + "template_name = \"web\"";
    let outcome = packer
        .run("build -force", &template(&source, &local("exit 1")))
        .await;
    outcome.fails(&[]);
    assert_eq!(cloud.named::<kind::Image>("base").await.id, old);

    let outcome = packer.run("build -force", &template(&source, "")).await;
    outcome.succeeds(&[&format!("Deleting the old image {old}")]);
    let new = cloud.named::<kind::Image>("base").await.id;
    let web = cloud.named::<kind::VmTemplate>("web").await;
    assert_ne!(new, old);
    assert_eq!(web.parsed("TEMPLATE/DISK/IMAGE_ID"), Some(new));

    let vm = cloud.add_vm(new).await;
    let outcome = packer.run("build -force", &template(&source, "")).await;
    outcome.fails(&[&format!("since it is in use by virtual machine {vm}")]);
    assert!(!outcome.output.contains("Making the VM"));
    cloud
        .ends_with(&["image base", "template web", "vm other"])
        .await;
}

#[tokio::test]
async fn an_image_that_comes_into_use_meanwhile_is_retired() {
    let cloud = Cloud::new().await;
    let (packer, old) = (Packer::on(&cloud), cloud.add_image("golden", "").await);
    let wait = local(WAIT);
    let mut running = packer.start("build -force", &template(WITHOUT_SSH, &wait));
    running.until_it_says("waiting now").await;
    cloud.add_vm(old).await;
    packer.write("go", "");
    running.finish().await.succeeds(&["It stays"]);
    let retired = format!("image retired-{old}-golden");
    cloud
        .ends_with(&["image base", "image golden", &retired, "vm other"])
        .await;
}

#[tokio::test]
async fn force_deletes_no_image_that_became_persistent_or_is_another_builds() {
    let cloud = Cloud::new().await;
    let (packer, old) = (Packer::on(&cloud), cloud.add_image("golden", "").await);
    let source = format!("{WITHOUT_SSH}disk {{\nsize = 1\nimage_name = \"data\"\n}}");
    let mut running = packer.start("build -force", &template(&source, &local(WAIT)));
    running.until_it_says("waiting now").await;
    cloud.user.image_set_persistent(old, true).await.unwrap();
    let newcomer = cloud.add_image("data", "").await;
    packer.write("go", "");
    let reasons = ["since it is persistent", "got the name during this build"];
    running.finish().await.succeeds(&reasons);
    let mut left = vec![
        format!("image retired-{old}-golden"),
        format!("image retired-{newcomer}-data"),
    ];
    left.extend(["base", "data", "golden"].map(|name| format!("image {name}")));
    left.sort();
    let left = Vec::from_iter(left.iter().map(String::as_str));
    cloud.ends_with(&left).await;
}

#[tokio::test]
async fn abort_leaves_the_vm_and_a_key_that_opens_it() {
    let cloud = Cloud::new().await;
    let (guest, packer) = (Sshd::as_guest_of(&cloud, SFTP).await, Packer::on(&cloud));
    let source = guest.source() + "vm_name = \"left\"";
    let build =
        shell("exit 1") + "error-cleanup-provisioner \"shell\" {\ninline = [\"touch ~/tidied\"]\n}";
    let outcome = packer
        .run("build -on-error=abort", &template(&source, &build))
        .await;
    outcome.fails(&["Not cleaning up"]);
    assert!(!guest.path("tidied").exists());
    let [key] = &packer.keys()[..] else {
        panic!("there is not one key");
    };
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let mut show = packer.command(tool("ssh-keygen"));
    let public = show.arg("-yf").arg(key).output().await.unwrap().stdout;
    let public = String::from_utf8(public).unwrap();
    assert!(
        public.starts_with("ssh-") && guest.read(".ssh/authorized_keys").contains(public.trim())
    );

    let flags = "build -on-error=run-cleanup-provisioner";
    packer
        .run(flags, &template(&source, &build))
        .await
        .fails(&["Not cleaning up"]);
    assert!(guest.path("tidied").exists());
    cloud.ends_with(&["image base", "vm left", "vm left"]).await;
}

/// Packer asks only on a terminal, which `script` gives it.
fn on_a_terminal(packer: &Packer, flag: &str, text: &str) -> Running {
    packer.write("it.pkr.hcl", text);
    let line = format!("{} build {flag} it.pkr.hcl", tool("packer").display());
    let mut script = packer.command("script");
    match cfg!(target_os = "linux") {
        true => script.args(["-qefc", &line, "/dev/null"]),
        false => script.args(["-qF", "/dev/null", "sh", "-c", &line]),
    };
    script.stdin(Stdio::piped());
    packer.spawn(script)
}

#[tokio::test]
async fn ask_retries_the_step_that_failed() {
    let cloud = Cloud::new().await;
    let packer = Packer::on(&cloud);
    let text = template(WITHOUT_SSH, &local("test -e mended"));
    let mut running = on_a_terminal(&packer, "-on-error=ask", &text);
    running.until_it_says("[r] retry").await;
    packer.write("mended", "");
    running.type_line("r").await;
    running.finish().await.succeeds(&[]);
    assert_eq!(cloud.past_vms().await.len(), 1);
    cloud.ends_with(&["image base", "image golden"]).await;
}

#[tokio::test]
async fn debug_pauses_after_each_step_and_lends_the_key() {
    let cloud = Cloud::new().await;
    let (guest, packer) = (Sshd::as_guest_of(&cloud, SFTP).await, Packer::on(&cloud));
    let source = guest.source() + "skip_create_image = true";
    let mut running = on_a_terminal(&packer, "-debug", &template(&source, ""));
    let steps = ["prepare", "make the VM", "boot", "connect", "provision"];
    let pauses = steps.map(|step| format!("Pausing after the step {step:?}"));
    for (number, pause) in pauses
        .iter()
        .map(String::as_str)
        .chain(["before cleaning"])
        .enumerate()
    {
        running.until_it_says(pause).await;
        assert_eq!(cloud.all::<kind::Vm>().await.len(), number.min(1));
        assert_eq!(packer.keys().len(), 1);
        running.type_line("").await;
    }
    running.finish().await.succeeds(&[]);
    assert!(packer.keys().is_empty());
    cloud.ends_with(&["image base"]).await;
}
