//! Decides where work runs, for loops, library calls, hardware and network layers alike.
//!
//! [`ENGINES`] lists the engines, [`Rates`] and [`Load`] are the cost model, and [`plan`] searches for the quickest
//! placement. Each user only says what its steps would cost.
//!
//! Invariants:
//! - Nothing here does I/O, reads a clock or knows how an engine works.
//! - The cost model and the search use integers only, since the agent must not raise floating-point flags.
#![forbid(unsafe_code)]

mod cost;
mod engine;
mod search;
pub mod stages;

pub use cost::{Cost, Load, Overlap, Rates};
pub use engine::{Description, Driver, ENGINES, Engine, Host, Placement};
pub use search::{Offer, Plan, Problem, Resources, cheapest, plan};
