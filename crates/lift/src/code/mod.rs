//! The program as it lies on disk: modules, control flow and the nests in it.

pub mod glue;
pub mod graph;
pub mod liveness;
pub mod module;
pub mod modules;
pub mod nest;
mod switch;
pub mod unwind;
