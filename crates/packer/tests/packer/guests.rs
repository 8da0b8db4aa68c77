//! The example, on a real hypervisor. `cargo xtask test --live --guests` runs it.

use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use opennebula_client::kind;

use crate::bed::{Cloud, Packer, make_key, shell, tool};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

#[tokio::test]
#[ignore = "it needs real guests"]
async fn packer_bakes_the_example_and_terraform_boots_it() {
    let cloud = Cloud::live().await;
    let image = format!("TYPE = OS\nPATH = {:?}", variable("ACCEPTANCE_GUEST_IMAGE"));
    cloud.add_image("debian-13", &image).await;
    let subnet = variable("ACCEPTANCE_GUEST_SUBNET");
    let start: Ipv4Addr = subnet.split('/').next().unwrap().parse().unwrap();
    // The other tests with guests leave these addresses alone.
    let first = Ipv4Addr::from_bits(start.to_bits() + 12);
    let bridge = variable("ACCEPTANCE_GUEST_BRIDGE");
    let network =
        format!("VN_MAD = bridge\nBRIDGE = {bridge}\nAR = [TYPE = IP4, IP = {first}, SIZE = 2]");
    cloud.add_network("private", &network).await;

    let packer = Packer::on(&cloud);
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/packer");
    for file in ["index.html", "main.tf"] {
        packer.write(file, fs::read(example.join(file)).unwrap());
    }
    let text = fs::read_to_string(example.join("image.pkr.hcl")).unwrap();
    // These show that the key was in a file which is a part of the image.
    let witness = shell(
        "cp ~/.ssh/authorized_keys /opt/web/keys-while-baking; echo '# baked' >>~/.ssh/authorized_keys",
    );
    let text = text.replace("  post-processor", &format!("{witness}  post-processor"));
    let outcome = packer.run("build", &text).await;
    outcome.succeeds(&["Removing the build's SSH key"]);
    let builder = &cloud.past_vms().await[0];
    let temporary = builder
        .context("SSH_PUBLIC_KEY")
        .unwrap()
        .split(' ')
        .nth(1)
        .unwrap();
    let golden = cloud.all::<kind::Image>().await.pop().unwrap();

    let plugin = Path::new(env!("CARGO_BIN_EXE_packer-plugin-opennebula"));
    let overrides = format!(
        "dev_overrides {{\n\"opennebula/opennebula\" = {:?}\n}}",
        plugin.parent().unwrap()
    );
    packer.write(
        ".terraformrc",
        format!("provider_installation {{\n{overrides}\n}}\n"),
    );
    let own = make_key(&packer.path("key"), &["-t", "ed25519"]);
    let packer = packer.with("TF_VAR_ssh_public_key", own.trim());
    let terraform = async |command| {
        let mut terraform = packer.command(variable("ACCEPTANCE_TOOL"));
        terraform.args([command, "-auto-approve", "-no-color"]);
        packer.spawn(terraform).finish().await.succeeds(&[]);
    };
    terraform("apply").await;

    let web = cloud.named::<kind::Vm>("web").await;
    assert_eq!(web.parsed("TEMPLATE/DISK/IMAGE_ID"), Some(golden.id));
    let mut ssh = packer.command(tool("ssh"));
    ssh.args([
        "-qF",
        "none",
        "-i",
        "key",
        "-oStrictHostKeyChecking=no",
        "-oUserKnownHostsFile=/dev/null",
    ]);
    ssh.args([
        "-oBatchMode=yes",
        "-oConnectTimeout=20",
        &format!("root@{}", web.ips()[0]),
    ]);
    ssh.arg("cat /opt/web/index.html /opt/web/keys-while-baking; echo ---; cat /root/.ssh/authorized_keys");
    let look = async {
        loop {
            match ssh.output().await.unwrap() {
                output if output.status.success() => {
                    break String::from_utf8(output.stdout).unwrap();
                }
                _ => tokio::time::sleep(Duration::from_secs(2)).await,
            }
        }
    };
    let seen = tokio::time::timeout(Duration::from_secs(300), look)
        .await
        .unwrap();
    let (baked, keys) = seen.split_once("---").unwrap();
    assert!(baked.starts_with(&packer.read("index.html")), "{seen}");
    assert!(baked.contains(temporary), "{seen}");
    assert!(
        keys.contains(own.trim()) && keys.contains("# baked") && !keys.contains(temporary),
        "{seen}"
    );

    terraform("destroy").await;
    cloud
        .ends_with(&["image debian-13", &format!("image {}", golden.name)])
        .await;
}
