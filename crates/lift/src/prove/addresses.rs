//! Addresses within modules: where each module lies, its constants, and the targets of calls through pointers.

use crate::proof::Proof;
use crate::stop::Lifting;
use crate::symbolic::value::Val;
use crate::symbolic::vars::plain_of;
use outboard_contract::Source;
use outboard_control_flow::Modules;
use outboard_ir::{Index, Type};
use outboard_isl::Set;
use outboard_reason::LiftReason;

/// The address of an offset in [`Modules`]. Another module's base is known once a call has led there.
pub fn module_address(proof: &mut Proof, offset: u64) -> Index {
    let (number, offset) = Modules::split(offset);
    if let Some(base) = proof.trace.modules.bases.get(&number) {
        return base.clone() + offset as i64;
    }
    assert_eq!(number, 0, "code is reached only through a call that gives its module a base");
    let base = proof.facts.input(Source::ModuleBase, Type::I64).filter(|_| proof.code.modules.get(0).movable);
    base.map_or(Index::default(), |base| proof.facts.value_of(base)) + offset as i64
}

/// The bits at an address that a module keeps read-only.
pub fn constant_at(proof: &mut Proof, address: &Index, size: usize) -> Option<u64> {
    let numbers: Vec<usize> = [0].into_iter().chain(proof.trace.modules.bases.keys().copied()).collect();
    let (offset, bytes) = numbers.into_iter().find_map(|number| {
        let own = (address.clone() - module_address(proof, Modules::join(number, 0))).as_constant()? as u64;
        Some((Modules::join(number, own), proof.code.modules.get(number).read_only(own)?.get(..size)?))
    })?;
    let known = proof.trace.modules.constants.entry(offset).or_default();
    *known = size.max(*known);
    Some(bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte)))
}

/// Where a pointer to code leads, if that is one place for the whole nest.
pub fn fixed_target(proof: &mut Proof, pointer: Val, domain: &Set) -> Lifting<Option<Index>> {
    let index = if proof.affine().is_data(pointer) { None } else { proof.affine().index_of(pointer, domain)? };
    Ok(index.filter(|index| plain_of(index).as_constant().is_some()))
}

/// Has the guard keep `address` at this offset in [`Modules`].
pub fn keep_target(proof: &mut Proof, address: Index, target: u64) -> Lifting<()> {
    let (number, own) = Modules::split(target);
    if number != 0 && !proof.trace.modules.bases.contains_key(&number) {
        let base = if proof.code.modules.get(number).movable { address.clone() - own as i64 } else { Index::default() };
        proof.trace.modules.bases.insert(number, base);
    }
    let distance = address - module_address(proof, target);
    if proof.facts.pin(&distance)? == Some(0) { Ok(()) } else { Err(LiftReason::TargetMayVary.into()) }
}
