//! Reads a value as an index: an affine function of the loop counters and the inputs.

use super::log::{IndexLog, InputLoad, RowLoad};
use super::origin::{Origin, Purpose};
use crate::hints::Hints;
use crate::stop::Lifting;
use crate::symbolic::facts::Facts;
use crate::symbolic::loops::{LoopExit, LoopTree};
use crate::symbolic::state::cell_at;
use crate::symbolic::value::{Kind, Val, Values, integer_type, wrapped};
use crate::symbolic::vars::{COUNTERS, delta_of, gcd, has_counters, split_delta};
use outboard_contract::{Source, Table};
use outboard_ir::{Cond, Index, Op};
use outboard_isl::Set;

/// Linux by default maps nothing below this, so a table of smaller words holds no pointers.
const LOWEST_ROW_ADDRESS: i64 = 1 << 16;
/// A judgement: rows that are further apart are separate allocations, and evenly spaced by chance at most.
const MAX_PITCH: u64 = 1 << 32;

/// The parts of a proof that reasoning about integers needs. It never adds a place or a loop.
pub struct Affine<'p, 'a> {
    pub values: &'p mut Values,
    pub facts: &'p mut Facts<'a>,
    pub loops: &'p LoopTree,
    pub hints: &'p Hints,
    pub log: &'p mut IndexLog,
}

impl Affine<'_, '_> {
    /// Runs `work`, and undoes what it assumed and logged unless `keep` says otherwise of its result.
    pub(super) fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Lifting<T>,
        keep: impl FnOnce(&T) -> bool,
    ) -> Lifting<T> {
        let (assumed, log) = (self.facts.assumed.clone(), self.log.clone());
        let result = work(self)?;
        if !keep(&result) {
            self.facts.assumed = assumed;
            *self.log = log;
        }
        Ok(result)
    }

    /// As `index_of`, for a value without which the proof cannot go on.
    pub fn address_of(&mut self, value: Val, domain: &Set) -> Lifting<Index> {
        let index = self.index_of(value, domain)?;
        index.ok_or_else(|| Origin::of(self.values, self.loops, value).stop(Purpose::Address))
    }

    /// An index that equals the value on `domain`, modulo the value's width.
    pub fn index_of(&mut self, value: Val, domain: &Set) -> Lifting<Option<Index>> {
        let size = self.values[value].size;
        let ty = integer_type(size);
        Ok(match self.values[value].kind.clone() {
            Kind::Constant(bits) => Some(ty.signed(bits).into()),
            Kind::Int(index) => Some(index),
            Kind::Entry(offset) => self.facts.input(Source::Cell(cell_at(offset)), ty).map(|n| self.facts.value_of(n)),
            Kind::Load(address) => self.loaded_index(value, &address)?,
            Kind::Concat(parts) => {
                for high in &parts[1..] {
                    let Some(index) = self.index_of(*high, domain)? else { return Ok(None) };
                    if self.facts.pin(&index)? != Some(0) {
                        return Ok(None);
                    }
                }
                self.unsigned(parts[0], domain)?
            }
            Kind::Part(whole, offset) => match self.index_of(whole, domain)? {
                Some(index) if offset == 0 => Some(wrapped(index, size)),
                Some(index) if !self.facts.is_address_like(&index) => {
                    let index = self.facts.resolve(&index)?;
                    self.stays_within(&index, 0, (1 << (8 * offset)) - 1, domain)?.then(Index::default)
                }
                _ => None,
            },
            Kind::Op { op: op @ (Op::SignExtend | Op::ZeroExtend), args, .. } => match &self.values[args[0]].kind {
                Kind::Test(cond) => {
                    let set = if op == Op::SignExtend { -1 } else { 1 };
                    Some(domain.simplify(&Index::choose(cond.clone(), set.into(), 0.into())))
                }
                _ if self.values[args[0]].size == 0 => None,
                _ if op == Op::SignExtend => self.signed(args[0], domain)?,
                _ => self.unsigned(args[0], domain)?,
            },
            // A register that is saved and restored around a call on one path is the same on both.
            Kind::Op { op: Op::Select, args, .. } if !self.is_data(value) => {
                let agreed = |affine: &mut Self| {
                    let (Some(yes), Some(no)) = (affine.index_of(args[1], domain)?, affine.index_of(args[2], domain)?)
                    else {
                        return Ok(None);
                    };
                    let distance = yes - no.clone();
                    let agree = affine.facts.express(&delta_of(&distance)).is_some()
                        && affine.facts.resolve(&distance)? == 0.into();
                    Ok(agree.then_some(no))
                };
                self.attempt(agreed, Option::is_some)?
            }
            Kind::Choice(..) | Kind::Exit(..) => {
                if !self.log.joined.contains_key(&value) {
                    let index = self.joined_index(value)?;
                    self.log.joined.insert(value, index);
                }
                self.log.joined[&value].clone().map(|index| {
                    let (plain, delta) = split_delta(&index);
                    domain.simplify(&plain) + delta
                })
            }
            _ => None,
        })
    }

    fn joined_index(&mut self, value: Val) -> Lifting<Option<Index>> {
        let domain = self.loops.places[self.values[value].place].domain.clone();
        let index = match self.values[value].kind.clone() {
            Kind::Choice(cond, yes, no) => {
                let Some(yes) = self.index_of(yes, &domain.and(&cond))? else { return Ok(None) };
                let Some(no) = self.index_of(no, &domain.and(&cond.negated()))? else { return Ok(None) };
                Index::choose(cond, self.facts.resolve(&(yes - no.clone()))?, 0.into()) + no
            }
            Kind::Exit(exit, inner) => {
                let LoopExit { scope, taken } = self.loops.exits[exit].clone();
                let Some(index) = self.index_of(inner, &taken)? else { return Ok(None) };
                index.replace(self.loops.scopes[scope].counter(), &self.loops.scopes[scope].last)
            }
            _ => return Ok(None),
        };
        let (plain, delta) = split_delta(&index);
        Ok(Some(domain.simplify(&plain) + delta))
    }

    /// A loose pass does not know its loops' ends yet, so it takes on trust what depends on them.
    pub(super) fn stays_within(&mut self, index: &Index, least: i64, most: i64, domain: &Set) -> Lifting<bool> {
        if !self.facts.exact && has_counters(index) {
            return Ok(true);
        }
        self.facts.holds(domain, &Cond::all([index.clone().at_least(least), index.clone().at_most(most)]))
    }

    /// The value's exact index, read with its sign. An address keeps its delta, and is checked when compared.
    pub fn signed(&mut self, value: Val, domain: &Set) -> Lifting<Option<Index>> {
        let size = self.values[value].size;
        let Some(index) = self.index_of(value, domain)? else { return Ok(None) };
        let is_input = matches!(self.values[value].kind, Kind::Entry(_) | Kind::Load(_)) && !has_counters(&index);
        if is_input || size == 8 && self.facts.is_address_like(&index) {
            return Ok(Some(index));
        }
        let index = wrapped(self.facts.resolve(&index)?, size);
        let most = (integer_type(size).mask() >> 1) as i64;
        // 64-bit limits are kept a little short, so that comparisons on them cannot overflow.
        let most = most.min(1 << 61);
        Ok((index.as_constant().is_some() || self.stays_within(&index, -most - 1, most, domain)?).then_some(index))
    }

    /// The value's exact index without a delta, read with its sign.
    pub fn resolved(&mut self, value: Val, domain: &Set) -> Lifting<Option<Index>> {
        let Some(index) = self.signed(value, domain)? else { return Ok(None) };
        let address_like = self.facts.is_address_like(&index);
        let index = self.facts.resolve(&index)?;
        let fits =
            !address_like || index.as_constant().is_some() || self.stays_within(&index, -1 << 61, 1 << 61, domain)?;
        Ok(fits.then_some(index))
    }

    /// The value's exact index without a delta, read without a sign.
    pub(super) fn unsigned(&mut self, value: Val, domain: &Set) -> Lifting<Option<Index>> {
        let size = self.values[value].size;
        let Some(index) = self.resolved(value, domain)? else { return Ok(None) };
        if self.stays_within(&index, 0, 1 << 62, domain)? {
            return Ok(Some(index));
        }
        Ok((size < 8).then(|| {
            domain.simplify(&Index::choose(index.clone().at_least(0), index.clone(), index + (1i64 << (8 * size))))
        }))
    }

    /// Whether a value is plainly data. Checked first, so that the other operand assumes nothing in vain.
    pub fn is_data(&self, value: Val) -> bool {
        match &self.values[value].kind {
            Kind::Load(address) => has_counters(address) && !self.may_be_table(value),
            Kind::Op { op: Op::SignExtend | Op::ZeroExtend, args, .. } => self.is_data(args[0]),
            Kind::Concat(parts) => parts.iter().any(|part| self.is_data(*part)),
            Kind::Op { op: Op::Select, args, .. } => self.is_data(args[1]) || self.is_data(args[2]),
            Kind::Op { .. } | Kind::Call { .. } | Kind::Gather { .. } | Kind::Phi { .. } | Kind::Clobbered => true,
            _ => false,
        }
    }

    /// A load as an index: an input if its address is fixed, or else an entry of a table of rows.
    fn loaded_index(&mut self, load: Val, address: &Index) -> Lifting<Option<Index>> {
        let size = self.values[load].size;
        if self.hints.is_fixed_address(address) {
            let input = self.facts.input(Source::Memory(address.clone()), integer_type(size));
            self.log.input_loads.extend(input.map(|input| InputLoad { place: self.values[load].place, input }));
            return Ok(input.map(|input| self.facts.value_of(input)));
        }
        Ok(self.table_entry(load, address))
    }

    fn loaded_by(&self, load: Val) -> u64 {
        self.loops.places[self.values[load].place].instruction
    }

    fn may_be_table(&self, load: Val) -> bool {
        let (hints, instruction) = (self.hints, self.loaded_by(load));
        hints.row_tables
            && (self.values[load].size == 8 || hints.index_loads.contains(&instruction))
            && !hints.uneven_tables.contains(&instruction)
    }

    /// Takes the table that a load reads to be evenly spaced, going by two of its entries. `super::tables` checks the
    /// rest.
    fn table_entry(&mut self, load: Val, address: &Index) -> Option<Index> {
        (self.may_be_table(load) && has_counters(address)).then_some(())?;
        let (instruction, ty) = (self.loaded_by(load), integer_type(self.values[load].size));
        let domain = self.loops.places[self.values[load].place].domain.clone();
        let (plain, delta) = split_delta(address);
        let step = plain.terms().iter().fold(0, |step, (_, factor)| gcd(step, *factor));
        let entry = (plain.clone() - plain.constant()).floor_div(step);
        let iterations = domain.at(&self.facts.point(0));
        // An entry that the next iteration reads is still in the table when few iterations are left.
        let point = iterations.fix(COUNTERS, 0).sample().or_else(|| iterations.sample())?;
        let anchor = entry.eval(&point);
        let other = iterations.and(&entry.clone().equals(anchor).negated()).sample().map(|point| entry.eval(&point));
        // A loose pass may look past the table's end, so the neighbour nearest the anchor is the one to read.
        let other = other.map_or(anchor, |other| anchor + (other - anchor).signum());
        let address = delta + plain.constant() + anchor * step;
        let input = self.facts.input(Source::Memory(address.clone()), ty)?;
        let (first, origin) = (self.facts.inputs[input].snapshot, self.facts.value_of(input));
        let second = ty.signed(self.facts.peek((address.constant() + (other - anchor) * step) as u64, ty.bytes())?);
        let is_wanted = self.hints.index_loads.contains(&instruction) || first.min(second) >= LOWEST_ROW_ADDRESS;
        (is_wanted && first.abs_diff(second) <= MAX_PITCH).then_some(())?;
        let (pitch, entry) = ((second - first) * (other - anchor), entry - anchor);
        self.facts.extrapolate(input, &address, step, pitch);
        let (first, last) = (Index::default(), Index::default());
        let table = Table { address, ty, step, first, last, origin: origin.clone(), pitch };
        self.log.row_loads.push(RowLoad { instruction, domain, entry: entry.clone(), table });
        Some(origin + entry * pitch)
    }
}
