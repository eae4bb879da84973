//! All that a job works from. Of what changes, it shares only its pace and the state of its proof with the worker's
//! main thread.

use crate::library::Library;
use crate::maps::Maps;
use crate::pace::Pace;
use outboard_contract::{Guard, Site, Weights};
use outboard_control_flow::Nest;
use outboard_engine_cpu::Host;
use outboard_policy::Attempt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Job {
    pub library: Arc<Library>,
    pub nest: Arc<Nest>,
    pub site: Site,
    pub attempt: Attempt,
    pub pace: Arc<Pace>,
    pub proof: Arc<ProofState>,
    /// Whether the program has several.
    pub has_threads: bool,
    pub maps: Maps,
    pub host: Host,
    /// The fewest operations in a launch. With zero, nests that cannot gain are taken too.
    pub least_work: u64,
    /// A trace stops once it knows that there could be a kernel.
    pub is_trace: bool,
    /// Set if the run has engines outside the program.
    pub weights: Option<Weights>,
    /// An FPGA takes sums and other nests with nothing to do in parallel, too.
    pub is_for_fpga: bool,
}

/// A proof may be called off until it has finished.
#[derive(Default)]
pub struct ProofState {
    is_unwanted: AtomicBool,
    has_finished: AtomicBool,
}

impl ProofState {
    pub fn call_off(&self) {
        self.is_unwanted.store(true, Relaxed);
    }

    pub fn finish(&self) {
        self.has_finished.store(true, Relaxed);
    }

    pub fn is_called_off(&self) -> bool {
        self.is_unwanted.load(Relaxed) && !self.has_finished.load(Relaxed)
    }
}

/// What a job can ask of the program while it runs.
pub trait Program: Send {
    /// The page at this address, unless it cannot be read or the program does not answer.
    fn fetch(&mut self, address: u64) -> Option<Vec<u8>>;
    /// Has the agent record the original, for a kernel with this guard to be compared with.
    fn record_original(&mut self, guard: &Guard, outer_block: u64, is_major: bool);
}
