//! What the worker has found out about each process. It appends a line whenever that changes, so the launcher has
//! something to report even if the worker dies.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Line {
    /// Replaces earlier lines with the same number.
    Process(usize, Account),
    Problem(String),
    Finished,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub pid: u32,
    pub program: String,
    /// Samples of the original code, wherever they fell.
    pub ticks: u64,
    pub items: Vec<Item>,
    /// Under `trace`, once the process has ended.
    pub flow: Option<Box<outboard_flow::Flow>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Item {
    pub place: String,
    pub symbol: Option<String>,
    pub ticks: u64,
    /// For library calls: the functions, and the time that was measured in them.
    pub calls: Vec<String>,
    pub nanos: u64,
    /// What was done, where that was not to run a kernel.
    pub method: Option<String>,
    /// Where the session counts its launches, if it was given a kernel.
    pub counters: Option<usize>,
    pub route: outboard_link::Route,
    /// Why its kernel cannot leave the program.
    pub kept_here: Option<String>,
    /// Why it has no kernel, or why its kernel was not used.
    pub reason: Option<String>,
}
