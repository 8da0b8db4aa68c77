//! `check`, which needs no Kubernetes.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::bad_specs::{self, object};
use crate::bed::cloud::PASSWORD;
use crate::bed::process::program;
use crate::bed::site::declaring;
use crate::bed::{Cloud, text, yaml};

/// Whether it succeeded, and all that it printed.
fn run(mut command: Command, content: &[u8], flags: &[&str]) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.yaml"), content).unwrap();
    command
        .current_dir(&folder)
        .args(["check", "-f", "in.yaml"])
        .args(flags);
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), printed)
}

fn signed_in(cloud: &Cloud) -> Command {
    let mut command = program();
    command.env("OPENNEBULA_ENDPOINT", &cloud.tenant.settings().endpoint);
    command.env("OPENNEBULA_USERNAME", cloud.tenant.username());
    command.env("OPENNEBULA_PASSWORD", PASSWORD);
    command
}

fn stream(objects: &[Value]) -> String {
    serde_saphyr::to_string_multiple(objects).unwrap()
}

fn secret(field: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cloud"}, field: data})
}

#[tokio::test]
async fn it_shows_what_each_reference_comes_to_and_makes_nothing() {
    let cloud = Cloud::new().await;
    let mut cluster = declaring();
    cluster["secretName"] = "cloud".into();
    let mut machine = yaml("{template: {spec: {disks: [{image: {name: base}}]}}}");
    let user = cloud.tenant.username();
    let filter = json!({"nameRegex": "^own-n", "owner": user, "group": user});
    machine["template"]["spec"]["template"] = json!({"filter": filter});
    let mut objects = [
        secret("stringData", cloud.login()),
        object("ONECluster", cluster),
        object("ONEMachineTemplate", machine),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}}),
    ];
    let (public, private, image) = (cloud.public, cloud.private, cloud.image);
    let wanted = format!(
        r#"ONECluster demo: ok
  publicNetwork: virtual network "public", ID {public}
  privateNetwork: virtual network "private", ID {private}
  virtualRouter.templateName: template "own-router", which the cluster will make
ONEMachineTemplate demo: ok
  template: template "own-node", which the cluster will make
  disks[0].image: image "base", ID {image}
  The ONECluster's privateNetwork: virtual network "private", ID {private}

2 checked, 0 failed, 2 of other kinds skipped.
"#
    );
    assert_eq!(
        run(program(), stream(&objects).as_bytes(), &[]),
        (true, wanted.clone())
    );

    let encoded = |key: &str| BASE64_STANDARD.encode(format!("{}\n", text(&cloud.login()[key])));
    let data = json!({"ONE_XMLRPC": encoded("ONE_XMLRPC"), "ONE_AUTH": encoded("ONE_AUTH")});
    objects[0] = secret("data", data);
    assert_eq!(
        run(program(), stream(&objects).as_bytes(), &[]),
        (true, wanted)
    );
    cloud.finish().await;
}

#[tokio::test]
async fn it_explains_every_failure_in_the_words_of_the_manifest() {
    let cloud = Cloud::new().await;
    let spec = yaml(
        "{templateName: nodes, networks: [{filter: {tags: {TIER: nodes}, cidr: 10.0.1.0/24}}, {filter: {ipVersion: 4}}]}",
    );
    let manifest = stream(&[object("ONEMachine", spec)]);
    let (is_ok, printed) = run(signed_in(&cloud), manifest.as_bytes(), &[]);
    assert!(!is_ok);
    for words in [
        "ONEMachine demo: FAILED",
        r#"The nearest names: "node"."#,
        "networks[0]: No virtual network meets every criterion.",
        r#"tags: {TIER: "nodes"} matches no virtual networks."#,
        r#"cidr: "10.0.1.0/24" matches 1 virtual network."#,
        "networks[1]: 2 virtual networks meet the criteria, and exactly one must.",
        r#"cidr: "192.0.2.0/24""#,
    ] {
        assert!(printed.contains(words), "{words} is not in {printed}");
    }

    let (is_ok, printed) = run(signed_in(&cloud), manifest.as_bytes(), &["--json"]);
    let report: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(
        (is_ok, &report["failed"], &report["objects"][0]["ok"]),
        (false, &json!(1), &json!(false))
    );
    let finding = &report["objects"][0]["findings"][1];
    assert_eq!(finding["field"], "networks[0]");
    assert!(text(&finding["error"]).starts_with("No virtual network"));
    cloud.finish().await;
}

#[tokio::test]
async fn it_refuses_what_the_cloud_would() {
    let cloud = Cloud::new().await;
    for (kind, spec, words) in [
        ("ONEMachine", "{templateName: router}", "only for routers"),
        (
            "ONEMachine",
            "{template: {filter: {nameRegex: '('}}}",
            "not a regular expression",
        ),
        (
            "ONEMachine",
            "{templateName: node, image: {name: base}, diskSize: 1}",
            "image: The image has 8 MB",
        ),
        (
            "ONEMachine",
            "{templateName: node, diskSize: 1}",
            "diskSize: The image has 8 MB",
        ),
        (
            "ONEMachine",
            "{templateName: node, context: {user_data: a}}",
            "for the bootstrap data",
        ),
        (
            "ONECluster",
            "{secretName: s, publicNetwork: {name: public, floatingIP: 192.0.2.30}, virtualRouter: {templateName: router}}",
            "192.0.2.30 is in no range",
        ),
        (
            "ONECluster",
            "{secretName: s, publicNetwork: {name: public}, virtualRouter: {templateName: router, listenerPorts: [9345]}}",
            "port, 6443, is not among them",
        ),
        (
            "ONECluster",
            "{secretName: s, templates: [{templateName: node, templateContent: 'A = b'}]}",
            "which no cluster made",
        ),
        (
            "ONEMachine",
            "{templateName: node, context: {'A B': c}}",
            "context: ",
        ),
        (
            "ONEMachine",
            "{templateName: node, networks: [{name: public, addressRange: {id: 7}}]}",
            "No address range",
        ),
        (
            "ONECluster",
            "{secretName: s, publicNetwork: {name: public}, virtualRouter: {templateName: node}}",
            "needs VROUTER",
        ),
        (
            "ONECluster",
            "{secretName: s, templates: [{templateName: t, templateContent: 'A = ['}]}",
            "templates[0]: line 1",
        ),
    ] {
        let manifest = stream(&[object(kind, yaml(spec))]);
        let (is_ok, printed) = run(signed_in(&cloud), manifest.as_bytes(), &[]);
        assert!(!is_ok && printed.contains(words), "{spec}: {printed}");
    }
    cloud.finish().await;
}

#[tokio::test]
async fn each_object_is_tried_with_the_cluster_of_its_own_file() {
    let cloud = Cloud::new().await;
    let machine = object("ONEMachine", yaml("{templateName: node}"));
    let routed = "{secretName: s, publicNetwork: {name: public}, virtualRouter: {templateName: router, listenerPorts: [443]}}";
    let owner = yaml("{infrastructureRef: {name: demo}, controlPlaneEndpoint: {port: 443}}");
    let first = [
        object("ONECluster", yaml(routed)),
        machine.clone(),
        object("Cluster", owner),
    ];
    let mut second = [object("ONECluster", yaml("{secretName: s}")), machine];
    for object in &mut second {
        object["metadata"]["name"] = "bare".into();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, stream(&second)).unwrap();
    let more = file.path().to_str().unwrap();
    let (_, printed) = run(signed_in(&cloud), stream(&first).as_bytes(), &[more]);
    for words in [
        "ONECluster demo: ok",
        "ONEMachine demo: ok",
        "The ONECluster's publicNetwork",
        "ONEMachine bare: FAILED",
        "networks: The VM would have no NIC.",
    ] {
        assert!(printed.contains(words), "{words} is not in {printed}");
    }
    cloud.finish().await;
}

#[tokio::test]
async fn the_templates_of_a_cluster_class_are_tried_as_its_patches_leave_them() {
    let cloud = Cloud::new().await;
    let class = include_str!("../../config/templates/clusterclass-opennebula.yaml");
    let topology = yaml(
        "classRef: {name: opennebula}
variables:
  - {name: publicNetwork, value: public}
  - {name: privateNetwork, value: private}
  - {name: routerTemplate, value: router}
  - {name: nodeTemplate, value: node}
workers:
  machineDeployments:
    - {class: worker, name: usual}
    - {class: worker, name: odd, variables: {overrides: [{name: nodeTemplate, value: nod}]}}",
    );
    let mut login = secret("stringData", cloud.login());
    login["metadata"]["name"] = "demo-opennebula".into();
    let cluster = stream(&[object("Cluster", json!({"topology": topology})), login]);
    let check = |class: &str, rest| run(program(), format!("{class}---\n{rest}").as_bytes(), &[]);

    let (is_ok, printed) = check(class, &*cluster);
    assert!(!is_ok);
    for words in [
        "ONEClusterTemplate opennebula, for Cluster demo: ok",
        &format!(r#"templateName: template "node", ID {}"#, cloud.node),
        r#"name: "nod" matches no templates."#,
        "3 checked, 1 failed",
    ] {
        assert!(printed.contains(words), "{words} is not in {printed}");
    }
    let clever = class.replace("cluster.name }}", "cluster.name | lower }}");
    for (class, rest, words) in [
        (class, "", "no Cluster in the files uses it"),
        (&clever, &cluster, r#"work out the patch "cluster""#),
    ] {
        let (is_ok, printed) = check(class, rest);
        assert!(is_ok && printed.contains(words), "{printed}");
    }
    cloud.finish().await;
}

#[test]
fn it_refuses_what_the_api_server_does() {
    let (objects, words): (Vec<_>, Vec<_>) = bad_specs::all().into_iter().unzip();
    let (is_ok, printed) = run(program(), stream(&objects).as_bytes(), &["--json"]);
    assert!(!is_ok);
    let report: Value = serde_json::from_str(&printed).unwrap();
    for (index, words) in words.into_iter().enumerate() {
        let findings = report["objects"][index]["findings"].to_string();
        assert!(findings.contains(words), "{}: {findings}", objects[index]);
    }
}

#[tokio::test]
async fn a_file_gives_the_same_result_however_it_was_saved() {
    let cloud = Cloud::new().await;
    let machine = object("ONEMachine", yaml("{templateName: node, image: null}"));
    let clean = stream(std::slice::from_ref(&machine));
    let wanted = run(signed_in(&cloud), clean.as_bytes(), &[]);
    assert!(wanted.0, "{wanted:?}");
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |unit: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(unit));
    for saved in [
        marked.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("---\n# nothing\n---\n{clean}---\n\n---\n").into_bytes(),
        json!({"kind": "List", "items": [machine]})
            .to_string()
            .into_bytes(),
    ] {
        assert_eq!(run(signed_in(&cloud), &saved, &[]), wanted);
    }
    cloud.finish().await;
}

#[test]
fn what_cannot_be_checked_fails_with_its_cause_and_quotes_no_secret() {
    let machine = stream(&[object("ONEMachine", yaml("{templateName: node}"))]);
    let misspelt = machine.replace("templateName", "templatename");
    let broken = format!("kind: Secret\nstringData:\n  ONE_AUTH: \"ann:{PASSWORD}\n");
    let cluster = object("ONECluster", yaml("{secretName: cloud}"));
    let no_user = stream(&[
        cluster,
        secret(
            "stringData",
            json!({"ONE_XMLRPC": "http://127.0.0.1:1", "ONE_AUTH": PASSWORD}),
        ),
    ]);
    for (content, words) in [
        ("", "hold no ONECluster"),
        ("a: b", "has no kind"),
        (&machine, "OPENNEBULA_ENDPOINT"),
        (&misspelt, "Did you mean templateName?"),
        (&broken, "line 3"),
        (&format!("{machine}kind: Secret"), "key: kind at line"),
        (
            &machine.replace("ONEMachine", "OneMachine"),
            "kind: is unknown. Did you mean ONEMachine?",
        ),
        (&no_user, "must be user:password"),
        (&"#".repeat((16 << 20) + 1), "larger than 16 MiB"),
        (&"[".repeat(100_000), "cannot read in.yaml"),
    ] {
        let (is_ok, printed) = run(program(), content.as_bytes(), &[]);
        assert!(
            !is_ok && printed.contains(words) && !printed.contains(PASSWORD),
            "{words}: {printed}"
        );
    }
}
