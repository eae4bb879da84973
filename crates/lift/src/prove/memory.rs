//! Sorts loads and stores: to the frame, to constants, to arrays, and through data.

use super::addresses::constant_at;
use crate::affine::{Origin, Purpose};
use crate::proof::{Proof, Store};
use crate::stop::Lifting;
use crate::symbolic::facts::Facts;
use crate::symbolic::state::{FRAME, State};
use crate::symbolic::value::{Kind, Val, Values};
use crate::symbolic::vars::{has_counters, split_delta};
use outboard_contract::vars::INPUTS;
use outboard_contract::{Cell, Machine, Source, registers};
use outboard_ir::{Atom, Index, Type};
use outboard_isl::Set;
use outboard_reason::LiftReason;
use std::collections::{BTreeSet, HashMap, HashSet};

/// How far from the stack pointer a frame may reach, downwards for inlined calls and upwards for large locals. A
/// judgement: an address beyond it is taken for a cell of an array, which is slower to prove and no less right.
const FRAME_REACH: std::ops::Range<i64> = -(1 << 16)..1 << 28;
/// The ABI keeps the stack pointer at an instruction the same, modulo this.
const STACK_ALIGNMENT: i64 = 16;

/// For each byte of state that was read, the earliest place whose write was seen.
#[derive(Default)]
pub struct Reads(HashMap<i64, usize>);

/// What the walk through a nest learns from its reads. Unlike the trace, it is kept when a loose pass is undone.
#[derive(Default)]
pub struct Memory {
    /// Since the current loop's body began.
    reads: Reads,
    /// The instructions whose loads have gone into the address of a gather.
    pub index_loads: BTreeSet<u64>,
}

impl Memory {
    /// Gives the reads of the loop around the new one, for `leave_loop`.
    pub fn enter_loop(&mut self) -> Reads {
        std::mem::take(&mut self.reads)
    }

    /// Gives the bytes that the body has read as they were at the place `before` the loop.
    pub fn leave_loop(&mut self, outer: Reads, before: usize) -> HashSet<i64> {
        let (Reads(own), Reads(outer)) = (&mut self.reads, outer);
        own.retain(|_, place| *place <= before);
        let exposed = own.keys().copied().collect();
        for (byte, place) in outer {
            let oldest = own.entry(byte).or_insert(place);
            *oldest = place.min(*oldest);
        }
        exposed
    }

    /// Reads a register or a stack slot.
    pub fn read(&mut self, values: &mut Values, state: &State, offset: i64, size: usize) -> Val {
        let Reads(reads) = &mut self.reads;
        for byte in offset..offset + size as i64 {
            let oldest = reads.entry(byte).or_insert(usize::MAX);
            *oldest = state.written_at(byte).min(*oldest);
        }
        state.read(values, offset, size)
    }

    pub fn load(&mut self, proof: &mut Proof, state: &State, address: Index, size: usize) -> Lifting<Val> {
        if let Some(offset) = slot(proof, &address)? {
            proof.trace.memory.frame_reads.extend(offset..offset + size as i64);
            return Ok(self.read(&mut proof.values, state, offset, size));
        }
        if let Some(bits) = constant_at(proof, &address, size) {
            return Ok(proof.values.constant(size, bits));
        }
        let varies = has_counters(&address);
        let load = proof.values.make(size, Kind::Load(address));
        proof.trace.memory.array_loads.extend(varies.then_some(load));
        Ok(load)
    }

    /// A load from an address that is data. Tables are tried first, since they keep subscripts affine.
    pub fn gather(&mut self, proof: &mut Proof, state: &State, address: Val, size: usize) -> Lifting<Val> {
        let origin = Origin::of(&proof.values, &proof.loops, address);
        if origin.may_be_from_table() && !proof.hints.row_tables {
            return Err(origin.stop(Purpose::Address));
        }
        if origin.is_carried && proof.facts.exact {
            return Err(origin.reason(Purpose::Address).into());
        }
        self.index_loads.extend(origin.index_loads());
        let when = state.predicate.mask(&mut proof.values);
        let load = proof.values.make(size, Kind::Gather { address, when });
        proof.trace.memory.array_loads.push(load);
        Ok(load)
    }
}

/// Stores the parts side by side. They have a place of their own, after their instruction's loads.
pub fn store(proof: &mut Proof, state: &mut State, mut address: Index, parts: &[Val]) -> Lifting<()> {
    let place = proof.advance(state);
    for &part in parts {
        let size = proof.values[part].size as i64;
        match slot(proof, &address)? {
            Some(offset) => {
                proof.trace.memory.frame_writes.extend(offset..offset + size);
                state.write(&proof.values, offset, part, place);
            }
            None => store_to_array(proof, place, address.clone(), part),
        }
        address = address + size;
    }
    Ok(())
}

/// A word that was put together from several values is stored as those.
fn store_to_array(proof: &mut Proof, place: usize, mut address: Index, value: Val) {
    let parts = match &proof.values[value].kind {
        Kind::Concat(parts) if parts.iter().all(|part| proof.values.bits(*part).is_none()) => parts.clone(),
        _ => vec![value],
    };
    for value in parts {
        proof.trace.memory.stores.push(Store { place, address: address.clone(), value });
        address = address + proof.values[value].size as i64;
    }
}

/// The offset in the state of the stack slot at `address`, if that is one.
fn slot(proof: &mut Proof, address: &Index) -> Lifting<Option<i64>> {
    let facts = &mut proof.facts;
    let offset = address.constant().wrapping_sub(facts.snapshots[0].stack_pointer() as i64);
    let [(Atom::Var(var @ INPUTS..), 1)] = address.terms() else { return Ok(None) };
    let Source::Cell(Cell::Register(base)) = facts.inputs[var - INPUTS].source else { return Ok(None) };
    if !FRAME_REACH.contains(&offset) || !proof.hints.is_fixed_address(address) {
        return Ok(None);
    }
    if base == registers::RBP {
        // In most optimised code it is a pointer like any other.
        if !proof.code.has_frame_pointer {
            return Ok(None);
        }
        let rsp = facts.input(Source::Cell(Cell::Register(registers::RSP)), Type::I64);
        let distance = rsp.map(|rsp| address.clone() - facts.value_of(rsp)).unwrap_or_default();
        if facts.pin(&distance)?.is_none() {
            return Ok(None);
        }
    }
    Ok([registers::RSP, registers::RBP].contains(&base).then_some(FRAME + offset))
}

/// Has the guard keep `address` a multiple of `unit` in all of `domain`. Some vector accesses fault at an address that
/// is not aligned, and a kernel's never do.
pub fn keep_aligned(facts: &mut Facts, address: &Index, unit: i64, domain: &Set) -> Lifting<()> {
    if unit == 1 || !facts.exact {
        return Ok(());
    }
    let doubtful =
        address.terms().iter().filter(|(atom, factor)| factor % unit != 0 && !is_multiple(facts, atom, unit));
    let start = Index::from(address.constant().rem_euclid(unit));
    let rest = doubtful.fold(start, |sum, (atom, factor)| sum + Index::from(atom.clone()) * *factor);
    let (plain, delta) = if has_counters(&rest) { split_delta(&rest) } else { (Index::default(), rest) };
    let is_aligned = |index: Index| index.modulo(unit).equals(0);
    let condition = is_aligned(delta);
    if condition.as_constant() == Some(false) || !facts.holds(domain, &is_aligned(plain))? {
        return Err(LiftReason::MayBeMisaligned.into());
    }
    facts.assume(condition);
    Ok(())
}

/// Whether the atom is how far an input has moved that only moves by multiples of `unit`.
fn is_multiple(facts: &Facts, atom: &Atom, unit: i64) -> bool {
    let Atom::Var(var @ INPUTS..) = atom else { return false };
    match facts.inputs[var - INPUTS].source {
        Source::ModuleBase => true,
        Source::Cell(Cell::Register(registers::RSP)) => unit <= STACK_ALIGNMENT,
        _ => false,
    }
}
