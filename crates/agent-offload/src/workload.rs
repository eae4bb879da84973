//! What is known of a call before an engine is chosen for it.

use outboard_chooser::Throughput;
use outboard_team::FloatState;

pub struct Workload<'a> {
    /// The kernel's sizes.
    pub sizes: &'a [i64],
    pub work: u64,
    /// The kernel's record on the program's own cores.
    pub on_cores: &'a Throughput,
    pub float_state: FloatState,
    /// Those that the program has blocked, which can wait for as long as the call takes.
    pub blocked_signals: u64,
}

impl Workload<'_> {
    /// The exception flags that the thread has raised.
    pub(crate) fn raised(&self) -> u32 {
        self.float_state.mxcsr & FloatState::FLAGS
    }
}
