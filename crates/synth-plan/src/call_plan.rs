//! Decides which runs of a flow's calls become modules of hardware. Each call is one of the planner's steps, and each
//! cost is for one frame. Nothing here does I/O.

use crate::call_kernels::CallKernels;
use crate::costs::Platform;
use crate::error::InputError;
use outboard_catalog::Catalogue;
use outboard_contract::Role;
use outboard_engine_fpga::Custom;
use outboard_flow::{Call, Flow, MAX_FRAMES_IN_FLIGHT};
use outboard_planner::{Cost, Engine, Load, Offer, Overlap, Placement, Problem, plan, stages};
use std::ops::Range;

// Every run of calls that is offered must first be made into a design. These two limits are judgements of how many of
// those a user will wait for: at most their product.
const MAX_CALLS_IN_MODULE: usize = 12;
const MAX_PLANNED_CALLS: usize = 64;

pub struct CallPlanner<'a> {
    pub kernels: CallKernels<'a>,
    flow: &'a Flow,
    /// The user's own Verilog.
    customs: &'a [Custom],
    platform: &'a Platform<'a>,
    /// One for each call.
    roles: Vec<Role>,
}

impl<'a> CallPlanner<'a> {
    pub fn new(flow: &'a Flow, customs: &'a [Custom], platform: &'a Platform<'a>) -> CallPlanner<'a> {
        let catalogue = Catalogue::built_in();
        let role = |call: &Call| {
            catalogue.entries.iter().find(|entry| entry.name == call.function).map_or(Role::Pure, |entry| entry.role)
        };
        let roles = flow.calls.iter().map(role).collect();
        CallPlanner { kernels: CallKernels::new(flow), flow, customs, platform, roles }
    }

    /// The modules for the calls that the flow itself puts on the FPGA.
    pub fn users_modules(&self) -> Result<Vec<Offer>, InputError> {
        let calls = &self.flow.calls;
        let joins = |at: usize| self.kernels.joins_previous(at) && calls[at - 1].stage == calls[at].stage;
        let mut runs: Vec<Range<usize>> = Vec::new();
        for at in (0..calls.len()).filter(|at| calls[*at].run == Placement::On(Engine::Fpga)) {
            match runs.last_mut() {
                Some(run) if run.end == at && joins(at) => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
        runs.into_iter().map(|run| self.in_hardware(run)).collect()
    }

    /// The modules that make a frame quickest within the budget. There are none if software is quickest.
    pub fn best_modules(&self) -> Result<Vec<Offer>, InputError> {
        let mut offers: Vec<Offer> = (0..self.flow.calls.len()).map(|at| self.in_software(at)).collect();
        offers.extend(self.possible_modules()?);
        let budget = self.platform.budget.counts();
        let best = plan(&Problem { budget, overlap: self.overlap(), ..Problem::new(&offers) }).unwrap_or_default();
        let chosen = best.chosen.into_iter().map(|position| &offers[position]);
        Ok(chosen.filter(|offer| offer.engine == Engine::Fpga).cloned().collect())
    }

    /// The time of a frame with these modules, and all other calls in software.
    pub fn frame_nanos(&self, modules: &[Offer]) -> u64 {
        let rest = (0..self.flow.calls.len()).filter(|at| !modules.iter().any(|module| module.steps.contains(at)));
        let offers = rest.map(|at| self.in_software(at)).chain(modules.iter().cloned());
        offers.fold(Load::default(), |load, offer| load.with(offer.engine, offer.cost)).nanos(self.overlap())
    }

    /// What these calls take of a frame in software, one after the other.
    pub fn software_nanos(&self, calls: Range<usize>) -> u64 {
        calls.map(|at| self.in_software(at).cost.nanos).fold(0, u64::saturating_add)
    }

    /// The flow that runs these modules. Each gets a stage of its own, and so does the software between two of them.
    pub fn flow_with(&self, modules: &[Offer]) -> Flow {
        let mut flow = self.flow.clone();
        let mut stage = 0;
        // Once a stage has begun, this has its module, or `None` for software.
        let mut stage_module: Option<Option<usize>> = None;
        for (at, call) in flow.calls.iter_mut().enumerate() {
            let module = modules.iter().position(|module| module.steps.contains(&at));
            if module.is_some() {
                call.run = Placement::On(Engine::Fpga);
            }
            // The end of a stage also ends a chain, which keeps two modules apart that follow each other.
            if self.roles[at] == Role::Pure && !call.reads.is_empty() && !call.writes.is_empty() {
                if stage_module != Some(module) {
                    stage += 1;
                    stage_module = Some(module);
                }
                call.stage = Some(stage);
            }
        }
        flow.frames_in_flight = match self.overlap() {
            // Each module works on a frame, as a thread does.
            Overlap::Pipeline { threads } => {
                Some(stages::frames_in_flight(threads + modules.len()).min(MAX_FRAMES_IN_FLIGHT))
            }
            Overlap::None => None,
        };
        flow
    }

    /// Frames overlap only where they can be read ahead, from a video.
    fn overlap(&self) -> Overlap {
        if self.roles.contains(&Role::ReadsVideo) {
            Overlap::Pipeline { threads: self.platform.threads }
        } else {
            Overlap::None
        }
    }

    fn runs_per_frame(&self, at: usize) -> f64 {
        self.flow.calls[at].count as f64 / self.flow.frames.max(1) as f64
    }

    fn in_software(&self, at: usize) -> Offer {
        let cost = self.platform.traced_cost(self.flow.calls[at].milliseconds / 1e3 * self.runs_per_frame(at));
        Offer::for_step(at, Engine::Cpu, Cost { is_serial: self.roles[at] != Role::Pure, ..cost })
    }

    fn in_hardware(&self, calls: Range<usize>) -> Result<Offer, InputError> {
        let kernel = self.kernels.for_hardware(calls.clone())?;
        let hardware = self.platform.hardware(&kernel, self.customs, self.runs_per_frame(calls.start))?;
        Ok(Offer { steps: calls, engine: Engine::Fpga, cost: hardware.cost, resources: hardware.resources.counts() })
    }

    /// Every run of calls that the user has left open, and that can be one module.
    fn possible_modules(&self) -> Result<Vec<Offer>, InputError> {
        let calls = &self.flow.calls;
        let is_open = |call: &Call| call.run == Placement::Auto && call.traced.is_some();
        if calls.iter().filter(|call| is_open(call)).count() > MAX_PLANNED_CALLS {
            return Err(InputError::TooManyCalls { limit: MAX_PLANNED_CALLS });
        }
        let mut offers = Vec::new();
        for first in 0..calls.len() {
            let extends_run = |at: &usize| is_open(&calls[*at]) && (*at == first || self.kernels.joins_previous(*at));
            for last in (first..calls.len()).take(MAX_CALLS_IN_MODULE).take_while(extends_run) {
                offers.extend(self.in_hardware(first..last + 1).ok());
            }
        }
        Ok(offers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::CallObstacle;
    use outboard_engine_fpga::Resources;
    use outboard_flow::{Buffer, Traced};
    use outboard_synth::Board;

    const SQUARE: &str = "outboard 1 kernel square { in src: i16[100, 100] out dst: i16[100, 100]
        for y in 100 { for x in 100 { dst[y, x] = src[y, x] * src[y, x] } } }";

    /// Calls that each square the result of the one before, and take so many milliseconds.
    fn flow(milliseconds: &[f64], chain: Option<usize>) -> Flow {
        let call = |(at, &milliseconds): (usize, &f64)| Call {
            function: "square".into(),
            reads: vec![format!("src=b{at}")],
            writes: vec![format!("dst=b{}", at + 1)],
            count: 10,
            milliseconds,
            chain,
            traced: Some("square".into()),
            ..Call::default()
        };
        let buffer = |at: usize| Buffer { name: format!("b{at}"), ..Buffer::default() };
        Flow {
            frames: 10,
            calls: milliseconds.iter().enumerate().map(call).collect(),
            buffers: (0..=milliseconds.len()).map(buffer).collect(),
            kernels: [("square".into(), Traced { sizes: Vec::new(), text: SQUARE.into() })].into(),
            ..Flow::default()
        }
    }

    /// On a ZedBoard, where one call takes about 0.1 ms and one DSP.
    fn with_planner<T>(flow: &Flow, dsps: u64, ask: impl FnOnce(&CallPlanner) -> T) -> T {
        let board = Board::built_in("zedboard").unwrap();
        let budget = Resources { dsps, ..board.resources };
        ask(&CallPlanner::new(flow, &[], &Platform { board: &board, budget, slowdown: 1.0, threads: 2 }))
    }

    /// The calls of each module.
    fn calls_of(modules: Vec<Offer>) -> Vec<Vec<usize>> {
        modules.into_iter().map(|module| module.steps.collect()).collect()
    }

    fn best(flow: &Flow, dsps: u64) -> Vec<Vec<usize>> {
        with_planner(flow, dsps, |planner| calls_of(planner.best_modules().unwrap()))
    }

    #[test]
    fn only_calls_that_gain_become_hardware_and_the_greatest_gain_comes_first() {
        let flow = flow(&[5.0, 0.001, 9.0], None);
        assert_eq!(best(&flow, 100), [[0], [2]]);
        assert_eq!(best(&flow, 1), [[2]]);
        assert!(best(&flow, 0).is_empty());
    }

    #[test]
    fn chained_calls_share_a_module_unless_the_user_has_placed_one() {
        let mut flow = flow(&[5.0, 5.0, 5.0], Some(1));
        assert_eq!(best(&flow, 100), [[0, 1, 2]]);
        flow.calls[1].run = Placement::On(Engine::Cpu);
        assert_eq!(best(&flow, 100), [[0], [2]]);
    }

    #[test]
    fn the_planned_flow_gives_the_same_modules_and_a_quicker_frame() {
        let flow = flow(&[0.001, 0.001, 5.0, 5.0], None);
        let planned = with_planner(&flow, 100, |planner| {
            let modules = planner.best_modules().unwrap();
            assert_eq!(planner.frame_nanos(&[]), 10_002_000);
            assert!(planner.frame_nanos(&modules) < 1_000_000);
            planner.flow_with(&modules)
        });
        assert_eq!(Vec::from_iter(planned.calls.iter().map(|call| call.stage)), [1, 1, 2, 3].map(Some));
        assert_eq!(with_planner(&planned, 100, |planner| calls_of(planner.users_modules().unwrap())), [[2], [3]]);
    }

    #[test]
    fn the_users_modules_end_with_their_stages() {
        let mut flow = flow(&[0.0; 3], Some(1));
        for (call, stage) in flow.calls.iter_mut().zip([1, 1, 2]) {
            call.run = Placement::On(Engine::Fpga);
            call.stage = Some(stage);
        }
        let modules = with_planner(&flow, 0, |planner| calls_of(planner.users_modules().unwrap()));
        assert_eq!(modules, [vec![0, 1], vec![2]]);
    }

    #[test]
    fn a_call_without_a_kernel_is_an_error_only_where_the_user_has_placed_it() {
        let mut flow = flow(&[5.0, 5.0], None);
        flow.calls[1].traced = None;
        assert_eq!(best(&flow, 100), [[0]]);
        flow.calls[1].run = Placement::On(Engine::Fpga);
        let error = with_planner(&flow, 100, |planner| planner.users_modules().unwrap_err());
        let InputError::Call { position: 1, obstacle, .. } = error else { panic!("{error}") };
        assert!(matches!(*obstacle, CallObstacle::NotTraced { note: None }));
    }
}
