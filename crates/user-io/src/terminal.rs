//! Writes to the standard streams. Either may be a closed pipe, which is no reason to panic.

use std::io::Write;

pub fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

pub fn print_to_errors(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// One line on standard error, in Outboard's name.
pub fn complain(message: impl std::fmt::Display) {
    print_to_errors(&format!("outboard: {message}\n"));
}

/// Names come from other people's files, and must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}
