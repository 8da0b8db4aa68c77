//! Credentials and addresses as people save them.

use std::{fs, path::Path};

use opennebula_client::{Environment, ExposeSecret};
use tempfile::TempDir;

fn environment(
    home: &Path,
    variables: &[(&str, &str)],
) -> Environment<impl Fn(&str) -> Option<String>> {
    Environment::new(move |name: &str| {
        match variables.iter().find(|(variable, _)| *variable == name) {
            Some((_, value)) => Some((*value).to_owned()),
            None if name == "HOME" => Some(home.display().to_string()),
            None => None,
        }
    })
}

fn home_with(file: &str, content: &[u8]) -> TempDir {
    let home = TempDir::new().unwrap();
    fs::create_dir(home.path().join(".one")).unwrap();
    fs::write(home.path().join(".one").join(file), content).unwrap();
    home
}

#[test]
fn an_auth_file_is_read_however_it_was_saved() {
    let utf16: Vec<u8> = "\u{FEFF}ann:pa:ß\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        "ann:pa:ß",
        "ann:pa:ß\n",
        "ann:pa:ß\r\n\r\n",
        "\u{FEFF}ann:pa:ß \n",
        "\nann:pa:ß\nbob:x\n",
    ];
    for content in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        let home = home_with("one_auth", content);
        let credentials = environment(home.path(), &[])
            .credentials()
            .unwrap()
            .unwrap();
        assert_eq!(
            (&*credentials.username, credentials.password.expose_secret()),
            ("ann", "pa:ß")
        );
    }
}

#[test]
fn variables_come_before_the_home_directory() {
    let (home, other) = (
        home_with("one_auth", b"ann:x"),
        home_with("token", b"bob:0123abcd"),
    );
    let token = other.path().join(".one/token").display().to_string();
    let username = |path| {
        environment(home.path(), &[("ONE_AUTH", path)])
            .credentials()
            .unwrap()
            .unwrap()
            .username
    };
    assert_eq!(
        (username(&token), username("")),
        ("bob".into(), "ann".into())
    );

    let home = home_with("one_endpoint", b"from a file\r\n");
    assert_eq!(
        environment(home.path(), &[]).endpoint(),
        Ok(Some("from a file".into()))
    );
    let set = environment(
        home.path(),
        &[("ONE_XMLRPC", "oned"), ("ONEFLOW_URL", "flow")],
    );
    assert_eq!(
        (set.endpoint(), set.flow_endpoint()),
        (Ok(Some("oned".into())), Ok(Some("flow".into())))
    );
}

#[test]
fn nothing_is_assumed_when_nothing_is_set() {
    let home = TempDir::new().unwrap();
    let empty = environment(home.path(), &[]);
    assert_eq!(
        (empty.endpoint(), empty.flow_endpoint()),
        (Ok(None), Ok(None))
    );
    assert!(empty.credentials().unwrap().is_none());
}

#[test]
fn mistakes_are_explained_without_the_password() {
    let home = home_with("one_auth", b"hunter2");
    for variables in [&[][..], &[("ONE_AUTH", "ann:hunter2")]] {
        let message = environment(home.path(), variables)
            .credentials()
            .unwrap_err()
            .to_string();
        assert!(
            message.contains("user:password") && !message.contains("hunter2"),
            "{message}"
        );
    }
}
