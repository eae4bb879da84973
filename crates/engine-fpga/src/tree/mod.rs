//! The parts of Verilog that designs need, and how they are printed. Designs' IDs depend on the printed text.

mod expr;
mod module;

pub use expr::{Expr, Operator, identifier, literal, slice, truth, wire};
pub use module::{Case, Direction, Instance, Item, Module, Port};
