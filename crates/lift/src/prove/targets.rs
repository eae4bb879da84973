//! Calls and jumps through pointers, and where the modules that they lead to lie.

use super::Prover;
use super::facts::split_form;
use super::value::Val;
use crate::stop::Lifting;
use outboard_contract::Source;
use outboard_control_flow::Modules;
use outboard_ir::{Index, Type};
use outboard_isl::Set;
use outboard_reason::LiftReason;

impl Prover<'_> {
    /// The address of an offset in [`Modules`]. Another module's base is known once a call has led there.
    pub fn module_address(&mut self, offset: u64) -> Index {
        let (number, offset) = Modules::split(offset);
        if let Some(base) = self.trace.bases.get(&number) {
            return base.clone() + offset as i64;
        }
        assert_eq!(number, 0, "code is reached only through a call that gives its module a base");
        let base = self.facts.input(Source::ModuleBase, Type::I64).filter(|_| self.modules.get(0).movable);
        base.map_or(Index::default(), |base| self.facts.value_of(base)) + offset as i64
    }

    /// The bits at an address that a module keeps read-only.
    pub(super) fn constant_at(&mut self, address: &Index, size: usize) -> Option<u64> {
        let numbers: Vec<usize> = [0].into_iter().chain(self.trace.bases.keys().copied()).collect();
        let (offset, bytes) = numbers.into_iter().find_map(|number| {
            let own = (address.clone() - self.module_address(Modules::join(number, 0))).as_constant()? as u64;
            Some((Modules::join(number, own), self.modules.get(number).read_only(own)?.get(..size)?))
        })?;
        let known = self.trace.constants.entry(offset).or_default();
        *known = size.max(*known);
        Some(bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte)))
    }

    /// Where a pointer to code leads, if that is one place for the whole nest.
    pub fn fixed_target(&mut self, pointer: Val, domain: &Set) -> Lifting<Option<Index>> {
        let index = if self.is_data(pointer) { None } else { self.index_of(pointer, domain)? };
        Ok(index.filter(|index| split_form(index).0.as_constant().is_some()))
    }

    /// Has the guard keep `address` at this offset in [`Modules`].
    pub fn keep_target(&mut self, address: Index, target: u64) -> Lifting<()> {
        let (number, own) = Modules::split(target);
        if number != 0 && !self.trace.bases.contains_key(&number) {
            let base = if self.modules.get(number).movable { address.clone() - own as i64 } else { Index::default() };
            self.trace.bases.insert(number, base);
        }
        let gap = address - self.module_address(target);
        if self.facts.pin(&gap)? == Some(0) { Ok(()) } else { Err(LiftReason::TargetMayVary.into()) }
    }
}
