//! What a build starts from, and what it leaves.

use std::os::unix::fs::PermissionsExt;

use opennebula_client::{Template, UpdateMode, kind};
use opennebula_runtime::{conditions, marker, wait};
use serde_json::Value;

use crate::bed::{Cloud, PASSWORD, Packer, WITHOUT_SSH, template};
use crate::flags::{WAIT, local};

const MANIFEST: &str = r#"post-processor "manifest" {
    custom_data = { image = build.ImageID, template = build.TemplateID, source = build.SourceImageID }
}"#;

pub async fn add_datastore(cloud: &Cloud) -> opennebula_client::DatastoreId {
    let first = cloud.admin.info::<kind::Datastore>(1.into()).await.unwrap();
    let mut request = Template::new().with("NAME", marker::fresh());
    request.extend(["DS_MAD", "TM_MAD"].map(|key| (key, first.field(key).unwrap())));
    let id = cloud
        .admin
        .datastore_allocate(&request, None)
        .await
        .unwrap();
    let monitored = wait::until(
        &cloud.admin,
        id,
        "to be monitored",
        conditions::datastore_monitored,
    );
    monitored.await.unwrap();
    id
}

#[tokio::test]
async fn every_disk_is_saved_with_what_a_filter_needs() {
    let cloud = Cloud::new().await;
    let (packer, datastore) = (Packer::on(&cloud), add_datastore(&cloud).await);
    let persistent = "DEFAULT_IMAGE_PERSISTENT = YES\nDEFAULT_IMAGE_PERSISTENT_NEW = YES";
    let defaults =
        Template::from_text(&format!("OPENNEBULA = [{}]", persistent.replace('\n', ",")));
    (cloud
        .admin
        .update(cloud.user_id, &defaults.unwrap(), UpdateMode::Merge)
        .await)
        .unwrap();
    let user = cloud.user.username();
    let source = format!(
        r#"{WITHOUT_SSH}
        template_name = "web"
        datastore_id  = {datastore}
        description   = "Said \"so\"\n<é> {{{{.Kept}}}}"
        tags          = {{ role = "web", build = "{{{{build_name}}}}" }}
        group         = {user:?}
        permissions   = "640"
        cpu           = 0.5
        memory        = 96
        disk_size     = 16
        context       = {{ only_now = "yes" }}
        vm_attributes = "OS = [ARCH = x86_64]"
        network {{
          name  = "build"
          owner = {user:?}
          ip    = "192.0.2.12"
          model = "virtio"
        }}
        disk {{ size = 4 }}
        disk {{
          size              = 2
          skip_create_image = true
        }}
        disk {{
          source_image {{ name = "base" }}
          image_name = "data"
        }}"#
    );
    packer
        .run("build", &template(&source, MANIFEST))
        .await
        .succeeds(&[]);

    let vm = &cloud.past_vms().await[0];
    assert_eq!(
        (vm.cpu(), vm.vcpu(), vm.memory(), vm.disks().count()),
        (0.5, 2, 96, 4)
    );
    assert_eq!(vm.context("ONLY_NOW"), Some("yes"));
    assert_eq!(vm.ips(), [std::net::Ipv4Addr::new(192, 0, 2, 12)]);
    let mut ids = Vec::new();
    for (name, size) in [("golden", 16), ("golden-disk-1", 4), ("data", 8)] {
        let image = cloud.named::<kind::Image>(name).await;
        assert_eq!(
            (image.size(), image.datastore_id()),
            (size, Some(datastore))
        );
        assert!(!image.is_persistent());
        assert_eq!(
            image.template.get("DESCRIPTION"),
            Some("Said \"so\"\n<é> {{.Kept}}")
        );
        assert_eq!(image.template.get("BUILD"), Some("it"));
        assert_eq!(image.owner.unwrap().gid, cloud.group);
        assert_eq!(image.permissions.unwrap().to_string(), "640");
        ids.push(image.id.to_string());
    }
    let web = cloud.named::<kind::VmTemplate>("web").await;
    let disks = Vec::from_iter(
        web.template
            .vectors("DISK")
            .filter_map(|it| it.get("IMAGE_ID")),
    );
    assert_eq!(disks, ids);
    let nic = web.template.vector("NIC").unwrap();
    assert_eq!((nic.get("MODEL"), nic.get("IP")), (Some("virtio"), None));
    assert_eq!(web.field("TEMPLATE/OS/ARCH"), Some("x86_64"));
    assert_eq!(web.field("TEMPLATE/CONTEXT/ONLY_NOW"), None);
    assert_eq!(
        (web.template.get("ROLE"), web.owner.clone().unwrap().gid),
        (Some("web"), cloud.group)
    );
    let manifest: Value = serde_json::from_str(&packer.read("packer-manifest.json")).unwrap();
    let build = &manifest["builds"][0];
    assert_eq!(
        build["artifact_id"],
        format!("{}:{}", ids.join(","), web.id)
    );
    assert_eq!(build["custom_data"]["image"], ids[0]);
    assert_eq!(build["custom_data"]["template"], web.id.to_string());

    let (admin, images) = (
        cloud.admin.clone(),
        ["base", "data", "golden", "golden-disk-1"],
    );
    let [a, b, c, d] = images.map(|name| format!("image {name}"));
    let is_live = std::env::var_os("ACCEPTANCE_LIVE").is_some();
    cloud.ends_with(&[&a, &b, &c, &d, "template web"]).await;
    if is_live {
        admin.delete(datastore).await.unwrap();
    }
}

#[tokio::test]
async fn a_template_is_copied_and_its_persistent_image_is_left_alone() {
    let cloud = Cloud::new().await;
    let kept = cloud.add_image("kept", "PERSISTENT = YES").await;
    let attributes = r#"CPU = 0.2
        MEMORY = 48
        RAW = [TYPE = kvm, DATA = "<features/>", VALIDATE = no]
        DISK = [IMAGE = kept, CACHE = none]
        DISK = [TYPE = swap, SIZE = 2]
        NIC = [NETWORK = build]
        CONTEXT = [NETWORK = NO, SSH_PUBLIC_KEY = "ssh-ed25519 AAAA ann", SET_HOSTNAME = web]"#;
    cloud.add_template("debian-1", "MEMORY = 1").await;
    cloud.add_template("debian-2", attributes).await;
    let source = r#"source_template {
          name_regex  = "^debian-"
          most_recent = true
        }
        image_name    = "golden"
        template_name = "web"
        memory        = 128
        communicator  = "none""#;
    let outcome = Packer::on(&cloud).run("build", &template(source, "")).await;

    outcome.succeeds(&["since it is persistent"]);
    let vm = &cloud.past_vms().await[0];
    assert_eq!((vm.cpu(), vm.memory(), vm.nics().count()), (0.2, 128, 1));
    let context = ["NETWORK", "SET_HOSTNAME", "SSH_PUBLIC_KEY"].map(|key| vm.context(key));
    assert_eq!(context, [Some("NO"), Some("web"), Some("")]);
    let disk = vm.disks().next().unwrap();
    assert_ne!(disk.parsed("IMAGE_ID"), Some(kept));
    assert_eq!(
        (disk.get("CLONE"), disk.get("CACHE")),
        (Some("YES"), Some("none"))
    );

    let mut expected = Template::from_text(attributes).unwrap();
    let disk = expected.vector_mut("DISK").unwrap();
    disk.remove("IMAGE");
    disk.set("IMAGE_ID", cloud.named::<kind::Image>("golden").await.id);
    let lines = |template: &Template| {
        let text = template.to_text().unwrap();
        let words = text
            .split([',', '\n', '[', ']'])
            .map(|it| it.trim().to_owned());
        std::collections::BTreeSet::from_iter(words)
    };
    let web = cloud.named::<kind::VmTemplate>("web").await;
    assert_eq!(lines(&web.template), lines(&expected));
    let images = ["image base", "image golden", "image kept"];
    let templates = ["template debian-1", "template debian-2", "template web"];
    cloud.ends_with(&[images, templates].concat()).await;
}

#[tokio::test]
async fn no_filter_finds_what_a_build_is_working_on() {
    let cloud = Cloud::new().await;
    let attributes = "PERSISTENT = YES\nROLE = base\nDEV_PREFIX = vd";
    let kept = cloud.add_image("kept", attributes).await;
    let attributes = "ROLE = base\nCPU = 0.1\nMEMORY = 32\nDISK = [IMAGE = kept]";
    cloud.add_template("debian", attributes).await;
    let source = r#"source_template { name = "debian" }
        image_name    = "golden"
        template_name = "web"
        communicator  = "none""#;
    let packer = Packer::on(&cloud);
    let mut running = packer.start("build", &template(source, &local(WAIT)));
    running.until_it_says("waiting now").await;

    let (images, templates) = (cloud.all::<kind::Image>(), cloud.all::<kind::VmTemplate>());
    let images = images.await;
    let tagged = images.iter().filter(|it| it.template.contains("ROLE"));
    assert_eq!(Vec::from_iter(tagged.map(|it| it.id)), [kept]);
    let [debian] = &templates.await[..] else {
        panic!("the source has a twin");
    };
    let newest = r#"source_image {
          name_regex  = "."
          most_recent = true
        }
        skip_create_image = true
        communicator      = "none""#;
    let outcome = Packer::on(&cloud).run("build", &template(newest, "")).await;
    outcome.succeeds(&[&format!("from image {kept} ")]);

    // As another build's -force does.
    cloud.user.delete(debian.id).await.unwrap();
    packer.write("go", "");
    running.finish().await.succeeds(&[]);
    let golden = cloud.named::<kind::Image>("golden").await;
    assert_eq!(golden.template.get("DEV_PREFIX"), Some("vd"));
    let left = ["image base", "image golden", "image kept", "template web"];
    cloud.ends_with(&left).await;
}

#[tokio::test]
async fn cleaning_up_spares_an_image_whose_name_is_like_a_scratch_one() {
    let cloud = Cloud::new().await;
    let packer = Packer::on(&cloud);
    let mut running = packer.start("build", &template(WITHOUT_SSH, &local(WAIT)));
    running.until_it_says("waiting now").await;
    let name = format!("saving-{}-percent", cloud.past_vms().await[0].id);
    cloud.add_image(&name, "").await;
    packer.write("go", "");
    running.finish().await.succeeds(&[]);
    let spared = format!("image {name}");
    cloud
        .ends_with(&["image base", "image golden", &spared])
        .await;
}

#[tokio::test]
async fn destroying_the_artifact_deletes_all_of_it() {
    let cloud = Cloud::new().await;
    let source = format!("{WITHOUT_SSH}template_name = \"web\"\ndisk {{ size = 1 }}");
    let discard = r#"post-processor "artifice" {
        files               = ["it.pkr.hcl"]
        keep_input_artifact = false
    }"#;
    let outcome = Packer::on(&cloud)
        .run("build", &template(&source, discard))
        .await;
    outcome.succeeds(&["Saving disk 1"]);
    cloud.ends_with(&["image base"]).await;
}

async fn the_data_source_feeds_a_build(packer: impl FnOnce(Packer) -> Packer) {
    let cloud = Cloud::new().await;
    cloud.add_image("old", "OS = debian").await;
    let id = cloud
        .add_image("new", "OS = debian\nLABELS = \"a,b\"\nSIZE = 300")
        .await;
    let data = r#"data "opennebula-image" "os" {
        tags        = { os = "debian" }
        most_recent = true
    }
    locals { os = data.opennebula-image.os }
    "#;
    let source = r#"source_image { id = local.os.id }
        image_name   = "from-${local.os.name}"
        description  = "${local.os.id} ${local.os.size} ${local.os.persistent} ${local.os.labels[1]} ${local.os.tags.OS}"
        cpu          = 0.25
        communicator = "none"
        disk {
          source_image { labels = local.os.labels }
          skip_create_image = true
        }"#;
    let (packer, text) = (
        packer(Packer::on(&cloud)),
        data.to_owned() + &template(source, ""),
    );
    packer.run("build", &text).await.succeeds(&[]);
    let made = cloud.named::<kind::Image>("from-new").await;
    assert_eq!(
        made.template.get("DESCRIPTION"),
        Some(&*format!("{id} 300 false b debian"))
    );
    cloud
        .ends_with(&["image base", "image from-new", "image new", "image old"])
        .await;
}

#[tokio::test]
async fn the_data_source_finds_the_newest() {
    the_data_source_feeds_a_build(|packer| packer).await;
}

#[tokio::test]
async fn all_works_beside_a_plugin_that_is_too_old_for_protobuf() {
    let beside_an_old_plugin = |packer: Packer| {
        let description =
            r#"{"version":"1.0.0","sdk_version":"0.5.1","api_version":"x5.0","builders":["old"]}"#;
        packer.write("old", format!("#!/bin/sh\necho '{description}'\n"));
        std::fs::set_permissions(packer.path("old"), PermissionsExt::from_mode(0o755)).unwrap();
        let plugins = packer.path("plugins").display().to_string();
        let packer = packer.with("PACKER_PLUGIN_PATH", &plugins);
        let ours = env!("CARGO_BIN_EXE_packer-plugin-opennebula");
        for (file, name) in [("./old", "old"), (ours, "opennebula")] {
            let mut install = packer.command(crate::bed::tool("packer"));
            install.args([
                "plugins",
                "install",
                "--path",
                file,
                &format!("example.com/local/{name}"),
            ]);
            assert!(install.as_std_mut().output().unwrap().status.success());
        }
        packer
    };
    the_data_source_feeds_a_build(beside_an_old_plugin).await;
}

#[tokio::test]
async fn a_legacy_template_signs_in_with_its_own_arguments() {
    let cloud = Cloud::new().await;
    let legacy = serde_json::json!({
        "variables": {"secret": PASSWORD, "memory": "64"},
        "builders": [{
            "type": "opennebula-image",
            "endpoint": cloud.user.settings().endpoint,
            "username": cloud.user.username(),
            "password": "{{user `secret`}}",
            "source_image": {"name": "base"},
            "image_name": "golden",
            "memory": "{{user `memory`}}",
            "cpu": 0.5,
            "disk": [{"size": 2, "skip_create_image": "true"}],
            "communicator": "none",
        }],
    });
    let packer = Packer::without_cloud().with("OPENNEBULA_PASSWORD", "not this one");
    packer.run("build", &legacy.to_string()).await.succeeds(&[]);
    let vm = &cloud.past_vms().await[0];
    assert_eq!((vm.cpu(), vm.memory(), vm.disks().count()), (0.5, 64, 2));
    cloud.ends_with(&["image base", "image golden"]).await;
}
