//! A flow is the graph of the library calls that a program makes, with its frame loop folded into one pass.
//!
//! Invariants:
//! - A flow holds choices, never facts that a result depends on. A wrong one can cost speed only, unless it names a
//!   kernel of the user's own.
//! - Nothing here does I/O or knows an engine.
#![forbid(unsafe_code)]

pub mod document;
mod draw;
mod file;
mod fold;
mod read;

pub use draw::{to_dot, to_svg, to_text};
pub use file::{Buffer, Call, Flow, Location, Loop, Traced, Verilog};
pub use fold::{Node, Output, Source, fold};
pub use read::{FieldProblem, FlowError, MAX_FRAMES_IN_FLIGHT};
