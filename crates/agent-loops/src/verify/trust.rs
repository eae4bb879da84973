//! The engines on which a kernel has given the original's results.

use outboard_planner::Engine;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A judgement: enough to outlast a burst of signals, and few enough that the attempts cost little.
const MAX_FAILED_ATTEMPTS: u32 = 32;

pub struct Trust {
    /// A bit for each engine.
    engines: AtomicU32,
    failed_attempts: AtomicU32,
}

impl Trust {
    pub fn new(covers_cores: bool) -> Trust {
        Trust { engines: (u32::from(covers_cores) << Engine::Cpu as u32).into(), failed_attempts: 0.into() }
    }

    pub fn covers(&self, engine: Engine) -> bool {
        self.engines.load(Relaxed) & 1 << engine as u32 != 0
    }

    pub fn grant(&self, engine: Engine) {
        self.engines.fetch_or(1 << engine as u32, Relaxed);
    }

    /// Counts an attempt to compare that came to nothing, and says whether to make no more.
    pub fn has_run_out(&self) -> bool {
        self.failed_attempts.fetch_add(1, Relaxed) >= MAX_FAILED_ATTEMPTS
    }
}
