//! Finds where each value lives in memory when a statement needs it, and gives it a temporary where it has no home.
//!
//! This undoes carried loads and register accumulators: a value that the compiler kept in a register is read from
//! the cell that is proved to hold it.

use super::line::Order;
use super::regions::Regions;
use super::webs::web_of;
use crate::proof::{PhiInputs, Proof};
use crate::stop::{Lifting, Stop};
use crate::symbolic::loops::LoopExit;
use crate::symbolic::value::{Kind, Val};
use crate::symbolic::vars::{COUNTERS, DIMS};
use outboard_ir::{Access, Atom, Cond, Index};
use outboard_isl::Set;
use outboard_reason::LiftReason;
use std::collections::{HashMap, HashSet};

/// A judgement: each new temporary has all statements built again.
const MAX_TEMPS: usize = 200;
/// Stores to temporaries rank after those of the instruction at the same place, of which there are far fewer than this.
pub const LATE: usize = 1 << 20;

pub struct Temp {
    pub size: usize,
    /// No value in it outlives an iteration of this many outer loops.
    pub private_depth: usize,
    /// The offset in the state, if it carries a value from one outer iteration to the next.
    pub cell: Option<i64>,
}

/// A store, or without a target an operation that runs for its flags.
#[derive(Clone)]
pub struct Write {
    pub at: Position,
    pub domain: Set,
    /// An array, and an offset in bytes.
    pub target: Option<(usize, Index)>,
    pub value: Val,
    pub when: Option<Val>,
}

#[derive(Clone, Copy)]
pub struct Position {
    pub order: Order,
    pub scope: usize,
}

/// Where a statement can read a value.
#[derive(Clone, PartialEq)]
pub enum Home {
    /// In an array, at an offset in bytes.
    Cell(usize, Index),
    /// A constant or an input.
    Fixed(Val),
    Index(Index),
}

/// Why a statement cannot be built yet.
pub enum Snag {
    /// It differs on the two sides of this condition.
    Split(Cond),
    /// This value needs a temporary.
    Homeless(Val),
    Stop(Stop),
}

impl From<Stop> for Snag {
    fn from(stop: Stop) -> Snag {
        Snag::Stop(stop)
    }
}

impl From<LiftReason> for Snag {
    fn from(reason: LiftReason) -> Snag {
        Snag::Stop(reason.into())
    }
}

/// How a cell that the outer loop carries lies to others that have temporaries. Compilers reuse slots at other widths.
pub enum Overlap {
    /// At this offset in a wider one.
    Within(Val, usize),
    /// It holds narrower ones, and has these halves.
    Around([Val; 2]),
}

type Found = Result<Option<Home>, Snag>;

pub struct Homes<'r, 'a> {
    pub proof: &'r mut Proof<'a>,
    pub regions: &'r Regions,
    /// The original's stores, and those that keep the temporaries up to date.
    pub writes: Vec<Write>,
    pub temps: Vec<Temp>,
    /// The temporary of each carried value that has one.
    phi_arrays: HashMap<Val, usize>,
    /// The other values that have been given one.
    spilled: HashSet<Val>,
    /// The values whose homes are being looked for.
    visiting: Vec<Val>,
}

impl Home {
    fn replace(self, var: usize, value: &Index) -> Home {
        match self {
            Home::Cell(array, offset) => Home::Cell(array, offset.replace(var, value)),
            Home::Index(index) => Home::Index(index.replace(var, value)),
            fixed => fixed,
        }
    }
}

impl<'r, 'a> Homes<'r, 'a> {
    /// With the original's stores, and no temporaries yet.
    pub fn new(proof: &'r mut Proof<'a>, regions: &'r Regions) -> Self {
        let mut writes = Vec::new();
        for (rank, store) in regions.stores.iter().enumerate() {
            let place = &proof.loops.places[store.place];
            let (array, offset) = regions.locate(store.place, &store.address);
            // The lanes of a vector are stored in the direction in which their loop runs.
            let runs_down = offset.factor(proof.loops.scopes[place.scope].counter()) < 0;
            let order = Order { place: store.place, rank: if runs_down { LATE - 1 - rank } else { rank } };
            writes.push(Write {
                at: Position { order, scope: place.scope },
                domain: place.domain.clone(),
                target: Some((array, offset)),
                value: store.value,
                when: place.predicate.mask(&mut proof.values),
            });
        }
        let (temps, phi_arrays, spilled, visiting) = Default::default();
        Homes { proof, regions, writes, temps, phi_arrays, spilled, visiting }
    }

    pub fn access(&self, array: usize, offset: Index) -> Access {
        Access { array, subscripts: if array < self.regions.list.len() { vec![offset] } else { Vec::new() } }
    }

    /// The iterations of the loops around and including `scope` in which `domain` has any.
    pub fn outer_part(&self, domain: &Set, scope: usize) -> Set {
        domain.exists(COUNTERS + self.proof.loops.scopes[scope].depth..DIMS)
    }

    fn new_temp(&mut self, size: usize, cell: Option<i64>) -> Lifting<usize> {
        let clashes =
            |temp: &Temp| temp.cell.zip(cell).is_some_and(|(a, b)| a < b + size as i64 && b < a + temp.size as i64);
        if self.temps.len() == MAX_TEMPS {
            return Err(LiftReason::TooManyTemporaries.into());
        }
        if self.temps.iter().any(clashes) {
            return Err(LiftReason::VariablesShareStorage.into());
        }
        self.temps.push(Temp { size, private_depth: if cell.is_some() { 0 } else { usize::MAX }, cell });
        Ok(self.regions.list.len() + self.temps.len() - 1)
    }

    /// Stores `value` to a temporary at a place.
    fn keep(&mut self, value: Val, array: usize, place: usize) {
        let at = Position {
            order: Order { place, rank: LATE + self.writes.len() },
            scope: self.proof.loops.places[place].scope,
        };
        let domain = self.proof.loops.places[place].domain.clone();
        self.writes.push(Write { at, domain, target: Some((array, Index::default())), value, when: None });
    }

    fn outermost_cell(&self, value: Val) -> Option<i64> {
        match self.proof.values[value].kind {
            Kind::Phi { scope, offset } if self.proof.loops.scopes[scope].depth == 1 => Some(offset),
            _ => None,
        }
    }

    pub fn overlap(&mut self, value: Val) -> Option<Overlap> {
        let bytes = |value: Val| self.outermost_cell(value).map(|at| at..at + self.proof.values[value].size as i64);
        let own = bytes(value)?;
        let others = self.phi_arrays.keys().filter_map(|other| Some((*other, bytes(*other)?)));
        let mut others = others.filter(|(_, other)| *other != own);
        if let Some((wider, at)) = others.clone().find(|(_, other)| other.start <= own.start && own.end <= other.end) {
            return Some(Overlap::Within(wider, (own.start - at.start) as usize));
        }
        others.any(|(_, other)| own.start <= other.start && other.end <= own.end).then_some(())?;
        let half = self.proof.values[value].size / 2;
        Some(Overlap::Around([0, half].map(|at| self.proof.values.extract(value, at, half))))
    }

    /// Has the kernel keep a cell up to date.
    pub fn deliver(&mut self, cell: Val) -> Lifting<()> {
        match self.overlap(cell) {
            Some(Overlap::Around(halves)) => halves.into_iter().try_for_each(|half| self.deliver(half)),
            None if !self.phi_arrays.contains_key(&cell) => self.give_home(cell),
            _ => Ok(()),
        }
    }

    /// Adds a temporary that holds `value`, with the writes that keep it there.
    pub fn give_home(&mut self, mut value: Val) -> Lifting<()> {
        let mut web = web_of(self.proof, &self.regions.live, value);
        if web.iter().any(|member| self.phi_arrays.contains_key(member)) {
            let is_new_phi =
                matches!(self.proof.values[value].kind, Kind::Phi { .. }) && !self.phi_arrays.contains_key(&value);
            web = is_new_phi.then_some(value).into_iter().collect();
        }
        if web.is_empty() {
            if !self.spilled.insert(value) {
                return Err(LiftReason::ValueOriginUnknown.into());
            }
            // A loop's last value need only be kept in its last iteration.
            let mut last_iterations = Vec::new();
            while let Kind::Exit(exit, inner) = self.proof.values[value].kind {
                last_iterations.push(self.proof.loops.exits[exit].taken.clone());
                value = inner;
            }
            let array = self.new_temp(self.proof.values[value].size, None)?;
            self.keep(value, array, self.proof.values[value].place);
            if let Some(write) = self.writes.last_mut() {
                write.domain = last_iterations.iter().fold(write.domain.clone(), |domain, last| domain.intersect(last));
            }
            return Ok(());
        }
        let cell = web.iter().find_map(|member| self.outermost_cell(*member));
        let array = self.new_temp(self.proof.values[value].size, cell)?;
        // A loop-carried value is read from its temporary without proof, so its stores must be the last at their
        // places.
        let mut members: Vec<Val> = web.into_iter().collect();
        members.sort_by_key(|member| (matches!(self.proof.values[*member].kind, Kind::Phi { .. }), *member != value));
        let mut taken = HashSet::new();
        for member in members {
            match (self.proof.values[member].kind.clone(), self.proof.phi_inputs(member)) {
                (Kind::Phi { .. }, _) if self.outermost_cell(member).is_some_and(|own| Some(own) != cell) => {}
                (Kind::Phi { scope, .. }, Some(PhiInputs { initial, latch })) => {
                    let places = [self.proof.loops.scopes[scope].before, self.proof.loops.scopes[scope].end];
                    if places.iter().any(|place| taken.contains(place)) {
                        continue;
                    }
                    taken.extend(places);
                    self.phi_arrays.insert(member, array);
                    if self.outermost_cell(member).is_none() {
                        self.keep(initial, array, self.proof.loops.scopes[scope].before);
                    }
                    latch.into_iter().for_each(|latch| self.keep(latch, array, self.proof.loops.scopes[scope].end));
                    self.crosses_iterations(array, scope);
                }
                (Kind::Exit(..), _) => {}
                _ => self.keep(member, array, self.proof.values[member].place),
            }
        }
        Ok(())
    }

    fn crosses_iterations(&mut self, array: usize, scope: usize) {
        if let Some(temp) = array.checked_sub(self.regions.list.len()) {
            self.temps[temp].private_depth =
                self.temps[temp].private_depth.min(self.proof.loops.scopes[scope].depth - 1);
        }
    }

    fn position_of(&self, value: Val) -> Position {
        let place = self.proof.values[value].place;
        Position { order: Order::start_of(place), scope: self.proof.loops.places[place].scope }
    }

    /// `home`, if nothing overwrites it between the positions. `from` is in a scope around `to`.
    fn surviving(&mut self, home: Option<Home>, from: Position, to: Position, domain: &Set) -> Found {
        let Some(Home::Cell(array, offset)) = &home else { return Ok(home) };
        let entered = self.proof.loops.path_of(to.scope).get(self.proof.loops.scopes[from.scope].depth).copied();
        let end = entered.map_or(to.order, |inner| Order::end_of(self.proof.loops.scopes[inner].end));
        let mut outer = None;
        for at in 0..self.writes.len() {
            let write = &self.writes[at];
            let between = from.order < write.at.order && write.at.order < end;
            let Some((_, written)) = write.target.as_ref().filter(|(own, _)| between && own == array) else {
                continue;
            };
            let same = written.clone().equals(offset.clone());
            if same.as_constant() != Some(false) {
                let outer = outer.get_or_insert_with(|| self.outer_part(domain, from.scope));
                if !self.proof.facts.rule_out(&outer.intersect(&write.domain).and(&same))? {
                    return Ok(None);
                }
            }
        }
        Ok(home)
    }

    /// Where `value` can be read at `at`, in all of `domain`, without computing it again.
    pub fn home(&mut self, value: Val, at: Position, domain: &Set) -> Found {
        let node = self.proof.values[value].clone();
        let own = match &node.kind {
            Kind::Constant(_) | Kind::Entry(_) => Some(Home::Fixed(value)),
            Kind::Int(index) => Some(Home::Index(index.clone())),
            Kind::Load(address) => match self.regions.locate(node.place, address) {
                (region, _) if self.regions.list[region].fixed => Some(Home::Fixed(value)),
                (region, _) if self.regions.list[region].element != node.size => {
                    return if self.proof.hints.fields { Ok(None) } else { Err(Stop::MixedSizes.into()) };
                }
                (region, offset) => {
                    self.surviving(Some(Home::Cell(region, offset)), self.position_of(value), at, domain)?
                }
            },
            _ => None,
        };
        if own.is_some() {
            return Ok(own);
        }
        if let Some(stored) = self.stored(value, at, domain)? {
            return Ok(Some(stored));
        }
        if self.visiting.contains(&value) {
            return Ok(None);
        }
        self.visiting.push(value);
        let found = match node.kind {
            Kind::Phi { scope, .. } => self.phi_home(value, scope, domain),
            Kind::Exit(exit, inner) => self.exit_home(exit, inner, domain),
            Kind::Choice(cond, yes, no) => {
                self.either(&cond, domain, |homes, side, part| homes.home(if side { yes } else { no }, at, part))
            }
            _ => Ok(None),
        };
        self.visiting.pop();
        let is_choice = matches!(self.proof.values[value].kind, Kind::Choice(..));
        if is_choice { found } else { self.surviving(found?, self.position_of(value), at, domain) }
    }

    /// The cell that an earlier write has put `value` in, if it is still there.
    fn stored(&mut self, value: Val, at: Position, domain: &Set) -> Found {
        let holds_it = |write: &&Write| {
            write.value == value
                && write.when.is_none()
                && write.at.order < at.order
                && self.proof.loops.encloses(write.at.scope, at.scope)
        };
        let mut candidates: Vec<Write> = self.writes.iter().filter(holds_it).cloned().collect();
        candidates.sort_by_key(|write| std::cmp::Reverse(write.at.order));
        for write in candidates {
            if domain.is_plainly(&write.domain) || self.proof.facts.rule_out(&domain.subtract(&write.domain))? {
                let home = write.target.map(|(array, offset)| Home::Cell(array, offset));
                if let Some(home) = self.surviving(home, write.at, at, domain)? {
                    return Ok(Some(home));
                }
            }
        }
        Ok(None)
    }

    /// One home for both sides of `cond`, or a request to split the statement there.
    fn either(&mut self, cond: &Cond, domain: &Set, find: impl Fn(&mut Self, bool, &Set) -> Found) -> Found {
        let (yes, no) = match self.proof.facts.split(domain, cond)? {
            [Some(yes), Some(no)] => (yes, no),
            [yes, _] => return find(self, yes.is_some(), domain),
        };
        let Some(first) = find(self, true, &yes)? else { return Ok(None) };
        let Some(second) = find(self, false, &no)? else { return Ok(None) };
        let is_plain = |index: &Index| !index.terms().iter().any(|(atom, _)| matches!(atom, Atom::If(..)));
        match (first, second) {
            (first, second) if first == second => Ok(Some(first)),
            (Home::Index(a), Home::Index(b)) if !(a.clone() - b.clone()).any_var(&|var| var >= DIMS) => {
                Ok(Some(Home::Index(Index::choose(cond.clone(), a - b.clone(), 0.into()) + b)))
            }
            (Home::Cell(array, a), Home::Cell(other, b)) if array == other => {
                let glued = Set::glue(vec![(yes, a), (no, b)]).filter(is_plain);
                glued.map(|offset| Some(Home::Cell(array, offset))).ok_or_else(|| Snag::Split(cond.clone()))
            }
            _ => Err(Snag::Split(cond.clone())),
        }
    }

    /// What another iteration's finding means in this one.
    fn translated(&mut self, found: Found, scope: usize, iteration: &Index) -> Found {
        let counter = self.proof.loops.scopes[scope].counter();
        match found {
            Ok(home) => {
                if let Some(Home::Cell(array, _)) = home {
                    self.crosses_iterations(array, scope);
                }
                Ok(home.map(|home| home.replace(counter, iteration)))
            }
            Err(Snag::Split(cond)) => Err(Snag::Split(cond.replace(counter, iteration))),
            Err(snag) => Err(snag),
        }
    }

    fn phi_home(&mut self, phi: Val, scope: usize, domain: &Set) -> Found {
        let (kept, is_outermost) = (
            self.phi_arrays.get(&phi).map(|array| Home::Cell(*array, Index::default())),
            self.outermost_cell(phi).is_some(),
        );
        let Some(PhiInputs { initial, latch }) = self.proof.phi_inputs(phi).filter(|_| kept.is_some() == is_outermost)
        else {
            return Ok(kept);
        };
        let own = &self.proof.loops.scopes[scope];
        let (counter, before) = (own.counter(), Position { order: Order::end_of(own.before), scope: own.parent });
        let end = Position { order: Order::end_of(own.end), scope };
        self.either(&Index::var(counter).at_least(1), &self.outer_part(domain, scope), |homes, later, part| match latch
        {
            Some(latch) if later => {
                // The outer loop's register is brought up to date anyway. Reading an array in its place keeps the
                // iterations from all depending on one cell.
                let end = if is_outermost { Position { order: Order::start_of(end.order.place), ..end } } else { end };
                let found = homes.home(latch, end, &part.replace(counter, &(Index::var(counter) + 1)));
                match homes.translated(found, scope, &(Index::var(counter) - 1)) {
                    Ok(Some(Home::Cell(array, at))) if array < homes.regions.list.len() => {
                        Ok(Some(Home::Cell(array, at)))
                    }
                    Ok(_) | Err(Snag::Split(_)) if is_outermost => Ok(kept.clone()),
                    found => found,
                }
            }
            _ if is_outermost => Ok(kept.clone()),
            _ => homes.initial_home(PhiInputs { initial, latch }, before, &part.exists(counter..DIMS)),
        })
    }

    /// Where a carried value is before its loop. An accumulator may start from a constant that was also stored in its
    /// cell.
    fn initial_home(&mut self, PhiInputs { initial, latch }: PhiInputs, before: Position, domain: &Set) -> Found {
        let is_constant = self.proof.values.bits(initial).is_some();
        let stored = if is_constant { self.stored(initial, before, domain)? } else { None };
        let updates = || self.writes.iter().filter(|write| Some(write.value) == latch);
        let is_its_cell = |home: &Home| {
            updates().filter_map(|write| write.target.clone()).any(|(array, offset)| Home::Cell(array, offset) == *home)
        };
        stored.filter(is_its_cell).map_or_else(|| self.home(initial, before, domain), |home| Ok(Some(home)))
    }

    fn exit_home(&mut self, exit: usize, inner: Val, domain: &Set) -> Found {
        let LoopExit { scope, taken } = self.proof.loops.exits[exit].clone();
        let own = &self.proof.loops.scopes[scope];
        let (end, last, outer) = (
            Position { order: Order::start_of(own.end), scope },
            own.last.clone(),
            self.outer_part(domain, own.parent),
        );
        let found = self.home(inner, end, &outer.intersect(&taken));
        Ok(self.translated(found, scope, &last)?.map(|home| match home {
            Home::Cell(array, offset) => Home::Cell(array, outer.simplify(&offset)),
            other => other,
        }))
    }
}
