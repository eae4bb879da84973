//! Finds where each value lives in memory when a statement needs it, and gives it a temporary where it has no home.
//!
//! This undoes carried loads and register accumulators: a value that the compiler kept in a register is read from
//! the cell that is proved to hold it.

use super::build::{Computation, Leaves, build};
use super::matching::Swaps;
use super::regions::Regions;
use super::webs::web_of;
use super::{Line, Order};
use crate::prove::value::{Kind, Val};
use crate::prove::{COUNTERS, DIMS, Prover};
use crate::stop::{Lifting, Stop};
use outboard_ir::{Access, Atom, Cond, Index, Value};
use outboard_isl::Set;
use outboard_reason::LiftReason;
use std::collections::{HashMap, HashSet};

const MAX_TEMPS: usize = 200;
const MAX_LINES: usize = 3000;
/// Stores to temporaries rank after those of the instruction at the same place.
const LATE: usize = 1 << 20;

pub struct Temp {
    pub size: usize,
    /// No value in it outlives an iteration of this many outer loops.
    pub private_depth: usize,
    /// The offset in the state, if it carries a value from one outer iteration to the next.
    pub cell: Option<i64>,
}

pub struct Flow {
    pub lines: Vec<Line>,
    pub regions: usize,
    /// Temporary `n` is array `regions + n`.
    pub temps: Vec<Temp>,
    pub leaves: Leaves,
    /// What rolling up its loops has relied on.
    pub swaps: Swaps,
    /// Whether the original gathers in iterations in which no statement does.
    pub skips_gathers: bool,
}

/// A store, or without a target an operation that runs for its flags.
#[derive(Clone)]
pub struct Write {
    pub at: Position,
    pub domain: Set,
    pub target: Option<(usize, Index)>,
    pub value: Val,
    pub when: Option<Val>,
}

#[derive(Clone, Copy)]
pub struct Position {
    pub order: Order,
    pub scope: usize,
}

#[derive(Clone, PartialEq)]
pub enum Home {
    Cell(usize, Index),
    /// A constant or an input.
    Fixed(Val),
    Index(Index),
}

/// Why a statement cannot be built yet.
pub enum Snag {
    Split(Cond),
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

pub struct Dataflow<'r, 'a> {
    pub prover: &'r mut Prover<'a>,
    pub regions: &'r Regions,
    pub leaves: Leaves,
    /// The write that has computed each call, so that no other repeats it.
    pub callers: HashMap<Val, Order>,
    writes: Vec<Write>,
    temps: Vec<Temp>,
    phi_arrays: HashMap<Val, usize>,
    spilled: HashSet<Val>,
    visiting: Vec<Val>,
    /// For each effect and gather, the domains of the statements that have it.
    covered: HashMap<Val, Vec<Set>>,
}

pub fn solve(prover: &mut Prover, regions: &Regions, results: &[Val]) -> Lifting<Flow> {
    let mut flow = Dataflow {
        prover,
        regions,
        leaves: Leaves::default(),
        callers: HashMap::new(),
        writes: Vec::new(),
        temps: Vec::new(),
        phi_arrays: HashMap::new(),
        spilled: HashSet::new(),
        visiting: Vec::new(),
        covered: HashMap::new(),
    };
    for (rank, store) in regions.stores.iter().enumerate() {
        let place = flow.prover.places[store.place].clone();
        let (array, offset) = regions.locate(store.place, &store.address);
        // The lanes of a vector are stored in the direction in which their loop runs.
        let rank = if offset.factor(flow.prover.scopes[place.scope].counter()) < 0 { LATE - 1 - rank } else { rank };
        let (at, when) = (
            Position { order: (store.place, rank), scope: place.scope },
            place.predicate.mask(&mut flow.prover.values),
        );
        flow.writes.push(Write { at, domain: place.domain, target: Some((array, offset)), value: store.value, when });
    }
    results.iter().try_for_each(|result| flow.deliver(*result))?;
    loop {
        match flow.lines()? {
            Ok(lines) => {
                let skips_gathers = flow.skips_gathers();
                let (temps, leaves, swaps) = (flow.temps, flow.leaves, Swaps::default());
                return Ok(Flow { lines, regions: regions.list.len(), temps, leaves, swaps, skips_gathers });
            }
            Err(homeless) => flow.give_home(homeless)?,
        }
    }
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

impl Dataflow<'_, '_> {
    pub fn access(&self, array: usize, offset: Index) -> Access {
        Access { array, subscripts: if array < self.regions.list.len() { vec![offset] } else { Vec::new() } }
    }

    /// All statements, or a value that needs a temporary first.
    fn lines(&mut self) -> Lifting<Result<Vec<Line>, Val>> {
        self.leaves = Leaves::default();
        self.callers.clear();
        let (mut lines, mut calls_by_line) = (Vec::new(), Vec::new());
        self.covered.clear();
        let mut writes = self.writes.clone();
        let mut effects = self.prover.trace.effects.clone();
        while let Some(write) = match writes.pop() {
            Some(write) => Some(write),
            None => self.next_uncovered(&mut effects)?,
        } {
            let (mut domains, mut restores, lines_before) = (vec![write.domain.clone()], Vec::new(), lines.len());
            while let Some(domain) = domains.pop() {
                let Computation { statement, effects, calls } = match build(self, &write, &domain) {
                    Ok(built) => built,
                    Err(Snag::Split(cond)) => {
                        let sides = self.prover.facts.split(&domain, &cond)?;
                        if sides.iter().any(Option::is_none) || lines.len() + domains.len() > MAX_LINES {
                            return Err(LiftReason::TooManyCases.into());
                        }
                        domains.extend(sides.into_iter().flatten());
                        continue;
                    }
                    Err(Snag::Homeless(value)) => return Ok(Err(value)),
                    Err(Snag::Stop(stop)) => return Err(stop),
                };
                effects.into_iter().for_each(|effect| self.covered.entry(effect).or_default().push(domain.clone()));
                calls_by_line.push((write.at.order, calls));
                let is_restore =
                    statement.target.clone().map(Value::Load).as_ref() == Some(&statement.nodes[statement.value].value);
                let line = Line { path: self.prover.path_of(write.at.scope), order: write.at.order, domain, statement };
                if is_restore { &mut restores } else { &mut lines }.push(line);
            }
            // Putting a cell's value back changes nothing only if the guard keeps the cell apart from the other stores
            // and from `errno`, so it must be in some statement.
            if lines.len() == lines_before && write.target.is_some_and(|(array, _)| array < self.regions.list.len()) {
                lines.extend(restores);
            }
        }
        lines.sort_by_key(|line| line.order);
        Ok(self.late_call(calls_by_line).map_or(Ok(lines), Err))
    }

    /// A call that would be made after one that follows it in the original, and so leave another `errno`.
    fn late_call(&self, mut calls_by_line: Vec<(Order, Vec<Val>)>) -> Option<Val> {
        calls_by_line.sort_by_key(|line| line.0);
        let mut latest = 0;
        // Lines of one order are the parts of one store, and no iteration runs two of them.
        for parts in calls_by_line.chunk_by(|a, b| a.0 == b.0) {
            let before = latest;
            for (_, calls) in parts {
                let mut reached = before;
                for call in calls {
                    let place = self.prover.values[*call].place;
                    if place < std::mem::replace(&mut reached, place) {
                        return Some(*call);
                    }
                }
                latest = latest.max(reached);
            }
        }
        None
    }

    /// The latest operation that the original runs in iterations where no statement does.
    fn next_uncovered(&mut self, effects: &mut Vec<Val>) -> Lifting<Option<Write>> {
        while let Some(effect) = effects.pop() {
            let Some(domain) = self.uncovered(effect) else { continue };
            if !self.prover.facts.rule_out(&domain)? {
                let place = self.prover.values[effect].place;
                let at = Position { order: (place, LATE - 1), scope: self.prover.places[place].scope };
                return Ok(Some(Write { at, domain: domain.coalesce(), target: None, value: effect, when: None }));
            }
        }
        Ok(None)
    }

    /// The iterations in which the original has the operation and no statement does. `None` if there plainly are none.
    fn uncovered(&self, operation: Val) -> Option<Set> {
        let place = &self.prover.places[self.prover.values[operation].place];
        let parts = self.covered.get(&operation).map_or(&[][..], Vec::as_slice);
        let without = |rest: Set, part: &Set| rest.subtract(&self.outer_part(part, place.scope));
        let is_whole = parts.iter().any(|part| part.is_plainly(&place.domain));
        (!is_whole).then(|| parts.iter().fold(place.domain.clone(), without))
    }

    fn skips_gathers(&self) -> bool {
        let gathers =
            self.regions.live.iter().filter(|value| matches!(self.prover.values[**value].kind, Kind::Gather { .. }));
        let mut rests = gathers.filter_map(|gather| self.uncovered(*gather));
        rests.any(|rest| !rest.intersect(&self.prover.facts.assumed.context).is_empty())
    }

    fn outer_part(&self, domain: &Set, scope: usize) -> Set {
        domain.exists(COUNTERS + self.prover.scopes[scope].depth..DIMS)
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

    fn keep(&mut self, value: Val, array: usize, place: usize) {
        let at = Position { order: (place, LATE + self.writes.len()), scope: self.prover.places[place].scope };
        let domain = self.prover.places[place].domain.clone();
        self.writes.push(Write { at, domain, target: Some((array, Index::default())), value, when: None });
    }

    fn outermost_cell(&self, value: Val) -> Option<i64> {
        match self.prover.values[value].kind {
            Kind::Phi { scope, offset } if self.prover.scopes[scope].depth == 1 => Some(offset),
            _ => None,
        }
    }

    pub fn overlap(&mut self, value: Val) -> Option<Overlap> {
        let bytes = |value: Val| self.outermost_cell(value).map(|at| at..at + self.prover.values[value].size as i64);
        let own = bytes(value)?;
        let others = self.phi_arrays.keys().filter_map(|other| Some((*other, bytes(*other)?)));
        let mut others = others.filter(|(_, other)| *other != own);
        if let Some((wider, at)) = others.clone().find(|(_, other)| other.start <= own.start && own.end <= other.end) {
            return Some(Overlap::Within(wider, (own.start - at.start) as usize));
        }
        others.any(|(_, other)| own.start <= other.start && other.end <= own.end).then_some(())?;
        let half = self.prover.values[value].size / 2;
        Some(Overlap::Around([0, half].map(|at| self.prover.values.extract(value, at, half))))
    }

    /// Has the kernel keep a cell up to date.
    fn deliver(&mut self, cell: Val) -> Lifting<()> {
        match self.overlap(cell) {
            Some(Overlap::Around(halves)) => halves.into_iter().try_for_each(|half| self.deliver(half)),
            None if !self.phi_arrays.contains_key(&cell) => self.give_home(cell),
            _ => Ok(()),
        }
    }

    fn give_home(&mut self, mut value: Val) -> Lifting<()> {
        let mut web = web_of(self.prover, &self.regions.live, value);
        if web.iter().any(|member| self.phi_arrays.contains_key(member)) {
            let is_new_phi =
                matches!(self.prover.values[value].kind, Kind::Phi { .. }) && !self.phi_arrays.contains_key(&value);
            web = is_new_phi.then_some(value).into_iter().collect();
        }
        if web.is_empty() {
            if !self.spilled.insert(value) {
                return Err(LiftReason::ValueOriginUnknown.into());
            }
            // A loop's last value need only be kept in its last iteration.
            let mut last_iterations = Vec::new();
            while let Kind::Exit(exit, inner) = self.prover.values[value].kind {
                last_iterations.push(self.prover.exits[exit].1.clone());
                value = inner;
            }
            let array = self.new_temp(self.prover.values[value].size, None)?;
            self.keep(value, array, self.prover.values[value].place);
            if let Some(write) = self.writes.last_mut() {
                write.domain = last_iterations.iter().fold(write.domain.clone(), |domain, last| domain.intersect(last));
            }
            return Ok(());
        }
        let cell = web.iter().find_map(|member| self.outermost_cell(*member));
        let array = self.new_temp(self.prover.values[value].size, cell)?;
        // A loop-carried value is read from its temporary without proof, so its stores must be the last at their places.
        let mut members: Vec<Val> = web.into_iter().collect();
        members.sort_by_key(|member| (matches!(self.prover.values[*member].kind, Kind::Phi { .. }), *member != value));
        let mut taken = HashSet::new();
        for member in members {
            match (self.prover.values[member].kind.clone(), self.prover.phi_inputs(member)) {
                (Kind::Phi { .. }, _) if self.outermost_cell(member).is_some_and(|own| Some(own) != cell) => {}
                (Kind::Phi { scope, .. }, Some((initial, latch))) => {
                    let places = [self.prover.scopes[scope].before, self.prover.scopes[scope].end];
                    if places.iter().any(|place| taken.contains(place)) {
                        continue;
                    }
                    taken.extend(places);
                    self.phi_arrays.insert(member, array);
                    if self.outermost_cell(member).is_none() {
                        self.keep(initial, array, self.prover.scopes[scope].before);
                    }
                    latch.into_iter().for_each(|latch| self.keep(latch, array, self.prover.scopes[scope].end));
                    self.crosses_iterations(array, scope);
                }
                (Kind::Exit(..), _) => {}
                _ => self.keep(member, array, self.prover.values[member].place),
            }
        }
        Ok(())
    }

    fn crosses_iterations(&mut self, array: usize, scope: usize) {
        if let Some(temp) = array.checked_sub(self.regions.list.len()) {
            self.temps[temp].private_depth = self.temps[temp].private_depth.min(self.prover.scopes[scope].depth - 1);
        }
    }

    fn position_of(&self, value: Val) -> Position {
        let place = self.prover.values[value].place;
        Position { order: (place, 0), scope: self.prover.places[place].scope }
    }

    /// `home`, if nothing overwrites it between the positions. `from` is in a scope around `to`.
    fn surviving(&mut self, home: Option<Home>, from: Position, to: Position, domain: &Set) -> Found {
        let Some(Home::Cell(array, offset)) = &home else { return Ok(home) };
        let entered = self.prover.path_of(to.scope).get(self.prover.scopes[from.scope].depth).copied();
        let end = entered.map_or(to.order, |inner| (self.prover.scopes[inner].end, usize::MAX));
        let mut outer = None;
        for at in 0..self.writes.len() {
            let write = &self.writes[at];
            let between = from.order < write.at.order && write.at.order < end;
            let Some((_, written)) = write.target.as_ref().filter(|target| between && target.0 == *array) else {
                continue;
            };
            let same = written.clone().equals(offset.clone());
            if same.as_constant() != Some(false) {
                let outer = outer.get_or_insert_with(|| self.outer_part(domain, from.scope));
                if !self.prover.facts.rule_out(&outer.intersect(&write.domain).and(&same))? {
                    return Ok(None);
                }
            }
        }
        Ok(home)
    }

    /// Where `value` can be read at `at`, in all of `domain`, without computing it again.
    pub fn home(&mut self, value: Val, at: Position, domain: &Set) -> Found {
        let node = self.prover.values[value].clone();
        let own = match &node.kind {
            Kind::Constant(_) | Kind::Entry(_) => Some(Home::Fixed(value)),
            Kind::Int(index) => Some(Home::Index(index.clone())),
            Kind::Load(address) => match self.regions.locate(node.place, address) {
                (region, _) if self.regions.list[region].fixed => Some(Home::Fixed(value)),
                (region, _) if self.regions.list[region].element != node.size => {
                    return if self.prover.hints.fields { Ok(None) } else { Err(Stop::MixedSizes.into()) };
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
                self.either(&cond, domain, |flow, side, part| flow.home(if side { yes } else { no }, at, part))
            }
            _ => Ok(None),
        };
        self.visiting.pop();
        let is_choice = matches!(self.prover.values[value].kind, Kind::Choice(..));
        if is_choice { found } else { self.surviving(found?, self.position_of(value), at, domain) }
    }

    fn stored(&mut self, value: Val, at: Position, domain: &Set) -> Found {
        let holds_it = |write: &&Write| {
            write.value == value
                && write.when.is_none()
                && write.at.order < at.order
                && self.prover.encloses(write.at.scope, at.scope)
        };
        let mut candidates: Vec<Write> = self.writes.iter().filter(holds_it).cloned().collect();
        candidates.sort_by_key(|write| std::cmp::Reverse(write.at.order));
        for write in candidates {
            if domain.is_plainly(&write.domain) || self.prover.facts.rule_out(&domain.subtract(&write.domain))? {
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
        let (yes, no) = match self.prover.facts.split(domain, cond)? {
            [Some(yes), Some(no)] => (yes, no),
            [yes, _] => return find(self, yes.is_some(), domain),
        };
        let Some(first) = find(self, true, &yes)? else { return Ok(None) };
        let Some(second) = find(self, false, &no)? else { return Ok(None) };
        let is_plain = |index: &Index| !index.terms().iter().any(|term| matches!(term.0, Atom::If(..)));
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
        let counter = self.prover.scopes[scope].counter();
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
        let Some((initial, latch)) = self.prover.phi_inputs(phi).filter(|_| kept.is_some() == is_outermost) else {
            return Ok(kept);
        };
        let own = &self.prover.scopes[scope];
        let (counter, before) = (own.counter(), Position { order: (own.before, usize::MAX), scope: own.parent });
        let end = Position { order: (own.end, usize::MAX), scope };
        self.either(
            &Index::var(counter).at_least(1),
            &self.outer_part(domain, scope),
            |flow, later, part| match latch {
                Some(latch) if later => {
                    // The outer loop's register is brought up to date anyway. Reading an array in its place keeps the
                    // iterations from all depending on one cell.
                    let end = if is_outermost { Position { order: (end.order.0, 0), ..end } } else { end };
                    let found = flow.home(latch, end, &part.replace(counter, &(Index::var(counter) + 1)));
                    match flow.translated(found, scope, &(Index::var(counter) - 1)) {
                        Ok(Some(Home::Cell(array, at))) if array < flow.regions.list.len() => Ok(Some(Home::Cell(array, at))),
                        Ok(_) | Err(Snag::Split(_)) if is_outermost => Ok(kept.clone()),
                        found => found,
                    }
                }
                _ if is_outermost => Ok(kept.clone()),
                _ => {
                // An accumulator may start from a constant that was also stored in its cell.
                let outer = part.exists(counter..DIMS);
                let stored = if flow.prover.values.bits(initial).is_some() { flow.stored(initial, before, &outer)? } else { None };
                let is_its_cell = |home: &Home| {
                    let same = |write: &Write| matches!((home, &write.target), (Home::Cell(a, at), Some((b, offset))) if a == b && at == offset);
                    flow.writes.iter().any(|write| Some(write.value) == latch && same(write))
                };
                stored.filter(is_its_cell).map_or_else(|| flow.home(initial, before, &outer), |home| Ok(Some(home)))
            }
            },
        )
    }

    fn exit_home(&mut self, exit: usize, inner: Val, domain: &Set) -> Found {
        let (scope, taken) = self.prover.exits[exit].clone();
        let own = &self.prover.scopes[scope];
        let (end, last, outer) =
            (Position { order: (own.end, 0), scope }, own.last.clone(), self.outer_part(domain, own.parent));
        let found = self.home(inner, end, &outer.intersect(&taken));
        Ok(self.translated(found, scope, &last)?.map(|home| match home {
            Home::Cell(array, offset) => Home::Cell(array, outer.simplify(&offset)),
            other => other,
        }))
    }
}
