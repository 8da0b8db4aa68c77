//! Provisioners, through OpenSSH.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use opennebula_client::{Template, UpdateMode};

use crate::bed::{Cloud, Packer, Sshd, WITHOUT_SSH, shell, template};

pub const SFTP: &str = "Subsystem sftp internal-sftp";
const BOTH: [&str; 2] = ["image base", "image golden"];

pub fn file(from: &str, to: &str, more: &str) -> String {
    format!("provisioner \"file\" {{\nsource = {from:?}\ndestination = {to:?}\n{more}\n}}\n")
}

#[tokio::test]
async fn a_build_runs_scripts_and_takes_only_its_own_key_away() {
    let cloud = Cloud::new().await;
    let (guest, packer) = (Sshd::as_guest_of(&cloud, SFTP).await, Packer::on(&cloud));
    guest.authorize("# Ann's\n");
    let build = shell("echo héllo; echo oh dear >&2; cp ~/.ssh/authorized_keys ~/during")
        + &shell(
            "echo ${build.ID} ${build.User}@${build.Host}:${build.Port} ${build.SourceImageName} >~/seen",
        )
        + &shell("echo '${build.SSHPublicKey}' >~/public; seq 200000 | tail -n 1; seq 100 >&2")
        + "provisioner \"shell\" {\ninline = [\"exit 200\"]\nvalid_exit_codes = [200]\n}";
    let outcome = packer
        .run("build", &template(&guest.source(), &build))
        .await;

    outcome.succeeds(&["héllo", "oh dear", "200000", "Made image"]);
    let (vm, port) = (cloud.past_vms().await[0].id, guest.port);
    assert_eq!(
        guest.read("seen"),
        format!("{vm} ann@127.0.0.1:{port} base\n")
    );
    assert_eq!(cloud.past_vms().await[0].context("USERNAME"), Some("ann"));
    assert!(guest.read("public").starts_with("ssh-ed25519 "));
    assert_eq!(
        guest.read("during"),
        format!("# Ann's\n{}", guest.read("public"))
    );
    assert_eq!(guest.read(".ssh/authorized_keys"), "# Ann's\n");
    cloud.ends_with(&BOTH).await;
}

#[tokio::test]
async fn a_failing_script_gives_its_status_and_leaves_nothing() {
    let cloud = Cloud::new().await;
    let (guest, packer) = (Sshd::as_guest_of(&cloud, SFTP).await, Packer::on(&cloud));
    let tidy = "error-cleanup-provisioner \"shell\" {\ninline = [\"echo tidied up\"]\n}";
    let source = guest.source() + "template_name = \"golden\"\nssh_pty = true";
    let build = shell("tty; exit 7") + tidy;
    let outcome = packer.run("build", &template(&source, &build)).await;
    outcome.fails(&["/dev/", "exit status: 7", "tidied up"]);
    cloud.ends_with(&["image base"]).await;
}

async fn copies_both_ways(server: &str) {
    let cloud = Cloud::new().await;
    let (guest, packer) = (Sshd::as_guest_of(&cloud, server).await, Packer::on(&cloud));
    let big = Vec::from_iter((0..3_000_001).map(|_| fastrand::u8(..)));
    packer.write("site/big", &big);
    packer.write("site/deep/it's $HOME; é", "odd");
    packer.write("site/.hidden", "");
    packer.write("site/run.sh", "#!/bin/sh\n");
    fs::create_dir(packer.path("site/empty")).unwrap();
    fs::set_permissions(packer.path("site/run.sh"), PermissionsExt::from_mode(0o750)).unwrap();
    symlink("run.sh", packer.path("site/link")).unwrap();
    let there = |name| guest.path(name).display().to_string();
    let down = "direction = \"download\"";
    let build = [
        file("site/big", &there("one file"), ""),
        file("site", &there("whole"), ""),
        file("site/", "~/contents", ""),
        file(&there("one file"), "back/big", down),
        file(&there("whole/site/"), "back/", down),
        file("con*/*.sh", "matches/", down),
        file("site/big", &there("missing/big"), ""),
    ];
    let outcome = packer
        .run("build", &template(&guest.source(), &build.concat()))
        .await;

    outcome.fails(&["cannot write", "missing/big on the guest"]);
    assert!(!outcome.output.contains("No such file: No such file"));
    for copy in [
        guest.path("whole/site"),
        guest.path("contents"),
        packer.path("back/site"),
    ] {
        let read = |name| fs::read(copy.join(name)).unwrap();
        assert!(read("big") == big);
        assert_eq!(read("deep/it's $HOME; é"), b"odd");
        assert_eq!((read(".hidden"), read("link")), (vec![], read("run.sh")));
        assert!(copy.join("empty").is_dir());
        let mode = |name| copy.join(name).metadata().unwrap().permissions().mode();
        assert_eq!((mode("run.sh") & 0o100, mode("big") & 0o111), (0o100, 0));
    }
    assert!(fs::read(packer.path("back/big")).unwrap() == big);
    assert_eq!(fs::read_dir(packer.path("matches")).unwrap().count(), 1);
    assert_eq!(packer.read("matches/run.sh"), "#!/bin/sh\n");
    cloud.ends_with(&["image base"]).await;
}

#[tokio::test]
async fn files_and_folders_go_both_ways_over_sftp() {
    copies_both_ways(SFTP).await;
}

#[tokio::test]
async fn files_and_folders_go_both_ways_without_sftp() {
    copies_both_ways("").await;
}

#[tokio::test]
async fn a_build_goes_on_after_a_reboot() {
    let cloud = Cloud::new().await;
    let (mut guest, packer) = (Sshd::as_guest_of(&cloud, SFTP).await, Packer::on(&cloud));
    // The parent of the login shell is the server's process for this connection.
    let reboot = r#"provisioner "shell" {
        inline            = ["echo going down; while [ ! -e ~/down ]; do sleep 0.05; done"]
        execute_command   = "sh {{.Path}}; kill -9 $PPID"
        expect_disconnect = true
    }
    "#;
    let build = reboot.to_owned() + &shell("echo up again");
    let mut running = packer.start("build", &template(&guest.source(), &build));
    running.until_it_says("going down").await;
    guest.halt().await;
    fs::write(guest.path("down"), "").unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    guest.boot().await;
    running.finish().await.succeeds(&["up again"]);
    assert_eq!(guest.read(".ssh/authorized_keys"), "");
    cloud.ends_with(&BOTH).await;
}

#[tokio::test]
async fn sandbox_only_a_late_reboot_does_not_bring_the_key_back() {
    let cloud = Cloud::in_sandbox().await;
    let (mut guest, packer) = (Sshd::as_guest_of(&cloud, SFTP).await, Packer::on(&cloud));
    // The parent of the login shell is the server's process for this connection.
    let reboot = "touch asked; while [ ! -e down ]; do sleep 0.05; done; kill -9 $PPID";
    let source = format!("{}shutdown_command = {reboot:?}", guest.source());
    let mut running = packer.start("build", &template(&source, ""));
    assert!(running.until(|_| guest.path("asked").exists()).await);
    guest.halt().await;
    fs::write(guest.path("down"), "").unwrap();
    let vm = cloud.past_vms().await.pop().unwrap();
    guest.authorize(vm.context("SSH_PUBLIC_KEY").unwrap());
    guest.boot().await;

    let is_removed = |_: &str| guest.read(".ssh/authorized_keys").is_empty();
    assert!(running.until(is_removed).await);
    cloud.sandbox().halt_guest(vm.id.get());
    running.finish().await.succeeds(&["Removing the key again"]);
    cloud.ends_with(&BOTH).await;
}

#[tokio::test]
async fn no_image_is_made_while_the_temporary_key_still_works() {
    let cloud = Cloud::new().await;
    let server = format!("{SFTP}\nAuthorizedKeysFile .ssh/authorized_keys %h/elsewhere");
    let (guest, packer) = (Sshd::as_guest_of(&cloud, &server).await, Packer::on(&cloud));
    let build = shell("cp ~/.ssh/authorized_keys ~/elsewhere");
    let outcome = packer
        .run("build", &template(&guest.source(), &build))
        .await;
    outcome.fails(&["The build's key still opens the guest"]);
    cloud.ends_with(&["image base"]).await;
}

#[tokio::test]
async fn without_a_communicator_only_local_provisioners_run() {
    let cloud = Cloud::new().await;
    let local = "provisioner \"shell-local\" {\ninline = [\"echo by ${build.ConnType}\"]\n}\n";
    let build = local.to_owned() + &file("it.pkr.hcl", "/nowhere", "");
    let outcome = Packer::on(&cloud)
        .run("build", &template(WITHOUT_SSH, &build))
        .await;
    outcome.fails(&["by none", "`communicator` is \"none\""]);
    cloud.ends_with(&["image base"]).await;
}

#[tokio::test]
async fn sandbox_only_a_shutdown_command_takes_the_place_of_the_power_button() {
    let cloud = Cloud::in_sandbox().await;
    let (guest, packer) = (Sshd::as_guest_of(&cloud, SFTP).await, Packer::on(&cloud));
    let source = |command| format!("{}shutdown_command = {command:?}", guest.source());
    let outcome = packer
        .run("build", &template(&source("echo no sudo >&2; exit 1"), ""))
        .await;
    outcome.fails(&["Cannot run `shutdown_command`: it ended with status 1: no sudo"]);

    let mut running = packer.start("build", &template(&source("touch ~/halted"), ""));
    assert!(running.until(|_| guest.path("halted").exists()).await);
    let vm = cloud.past_vms().await.pop().unwrap();
    assert!(vm.is_running());
    cloud.sandbox().halt_guest(vm.id.get());
    running.finish().await.succeeds(&[]);
    cloud.ends_with(&BOTH).await;
}

#[tokio::test]
async fn sandbox_only_a_guest_that_sets_itself_up_is_waited_for() {
    for goal in ["ready", "poweroff"] {
        let cloud = Cloud::in_sandbox().await;
        // The sandbox would report for the guest at once.
        let source =
            format!("{WITHOUT_SSH}wait_for = {goal:?}\ncontext = {{ REPORT_READY = \"NO\" }}");
        let packer = Packer::on(&cloud);
        let mut running = packer.start("build", &template(&source, ""));
        running.until_it_says("to boot").await;
        let start = cloud.sandbox().call_count();
        // A build that did not wait would have shut the VM down by then.
        assert!(
            running
                .until(|_| cloud.sandbox().call_count() > start + 12)
                .await
        );
        let vm = cloud.past_vms().await.pop().unwrap();
        assert!(vm.is_running());
        assert_eq!(vm.nics().next().unwrap().get("NETWORK"), Some("build"));
        if goal == "ready" {
            assert_eq!(vm.context("TOKEN"), Some("YES"));
            let report = Template::new().with("READY", "YES");
            (cloud.admin.update(vm.id, &report, UpdateMode::Merge).await).unwrap();
        } else {
            cloud.sandbox().halt_guest(vm.id.get());
        }
        running.finish().await.succeeds(&[]);
        cloud.ends_with(&BOTH).await;
    }
}
