//! Why a region is not accelerated, or not always. Every such sentence that users read is written in this crate.
//!
//! Invariants:
//! - Code tells reasons apart by their variants, never by their wording.
//! - A variant's name in snake case is its `reason_code` in reports, and so is stable. `docs/reasons.md` lists them all.
//! - A reason is true of every region that it is given for. It reads as a clause about "it", the region.
#![forbid(unsafe_code)]

mod agent;
mod catalog;
mod check;
mod code;
mod lift;
mod offload;
mod portability;
mod schedule;
mod worker;

pub use agent::*;
pub use catalog::*;
pub use check::*;
pub use code::*;
pub use lift::*;
pub use offload::*;
pub use portability::*;
pub use schedule::*;
pub use worker::*;

use serde::{Deserialize, Serialize};
use strum::VariantNames;

/// Declares [`Cause`], with one variant for each stage that can decline a region.
macro_rules! causes {
    ($($stage:ident($reasons:ty),)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
        pub enum Cause {
            $(#[error(transparent)] $stage(#[from] $reasons),)*
        }

        impl Cause {
            pub fn code(&self) -> &'static str {
                match self {
                    $(Cause::$stage(reason) => reason.into(),)*
                }
            }

            pub fn all_codes() -> impl Iterator<Item = &'static str> {
                [$(<$reasons>::VARIANTS),*].into_iter().flatten().copied()
            }
        }
    };
}

causes! {
    Code(CodeReason),
    Lift(LiftReason),
    Catalog(CatalogReason),
    Schedule(ScheduleReason),
    Worker(WorkerReason),
    Agent(AgentReason),
    Check(CheckReason),
    Portability(PortabilityReason),
    Offload(OffloadReason),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub cause: Cause,
    /// The instruction at fault, named as a region is: `solver+0x1a20`.
    pub instruction: Option<String>,
    pub scope: Scope,
}

/// How much of a region a cause is true of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    All,
    /// The region has a kernel for its other calls.
    SomeCalls,
    /// A kernel could leave those iterations to the original, but there are too many of them.
    TooManyIterations,
    /// Checks were tried on another loop, in the region's stead.
    LoopInside,
    LoopAround,
    LoopAroundShortCalls,
}

impl Reason {
    pub fn within(self, scope: Scope) -> Reason {
        Reason { scope, ..self }
    }

    pub fn is(&self, cause: impl Into<Cause>) -> bool {
        self.cause == cause.into()
    }
}

impl<C: Into<Cause>> From<C> for Reason {
    fn from(cause: C) -> Reason {
        Reason { cause: cause.into(), instruction: None, scope: Scope::All }
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let opening = match self.scope {
            Scope::All => "",
            Scope::SomeCalls => "some calls ran unaided: ",
            Scope::TooManyIterations => "too often, ",
            Scope::LoopInside => "as for a loop inside it, ",
            Scope::LoopAround => "as for a loop around it, ",
            Scope::LoopAroundShortCalls => "its calls are short, and as for a loop around it, ",
        };
        write!(out, "{opening}{}", self.cause)
    }
}
