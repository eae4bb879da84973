//! Makes sure that the registers and slots which a kernel leaves stale do not matter.
//!
//! The original runs the last iterations itself, which refreshes most scratch values. The kernel delivers the rest,
//! except registers that are dead. Memory is never taken to be dead while it is on the stack.

use super::dataflow::Temp;
use crate::prove::state::{FRAME, RED_ZONE, State, cell_at};
use crate::prove::value::{Kind, Val};
use crate::prove::{COUNTERS, Class, DIMS, Prover};
use crate::stop::Lifting;
use crate::x86::register_at;
use iced_x86::Mnemonic;
use outboard_contract::{Cell, registers};
use outboard_control_flow::{NodeId, register_is_live};
use outboard_ir::{Cond, Index, Op};
use outboard_isl::Set;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Margins to try, each with whether the guard may look at data.
const MARGINS: [(i64, bool); 9] =
    [(0, false), (1, false), (2, false), (0, true), (1, true), (4, false), (8, false), (16, false), (33, false)];

/// The whole iterations that are left to the original.
#[derive(Default)]
pub struct Margin {
    pub iterations: i64,
    /// Whether the guard checks some of their data.
    pub looks_ahead: bool,
    /// The bytes of the frame that a launch leaves for them to refresh, by their offsets in the state.
    pub stale_slots: Vec<i64>,
}

/// For each byte of state, the parameters for which it is stale at the top of an iteration.
type Stale = BTreeMap<i64, Set>;

struct Taint<'r, 'a> {
    prover: &'r mut Prover<'a>,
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

impl Taint<'_, '_> {
    /// The iterations in which `value` may come from a stale cell.
    fn of(&mut self, value: Val) -> Option<Set> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let node = self.prover.values[value].clone();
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
                if self.looks_ahead && !self.prover.hints.whole_ranges && self.of(args[0]).is_none() =>
            {
                match [args[1], args[2]].map(|arm| self.of(arm)) {
                    [None, Some(set)] => Some(self.except_one_instance(set, args[0], true)),
                    [Some(set), None] => Some(self.except_one_instance(set, args[0], false)),
                    [yes, no] => either(yes, no),
                }
            }
            Kind::Exit(exit, inner) => self.of(inner).map(|set| {
                let (scope, taken) = &self.prover.exits[exit];
                set.intersect(taken).exists(self.prover.scopes[*scope].counter()..DIMS)
            }),
            _ => {
                self.prover.values.operands(value).into_iter().fold(None, |all, operand| either(all, self.of(operand)))
            }
        };
        let tainted = tainted.filter(|set| !set.is_empty());
        self.known.insert(value, tainted.clone());
        tainted
    }

    /// A register that is written only under a condition on data is refreshed if the guard sees the condition hold
    /// somewhere in the iterations that the original will run.
    fn except_one_instance(&mut self, tainted: Set, truth: Val, fresh_when: bool) -> Set {
        let place = self.prover.places[self.prover.values[truth].place].clone();
        let (depth, last) = (self.prover.scopes[place.scope].depth, self.prover.scopes[self.nest].last.clone());
        for (back, early) in (0..2).flat_map(|back| (0..4).map(move |early| (back, early))) {
            let inner = (1..depth).map(|level| Index::from(if level + 1 == depth { early } else { 0 }));
            let counters: Vec<Index> = [last.clone() - back].into_iter().chain(inner).collect();
            let instance = place
                .domain
                .and(&Cond::all(counters.iter().zip(COUNTERS..).map(|(at, var)| Index::var(var).equals(at.clone()))));
            if self.prover.facts.is_possible(&instance) && self.prover.specialise_at(truth, &counters, fresh_when) {
                return tainted.subtract(&instance);
            }
        }
        tainted
    }

    fn of_inner_phi(&mut self, phi: Val, scope: usize) -> Option<Set> {
        let (initial, latch) = self.prover.phi_inputs(phi)?;
        let counter = self.prover.scopes[scope].counter();
        let first = self.of(initial).map(|set| set.and(&Index::var(counter).equals(0)));
        // At worst, a value that goes round the loop is tainted by all that enters the loop from outside.
        let before = self.prover.scopes[scope].before;
        let (mut work, mut seen, mut others) = (Vec::from_iter(latch), BTreeSet::from([phi]), None);
        while let Some(value) = work.pop() {
            match seen.insert(value) {
                true if self.prover.values[value].place <= before => others = either(others, self.of(value)),
                true => work.extend(self.prover.sources(value)),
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
        let fresh = self.prover.scopes[scope].latch.as_ref()?.domain.subtract(&passed_on).replace(counter, &spare);
        Some(worst.subtract(&fresh.and(&own.at_least(spare + 1)).exists(DIMS - 1..DIMS)).coalesce())
    }

    /// The cells of `state` that are tainted in outer iteration `iteration`, by parameters.
    fn after(&mut self, state: &State, cells: &[(i64, usize)], iteration: &Index) -> Vec<((i64, usize), Set, Val)> {
        let now = state
            .domain
            .and(&Index::var(COUNTERS).equals(iteration.clone()))
            .intersect(&self.prover.facts.assumed.context);
        let mut tainted = Vec::new();
        for &(offset, size) in cells {
            let value = state.read(&mut self.prover.values, offset, size);
            let set = self.of(value).map(|set| set.intersect(&now).exists(COUNTERS..DIMS).coalesce());
            tainted.extend(set.filter(|set| !set.is_empty()).map(|set| ((offset, size), set, value)));
        }
        tainted
    }
}

/// If so, the nest's function keeps nothing below its stack pointer.
fn makes_calls(prover: &Prover) -> bool {
    prover.graph.nodes.iter().any(|node| !node.callers.is_empty())
        || prover.nest.iter().any(|id| prover.graph.nodes[*id].instruction.mnemonic() == Mnemonic::Call)
}

/// How far the stack pointer has moved since the site.
fn stack_movement(prover: &mut Prover, nest: usize, state: &State) -> Option<i64> {
    let [at_site, now] = [&prover.scopes[nest].entry.clone(), state].map(|state| {
        let pointer = state.read(&mut prover.values, registers::RSP as i64, 8);
        prover.index_of(pointer, &state.domain).ok().flatten()
    });
    (now? - at_site?).as_constant()
}

/// Whether the original could see a cell, once it has left the proved paths at `exit` in that state.
fn is_live(prover: &mut Prover, nest: usize, (exit, state): (NodeId, &State), (start, size): (i64, usize)) -> bool {
    let node = &prover.graph.nodes[exit];
    match cell_at(start) {
        Cell::Register(offset) => (offset..offset + size)
            .step_by(4)
            .map(register_at)
            .any(|(register, byte)| register_is_live(prover.modules, &node.location(), register, byte)),
        Cell::Frame(offset) => {
            let below = if node.callers.is_empty() && makes_calls(prover) { 0 } else { RED_ZONE };
            stack_movement(prover, nest, state).is_none_or(|moved| offset + size as i64 > moved - below)
        }
    }
}

/// The original may take a rare branch in the very iteration after a launch. Gives the stale cells that it could see.
fn seen_on(
    paths: Vec<(NodeId, State)>,
    prover: &mut Prover,
    nest: usize,
    stale: &Stale,
    cells: &[(i64, usize)],
) -> Vec<Val> {
    let mut culprits = BTreeSet::new();
    for (target, state) in paths {
        let mut cells = [cells, &state.changes(&prover.scopes[nest].entry)].concat();
        cells.sort_unstable();
        cells.dedup();
        for (offset, size) in cells {
            let value = state.read(&mut prover.values, offset, size);
            let mut taint =
                Taint { prover, nest, stale, looks_ahead: false, known: HashMap::new(), met: BTreeSet::new() };
            let (tainted, met) = (taint.of(value), taint.met);
            if tainted.is_some_and(|set| !set.intersect(&state.domain).is_empty())
                && is_live(prover, nest, (target, &state), (offset, size))
            {
                culprits.extend(met);
            }
        }
    }
    culprits.into_iter().collect()
}

/// How many whole iterations to leave to the original, or else the cells that the kernel must deliver.
pub fn margin(
    prover: &mut Prover,
    nest: usize,
    exits: &[(NodeId, State)],
    temps: &[Temp],
    escapes_are_early: bool,
) -> Lifting<Result<Margin, Vec<Val>>> {
    let scope = prover.scopes[nest].clone();
    let Some(latch) = &scope.latch else { return Ok(Ok(Margin::default())) };
    let delivered =
        |byte: &i64| temps.iter().any(|temp| temp.cell.is_some_and(|at| (at..at + temp.size as i64).contains(byte)));
    let carried = scope.classes.iter().filter(|(_, class)| class.1 == Class::Carried);
    let mut cells: Vec<(i64, usize)> = carried.map(|(offset, class)| (*offset, class.0)).collect();
    let everywhere = Set::new(DIMS, &Cond::TRUE);
    let bytes = |(offset, size): (i64, usize)| offset..offset + size as i64;
    let lowest = if makes_calls(prover) { 0 } else { -RED_ZONE };
    let is_stale = |byte: &i64| !delivered(byte) && !matches!(cell_at(*byte), Cell::Frame(offset) if offset < lowest);
    let all: Stale =
        cells.iter().copied().flat_map(bytes).filter(is_stale).map(|byte| (byte, everywhere.clone())).collect();
    // A signal's handler may jump back into the function from any iteration.
    if prover.modules.get(0).may_be_reentered(prover.graph.nodes[0].instruction.ip()) {
        let slots = cells.iter().filter(|cell| cell.0 > FRAME / 2 && bytes(**cell).any(|byte| all.contains_key(&byte)));
        let top = scope.before + 1;
        let phi = |&(offset, size): &(i64, usize)| {
            prover.values.at(top, |values| values.make(size, Kind::Phi { scope: nest, offset }))
        };
        let slots: Vec<Val> = slots.map(phi).collect();
        if !slots.is_empty() {
            return Ok(Err(slots));
        }
    }
    let mut seen = seen_on(prover.trace.rare_paths.clone(), prover, nest, &all, &cells);
    // If the iteration after a launch is known to take no rare branch, it refreshes most cells first.
    prover.checks_ahead = !seen.is_empty() && escapes_are_early;
    if prover.checks_ahead {
        let mut taint =
            Taint { prover, nest, stale: &all, looks_ahead: false, known: HashMap::new(), met: BTreeSet::new() };
        let is_kept = |cell: &(i64, usize)| {
            let value = latch.read(&mut taint.prover.values, cell.0, cell.1);
            taint.of(value).is_some_and(|set| !set.intersect(&latch.domain).is_empty())
        };
        let kept: Stale =
            cells.iter().copied().filter(is_kept).flat_map(bytes).map(|byte| (byte, everywhere.clone())).collect();
        seen = seen_on(prover.trace.rare_paths.clone(), prover, nest, &kept, &cells);
    }
    seen.extend(seen_on(prover.trace.polls.clone(), prover, nest, &all, &cells));
    if !seen.is_empty() {
        return Ok(Err(seen));
    }
    cells.extend(exits.iter().flat_map(|exit| exit.1.changes(&scope.entry)));
    cells.sort_unstable();
    cells.dedup();
    let mut live = HashMap::new();
    let mut culprits = Vec::new();
    for (margin, looks_ahead) in MARGINS {
        let checks = prover.facts.assumed.checks.len();
        let mut stale = all.clone();
        for back in (1..=margin).rev() {
            let mut taint =
                Taint { prover, nest, stale: &stale, looks_ahead, known: HashMap::new(), met: BTreeSet::new() };
            let mut next = Stale::new();
            for (cell, set, _) in taint.after(latch, &cells, &(scope.last.clone() - back)) {
                for byte in bytes(cell) {
                    let merged = either(next.remove(&byte), Some(set.clone()));
                    next.extend(merged.map(|set| (byte, set)));
                }
            }
            stale = next;
        }
        let mut harmful = Vec::new();
        for (exit, state) in exits {
            let mut taint =
                Taint { prover, nest, stale: &stale, looks_ahead, known: HashMap::new(), met: BTreeSet::new() };
            for (cell, set, value) in taint.after(state, &cells, &scope.last) {
                if *live.entry((*exit, cell)).or_insert_with(|| is_live(prover, nest, (*exit, state), cell)) {
                    harmful.push((set, value));
                }
            }
        }
        let (possible, remote): (Vec<_>, Vec<_>) =
            harmful.into_iter().partition(|(set, _)| prover.facts.is_possible(set));
        if possible.is_empty() {
            remote.iter().try_for_each(|(set, _)| prover.facts.rule_out(set).map(drop))?;
            let stale_slots = all.range(FRAME / 2..).map(|(byte, _)| *byte).collect();
            return Ok(Ok(Margin { iterations: margin, looks_ahead, stale_slots }));
        }
        let mut taint = Taint { prover, nest, stale: &stale, looks_ahead, known: HashMap::new(), met: BTreeSet::new() };
        possible.iter().for_each(|(_, value)| drop(taint.of(*value)));
        culprits = taint.met.into_iter().collect();
        prover.facts.assumed.checks.truncate(checks);
        if prover.facts.is_possible(&everywhere.and(&scope.last.clone().at_most(4 * margin))) {
            break;
        }
    }
    Ok(Err(culprits))
}
