//! Makes sure that the registers and slots which a kernel leaves stale do not matter.
//!
//! The original runs the last iterations itself, which refreshes most scratch values. The kernel delivers the rest,
//! except registers that are dead. Memory is never taken to be dead while it is on the stack.

use super::homes::Temp;
use crate::proof::{Edge, PhiInputs, Proof};
use crate::stop::Lifting;
use crate::symbolic::loops::{Class, LoopExit};
use crate::symbolic::state::{Bytes, FRAME, RED_ZONE, State, cell_at};
use crate::symbolic::value::{Kind, Val};
use crate::symbolic::vars::{COUNTERS, DIMS};
use crate::x86::register_at;
use iced_x86::Mnemonic;
use outboard_contract::{Cell, registers};
use outboard_control_flow::register_is_live;
use outboard_ir::{Cond, Index, Op};
use outboard_isl::Set;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Margins to try, each with whether the guard may look at data. They are a judgement: the cheapest come first, and the
/// later ones double, so that few are tried.
const MARGINS: [(i64, bool); 9] =
    [(0, false), (1, false), (2, false), (0, true), (1, true), (4, false), (8, false), (16, false), (33, false)];

/// The whole iterations that are left to the original.
#[derive(Default)]
pub struct Margin {
    pub iterations: i64,
    /// Whether the guard checks some of their data.
    pub looks_ahead: bool,
    /// Whether the escapes must be checked for one more iteration than a launch runs.
    pub checks_ahead: bool,
    /// The bytes of the frame that a launch leaves for them to refresh, by their offsets in the state.
    pub stale_slots: Vec<i64>,
}

/// For each byte of state, the parameters for which it is stale at the top of an iteration.
type Stale = BTreeMap<i64, Set>;

struct Taint<'r, 'a> {
    proof: &'r mut Proof<'a>,
    nest: usize,
    stale: &'r Stale,
    /// Whether the guard may check conditions on data.
    looks_ahead: bool,
    known: HashMap<Val, Option<Set>>,
    /// The stale cells that were met.
    met: BTreeSet<Val>,
}

fn either(a: Option<Set>, b: Option<Set>) -> Option<Set> {
    match (a, b) {
        (Some(a), Some(b)) => Some(if a.is_plainly(&b) { a } else { a.union(&b).coalesce() }),
        (a, b) => a.or(b),
    }
}

/// A cell whose value may come from a stale one.
struct Tainted {
    cell: Bytes,
    /// The parameters for which it may.
    set: Set,
    value: Val,
}

impl<'r, 'a> Taint<'r, 'a> {
    fn new(proof: &'r mut Proof<'a>, nest: usize, stale: &'r Stale, looks_ahead: bool) -> Self {
        Taint { proof, nest, stale, looks_ahead, known: HashMap::new(), met: BTreeSet::new() }
    }

    /// The iterations in which `value` may come from a stale cell.
    fn of(&mut self, value: Val) -> Option<Set> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let node = self.proof.values[value].clone();
        let tainted = match node.kind {
            Kind::Phi { scope, offset } if scope == self.nest => {
                let bytes = self.stale.range(offset..offset + node.size as i64);
                let tainted = bytes.fold(None, |all, (_, set)| either(all, Some(set.clone())));
                self.met.extend(tainted.is_some().then_some(value));
                tainted
            }
            Kind::Phi { scope, .. } => self.of_inner_phi(value, scope),
            Kind::Choice(cond, yes, no) => {
                either(self.of(yes).map(|set| set.and(&cond)), self.of(no).map(|set| set.and(&cond.negated())))
            }
            Kind::Op { op: Op::Select, args, .. }
                if self.looks_ahead && !self.proof.hints.whole_ranges && self.of(args[0]).is_none() =>
            {
                match [args[1], args[2]].map(|arm| self.of(arm)) {
                    [None, Some(set)] => Some(self.except_one_instance(set, args[0], true)),
                    [Some(set), None] => Some(self.except_one_instance(set, args[0], false)),
                    [yes, no] => either(yes, no),
                }
            }
            Kind::Exit(exit, inner) => self.of(inner).map(|set| {
                let LoopExit { scope, taken } = &self.proof.loops.exits[exit];
                set.intersect(taken).exists(self.proof.loops.scopes[*scope].counter()..DIMS)
            }),
            _ => self.proof.values.operands(value).into_iter().fold(None, |all, operand| either(all, self.of(operand))),
        };
        let tainted = tainted.filter(|set| !set.is_empty());
        self.known.insert(value, tainted.clone());
        tainted
    }

    /// A register that is written only under a condition on data is refreshed if the guard sees the condition hold
    /// somewhere in the iterations that the original will run.
    fn except_one_instance(&mut self, tainted: Set, truth: Val, fresh_when: bool) -> Set {
        let place = self.proof.loops.places[self.proof.values[truth].place].clone();
        let (depth, last) =
            (self.proof.loops.scopes[place.scope].depth, self.proof.loops.scopes[self.nest].last.clone());
        for (back, early) in (0..2).flat_map(|back| (0..4).map(move |early| (back, early))) {
            let inner = (1..depth).map(|level| Index::from(if level + 1 == depth { early } else { 0 }));
            let counters: Vec<Index> = [last.clone() - back].into_iter().chain(inner).collect();
            let instance = place
                .domain
                .and(&Cond::all(counters.iter().zip(COUNTERS..).map(|(at, var)| Index::var(var).equals(at.clone()))));
            if self.proof.facts.is_possible(&instance)
                && self.proof.invariants().specialise_at(truth, &counters, fresh_when)
            {
                return tainted.subtract(&instance);
            }
        }
        tainted
    }

    fn of_inner_phi(&mut self, phi: Val, scope: usize) -> Option<Set> {
        let PhiInputs { initial, latch } = self.proof.phi_inputs(phi)?;
        let counter = self.proof.loops.scopes[scope].counter();
        let first = self.of(initial).map(|set| set.and(&Index::var(counter).equals(0)));
        // At worst, a value that goes round the loop is tainted by all that enters the loop from outside.
        let before = self.proof.loops.scopes[scope].before;
        let (mut work, mut seen, mut others) = (Vec::from_iter(latch), BTreeSet::from([phi]), None);
        while let Some(value) = work.pop() {
            match seen.insert(value) {
                true if self.proof.values[value].place <= before => others = either(others, self.of(value)),
                true => work.extend(self.proof.sources(value)),
                false => {}
            }
        }
        let worst = either(others.clone(), self.of(initial))?;
        self.known.insert(phi, Some(worst.clone()));
        let Some(passed_on) = latch.and_then(|latch| self.of(latch)) else { return first };
        let (own, spare) = (Index::var(counter), Index::var(DIMS - 1));
        if others.is_some() {
            return either(first, Some(passed_on.replace(counter, &(own.clone() - 1)).and(&own.at_least(1))));
        }
        // Nothing else is tainted, so one fresh value ends it for all later iterations.
        let fresh = self.proof.loops.scopes[scope].latch.as_ref()?.domain.subtract(&passed_on).replace(counter, &spare);
        Some(worst.subtract(&fresh.and(&own.at_least(spare + 1)).exists(DIMS - 1..DIMS)).coalesce())
    }

    /// The cells of `state` that are tainted in outer iteration `iteration`, by parameters.
    fn after(&mut self, state: &State, cells: &[Bytes], iteration: &Index) -> Vec<Tainted> {
        let now = state
            .domain
            .and(&Index::var(COUNTERS).equals(iteration.clone()))
            .intersect(&self.proof.facts.assumed.context);
        let mut tainted = Vec::new();
        for &cell in cells {
            let value = state.read(&mut self.proof.values, cell.offset, cell.size);
            let set = self.of(value).map(|set| set.intersect(&now).exists(COUNTERS..DIMS).coalesce());
            tainted.extend(set.filter(|set| !set.is_empty()).map(|set| Tainted { cell, set, value }));
        }
        tainted
    }
}

/// If so, the nest's function keeps nothing below its stack pointer.
fn makes_calls(proof: &Proof) -> bool {
    proof.code.graph.nodes.iter().any(|node| !node.callers.is_empty())
        || proof.code.nest.iter().any(|id| proof.code.graph.nodes[*id].instruction.mnemonic() == Mnemonic::Call)
}

/// How far the stack pointer has moved since the site.
fn stack_movement(proof: &mut Proof, nest: usize, state: &State) -> Option<i64> {
    let [at_site, now] = [&proof.loops.scopes[nest].entry.clone(), state].map(|state| {
        let pointer = state.read(&mut proof.values, registers::RSP as i64, 8);
        proof.affine().index_of(pointer, &state.domain).ok().flatten()
    });
    (now? - at_site?).as_constant()
}

/// Whether the original could see a cell, once it has left the proved paths at `exit`.
fn is_live(proof: &mut Proof, nest: usize, exit: &Edge, Bytes { offset: start, size }: Bytes) -> bool {
    let node = &proof.code.graph.nodes[exit.to];
    match cell_at(start) {
        Cell::Register(offset) => (offset..offset + size)
            .step_by(4)
            .map(register_at)
            .any(|(register, byte)| register_is_live(proof.code.modules, &node.location(), register, byte)),
        Cell::Frame(offset) => {
            let below = if node.callers.is_empty() && makes_calls(proof) { 0 } else { RED_ZONE };
            stack_movement(proof, nest, &exit.state).is_none_or(|moved| offset + size as i64 > moved - below)
        }
    }
}

/// The original may take a rare branch in the very iteration after a launch. Gives the stale cells that it could see.
fn seen_on(paths: Vec<Edge>, proof: &mut Proof, nest: usize, stale: &Stale, cells: &[Bytes]) -> Vec<Val> {
    let mut culprits = BTreeSet::new();
    for path in paths {
        let mut cells = [cells, &path.state.changes(&proof.loops.scopes[nest].entry)].concat();
        cells.sort_unstable();
        cells.dedup();
        for Bytes { offset, size } in cells {
            let value = path.state.read(&mut proof.values, offset, size);
            let mut taint = Taint::new(proof, nest, stale, false);
            let (tainted, met) = (taint.of(value), taint.met);
            if tainted.is_some_and(|set| !set.intersect(&path.state.domain).is_empty())
                && is_live(proof, nest, &path, Bytes { offset, size })
            {
                culprits.extend(met);
            }
        }
    }
    culprits.into_iter().collect()
}

/// How many whole iterations to leave to the original, or else the cells that the kernel must deliver.
pub fn margin(
    proof: &mut Proof,
    nest: usize,
    exits: &[Edge],
    temps: &[Temp],
    escapes_are_early: bool,
) -> Lifting<Result<Margin, Vec<Val>>> {
    let scope = proof.loops.scopes[nest].clone();
    let Some(latch) = &scope.latch else { return Ok(Ok(Margin::default())) };
    let delivered =
        |byte: &i64| temps.iter().any(|temp| temp.cell.is_some_and(|at| (at..at + temp.size as i64).contains(byte)));
    let carried = scope.variables.iter().filter(|(_, variable)| variable.class == Class::Carried);
    let mut cells: Vec<Bytes> =
        carried.map(|(offset, variable)| Bytes { offset: *offset, size: variable.size }).collect();
    let everywhere = Set::new(DIMS, &Cond::TRUE);
    let lowest = if makes_calls(proof) { 0 } else { -RED_ZONE };
    let is_stale = |byte: &i64| !delivered(byte) && !matches!(cell_at(*byte), Cell::Frame(offset) if offset < lowest);
    let all: Stale = cells
        .iter()
        .copied()
        .flat_map(Bytes::offsets)
        .filter(is_stale)
        .map(|byte| (byte, everywhere.clone()))
        .collect();
    // A signal's handler may jump back into the function from any iteration.
    if proof.code.modules.get(0).may_be_reentered(proof.code.graph.nodes[0].instruction.ip()) {
        let slots =
            cells.iter().filter(|cell| cell.offset > FRAME / 2 && cell.offsets().any(|byte| all.contains_key(&byte)));
        let top = scope.before + 1;
        let phi = |&Bytes { offset, size }: &Bytes| {
            proof.values.at(top, |values| values.make(size, Kind::Phi { scope: nest, offset }))
        };
        let slots: Vec<Val> = slots.map(phi).collect();
        if !slots.is_empty() {
            return Ok(Err(slots));
        }
    }
    let mut seen = seen_on(proof.trace.branches.rare_paths.clone(), proof, nest, &all, &cells);
    // If the iteration after a launch is known to take no rare branch, it refreshes most cells first.
    let checks_ahead = !seen.is_empty() && escapes_are_early;
    if checks_ahead {
        let mut taint = Taint::new(proof, nest, &all, false);
        let is_kept = |cell: &Bytes| {
            let value = latch.read(&mut taint.proof.values, cell.offset, cell.size);
            taint.of(value).is_some_and(|set| !set.intersect(&latch.domain).is_empty())
        };
        let kept: Stale = cells
            .iter()
            .copied()
            .filter(is_kept)
            .flat_map(Bytes::offsets)
            .map(|byte| (byte, everywhere.clone()))
            .collect();
        seen = seen_on(proof.trace.branches.rare_paths.clone(), proof, nest, &kept, &cells);
    }
    seen.extend(seen_on(proof.trace.branches.polls.clone(), proof, nest, &all, &cells));
    if !seen.is_empty() {
        return Ok(Err(seen));
    }
    cells.extend(exits.iter().flat_map(|exit| exit.state.changes(&scope.entry)));
    cells.sort_unstable();
    cells.dedup();
    let mut live = HashMap::new();
    let mut culprits = Vec::new();
    for (margin, looks_ahead) in MARGINS {
        let checks = proof.facts.assumed.checks.len();
        let mut stale = all.clone();
        for back in (1..=margin).rev() {
            let mut taint = Taint::new(proof, nest, &stale, looks_ahead);
            let mut next = Stale::new();
            for Tainted { cell, set, .. } in taint.after(latch, &cells, &(scope.last.clone() - back)) {
                for byte in cell.offsets() {
                    let merged = either(next.remove(&byte), Some(set.clone()));
                    next.extend(merged.map(|set| (byte, set)));
                }
            }
            stale = next;
        }
        let mut harmful = Vec::new();
        for exit in exits {
            let mut taint = Taint::new(proof, nest, &stale, looks_ahead);
            for Tainted { cell, set, value } in taint.after(&exit.state, &cells, &scope.last) {
                if *live.entry((exit.to, cell)).or_insert_with(|| is_live(proof, nest, exit, cell)) {
                    harmful.push((set, value));
                }
            }
        }
        let (possible, remote): (Vec<_>, Vec<_>) =
            harmful.into_iter().partition(|(set, _)| proof.facts.is_possible(set));
        if possible.is_empty() {
            remote.iter().try_for_each(|(set, _)| proof.facts.rule_out(set).map(drop))?;
            let stale_slots = all.range(FRAME / 2..).map(|(byte, _)| *byte).collect();
            return Ok(Ok(Margin { iterations: margin, looks_ahead, checks_ahead, stale_slots }));
        }
        let mut taint = Taint::new(proof, nest, &stale, looks_ahead);
        possible.iter().for_each(|(_, value)| drop(taint.of(*value)));
        culprits = taint.met.into_iter().collect();
        proof.facts.assumed.checks.truncate(checks);
        if proof.facts.is_possible(&everywhere.and(&scope.last.clone().at_most(4 * margin))) {
            break;
        }
    }
    Ok(Err(culprits))
}
