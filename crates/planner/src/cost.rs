//! The cost model. All times are in nanoseconds.

use crate::Engine;
use serde::{Deserialize, Serialize};

/// What has been measured of an engine and the link to it. The cores have no link, so their first two are zero.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rates {
    /// For a request that moves and computes nothing.
    pub latency_nanos: u64,
    pub nanos_per_mebibyte: u64,
    /// For 2^20 operations of a matrix product, which is the most that an engine can do.
    pub nanos_per_work: u64,
}

fn per_2_20(amount: u64, nanos: u64) -> u64 {
    ((u128::from(amount) * u128::from(nanos)) >> 20).min(u64::MAX.into()) as u64
}

impl Rates {
    /// Stands in for the original code where it was not timed. A tenth of a nanosecond for each operation is a judgement
    /// of scalar code on a core of about 4 GHz.
    pub const ASSUMED_ORIGINAL: Rates =
        Rates { latency_nanos: 0, nanos_per_mebibyte: 0, nanos_per_work: (1 << 20) / 10 };

    pub fn copy_nanos(&self, bytes: u64) -> u64 {
        per_2_20(bytes, self.nanos_per_mebibyte)
    }

    /// For a request that moves this many bytes, there and back together.
    pub fn link_nanos(&self, bytes: u64) -> u64 {
        self.latency_nanos.saturating_add(self.copy_nanos(bytes))
    }

    pub fn compute_nanos(&self, work: u64) -> u64 {
        per_2_20(work, self.nanos_per_work)
    }

    /// For a request that moves `bytes` and does `work` operations.
    pub fn cost(&self, work: u64, bytes: u64) -> Cost {
        Cost::offloaded(self.compute_nanos(work), self.link_nanos(bytes))
    }
}

/// What a step takes on one engine, for one item: a call, a frame or a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// From start to end, if it has the link to itself.
    pub nanos: u64,
    /// How much of that the link is busy for.
    pub link_nanos: u64,
    /// Whether it takes one item at a time even on the cores, as a decoder does. Other engines always do.
    pub is_serial: bool,
}

impl Cost {
    pub fn on_cores(nanos: u64) -> Cost {
        Cost { nanos, ..Cost::default() }
    }

    pub fn offloaded(compute_nanos: u64, link_nanos: u64) -> Cost {
        Cost { nanos: compute_nanos.saturating_add(link_nanos), link_nanos, is_serial: true }
    }
}

/// Whether the steps work on several items at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overlap {
    /// Each step waits for the one before.
    #[default]
    None,
    /// The steps are a pipeline, and those on the cores share this many threads.
    Pipeline { threads: usize },
}

/// What one item asks of the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    cores: u64,
    offloaded: u64,
    link: u64,
    longest_serial_step: u64,
}

impl Load {
    pub fn with(mut self, engine: Engine, cost: Cost) -> Load {
        let busy = if engine == Engine::Cpu { &mut self.cores } else { &mut self.offloaded };
        *busy = busy.saturating_add(cost.nanos);
        self.link = self.link.saturating_add(cost.link_nanos);
        if cost.is_serial || engine != Engine::Cpu {
            self.longest_serial_step = self.longest_serial_step.max(cost.nanos);
        }
        self
    }

    /// The time for each item.
    pub fn nanos(&self, overlap: Overlap) -> u64 {
        match overlap {
            Overlap::None => self.cores.saturating_add(self.offloaded),
            Overlap::Pipeline { threads } => {
                self.longest_serial_step.max(self.link).max(self.cores / threads.max(1) as u64)
            }
        }
    }

    /// With data moved between two steps, which takes the link and nothing else.
    pub(crate) fn with_handover(self, nanos: u64) -> Load {
        Load { offloaded: self.offloaded.saturating_add(nanos), link: self.link.saturating_add(nanos), ..self }
    }
}
