//! What it takes to launch a loop's kernel on the cores, or on copies of its arrays.

pub mod cells;
pub mod compiled;
pub mod hazards;
pub mod shadow;
pub mod stores;
