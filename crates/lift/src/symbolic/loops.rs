//! The loops that a proof has run through, and the positions in them.

use super::predicate::Predicate;
use super::state::{State, cell_at};
use super::value::integer_type;
use super::vars::COUNTERS;
use outboard_contract::Step;
use outboard_ir::Index;
use outboard_isl::Set;
use std::collections::BTreeMap;

/// A position in the nest. Positions are numbered in program order.
#[derive(Clone)]
pub struct Place {
    pub scope: usize,
    pub domain: Set,
    pub predicate: Predicate,
    /// The offset of the instruction.
    pub instruction: u64,
}

/// How a register or stack slot changes from one iteration to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Strided(i64),
    Carried,
}

/// Some bytes of the state that a loop changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub size: usize,
    pub class: Class,
}

/// By their offsets in the state. The bytes that are in none of them do not change.
pub type Variables = BTreeMap<i64, Variable>;

/// What an iteration adds to each variable that has a stride.
pub fn steps_of(variables: &Variables) -> Vec<Step> {
    let step = |(offset, variable): (&i64, &Variable)| match variable.class {
        Class::Strided(stride) if stride != 0 => {
            Some(Step { cell: cell_at(*offset), ty: integer_type(variable.size), stride })
        }
        _ => None,
    };
    variables.iter().filter_map(step).collect()
}

/// One loop, at one position.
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
    pub variables: Variables,
}

impl Scope {
    fn new(parent: usize, depth: usize, before: usize, entry: State) -> Scope {
        let (last, variables) = (Index::default(), Variables::new());
        Scope { parent, depth, before, end: usize::MAX, entry, latch: None, last, variables }
    }

    pub fn counter(&self) -> usize {
        COUNTERS + self.depth - 1
    }
}

/// A way out of a loop.
#[derive(Clone)]
pub struct LoopExit {
    pub scope: usize,
    /// The iterations in which it is taken.
    pub taken: Set,
}

/// It only grows, since values refer to it by number. What a loose pass has added stays, and is no longer referred to.
pub struct LoopTree {
    pub places: Vec<Place>,
    /// Scope 0 stands for the outside of the nest.
    pub scopes: Vec<Scope>,
    pub exits: Vec<LoopExit>,
    /// The scope being run.
    pub current: usize,
    /// The offset of the instruction being run.
    pub instruction: u64,
}

impl LoopTree {
    /// With only the place before the nest.
    pub fn outside() -> LoopTree {
        let entry = State::at_entry();
        let place = Place { scope: 0, domain: entry.domain.clone(), predicate: Predicate::True, instruction: 0 };
        let scopes = vec![Scope::new(0, 0, 0, entry)];
        LoopTree { places: vec![place], scopes, exits: Vec::new(), current: 0, instruction: 0 }
    }

    /// How many loops are being run.
    pub fn depth(&self) -> usize {
        self.scopes[self.current].depth
    }

    pub fn add_place(&mut self, state: &State) -> usize {
        let (domain, predicate) = (state.domain.clone(), state.predicate.clone());
        self.places.push(Place { scope: self.current, domain, predicate, instruction: self.instruction });
        self.places.len() - 1
    }

    /// Starts to run a loop that comes after the place `before`, and gives its scope.
    pub fn enter(&mut self, before: usize, entry: &State) -> usize {
        self.scopes.push(Scope::new(self.current, self.depth() + 1, before, entry.clone()));
        self.current = self.scopes.len() - 1;
        self.current
    }

    /// Ends the body of the current loop at the place `end`, and goes on with the loop around it.
    pub fn leave(&mut self, end: usize) {
        let scope = &mut self.scopes[self.current];
        scope.end = end;
        self.current = scope.parent;
    }

    pub fn encloses(&self, outer: usize, mut inner: usize) -> bool {
        while self.scopes[inner].depth > self.scopes[outer].depth {
            inner = self.scopes[inner].parent;
        }
        inner == outer
    }

    /// The scope and those around it, outermost first.
    pub fn path_of(&self, scope: usize) -> Vec<usize> {
        let outwards = std::iter::successors(Some(scope), |scope| Some(self.scopes[*scope].parent));
        let mut path: Vec<usize> = outwards.take_while(|scope| *scope != 0).collect();
        path.reverse();
        path
    }
}
