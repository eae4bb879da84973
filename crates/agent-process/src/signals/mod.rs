//! Stands between the kernel and the program's signal handlers.

pub mod actions;
pub mod alternate_stack;
pub mod delivery;
pub mod faults;
pub mod lookout;
pub mod rerouting;
mod suspension;

pub use suspension::begin_suspension;
pub(crate) use suspension::repeat_if_overtaken;
