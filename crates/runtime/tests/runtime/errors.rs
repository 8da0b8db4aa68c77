use std::error::Error as _;

use opennebula_client::Error as ClientError;
use opennebula_runtime::{Error, ErrorKind};

#[test]
fn an_error_keeps_its_source_and_says_whether_to_try_again() {
    let refused = |code, text: &str| ClientError::Refused {
        method: "one.vm.allocate".into(),
        code,
        text: text.into(),
    };
    let unreachable = ClientError::Unreachable {
        endpoint: "http://127.0.0.1:1".into(),
        reason: "refused".into(),
    };
    for (source, kind, is_retryable) in [
        (unreachable, ErrorKind::Unreachable, true),
        (
            refused(512, "user [2] limit of 1 reached for VMS quota in VM."),
            ErrorKind::OverQuota,
            true,
        ),
        (
            refused(8192, "Cannot get IP/MAC lease from virtual network 3."),
            ErrorKind::NoLease,
            true,
        ),
        (refused(8192, "SQL error"), ErrorKind::ServerFault, true),
        (
            refused(2048, "Wrong state to perform action"),
            ErrorKind::WrongState { state: None },
            true,
        ),
        (
            refused(256, "User couldn't be authenticated"),
            ErrorKind::Unauthenticated,
            false,
        ),
        (
            refused(512, "VM Template includes a restricted attribute DISK."),
            ErrorKind::RestrictedAttribute,
            false,
        ),
        (
            refused(512, "Not authorized to perform USE IMAGE [4]."),
            ErrorKind::Unauthorized,
            false,
        ),
        (
            refused(1024, "Error getting image [4]."),
            ErrorKind::NotFound,
            false,
        ),
        (
            refused(16384, "NAME is already taken by NET 3."),
            ErrorKind::NameTaken,
            false,
        ),
        (
            refused(16384, "No MEMORY in template."),
            ErrorKind::Refused,
            false,
        ),
    ] {
        let error = Error::from(source.clone());
        assert_eq!(
            (error.kind(), error.is_retryable()),
            (&kind, is_retryable),
            "{source}"
        );
        assert_eq!(error.source().unwrap().downcast_ref(), Some(&source));
    }
}
