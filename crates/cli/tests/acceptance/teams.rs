//! One lock file for a whole team, whichever way each of them gets the provider.
// Elsewhere the tools take no certificate from `SSL_CERT_FILE`.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use provider_package::{Contents, Source, write_mirror};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto};
use zip::CompressionMethod;

use crate::install::{Binary, Home, LOCK};
use crate::rig::{PROVIDER, tool};

const OTHER_PLATFORMS: [&str; 2] = ["darwin_arm64", "windows_amd64"];
const OWN_SOURCE: &str = "registry.example.com/platform/opennebula";

/// Makes a release and its mirror in `home`, and locks the project `web` for every platform of it.
fn publish_and_lock(home: &Home, sources: &[Source], other_versions: &[String]) -> String {
    home.write("release/stand-in", "a binary for another system");
    let platforms = [&*home.platform, OTHER_PLATFORMS[0], OTHER_PLATFORMS[1]];
    let (release, stand_in) = (home.path("release"), home.path("release/stand-in"));
    for (platform, binary) in platforms
        .iter()
        .zip([Path::new(PROVIDER), &stand_in, &stand_in])
    {
        let contents = Contents::of(binary, platform).unwrap();
        contents
            .pack(&release, platform, CompressionMethod::Stored)
            .unwrap();
    }
    write_mirror(
        &home.path("mirror"),
        &release,
        &platforms,
        sources,
        other_versions,
    )
    .unwrap();
    let mut lock = home.command(tool(), "web");
    lock.args(["providers", "lock", "-fs-mirror=../mirror"]);
    let output = lock
        .args(platforms.map(|it| format!("-platform={it}")))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let lock = home.read(&format!("web/{LOCK}"));
    assert_eq!(lock.matches("h1:").count(), platforms.len(), "{lock}");
    lock
}

/// Another member's machine, with a checkout of the project.
fn colleague(first: &Home) -> Home {
    let home = Home::new();
    for file in ["web/main.tf", &format!("web/{LOCK}")] {
        home.write(file, &first.read(file));
    }
    home
}

#[track_caller]
fn assert_takes_the_lock(home: &Home, lock: &str) {
    let (status, said) = home.run(tool(), "web", &["init", "-no-color", "-lockfile=readonly"]);
    assert_eq!(status, 0, "{said}");
    assert_eq!(home.init("web"), Binary::Ours);
    assert_eq!(home.read(&format!("web/{LOCK}")), lock);
}

fn install_from(home: &Home, method: &str) {
    home.write(
        ".terraformrc",
        &format!("provider_installation {{\n{method}\n}}\n"),
    );
}

/// Serves a folder's files over TLS on loopback. Returns its URL and its certificate.
fn serve(runtime: &Runtime, folder: PathBuf) -> (String, String) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let config =
        ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![identity.cert.der().clone()],
                identity.signing_key.into(),
            );
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(acceptor.accept(client).await.unwrap()), String::new());
            while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await.unwrap() > 0 {}
            let path = head.split(' ').nth(1).unwrap().trim_start_matches('/');
            let mut body = fs::read(folder.join(path)).unwrap();
            let length = body.len();
            // Some versions of Terraform ask for the zip's head first.
            if head.starts_with("HEAD ") {
                body.clear();
            }
            let head = format!(
                "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n"
            );
            client.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
            // The tool may hang up as soon as it has the last byte.
            let _ = client.shutdown().await;
        }
    });
    (url, identity.cert.pem())
}

#[test]
fn one_lock_file_admits_each_mirror_and_install() {
    let first = Home::new();
    // A pin that only `--as` can meet.
    first.project("web", "1.5.0");
    let lock = publish_and_lock(&first, &[], &["1.5.0".to_owned()]);

    let from_folder = colleague(&first);
    install_from(
        &from_folder,
        &format!("filesystem_mirror {{ path = {:?} }}", first.path("mirror")),
    );
    assert_eq!(from_folder.diagnosis("web"), "warning");
    assert_takes_the_lock(&from_folder, &lock);
    assert_eq!(from_folder.diagnosis("web"), "ok");

    let (runtime, mut from_network) = (Runtime::new().unwrap(), colleague(&first));
    let (url, certificate) = serve(&runtime, first.path("mirror"));
    from_network.write("ca.pem", &certificate);
    (from_network.variables).push(("SSL_CERT_FILE", from_network.path("ca.pem")));
    install_from(
        &from_network,
        &format!("network_mirror {{ url = {url:?} }}"),
    );
    assert_takes_the_lock(&from_network, &lock);

    let installed = colleague(&first);
    assert!(
        installed
            .provider("install --project web", 0)
            .contains("Kept ")
    );
    assert_takes_the_lock(&installed, &lock);
    installed.provider("uninstall", 0);
    assert_eq!(installed.read(&format!("web/{LOCK}")), lock);
}

#[test]
fn a_source_of_ones_own_is_served_and_the_official_one_left_alone() {
    let first = Home::new();
    first.project("web", "~> 1.6");
    let config = first
        .read("web/main.tf")
        .replace("OpenNebula/opennebula", OWN_SOURCE);
    first.write(
        "web/main.tf",
        &format!("{config}data \"opennebula_version\" \"cloud\" {{}}\n"),
    );
    let lock = publish_and_lock(&first, &[OWN_SOURCE.parse().unwrap()], &[]);

    let in_sandbox = colleague(&first);
    let script = format!("{0} init && {0} apply -auto-approve", tool().display());
    let sandbox = ["sandbox", "--source", OWN_SOURCE, "--", "sh", "-c", &script];
    let (status, said) = in_sandbox.run(PROVIDER, "web", &sandbox);
    assert_eq!(status, 0, "{said}");
    assert_eq!(in_sandbox.read(&format!("web/{LOCK}")), lock);

    let home = colleague(&first);
    let doctor = format!("doctor --project web --source {OWN_SOURCE}");
    assert!(
        home.provider("doctor --project web", 3)
            .contains(&format!("doctor --source {OWN_SOURCE}"))
    );
    assert!(home.provider(&doctor, 3).contains("locked to this binary"));
    home.provider(&format!("install --source {OWN_SOURCE} --project web"), 0);
    assert_takes_the_lock(&home, &lock);
    assert!(home.provider(&doctor, 3).contains("runs this binary"));
    assert!(
        !home
            .path(".terraform.d/plugins/registry.terraform.io")
            .exists()
    );
    home.provider("install", 0);
    home.provider(&format!("uninstall --source {OWN_SOURCE}"), 0);
    let has = |host: &str| home.path(&format!(".terraform.d/plugins/{host}")).exists();
    assert!(has("registry.terraform.io") && !has("registry.example.com"));
    home.provider("uninstall", 0);
    assert!(!home.path(".terraform.d/plugins").exists());
    assert!(
        home.provider("install --source acme/one", 2)
            .contains("NAMESPACE/opennebula")
    );
}
