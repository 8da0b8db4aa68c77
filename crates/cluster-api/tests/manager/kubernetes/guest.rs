//! A machine on a real hypervisor. The variables are those that `cargo xtask guest` prints.

use std::env;
use std::net::IpAddr;
use std::process::Command;

use ipnet::Ipv4Net;
use opennebula_runtime::{conditions, wait};
use serde_json::json;

use super::start;
use crate::bed::cloud::template;
use crate::bed::{Cloud, eventually, text, yaml};

/// Decodes the bootstrap data from the context CD, as OpenNebula's context package does.
const SHOW_BOOTSTRAP_DATA: &str = r#"eval "$(read-context context.sh)" &&
    test "$USER_DATA_ENCODING" = base64 && printf %s "$USER_DATA" | base64 -d"#;

fn setting(name: &str) -> String {
    env::var(format!("ACCEPTANCE_GUEST_{name}")).expect("run `cargo xtask test --live --guests`")
}

/// What the command prints in the guest, or else its complaint.
fn run_in(guest: IpAddr, command: &str) -> Result<Vec<u8>, String> {
    let mut ssh = Command::new("ssh");
    ssh.args(["-F", "none", "-i", &setting("KEY"), "-l", "root"]);
    ssh.args(["-oBatchMode=yes", "-oConnectTimeout=10"]);
    ssh.args([
        "-oStrictHostKeyChecking=no",
        "-oUserKnownHostsFile=/dev/null",
    ]);
    let output = ssh.args([&guest.to_string(), command]).output().unwrap();
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

#[tokio::test]
#[ignore = "it needs a cloud that boots real guests"]
async fn a_guest_has_its_bootstrap_data_byte_for_byte() {
    // The other guest tests take their addresses from the start of the subnet.
    let subnet: Ipv4Net = setting("SUBNET").parse().unwrap();
    let address = IpAddr::from(subnet.hosts().nth_back(1).unwrap());
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let (cloud, bridge) = (&site.cloud, setting("BRIDGE"));
    let (network, mask) = (subnet.network(), subnet.netmask());
    let lan = format!(
        "VN_MAD = bridge\nBRIDGE = {bridge}\nNETWORK_ADDRESS = {network}\nNETWORK_MASK = {mask}
        AR = [TYPE = IP4, IP = {address}, SIZE = 1]"
    );
    cloud.add_network("lan", &lan).await;
    let image = template("NAME = guest\nDEV_PREFIX = vd").with("PATH", setting("IMAGE"));
    let image = cloud.tenant.image_allocate(&image, 1.into()).await.unwrap();
    wait::until(&cloud.tenant, image, "to be ready", conditions::image_ready)
        .await
        .unwrap();

    site.start_cluster("{privateNetwork: {name: lan}, controlPlaneEndpoint: {host: api}}")
        .await;
    let spec = yaml("{image: {name: guest}, cpu: 0.1, memory: 192}");
    let machine = site.draft_machine("worker", spec).await;
    // Twice the size of a control plane's, with all that a template, XML or a shell could take for its own.
    let line = "- echo \"$NAME\" '$USER[TEMPLATE]' `id` \\ <![CDATA[ż]]> &amp;\r\n";
    let data = site.bootstrap_data("worker") + &line.repeat(400);
    let secret = json!({"stringData": {"value": data}});
    site.kube.patch("Secret", "worker", secret).await;
    site.kube.create(machine).await;

    let machine = site.wait("ONEMachine", "worker", "Ready").await;
    let reported = text(&machine["status"]["addresses"][0]["address"]);
    assert_eq!(reported.parse(), Ok(address));
    eventually("the guest up", async || run_in(address, "true")).await;
    let shown = run_in(address, SHOW_BOOTSTRAP_DATA).unwrap();
    assert_eq!(String::from_utf8(shown).unwrap(), data);

    site.delete().await;
    cloud.tenant.delete(image).await.unwrap();
    wait::until_deleted(&cloud.tenant, image, conditions::image_deleted)
        .await
        .unwrap();
    cloud.finish().await;
}
