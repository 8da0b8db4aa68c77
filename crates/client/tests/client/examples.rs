//! The examples. Each runs in a child of this binary, which is the only safe place to set variables.

use opennebula_client::*;

use crate::cloud::*;

const IS_CHILD: &str = "RUN_EXAMPLE";

macro_rules! example {
    ($name:ident, $path:literal, $expected:expr) => {
        #[path = $path]
        mod $name;

        #[test]
        fn $name() {
            if std::env::var_os(IS_CHILD).is_some() {
                $name::main().unwrap();
            } else {
                check(stringify!($name), $expected);
            }
        }
    };
}

example!(boot_vm, "../../examples/boot_vm.rs", &[" ran on "]);
example!(
    hot_plug,
    "../../examples/hot_plug.rs",
    &["disk 0 has 16 MiB", "has Some(192.0.2.10)"]
);
example!(
    inventory,
    "../../examples/inventory.rs",
    &["is MONITORED", "is ACTIVE", "has 1 MiB"]
);
example!(raw_call, "../../examples/raw_call.rs", &["is teal"]);
example!(save_image, "../../examples/save_image.rs", &["of type OS"]);
example!(
    usage,
    "../../examples/usage.rs",
    &["host 0 uses", "core hours"]
);

/// Runs an example in a cloud that has a VM and an image, and checks what it says and leaves.
#[tokio::main]
async fn check(example: &str, expected: &[&str]) {
    let Cloud { client, name, .. } = &cloud();
    let (image, vm) = (
        image(client, name).await,
        booted(client, &small(name)).await,
    );
    let settings = client.settings();
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    let child = command
        .args([&format!("examples::{example}"), "--exact", "--nocapture"])
        .env_remove("OPENNEBULA_ZONE")
        .env(IS_CHILD, "1")
        .env("OPENNEBULA_ENDPOINT", &settings.endpoint)
        .env("OPENNEBULA_USERNAME", client.username())
        .env(
            "OPENNEBULA_PASSWORD",
            settings.credentials.password.expose_secret(),
        )
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mark = format!("-{}", child.id().unwrap());
    let output = child.wait_with_output().await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}");
    for text in expected {
        assert!(printed.contains(text), "no {text:?} in {printed}");
    }

    assert_removed::<kind::Vm>(client, &mark).await;
    assert_removed::<kind::Image>(client, &mark).await;
    assert_removed::<kind::Network>(client, &mark).await;
    terminate(client, vm.id()).await;
    remove(client, image).await;
}

/// An example puts the ID of its process into the name of what it makes.
async fn assert_removed<K: Kind>(client: &Client, mark: &str) {
    for object in client.fresh_pool::<K>().await.unwrap() {
        if object.name.starts_with("example-") && object.name.contains(mark) {
            until_gone(client, object.id).await;
        }
    }
}
