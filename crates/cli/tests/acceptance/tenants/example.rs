//! The tenant in `examples/tenant`, as its own administrator finds it.

use opennebula_client::kind::Network;
use opennebula_client::{Client, Credentials, NetworkId, Settings, Template, Vector};
use serde_json::json;

use crate::rig::Case;

#[test]
fn needs_write_only_the_example_tenant_has_its_own_network_and_its_limits() {
    let case = Case::new();
    let example = crate::examples::folder().join("tenant/main.tf");
    case.set_env("TF_VAR_tenant", Some(&case.name("acme")));
    case.set_env("TF_VAR_admin_password", Some("s3cret"));
    case.set_env("TF_VAR_zone_id", Some(&case.cloud.zone().to_string()));
    case.set_env("TF_VAR_max_vms", Some("1"));
    case.apply(&std::fs::read_to_string(example).unwrap());

    let foreign = format!(
        "NAME={} VN_MAD=dummy BRIDGE=br0 AR=[TYPE=ETHER, SIZE=2]",
        case.name("foreign")
    );
    let foreign = case.cloud.allocate::<Network>(json!([foreign, -1]));
    let own: NetworkId = case.output("network_id").as_str().unwrap().parse().unwrap();
    let credentials = Credentials::new(case.output("admin").as_str().unwrap(), "s3cret");
    let tenant = Client::new(Settings::new(&case.cloud.endpoint, credentials));
    let launch = |network: NetworkId| {
        let mut vm = Template::new().with("NAME", case.name("vm"));
        vm.extend([("CPU", "0.1"), ("MEMORY", "32")]);
        vm.push(Vector::new("NIC").with("NETWORK_ID", network));
        case.cloud
            .call(async { Ok(tenant.vm_allocate(&vm, true).await) })
    };

    let refusal = launch(foreign).unwrap_err();
    assert!(
        refusal.is_unauthorized() && refusal.says("NET"),
        "{refusal}"
    );
    let vm = launch(own).unwrap();
    let second = launch(own);
    case.assert_empty_plan();
    case.cloud.delete(vm);
    assert!(second.is_err_and(|refusal| refusal.is_over_quota()));
}
