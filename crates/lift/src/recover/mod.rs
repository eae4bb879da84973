//! From the proof's stores and values to a kernel and its guard.
//!
//! `regions` groups the accesses into arrays, and `dataflow` makes statements of them. `leftovers` may ask for more
//! results, and so for both again. Then `reroll` and `reskew` tidy the loops, `emit` writes the kernel, and `guard`
//! what it assumes.

mod build;
mod cluster;
mod coverage;
mod dataflow;
mod emit;
mod guard;
mod homes;
mod leftovers;
mod line;
mod matching;
mod regions;
mod reroll;
mod reskew;
mod subscripts;
mod usual;
mod webs;

use crate::affine::tables;
use crate::proof::Proof;
use crate::prove::ProvedNest;
use crate::stop::{Lifting, Stop};
use outboard_contract::Guard;
use outboard_ir::{Kernel, Value};
use outboard_reason::LiftReason;

/// The most cells that a kernel delivers only because the code after it may read them. A judgement: each is a store
/// that all iterations share.
const MAX_RESULTS: usize = 24;

pub struct Recovered {
    pub kernel: Kernel,
    pub guard: Guard,
    /// Whether the kernel is the nest only while no two different NaNs meet.
    pub swaps_operands: bool,
}

pub fn recover(proof: &mut Proof, proved: &ProvedNest) -> Lifting<Recovered> {
    let (nest, exits) = (proved.scope, &proved.exits);
    tables::check(&mut proof.facts, proof.hints, &proof.trace.indices)?;
    let mut results = Vec::new();
    let (regions, mut flow, margin) = loop {
        let regions = regions::Regions::find(proof, &results)?;
        if let Some(usual) = Some(usual::branches(proof, &regions)).filter(|usual| !usual.is_empty()) {
            return Err(Stop::BiasedBranches(usual));
        }
        let flow = dataflow::solve(proof, &regions, &results)?;
        let is_read_only = |array: usize| regions.list.get(array).is_some_and(|region| !region.written);
        let escapes_are_early =
            flow.lines.iter().map(|line| &line.statement).filter(|own| own.is_check()).all(|check| {
                check.loads().all(|load| is_read_only(load.array))
                    && !check.nodes.iter().any(|node| matches!(node.value, Value::Gather | Value::Call(_)))
            });
        match leftovers::margin(proof, nest, exits, &flow.temps, escapes_are_early)? {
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
    let unmatched = coverage::unmatched(proof, &regions, &flow.lines);
    reroll::reroll(proof, &mut flow)?;
    let lanes = reroll::reroll_outermost(proof, &mut flow)?;
    reskew::reskew(&mut flow.lines, 1);
    let iterations = proof.loops.scopes[nest].last.clone() - margin.iterations;
    let draft = emit::emit(proof, &regions, &flow, &iterations, lanes)?;
    let loaded = regions.loaded_places(proof);
    let is_covered = unmatched.iter().all(|touch| coverage::is_within_arrays(proof, &regions, &draft, touch));
    let skips_accesses = !is_covered || flow.skips_gathers || coverage::has_stray_load(proof, &regions, &loaded);
    let (kernel, mut guard) = guard::finish(proof, nest, draft, &margin, &loaded, skips_accesses)?;
    let swaps = flow.swaps;
    let scalars = kernel.scalars.iter().enumerate();
    let numbers = scalars.filter(|(at, scalar)| scalar.ty.is_float() && (swaps.of_data || swaps.scalars.contains(at)));
    guard.numbers = numbers.map(|(at, scalar)| (at, scalar.ty)).collect();
    Ok(Recovered { kernel, guard, swaps_operands: swaps.of_data })
}
