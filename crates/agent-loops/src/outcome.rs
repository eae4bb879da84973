//! What has come of a visit.

use outboard_contract::{Judgement, Refusal};

pub enum Outcome {
    /// The kernel's guard does not cover this call. Another kernel's may.
    Refused(Refusal),
    Launched {
        /// Whether the call has more iterations for a launch.
        has_more: bool,
        errno: Option<i32>,
        /// For the site's balance.
        gain_nanos: i64,
    },
    /// The loop's own instructions have run with checks. Without `has_more`, the original gets so many visits.
    Checked { has_more: bool, visits: u64, errno: i32, gain_nanos: i64 },
    /// They have done so for the last time.
    LastChecked { errno: i32 },
    /// A launch has changed nothing, and a shorter one is to follow.
    Retry,
    /// The visit has gained nothing, and the next so many would not either.
    Miss { visits: u64, ends_call: bool },
    /// The original is to run for so many visits, and launches will then go on.
    Pause { visits: u64 },
    /// Nothing can be done until the next tick, and the jump would only be in the way.
    Wait,
    /// The original runs so much work against the clock: for so many visits, or else in the loop's copy.
    Trial { work: u64, visits: Option<u64> },
    /// The original is running the iterations of a launch that is being compared.
    CatchingUp { skippable: u64 },
    /// Nothing was launched, and the worker should hear this.
    Judged(Judgement),
}

impl Outcome {
    pub fn miss(visits: u64) -> Outcome {
        Outcome::Miss { visits, ends_call: false }
    }

    /// The original gets the rest of the call, which has so many visits.
    pub fn leave(visits: u64) -> Outcome {
        Outcome::Miss { visits, ends_call: true }
    }

    pub fn pause(visits: u64) -> Outcome {
        Outcome::Pause { visits }
    }
}
