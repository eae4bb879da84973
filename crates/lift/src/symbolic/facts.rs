//! The nest's inputs, and what the proof assumes about them.
//!
//! An integer is its value in the snapshot plus a *delta*: a sum of how far each input has moved since. Addresses
//! keep their deltas, and so may move freely. Wherever a value decides something, its delta is *resolved*: pinned
//! to zero if all snapshots agree on it, and made a parameter if they do not.

use super::vars::{COUNT, DIMS, delta_of, gcd, has_counters, split_delta};
use crate::stop::{Lifting, Stop};
use outboard_contract::vars::{INPUTS, PARAMS};
use outboard_contract::{Cell, Input, Machine, Snapshot, Source, Step};
use outboard_ir::{Cond, Index, Statement, Type};
use outboard_isl::Set;
use outboard_reason::LiftReason;
use std::cell::RefCell;

/// The unit in which the program's memory is fetched.
const PAGE: u64 = 4096;
/// A judgement: sizes move less than this, and a delta that moves more is the distance between unrelated arrays.
const MAX_PARAM: i64 = 1 << 36;
/// Where linkers put an executable that is not position independent. Smaller integers are taken for numbers.
const LOWEST_ADDRESS: u64 = 0x40_0000;

#[derive(Clone)]
pub struct Assumed {
    pub params: Vec<Index>,
    pub conditions: Vec<Cond>,
    pub checks: Vec<Statement>,
    /// The parameter values for which the proof holds.
    pub context: Set,
    /// The parameter values of the snapshots.
    points: Set,
}

pub struct Facts<'a> {
    /// The first is the one that the kernel is for. The others show what varies.
    pub snapshots: Vec<Snapshot>,
    /// The first snapshot, one outer iteration later.
    ahead: Option<Snapshot>,
    fetch: &'a mut dyn FnMut(u64) -> Option<Vec<u8>>,
    pub inputs: Vec<Input>,
    /// The variables' values in each snapshot, then in `ahead`. Parameters are not filled in.
    movements: Vec<Vec<i64>>,
    pub assumed: Assumed,
    /// Whether this is the pass that proves.
    pub exact: bool,
}

impl Assumed {
    fn nothing() -> Assumed {
        let all = Set::new(DIMS, &Cond::TRUE);
        Assumed { params: Vec::new(), conditions: Vec::new(), checks: Vec::new(), context: all.clone(), points: all }
    }
}

impl<'a> Facts<'a> {
    pub fn new(snapshots: Vec<Snapshot>, fetch: &'a mut dyn FnMut(u64) -> Option<Vec<u8>>) -> Self {
        let movements = vec![vec![0; INPUTS]; snapshots.len()];
        Facts {
            snapshots,
            ahead: None,
            fetch,
            inputs: Vec::new(),
            movements,
            assumed: Assumed::nothing(),
            exact: false,
        }
    }

    /// Starts afresh, now knowing how an outer iteration moves the inputs.
    pub fn look_ahead(&mut self, steps: &[Step]) {
        let mut ahead = self.snapshots[0].clone();
        for step in steps {
            let bits = ahead.cell(step.cell, step.ty.bytes()).unwrap_or(0).wrapping_add_signed(step.stride);
            let bytes = &bits.to_le_bytes()[..step.ty.bytes()];
            match step.cell {
                Cell::Register(offset) => ahead.registers[offset..][..bytes.len()].copy_from_slice(bytes),
                Cell::Frame(offset) => {
                    ahead
                        .memory
                        .insert(0, (self.snapshots[0].stack_pointer().wrapping_add_signed(offset), bytes.into()));
                }
            }
        }
        self.ahead = Some(ahead);
        self.movements.push(vec![0; INPUTS]);
        for input in self.inputs.clone() {
            self.record_movement(self.snapshots.len(), &input);
        }
        self.assumed = Assumed::nothing();
    }

    /// Reads the program's memory as it is now, where the first snapshot lacks it.
    pub fn peek(&mut self, address: u64, len: usize) -> Option<u64> {
        for byte in [address, address.wrapping_add(len as u64 - 1)] {
            if self.snapshots[0].load(address, len).is_none() {
                let page = (byte / PAGE * PAGE, (self.fetch)(byte / PAGE * PAGE)?);
                self.ahead.iter_mut().for_each(|ahead| ahead.memory.push(page.clone()));
                self.snapshots[0].memory.push(page);
            }
        }
        self.snapshots[0].load(address, len)
    }

    /// The first snapshot, with the program's memory behind it.
    pub fn live(&mut self) -> impl Machine + use<'_, 'a> {
        struct Live<'f, 'a>(RefCell<&'f mut Facts<'a>>);
        impl Machine for Live<'_, '_> {
            fn register(&self, offset: usize, len: usize) -> u64 {
                self.0.borrow().snapshots[0].register(offset, len)
            }
            fn load(&self, address: u64, len: usize) -> Option<u64> {
                self.0.borrow_mut().peek(address, len)
            }
            fn module_base(&self) -> u64 {
                self.0.borrow().snapshots[0].module_base
            }
        }
        Live(RefCell::new(self))
    }

    fn prefetch(&mut self, input: &Input, sample: usize) {
        match &input.source {
            Source::Memory(address) => self.peek(address.eval(&self.movements[sample]) as u64, input.ty.bytes()),
            Source::Cell(Cell::Frame(at)) => {
                self.peek(self.snapshots[0].stack_pointer().wrapping_add_signed(*at), input.ty.bytes())
            }
            _ => None,
        };
    }

    fn record_movement(&mut self, sample: usize, input: &Input) {
        if sample == self.snapshots.len() {
            self.prefetch(input, sample);
        }
        let machine = self.snapshots.get(sample).or(self.ahead.as_ref());
        let value = machine.and_then(|machine| input.read(machine, &self.movements[sample]));
        self.movements[sample].push(value.map_or(0, |value| value.wrapping_sub(input.snapshot)));
    }

    /// The input's number. `None` if its memory cannot be read.
    pub fn input(&mut self, source: Source, ty: Type) -> Option<usize> {
        if let Some(known) = self.inputs.iter().position(|input| input.source == source && input.ty == ty) {
            return Some(known);
        }
        let mut input = Input { source, ty, snapshot: 0 };
        self.prefetch(&input, 0);
        input.snapshot = input.read(&self.snapshots[0], &self.movements[0])?;
        (0..self.movements.len()).for_each(|sample| self.record_movement(sample, &input));
        self.inputs.push(input);
        Some(self.inputs.len() - 1)
    }

    /// A table's entry is taken to move with its address where a snapshot does not show it, or may be past the end.
    pub fn extrapolate(&mut self, input: usize, address: &Index, step: i64, pitch: i64) {
        for (sample, moved) in self.variation(&delta_of(address)).into_iter().enumerate().skip(1) {
            let read = |snapshot| self.inputs[input].read(snapshot, &self.movements[sample]);
            if self.snapshots.get(sample).and_then(read).is_none() {
                self.movements[sample][INPUTS + input] = (moved / step).wrapping_mul(pitch);
            }
        }
    }

    pub fn value_of(&self, input: usize) -> Index {
        Index::var(INPUTS + input) + self.inputs[input].snapshot
    }

    pub fn assume(&mut self, cond: Cond) {
        if cond.as_constant() != Some(true) && !self.assumed.conditions.contains(&cond) {
            self.assumed.conditions.push(cond);
        }
    }

    /// A delta's value in each snapshot, then one iteration ahead.
    pub fn variation(&self, delta: &Index) -> Vec<i64> {
        self.movements.iter().map(|vars| delta.eval(vars)).collect()
    }

    pub fn is_steady(&self, delta: &Index) -> bool {
        self.variation(delta).iter().all(|moved| *moved == 0)
    }

    pub fn is_address_like(&self, delta: &Index) -> bool {
        let large = |input: &Input| input.ty == Type::I64 && input.snapshot.unsigned_abs() >= LOWEST_ADDRESS;
        delta.any_var(&|var| var >= INPUTS && large(&self.inputs[var - INPUTS]))
    }

    fn drop_snapshots(&self, unfit: impl Fn(usize) -> bool, otherwise: LiftReason) -> Stop {
        let dropped: Vec<usize> = (1..self.snapshots.len()).filter(|sample| unfit(*sample)).collect();
        if dropped.is_empty() { otherwise.into() } else { Stop::UnfitSnapshots(dropped) }
    }

    /// The delta in terms of the parameters that exist, if the snapshots allow that.
    pub fn express(&self, delta: &Index) -> Option<Index> {
        let wanted = self.variation(delta);
        if wanted.iter().all(|moved| *moved == 0) {
            return Some(Index::default());
        }
        let columns: Vec<Vec<i64>> = self.assumed.params.iter().map(|param| self.variation(param)).collect();
        solve(&columns, &wanted).map(|factors| Index::linear(&factors, 0))
    }

    /// The index without its delta, under a condition that the guard will check.
    pub fn resolve(&mut self, index: &Index) -> Lifting<Index> {
        let (plain, delta) = split_delta(index);
        let value = match self.express(&delta) {
            Some(value) => value,
            None => self.new_param(&delta)?,
        };
        self.assume(delta.equals(value.clone()));
        Ok(plain + value)
    }

    fn new_param(&mut self, delta: &Index) -> Lifting<Index> {
        let moved = self.variation(delta);
        let far = |sample: usize| moved[sample].unsigned_abs() > MAX_PARAM as u64;
        if (0..moved.len()).any(far) {
            return Err(self.drop_snapshots(far, LiftReason::IntegerVariesTooWidely));
        }
        let (var, unit) = (self.assumed.params.len(), moved.iter().fold(0, |unit, moved| gcd(unit, *moved)));
        if var == PARAMS {
            return Err(self.drop_snapshots(|sample| sample + 1 == self.snapshots.len(), LiftReason::TooManySizes));
        }
        // One outer iteration counts upwards, which reads best.
        let sign = if moved[moved.len() - 1] < 0 { -1 } else { 1 };
        self.assumed.params.push((delta.clone() * sign).floor_div(unit));
        let most = MAX_PARAM / unit;
        let limits = Cond::all([Index::var(var).at_least(-most), Index::var(var).at_most(most)]);
        self.assumed.context = self.assumed.context.and(&limits);
        let point = |sample| Cond::all(self.point(sample).iter().enumerate().map(|(p, v)| Index::var(p).equals(*v)));
        self.assumed.points = Set::new(DIMS, &Cond::any((0..self.snapshots.len()).map(point)));
        Ok(Index::var(var) * (unit * sign))
    }

    /// The index's one value, if it has no counters and does not change from one outer iteration to the next.
    pub fn pin(&mut self, index: &Index) -> Lifting<Option<i64>> {
        if has_counters(index) {
            return Ok(None);
        }
        let params = &self.assumed.params;
        let values = self.variation(&index.substitute(&|var| params.get(var).cloned().unwrap_or(Index::var(var))));
        if self.ahead.is_some() && values[values.len() - 1] != values[0] {
            return Ok(None);
        }
        if values.iter().any(|value| *value != values[0]) {
            return Err(self.drop_snapshots(|sample| values[sample] != values[0], LiftReason::FixedValueVaries));
        }
        let resolved = self.resolve(index)?;
        self.exclude(&Set::new(DIMS, &resolved.equals(values[0]).negated()), LiftReason::FixedValueVaries)?;
        Ok(Some(values[0]))
    }

    /// The parameters of a snapshot.
    pub fn point(&self, sample: usize) -> Vec<i64> {
        self.assumed.params.iter().map(|param| param.eval(&self.movements[sample])).collect()
    }

    /// Whether some snapshot has iterations in the set.
    pub fn is_possible(&self, set: &Set) -> bool {
        !set.intersect(&self.assumed.points).is_empty()
    }

    /// The first snapshot that has iterations in the set, and those iterations.
    pub fn witness(&self, set: &Set) -> Option<(usize, Set)> {
        (0..self.snapshots.len()).map(|sample| (sample, set.at(&self.point(sample)))).find(|(_, set)| !set.is_empty())
    }

    /// Makes the guard refuse the parameters for which the set has iterations. Only the exact pass does so.
    pub fn exclude(&mut self, set: &Set, otherwise: LiftReason) -> Lifting<()> {
        if !self.exact {
            return Ok(());
        }
        let set = set.intersect(&self.assumed.context);
        if set.is_empty() {
            return Ok(());
        }
        let hit = |set: &Set, sample: usize| !set.at(&self.point(sample)).is_empty();
        if self.is_possible(&set) {
            return Err(self.drop_snapshots(|sample| hit(&set, sample) && !hit(&set, 0), otherwise));
        }
        let rough = set.shadow(COUNT..DIMS).without_divs();
        let bad = if self.is_possible(&rough) { set.exists(COUNT..DIMS) } else { rough };
        let allowed = self.assumed.context.subtract(&bad.coalesce()).coalesce();
        let mut pieces = if allowed.piece_count() == 1 { vec![allowed] } else { allowed.pieces() };
        pieces.retain(|piece| self.is_possible(piece));
        let allowed = pieces.into_iter().reduce(|a, b| a.union(&b)).ok_or(otherwise)?;
        self.assumed.context = allowed.coalesce();
        Ok(())
    }

    /// Whether the set is empty for the snapshots. If so, the guard will keep it empty.
    pub fn rule_out(&mut self, set: &Set) -> Lifting<bool> {
        if self.is_possible(set) {
            return Ok(false);
        }
        self.exclude(set, LiftReason::ConditionNotCheckable)?;
        Ok(true)
    }

    /// Whether `cond` holds in all of `domain`. If so, the guard will keep it so.
    pub fn holds(&mut self, domain: &Set, cond: &Cond) -> Lifting<bool> {
        match cond.as_constant() {
            Some(holds) => Ok(holds),
            None => self.rule_out(&domain.and(&cond.negated())),
        }
    }

    /// Splits `domain` by `cond`. A side that no snapshot takes is `None`.
    pub fn split(&mut self, domain: &Set, cond: &Cond) -> Lifting<[Option<Set>; 2]> {
        Ok(if self.holds(domain, cond)? {
            [Some(domain.clone()), None]
        } else if self.holds(domain, &cond.negated())? {
            [None, Some(domain.clone())]
        } else {
            [cond.clone(), cond.negated()].map(|side| Some(domain.and(&side).coalesce()))
        })
    }
}

/// Whole factors with which the columns sum to `wanted`.
fn solve(columns: &[Vec<i64>], wanted: &[i64]) -> Option<Vec<i64>> {
    let row = |at: usize| columns.iter().map(|column| column[at] as f64).chain([wanted[at] as f64]).collect();
    let mut rows: Vec<Vec<f64>> = (0..wanted.len()).map(row).collect();
    let mut pivots: Vec<Option<usize>> = Vec::new();
    for column in 0..columns.len() {
        let free = (0..rows.len()).filter(|at| !pivots.contains(&Some(*at)) && rows[*at][column].abs() > 1e-6);
        let pivot = free.max_by(|a, b| rows[*a][column].abs().total_cmp(&rows[*b][column].abs()));
        if let Some(pivot) = pivot {
            let unit: Vec<f64> = rows[pivot].iter().map(|value| value / rows[pivot][column]).collect();
            for row in &mut rows {
                let factor = row[column];
                row.iter_mut().zip(&unit).for_each(|(value, unit)| *value -= factor * unit);
            }
            rows[pivot] = unit;
        }
        pivots.push(pivot);
    }
    let factors: Vec<i64> = pivots.iter().map(|p| p.map_or(0, |at| rows[at][columns.len()].round() as i64)).collect();
    let sum = |at: usize| columns.iter().zip(&factors).map(|(c, f)| i128::from(c[at]) * i128::from(*f)).sum::<i128>();
    (0..wanted.len()).all(|at| sum(at) == wanted[at].into()).then_some(factors)
}
