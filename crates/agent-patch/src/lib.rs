//! Puts a jump at a site in running code, and takes a thread that arrives there into Rust and back.
//!
//! A *site* is an instruction that a loop runs once in each iteration, and a *visit* is one arrival there. This layer
//! does not know how the loop is then run. It hands the thread's registers to the site's [`SiteHandler`].
//!
//! Invariants:
//! - Code is changed only under the connection's lock, and only while memory holds the bytes that the worker saw.
//! - Nothing that a thread could be executing is ever freed.
//! - A visit leaves every register, `errno` and the floating-point state as the handler has set them, and otherwise
//!   as they were. It writes to none of the program's stacks.

mod code;
mod context;
mod cycles;
mod diversion;
mod entry;
mod handler;
mod rewrite;
mod short_entry;
mod short_kernel;
mod site;
pub mod sites;
mod timing;
mod trampoline;

pub use context::Context;
pub use diversion::{Diversion, Handler, SystemCall};
pub use handler::{AfterVisit, SiteHandler};
pub use rewrite::register_for_rewriting;
pub use short_entry::abandon_probe;
pub use short_kernel::ShortKernel;
pub use site::PatchedSite;
pub use timing::{VisitClock, skipping_nanos};
