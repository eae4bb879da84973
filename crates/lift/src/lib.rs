//! Lifts x86-64 loop nests to kernels.
//!
//! Invariants:
//! - A kernel does exactly what the nest's next whole iterations would, whenever its guard admits them. Snapshots
//!   only choose what to assume.
//! - An iteration runs from the nest's site to its site. The original always runs the last one, so a kernel never
//!   has to leave the loop.
//! - When the nest ends, every byte of memory that the original would write has the original's value.
//! - A kernel that escapes has done nothing, once the cells that it writes are restored.
//! - Nothing is recognised by name or shape, except C library functions by their symbols.
#![forbid(unsafe_code)]

mod attempts;
mod code;
mod extent;
mod prepare;
pub mod probe;
mod prove;
mod reasons;
mod recover;
mod x86;

pub use code::glue::glue_after;
pub use code::module::Module;
pub use code::nest::{Nest, nests_of};
pub use code::unwind::Frame;
pub use prepare::Prepared;
pub use reasons::{CARRIED, NO_STORES};

use attempts::{Attempts, Hints};
use outboard_contract::{Evidence, Site, Snapshot};
use outboard_ir::Kernel;
use outboard_isl::{Failure, within};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(3);

/// A nest, as seen from one of its sites.
pub struct Request<'r, 'm> {
    pub module: &'m Module,
    pub nest: &'r Nest,
    pub site: &'r Site,
    /// The module and offset of an address in the process, if calls may be followed there.
    pub locate: &'r dyn Fn(u64) -> Option<(&'m Module, u64)>,
    /// Set once a kernel of this nest has escaped too often.
    pub cautious: bool,
    /// Set once a kernel of this nest has met NaNs that it could not take.
    pub has_nans: bool,
    /// Whether the prepared kernel may have more temporaries than the plain one.
    pub stages: bool,
    /// A snapshot with fewer iterations left is too late.
    pub least_iterations: u64,
    /// Takes a line about each attempt that fails, for developers.
    pub log: &'r dyn Fn(&dyn Fn() -> String),
}

pub struct Lifted {
    /// In the original's own order.
    pub kernel: Kernel,
    pub prepared: Prepared,
    pub evidence: Evidence,
    /// The C library functions that the proof took at their word.
    pub imports: Vec<String>,
    /// Sizes to tune the kernel for.
    pub typical: Vec<i64>,
    /// What was left to do in the first snapshot: iterations, operations, and the bytes that they touch.
    pub iterations: u64,
    pub work: u64,
    pub bytes: u64,
    /// Why a path through the nest is left to the original, if one is.
    pub obstacle: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Declined {
    /// The nest was about to end. A snapshot from earlier in a call may do.
    TooLate,
    Because(String),
}

/// Why an attempt ended without a kernel. Each text is the reason to give if nothing else helps.
#[derive(Debug)]
enum Stop {
    Decline(String),
    TooLate,
    DropSnapshots(Vec<usize>),
    /// An address comes from the loads of these instructions.
    TryTables(String, BTreeSet<u64>),
    /// The entries that these instructions load are not evenly spaced.
    Uneven(BTreeSet<u64>),
    /// An array is read in several sizes.
    TryFields,
    TryPeriod(usize),
    TryRareExit(String),
    /// These branches seem always to go one way.
    TryUsual(BTreeMap<code::graph::Place, bool>),
    /// A call or jump goes to this address.
    Follow(u64, String),
}

impl Stop {
    fn decline(reason: &str) -> Stop {
        Stop::Decline(reason.into())
    }
}

type Lifting<T> = Result<T, Stop>;

/// Lifts the nest for the first snapshot. What differs in the others becomes a parameter where it can. `fetch` reads a
/// page of the program's memory.
pub fn lift(
    request: &Request,
    snapshots: Vec<Snapshot>,
    fetch: &mut dyn FnMut(u64) -> Option<Vec<u8>>,
) -> Result<Lifted, Declined> {
    within(TIME_LIMIT, || Attempts::new(request, snapshots, fetch).run()).unwrap_or_else(|failure| match failure {
        Failure::OutOfTime => Err(Declined::Because(format!("proving it took over {} s", TIME_LIMIT.as_secs()))),
        Failure::Other(why) => Err(Declined::Because(format!("the solver could not handle it ({why})"))),
    })
}
