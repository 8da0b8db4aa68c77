//! A cloud as people leave one: every kind of object, made through the API, with awkward names and values.

use opennebula_client::kind::*;
use opennebula_client::{FlowMethod, Id, ImageState, Kind, Progress};
use serde_json::{Value, json};

use crate::rig::Case;

/// Text that HCL would take for templates, escapes and comments.
pub const AWKWARD: &str = "say \"hi\" ${var.x} %{ if } $${a} $$${b} %%{c} 100% \\n C:\\dir\n\t# ünï € <b>&amp;</b>\nEOT\nend";
pub const SECRET: &str = "hush-hush";
const HOLD: &str = "LEASES=[IP=10.9.0.59]";

/// Removes what the rig cannot find by name.
pub struct Made<'a> {
    case: &'a Case,
    rule: u32,
    network: u32,
    service: String,
    service_template: String,
}

impl Drop for Made<'_> {
    fn drop(&mut self) {
        let cloud = &self.case.cloud;
        cloud.rpc("one.acl.delrule", json!([self.rule]));
        cloud.rpc("one.vn.release", json!([self.network, HOLD]));
        cloud.call(cloud.client.flow_request(
            FlowMethod::DELETE,
            &format!("/service/{}", self.service),
            None,
        ));
        let service: Id<Document> = self.service.parse().unwrap();
        cloud.call(cloud.client.wait(service, "to go", |seen| match seen {
            Some(_) => Progress::Pending("it is still there".into()),
            None => Progress::Done(()),
        }));
        let template = format!("/service_template/{}", self.service_template);
        cloud.call(
            cloud
                .client
                .flow_request(FlowMethod::DELETE, &template, None),
        );
    }
}

struct Maker<'a>(&'a Case);

impl Maker<'_> {
    /// Allocates from a template with awkward values. `name` has `*` for the unique prefix.
    fn make<K: Kind>(&self, name: &str, template: &str, more: &[Value]) -> u32 {
        let name = name.replace('*', &self.0.cloud.prefix);
        let awkward = AWKWARD.replace('"', "\\\"");
        let template = format!(
            "NAME=\"{name}\"\nAWKWARD=\"{awkward}\"\nDB_PASSWORD=\"{SECRET}\"\nFOR=null\nEMPTY=\"\"\n{template}"
        );
        self.0
            .cloud
            .allocate::<K>([&[json!(template)], more].concat().into())
            .get()
    }

    fn call(&self, method: &str, parameters: Value) -> String {
        self.0.cloud.rpc(&format!("one.{method}"), parameters)
    }

    fn image(&self, name: &str, rest: &str, datastore: u32) -> u32 {
        let id = self.make::<Image>(
            name,
            &format!("TYPE=DATABLOCK\nSIZE=16\n{rest}"),
            &[json!(datastore)],
        );
        self.0
            .cloud
            .wait_until::<Image>(id.into(), |image| image.state() == ImageState::Ready);
        id
    }

    fn network(&self, name: &str, template: &str) -> u32 {
        let id = self.make::<Network>(name, template, &[json!(-1)]);
        self.0
            .cloud
            .wait_until::<Network>(id.into(), |network| network.state().is_stable());
        id
    }

    /// Notes an object that another call than `allocate` made, and returns its ID.
    fn note<K: Kind>(&self, id: String) -> Id<K> {
        let id = id.parse().unwrap();
        self.0.cloud.made_by_hand(id);
        id
    }
}

pub fn everything(case: &Case) -> Made<'_> {
    let (cloud, maker) = (&case.cloud, Maker(case));
    let group = cloud
        .allocate::<Group>(json!([case.name("Dev-Team")]))
        .get();
    let user = cloud
        .allocate::<User>(json!([
            case.name("ann.lee@example.com"),
            SECRET,
            "core",
            [group, 1]
        ]))
        .get();
    maker.call("group.addadmin", json!([group, user]));
    maker.call(
        "group.quota",
        json!([group, "VM=[VMS=5,CPU=2.5]\nDATASTORE=[ID=1,SIZE=1024]"]),
    );
    maker.call("user.quota", json!([user, "VM=[MEMORY=2048]"]));
    // The group may use and manage every image.
    let rule = json!([
        format!("{:x}", 1 << 33 | u64::from(group)),
        "8400000000",
        "3"
    ]);
    let rule = maker.call("acl.addrule", rule).parse().unwrap();
    // As `onegroup create` adds it: VMs and images, for every zone.
    let may_create = json!([
        format!("{:x}", 1 << 33 | u64::from(group)),
        "9400000000",
        "8",
        "400000000"
    ]);
    maker.call("acl.addrule", may_create);
    let cluster = infrastructure(&maker);
    let vdc = maker.make::<Vdc>("*vdc", "", &[]);
    maker.call("vdc.addgroup", json!([vdc, group]));
    maker.call("vdc.addcluster", json!([vdc, 0, cluster]));

    let network = networks(&maker);
    let image = maker.image(
        "*Ubuntu 24.04 (LTS)",
        "DEV_PREFIX=vd\nDESCRIPTION=\"base\"",
        1,
    );
    let kept = maker.image("2*données", "PERSISTENT=YES", 1);
    maker.call("image.chown", json!([kept, user, group]));
    maker.call("image.chmod", json!([kept, 1, 1, 0, 1, 0, 0, 1, 0, 0]));
    maker.call("image.lock", json!([kept, 2, false]));
    marketplaces(&maker, image);
    machines(&maker, image, network);
    router(&maker, network);
    maker.make::<Hook>(
        "*audit",
        "TYPE=api\nCALL=one.zone.rename\nCOMMAND=audit.sh",
        &[],
    );
    let backups = maker.make::<Datastore>(
        "*backups",
        "TYPE=BACKUP_DS\nDS_MAD=dummy\nTM_MAD=-",
        &[json!(-1)],
    );
    maker.make::<BackupJob>(
        "*nightly",
        &format!("KEEP_LAST=3\nDATASTORE_ID={backups}\nSCHED_ACTION=[TIME=2100000000]"),
        &[],
    );
    maker.make::<NetworkTemplate>(
        "*private",
        "VN_MAD=bridge\nAR=[TYPE=IP4,IP=10.7.0.2,SIZE=9]",
        &[],
    );

    let node = maker.make::<VmTemplate>("*node", "CPU=0.1\nMEMORY=32", &[]);
    // A service's template is found by its roles and its second, which another test's can share.
    let role = case.name("web").replace('-', "_");
    let role = match cloud.call(cloud.client.version()).major {
        6 => json!({ "name": role, "cardinality": 1, "vm_template": node }),
        _ => json!({ "name": role, "cardinality": 1, "template_id": node, "type": "vm" }),
    };
    let networks = json!([{ "lan": { "reserve_from": network.to_string(), "extra": "SIZE=2" } }]);
    let body = json!({ "name": case.name("shop"), "description": "${not} \"code\"", "roles": [role], "networks": { "lan": "M|network|LAN| |id:" } });
    let post = |path: &str, body: Value| {
        let reply = cloud.call(
            cloud
                .client
                .flow_request(FlowMethod::POST, path, Some(&body)),
        );
        reply["DOCUMENT"]["ID"].as_str().unwrap().to_owned()
    };
    let service_template = post("/service_template", body);
    let instantiate = json!({ "action": { "perform": "instantiate", "params": { "merge_template": { "networks_values": networks } } } });
    let service = post(
        &format!("/service_template/{service_template}/action"),
        instantiate,
    );
    cloud.wait_until::<Document>(service.parse().unwrap(), |it| {
        it.flow_body().unwrap()["state"] == 2
    });
    Made {
        case,
        rule,
        network,
        service,
        service_template,
    }
}

fn infrastructure(maker: &Maker) -> u32 {
    let case = maker.0;
    let cluster = case
        .cloud
        .allocate::<Cluster>(json!([case.name("rack 1")]))
        .get();
    let host = case.cloud.allocate::<Host>(json!([
        case.name("node1.example.com"),
        "dummy",
        "dummy",
        cluster
    ]));
    // On a real cloud, other tests' VMs must not land on it.
    maker.call("host.status", json!([host.get(), 1]));
    maker.make::<Datastore>(
        "*images",
        "TYPE=IMAGE_DS\nDS_MAD=fs\nTM_MAD=ssh",
        &[json!(cluster)],
    );
    maker.make::<Datastore>(
        "*system",
        "TYPE=SYSTEM_DS\nTM_MAD=shared",
        &[json!(cluster)],
    );
    cluster
}

fn networks(maker: &Maker) -> u32 {
    let firewall = maker.make::<SecurityGroup>(
        "*web",
        "RULE=[PROTOCOL=TCP,RULE_TYPE=inbound,RANGE=\"80,443\"]",
        &[],
    );
    let lan = format!(
        "VN_MAD=bridge\nGATEWAY=10.9.0.1\nSECURITY_GROUPS={firewall}\nAR=[TYPE=IP4,IP=10.9.0.10,SIZE=50,DNS=10.9.0.2]\n\
         AR=[TYPE=IP6,GLOBAL_PREFIX=\"2001:db8:9::\",SIZE=8]\nAR=[TYPE=ETHER,SIZE=4]\n\
         AR=[TYPE=IP4,IP=10.9.1.10,SIZE=4,MAC=\"02:00:bb:00:00:01\"]"
    );
    let lan = maker.network("*LAN", &lan);
    // The group and the network now refer to each other.
    let rules = format!(
        "RULE=[PROTOCOL=TCP,RULE_TYPE=inbound,RANGE=\"80,443\"]\nRULE=[PROTOCOL=ALL,RULE_TYPE=OUTBOUND,NETWORK_ID={lan}]"
    );
    maker.call("secgroup.update", json!([firewall, rules, 1]));
    maker.call("vn.hold", json!([lan, HOLD]));
    maker.network(
        "*lan",
        "VN_MAD=802.1Q\nPHYDEV=eth0\nAUTOMATIC_VLAN_ID=YES\nMTU=9000",
    );
    maker.network(
        "*overlay",
        "VN_MAD=ovswitch_vxlan\nPHYDEV=eth0\nBRIDGE=ovs0\nAUTOMATIC_OUTER_VLAN_ID=YES",
    );
    let reservation = format!("NAME=\"{}\"\nSIZE=4", maker.0.name("reserved"));
    let reservation = maker.note::<Network>(maker.call("vn.reserve", json!([lan, reservation])));
    maker
        .0
        .cloud
        .wait_until(reservation, |network| network.state().is_stable());
    lan
}

fn marketplaces(maker: &Maker, image: u32) {
    let market = maker.make::<Marketplace>(
        "*apps",
        "MARKET_MAD=http\nBASE_URL=\"http://127.0.0.1/\"\nPUBLIC_DIR=\"/var/tmp/apps\"",
        &[],
    );
    let bucket = format!(
        "MARKET_MAD=s3\nACCESS_KEY_ID=key\nSECRET_ACCESS_KEY={SECRET}\nBUCKET=apps\nREGION=north\nENDPOINT=\"http://127.0.0.1/\""
    );
    maker.make::<Marketplace>("*bucket", &bucket, &[]);
    let appliance = maker.make::<Appliance>(
        "*base",
        &format!("TYPE=IMAGE\nORIGIN_ID={image}"),
        &[json!(market)],
    );
    maker
        .0
        .cloud
        .wait_until::<Appliance>(appliance.into(), |it| it.field("STATE") == Some("1"));
}

fn machines(maker: &Maker, image: u32, network: u32) {
    let cloud = &maker.0.cloud;
    let spread = maker.make::<VmGroup>(
        "*spread",
        "ROLE=[NAME=web,POLICY=NONE]\nROLE=[NAME=db,POLICY=ANTI_AFFINED]",
        &[],
    );
    let hardware = format!(
        "CPU=0.1\nMEMORY=32\nDISK=[IMAGE_ID={image},SIZE=32]\nDISK=[TYPE=swap,SIZE=8]\nNIC=[NETWORK_ID={network},MODEL=virtio,NAME=front]\n\
         NIC_ALIAS=[NETWORK_ID={network},PARENT=front]\nGRAPHICS=[TYPE=VNC,LISTEN=0.0.0.0,PASSWD={SECRET}]\nOS=[BOOT=disk0]\n\
         CONTEXT=[NETWORK=YES,SSH_PUBLIC_KEY=\"$USER[SSH_PUBLIC_KEY]\",SET_HOSTNAME=\"$NAME\",PASSWORD={SECRET},API_TOKEN={SECRET},START_SCRIPT=\"echo \\\"a\\\"\n%{{b}}\"]\n\
         VMGROUP=[VMGROUP_ID={spread},ROLE=web]\nFEATURES=[ACPI=yes]\nRAW=[TYPE=kvm,VALIDATE=NO,DATA=\"<devices/>\"]\nNOTE=[A=1]\nNOTE=[A=2]\nLABELS=\"a,b/c\""
    );
    let template = maker.make::<VmTemplate>("*web", &hardware, &[]);
    let by_name = format!(
        "DISK=[IMAGE=\"{}\"]\nGRAPHICS=[TYPE=spice]\nMEMORY=64\nUSER_INPUTS=[TITLE=\"M|text|Title\"]",
        maker.0.name("Ubuntu 24.04 (LTS)")
    );
    maker.make::<VmTemplate>("*by name", &by_name, &[]);
    for is_off in [false, true] {
        let vm = maker.note::<Vm>(maker.call(
            "template.instantiate",
            json!([template, maker.0.name("web"), false, "", false]),
        ));
        cloud.wait_until(vm, |vm| vm.is_running());
        if is_off {
            maker.call("vm.action", json!(["poweroff-hard", vm.get()]));
            cloud.wait_until(vm, |vm| vm.state_name() == "POWEROFF");
            maker.call("vm.disksnapshotcreate", json!([vm.get(), 0, "clean"]));
            cloud.wait_until(vm, |vm| vm.state_name() == "POWEROFF");
        } else {
            maker.call("vm.snapshotcreate", json!([vm.get(), "before upgrade"]));
            cloud.wait_until(vm, |vm| vm.is_running());
            let weekly = "SCHED_ACTION=[ACTION=reboot,TIME=2083197600,REPEAT=0,DAYS=0,END_TYPE=0]";
            maker.call("vm.schedadd", json!([vm.get(), weekly]));
        }
    }
    maker.make::<Vm>(
        "*on hold",
        "CPU=1\nVCPU=2\nMEMORY=64\nNIC=[NETWORK_MODE=auto]\nSCHED_REQUIREMENTS=\"ID=\\\"0\\\"\"",
        &[json!(true)],
    );
}

fn router(maker: &Maker, network: u32) {
    let template = maker.make::<VmTemplate>(
        "*gateway",
        "CPU=0.1\nMEMORY=32\nVROUTER=YES\nCONTEXT=[NETWORK=YES]",
        &[],
    );
    let router = maker.make::<Router>(
        "*gateway",
        &format!("NIC=[NETWORK_ID={network},FLOATING_IP=YES]"),
        &[],
    );
    maker.call(
        "vrouter.instantiate",
        json!([router, 1, template, maker.0.name("gateway"), false, ""]),
    );
    for vm in maker
        .0
        .cloud
        .object::<Router>(router.into())
        .ids::<Vm>("VMS")
    {
        maker.0.cloud.made_by_hand(vm);
        maker.0.cloud.wait_until(vm, |vm| vm.is_running());
    }
}
