//! From the proof's stores and values to a kernel and its guard.

mod build;
mod coverage;
mod dataflow;
mod emit;
mod guard;
mod leftovers;
mod matching;
mod regions;
mod reroll;
mod reskew;
mod subscripts;
mod usual;
mod webs;

use crate::prove::Prover;
use crate::prove::state::State;
use crate::prove::value::{Kind, Val};
use crate::stop::{Lifting, Stop};
use outboard_contract::Guard;
use outboard_control_flow::NodeId;
use outboard_ir::{Kernel, Statement, Value};
use outboard_isl::Set;
use outboard_reason::LiftReason;
use std::collections::BTreeSet;

/// Cells that a kernel delivers only because the code after it may read them.
const MAX_RESULTS: usize = 24;

/// A place, and a rank among the stores at that place.
type Order = (usize, usize);

/// A statement that reads memory and stores at one instant. Until the kernel is written, an access to a region
/// has one subscript, its offset in bytes, and an access to a temporary has none.
#[derive(Clone)]
struct Line {
    /// The scopes around it, outermost first.
    path: Vec<usize>,
    order: Order,
    domain: Set,
    statement: Statement,
}

impl Prover<'_> {
    /// A loop-carried value before the loop, and at the end of its body.
    fn phi_inputs(&mut self, phi: Val) -> Option<(Val, Option<Val>)> {
        let (Kind::Phi { scope, offset }, size) = (&self.values[phi].kind, self.values[phi].size) else { return None };
        let (scope, offset) = (&self.scopes[*scope], *offset);
        let latch = scope.latch.as_ref().map(|latch| latch.read(&mut self.values, offset, size));
        Some((scope.entry.read(&mut self.values, offset, size), latch))
    }

    fn sources(&mut self, value: Val) -> Vec<Val> {
        match self.phi_inputs(value) {
            Some((initial, latch)) => [initial].into_iter().chain(latch).collect(),
            None => self.values.operands(value),
        }
    }

    /// Everything that `roots` are computed from, across iterations too.
    fn reachable(&mut self, mut roots: Vec<Val>) -> BTreeSet<Val> {
        let mut seen = BTreeSet::new();
        while let Some(value) = roots.pop() {
            if seen.insert(value) {
                roots.extend(self.sources(value));
            }
        }
        seen
    }

    fn path_of(&self, scope: usize) -> Vec<usize> {
        let outwards = std::iter::successors(Some(scope), |scope| Some(self.scopes[*scope].parent));
        let mut path: Vec<usize> = outwards.take_while(|scope| *scope != 0).collect();
        path.reverse();
        path
    }
}

pub struct Recovered {
    pub kernel: Kernel,
    pub guard: Guard,
    /// Whether the kernel is the nest only while no two different NaNs meet.
    pub swaps_operands: bool,
}

pub fn recover(prover: &mut Prover, nest: usize, exits: &[(NodeId, State)]) -> Lifting<Recovered> {
    prover.check_tables()?;
    let mut results = Vec::new();
    let (regions, mut flow, margin) = loop {
        let regions = regions::Regions::find(prover, &results)?;
        if let Some(usual) = Some(usual::branches(prover, &regions)).filter(|usual| !usual.is_empty()) {
            return Err(Stop::BiasedBranches(usual));
        }
        let flow = dataflow::solve(prover, &regions, &results)?;
        let is_read_only = |array: usize| regions.list.get(array).is_some_and(|region| !region.written);
        let escapes_are_early =
            flow.lines.iter().map(|line| &line.statement).filter(|own| own.is_check()).all(|check| {
                check.loads().all(|load| is_read_only(load.array))
                    && !check.nodes.iter().any(|node| matches!(node.value, Value::Gather | Value::Call(_)))
            });
        match leftovers::margin(prover, nest, exits, &flow.temps, escapes_are_early)? {
            Ok(margin) => break (regions, flow, margin),
            Err(more) if results.len() < MAX_RESULTS && more.iter().any(|value| !results.contains(value)) => {
                results.extend(more)
            }
            Err(_) => {
                return Err(LiftReason::LastValuesUnknown.into());
            }
        }
    };
    if flow.lines.iter().all(|line| line.statement.is_check()) {
        return Err(LiftReason::StoresNothing.into());
    }
    let unmatched = coverage::unmatched(prover, &regions, &flow.lines);
    reroll::reroll(prover, &mut flow)?;
    let lanes = reroll::reroll_outermost(prover, &mut flow)?;
    reskew::reskew(&mut flow.lines, 1);
    let iterations = prover.scopes[nest].last.clone() - margin.iterations;
    let draft = emit::emit(prover, &regions, &flow, &iterations, lanes)?;
    let loaded = regions.loaded_places(prover);
    let is_covered = unmatched.iter().all(|touch| coverage::is_within_arrays(prover, &regions, &draft, touch));
    let (kernel, mut guard) = guard::finish(prover, nest, draft, &margin, &loaded)?;
    guard.skips_accesses |= flow.skips_gathers || !is_covered;
    let swaps = flow.swaps;
    let scalars = kernel.scalars.iter().enumerate();
    let numbers = scalars.filter(|(at, scalar)| scalar.ty.is_float() && (swaps.of_data || swaps.scalars.contains(at)));
    guard.numbers = numbers.map(|(at, scalar)| (at, scalar.ty)).collect();
    Ok(Recovered { kernel, guard, swaps_operands: swaps.of_data })
}
