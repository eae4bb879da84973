//! Gathers what the proof assumed into a guard, and gives the kernel its own variables.

use super::emit::Draft;
use super::leftovers::Margin;
use crate::affine::tables;
use crate::proof::Proof;
use crate::stop::Lifting;
use crate::symbolic::loops::steps_of;
use crate::symbolic::state::FRAME;
use crate::symbolic::vars::{COUNT, COUNTERS, DIMS};
use outboard_contract::vars::{INPUTS, PARAMS};
use outboard_contract::{Binding, Cell, Guard, Source, Work};
use outboard_ir::{Cond, Index, Kernel, Value};
use outboard_isl::Set;
use std::cell::RefCell;
use std::collections::BTreeSet;

/// No launch has more iterations. A looser bound says nothing, and its constant may be too large for a kernel's text.
const MAX_COUNT: i64 = 1 << 48;

/// `loaded` has the places of the loads that the kernel makes.
pub fn finish(
    proof: &mut Proof,
    nest: usize,
    draft: Draft,
    margin: &Margin,
    loaded: &BTreeSet<usize>,
    skips_accesses: bool,
) -> Lifting<(Kernel, Guard)> {
    let tables = tables::for_guard(&proof.facts, &proof.trace.indices)?;
    let (kernel, sizes) = with_own_variables(draft.kernel);
    let (facts, trace) = (&proof.facts, &proof.trace);
    let input_slots = facts.inputs.iter().filter_map(|input| match input.source {
        Source::Cell(Cell::Frame(offset)) => Some(FRAME + offset..FRAME + offset + input.ty.bytes() as i64),
        _ => None,
    });
    let frame_reads: BTreeSet<i64> = input_slots.flatten().chain(trace.memory.frame_reads.iter().copied()).collect();
    let mut guard = Guard {
        inputs: facts.inputs.clone(),
        params: facts.assumed.params.clone(),
        // The context comes first: it keeps the parameters small enough for the other conditions to be exact.
        conditions: [vec![facts.assumed.context.to_cond()], facts.assumed.conditions.clone()].concat(),
        checks: facts.assumed.checks.clone(),
        numbers: Vec::new(),
        tables,
        iterations: proof.loops.scopes[nest].last.clone() - margin.iterations,
        left_to_original: margin.iterations as u64 + u64::from(loads_in_last_iteration(proof, nest)),
        foresees: margin.looks_ahead,
        skips_accesses,
        period: proof.hints.period as u64,
        checks_ahead: margin.checks_ahead,
        steps: steps_of(&proof.loops.scopes[nest].variables),
        frame_reads: frame_spans(frame_reads.difference(&trace.memory.frame_writes)),
        frame_writes: frame_spans(&trace.memory.frame_writes),
        stale_slots: frame_spans(&margin.stale_slots),
        sizes,
        scalars: draft.scalars,
        arrays: kernel.arrays.iter().cloned().zip(draft.bindings).collect(),
        speculative: draft.speculative,
        gathers: kernel.has(&Value::Gather),
        functions: draft.functions,
        modules: proof.trace.modules.bases.values().map(|base| (base.clone(), Vec::new())).collect(),
        work: Work::of(&kernel),
    };
    let taken_as_fixed = trace.indices.input_loads.iter().filter(|load| !loaded.contains(&load.place));
    drop_unused_inputs(&mut guard, taken_as_fixed.map(|load| INPUTS + load.input).collect());
    Ok((kernel, guard))
}

/// Ascending offsets in the state, as offsets from the stack pointer with lengths.
fn frame_spans<'a>(bytes: impl IntoIterator<Item = &'a i64>) -> Vec<(i64, i64)> {
    let offsets: Vec<i64> = bytes.into_iter().map(|byte| byte - FRAME).collect();
    offsets.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.len() as i64)).collect()
}

/// Where the site is at the loop's test, the last iteration runs only that.
fn loads_in_last_iteration(proof: &Proof, nest: usize) -> bool {
    let is_last = Index::var(COUNTERS).equals(proof.loops.scopes[nest].last.clone());
    let last = proof.facts.assumed.context.and(&is_last);
    let mut places = proof.trace.memory.array_loads.iter().map(|load| &proof.loops.places[proof.values[*load].place]);
    places.any(|place| !place.domain.intersect(&last).is_empty())
}

/// Keeps the parameters that the kernel uses as its sizes, and gives those in terms of the guard's variables.
fn with_own_variables(mut kernel: Kernel) -> (Kernel, Vec<Index>) {
    let requires = Set::new(DIMS, &std::mem::replace(&mut kernel.requires, Cond::TRUE));
    let used = RefCell::new(BTreeSet::new());
    kernel.substitute(&|var| {
        used.borrow_mut().insert(var);
        Index::var(var)
    });
    let used: Vec<usize> = used.into_inner().into_iter().filter(|var| *var < PARAMS).collect();
    let unused = (0..PARAMS).filter(|var| !used.contains(var));
    let reachable = Set::new(DIMS, &Index::var(COUNT).at_most(MAX_COUNT));
    kernel.requires = unused.fold(requires, |set, var| set.exists(var..var + 1)).gist(&reachable).coalesce().to_cond();
    kernel.substitute(&|var| {
        Index::var(used.iter().position(|size| *size == var).unwrap_or(used.len() + (var + 1).saturating_sub(COUNTERS)))
    });
    kernel.sizes = (0..used.len()).map(|n| format!("p{n}")).chain(["count".into()]).collect();
    (kernel, used.into_iter().map(Index::var).collect())
}

/// Applies `change` to the variables everywhere but in the inputs' own addresses.
fn substitute(guard: &mut Guard, change: &dyn Fn(usize) -> usize) {
    let value = |var| Index::var(change(var));
    let addresses = guard
        .arrays
        .iter_mut()
        .filter_map(|(_, binding)| if let Binding::Address(address) = binding { Some(address) } else { None });
    let tables = guard.tables.iter_mut().flat_map(|table| [&mut table.address, &mut table.origin]);
    let lists = [&mut guard.params, &mut guard.scalars, &mut guard.functions].into_iter().flatten();
    let bases = guard.modules.iter_mut().map(|(base, _)| base);
    addresses.chain(tables).chain(lists).chain(bases).for_each(|index| *index = index.substitute(&value));
    guard.conditions.iter_mut().for_each(|cond| *cond = cond.substitute(&value));
    for node in guard.checks.iter_mut().flat_map(|check| &mut check.nodes) {
        if let Value::Scalar(input) = &mut node.value {
            *input = change(INPUTS + *input) - INPUTS;
        }
    }
}

/// Loose passes read many cells that turn out to be data. Those that are `kept` must only stay apart from the stores.
fn drop_unused_inputs(guard: &mut Guard, kept: BTreeSet<usize>) {
    let used = RefCell::new(kept);
    let mark = |var: usize| {
        used.borrow_mut().insert(var);
        var
    };
    substitute(guard, &mark);
    for (n, input) in guard.inputs.iter().enumerate().rev() {
        let is_used = used.borrow().contains(&(INPUTS + n));
        if let (Source::Memory(address), true) = (&input.source, is_used) {
            address.any_var(&|var| mark(var) == usize::MAX);
        }
    }
    let used: Vec<usize> = used.into_inner().into_iter().filter(|var| *var >= INPUTS).collect();
    let renumber = |var: usize| used.binary_search(&var).map_or(var, |n| INPUTS + n);
    substitute(guard, &renumber);
    guard.inputs = used.iter().map(|var| guard.inputs[var - INPUTS].clone()).collect();
    for input in &mut guard.inputs {
        if let Source::Memory(address) = &mut input.source {
            *address = address.substitute(&|var| Index::var(renumber(var)));
        }
    }
}
