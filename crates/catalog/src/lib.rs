//! Maps library calls to kernels. What it knows of any library is in the files of `catalog/`, or in the user's.
//!
//! Invariants:
//! - A kernel is made for a call that was seen to succeed, so the shapes of its outputs are known and it cannot throw.
//! - An entry is a claim and not a proof. The agent compares its kernel with the library before relying on it.
//! - Nothing here does I/O or knows an engine.
#![forbid(unsafe_code)]

mod arguments;
mod catalogue;
mod compose;
mod delegate;
mod entry;
mod error;
mod floats;
mod instance;
mod template;

pub use catalogue::Catalogue;
pub use compose::{Composed, compose};
pub use delegate::delegate;
pub use entry::{Declaration, Entry};
pub use error::{CatalogueError, EntryProblem, KernelError, TemplateError};
pub use floats::{arithmetic, notice_nans};
pub use instance::Instance;
