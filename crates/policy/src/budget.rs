//! How much processor time the worker may use.

use crate::tuning::{AFFORDABLE_SOON, FIRST_BUDGET, GAIN_ONE_IN, PROGRAM_TIME_ONE_IN, SAVED_TIME_FACTOR};
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// The processor time of all the run's processes.
    pub program: Duration,
    /// What kernels have saved them, net.
    pub saved: Duration,
}

impl Budget {
    /// Since the worker's start.
    pub fn allowed(self) -> Duration {
        FIRST_BUDGET + self.program / PROGRAM_TIME_ONE_IN + self.saved * SAVED_TIME_FACTOR
    }

    /// Whether work of this cost is worth waiting for, with so much to `spare`.
    pub fn is_affordable(cost: Duration, spare: Duration) -> bool {
        cost.saturating_sub(AFFORDABLE_SOON) <= spare
    }

    pub fn has_gained(self) -> bool {
        self.saved > self.program / GAIN_ONE_IN
    }
}
