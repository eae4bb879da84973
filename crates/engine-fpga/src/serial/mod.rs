//! Designs behind a serial line: the top module that a board gets, and the host's side of its protocol.

mod frames;
mod host;
mod line;
mod link;
mod top;

pub use host::Serial;
pub use line::{Line, LineError, Parity};
pub use link::LinkError;
pub use top::{TopError, top};
