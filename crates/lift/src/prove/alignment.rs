//! Some vector accesses fault at an address that is not aligned. A kernel's never do, so the guard must refuse those.

use super::facts::split_form;
use super::{Prover, has_counters};
use crate::stop::Lifting;
use outboard_contract::vars::INPUTS;
use outboard_contract::{Cell, Source, registers};
use outboard_ir::{Atom, Index};
use outboard_isl::Set;
use outboard_reason::LiftReason;

/// The ABI keeps the stack pointer at an instruction the same, modulo this.
const STACK_ALIGNMENT: i64 = 16;

impl Prover<'_> {
    /// Has the guard keep `address` a multiple of `unit` in all of `domain`.
    pub fn keep_aligned(&mut self, address: &Index, unit: i64, domain: &Set) -> Lifting<()> {
        if unit == 1 || !self.facts.exact {
            return Ok(());
        }
        let doubtful =
            address.terms().iter().filter(|(atom, factor)| factor % unit != 0 && !self.is_multiple(atom, unit));
        let start = Index::from(address.constant().rem_euclid(unit));
        let rest = doubtful.fold(start, |sum, (atom, factor)| sum + Index::from(atom.clone()) * *factor);
        let (plain, form) = if has_counters(&rest) { split_form(&rest) } else { (Index::default(), rest) };
        let is_aligned = |index: Index| index.modulo(unit).equals(0);
        let condition = is_aligned(form);
        if condition.as_constant() == Some(false) || !self.facts.holds(domain, &is_aligned(plain))? {
            return Err(LiftReason::MayBeMisaligned.into());
        }
        self.facts.assume(condition);
        Ok(())
    }

    /// Whether the atom is how far an input has moved that only moves by multiples of `unit`.
    fn is_multiple(&self, atom: &Atom, unit: i64) -> bool {
        let Atom::Var(var @ INPUTS..) = atom else { return false };
        match self.facts.inputs[var - INPUTS].source {
            Source::ModuleBase => true,
            Source::Cell(Cell::Register(registers::RSP)) => unit <= STACK_ALIGNMENT,
            _ => false,
        }
    }
}
