//! OpenSSH on loopback, with a home of its own. Like a guest, it lets in the keys in a VM's context.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use opennebula_client::kind;
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use super::{Cloud, make_key, tool};

/// The server has accounts of its own. This one has the IDs of whoever runs the tests.
pub const USER: &str = "ann";
pub const USERS_PASSWORD: &str = "open sésame";
const HASH: &str = "$6$loopback$gQwxLdYLit4WG/d/Z/.WoL5wTPDZZMyt3XojiiLs.DPHSwduCLZL6cbDDMdJs2t2VlOx3eQtz.zFERQw7vfja0";

pub struct Sshd {
    home: TempDir,
    pub port: u16,
    server: Option<Child>,
    context_reader: Option<JoinHandle<()>>,
}

impl Sshd {
    /// `settings` are lines for `sshd_config`.
    pub async fn start(settings: &str) -> Self {
        let mut sshd = Self {
            home: TempDir::new().unwrap(),
            port: (TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap())
            .port(),
            server: None,
            context_reader: None,
        };
        fs::create_dir(sshd.path(".ssh")).unwrap();
        sshd.authorize("");
        make_key(&sshd.path("host-key"), &["-t", "ed25519"]);
        let (home, port) = (sshd.home.path().display(), sshd.port);
        let about = sshd.home.path().metadata().unwrap();
        let (uid, gid) = (about.uid(), about.gid());
        let accounts = format!(
            "{USER}:{HASH}:{uid}:{gid}::{home}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n"
        );
        fs::write(sshd.path("passwd"), accounts).unwrap();
        fs::write(sshd.path("group"), format!("{USER}:x:{gid}:\n")).unwrap();
        // Started by root, it shuts a part of itself in there.
        if uid == 0 {
            fs::create_dir_all("/var/empty").unwrap();
        }
        let config = format!(
            "{settings}\nListenAddress 127.0.0.1:{port}\nHostKey {home}/host-key\nPidFile none\n\
             StrictModes no\nPermitRootLogin yes\nPasswordAuthentication no\nPerSourcePenalties no\n"
        );
        fs::write(sshd.path("sshd_config"), config).unwrap();
        sshd.boot().await;
        sshd
    }

    pub async fn as_guest_of(cloud: &Cloud, settings: &str) -> Self {
        let mut sshd = Self::start(settings).await;
        let (cloud, file) = (cloud.clone(), sshd.path(".ssh/authorized_keys"));
        sshd.context_reader = Some(tokio::spawn(async move {
            let mut booted = Vec::new();
            loop {
                for vm in cloud.all::<kind::Vm>().await {
                    if !booted.contains(&vm.id) {
                        booted.push(vm.id);
                        let keys = vm.context("SSH_PUBLIC_KEY").unwrap_or_default();
                        let before = fs::read_to_string(&file).unwrap();
                        fs::write(&file, format!("{before}{keys}\n")).unwrap();
                    }
                }
                tokio::time::sleep(Duration::from_millis(30)).await;
            }
        }));
        sshd
    }

    pub async fn boot(&mut self) {
        let mut command = Command::new(tool("sshd"));
        command.args(["-D", "-E"]).arg(self.path("log"));
        command.arg("-f").arg(self.path("sshd_config"));
        command.env("LD_PRELOAD", tool("../lib/libnss_wrapper.so"));
        command.env("NSS_WRAPPER_PASSWD", self.path("passwd"));
        command.env("NSS_WRAPPER_GROUP", self.path("group"));
        let mut server = command.kill_on_drop(true).spawn().unwrap();
        while TcpStream::connect(("127.0.0.1", self.port)).await.is_err() {
            assert!(server.try_wait().unwrap().is_none(), "{}", self.read("log"));
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.server = Some(server);
    }

    /// Stops taking connections.
    pub async fn halt(&mut self) {
        self.server.take().unwrap().kill().await.unwrap();
    }

    pub fn authorize(&self, keys: &str) {
        fs::write(self.path(".ssh/authorized_keys"), keys).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The arguments of a source that bakes "golden" here.
    pub fn source(&self) -> String {
        let port = self.port;
        format!(
            "source_image {{ name = \"base\" }}\nimage_name = \"golden\"\n\
             ssh_host = \"127.0.0.1\"\nssh_port = {port}\nssh_username = {USER:?}\n"
        )
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.context_reader.iter().for_each(JoinHandle::abort);
    }
}
