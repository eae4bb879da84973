//! A *chain* is a run of library calls that one kernel can do.

mod backup;
mod bind;
mod call;
mod engines;
mod installed;
mod nans;
mod runner;
mod ways;

pub use installed::{end_rests, install};
pub use runner::{Runner, may_start};
