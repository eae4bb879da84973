//! What the lifter is asked, and what it answers.

use crate::prepare::Prepared;
use outboard_contract::{Evidence, Site};
use outboard_control_flow::{Module, Nest};
use outboard_ir::Kernel;
use outboard_reason::LiftReason;

/// A nest, as seen from one of its sites.
pub struct Request<'r, 'm> {
    pub module: &'m Module,
    pub nest: &'r Nest,
    pub site: &'r Site,
    /// The module and offset of an address in the process, if calls may be followed there.
    pub locate: &'r dyn Fn(u64) -> Option<(&'m Module, u64)>,
    /// Set once a kernel of this nest has escaped too often.
    pub cautious: bool,
    /// Set once a kernel of this nest has met NaNs that it could not take.
    pub has_nans: bool,
    /// Whether the prepared kernel may have more temporaries than the plain one.
    pub stages: bool,
    /// A snapshot with fewer iterations left is too late.
    pub least_iterations: u64,
    /// Of processor time, for all attempts together.
    pub time_limit: std::time::Duration,
    /// Takes a line about each attempt that fails, for developers.
    pub log: &'r dyn Fn(&dyn Fn() -> String),
}

pub struct Lifted {
    /// In the original's own order.
    pub kernel: Kernel,
    pub prepared: Prepared,
    pub evidence: Evidence,
    /// The C library functions that the proof took at their word.
    pub imports: Vec<String>,
    /// Sizes to tune the kernel for.
    pub typical: Vec<i64>,
    /// What was left to do in the first snapshot: iterations, operations, and the bytes that they touch.
    pub iterations: u64,
    pub work: u64,
    pub bytes: u64,
    /// Why a path through the nest is left to the original, if one is.
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Declined {
    /// The nest was about to end. A snapshot from earlier in a call may do.
    TooLate,
    Because(Obstacle),
}

/// Why a nest, or a path through it, cannot be lifted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub reason: LiftReason,
    /// The address of the instruction at fault, in the process of the first snapshot. It may lie in another module than
    /// the nest. Where a whole loop is at fault, it is one that each iteration starts with.
    pub instruction: Option<u64>,
    pub retry: Retry,
}

/// What another request for the same nest must change to have a chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Never,
    /// A value is carried from one iteration to the next, which may only be because the site cuts the body in two.
    AtAnotherSite,
    /// The nest had no effect, which may only be because the loops inside it were empty in this call.
    InAnotherCall,
}

impl From<LiftReason> for Obstacle {
    fn from(reason: LiftReason) -> Obstacle {
        use LiftReason::{AddressNotStrided, CopyLengthNotStrided, ExitNotStrided, StoresNothing};
        let retry = match reason {
            AddressNotStrided | ExitNotStrided | CopyLengthNotStrided => Retry::AtAnotherSite,
            StoresNothing => Retry::InAnotherCall,
            _ => Retry::Never,
        };
        Obstacle { reason, instruction: None, retry }
    }
}
