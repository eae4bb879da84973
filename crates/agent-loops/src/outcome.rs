//! What has come of a visit.

use outboard_contract::{Judgement, Refusal};

pub enum Outcome {
    /// The kernel's guard does not cover this call. Another kernel's may.
    Refused(Refusal),
    Launched {
        /// Whether the call has more iterations for a launch.
        has_more: bool,
        errno: Option<i32>,
    },
    LeftToOriginal {
        /// How many visits to let pass at least.
        visits: u64,
        /// False if the original runs only in order to be timed or compared, or to get past a rare branch.
        is_miss: bool,
    },
    /// The original is running the iterations of a launch that is being compared.
    CatchingUp { skippable: u64 },
    /// Nothing was launched, and the worker should hear this.
    Judged(Judgement),
}

impl Outcome {
    /// The visit has gained nothing, and the next so many would not either.
    pub fn miss(visits: u64) -> Outcome {
        Outcome::LeftToOriginal { visits, is_miss: true }
    }

    /// The original is to run for so many visits, and launches will then go on.
    pub fn pause(visits: u64) -> Outcome {
        Outcome::LeftToOriginal { visits, is_miss: false }
    }
}
