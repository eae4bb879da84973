//! The kernel IR that every front end produces and every engine runs.
//!
//! Invariants:
//! - [`interpret`] defines what a kernel means. Passes and engines must match it bit for bit.
//! - Printing a kernel and parsing the text gives a kernel that prints the same.
//! - Nothing here does I/O or assumes a processor.
#![forbid(unsafe_code)]

mod check;
mod edit;
mod index;
mod interpret;
mod kernel;
mod op;
mod text;

pub use check::check_types;
pub use index::{Atom, Cond, Index};
pub use interpret::{Arguments, interpret};
pub use kernel::{Access, Array, Function, Item, Kernel, Loop, Node, NodeId, Range, Scalar, Statement, Storage, Value};
pub use op::{FusedSigns, Op, Type};
pub use text::{ParseError, TEXT_HEADER, parse, parse_all};
