//! A proof of one nest: `prove` fills it in, and `recover` makes a kernel from it.
//!
//! It only holds the parts together. Each part has its own job, and code that needs a few of them borrows those alone.

use crate::affine::{Affine, IndexLog, Invariants, Sampler};
use crate::hints::Hints;
use crate::stop::{Culprit, Lifting};
use crate::symbolic::facts::{Assumed, Facts};
use crate::symbolic::loops::LoopTree;
use crate::symbolic::state::State;
use crate::symbolic::value::{Kind, Val, Values};
use outboard_control_flow::{Graph, Modules, NodeId};
use outboard_ir::Index;
use std::collections::{BTreeMap, BTreeSet};

/// The machine code that a proof is about.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub modules: &'a Modules<'a>,
    /// Its first node is the site.
    pub graph: &'a Graph,
    pub nest: &'a BTreeSet<NodeId>,
    /// The widest vector register that the nest or the code after it names, in bytes.
    pub vector_bytes: usize,
    /// Whether RBP points at the frame of the nest's function.
    pub has_frame_pointer: bool,
}

impl<'a> Code<'a> {
    pub fn new(modules: &'a Modules<'a>, graph: &'a Graph, nest: &'a BTreeSet<NodeId>) -> Self {
        // An instruction on a narrow register clears the rest of it, which the code after the nest may read.
        let registers = graph.nodes.iter().flat_map(|node| (0..4).map(|operand| node.instruction.op_register(operand)));
        let vectors = registers.filter(|register| register.is_vector_register());
        let vector_bytes = vectors.map(|register| register.size()).max().unwrap_or(16);
        let site = graph.nodes.first();
        let has_frame_pointer = site.is_some_and(|site| modules.has_frame_pointer(site.instruction.ip()));
        Code { modules, graph, nest, vector_bytes, has_frame_pointer }
    }
}

/// Control goes to an instruction, in a state.
#[derive(Clone)]
pub struct Edge {
    pub to: NodeId,
    pub state: State,
}

#[derive(Clone)]
pub struct Store {
    pub place: usize,
    pub address: Index,
    pub value: Val,
}

/// What the nest does to memory.
#[derive(Clone, Default)]
pub struct MemoryLog {
    pub stores: Vec<Store>,
    /// The loads whose addresses vary. Even one whose value is unused may fault.
    pub array_loads: Vec<Val>,
    /// The bytes of the frame that are read and written, by their offsets in the state.
    pub frame_reads: BTreeSet<i64>,
    pub frame_writes: BTreeSet<i64>,
    /// The scopes of calls to `memcpy` and `memmove`. The latter is a plain copy only between different arrays.
    pub copies: Vec<usize>,
}

/// What the proof takes from the modules, apart from the nest's own instructions.
#[derive(Clone, Default)]
pub struct ModuleLog {
    /// The offsets and lengths of read-only bytes that were taken as constants.
    pub constants: BTreeMap<u64, usize>,
    /// The C library functions that were taken at their word.
    pub imports: Vec<String>,
    /// Where the other modules lie, by their numbers.
    pub bases: BTreeMap<usize, Index>,
}

/// What became of the branches on data.
#[derive(Clone, Default)]
pub struct BranchLog {
    /// Where the original goes at each escape.
    pub rare_paths: Vec<Edge>,
    /// The same for polls, which no escape sees coming.
    pub polls: Vec<Edge>,
    /// The branches that became predicates, each with when it is taken.
    pub predicated: Vec<(NodeId, Val)>,
    /// Whether a branch was taken to be rare that could have become a predicate.
    pub has_guess: bool,
}

/// What the exact pass found. A loose pass's additions are undone.
#[derive(Clone, Default)]
pub struct Trace {
    /// Operations that may raise a flag or set `errno`, and so count even if their result is unused.
    pub effects: Vec<Val>,
    pub memory: MemoryLog,
    pub modules: ModuleLog,
    pub branches: BranchLog,
    pub indices: IndexLog,
}

/// All that a proof can go back on.
pub struct Checkpoint {
    assumed: Assumed,
    trace: Trace,
}

/// What a variable that a loop carries holds.
#[derive(Clone, Copy)]
pub struct PhiInputs {
    /// Before the loop.
    pub initial: Val,
    /// At the end of the body, if that is ever reached.
    pub latch: Option<Val>,
}

pub struct Proof<'a> {
    pub code: Code<'a>,
    pub hints: &'a Hints,
    pub values: Values,
    pub facts: Facts<'a>,
    pub loops: LoopTree,
    pub trace: Trace,
    /// Where the attempt stopped, if it did so at some part of the code.
    pub culprit: Option<Culprit>,
}

impl<'a> Proof<'a> {
    pub fn new(code: Code<'a>, hints: &'a Hints, facts: Facts<'a>) -> Self {
        let (values, loops, trace) = (Values::default(), LoopTree::outside(), Trace::default());
        Proof { code, hints, values, facts, loops, trace, culprit: None }
    }

    pub fn affine(&mut self) -> Affine<'_, 'a> {
        let Proof { values, facts, loops, hints, trace, .. } = self;
        Affine { values, facts, loops, hints, log: &mut trace.indices }
    }

    pub fn invariants(&mut self) -> Invariants<'_, 'a> {
        Invariants { values: &self.values, facts: &mut self.facts, hints: self.hints }
    }

    pub fn sampler(&mut self) -> Sampler<'_, 'a> {
        Sampler { values: &self.values, facts: &mut self.facts }
    }

    /// Starts the next place. New values belong to it.
    pub fn advance(&mut self, state: &State) -> usize {
        self.values.now = self.loops.add_place(state);
        self.values.now
    }

    /// Puts a failure down to `culprit`, unless it has been put down to something inside that.
    pub fn blame<T>(&mut self, culprit: Culprit, result: Lifting<T>) -> Lifting<T> {
        result.inspect_err(|_| _ = self.culprit.get_or_insert(culprit))
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { assumed: self.facts.assumed.clone(), trace: self.trace.clone() }
    }

    pub fn roll_back(&mut self, to: Checkpoint) {
        self.facts.assumed = to.assumed;
        self.trace = to.trace;
    }

    /// As `roll_back`, but keeps the parameters that were found since.
    pub fn roll_back_but_for_parameters(&mut self, to: Checkpoint) {
        self.facts.assumed.conditions = to.assumed.conditions;
        self.facts.assumed.checks = to.assumed.checks;
        self.trace = to.trace;
    }

    /// `None` if the value is no variable that a loop carries.
    pub fn phi_inputs(&mut self, phi: Val) -> Option<PhiInputs> {
        let (Kind::Phi { scope, offset }, size) = (&self.values[phi].kind, self.values[phi].size) else { return None };
        let (scope, offset) = (&self.loops.scopes[*scope], *offset);
        let latch = scope.latch.as_ref().map(|latch| latch.read(&mut self.values, offset, size));
        Some(PhiInputs { initial: scope.entry.read(&mut self.values, offset, size), latch })
    }

    /// The values that this one is computed from, in its own iteration or the one before.
    pub fn sources(&mut self, value: Val) -> Vec<Val> {
        match self.phi_inputs(value) {
            Some(PhiInputs { initial, latch }) => [initial].into_iter().chain(latch).collect(),
            None => self.values.operands(value),
        }
    }

    /// Everything that `roots` are computed from, across iterations too.
    pub fn reachable(&mut self, mut roots: Vec<Val>) -> BTreeSet<Val> {
        let mut seen = BTreeSet::new();
        while let Some(value) = roots.pop() {
            if seen.insert(value) {
                roots.extend(self.sources(value));
            }
        }
        seen
    }
}
