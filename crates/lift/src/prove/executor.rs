//! The machine that instructions run on: one state, with the proof behind it.

use super::addresses::module_address;
use super::memory::{Memory, keep_aligned, store};
use crate::affine::{Origin, Purpose};
use crate::proof::Proof;
use crate::stop::Lifting;
use crate::symbolic::flags::{Flags, Relation};
use crate::symbolic::predicate::Predicate;
use crate::symbolic::state::State;
use crate::symbolic::value::{Kind, Val, Values};
use crate::symbolic::vars::{COUNTERS, MAX_DEPTH};
use crate::x86::{AbstractMachine, Address, Filling};
use outboard_ir::{Cond, Index, Op};
use outboard_reason::LiftReason;

pub struct Executor<'p, 'a> {
    pub proof: &'p mut Proof<'a>,
    pub memory: &'p mut Memory,
    pub state: &'p mut State,
}

impl AbstractMachine for Executor<'_, '_> {
    fn values(&self) -> &Values {
        &self.proof.values
    }

    fn values_mut(&mut self) -> &mut Values {
        &mut self.proof.values
    }

    fn read(&mut self, offset: i64, size: usize) -> Val {
        self.memory.read(&mut self.proof.values, self.state, offset, size)
    }

    fn write(&mut self, offset: i64, value: Val) {
        self.state.write(&self.proof.values, offset, value, self.proof.values.now);
    }

    fn flags(&mut self) -> &mut Flags {
        &mut self.state.flags
    }

    fn vector_bytes(&self) -> usize {
        self.proof.code.vector_bytes
    }

    fn arithmetic(&mut self, op: Op, a: Val, b: Val) -> Lifting<Val> {
        self.proof.affine().arithmetic(op, a, b, &self.state.domain)
    }

    fn divide(&mut self, a: Val, b: Val) -> Lifting<Option<(Val, Val)>> {
        self.proof.affine().divide(a, b, &self.state.domain)
    }

    fn compare(&mut self, relation: Relation, a: Val, b: Val, ends_loop: bool) -> Lifting<Val> {
        self.proof.affine().compare(relation, a, b, &self.state.domain, ends_loop)
    }

    fn choose(&mut self, truth: Val, yes: Val, no: Val) -> Lifting<Val> {
        if let Kind::Test(cond) = &self.proof.values[truth].kind {
            match self.proof.facts.split(&self.state.domain, cond)? {
                [_, None] => return Ok(yes),
                [None, _] => return Ok(no),
                _ => {}
            }
        }
        Ok(self.proof.values.select(truth, yes, no))
    }

    fn is_data(&mut self, value: Val) -> bool {
        self.proof.affine().is_data(value)
    }

    fn fixed_bits(&mut self, value: Val) -> Option<u64> {
        self.proof.invariants().pinned_bits(value)
    }

    fn predicate(&mut self) -> Option<Val> {
        self.state.predicate.mask(&mut self.proof.values)
    }

    fn add_effect(&mut self, operation: Val) {
        self.proof.trace.effects.push(operation);
    }

    fn module_address(&mut self, offset: u64) -> Index {
        module_address(self.proof, offset)
    }

    fn pointer(&mut self, value: Val) -> Lifting<Index> {
        self.proof.affine().address_of(value, &self.state.domain)
    }

    fn length(&mut self, value: Val) -> Lifting<Index> {
        let (proof, domain) = (&mut *self.proof, &self.state.domain);
        let length = proof.affine().resolved(value, domain)?;
        let length = length.ok_or_else(|| Origin::of(&proof.values, &proof.loops, value).stop(Purpose::Length))?;
        proof.facts.exclude(&domain.and(&length.clone().at_most(-1)), LiftReason::CopyLengthMayBeNegative)?;
        Ok(length)
    }

    fn load(&mut self, address: Address, offset: i64, size: usize) -> Lifting<Val> {
        if let Some(value) = self.load_through_choice(&address, offset, size)? {
            return Ok(value);
        }
        let Executor { proof, memory, state } = self;
        let sum = proof.affine().sum(address.terms, &state.domain)?;
        let start = sum.index + address.displacement;
        if offset == 0 {
            if sum.data.values().any(|factor| factor % address.alignment != 0) {
                return Err(LiftReason::MayBeMisaligned.into());
            }
            keep_aligned(&mut proof.facts, &start, address.alignment, &state.domain)?;
        }
        let affine = start + offset;
        if sum.data.is_empty() {
            return memory.load(proof, state, affine, size);
        }
        // With all that is affine in one index, it shows which iterations read the same.
        let values = &mut proof.values;
        let pointer = sum.data.into_iter().fold(values.int(8, affine), |sum, (term, factor)| {
            let scale = values.constant(8, factor as u64);
            let term = if factor == 1 { term } else { values.op(Op::Mul, &[term, scale]) };
            values.op(Op::Add, &[term, sum])
        });
        memory.gather(proof, state, pointer, size)
    }

    fn store(&mut self, address: Address, parts: &[Val]) -> Lifting<()> {
        let mut start = address.displacement;
        for (term, factor) in address.terms {
            start = start + self.pointer(term)? * factor;
        }
        keep_aligned(&mut self.proof.facts, &start, address.alignment, &self.state.domain)?;
        store(self.proof, self.state, start, parts)
    }

    /// Adds a loop to the nest.
    fn fill(&mut self, to: &Index, count: Index, size: usize, filling: Filling) -> Lifting<()> {
        let Executor { proof, memory, state } = self;
        let before = proof.advance(state);
        if proof.loops.depth() == MAX_DEPTH {
            return Err(LiftReason::NestTooDeep { limit: MAX_DEPTH }.into());
        }
        let (counter, last) = (Index::var(COUNTERS + proof.loops.depth()), count - 1);
        let range = Cond::all([counter.clone().at_least(0), counter.clone().at_most(last.clone())]);
        let mut inside = state.narrowed(state.domain.and(&range));
        if proof.facts.rule_out(&inside.domain)? {
            return Ok(());
        }
        let scope = proof.loops.enter(before, state);
        proof.loops.scopes[scope].last = last;
        proof.advance(&inside);
        let offset = counter * size as i64;
        let value = match filling {
            Filling::Pattern(value) => value,
            Filling::Copy(from) => memory.load(proof, &inside, from + offset.clone(), size)?,
        };
        store(proof, &mut inside, to.clone() + offset, &[value])?;
        let end = proof.advance(&inside);
        proof.loops.leave(end);
        proof.advance(state);
        Ok(())
    }
}

impl Executor<'_, '_> {
    /// A pointer that data picks from two, as `std::min` returns, reads both. `None` for any other address.
    fn load_through_choice(&mut self, address: &Address, offset: i64, size: usize) -> Lifting<Option<Val>> {
        let Executor { proof, memory, state } = self;
        let [(pointer, 1)] = address.terms[..] else { return Ok(None) };
        let Some(&[truth, yes, no]) = proof.values.args_of(pointer, Op::Select) else { return Ok(None) };
        if proof.affine().index_of(pointer, &state.domain)?.is_some() {
            return Ok(None);
        }
        let mut arm = |pointer: Val, holds: bool| {
            let mut side = state.clone();
            side.predicate = side.predicate.and(&Predicate::that(&proof.values, truth, holds));
            proof.advance(&side);
            let start = proof.affine().address_of(pointer, &side.domain)? + address.displacement.clone();
            keep_aligned(&mut proof.facts, &start, address.alignment, &side.domain)?;
            memory.load(proof, &side, start + offset, size)
        };
        let (yes, no) = (arm(yes, true)?, arm(no, false)?);
        proof.advance(state);
        Ok(Some(proof.values.select(truth, yes, no)))
    }
}
