//! What a design takes of an FPGA, and what a board has.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    pub luts: u64,
    pub flip_flops: u64,
    pub dsps: u64,
    pub block_rams: u64,
}

/// A need that is over its budget. The wording names each resource that there is too little of.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub struct Shortfall {
    pub needed: Resources,
    pub budget: Resources,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (needed, there) = (self.needed.counts(), self.budget.counts());
        let line = |at: usize| format!("{} {}, and there are {}", needed[at], Resources::NAMES[at], there[at]);
        let short: Vec<String> = (0..needed.len()).filter(|at| needed[*at] > there[*at]).map(line).collect();
        write!(out, "it needs {}", short.join("; "))
    }
}

impl Resources {
    pub const NONE: Resources = Resources { luts: 0, flip_flops: 0, dsps: 0, block_rams: 0 };
    pub const NAMES: [&str; 4] = ["LUTs", "flip-flops", "DSPs", "block RAMs"];

    pub fn counts(self) -> [u64; 4] {
        [self.luts, self.flip_flops, self.dsps, self.block_rams]
    }

    pub fn from_counts([luts, flip_flops, dsps, block_rams]: [u64; 4]) -> Resources {
        Resources { luts, flip_flops, dsps, block_rams }
    }

    pub fn check_within(self, budget: Resources) -> Result<(), Shortfall> {
        let fits = self.counts().into_iter().zip(budget.counts()).all(|(needed, there)| needed <= there);
        if fits { Ok(()) } else { Err(Shortfall { needed: self, budget }) }
    }
}

impl std::iter::Sum for Resources {
    fn sum<I: Iterator<Item = Resources>>(parts: I) -> Resources {
        Resources::from_counts(parts.fold([0; 4], |sum, part| std::array::from_fn(|at| sum[at] + part.counts()[at])))
    }
}
