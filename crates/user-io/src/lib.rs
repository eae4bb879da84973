//! The user's terminal, files and environment variables, for every command.
#![forbid(unsafe_code)]

mod destination;
pub mod environment;
mod error;
mod terminal;
mod text_file;
pub mod units;
pub mod values;

pub use destination::Destination;
pub use error::{AnyError, CannotWrite, InFile, InvalidValue, InvalidVariable, Unreadable};
pub use terminal::{complain, print, print_to_errors, printable};
pub use text_file::{read_text, read_with};
