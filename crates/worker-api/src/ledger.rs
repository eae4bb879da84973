//! What the worker has found out about each process. It appends a line whenever that changes, so the launcher has
//! something to report even if the worker dies.

use outboard_planner::Placement;
use outboard_reason::Reason;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Line {
    /// Replaces earlier lines with the same number.
    Process(usize, Account),
    /// The latest kernel of the region with these counters. It is long, so it is written once and not with each account.
    Listing(usize, Listing),
    Problem(String),
    Finished,
}

/// A kernel and its schedule on the cores, for people to read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Listing {
    pub kernel: String,
    pub schedule: String,
}

/// For how long a process's first thread has had a core, and has waited for one, when the worker last looked.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Scheduling {
    pub ran_nanos: u64,
    pub waited_nanos: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub pid: u32,
    pub program: String,
    /// Samples of the original code, wherever they fell.
    pub ticks: u64,
    pub scheduling: Scheduling,
    pub items: Vec<Item>,
    /// For a detailed report, once the process has ended.
    pub flow: Option<Box<outboard_flow::Flow>>,
    pub uses: crate::uses::Uses,
}

/// The executable's call that has led to a loop in a library. Reports have these fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct LibraryCall {
    pub function: String,
    #[serde(rename = "where")]
    pub place: String,
    pub source: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Item {
    pub place: String,
    pub symbol: Option<String>,
    /// The nearest function with a name that led here, if this one has none.
    pub caller: Option<String>,
    pub source: Option<String>,
    pub library_call: Option<LibraryCall>,
    pub hint: Option<String>,
    pub ticks: u64,
    /// For library calls: the functions, and the time that was measured in them.
    pub calls: Vec<String>,
    pub nanos: u64,
    /// What was done, where that was not to run a kernel.
    pub method: Option<String>,
    /// Where the session counts its launches, if it was given a kernel.
    pub counters: Option<usize>,
    /// The same, if it was run with checks, and why that did not gain.
    pub check_counters: Option<usize>,
    pub unchecked: Option<Reason>,
    /// The launcher fills it in, from the lines that have these.
    #[serde(skip)]
    pub listing: Option<Listing>,
    pub placement: Placement,
    /// Why its kernel cannot leave the program.
    pub kept_here: Option<Reason>,
    /// Whether this run has put its kernel in the cache.
    pub is_newly_cached: bool,
    /// Whether its kernel is, or has a part that is, from the user's own files.
    pub is_users_kernel: bool,
    /// Why it has no kernel, or why its kernel was not used.
    pub reason: Option<Reason>,
}
