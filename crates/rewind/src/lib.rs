//! Records what each run of a program does to files, and undoes it, so that the next run has the same start.
//!
//! `recorder` saves each path in the `store` just before a run first changes it, and again when the run has ended.
//! `restore` brings those paths to either state. No folder is searched, unless the program renames it.
//!
//! Invariants:
//! - Only paths that the program itself has changed are ever written to.
//! - A file is overwritten or removed only while a copy of what it holds is on disk in the store.
//! - A file that another process is seen to write too is left as it is.
//! - The store is removed only on request. It survives a panic or a kill.
#![forbid(unsafe_code)]

mod blocks;
mod error;
mod node;
mod outsiders;
mod recorder;
mod restore;
mod rewinder;
mod store;

pub use error::Error;
pub use node::{Content, Kind, Node};
pub use recorder::Recording;
pub use rewinder::{Outcome, Rewinder, RunUnderWay};
