//! Encodes instructions, and fills in the distances to labels.

use crate::layout::{Context, Window};
use iced_x86::{Code, ConditionCode, Encoder, IcedError, Instruction, MemoryOperand, Register};
use std::mem::offset_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(usize);

pub struct Assembler {
    encoder: Encoder,
    /// Where the code is to lie.
    origin: u64,
    /// Of all code so far, and of that which has been taken.
    len: usize,
    taken: usize,
    labels: Vec<Option<usize>>,
    /// Fields of four bytes, each with what it is to hold.
    fields: Vec<(usize, Label, Field)>,
    has_failed: bool,
}

#[derive(Clone, Copy)]
enum Field {
    Distance,
    LowHalf,
    HighHalf,
}

pub fn general(number: u32) -> Register {
    Register::RAX + number
}

/// The low `bytes` of a general register.
pub fn sized(register: Register, bytes: usize) -> Register {
    let number = register.full_register().number() as u32;
    match bytes {
        1 if number < 4 => Register::AL + number,
        1 => Register::SPL + (number - 4),
        2 => Register::AX + number,
        4 => Register::EAX + number,
        _ => general(number),
    }
}

pub fn address(base: Register, index: Register, scale: u32, displacement: i64) -> MemoryOperand {
    let size = if base == Register::None { 8 } else { u32::from(displacement != 0) };
    MemoryOperand::new(base, index, scale, displacement, size, false, Register::None)
}

pub fn at(base: Register, displacement: i64) -> MemoryOperand {
    address(base, Register::None, 1, displacement)
}

pub fn plus(memory: MemoryOperand, bytes: i64) -> MemoryOperand {
    MemoryOperand {
        segment_prefix: memory.segment_prefix,
        ..address(memory.base, memory.index, memory.scale, memory.displacement + bytes)
    }
}

pub fn in_context(offset: usize) -> MemoryOperand {
    MemoryOperand { segment_prefix: Register::GS, ..at(Register::None, offset as i64) }
}

pub fn in_state(offset: u32) -> MemoryOperand {
    in_context(offset_of!(Context, state) + offset as usize)
}

pub fn in_window(window: usize, field: usize) -> MemoryOperand {
    in_context(offset_of!(Context, windows) + window * size_of::<Window>() + field)
}

/// Moves of 8, 4, 2 or 1 bytes that cover so many, each with its offset.
pub fn pieces(len: u32) -> impl Iterator<Item = (i64, usize)> {
    let size = move |at: u32| 1 << (len - at).min(8).ilog2();
    let starts = std::iter::successors(Some(0), move |at| Some(at + size(*at)).filter(|next| *next < len));
    starts.map(move |at| (i64::from(at), size(at) as usize))
}

/// The code for operands of 1, 2, 4 or 8 bytes.
pub fn by_size(codes: [Code; 4], bytes: usize) -> Code {
    codes[bytes.ilog2() as usize]
}

pub const LOAD: [Code; 4] = [Code::Mov_r8_rm8, Code::Mov_r16_rm16, Code::Mov_r32_rm32, Code::Mov_r64_rm64];
pub const STORE: [Code; 4] = [Code::Mov_rm8_r8, Code::Mov_rm16_r16, Code::Mov_rm32_r32, Code::Mov_rm64_r64];

impl Assembler {
    pub fn new(origin: u64) -> Assembler {
        Assembler {
            encoder: Encoder::new(64),
            origin,
            len: 0,
            taken: 0,
            labels: Vec::new(),
            fields: Vec::new(),
            has_failed: false,
        }
    }

    pub fn position(&self) -> usize {
        self.len
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.labels[label.0] = Some(self.len);
    }

    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.place(label);
        label
    }

    pub fn offset_of(&self, label: Label) -> usize {
        self.labels[label.0].unwrap_or(0)
    }

    pub fn fail(&mut self) {
        self.has_failed = true;
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|byte| self.encoder.write_u8(*byte));
        self.len += bytes.len();
    }

    pub fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        match instruction.and_then(|instruction| self.encoder.encode(&instruction, 0)) {
            Ok(len) => self.len += len,
            Err(_) => self.fail(),
        }
    }

    pub fn load(&mut self, register: Register, memory: MemoryOperand) {
        self.emit(Instruction::with2(by_size(LOAD, register.size()), register, memory));
    }

    pub fn store(&mut self, memory: MemoryOperand, register: Register) {
        self.emit(Instruction::with2(by_size(STORE, register.size()), memory, register));
    }

    pub fn store_constant(&mut self, memory: MemoryOperand, bytes: usize, value: i32) {
        let codes = [Code::Mov_rm8_imm8, Code::Mov_rm16_imm16, Code::Mov_rm32_imm32, Code::Mov_rm64_imm32];
        self.emit(Instruction::with2(by_size(codes, bytes), memory, value));
    }

    pub fn lea(&mut self, register: Register, memory: MemoryOperand) {
        self.emit(Instruction::with2(Code::Lea_r64_m, register, memory));
    }

    pub fn constant(&mut self, register: Register, value: u64) {
        self.emit(Instruction::with2(Code::Mov_r64_imm64, register, value));
    }

    pub fn compare(&mut self, register: Register, memory: MemoryOperand) {
        self.emit(Instruction::with2(Code::Cmp_r64_rm64, register, memory));
    }

    pub fn move_stack(&mut self, bytes: i64) {
        if bytes != 0 {
            self.lea(Register::RSP, at(Register::RSP, bytes));
        }
    }

    /// An instruction that ends with the distance to a label.
    pub fn relative(&mut self, opcode: &[u8], label: Label) {
        self.bytes(opcode);
        self.fields.push((self.len, label, Field::Distance));
        self.bytes(&[0; 4]);
    }

    pub fn jump(&mut self, label: Label) {
        self.relative(&[0xe9], label);
    }

    pub fn jump_if(&mut self, condition: ConditionCode, label: Label) {
        self.relative(&[0x0f, 0x80 + (condition as u8 - ConditionCode::o as u8)], label);
    }

    pub fn set_if(&mut self, condition: ConditionCode, memory: MemoryOperand) {
        use Code::*;
        let codes = [
            Seto_rm8, Setno_rm8, Setb_rm8, Setae_rm8, Sete_rm8, Setne_rm8, Setbe_rm8, Seta_rm8, Sets_rm8, Setns_rm8,
            Setp_rm8, Setnp_rm8, Setl_rm8, Setge_rm8, Setle_rm8, Setg_rm8,
        ];
        self.emit(Instruction::with1(codes[condition as usize - ConditionCode::o as usize], memory));
    }

    pub fn store_address_of(&mut self, memory: MemoryOperand, label: Label) {
        for (offset, field) in [(0, Field::LowHalf), (4, Field::HighHalf)] {
            self.store_constant(plus(memory, offset), 4, 0);
            self.fields.push((self.len.saturating_sub(4), label, field));
        }
    }

    pub fn align(&mut self, bytes: usize) {
        // Each takes a slot of the decoder whenever its loop is entered. Prefixes make them longer.
        const LONG_NOP: [u8; 11] = [0x66, 0x66, 0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];
        const SHORT_NOP: [u8; 7] = [0x66, 0x66, 0x66, 0x0f, 0x1f, 0x40, 0];
        const SHORTEST_NOP: [u8; 3] = [0x66, 0x66, 0x90];
        while !self.len.is_multiple_of(bytes) {
            let missing = bytes - self.len % bytes;
            let nop: &[u8] = match missing {
                8.. => &LONG_NOP,
                4.. => &SHORT_NOP,
                _ => &SHORTEST_NOP,
            };
            self.bytes(&nop[nop.len().saturating_sub(missing)..]);
        }
    }

    /// The code since the last time, and its offset. `None` if any instruction could not be encoded.
    pub fn take(&mut self) -> Option<(usize, Vec<u8>)> {
        let (start, mut bytes) = (std::mem::replace(&mut self.taken, self.len), self.encoder.take_buffer());
        (!self.has_failed).then_some(())?;
        for (at, label, field) in self.fields.drain(..) {
            let target = self.labels[label.0]? as u64;
            let value = match field {
                Field::Distance => target.wrapping_sub(at as u64 + 4),
                Field::LowHalf => self.origin + target,
                Field::HighHalf => (self.origin + target) >> 32,
            };
            bytes[at - start..][..4].copy_from_slice(&(value as u32).to_le_bytes());
        }
        Some((start, bytes))
    }
}
