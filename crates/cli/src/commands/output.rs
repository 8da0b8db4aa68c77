//! Standard output.

use std::io::{ErrorKind, Write, stdout};

use anyhow::Result;

/// Prints a line, and takes a reader that has gone, such as `head`, for no error.
pub fn print(line: impl std::fmt::Display) -> Result<()> {
    match writeln!(stdout(), "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
