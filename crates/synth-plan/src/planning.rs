//! Decides which of a flow's calls become hardware, and writes the flow that runs them there.

use super::calls::Calls;
use super::{Synthesis, concrete, data};
use outboard_catalog::Catalogue;
use outboard_contract::Role;
use outboard_engine_fpga::{Custom, MAX_PASSES, Resources, first_passes, tools};
use outboard_flow::Flow;
use outboard_planner::{Cost, Load, Offer, Overlap, Problem, plan, stages};
use outboard_planner::{Engine, Placement};
use outboard_synth::{Board, RunTime, Subject};
use outboard_user_io::units::duration;
use outboard_user_io::{environment, print};
use std::ops::Range;

const LONGEST_RUN: usize = 12;
const MAX_PLANNED_CALLS: usize = 64;
const PLANNED: &str = "planned.flow";

fn nanos(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

struct Planner<'a> {
    calls: Calls<'a>,
    customs: &'a [Custom],
    board: &'a Board,
    roles: Vec<Role>,
}

impl Planner<'_> {
    /// How often the call runs for each frame.
    fn share(&self, at: usize) -> f64 {
        self.calls.flow.calls[at].count as f64 / self.calls.flow.frames.max(1) as f64
    }

    fn candidate(&self, calls: Range<usize>) -> Result<Offer, String> {
        let [_, kernel] = self.calls.kernels(calls.clone())?;
        let designs = first_passes(&kernel, self.customs).map_err(|why| format!("`{}`: {why}", kernel.name))?;
        if designs.len() == MAX_PASSES {
            return Err(format!("`{}` takes {MAX_PASSES} passes or more", kernel.name));
        }
        let total = |part: fn(RunTime) -> f64| {
            designs.iter().map(|own| part(self.board.run_time(own))).sum::<f64>() * self.share(calls.start)
        };
        let resources = designs.iter().map(|design| self.board.expects(design)).sum::<Resources>().counts();
        let cost = Cost {
            nanos: nanos(total(|times| times.seconds)),
            link_nanos: nanos(total(|times| times.link_seconds)),
            is_serial: true,
        };
        Ok(Offer { steps: calls, engine: Engine::Fpga, cost, resources })
    }

    /// The runs that the flow itself puts on the FPGA.
    fn placed(&self) -> Result<Vec<Offer>, String> {
        let (calls, mut runs): (_, Vec<Range<usize>>) = (&self.calls.flow.calls, Vec::new());
        for at in (0..calls.len()).filter(|at| calls[*at].run == Placement::On(Engine::Fpga)) {
            match runs.last_mut() {
                Some(last) if last.end == at && self.calls.joins(at) && calls[at - 1].stage == calls[at].stage => {
                    last.end += 1
                }
                _ => runs.push(at..at + 1),
            }
        }
        runs.into_iter().map(|run| self.candidate(run)).collect()
    }

    fn candidates(&self) -> Result<Vec<Offer>, String> {
        let calls = &self.calls.flow.calls;
        let is_free = |at: &usize| calls[*at].run == Placement::Auto && calls[*at].traced.is_some();
        if (0..calls.len()).filter(is_free).count() > MAX_PLANNED_CALLS {
            return Err(format!(
                "the planner takes {MAX_PLANNED_CALLS} calls with kernels: place some with `run = \"fpga\"` yourself"
            ));
        }
        let from = |start: usize| {
            let run = (start..calls.len())
                .take(LONGEST_RUN)
                .take_while(move |at| is_free(at) && (*at == start || self.calls.joins(*at)));
            run.filter_map(move |last| self.candidate(start..last + 1).ok())
        };
        Ok((0..calls.len()).flat_map(from).collect())
    }

    /// Each module gets a stage of its own, and so does the software between two of them.
    fn planned(&self, chosen: &[Offer], threads: Option<usize>) -> Flow {
        let (mut flow, mut stage, mut before) = (self.calls.flow.clone(), 0, None);
        for (at, call) in flow.calls.iter_mut().enumerate() {
            let module = chosen.iter().position(|own| own.steps.contains(&at));
            call.run = module.map_or(call.run, |_| Placement::On(Engine::Fpga));
            // A stage also ends a chain, where two modules follow each other.
            if self.roles[at] == Role::Pure && !call.reads.is_empty() && !call.writes.is_empty() {
                stage += usize::from(before.replace(module) != Some(module));
                call.stage = Some(stage);
            }
        }
        flow.frames_in_flight = threads.map(|threads| stages::frames_in_flight(threads + chosen.len()).min(64));
        flow
    }
}

/// The loops that the flow puts on the FPGA, or all of them if it has nothing else.
fn loops(synthesis: &Synthesis, flow: &Flow, board: &Board) -> Result<Vec<Subject>, String> {
    let takes_all = flow.calls.is_empty() && flow.loops.iter().all(|nest| nest.run != Placement::On(Engine::Fpga));
    let mut subjects = Vec::new();
    for nest in flow
        .loops
        .iter()
        .filter(|nest| nest.run == Placement::On(Engine::Fpga) || takes_all && nest.run == Placement::Auto)
    {
        let judged =
            concrete(&nest.lifted, &nest.sizes).and_then(|kernel| Ok((synthesis.verdict(&kernel, board)?, kernel)));
        match judged.map_err(|why| format!("the loop at {}: {why}", nest.at.escape_debug())) {
            Ok((verdict, kernel)) => {
                print(&verdict);
                subjects.push(data::subject(kernel.clone(), kernel, &|_| None)?);
            }
            Err(why) if takes_all => outboard_user_io::complain(&why),
            Err(why) => return Err(why),
        }
    }
    if takes_all && subjects.is_empty() {
        Err("it has no call and no loop that can go to hardware".into())
    } else {
        Ok(subjects)
    }
}

pub fn subjects(
    synthesis: &Synthesis,
    flow: Flow,
    customs: &[Custom],
    board: &Board,
    budget: Resources,
) -> Result<Vec<Subject>, String> {
    let mut subjects = loops(synthesis, &flow, board)?;
    if flow.calls.is_empty() {
        return Ok(subjects);
    }
    let catalogue = Catalogue::built_in();
    let role = |call: &outboard_flow::Call| {
        catalogue.entries.iter().find(|entry| entry.name == call.function).map_or(Role::Pure, |entry| entry.role)
    };
    let planner = Planner { calls: Calls::new(&flow), customs, board, roles: flow.calls.iter().map(role).collect() };
    let threads = planner.roles.contains(&Role::ReadsVideo).then(|| environment::threads(synthesis.setup.threads));
    let time = |at: usize| flow.calls[at].milliseconds / 1e3 * planner.share(at) * synthesis.slowdown;
    let in_software =
        |at: usize| Cost { is_serial: planner.roles[at] != Role::Pure, ..Cost::on_cores(nanos(time(at))) };
    let software: Vec<Offer> =
        (0..flow.calls.len()).map(|at| Offer::for_step(at, Engine::Cpu, in_software(at))).collect();
    let overlap = threads.map_or(Overlap::None, |threads| Overlap::Pipeline { threads });
    let (mut chosen, mut planned) = (planner.placed()?, flow.clone());
    if chosen.is_empty() && subjects.is_empty() {
        let offers = [software.clone(), planner.candidates()?].concat();
        let best = plan(&Problem { budget: budget.counts(), overlap, ..Problem::new(&offers) }).unwrap_or_default();
        chosen =
            best.chosen.into_iter().map(|at| offers[at].clone()).filter(|offer| offer.engine != Engine::Cpu).collect();
        planned = planner.planned(&chosen, threads);
    }
    let frame = |modules: &[Offer]| {
        let rest =
            software.iter().filter(|call| modules.iter().all(|module| !module.steps.contains(&call.steps.start)));
        seconds(
            rest.chain(modules).fold(Load::default(), |load, offer| load.with(offer.engine, offer.cost)).nanos(overlap),
        )
    };
    for Offer { steps: calls, cost, resources: [luts, _, dsps, block_rams], .. } in &chosen {
        let names: Vec<String> =
            flow.calls[calls.clone()].iter().map(|call| call.function.escape_debug().to_string()).collect();
        let before = duration(calls.clone().map(time).sum());
        print(&format!(
            "Calls {} to {} ({}): {} in hardware, {before} in software; about {luts} LUTs, {dsps} DSPs and {block_rams} block RAMs\n",
            calls.start + 1,
            calls.end,
            names.join(", "),
            duration(seconds(cost.nanos))
        ));
        subjects.push(planner.calls.subject(calls.clone(), &synthesis.file)?);
    }
    let (mixed, plain) = (frame(&chosen), frame(&[]));
    if chosen.is_empty() {
        print(&format!(
            "Off-loading calls does not pay within this budget: a frame takes {} in software. Set `run = \"fpga\"` on those that you want anyway.\n",
            duration(plain)
        ));
        return Ok(subjects);
    }
    let verdict = if mixed < plain { "" } else { " Off-loading does not pay." };
    print(&format!(
        "Predicted: {} a frame ({:.1} a second), against {} in software.{verdict}\n",
        duration(mixed),
        1.0 / mixed,
        duration(plain)
    ));
    if planned != flow {
        // It lies in another folder than the files that it names.
        let home = std::path::absolute(&synthesis.file).map_err(|why| why.to_string())?;
        for call in &mut planned.calls {
            call.kernel.iter_mut().for_each(|file| *file = home.with_file_name(&*file).to_string_lossy().into());
            call.samples.clear();
        }
        tools::write(&synthesis.output, PLANNED, planned.to_toml())?;
        outboard_user_io::complain(format!(
            "wrote {}, which `outboard run --flow` follows",
            synthesis.output.join(PLANNED).display()
        ));
    }
    Ok(subjects)
}
