//! The kernel IR that every front end produces and every engine runs.
//!
//! Invariants:
//! - [`interpret`] defines what a kernel means. Passes and engines must match it bit for bit.
//! - Printing a kernel and parsing the text gives a kernel that prints the same.
//! - Every kernel from [`parse`] or a [`KernelBuilder`] has passed [`check_types`].
//! - Nothing here does I/O or assumes a processor.
#![forbid(unsafe_code)]

mod build;
mod check;
mod index;
mod interpret;
mod kernel;
mod op;
mod text;

pub use build::{ArrayRef, BuildError, Cell, Expr, FunctionRef, KernelBuilder, Var};
pub use check::{TypeError, check_types};
pub use index::{Atom, Cond, Index};
pub use interpret::{Arguments, InterpretError, interpret};
pub use kernel::{
    Access, Array, Function, Item, Kernel, Loop, Node, NodeId, ProgramTie, Range, Scalar, Statement, Storage, Value,
};
pub use op::{FusedSigns, Op, Type};
pub use text::{Expected, NameError, ParseError, ParseProblem, TEXT_HEADER, parse, parse_all, parse_body};
