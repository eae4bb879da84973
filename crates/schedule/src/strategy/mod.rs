//! The way in, and the choice of a strategy.
//!
//! `general` takes any kernel. Each of the others takes a kind of kernel that needs a transformation which `general`
//! lacks, because it gives each statement its own innermost loops and keeps every temporary in memory.
//!
//! | Strategy | Takes | Adds |
//! | --- | --- | --- |
//! | `rows` | A chain of calls on images | Fuses nests, and shrinks temporaries to the rows that are alive |
//! | `points` | Independent points of known number, each with one fold at most | Rows by lanes of folds in registers, across any number of loops, with no edges and no solver |
//! | `lockstep` | Independent iterations with any body, of any number | The whole body in each lane, with its temporaries in registers |
//! | `general` | The rest | Distribution, skewing, tiles, pipelines and packing |
//!
//! A strategy stays only while `general` is clearly slower on its kernels. Measured on two cores of a Zen 5, it
//! took 2.2 to 2.7 times as long as `rows` on the benchmarks' HOG and Harris chains, 2.7 to 24 times as long as `points`
//! on convolutions of LeNet's and ResNet-18's shapes, and 1.35 times as long as `lockstep` on `convolution.c`.
//!
//! A new strategy is a module here and a line in [`schedule`]. It takes its numbers from the [`Machine`], and prices its choices
//! with `cost`.

mod general;
mod lockstep;
mod points;
mod rows;

use crate::analysis::solver::within_time_limit;
use crate::machine::Machine;
use crate::tree::Schedule;
use outboard_ir::Kernel;
use outboard_reason::ScheduleReason;

/// What a kernel stands for, which its text does not say.
#[derive(Clone, Copy, Debug)]
pub enum Workload<'a> {
    /// A loop nest, one call or a layer, with a typical value for each of the kernel's sizes.
    Nest { typical: &'a [i64] },
    /// A chain of calls on images, each as nests over rows. The kernel must have no sizes.
    Chain,
}

pub fn schedule(kernel: &Kernel, workload: Workload, machine: &Machine) -> Result<Schedule, ScheduleReason> {
    let Workload::Nest { typical } = workload else { return within_time_limit(|| rows::schedule(kernel, machine)) };
    if let Some(schedule) = points::schedule(kernel, machine) {
        return Ok(schedule);
    }
    within_time_limit(|| match lockstep::schedule(kernel, typical, machine)? {
        Some(schedule) => Ok(schedule),
        None => general::schedule(kernel, typical, machine),
    })
}
