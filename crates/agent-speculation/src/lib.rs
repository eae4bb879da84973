//! Runs a loop's own instructions on all cores, in chunks of iterations, and checks every guess before it counts.
//!
//! A [`Speculation`] observes a few iterations, has them translated, and launches the result. In a launch:
//! 1. `dispatch` guesses the state in which each chunk starts.
//! 2. `chunk` runs it in a `sandbox`, where stores go to an `overlay` and `windows` record the loads.
//! 3. `judge` takes the chunks in order, and `validation` tells whether one has seen what the original would have.
//! 4. The stores of an accepted chunk are made while later ones run.
//!
//! What goes wrong is a [`Setback`], from which `learning` makes the next plan better.
//!
//! Invariants:
//! - The program's memory changes only by whole iterations that the original would have run just so.
//! - A launch runs only while the program's other threads cannot, and touches only memory that is private.
//! - Nothing in a launch sets the program's `errno`, or waits for another thread in the kernel.

mod arena;
mod bulk;
mod chunk;
mod company;
mod dispatch;
mod draft;
mod floats;
mod growth;
mod hindrance;
mod history;
mod horizon;
mod host;
mod judge;
mod launch;
mod learning;
mod machine;
mod mark;
mod observation;
mod output;
mod overlay;
mod pace;
mod patience;
mod reach;
mod rehearsal;
mod runs;
mod safeguard;
mod sandbox;
mod seat;
mod seats;
mod setback;
mod source;
mod speculation;
mod state;
mod study;
mod summary;
mod territory;
mod translation;
mod traps;
mod validation;
mod windows;

pub use company::is_undisturbed;
pub use dispatch::{Ending, WARMING_NANOS};
pub use floats::FloatUnit;
pub use hindrance::Hindrance;
pub use host::{Host, InnerKernels};
pub use mark::Mark;
pub use outboard_translate::interface::Stop;
pub use outboard_translate::{Barrier, MASKS_START, REGISTER_BYTES, Scope, Span, VECTORS_START};
pub use rehearsal::Expectation;
pub use runs::Run;
pub use setback::Setback;
pub use source::Jump;
pub use speculation::{Manner, Preparation, Speculation};
pub use state::Thread;
pub use translation::{Launched, Request, Unlaunched};
