//! Finds which orders of a kernel's loops are legal. Nothing here knows the machine.

pub mod band;
mod dependence;
mod group;
mod piece;
pub mod solver;

pub use dependence::{Dependence, Hazard};
pub use group::{Group, Row, has_dependences};
pub use piece::{Binding, OWN, Piece, second};
