//! Mistakes are found by `packer validate`, or else before there is a VM.

use crate::bed::{Cloud, Packer, WITHOUT_SSH, make_key, template};

#[tokio::test]
async fn validate_names_every_mistake_at_once() {
    let packer = Packer::without_cloud();
    make_key(
        &packer.path("locked"),
        &["-t", "ed25519", "-N", "a passphrase"],
    );
    let source = r#"
        endpoint      = "ftp://ann:hunter2@localhost"
        ca_file       = "missing.pem"
        image_name    = "a/b"
        template_name = "web-{{isotime `2006`}}"
        permissions   = "rw"
        tags          = { "a b" = "c", name = "d", e = "]]>" }
        cpu           = -1
        vm_attributes = "MEMORY = 1"
        wait_for      = "poweroff"
        boot_timeout  = "soon"
        iso_url       = "debian.iso"
        winrm_username = "ann"
        ssh_port      = 70000
        ssh_private_key_file         = "locked"
        ssh_bastion_host             = "localhost"
        ssh_bastion_private_key_file = "locked.pub"
        disk {}
        network { ip = "192.0.2" }
        network { name_regex = "(" }"#;
    let outcome = packer.run("validate", &template(source, "")).await;
    outcome.fails(&[
        "* endpoint: ",
        "ca_file: cannot read the file",
        "source_image: this block or `source_template` is required",
        "image_name: OpenNebula does not allow '/'",
        "formatdate()",
        "permissions: permissions are three digits",
        "tags: \"a b\" is not a valid key",
        "tags: NAME has a meaning of its own",
        "tags.e: OpenNebula cannot store",
        "cpu: it must be more than 0",
        "vm_attributes: use `memory` for MEMORY",
        "wait_for: \"poweroff\" needs",
        "boot_timeout: \"soon\" is not a duration",
        "iso_url: Installing from an ISO is not supported",
        "winrm_username: WinRM is not supported",
        "ssh_username: it is required",
        "ssh_port: 70000 is not a port",
        "ssh_private_key_file: the key has a passphrase",
        "ssh_bastion_private_key_file: the file holds no private key",
        "disk[0].size: it is required",
        "network[0].ip: invalid IP address",
        "network[0]: give an `id`, a `name` or another criterion",
        "network[1].name_regex: regex parse error",
    ]);
    assert!(!outcome.output.contains("hunter2"));

    let outcome = packer
        .run("validate", &template("memory = 1.5\nvcpu = -1", ""))
        .await;
    outcome.fails(&["memory: it must be a whole number", "vcpu: it must"]);
    let legacy = r#"{"builders": [{"type": "opennebula-image", "memroy": 1, "disk": 2}]}"#;
    let outcome = packer.run("validate", legacy).await;
    outcome.fails(&[
        "memroy: there is no such argument",
        "disk: it must be a list",
    ]);
    let outcome = packer
        .run("validate", &template("communicator = \"winrm\"", ""))
        .await;
    outcome.fails(&[
        "communicator: WinRM is not supported",
        "image_name: it is required",
    ]);
}

#[tokio::test]
async fn validate_needs_no_cloud_and_no_value_from_a_data_source() {
    let packer = Packer::without_cloud();
    let data = "data \"opennebula-image\" \"os\" { name = \"debian\" }\n";
    let source = r#"source_image { name_regex = data.opennebula-image.os.name }
        image_name   = "from-${data.opennebula-image.os.name}"
        permissions  = data.opennebula-image.os.name
        tags         = data.opennebula-image.os.tags
        ssh_username = data.opennebula-image.os.owner
        disk { size = data.opennebula-image.os.size }"#;
    let outcome = packer
        .run("validate", &(data.to_owned() + &template(source, "")))
        .await;
    outcome.succeeds(&[]);

    let example = include_str!("../../../../examples/packer/image.pkr.hcl");
    packer.write("index.html", "");
    packer.run("validate", example).await.succeeds(&[]);
    let guide = include_str!("../../../../docs/guides/golden-images.md");
    let blocks = guide.split("```hcl\n").skip(1);
    let blocks = String::from_iter(blocks.map(|block| block.split("```").next().unwrap()));
    assert!(blocks.contains("build {"));
    packer.run("validate", &blocks).await.succeeds(&[]);
}

#[tokio::test]
async fn what_only_the_cloud_can_tell_is_found_before_there_is_a_vm() {
    let cloud = Cloud::new().await;
    let packer = Packer::on(&cloud);
    cloud.add_image("taken", "").await;
    cloud.add_template("empty", "MEMORY = 1").await;
    cloud.add_network("second", "").await;
    let from = |block: &str| WITHOUT_SSH.replace("source_image { name = \"base\" }", block);
    let with = |line: &str| format!("{WITHOUT_SSH}{line}");
    let cases = [
        (
            from("source_image { name = \"bsae\" }"),
            "The nearest names: \"base\"",
        ),
        (
            from("source_image { name_regex = \"^(base|taken)$\" }"),
            "picks the first: id = ",
        ),
        (
            from("source_template { name = \"empty\" }"),
            "no disk with an image to save",
        ),
        (
            WITHOUT_SSH.replace("golden", "taken"),
            "The name is taken by image",
        ),
        (
            with("template_name = \"empty\""),
            "The name is taken by template",
        ),
        (with("disk_size = 1"), "a disk cannot shrink"),
        (with("datastore_id = 2"), "is not for images"),
        (with("group = \"nobody\""), "Cannot use `group`"),
        (
            with("password = \"wrong\""),
            "Check `username` and `password`",
        ),
        (
            WITHOUT_SSH.replace("communicator = \"none\"", "ssh_username = \"root\""),
            "Add a `network` block",
        ),
    ];
    // One run of Packer has them all.
    let sources = (cases.iter().enumerate()).map(|(number, (source, _))| {
        template(source, "").replace("it\"", &format!("case{number}\""))
    });
    let outcome = packer.run("build", &String::from_iter(sources)).await;
    outcome.fails(&cases.each_ref().map(|(_, message)| *message));
    assert!(cloud.past_vms().await.is_empty());

    let outcome = Packer::without_cloud()
        .run("build", &template(WITHOUT_SSH, ""))
        .await;
    outcome.fails(&["OPENNEBULA_ENDPOINT"]);
    cloud
        .ends_with(&["image base", "image taken", "template empty"])
        .await;
}
