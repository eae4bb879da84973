//! Abstract execution of a nest. Integers become functions of the loop counters, and everything else becomes a
//! graph of operations.
//!
//! Each loop is run loosely until a guess at its strides and trip count is stable, then once exactly, which checks
//! the guess. Nothing from a loose pass is trusted.

mod alignment;
mod body;
mod compare;
pub mod facts;
mod integer;
mod looping;
mod memory;
pub mod predicate;
mod rare;
mod sampling;
pub mod state;
mod sums;
mod tables;
mod targets;
pub mod value;

pub use compare::Relation;
pub use integer::has_counters;
pub use looping::Class;
pub use memory::Purpose;

use crate::hints::Hints;
use crate::stop::{Culprit, Lifting};
use facts::Facts;
use outboard_contract::vars;
use outboard_control_flow::{Graph, Modules, NodeId, Step};
use outboard_ir::Index;
use outboard_isl::Set;
use predicate::Predicate;
use state::State;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use value::{Val, Values};

/// After the parameters comes the number of iterations in a launch. Until that is needed, it is a spare.
pub const COUNT: usize = vars::PARAMS;
pub const COUNTERS: usize = COUNT + 1;
pub const MAX_DEPTH: usize = 7;
/// Leaves room for a second copy of the innermost counter.
pub const DIMS: usize = COUNTERS + MAX_DEPTH + 1;

/// A position in the nest. Positions are numbered in program order.
#[derive(Clone)]
pub struct Place {
    pub scope: usize,
    pub domain: Set,
    pub predicate: Predicate,
    /// The offset of the instruction.
    pub instruction: u64,
}

/// One loop, at one position. Scope 0 stands for the outside.
#[derive(Clone)]
pub struct Scope {
    pub parent: usize,
    /// How many loops there are around its body.
    pub depth: usize,
    /// The place just before the loop. The next one is the top of its body.
    pub before: usize,
    /// The place at the end of its body.
    pub end: usize,
    pub entry: State,
    pub latch: Option<State>,
    /// The iteration that leaves the loop.
    pub last: Index,
    pub classes: BTreeMap<i64, (usize, Class)>,
}

impl Scope {
    pub fn counter(&self) -> usize {
        COUNTERS + self.depth - 1
    }
}

#[derive(Clone)]
pub struct Store {
    pub place: usize,
    pub address: Index,
    pub value: Val,
}

/// A load that is taken to read evenly spaced row pointers or indices.
#[derive(Clone)]
pub struct RowLoad {
    pub instruction: u64,
    pub domain: Set,
    pub entry: Index,
    pub table: outboard_contract::Table,
}

/// What the exact pass found. A loose pass's additions are undone.
#[derive(Clone, Default)]
pub struct Trace {
    pub stores: Vec<Store>,
    /// Operations that may raise a flag or set `errno`, and so count even if their result is unused.
    pub effects: Vec<Val>,
    pub row_loads: Vec<RowLoad>,
    /// The places of loads whose addresses vary. Even one whose value is unused may fault.
    pub array_loads: Vec<usize>,
    /// The places of loads that were read as inputs, with those. The difference of two no longer mentions the input.
    pub input_loads: Vec<(usize, usize)>,
    /// The bytes of the frame that are read and written, by their offsets in the state.
    pub frame_reads: BTreeSet<i64>,
    pub frame_writes: BTreeSet<i64>,
    /// Read-only bytes of the module that were taken as constants.
    pub constants: BTreeMap<u64, usize>,
    pub imports: Vec<String>,
    /// The scopes of `memmove` calls, which are plain copies only between different arrays.
    pub moves: Vec<usize>,
    /// Where the other modules lie, by their numbers.
    pub bases: BTreeMap<usize, Index>,
    /// Where the original goes, and in what state, at each escape.
    pub rare_paths: Vec<(NodeId, State)>,
    /// The same for polls, which no escape sees coming.
    pub polls: Vec<(NodeId, State)>,
    /// The branches on data that became predicates, each with when it is taken.
    pub branches: Vec<(NodeId, Val)>,
    /// Whether a branch was taken to be rare that could have become a predicate.
    pub guesses: bool,
    indices: HashMap<Val, Option<Index>>,
}

pub struct Prover<'a> {
    pub modules: &'a Modules<'a>,
    pub graph: &'a Graph,
    pub nest: &'a BTreeSet<NodeId>,
    /// Where the proof stopped, if it did at some part of the code.
    pub culprit: Option<Culprit>,
    /// The header of the first loop for which a loose pass found no end. The loops around it then have none either.
    endless: Option<NodeId>,
    /// The instructions whose loads have gone into the address of a gather.
    index_loads: BTreeSet<u64>,
    /// The offset of the instruction being run.
    instruction: u64,
    pub hints: &'a Hints,
    pub values: Values,
    pub facts: Facts<'a>,
    pub places: Vec<Place>,
    pub scopes: Vec<Scope>,
    /// The scope that each exit leaves, and the iterations in which it is taken.
    pub exits: Vec<(usize, Set)>,
    pub trace: Trace,
    /// The widest vector register that the nest or the code after it names, in bytes.
    pub vector_bytes: usize,
    /// Whether RBP points at the frame of the nest's function.
    has_frame_pointer: bool,
    /// Set when the outer loop passes pointers round in a cycle of this length.
    pub rotation: usize,
    /// Set when the escapes must be checked for one more iteration than a launch runs.
    pub checks_ahead: bool,
    /// The loop being run.
    pub scope: usize,
    /// For each byte of state that was read, the earliest place whose write was seen.
    oldest_read: HashMap<i64, usize>,
    orders: HashMap<(NodeId, usize), Rc<Vec<Step>>>,
    guesses: HashMap<NodeId, BTreeMap<i64, (usize, Class)>>,
}

impl<'a> Prover<'a> {
    pub fn new(
        modules: &'a Modules<'a>,
        graph: &'a Graph,
        nest: &'a BTreeSet<NodeId>,
        hints: &'a Hints,
        facts: Facts<'a>,
    ) -> Self {
        // An instruction on a narrow register clears the rest of it, which the code after the nest may read.
        let registers = graph.nodes.iter().flat_map(|node| (0..4).map(|operand| node.instruction.op_register(operand)));
        let vectors = registers.filter(|register| register.is_vector_register());
        let vector_bytes = vectors.map(|register| register.size()).max().unwrap_or(16);
        let entry = State::at_entry();
        let place = Place { scope: 0, domain: entry.domain.clone(), predicate: Predicate::True, instruction: 0 };
        let (latch, last, classes) = (None, Index::default(), BTreeMap::new());
        Prover {
            modules,
            graph,
            nest,
            culprit: None,
            endless: None,
            index_loads: BTreeSet::new(),
            instruction: 0,
            hints,
            values: Values::default(),
            facts,
            places: vec![place],
            scopes: vec![Scope { parent: 0, depth: 0, before: 0, end: usize::MAX, entry, latch, last, classes }],
            exits: Vec::new(),
            trace: Trace::default(),
            vector_bytes,
            has_frame_pointer: graph.nodes.first().is_some_and(|site| modules.has_frame_pointer(site.instruction.ip())),
            rotation: 1,
            checks_ahead: false,
            scope: 0,
            oldest_read: HashMap::new(),
            orders: HashMap::new(),
            guesses: HashMap::new(),
        }
    }

    /// Starts the next place. New values belong to it.
    pub fn advance(&mut self, state: &State) -> usize {
        let (domain, predicate) = (state.domain.clone(), state.predicate.clone());
        self.places.push(Place { scope: self.scope, domain, predicate, instruction: self.instruction });
        self.values.now = self.places.len() - 1;
        self.values.now
    }

    pub fn read(&mut self, state: &State, offset: i64, size: usize) -> Val {
        for byte in offset..offset + size as i64 {
            let oldest = self.oldest_read.entry(byte).or_insert(usize::MAX);
            *oldest = state.written_at(byte).min(*oldest);
        }
        state.read(&mut self.values, offset, size)
    }

    pub fn write(&self, state: &mut State, offset: i64, value: Val) {
        state.write(&self.values, offset, value, self.values.now);
    }

    pub fn encloses(&self, outer: usize, mut inner: usize) -> bool {
        while self.scopes[inner].depth > self.scopes[outer].depth {
            inner = self.scopes[inner].parent;
        }
        inner == outer
    }

    /// Runs `work`, and undoes what it assumed and recorded unless `keep` says otherwise of its result.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Lifting<T>, keep: impl FnOnce(&T) -> bool) -> Lifting<T> {
        let (assumed, trace) = (self.facts.assumed.clone(), self.trace.clone());
        let result = work(self)?;
        if !keep(&result) {
            self.facts.restore(assumed);
            self.trace = trace;
        }
        Ok(result)
    }
}
