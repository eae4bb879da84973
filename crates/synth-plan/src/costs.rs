//! What work would cost on the board and on the processor, in the planner's terms.

use crate::error::KernelError;
use outboard_contract::Work;
use outboard_engine_fpga::{Custom, MAX_PASSES, Resources, first_passes};
use outboard_ir::Kernel;
use outboard_planner::{Cost, Engine, Offer, Problem, Rates, plan};
use outboard_synth::Board;
use outboard_user_io::units::duration;
use std::fmt;

/// The machine that is planned for.
pub struct Platform<'a> {
    pub board: &'a Board,
    /// How much of the board may be used.
    pub budget: Resources,
    /// How many times slower its processor is than the one that was traced.
    pub slowdown: f64,
    /// How many threads its processor gives to a pipeline across frames.
    pub threads: usize,
}

/// A kernel as hardware.
pub struct Hardware {
    pub cost: Cost,
    pub resources: Resources,
}

/// Whether one kernel, taken by itself, gains from the board. The wording is a sentence for the user.
#[derive(Debug)]
pub enum Verdict {
    Estimated {
        kernel: String,
        best: Engine,
        on_board: Cost,
        in_software: Cost,
    },
    /// It takes so many passes that they are not all looked at.
    Unknown {
        kernel: String,
    },
}

fn nanos(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}

pub fn show_nanos(nanos: u64) -> String {
    duration(nanos as f64 / 1e9)
}

impl Platform<'_> {
    /// For what took this long on the processor that was traced.
    pub fn traced_cost(&self, seconds: f64) -> Cost {
        Cost::on_cores(nanos(seconds * self.slowdown))
    }

    /// For one run of a kernel that nobody has timed.
    fn untimed_cost(&self, kernel: &Kernel) -> Cost {
        let nanos_per_work = (Rates::ASSUMED_ORIGINAL.nanos_per_work as f64 * self.slowdown).round() as u64;
        let work = Work::of(kernel).estimate(&mut Vec::new());
        Cost::on_cores(Rates { nanos_per_work, ..Rates::ASSUMED_ORIGINAL }.compute_nanos(work))
    }

    /// The cost is that of `runs` runs, with the board's link. `customs` are the user's own modules.
    pub fn hardware(&self, kernel: &Kernel, customs: &[Custom], runs: f64) -> Result<Hardware, KernelError> {
        let designs = first_passes(kernel, customs)
            .map_err(|source| KernelError::Unstreamable { kernel: kernel.name.clone(), source })?;
        if designs.len() == MAX_PASSES {
            return Err(KernelError::TooManyPasses { kernel: kernel.name.clone() });
        }
        let times = || designs.iter().map(|design| self.board.run_time(design));
        let cost = Cost {
            nanos: nanos(runs * times().map(|time| time.seconds).sum::<f64>()),
            link_nanos: nanos(runs * times().map(|time| time.link_seconds).sum::<f64>()),
            is_serial: true,
        };
        Ok(Hardware { cost, resources: designs.iter().map(|design| self.board.expects(design)).sum() })
    }

    /// The budget plays no part: the kernel is built in any case, and synthesis tells whether it fits.
    pub fn verdict(&self, kernel: &Kernel) -> Result<Verdict, KernelError> {
        let on_board = match self.hardware(kernel, &[], 1.0) {
            Err(KernelError::TooManyPasses { kernel }) => return Ok(Verdict::Unknown { kernel }),
            hardware => hardware?.cost,
        };
        let in_software = self.untimed_cost(kernel);
        let offers = [Offer::for_step(0, Engine::Cpu, in_software), Offer::for_step(0, Engine::Fpga, on_board)];
        let best = plan(&Problem::new(&offers)).map_or(Engine::Cpu, |plan| offers[plan.chosen[0]].engine);
        Ok(Verdict::Estimated { kernel: kernel.name.clone(), best, on_board, in_software })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Verdict::Estimated { kernel, best, on_board, in_software } => write!(
                out,
                "Off-loading `{kernel}` {}: an estimated {} on the board with its link, against {} in software.",
                if *best == Engine::Fpga { "pays" } else { "does not pay" },
                show_nanos(on_board.nanos),
                show_nanos(in_software.nanos)
            ),
            Verdict::Unknown { kernel } => {
                write!(out, "`{kernel}` needs the host to run its outer loop, so its time is not predicted.")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SQUARES: &str = "outboard 1 kernel squares { in a: i16[100, 100] out b: i16[100, 100]
        for y in 100 { for x in 100 { b[y, x] = a[y, x] * a[y, x] } } }";

    fn best(board: &str, slowdown: f64) -> Engine {
        let board = Board::built_in(board).unwrap();
        let platform = Platform { board: &board, budget: board.resources, slowdown, threads: 1 };
        match platform.verdict(&outboard_ir::parse(SQUARES).unwrap()).unwrap() {
            Verdict::Estimated { best, .. } => best,
            unknown => panic!("{unknown}"),
        }
    }

    #[test]
    fn hardware_pays_against_a_slow_processor_unless_its_link_is_slower_still() {
        assert_eq!(best("zedboard", 1.0), Engine::Cpu);
        assert_eq!(best("zedboard", 1000.0), Engine::Fpga);
        assert_eq!(best("ice40-hx8k", 1000.0), Engine::Cpu);
    }
}
