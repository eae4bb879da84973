//! The C library functions and string instructions whose meaning is known.

use super::{Cpu, Flags, offset_of};
use crate::prove::value::{Kind, Val};
use crate::prove::{COUNTERS, MAX_DEPTH, Purpose, Scope};
use crate::stop::Lifting;
use iced_x86::{OpKind, Register};
use outboard_ir::{Cond, Index, Type};
use outboard_reason::LiftReason;

/// Functions of libm that depend on their arguments alone, by how many they take. Each has an `f` form too.
const PURE_FUNCTIONS: [&str; 2] = [
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 floor j0 j1 log log10 log1p \
     log2 nearbyint rint round sin sinh sqrt tan tanh tgamma trunc",
    "atan2 fdim fmax fmin fmod hypot pow remainder",
];

const CALLER_SAVED: [Register; 9] = {
    use Register::*;
    [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]
};

enum Filling {
    Pattern(Val),
    Copy(Index),
}

fn signature(name: &str) -> Option<(Type, usize)> {
    let arity = |name: &str| PURE_FUNCTIONS.iter().position(|list| list.split(' ').any(|known| known == name));
    let single = || Some((Type::F32, arity(name.strip_suffix('f')?)? + 1));
    arity(name).map(|arity| (Type::F64, arity + 1)).or_else(single)
}

pub fn is_known(name: &str) -> bool {
    matches!(name, "memset" | "memcpy" | "memmove") || signature(name).is_some()
}

impl Cpu<'_, '_> {
    pub(super) fn call_import(&mut self, name: &str) -> Lifting<()> {
        let (result, register) = match signature(name) {
            Some((ty, arity)) => (self.pure_function(name, ty, arity)?, Register::XMM0),
            None => (self.memory_function(name)?, Register::RAX),
        };
        if !self.prover.trace.imports.iter().any(|known| known == name) {
            self.prover.trace.imports.push(name.into());
        }
        let clobbered = self.prover.values.make(8, Kind::Clobbered);
        let vectors = (0..16).flat_map(|n| {
            (0..self.prover.vector_bytes as i64).step_by(8).map(move |at| offset_of(Register::XMM0 + n) + at)
        });
        for offset in CALLER_SAVED.map(offset_of).into_iter().chain(vectors) {
            self.prover.write(self.state, offset, clobbered);
        }
        self.prover.write(self.state, offset_of(register), result);
        self.state.flags = Flags::Unknown;
        Ok(())
    }

    fn pure_function(&mut self, name: &str, ty: Type, arity: usize) -> Lifting<Val> {
        let address = if self.instruction.op0_kind() == OpKind::Memory {
            self.operand(0, 8).and_then(|slot| self.prover.address_of(slot, &self.state.domain))?
        } else {
            self.prover.module_address(self.instruction.near_branch_target())
        };
        let argument = |n: u32| self.prover.read(self.state, offset_of(Register::XMM0 + n), ty.bytes());
        let args = (0..arity as u32).map(argument).collect();
        let when = self.state.predicate.mask(&mut self.prover.values);
        let call = self.prover.values.make(ty.bytes(), Kind::Call { name: name.into(), address, ty, args, when });
        self.prover.trace.effects.push(call);
        Ok(call)
    }

    fn length(&mut self, register: Register) -> Lifting<Index> {
        let length = self.register(register);
        let index = self.prover.resolved(length, &self.state.domain)?;
        let index = index.ok_or_else(|| self.prover.origin(length).stop(Purpose::Length))?;
        self.prover
            .facts
            .exclude(&self.state.domain.and(&index.clone().at_most(-1)), LiftReason::CopyLengthMayBeNegative)?;
        Ok(index)
    }

    fn memory_function(&mut self, name: &str) -> Lifting<Val> {
        let (to, bytes) = (self.pointer(Register::RDI)?, self.length(Register::RDX)?);
        let mut size = 8;
        while size > 1 && !self.prover.facts.holds(&self.state.domain, &bytes.clone().modulo(size as i64).equals(0))? {
            size /= 2;
        }
        let filling = if name == "memset" {
            let byte = self.register(Register::SIL);
            let byte = self.prover.index_of(byte, &self.state.domain)?;
            let byte = byte.map_or(Ok(None), |byte| self.prover.facts.pin(&byte))?;
            let byte = byte.ok_or(LiftReason::FillByteMayVary)?;
            Filling::Pattern(self.constant(size, u64::from_le_bytes([byte as u8; 8])))
        } else {
            Filling::Copy(self.pointer(Register::RSI)?)
        };
        let (scope, copies) = (self.prover.scopes.len(), name != "memset");
        self.fill(&to, bytes.floor_div(size as i64), size, filling)?;
        self.prover.trace.moves.extend((scope..self.prover.scopes.len()).filter(|_| copies));
        Ok(self.register(Register::RDI))
    }

    /// `stos` and `movs`. The ABI keeps the direction flag clear.
    pub(super) fn string_instruction(&mut self) -> Lifting<()> {
        let (instruction, size) = (self.instruction, self.instruction.memory_size().size());
        let count = if instruction.has_rep_prefix() { self.length(Register::RCX)? } else { 1.into() };
        let (to, bytes) = (self.pointer(Register::RDI)?, count.clone() * size as i64);
        let filling = match instruction.op1_kind() {
            OpKind::MemorySegRSI => {
                let from = self.pointer(Register::RSI)?;
                self.set_pointer(Register::RSI, from.clone() + bytes.clone());
                Filling::Copy(from)
            }
            _ => Filling::Pattern(self.operand(1, size)?),
        };
        self.fill(&to, count, size, filling)?;
        self.set_pointer(Register::RDI, to + bytes);
        if instruction.has_rep_prefix() {
            self.set_pointer(Register::RCX, 0.into());
        }
        Ok(())
    }

    /// Adds a loop that stores `count` elements upwards from `to`.
    fn fill(&mut self, to: &Index, count: Index, size: usize, filling: Filling) -> Lifting<()> {
        let prover = &mut *self.prover;
        let (parent, before) = (prover.scope, prover.advance(self.state));
        let depth = prover.scopes[parent].depth + 1;
        if depth > MAX_DEPTH {
            return Err(LiftReason::NestTooDeep { limit: MAX_DEPTH }.into());
        }
        let counter = Index::var(COUNTERS + depth - 1);
        let range = Cond::all([counter.clone().at_least(0), counter.clone().at_most(count.clone() - 1)]);
        let mut inside = self.state.narrowed(self.state.domain.and(&range));
        if prover.facts.rule_out(&inside.domain)? {
            return Ok(());
        }
        let (entry, classes, scope) = (self.state.clone(), Default::default(), prover.scopes.len());
        prover.scopes.push(Scope { parent, depth, before, end: 0, entry, latch: None, last: count - 1, classes });
        prover.scope = scope;
        prover.advance(&inside);
        let offset = counter * size as i64;
        let value = match filling {
            Filling::Pattern(value) => value,
            Filling::Copy(from) => prover.load(&inside, from + offset.clone(), size)?,
        };
        prover.store(&mut inside, to.clone() + offset, value)?;
        prover.scopes[scope].end = prover.advance(&inside);
        prover.scope = parent;
        prover.advance(self.state);
        Ok(())
    }
}
