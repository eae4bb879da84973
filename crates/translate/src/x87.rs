//! What an x87 instruction does to the stack of registers, some of which only a replay may have.
//!
//! A mask has a bit for each register, from the top. A replay keeps the late ones in slots, from the bottom, so that it
//! need not follow the pushes and pops of the others.

use crate::effects::{is_read, is_written};
use iced_x86::{CpuidFeature, Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind, Register, RflagsBits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// Between registers.
    Exchange,
    CopyToTop,
    CopyFromTop,
    Arithmetic,
    /// It leaves its result in the status word, where the chunk may look for it.
    Test,
    /// It works on the stack as a whole, or moves the top on some values only.
    Irregular,
}

#[derive(Clone, Copy, Debug)]
pub struct StackUse {
    kind: Kind,
    /// By their places before the instruction.
    reads: u8,
    writes: u8,
    /// Pops are negative.
    pushes: i8,
}

/// What a replay does around an instruction: it builds the top of the stack, and afterwards takes that down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackStep {
    pub late_before: u8,
    pub logged: u8,
    pub late_after: u8,
    /// How many registers it builds.
    pub depth: u32,
    pub pushes: i8,
    /// If so, the chunk runs the instruction too, for its own registers.
    pub is_move: bool,
}

pub fn places(mask: u8) -> impl DoubleEndedIterator<Item = u32> {
    (0..8).filter(move |place| mask >> place & 1 == 1)
}

/// That of the late register at this place.
pub fn slot(late: u8, place: u32) -> usize {
    (u32::from(late) >> (place + 1)).count_ones() as usize
}

fn depth(mask: u8) -> u32 {
    u8::BITS - mask.leading_zeros()
}

impl StackStep {
    /// For an edge on which more become late.
    pub fn handing_over(late_before: u8, logged: u8) -> StackStep {
        let late_after = late_before | logged;
        StackStep { late_before, logged, late_after, depth: depth(logged), pushes: 0, is_move: false }
    }
}

impl StackUse {
    pub fn of(instruction: &Instruction, info: &InstructionInfo) -> Option<StackUse> {
        use CpuidFeature::{FPU, FPU287, FPU387};
        use Mnemonic::*;
        instruction.cpuid_features().iter().any(|feature| matches!(feature, FPU | FPU287 | FPU387)).then_some(())?;
        let mask = |does: fn(OpAccess) -> bool| {
            let used = info.used_registers().iter().filter(|own| own.register().is_st() && does(own.access()));
            used.fold(0, |mask, own| mask | 1 << own.register().number())
        };
        let (top, has_memory) =
            (instruction.fpu_stack_increment_info(), instruction.op_kinds().any(|kind| kind == OpKind::Memory));
        let kind = match instruction.mnemonic() {
            Fxch => Kind::Exchange,
            Fld if !has_memory => Kind::CopyToTop,
            Fst | Fstp | Fstpnce if !has_memory => Kind::CopyFromTop,
            // Some compilers pop with this, which is then as good as a copy to the top itself.
            Ffreep if instruction.op0_register() == Register::ST0 => {
                return Some(StackUse { kind: Kind::CopyFromTop, reads: 1, writes: 1, pushes: -1 });
            }
            Ffree | Ffreep | Fincstp | Fdecstp | Finit | Fninit => Kind::Irregular,
            Fldenv | Fstenv | Fnstenv | Frstor | Fsave | Fnsave => Kind::Irregular,
            _ if top.conditional() => Kind::Irregular,
            _ if instruction.rflags_written() & (RflagsBits::C0 | RflagsBits::C2 | RflagsBits::C3) != 0 => Kind::Test,
            _ => Kind::Arithmetic,
        };
        Some(StackUse { kind, reads: mask(is_read), writes: mask(is_written), pushes: -top.increment() as i8 })
    }

    pub fn is_move(&self) -> bool {
        matches!(self.kind, Kind::Exchange | Kind::CopyToTop | Kind::CopyFromTop)
    }

    fn shifted(&self, mask: u8) -> u8 {
        if self.pushes < 0 { mask >> -self.pushes } else { mask << self.pushes }
    }

    /// Where these values are afterwards, if the instruction computes with none of them.
    pub fn passed(&self, mask: u8) -> Option<u8> {
        let other = depth(self.reads | self.writes).saturating_sub(1);
        let (from_top, to_top) = ((mask & 1) << other, mask >> other & 1);
        match self.kind {
            Kind::Exchange => Some(mask & !(1 | 1 << other) | from_top | to_top),
            Kind::CopyToTop => Some(mask << 1 | to_top),
            Kind::CopyFromTop => Some(self.shifted(mask & !(1 << other) | from_top)),
            Kind::Irregular => (mask == 0).then_some(0),
            Kind::Arithmetic | Kind::Test => (mask & (self.reads | self.writes) == 0).then(|| self.shifted(mask)),
        }
    }

    /// Whether the replay has nothing to do, since each late value keeps its slot.
    pub fn spares(&self, late: u8) -> bool {
        let copies = |place: u32| places(self.passed(1 << place).unwrap_or(0));
        self.passed(late)
            .is_some_and(|after| places(late).all(|from| copies(from).all(|to| slot(after, to) == slot(late, from))))
    }

    /// `None` if a replay cannot run it.
    pub fn step(&self, late_before: u8) -> Option<StackStep> {
        let (logged, late_after) = match self.kind {
            Kind::Test | Kind::Irregular => return None,
            Kind::Arithmetic => {
                let pushed = (1 << self.pushes.max(0)) - 1;
                (self.reads & !late_before, self.shifted(late_before | self.writes) | pushed)
            }
            _ => (0, self.passed(late_before)?),
        };
        let (depth, is_move) = (depth(self.reads | self.writes), self.is_move());
        Some(StackStep { late_before, logged, late_after, depth, pushes: self.pushes, is_move })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use iced_x86::{Code, Decoder, InstructionInfoFactory};

    const FADDP_1: [u8; 2] = [0xde, 0xc1];
    const FSQRT: [u8; 2] = [0xd9, 0xfa];
    const FXAM: [u8; 2] = [0xd9, 0xe5];
    const FXCH_2: [u8; 2] = [0xd9, 0xca];
    const FLD_1: [u8; 2] = [0xd9, 0xc1];
    const FSTP_1: [u8; 2] = [0xdd, 0xd9];
    const FLDT_RAX: [u8; 2] = [0xdb, 0x28];
    const FSTPT_RAX: [u8; 2] = [0xdb, 0x38];

    fn decoded(bytes: [u8; 2]) -> Option<(Code, StackUse)> {
        let instruction = Decoder::new(64, &bytes, 0).decode();
        Some((instruction.code(), StackUse::of(&instruction, InstructionInfoFactory::new().info(&instruction))?))
    }

    fn usage(bytes: [u8; 2]) -> StackUse {
        decoded(bytes).unwrap().1
    }

    #[test]
    fn a_step_logs_what_it_reads_of_the_chunk_and_makes_its_result_late() {
        let step = |bytes, late| usage(bytes).step(late).map(|own| (own.logged, own.late_after, own.depth));
        assert_eq!(step(FADDP_1, 0b110), Some((0b01, 0b11, 2)));
        assert_eq!(step(FLDT_RAX, 0b10), Some((0, 0b101, 0)));
        assert_eq!(step(FSTPT_RAX, 0b101), Some((0, 0b10, 1)));
        assert_eq!(step(FXAM, 0b1), None);
    }

    #[test]
    fn a_move_needs_a_replay_only_if_it_changes_the_order_of_late_values() {
        let outcome = |bytes, late| (usage(bytes).passed(late), usage(bytes).spares(late));
        assert_eq!([outcome(FXCH_2, 0b001), outcome(FXCH_2, 0b011)], [(Some(0b100), true), (Some(0b110), false)]);
        assert_eq!([outcome(FLD_1, 0b01), outcome(FLD_1, 0b10)], [(Some(0b010), true), (Some(0b101), false)]);
        assert_eq!([outcome(FSTP_1, 0b10), outcome(FSTP_1, 0b11)], [(Some(0), true), (Some(0b1), false)]);
        assert_eq!([outcome(FSQRT, 0b10), outcome(FSQRT, 0b01)], [(Some(0b10), true), (None, false)]);
    }

    /// The masks come from the decoder's tables.
    #[test]
    fn whatever_computes_reads_the_top_and_all_that_it_pops() {
        let forms = (0xd8..=0xdf).flat_map(|first| (0..=0xff).filter_map(move |second| decoded([first, second])));
        let mut count = 0;
        for (code, own) in forms.filter(|(_, own)| own.kind != Kind::Irregular && own.pushes <= 0) {
            let popped = (1u8 << -own.pushes) - 1;
            assert_eq!(own.reads & popped, popped, "{code:?}");
            assert!(
                own.writes == 0 || own.reads & 1 == 1 || own.kind == Kind::Arithmetic && own.reads != 0,
                "{code:?}"
            );
            count += 1;
        }
        assert!(count > 500);
    }
}
