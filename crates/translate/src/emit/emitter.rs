//! What all translated code is made with: exits, code out of line, and registers and flags that are borrowed.

use super::assembler::{Assembler, Label, at, general, in_context, in_state, plus};
use super::holdings::{Holding, Value};
use crate::analysis::liveness::Live;
use crate::decode::{Decoded, RSP};
use crate::interface::{Class, Exit, Stop, WindowId, WindowUse};
use crate::layout::{Context, FIRST_VALUES, MAX_COUNTERS, MAX_WINDOWS, SPILL_SLOTS};
use crate::span::{MASKS_START, Span};
use iced_x86::{Code, EncodingKind, Instruction, MemoryOperand, OpKind, Register};
use std::collections::BTreeMap;
use std::mem::offset_of;

/// The order in which registers are borrowed. Those that need no prefix come last, for instructions that allow none.
const BORROWED: [u32; 15] = [11, 10, 9, 8, 15, 14, 13, 12, 6, 7, 1, 2, 3, 5, 0];

/// With more, code out of line would have too few to borrow.
const MAX_HOLDINGS: usize = 5;
/// Enough for the bands of a picture, or the components of a field. They are tried in turn.
const SPARES: usize = 6;

/// The vector registers that code uses, which its exits save.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vectors {
    /// A bit for each.
    pub used: u32,
    /// 16 if there is only SSE.
    pub bytes: u32,
    pub has_masks: bool,
}

impl Vectors {
    pub fn add(&mut self, decoded: &Decoded) {
        if decoded.is_bulk() {
            return;
        }
        let instruction = &decoded.instruction;
        for span in decoded.effects.inputs().chain(decoded.effects.outputs()) {
            self.used |= span.vector_number().map_or(0, |number| 1 << number);
            self.has_masks |= span.mask_number().is_some();
        }
        let is_wide = (0..instruction.op_count())
            .any(|at| instruction.op_kind(at) == OpKind::Register && instruction.op_register(at).is_zmm());
        let is_vex = instruction.encoding() != EncodingKind::Legacy;
        self.bytes = self.bytes.max(if is_wide {
            64
        } else if is_vex {
            32
        } else {
            16
        });
    }
}

/// Where the runtime enters the code.
#[derive(Clone, Copy, Debug)]
pub struct Doors {
    with_vectors: usize,
    /// For when the first sixteen have only zeros above their low 16 bytes. SSE code is slow once they may have more.
    with_low_halves: usize,
    /// After a routine, which may leave anything in them.
    pub without_vectors: usize,
    vectors: Vectors,
}

impl Doors {
    /// For a context with this state.
    pub fn for_state(&self, state: &[u8]) -> usize {
        let uppers = (0..16)
            .filter(|number| self.vectors.used >> number & 1 == 1)
            .map(|number| Span::vector(number).part(16..self.vectors.bytes));
        let words = uppers.flat_map(|span| state[span.range()].as_chunks().0);
        if words.fold(0, |any, word| any | u128::from_le_bytes(*word)) == 0 {
            self.with_low_halves
        } else {
            self.with_vectors
        }
    }
}

type Cold = Box<dyn FnOnce(&mut Emitter) + Send>;

pub struct Emitter {
    pub asm: Assembler,
    /// Each with where the code goes on.
    pub exits: Vec<(Exit, Option<Label>)>,
    pub windows: Vec<WindowUse>,
    /// What the anchors that are computed add to their registers.
    pub addends: BTreeMap<WindowId, Vec<MemoryOperand>>,
    pub vectors: Vectors,
    pub doors: Doors,
    leave_with_vectors: Label,
    leave_without_vectors: Label,
    cold: Vec<Cold>,
    /// The registers that are borrowed just now, and how many have been spilled for that.
    borrowed: u32,
    spilled: usize,
    /// Whether the stack pointer is in the stack, and stays where it is for as long as anything is borrowed.
    pub is_stack_steady: bool,
    /// What registers hold just now, and whether one that has been borrowed may be added.
    pub holdings: Vec<Holding>,
    pub may_hold: bool,
    /// How many bytes of the context's `has_run` are in use.
    pub flags: usize,
}

impl Emitter {
    pub fn new(origin: u64, vectors: Vectors) -> Emitter {
        let mut asm = Assembler::new(origin);
        let with_vectors = asm.position();
        let general_registers = asm.label();
        move_vectors(&mut asm, vectors, vectors.bytes, true);
        asm.jump(general_registers);
        let with_low_halves = asm.position();
        if vectors.bytes > 16 {
            asm.emit(Ok(Instruction::with(Code::VEX_Vzeroupper)));
        }
        move_vectors(&mut asm, vectors, 16, true);
        asm.place(general_registers);
        let without_vectors = asm.position();
        (0..16).for_each(|number| asm.load(general(number), in_state(Span::general(number).start)));
        asm.emit(Instruction::with1(Code::Jmp_rm64, in_context(offset_of!(Context, address))));
        let leave_with_vectors = asm.here();
        move_vectors(&mut asm, vectors, vectors.bytes, false);
        let leave_without_vectors = asm.here();
        (0..16).for_each(|number| asm.store(in_state(Span::general(number).start), general(number)));
        if vectors.bytes > 16 {
            asm.emit(Ok(Instruction::with(Code::VEX_Vzeroupper)));
        }
        asm.load(Register::RSP, in_context(offset_of!(Context, host_stack_pointer)));
        asm.emit(Instruction::with1(Code::Jmp_rm64, in_context(offset_of!(Context, host_address))));
        let doors = Doors { with_vectors, with_low_halves, without_vectors, vectors };
        let (exits, windows, cold) = (Vec::new(), Vec::new(), Vec::new());
        Emitter {
            asm,
            exits,
            windows,
            addends: BTreeMap::new(),
            vectors,
            doors,
            leave_with_vectors,
            leave_without_vectors,
            cold,
            borrowed: 0,
            spilled: 0,
            is_stack_steady: false,
            holdings: Vec::new(),
            may_hold: false,
            flags: 0,
        }
    }

    pub fn add_window(&mut self, window: WindowUse) -> WindowId {
        if self.windows.len() == MAX_WINDOWS {
            self.asm.fail();
            return 0;
        }
        self.windows.push(window);
        self.windows.len() - 1
    }

    /// With `wants_spares`, it remembers where it has been open before, if its class allows that.
    pub fn add_window_with_spares(&mut self, usage: WindowUse, wants_spares: bool) -> WindowId {
        let first = self.windows.len();
        let count = if wants_spares && (usage.class.is_copy() || usage.class == Class::Hull) { SPARES } else { 0 };
        (0..count).for_each(|_| _ = self.add_window(usage.clone()));
        self.add_window(WindowUse { spares: first..self.windows.len(), ..usage })
    }

    pub fn add_flag(&mut self) -> usize {
        self.flags += 1;
        (self.flags > MAX_COUNTERS).then(|| self.asm.fail());
        self.flags - 1
    }

    /// The label of code that `write` gives later, away from the usual path.
    pub fn out_of_line(&mut self, write: impl FnOnce(&mut Emitter) + Send + 'static) -> Label {
        let (label, then) = (self.asm.label(), (self.borrowed | self.held(), self.spilled, self.is_stack_steady));
        self.cold.push(Box::new(move |emitter| {
            (emitter.borrowed, emitter.spilled, emitter.is_stack_steady) = then;
            emitter.asm.place(label);
            write(emitter);
            (emitter.borrowed, emitter.spilled, emitter.is_stack_steady) = (0, 0, false);
        }));
        label
    }

    pub fn write_cold_code(&mut self) {
        while !self.cold.is_empty() {
            std::mem::take(&mut self.cold).into_iter().for_each(|write| write(self));
        }
    }

    /// Leaves for the runtime, which loses the flags.
    pub fn exit(&mut self, exit: Exit, resumes_at: Option<Label>) {
        let needs_vectors =
            !matches!(exit, Exit::Stopped(_) | Exit::Bulk { operation: crate::decode::Operation::Routine(_), .. });
        self.asm.store_constant(in_context(offset_of!(Context, exit)), 8, self.exits.len() as i32);
        self.exits.push((exit, resumes_at));
        self.asm.jump(if needs_vectors { self.leave_with_vectors } else { self.leave_without_vectors });
    }

    pub fn exit_and_go_on(&mut self, exit: Exit) {
        let after = self.asm.label();
        self.exit(exit, Some(after));
        self.asm.place(after);
    }

    pub fn cold_exit(&mut self, exit: Exit, resumes_at: Option<Label>) -> Label {
        self.out_of_line(move |emitter| emitter.exit(exit, resumes_at))
    }

    pub fn stop(&mut self, stop: Stop) -> Label {
        self.cold_exit(Exit::Stopped(stop), None)
    }

    /// The label of eight bytes with this value.
    pub fn literal(&mut self, value: u64) -> Label {
        self.out_of_line(move |emitter| emitter.asm.bytes(&value.to_le_bytes()))
    }

    /// Only these are held from here on, and no check may borrow them.
    pub fn reserve(&mut self, holdings: &[Holding]) {
        (self.holdings, self.may_hold) = (holdings.into(), false);
        self.borrowed = self.held();
    }

    fn held(&self) -> u32 {
        self.holdings.iter().fold(0, |bits, holding| bits | 1 << holding.register.number())
    }

    /// After one of the program's instructions.
    pub fn forget_changed(&mut self, decoded: &Decoded) {
        let changed = if decoded.is_bulk() {
            u32::MAX
        } else {
            decoded.written_registers() | u32::from(decoded.moves_stack()) << RSP
        };
        self.holdings.retain(|holding| holding.registers() & changed == 0);
    }

    /// Lends `work` a register with the value, which `load` puts there unless one has it already.
    pub fn holding(
        &mut self,
        value: Value,
        (live, avoided): (Live, u32),
        load: impl FnOnce(&mut Emitter, Register),
        work: impl FnOnce(&mut Emitter, Register),
    ) {
        let is_usable = |holding: &&Holding| holding.value == value && avoided >> holding.register.number() & 1 == 0;
        if let Some(&Holding { register, .. }) = self.holdings.iter().find(is_usable) {
            let before = self.borrowed;
            self.borrowed |= 1 << register.number();
            work(self, register);
            return self.borrowed = before;
        }
        self.holdings.retain(|holding| holding.value != value);
        let is_free = self.free_register(live, avoided).is_some();
        self.borrowing(live, avoided, |emitter, register| {
            load(emitter, register);
            work(emitter, register);
            if is_free && emitter.may_hold && emitter.holdings.len() < MAX_HOLDINGS {
                emitter.holdings.push(Holding { register, value });
            }
        });
    }

    pub fn free_register(&self, live: Live, avoided: u32) -> Option<Register> {
        BORROWED.into_iter().find(|number| (live.0 | avoided | self.borrowed) >> number & 1 == 0).map(general)
    }

    /// Lends `work` a register that is none of the `avoided`. It is spilled if all are live.
    pub fn borrowing(&mut self, live: Live, avoided: u32, work: impl FnOnce(&mut Emitter, Register)) {
        let free = self.free_register(live, avoided | self.held()).or(self.free_register(live, avoided));
        // A miss computes what is held anew, from the program's registers.
        let sources = self.holdings.iter().fold(1 << RSP, |bits, holding| bits | holding.registers());
        let Some(register) = free.or(self.free_register(Live(sources), avoided)) else { return self.asm.fail() };
        let slot = self.spill_slot(1 + self.spilled);
        self.holdings.retain(|holding| holding.register != register);
        if free.is_none() {
            self.asm.store(slot, register);
            self.spilled += 1;
        }
        self.borrowed |= 1 << register.number();
        work(self, register);
        self.borrowed &= !(1 << register.number());
        if free.is_none() {
            self.spilled -= 1;
            self.asm.load(register, slot);
        }
    }

    /// A value comes back from the stack at once, and from the context only after some cycles.
    fn spill_slot(&self, number: usize) -> MemoryOperand {
        match self.is_stack_steady {
            true => at(Register::RSP, FIRST_VALUES + 8 * number as i64),
            false => in_context(offset_of!(Context, spills) + 8 * number),
        }
    }

    /// `work` may change the flags.
    pub fn keeping_flags(&mut self, live: Live, work: impl FnOnce(&mut Emitter)) {
        if !live.has_flags() {
            return work(self);
        }
        self.save_flags();
        work(self);
        self.restore_flags();
    }

    pub fn save_flags(&mut self) {
        let (spill, saved) = (self.spill_slot(0), self.spill_slot(SPILL_SLOTS - 1));
        self.asm.store(spill, Register::RAX);
        self.asm.bytes(&[0x9f, 0x0f, 0x90, 0xc0]); // lahf; seto al
        self.asm.store(saved, Register::EAX);
        self.asm.load(Register::RAX, spill);
    }

    /// The stack must be as steady as it was when they were saved.
    pub fn restore_flags(&mut self) {
        let (spill, saved) = (self.spill_slot(0), self.spill_slot(SPILL_SLOTS - 1));
        self.asm.store(spill, Register::RAX);
        self.asm.load(Register::EAX, saved);
        self.asm.bytes(&[0x04, 0x7f, 0x9e]); // add al, 127; sahf
        self.asm.load(Register::RAX, spill);
    }

    pub fn copy(&mut self, to: MemoryOperand, from: MemoryOperand, len: u32, through: Register) {
        for (offset, bytes) in super::assembler::pieces(len) {
            self.asm.load(super::assembler::sized(through, bytes), plus(from, offset));
            self.asm.store(plus(to, offset), super::assembler::sized(through, bytes));
        }
    }
}

/// A move between memory and the low `bytes` of a vector register.
pub fn vector_move(
    number: u32,
    bytes: u32,
    memory: MemoryOperand,
    is_load: bool,
    is_vex: bool,
) -> Result<Instruction, iced_x86::IcedError> {
    use Code::*;
    let (first, codes) = match bytes {
        ..=8 if is_vex => (Register::XMM0, [VEX_Vmovsd_m64_xmm, VEX_Vmovsd_xmm_m64]),
        ..=8 => (Register::XMM0, [Movsd_xmmm64_xmm, Movsd_xmm_xmmm64]),
        9..=16 if is_vex => (Register::XMM0, [VEX_Vmovups_xmmm128_xmm, VEX_Vmovups_xmm_xmmm128]),
        9..=16 => (Register::XMM0, [Movups_xmmm128_xmm, Movups_xmm_xmmm128]),
        17..=32 if number < 16 => (Register::YMM0, [VEX_Vmovups_ymmm256_ymm, VEX_Vmovups_ymm_ymmm256]),
        17..=32 => (Register::YMM0, [EVEX_Vmovups_ymmm256_k1z_ymm, EVEX_Vmovups_ymm_k1z_ymmm256]),
        _ => (Register::ZMM0, [EVEX_Vmovups_zmmm512_k1z_zmm, EVEX_Vmovups_zmm_k1z_zmmm512]),
    };
    if is_load {
        Instruction::with2(codes[1], first + number, memory)
    } else {
        Instruction::with2(codes[0], memory, first + number)
    }
}

fn move_vectors(asm: &mut Assembler, vectors: Vectors, low_bytes: u32, is_load: bool) {
    for number in (0..32).filter(|number| vectors.used >> number & 1 == 1) {
        asm.emit(vector_move(
            number,
            if number < 16 { low_bytes } else { vectors.bytes },
            in_state(Span::vector(number).start),
            is_load,
            vectors.bytes > 16,
        ));
    }
    for number in (0..8).filter(|_| vectors.has_masks) {
        let (register, memory) = (Register::K0 + number, in_state(MASKS_START + 8 * number));
        asm.emit(match is_load {
            true => Instruction::with2(Code::VEX_Kmovq_kr_km64, register, memory),
            false => Instruction::with2(Code::VEX_Kmovq_m64_kr, memory, register),
        });
    }
}
