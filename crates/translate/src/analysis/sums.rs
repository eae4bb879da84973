//! What an inner loop's registers hold, in terms of what they held at its header and of memory that it does not change.

use super::body::Body;
use crate::graph::NodeId;
use crate::span::Span;
use iced_x86::{Code, OpKind, Register};

/// A number that is known to be between these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    pub least: i64,
    pub most: i64,
}

/// Eight bytes that are the same on every trip.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loaded {
    Cell(Span),
    /// Memory that the loop only reads, at a base and an index that are steady, with a scale and a displacement.
    At(Register, Register, u32, i64),
}

/// Its registers stand for their values at the header, and are such as an operand can have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sum {
    pub base: Register,
    pub index: Register,
    pub scale: u32,
    pub loaded: [Option<Loaded>; 2],
}

#[derive(Clone, Copy)]
pub struct Value {
    pub sum: Sum,
    pub offset: Bounds,
}

pub type Values = [Option<Value>; 16];

impl Bounds {
    pub fn exactly(value: i64) -> Bounds {
        Bounds { least: value, most: value }
    }

    pub fn plus(self, other: Bounds, scale: u32) -> Bounds {
        Bounds { least: self.least + i64::from(scale) * other.least, most: self.most + i64::from(scale) * other.most }
    }

    pub fn is_exact(self) -> bool {
        self.least == self.most
    }
}

impl Sum {
    pub fn of(base: Register) -> Sum {
        Sum { base, index: Register::None, scale: 1, loaded: [None; 2] }
    }

    fn with_register(self, register: Register, scale: u32) -> Option<Sum> {
        match (self.base, self.index) {
            _ if register == Register::None => Some(self),
            (Register::None, _) if scale == 1 => Some(Sum { base: register, ..self }),
            (_, Register::None) if scale <= 8 => Some(Sum { index: register, scale, ..self }),
            _ => None,
        }
    }

    fn with_loaded(mut self, loaded: Loaded) -> Option<Sum> {
        *self.loaded.iter_mut().find(|own| own.is_none())? = Some(loaded);
        Some(self)
    }

    pub fn loads(&self) -> impl Iterator<Item = Loaded> {
        self.loaded.into_iter().flatten()
    }
}

impl Value {
    /// `Register::None` gives zero.
    pub fn of(register: Register) -> Value {
        Value { sum: Sum::of(register), offset: Bounds::exactly(0) }
    }

    fn plus_bytes(self, bytes: i64) -> Option<Value> {
        i32::try_from(bytes).ok().map(|_| Value { offset: self.offset.plus(Bounds::exactly(bytes), 1), ..self })
    }

    fn plus(self, other: Value, scale: u32) -> Option<Value> {
        const MAX_OFFSET: u64 = 1 << 40;
        let sum =
            self.sum.with_register(other.sum.base, scale)?.with_register(other.sum.index, scale * other.sum.scale)?;
        let sum = other.sum.loads().try_fold(sum, |sum, loaded| sum.with_loaded(loaded).filter(|_| scale == 1))?;
        let offset = self.offset.plus(other.offset, scale);
        (offset.least.unsigned_abs().max(offset.most.unsigned_abs()) < MAX_OFFSET).then_some(Value { sum, offset })
    }
}

/// The stack pointer has another address than the original's, which its copies have. So only an access may use it.
pub fn address(values: &Values, base: Register, index: Register, scale: u32, displacement: i64) -> Option<Value> {
    let of = |register: Register| match register {
        Register::None | Register::RSP => Some(Value::of(register)),
        _ => values[register.is_gpr64().then(|| register.number())?],
    };
    of(base)?.plus(of(index)?, scale)?.plus_bytes(displacement)
}

pub fn at_header() -> Values {
    std::array::from_fn(|number| Some(Register::RAX + number as u32).filter(|own| *own != Register::RSP).map(Value::of))
}

/// `loaded` is what the instruction's operand in memory is, if that is steady.
pub fn step(values: &mut Values, body: &Body, node: NodeId, loaded: Option<Loaded>) {
    let (decoded, instruction) = (body.decoded(node), &body.decoded(node).instruction);
    let of = |register: Register| values[register.is_gpr64().then(|| register.number())?];
    let target = instruction.op0_register();
    let source = || match instruction.op1_kind() {
        OpKind::Register => of(instruction.op1_register()),
        _ => Some(Value { sum: Sum::of(Register::None).with_loaded(loaded?)?, offset: Bounds::exactly(0) }),
    };
    let result = || match instruction.code() {
        _ if instruction.op_count() == 0 || !target.is_gpr64() || decoded.reads_stack_pointer => None,
        Code::Add_rm64_imm8 | Code::Add_rm64_imm32 | Code::Add_RAX_imm32 => {
            of(target)?.plus_bytes(instruction.immediate(1) as i64)
        }
        Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 | Code::Sub_RAX_imm32 => {
            of(target)?.plus_bytes(-(instruction.immediate(1) as i64))
        }
        Code::Inc_rm64 => of(target)?.plus_bytes(1),
        Code::Dec_rm64 => of(target)?.plus_bytes(-1),
        Code::Mov_r64_rm64 | Code::Mov_rm64_r64 => source(),
        Code::Add_r64_rm64 | Code::Add_rm64_r64 => of(target)?.plus(source()?, 1),
        Code::Shl_rm64_imm8 if instruction.immediate8() <= 3 => {
            Value::of(Register::None).plus(of(target)?, 1 << instruction.immediate8())
        }
        Code::Lea_r64_m => {
            let (scale, displacement) = (instruction.memory_index_scale(), instruction.memory_displacement64() as i64);
            address(values, instruction.memory_base(), instruction.memory_index(), scale, displacement)
        }
        _ => None,
    };
    let result = result();
    (0..16).filter(|number| decoded.written_registers() >> number & 1 == 1).for_each(|number| values[number] = None);
    if result.is_some() {
        values[target.number()] = result;
    }
}

pub fn join(a: Values, b: Values) -> Values {
    let both = |(a, b): (Value, Value)| {
        let offset = Bounds { least: a.offset.least.min(b.offset.least), most: a.offset.most.max(b.offset.most) };
        (a.sum == b.sum).then_some(Value { offset, ..a })
    };
    std::array::from_fn(|at| a[at].zip(b[at]).and_then(both))
}
