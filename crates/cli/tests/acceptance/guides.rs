//! The configurations in the guides, and the set-up with GPUs.

use std::fs;

use opennebula_client::HostId;
use opennebula_client::kind::{BackupJob, Vm};

use crate::examples;
use crate::rig::{Case, REQUIRED_PROVIDERS};

/// Each fenced configuration in the guides, with a module name for it.
fn snippets() -> Vec<(String, String)> {
    let mut snippets = Vec::new();
    for entry in fs::read_dir(examples::folder().join("../docs/guides")).unwrap() {
        let path = entry.unwrap().path();
        let page = fs::read_to_string(&path).unwrap();
        // Queries, Packer's files and the tools' settings are HCL too.
        let is_other = |rest: &str| {
            let mut lines = rest.lines().take_while(|line| !line.starts_with("```"));
            lines.all(|line| !line.starts_with("resource "))
        };
        assert!(
            page.split("```hcl\n").skip(1).all(is_other),
            "{path:?}: fence a configuration as terraform, so that it is tested"
        );
        for (number, rest) in page.split("```terraform\n").skip(1).enumerate() {
            let name = format!("{}-{number}", path.file_stem().unwrap().display());
            snippets.push((name, rest.split("```").next().unwrap().to_owned()));
        }
    }
    snippets
}

/// Makes the snippets modules of one configuration.
fn as_modules(case: &Case, snippets: &[(String, String)]) -> String {
    assert!(!snippets.is_empty());
    let mut config = String::new();
    for (number, (name, text)) in snippets.iter().enumerate() {
        fs::create_dir(case.path().join(name)).unwrap();
        let header = if text.contains("required_providers") {
            ""
        } else {
            REQUIRED_PROVIDERS
        };
        case.write(
            &format!("{name}/main.tf"),
            &(examples::with_own_names(text, &format!("{number}-")) + header),
        );
        config += &format!("module {name:?} {{\n  source = \"./{name}\"\n}}\n");
    }
    case.configure(&config);
    assert!(case.command(&["get"]).output().unwrap().status.success());
    config
}

#[test]
fn needs_write_only_every_configuration_in_the_guides_applies() {
    let (whole, settings): (Vec<_>, Vec<_>) = snippets()
        .into_iter()
        .partition(|(_, text)| text.contains("resource \""));
    let case = Case::new();
    case.apply(&as_modules(&case, &whole));
    // These name servers and files of the reader's, or make nothing.
    let case = Case::new();
    as_modules(&case, &settings);
    let output = case.command(&["validate"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// It takes the dummy host's one GPU, so no other test may.
#[test]
fn the_gpu_example_has_its_device_its_disk_and_its_backups() {
    let case = Case::new();
    let host = case.cloud.object(HostId::new(0));
    let class = host.field("HOST_SHARE/PCI_DEVICES/PCI/CLASS");
    case.set_env("TF_VAR_gpu_class", class);
    case.apply(&examples::load("gpu-vm/main.tf", ""));
    let vm = case.object::<Vm>("opennebula_virtual_machine.trainer");
    assert_eq!(
        (vm.field("TEMPLATE/PCI/SHORT_ADDRESS"), vm.disks().count()),
        (Some("02:00.0"), 2)
    );
    let job = case.id::<BackupJob>("opennebula_backup_job.nightly");
    assert_eq!(vm.parsed("BACKUPS/BACKUP_CONFIG/BACKUP_JOB_ID"), Some(job));
}
