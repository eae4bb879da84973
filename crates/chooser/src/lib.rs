//! Measures the ways to run a region, and chooses among them.
//!
//! The original code, a kernel on the cores, a kernel on another engine and a fused chain of library calls each
//! implement [`Way`]. For every call, [`run_best`] asks them for their bids and runs the winner. The other modules hold
//! what has been measured, and the rules that are drawn from that: when to time the original, whether a kernel
//! pays for calls of some size, how long a launch may be, and when to take the jump out of a site that gains nothing.
//!
//! Invariants:
//! - It makes no system call and reads no clock of its own, so it is tested without a process.
//! - It runs inside the program. So it uses integers only, never allocates, and never waits for a lock.
//! - Threads may update a measurement at once. That blurs it, which can cost speed but never a result.
#![forbid(unsafe_code)]

mod balance;
mod contest;
mod discards;
mod escapes;
mod misses;
mod purse;
mod rates;
pub mod slices;
mod stint;
mod throughput;
mod traffic;
mod trials;
mod wager;
mod way;

pub use balance::Balance;
pub use contest::{Contest, Entry, Gain, Pick, Route, Run};
pub use discards::Discards;
pub use escapes::{AfterEscape, EscapeLimit};
pub use misses::Misses;
pub use purse::Purse;
pub use rates::{Rate, Rates, SizeClass};
pub use stint::Stint;
pub use throughput::Throughput;
pub use traffic::Traffic;
pub use trials::{Clock, Ended, Trial, Trials};
pub use wager::Wager;
pub use way::{Bid, Way, run_best};
