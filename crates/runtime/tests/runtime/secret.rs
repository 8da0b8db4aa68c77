use opennebula_runtime::secret::{is_secret, without_url_secrets};

#[test]
fn secrets_are_told_by_their_names_and_forms() {
    for (key, value) in [
        ("MYSQL_PWD", "a"),
        ("credentials", "a"),
        ("AWS_ACCESS_KEY_ID", "a"),
        ("PASS", "a"),
        ("ROOT", "M|password|Root||a"),
        ("DB_PASSWORD", "O|text|Database| |a"),
        ("URL", "postgres://app:a@db/app"),
        ("ID", "-----BEGIN OPENSSH PRIVATE KEY-----"),
    ] {
        assert!(is_secret(key, value), "{key}");
    }
    for (key, value) in [
        ("PASSTHROUGH", "a"),
        ("SSH_PUBLIC_KEY", "ssh-ed25519 a"),
        ("TOKEN", "YES"),
        ("PASSWORD", "$PASSWORD"),
        ("DB_PASSWORD", "M|password|Database"),
        ("TITLE", "M|text|Title||blog"),
        ("URL", "ssh://git@example.org:22/a?b=c"),
    ] {
        assert!(!is_secret(key, value), "{key}");
    }
}

#[test]
fn a_url_keeps_all_but_its_secrets() {
    assert_eq!(
        without_url_secrets("no https://ann:a@b@example.org/x?size=1&X-Amz-Signature=abc here"),
        "no https://ann:(withheld)@example.org/x?size=1&X-Amz-Signature=(withheld) here"
    );
}
