//! Whether two outputs differ, apart from lines that the user wants ignored, and how to show that.
//!
//! Invariants:
//! - Outputs of any size are compared to their ends, in bounded memory. Only what is shown is cut.
//! - Nothing that is shown can steer a terminal.
#![forbid(unsafe_code)]

mod compare;
mod excerpt;
mod ignored;
mod lines;

pub use compare::{Difference, compare, look_for_patterns};
pub use ignored::IgnoredLines;
pub use regex::bytes::Regex as Pattern;
