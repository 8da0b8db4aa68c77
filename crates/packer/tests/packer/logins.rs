//! The ways to log in.

use crate::bed::{Cloud, Packer, Sshd, USER, USERS_PASSWORD, make_key, shell, template, tool};
use crate::provisioners::SFTP;

const BOTH: [&str; 2] = ["image base", "image golden"];

#[tokio::test]
async fn an_rsa_key_from_windows_works_and_a_line_that_was_there_stays() {
    let cloud = Cloud::new().await;
    let (guest, packer) = (Sshd::as_guest_of(&cloud, SFTP).await, Packer::on(&cloud));
    let public = make_key(
        &packer.path("key"),
        &["-t", "rsa", "-b", "2048", "-m", "PEM"],
    );
    packer.write(
        "key",
        format!("\u{FEFF}{}", packer.read("key").replace('\n', "\r\n")),
    );
    guest.authorize(&public);
    let source = guest.source() + "ssh_private_key_file = \"~/key\"";
    packer
        .run("build", &template(&source, ""))
        .await
        .succeeds(&[]);
    let given = cloud.past_vms().await[0]
        .context("SSH_PUBLIC_KEY")
        .map(str::to_owned);
    assert!(given.unwrap().starts_with(public.trim_end_matches("own\n")));
    assert_eq!(guest.read(".ssh/authorized_keys").trim(), public.trim());
    cloud.ends_with(&BOTH).await;
}

#[tokio::test]
async fn the_agent_logs_in_through_a_bastion_and_is_forwarded() {
    let cloud = Cloud::new().await;
    let (guest, bastion) = (Sshd::as_guest_of(&cloud, SFTP).await, Sshd::start("").await);
    let socket = bastion.path("agent").display().to_string();
    let packer = Packer::on(&cloud).with("SSH_AUTH_SOCK", &socket);
    let mut agent = packer.command(tool("ssh-agent"));
    agent
        .args(["-D", "-a", &socket])
        .stdout(std::process::Stdio::null());
    let _agent = agent.spawn().unwrap();
    make_key(&packer.path("key"), &["-t", "ecdsa"]);
    let mut add = packer.command(tool("ssh-add"));
    add.args(["-q", "key"]);
    while !add.output().await.unwrap().status.success() {}
    // The bastion knows only an authority, which has signed another key.
    let authority = make_key(&packer.path("authority"), &["-t", "ed25519"]);
    make_key(&packer.path("jump"), &["-t", "ed25519"]);
    let mut sign = packer.command(tool("ssh-keygen"));
    sign.args([
        "-q",
        "-s",
        "authority",
        "-I",
        "jump",
        "-n",
        USER,
        "jump.pub",
    ]);
    assert!(sign.status().await.unwrap().success());
    bastion.authorize(&format!("cert-authority {authority}"));

    let source = format!(
        "{}ssh_agent_auth = true\nssh_bastion_host = \"localhost\"\nssh_bastion_port = {}\n\
         ssh_bastion_private_key_file = \"jump\"\nssh_bastion_certificate_file = \"jump-cert.pub\"",
        guest.source(),
        bastion.port
    );
    let build = shell(&format!("{} -l", tool("ssh-add").display()));
    let outcome = packer.run("build", &template(&source, &build)).await;
    outcome.succeeds(&["own (ECDSA)"]);
    assert!(bastion.read("log").contains("Accepted publickey"));
    assert_eq!(guest.read(".ssh/authorized_keys"), "");
    cloud.ends_with(&BOTH).await;
}

#[tokio::test]
async fn a_password_works_and_is_never_printed() {
    let cloud = Cloud::new().await;
    let guest = Sshd::start("PasswordAuthentication yes").await;
    let packer = Packer::on(&cloud).with("PACKER_LOG", "1");
    let with = |password: &str| {
        let source = format!(
            r#"{}ssh_password = {password:?}
            ssh_handshake_attempts = 1
            ssh_bastion_host       = "127.0.0.1"
            ssh_bastion_port       = {}
            ssh_bastion_password   = {USERS_PASSWORD:?}"#,
            guest.source(),
            guest.port
        );
        template(&source, &shell("touch ~/was-here"))
    };
    let wrong = packer.run("build", &with("shut sésame")).await;
    wrong.fails(&["127.0.0.1 refused the password for the user \"ann\""]);
    let right = packer.run("build", &with(USERS_PASSWORD)).await;
    right.succeeds(&[]);
    assert!(guest.path("was-here").exists());
    assert!(!(wrong.output + &right.output).contains("sésame"));
    assert_eq!(
        cloud.past_vms().await[1].context("SSH_PUBLIC_KEY"),
        Some("")
    );
    cloud.ends_with(&BOTH).await;
}

#[tokio::test]
async fn a_guest_that_never_lets_the_key_in_fails_with_the_reason() {
    let cloud = Cloud::new().await;
    let (mut guest, packer) = (Sshd::start("").await, Packer::on(&cloud));
    let source = guest.source() + "ssh_handshake_attempts = 1\ntemporary_key_pair_type = \"ecdsa\"";
    let outcome = packer.run("build", &template(&source, "")).await;
    outcome.fails(&["`ssh_handshake_attempts`: 127.0.0.1 refused the key"]);

    guest.halt().await;
    let source = guest.source() + "ssh_timeout = \"1s\"";
    let outcome = packer.run("build", &template(&source, "")).await;
    outcome.fails(&["`ssh_timeout` of 1s: cannot connect to port"]);
    cloud.ends_with(&["image base"]).await;
}
