//! Generated hardware in the simulator. One program has all the tests, so that they share the cores.

mod floats;
mod kernels;
mod serial;
mod support;
