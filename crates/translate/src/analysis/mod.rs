//! What is worked out about an iteration before its code is written.

pub mod aftermath;
pub mod blocks;
pub mod body;
pub mod carried;
pub mod cells;
pub mod deferral;
pub mod frames;
pub mod inner_loops;
pub mod invariants;
pub mod kernels;
pub mod leftovers;
pub mod liveness;
pub mod needs;
pub mod results;
pub mod scout;
pub mod streams;
pub mod sums;
