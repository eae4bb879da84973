//! What is kept between runs: compiled kernels, what was found out about loops, and measurements of engines.
//!
//! Invariants:
//! - The cache is disposable. Whatever is wrong with it only costs the time to make its contents again.
//! - An entry is read only by the build that wrote it, so the stored types need no stable encoding.
//! - It holds code that programs will run, so it is used only if nobody else can write to it.
#![forbid(unsafe_code)]

mod error;
mod folder;
mod store;

pub use error::Error;
pub use folder::{LAST_FLOW, agent_name, build_id, is_in_cache, private_folder, write_whole};
pub use store::{Cache, Contents, ListedKernel, clear, contents};
