//! Times as reports give them.

use serde::{Deserialize, Serialize};

/// What the launches would take in hardware.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Clock {
    pub cycles: u64,
    pub clock_megahertz: f64,
    pub clock_seconds: f64,
}

impl Clock {
    pub fn new(cycles: u64, hertz: u64) -> Option<Clock> {
        let clock_seconds = cycles as f64 / hertz as f64;
        (cycles > 0 && hertz > 0).then_some(Clock { cycles, clock_megahertz: hertz as f64 / 1e6, clock_seconds })
    }
}

pub fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}
