//! Starts a program with the agent in it, or attaches to one, and stands by it until it ends.
//!
//! Invariants:
//! - The program's streams, signals and exit status are its own. Outboard writes to standard error only after the
//!   program has ended, or when it cannot start it.
//! - The launcher never loads LLVM, except for a program that is given as LLVM IR.
//! - Whatever happens to the worker or the cache, the program runs.
#![forbid(unsafe_code)]

mod agent_file;
mod attach;
mod compare;
mod error;
mod launch;
mod options;
mod program;
mod publish;
mod run;
mod services;
mod trace;
mod unused;
mod user_files;
mod worker_process;

pub use agent_file::{AgentFile, AgentImage};
pub use attach::{attach, inject};
pub use compare::{CompareOptions, compare};
pub use error::Error;
pub use options::{Invocation, Options};
pub use run::run;
pub use trace::trace;
