//! What to tell the user of a hindrance.

use outboard_agent_speculation::{Barrier, Hindrance};
use outboard_contract::CheckNews;
use outboard_reason::{CheckReason, Reason};

pub fn for_reason(reason: impl Into<Reason>) -> CheckNews {
    CheckNews::Refused { reason: reason.into(), instructions: [None; 2] }
}

pub fn for_hindrance(hindrance: Hindrance) -> CheckNews {
    let (reason, instructions) = match hindrance {
        Hindrance::Barrier { barrier, at, within } => match barrier {
            Barrier::SystemCall => (CheckReason::MakesSystemCalls, [Some(within), None]),
            Barrier::OutsideInput => (CheckReason::ReadsOutsideInput, [Some(at), None]),
            Barrier::Instruction => (CheckReason::UncheckableInstruction, [Some(at), None]),
            Barrier::ForeignCode => (CheckReason::CallsForeignCode, [Some(within), None]),
            Barrier::Stack => (CheckReason::UnusualStack, [Some(within), None]),
        },
        // The worker knows what to call them.
        Hindrance::Dependence { store, load } => {
            (CheckReason::IterationsConflict { store: String::new(), load: String::new() }, [store, load])
        }
        Hindrance::Ended { .. } => (CheckReason::CallsTooShortToShare, [None; 2]),
        Hindrance::LongIteration | Hindrance::UnseenCode => (CheckReason::IterationsTooLongToWatch, [None; 2]),
        Hindrance::TooMuchMemory => (CheckReason::TooMuchMemoryToCheck, [None; 2]),
        Hindrance::SlowChecks => (CheckReason::ChecksCostTooMuch, [None; 2]),
        Hindrance::TooMuchCode => (CheckReason::TooMuchCodeToCheck, [None; 2]),
        Hindrance::SharedMemory => (CheckReason::UsesSharedMemory, [None; 2]),
        Hindrance::Faults => (CheckReason::IterationsFault, [None; 2]),
        Hindrance::NewPaths => (CheckReason::KeepsTakingNewPaths, [None; 2]),
        Hindrance::LastingBlocks => (CheckReason::KeepsBlocks, [None; 2]),
        Hindrance::FloatState => (CheckReason::CarriesFloatState, [None; 2]),
        Hindrance::Interrupted => (CheckReason::NoSecondCore, [None; 2]),
        Hindrance::Unavailable => (CheckReason::ChecksUnavailable, [None; 2]),
    };
    CheckNews::Refused { reason: reason.into(), instructions }
}
