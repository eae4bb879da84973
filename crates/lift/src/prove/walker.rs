//! Runs loops and their bodies, which hold more loops.

use super::branches::Branch;
use super::calls::execute;
use super::executor::Executor;
use super::joins::join_all;
use super::memory::Memory;
use super::strides::{Pass, Refiner, TripCount, check_induction, trip_count};
use crate::proof::{Edge, Proof, Trace};
use crate::stop::{Culprit, Lifting, Stop};
use crate::symbolic::flags::Flags;
use crate::symbolic::loops::{Class, LoopExit, Variable, Variables, steps_of};
use crate::symbolic::state::State;
use crate::symbolic::value::Kind;
use crate::symbolic::vars::{DIMS, MAX_DEPTH};
use crate::x86::Cpu;
use outboard_contract::registers::RSP;
use outboard_control_flow::{Flow, NodeId, Step};
use outboard_ir::{Cond, Index, Op};
use outboard_reason::LiftReason;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

/// The most loose passes through one loop. A judgement: a pass finds the variables that depend on those of the pass
/// before, and such chains are short.
const MAX_GUESSES: usize = 12;
/// The most instructions that are run, in all passes. A judgement, which bounds the memory that a proof takes.
const MAX_PLACES: usize = 400_000;

pub struct ProvedNest {
    pub scope: usize,
    pub exits: Vec<Edge>,
}

/// Proves the loop that starts at the first node of the proof's graph.
pub fn prove(proof: &mut Proof) -> Lifting<ProvedNest> {
    let (orders, guesses) = (HashMap::new(), HashMap::new());
    let proved = Walker { proof, memory: Memory::default(), orders, guesses, endless: None }.run_nest();
    proof.blame(Culprit::Loop(0), proved)
}

struct Loop<'a> {
    nodes: &'a BTreeSet<NodeId>,
    header: NodeId,
    /// Passes through the body that count as one iteration.
    period: usize,
}

impl Loop<'_> {
    /// Tells it from the other loops. One inside it may have the same header.
    fn key(&self) -> (NodeId, usize) {
        (self.header, self.nodes.len())
    }
}

/// Where the paths through a loop's body have led.
#[derive(Default)]
struct Outcome {
    /// The states that go round again.
    latch: Vec<State>,
    exits: Vec<Edge>,
}

/// A guess that another loose pass does not change.
struct Guess {
    variables: Variables,
    pass: Pass,
    trip_count: Option<TripCount>,
}

struct Walker<'p, 'a> {
    proof: &'p mut Proof<'a>,
    memory: Memory,
    /// The order of each loop's body.
    orders: HashMap<(NodeId, usize), Rc<Vec<Step>>>,
    /// The last stable guess for the inner loop with each header, and under `None` for the nest. It starts the next
    /// one.
    guesses: HashMap<Option<NodeId>, Variables>,
    /// The header of the first loop for which a loose pass found no end. The loops around it then have none either.
    endless: Option<NodeId>,
}

impl Walker<'_, '_> {
    fn run_nest(&mut self) -> Lifting<ProvedNest> {
        let (proof, mut entry) = (&mut *self.proof, State::at_entry());
        let (nest, hints) = (Loop { nodes: proof.code.nest, header: 0, period: proof.hints.period }, proof.hints);
        // As an index, the stack pointer is seen to be the same on both sides of a branch.
        let rsp = entry.read(&mut proof.values, RSP as i64, 8);
        let rsp = proof.affine().address_of(rsp, &entry.domain)?;
        let rsp = proof.values.int(8, rsp);
        entry.write(&proof.values, RSP as i64, rsp, proof.values.now);
        // The first guess shows how an iteration moves the inputs, and so which of them must become parameters.
        let guess = self.guess(&nest, &entry)?;
        let left = guess.trip_count.and_then(|count| count.last.as_constant());
        if left.is_some_and(|left| left < hints.least_iterations as i64) {
            return Err(Stop::TooLate);
        }
        if !self.memory.index_loads.is_subset(&hints.index_loads) {
            return Err(Stop::IndexLoads(self.memory.index_loads.clone()));
        }
        self.proof.facts.look_ahead(&steps_of(&guess.variables));
        self.proof.trace = Trace::default();
        self.proof.facts.exact = true;
        let pass = self.settle(&nest, &entry)?.ok_or(LiftReason::LoopEndNotFound)?;
        Ok(ProvedNest { scope: pass.scope, exits: pass.exits })
    }

    fn run_loop(&mut self, nodes: &BTreeSet<NodeId>, header: NodeId, entry: State) -> Lifting<Vec<Edge>> {
        let settled = self.settle(&Loop { nodes, header, period: 1 }, &entry);
        let Some(pass) = self.proof.blame(Culprit::Loop(header), settled)? else { return Ok(Vec::new()) };
        let is_only_exit = pass.exits.len() == 1 && self.proof.facts.exact;
        let leave = |exit: Edge| Edge { state: self.leave(pass.scope, &entry, exit.state, is_only_exit), ..exit };
        Ok(pass.exits.into_iter().map(leave).collect())
    }

    /// Turns the state at an exit into the state after the loop.
    fn leave(&mut self, scope: usize, entry: &State, mut state: State, is_only_exit: bool) -> State {
        let own = &self.proof.loops.scopes[scope];
        let (counter, before) = (own.counter(), own.before);
        let taken = state.domain.and(&Index::var(counter).equals(own.last.clone()));
        state.domain = entry.domain.clone();
        state.origins.clone_from(&entry.origins);
        state.flags = Flags::Unknown;
        if !is_only_exit {
            let outer = taken.exists(counter..DIMS).coalesce();
            if !entry.domain.is_subset(&outer) {
                state = state.narrowed(outer);
            }
        }
        self.proof.loops.exits.push(LoopExit { scope, taken });
        self.proof.advance(&state);
        let (values, exit) = (&mut self.proof.values, self.proof.loops.exits.len() - 1);
        state.map(|value| if values[value].place > before { values.exit(exit, value) } else { value });
        state
    }

    /// The pass that stands: the exact one when proving, and otherwise the stable guess. `None` if that has no end.
    fn settle(&mut self, own: &Loop, entry: &State) -> Lifting<Option<Pass>> {
        if self.proof.loops.depth() == MAX_DEPTH {
            return Err(LiftReason::NestTooDeep { limit: MAX_DEPTH }.into());
        }
        let (exact, checkpoint) = (self.proof.facts.exact, self.proof.checkpoint());
        self.proof.facts.exact = false;
        let Guess { variables, mut pass, trip_count } = self.guess(own, entry)?;
        self.proof.facts.exact = exact;
        let Some(TripCount { ends, last }) = trip_count else {
            let endless = *self.endless.get_or_insert(own.header);
            let failure = Err(LiftReason::LoopEndNotFound.into());
            return if exact { self.proof.blame(Culprit::Loop(endless), failure) } else { Ok(None) };
        };
        self.endless.take_if(|header| *header == own.header);
        if exact {
            self.proof.roll_back_but_for_parameters(checkpoint);
            self.proof.facts.exclude(&entry.domain.subtract(&ends), LiftReason::LoopMayNotEnd)?;
            self.proof.facts.exclude(&entry.domain.and(&last.clone().at_most(-1)), LiftReason::StridesNotProved)?;
            pass = self.pass(own, entry, &variables, Some(&last))?;
            check_induction(self.proof, &pass, &variables, &last)?;
        }
        let scope = &mut self.proof.loops.scopes[pass.scope];
        scope.latch.clone_from(&pass.latch);
        scope.last = last;
        scope.variables = variables;
        Ok(Some(pass))
    }

    fn guess(&mut self, own: &Loop, entry: &State) -> Lifting<Guess> {
        let key = (self.proof.loops.current != 0).then_some(own.header);
        let (mut variables, mut refiner) = (self.guesses.get(&key).cloned().unwrap_or_default(), Refiner::default());
        for _ in 0..MAX_GUESSES {
            let checkpoint = self.proof.checkpoint();
            let pass = self.pass(own, entry, &variables, None)?;
            let trip_count = trip_count(self.proof, &pass);
            let better = refiner.refine(self.proof, &pass, trip_count.as_ref(), &variables)?;
            if better == variables {
                self.guesses.insert(key, better);
                return Ok(Guess { variables, pass, trip_count });
            }
            self.proof.roll_back(checkpoint);
            variables = better;
        }
        Err(LiftReason::StridesNotFound.into())
    }

    /// Runs one iteration that stands for all, given how the variables change and, if known, which one is the last.
    fn pass(&mut self, own: &Loop, entry: &State, variables: &Variables, last: Option<&Index>) -> Lifting<Pass> {
        let before = self.proof.advance(entry);
        let scope = self.proof.loops.enter(before, entry);
        let top = self.top_of_body(entry, variables, last)?;
        let outer_reads = self.memory.enter_loop();
        let mut outcome = Outcome { latch: vec![top.clone()], exits: Vec::new() };
        for _ in 0..own.period {
            let Some(state) = outcome.latch.pop() else { break };
            let Outcome { latch, exits } = self.run_body(own, state)?;
            for to in exits.iter().map(|exit| exit.to).collect::<BTreeSet<_>>() {
                // The compiler may copy a loop's test into both sides of a branch on data.
                let states: Vec<State> =
                    exits.iter().filter(|exit| exit.to == to).map(|exit| exit.state.clone()).collect();
                let on_data = states.iter().any(|state| state.predicate != entry.predicate);
                let states = if on_data { join_all(self.proof, states)? } else { states };
                outcome.exits.extend(states.into_iter().map(|state| Edge { to, state }));
            }
            outcome.latch = latch;
            let mut ends = outcome.latch.iter().chain(outcome.exits.iter().map(|exit| &exit.state));
            if ends.any(|state| state.predicate != entry.predicate) {
                return Err(LiftReason::ExitDependsOnData.into());
            }
        }
        let latch = outcome.latch.pop();
        let end = self.proof.advance(latch.as_ref().unwrap_or(&top));
        self.proof.loops.leave(end);
        let exposed = self.memory.leave_loop(outer_reads, before);
        Ok(Pass { scope, top, latch, exits: outcome.exits, exposed })
    }

    /// The state in which any iteration of the current loop starts.
    fn top_of_body(&mut self, entry: &State, variables: &Variables, last: Option<&Index>) -> Lifting<State> {
        let proof = &mut *self.proof;
        let scope = proof.loops.current;
        let counter = Index::var(proof.loops.scopes[scope].counter());
        let upper = last.map(|last| counter.clone().at_most(last.clone()));
        let mut top = entry.clone();
        top.domain = entry.domain.and(&Cond::all([counter.clone().at_least(0)].into_iter().chain(upper))).coalesce();
        top.origins.clear();
        top.flags = Flags::Unknown;
        proof.advance(&top);
        for (&offset, &Variable { size, class }) in variables {
            let initial = entry.read(&mut proof.values, offset, size);
            let value = match class {
                Class::Strided(stride) => match proof.affine().index_of(initial, &entry.domain)? {
                    Some(start) => proof.values.int(size, start + counter.clone() * stride),
                    // A pointer into a row that data picks.
                    None if size == 8 && proof.hints.row_tables && proof.loops.depth() > 1 => {
                        let steps = proof.values.int(8, counter.clone() * stride);
                        proof.values.op(Op::Add, &[initial, steps])
                    }
                    None => proof.values.make(size, Kind::Phi { scope, offset }),
                },
                Class::Carried => proof.values.make(size, Kind::Phi { scope, offset }),
            };
            top.write(&proof.values, offset, value, entry.written_at(offset));
        }
        Ok(top)
    }

    /// Runs a loop's body once: branches split the state, and joins put it together again.
    fn run_body(&mut self, own: &Loop, state: State) -> Lifting<Outcome> {
        let graph = self.proof.code.graph;
        let order = || Rc::new(graph.steps(own.nodes, Some(own.header)));
        let steps = self.orders.entry(own.key()).or_insert_with(order).clone();
        let mut waiting = HashMap::from([(own.header, vec![state])]);
        let mut outcome = Outcome::default();
        let is_innermost = steps.iter().all(|step| matches!(step, Step::Instruction(_)));
        for step in steps.iter() {
            let entries = match step {
                Step::Instruction(id) => vec![*id],
                Step::Cycle(inner) => inner.iter().copied().collect(),
            };
            for entry in entries {
                for state in join_all(self.proof, waiting.remove(&entry).unwrap_or_default())? {
                    let edges = match step {
                        Step::Instruction(_) => self.run_instruction(entry, own.nodes, is_innermost, state)?,
                        Step::Cycle(inner) => self.run_loop(inner, entry, state)?,
                    };
                    for Edge { to, state } in edges {
                        if to == own.header {
                            outcome.latch.push(state);
                        } else if own.nodes.contains(&to) {
                            waiting.entry(to).or_default().push(state);
                        } else {
                            outcome.exits.push(Edge { to: graph.past_jumps(to), state });
                        }
                    }
                }
            }
        }
        outcome.latch = join_all(self.proof, outcome.latch)?;
        Ok(outcome)
    }

    fn run_instruction(
        &mut self,
        id: NodeId,
        body: &BTreeSet<NodeId>,
        is_innermost: bool,
        mut state: State,
    ) -> Lifting<Vec<Edge>> {
        let node = &self.proof.code.graph.nodes[id];
        self.proof.loops.instruction = node.instruction.ip();
        if self.proof.advance(&state) > MAX_PLACES {
            return Err(LiftReason::TooLargeToAnalyse.into());
        }
        let mut executor = Executor { proof: self.proof, memory: &mut self.memory, state: &mut state };
        if node.flow != Flow::Branch {
            let executed = execute(&mut executor, node);
            self.proof.blame(Culprit::Instruction(id), executed)?;
            return Ok(node.next.first().map(|&to| Edge { to, state }).into_iter().collect());
        }
        let leaves_if = node.next.iter().position(|next| !body.contains(next)).map(|side| side == 1);
        let taken = Cpu::new(&mut executor, &node.instruction).and_then(|mut cpu| cpu.is_taken(leaves_if.is_some()));
        let edges =
            taken.and_then(|taken| Branch { proof: self.proof, id, leaves_if, is_innermost }.follow(taken, state));
        self.proof.blame(Culprit::Branch(id), edges)
    }
}
