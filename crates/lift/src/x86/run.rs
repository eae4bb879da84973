//! From an instruction's meaning to the code that carries it out.

use super::conditions::condition;
use super::cpu::Cpu;
use super::meaning::Meaning;
use crate::stop::Lifting;
use crate::symbolic::value::Val;

impl Cpu<'_> {
    /// Runs an instruction that is no call, return or conditional branch. Where control goes is the prover's business.
    pub fn run(&mut self) -> Lifting<()> {
        match self.meaning {
            Meaning::Nothing | Meaning::Jump => Ok(()),
            Meaning::Branch | Meaning::Call | Meaning::Return => Err(self.unsupported()),
            Meaning::General(kind) => self.general(kind),
            Meaning::String => self.string_instruction(),
            Meaning::Move(kind) => self.moves(kind),
            Meaning::Shuffle(kind, size) => self.shuffled(kind, size).and_then(|lanes| self.set_lanes(&lanes)),
            Meaning::Packed(kind, size) => self.packed(kind, size).and_then(|lanes| self.set_lanes(&lanes)),
            Meaning::Float(kind, format) => self.floating(kind, format),
            Meaning::Convert { from, to, scalar } => self.convert(from, to, scalar),
        }
    }

    /// When a conditional branch jumps. `ends_loop` says that one of its ways leaves a loop.
    pub fn is_taken(&mut self, ends_loop: bool) -> Lifting<Val> {
        match self.meaning {
            Meaning::Branch => condition(self.machine, self.instruction.condition_code(), ends_loop),
            _ => Err(self.unsupported()),
        }
    }
}
