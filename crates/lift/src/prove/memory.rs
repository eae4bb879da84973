//! Loads and stores: to the frame, to constants, to inputs, to row tables and to arrays.

use super::facts::{gcd, split_form};
use super::integer::has_counters;
use super::state::{FRAME, State};
use super::value::{Kind, Val, integer_type};
use super::{COUNTERS, Prover, RowLoad, Store};
use crate::{Lifting, Stop};
use outboard_ir::{Atom, Index, Type};
use outboard_isl::Set;
use outboard_link::vars::INPUTS;
use outboard_link::{Cell, Machine, Source, Table, registers};

/// How far from the stack pointer a frame may reach, downwards for inlined calls and upwards for large locals.
const FRAME_REACH: std::ops::Range<i64> = -(1 << 16)..1 << 28;
const LOWEST_ADDRESS: i64 = 1 << 16;

impl Prover<'_> {
    pub fn address_of(&mut self, value: Val, domain: &Set) -> Lifting<Index> {
        match self.index_of(value, domain)? {
            Some(address) => Ok(address),
            None => Err(self.not_affine(value, "an address")),
        }
    }

    /// Why a value that steers the nest is data, or the hint that may make it an index.
    pub fn not_affine(&self, value: Val, what: &str) -> Stop {
        let (mut work, mut seen) = (vec![value], std::collections::HashSet::new());
        let (mut pointer_loaded, mut data_loaded) = (false, false);
        while let Some(value) = work.pop() {
            if seen.insert(value) {
                if let Kind::Load(_) = self.values[value].kind {
                    *if self.values[value].size == 8 { &mut pointer_loaded } else { &mut data_loaded } = true;
                }
                work.extend(self.values.operands(value));
            }
        }
        let carried = seen.iter().any(|value| matches!(self.values[*value].kind, Kind::Phi { .. }));
        let reason = if carried {
            format!("{what} {}", crate::CARRIED)
        } else if pointer_loaded || data_loaded {
            format!("{what} depends on data")
        } else {
            format!("{what} is not a linear function of the loop counters")
        };
        if (carried || pointer_loaded) && !self.hints.row_tables {
            Stop::TryRowTables(reason)
        } else {
            Stop::Decline(reason)
        }
    }

    pub fn module_address(&mut self, offset: u64) -> Index {
        let base = self.facts.input(Source::ModuleBase, Type::I64).filter(|_| self.module.movable);
        base.map_or(Index::default(), |base| self.facts.value_of(base)) + offset as i64
    }

    /// Whether the address is the same in every iteration, and is not known to be part of an array.
    pub fn is_fixed_address(&self, address: &Index) -> bool {
        let in_array = |at: i64| self.hints.arrays.iter().any(|range| range.contains(&at));
        split_form(address).0.as_constant().is_some_and(|at| !in_array(at))
    }

    fn sole_input(&self, address: &Index) -> Option<&Source> {
        let [(Atom::Var(var @ INPUTS..), 1)] = address.terms() else { return None };
        Some(&self.facts.inputs[var - INPUTS].source)
    }

    /// The offset in the state of a stack slot.
    fn slot(&mut self, address: &Index) -> Lifting<Option<i64>> {
        let stack = self.facts.snapshots[0].stack_pointer() as i64;
        let offset = address.constant().wrapping_sub(stack);
        let Some(&Source::Cell(Cell::Register(base))) = self.sole_input(address) else { return Ok(None) };
        if !FRAME_REACH.contains(&offset) || !self.is_fixed_address(address) {
            return Ok(None);
        }
        if base == registers::RBP {
            let rsp = self.facts.input(Source::Cell(Cell::Register(registers::RSP)), Type::I64);
            let gap = rsp.map(|rsp| address.clone() - self.facts.value_of(rsp)).unwrap_or_default();
            if self.facts.pin(&gap)?.is_none() {
                return Ok(None);
            }
            self.frame_pointer = Some(self.facts.snapshots[0].register(registers::RBP, 8) as i64 - stack);
        }
        Ok([registers::RSP, registers::RBP].contains(&base).then_some(FRAME + offset))
    }

    fn constant_at(&mut self, address: &Index, size: usize) -> Option<u64> {
        let fixed = if self.module.movable {
            self.sole_input(address)? == &Source::ModuleBase
        } else {
            address.terms().is_empty()
        };
        let offset = (address.constant() as u64).wrapping_sub(self.facts.snapshots[0].module_base);
        let bytes = self.module.read_only(offset).filter(|_| fixed)?.get(..size)?;
        let known = self.trace.constants.entry(offset).or_default();
        *known = size.max(*known);
        Some(bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte)))
    }

    pub fn load(&mut self, state: &State, address: Index, size: usize) -> Lifting<Val> {
        if let Some(offset) = self.slot(&address)? {
            return Ok(self.read(state, offset, size));
        }
        Ok(match self.constant_at(&address, size) {
            Some(bits) => self.values.constant(size, bits),
            None => self.values.make(size, Kind::Load(address)),
        })
    }

    /// A store has a place of its own, after its instruction's loads.
    pub fn store(&mut self, state: &mut State, address: Index, value: Val) -> Lifting<()> {
        let place = self.advance(state);
        self.store_at(place, state, address, value)
    }

    pub fn store_at(&mut self, place: usize, state: &mut State, mut address: Index, value: Val) -> Lifting<()> {
        if let Some(offset) = self.slot(&address)? {
            self.write(state, offset, value);
            return Ok(());
        }
        let parts = match &self.values[value].kind {
            Kind::Concat(parts) if parts.iter().all(|part| self.values.bits(*part).is_none()) => parts.clone(),
            _ => vec![value],
        };
        for value in parts {
            self.trace.stores.push(Store { place, address: address.clone(), value });
            address = address + self.values[value].size as i64;
        }
        Ok(())
    }

    /// A load as an index: an input if its address is fixed, or else an entry of a table of rows.
    pub(super) fn loaded_index(&mut self, load: Val, address: &Index) -> Lifting<Option<Index>> {
        let size = self.values[load].size;
        if self.is_fixed_address(address) {
            let input = self.facts.input(Source::Memory(address.clone()), integer_type(size));
            return Ok(input.map(|input| self.facts.value_of(input)));
        }
        if !self.hints.row_tables || size != 8 || !has_counters(address) {
            return Ok(None);
        }
        let domain = self.places[self.values[load].place].domain.clone();
        Ok(self.row_table(address, domain))
    }

    fn row_table(&mut self, address: &Index, domain: Set) -> Option<Index> {
        let (plain, form) = split_form(address);
        let step = plain.terms().iter().fold(0, |step, term| gcd(step, term.1));
        let entry = (plain.clone() - plain.constant()).floor_div(step);
        let iterations = domain.at(&self.facts.point(0));
        // An entry that the next iteration reads is still in the table when few iterations are left.
        let point = iterations.fix(COUNTERS, 0).sample().or_else(|| iterations.sample())?;
        let anchor = entry.eval(&point);
        let other = iterations.and(&entry.clone().equals(anchor).negated()).sample().map(|point| entry.eval(&point));
        // A loose pass may look past the table's end, so the neighbour nearest the anchor is the one to read.
        let other = other.map_or(anchor, |other| anchor + (other - anchor).signum());
        let address = form + plain.constant() + anchor * step;
        let origin = self.facts.input(Source::Memory(address.clone()), Type::I64)?;
        let (first, origin) = (self.facts.inputs[origin].snapshot, self.facts.value_of(origin));
        let second = self.facts.peek((address.constant() + (other - anchor) * step) as u64, 8)? as i64;
        if first < LOWEST_ADDRESS || second < LOWEST_ADDRESS || first.abs_diff(second) > 1 << 32 {
            return None;
        }
        let (pitch, entry) = ((second - first) * (other - anchor), entry - anchor);
        let (first, last) = (Index::default(), Index::default());
        let table = Table { address, step, first, last, origin: origin.clone(), pitch };
        self.trace.row_loads.push(RowLoad { domain, entry: entry.clone(), table });
        Some(origin + entry * pitch)
    }
}
