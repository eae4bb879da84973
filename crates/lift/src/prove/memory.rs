//! Loads and stores: to the frame, to constants, to inputs and to arrays.

use super::facts::split_form;
use super::state::{FRAME, State};
use super::value::{Kind, Val, integer_type};
use super::{Prover, Store};
use crate::stop::{Lifting, Stop};
use outboard_contract::vars::INPUTS;
use outboard_contract::{Cell, Machine, Source, registers};
use outboard_ir::{Atom, Index, Type};
use outboard_isl::Set;
use outboard_reason::LiftReason;
use std::collections::BTreeSet;

/// How far from the stack pointer a frame may reach, downwards for inlined calls and upwards for large locals.
const FRAME_REACH: std::ops::Range<i64> = -(1 << 16)..1 << 28;

/// What a value that must be affine is used for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Address,
    Exit,
    Length,
}

/// What a value that is not affine is computed from.
pub struct Origin {
    /// Whether it comes from a variable that a loop carries, and that has no known stride.
    pub is_carried: bool,
    /// Whether it comes from a load whose address varies.
    pub reads_array: bool,
    /// The instructions of all the loads that it comes from.
    pub loads: BTreeSet<u64>,
}

impl Origin {
    pub fn reason(&self, purpose: Purpose) -> LiftReason {
        match purpose {
            Purpose::Address if self.is_carried => LiftReason::AddressNotStrided,
            Purpose::Address if self.reads_array => LiftReason::AddressDependsOnData,
            Purpose::Address => LiftReason::AddressNotLinear,
            Purpose::Exit if self.is_carried => LiftReason::ExitNotStrided,
            Purpose::Exit if self.reads_array => LiftReason::ExitDependsOnData,
            Purpose::Exit => LiftReason::ExitNotLinear,
            Purpose::Length if self.is_carried => LiftReason::CopyLengthNotStrided,
            Purpose::Length => LiftReason::CopyLengthNotLinear,
        }
    }

    /// Whether reading some loads as tables could make the value affine. A carried pointer may start from a table.
    pub fn may_be_from_table(&self) -> bool {
        self.is_carried || !self.loads.is_empty()
    }

    /// The loads that are worth reading as tables of indices.
    pub fn index_loads(self) -> BTreeSet<u64> {
        if self.is_carried { BTreeSet::new() } else { self.loads }
    }

    pub fn stop(self, purpose: Purpose) -> Stop {
        let reason = self.reason(purpose);
        if self.may_be_from_table() { Stop::NotAffine(reason, self.index_loads()) } else { reason.into() }
    }
}

impl Prover<'_> {
    pub fn address_of(&mut self, value: Val, domain: &Set) -> Lifting<Index> {
        match self.index_of(value, domain)? {
            Some(address) => Ok(address),
            None => Err(self.origin(value).stop(Purpose::Address)),
        }
    }

    pub fn origin(&self, value: Val) -> Origin {
        let (mut work, mut seen) = (vec![value], BTreeSet::new());
        while let Some(value) = work.pop() {
            if seen.insert(value) {
                work.extend(self.values.operands(value));
            }
        }
        let nodes = || seen.iter().map(|value| &self.values[*value]);
        let loads = nodes().filter(|node| matches!(node.kind, Kind::Load(_)));
        Origin {
            is_carried: nodes().any(|node| matches!(node.kind, Kind::Phi { .. })),
            reads_array: nodes().any(|node| match &node.kind {
                Kind::Load(address) => super::has_counters(address),
                kind => matches!(kind, Kind::Gather { .. }),
            }),
            loads: loads.map(|load| self.places[load.place].instruction).collect(),
        }
    }

    /// A load from an address that is data. Tables are tried first, since they keep subscripts affine.
    pub fn gather(&mut self, state: &State, address: Val, size: usize) -> Lifting<Val> {
        let origin = self.origin(address);
        if origin.may_be_from_table() && !self.hints.row_tables {
            return Err(origin.stop(Purpose::Address));
        }
        if origin.is_carried && self.facts.exact {
            return Err(origin.reason(Purpose::Address).into());
        }
        self.index_loads.extend(origin.index_loads());
        let when = state.predicate.mask(&mut self.values);
        let load = self.values.make(size, Kind::Gather { address, when });
        self.trace.array_loads.push(self.values[load].place);
        Ok(load)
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
            // In most optimised code it is a pointer like any other.
            if !self.has_frame_pointer {
                return Ok(None);
            }
            let rsp = self.facts.input(Source::Cell(Cell::Register(registers::RSP)), Type::I64);
            let gap = rsp.map(|rsp| address.clone() - self.facts.value_of(rsp)).unwrap_or_default();
            if self.facts.pin(&gap)?.is_none() {
                return Ok(None);
            }
        }
        Ok([registers::RSP, registers::RBP].contains(&base).then_some(FRAME + offset))
    }

    pub fn load(&mut self, state: &State, address: Index, size: usize) -> Lifting<Val> {
        if let Some(offset) = self.slot(&address)? {
            self.trace.frame_reads.extend(offset..offset + size as i64);
            return Ok(self.read(state, offset, size));
        }
        if let Some(bits) = self.constant_at(&address, size) {
            return Ok(self.values.constant(size, bits));
        }
        let varies = super::has_counters(&address);
        let load = self.values.make(size, Kind::Load(address));
        self.trace.array_loads.extend(varies.then_some(self.values[load].place));
        Ok(load)
    }

    /// A store has a place of its own, after its instruction's loads.
    pub fn store(&mut self, state: &mut State, address: Index, value: Val) -> Lifting<()> {
        let place = self.advance(state);
        self.store_at(place, state, address, value)
    }

    pub fn store_at(&mut self, place: usize, state: &mut State, mut address: Index, value: Val) -> Lifting<()> {
        if let Some(offset) = self.slot(&address)? {
            self.trace.frame_writes.extend(offset..offset + self.values[value].size as i64);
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
            self.trace.input_loads.extend(input.map(|input| (self.values[load].place, input)));
            return Ok(input.map(|input| self.facts.value_of(input)));
        }
        Ok(self.table_entry(load, address))
    }
}
