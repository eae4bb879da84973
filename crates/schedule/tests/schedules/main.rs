//! The scheduler by itself, with no code generator: that its schedules are legal, that they have the optimisations
//! which they should, and that they follow the machine.

mod choices;
mod executor;
mod kernels;
mod legality;
mod machines;
