//! What the translator needs to know of one instruction.

use crate::effects::{Effects, access_to, is_read, is_written};
use crate::span::Span;
use crate::x87::StackUse;
use iced_x86::{
    Code, CpuidFeature, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory,
    Mnemonic, OpKind, Register,
};

pub const RAX: u32 = 0;
pub const RCX: u32 = 1;
pub const RDX: u32 = 2;
pub const RSP: u32 = 4;
pub const RBP: u32 = 5;
pub const RSI: u32 = 6;
pub const RDI: u32 = 7;
pub const CALLEE_SAVED: [u32; 6] = [3, RBP, 12, 13, 14, 15];

/// A function of the C library that a chunk does not run, since its own memory makes that simpler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    Malloc,
    Calloc,
    Realloc,
    Memalign,
    Free,
    Memmove,
    Memset,
}

impl Routine {
    pub fn allocates(self) -> bool {
        !matches!(self, Routine::Memmove | Routine::Memset)
    }
}

/// Why a chunk cannot go past an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    SystemCall,
    /// A clock, a random number or something else that is not memory.
    OutsideInput,
    Instruction,
    /// The code is not in a module's file, or is Outboard's own.
    ForeignCode,
    /// It moves the stack pointer as no compiled function does, or looks at its return address.
    Stack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Plain,
    /// It has no effect on one thread's results, and is left out.
    Nothing,
    Push,
    Pop,
    Leave,
    /// `movs` or `stos`, on elements of this size.
    String {
        width: u8,
        is_copy: bool,
        repeats: bool,
    },
    /// The runtime looks at which it is.
    SystemCall,
    Jump(u64),
    Branch(u64),
    Call(u64),
    IndirectJump,
    IndirectCall,
    Return,
    /// A whole function, with its return.
    Routine(Routine),
    Barrier(Barrier),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub base: Register,
    pub index: Register,
    pub scale: u32,
    /// The whole address, if that is relative to the instruction pointer.
    pub displacement: i64,
    pub is_thread_local: bool,
    pub len: u32,
    pub reads: bool,
    pub writes: bool,
}

#[derive(Clone, Debug)]
pub struct Decoded {
    pub instruction: Instruction,
    pub bytes: [u8; 15],
    pub operation: Operation,
    /// They leave out the stack pointer, and what a push or a pop does to memory.
    pub effects: Effects,
    pub operand: Option<Operand>,
    /// Whether it names the stack pointer other than as the base of an access.
    pub reads_stack_pointer: bool,
    pub writes_stack_pointer: bool,
    pub x87: Option<StackUse>,
    /// Whether it reads or replaces the sticky floating-point flags.
    pub uses_float_flags: bool,
}

fn is_ordinary(feature: CpuidFeature) -> bool {
    use CpuidFeature::*;
    matches!(
        feature,
        INTEL8086
            | INTEL186
            | INTEL386
            | INTEL486
            | X64
            | CMOV
            | CX8
            | CMPXCHG16B
            | FPU
            | FPU287
            | FPU387
            | SSE
            | SSE2
            | SSE3
            | SSSE3
            | SSE4_1
            | SSE4_2
            | AVX
            | AVX2
            | FMA
            | FMA4
            | F16C
            | BMI1
            | BMI2
            | LZCNT
            | POPCNT
            | MOVBE
            | ADX
            | AES
            | VAES
            | PCLMULQDQ
            | VPCLMULQDQ
            | SHA
            | GFNI
            | AVX_VNNI
            | AVX512F
            | AVX512VL
            | AVX512BW
            | AVX512DQ
            | AVX512CD
            | AVX512_VBMI
            | AVX512_VBMI2
            | AVX512_IFMA
            | AVX512_VNNI
            | AVX512_BITALG
            | AVX512_VPOPCNTDQ
            | AVX512_BF16
    )
}

fn is_plain(instruction: &Instruction, info: &InstructionInfo) -> bool {
    use Mnemonic::*;
    let has_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    let is_usual = |own: Register| own.is_gpr() || own.is_vector_register() || own.is_k() || own.is_st();
    let is_long = |own: Register| own == Register::None || own == Register::RIP || own.is_gpr64();
    let mut registers = (0..instruction.op_count()).filter(|at| instruction.op_kind(*at) == OpKind::Register);
    let is_bit_string =
        matches!(instruction.mnemonic(), Bt | Bts | Btr | Btc) && instruction.op1_kind() == OpKind::Register;
    let implied_accesses = usize::from(instruction.is_stack_instruction());
    instruction.cpuid_features().iter().copied().all(is_ordinary)
        && !instruction.is_privileged()
        && registers.all(|at| is_usual(instruction.op_register(at)))
        && (!has_memory
            || instruction.mnemonic() == Lea
            || is_long(instruction.memory_base()) && is_long(instruction.memory_index()))
        && !(has_memory && (is_bit_string || instruction.memory_segment() == Register::GS))
        && info.used_memory().len() <= usize::from(has_memory) + implied_accesses
        && !matches!(instruction.mnemonic(), Std | Xlatb | Fnsave | Fsave | Frstor | Lfs | Lgs | Lss | Lar | Lsl | Emms)
}

fn operation(instruction: &Instruction, info: &InstructionInfo) -> Operation {
    use Mnemonic::*;
    let string = |is_copy| Operation::String {
        width: instruction.memory_size().size() as u8,
        is_copy,
        repeats: instruction.has_rep_prefix(),
    };
    let is_near = instruction.op0_kind() == OpKind::NearBranch64;
    match (instruction.mnemonic(), instruction.flow_control()) {
        (Syscall, _) => Operation::SystemCall,
        (Sysenter | Int, _) => Operation::Barrier(Barrier::SystemCall),
        (Rdtsc | Rdtscp | Rdrand | Rdseed | Rdpid | Rdpmc | Cpuid | Xgetbv, _) => {
            Operation::Barrier(Barrier::OutsideInput)
        }
        (
            Nop | Endbr64 | Pause | Lfence | Mfence | Sfence | Cld | Wait | Prefetchnta | Prefetcht0 | Prefetcht1
            | Prefetcht2 | Prefetchw,
            _,
        ) => Operation::Nothing,
        _ if instruction.is_string_instruction() => match (instruction.op0_kind(), instruction.op1_kind()) {
            _ if instruction.segment_prefix() != Register::None || instruction.has_repne_prefix() => {
                Operation::Barrier(Barrier::Instruction)
            }
            (OpKind::MemoryESRDI, OpKind::MemorySegRSI) => string(true),
            _ if instruction.op0_kind() == OpKind::MemoryESRDI
                && matches!(instruction.mnemonic(), Stosb | Stosw | Stosd | Stosq) =>
            {
                string(false)
            }
            _ => Operation::Barrier(Barrier::Instruction),
        },
        _ if !is_plain(instruction, info) => Operation::Barrier(Barrier::Instruction),
        (Jmp, _) if is_near => Operation::Jump(instruction.near_branch_target()),
        (Call, _) if is_near => Operation::Call(instruction.near_branch_target()),
        _ if instruction.is_jcc_short_or_near() => Operation::Branch(instruction.near_branch_target()),
        _ => match instruction.code() {
            Code::Jmp_rm64 => Operation::IndirectJump,
            Code::Call_rm64 => Operation::IndirectCall,
            Code::Retnq => Operation::Return,
            Code::Leaveq => Operation::Leave,
            Code::Push_r64 | Code::Push_rm64 | Code::Pushq_imm8 | Code::Pushq_imm32 => Operation::Push,
            Code::Pop_r64 if instruction.op0_register() != Register::RSP => Operation::Pop,
            _ if instruction.flow_control() == FlowControl::Next && !instruction.is_stack_instruction() => {
                Operation::Plain
            }
            _ => Operation::Barrier(Barrier::Instruction),
        },
    }
}

fn operand(instruction: &Instruction, info: &InstructionInfo) -> Option<Operand> {
    let at = (0..instruction.op_count()).find(|at| instruction.op_kind(*at) == OpKind::Memory)?;
    let (access, base) = (access_to(at, instruction, info), instruction.memory_base());
    let writes = is_written(access);
    (is_read(access) || writes).then(|| Operand {
        base: if base == Register::RIP { Register::None } else { base },
        index: instruction.memory_index(),
        scale: instruction.memory_index_scale(),
        displacement: instruction.memory_displacement64() as i64,
        is_thread_local: instruction.memory_segment() == Register::FS,
        len: instruction.memory_size().size() as u32,
        // A masked store counts as reading what it leaves.
        reads: is_read(access),
        writes,
    })
}

impl Decoded {
    pub fn new(bytes: &[u8], address: u64, factory: &mut InstructionInfoFactory) -> Decoded {
        use Mnemonic::*;
        let mut instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        if instruction.is_invalid() {
            return Decoded::pseudo(
                address,
                Operation::Barrier(if bytes.is_empty() { Barrier::ForeignCode } else { Barrier::Instruction }),
            );
        }
        // A chunk's memory is its own.
        instruction.set_has_lock_prefix(false);
        let info = factory.info(&instruction);
        let (operation, x87) = (operation(&instruction, info), StackUse::of(&instruction, info));
        let bytes = std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
        let mut decoded = Decoded { instruction, bytes, ..Decoded::pseudo(address, operation) };
        if matches!(operation, Operation::Nothing | Operation::Barrier(_)) {
            return decoded;
        }
        decoded.effects = Effects::of(&instruction, info, x87.is_some());
        decoded.operand = operand(&instruction, info);
        decoded.x87 = x87;
        decoded.uses_float_flags = matches!(
            instruction.mnemonic(),
            Stmxcsr
                | Vstmxcsr
                | Ldmxcsr
                | Vldmxcsr
                | Fnstsw
                | Fstsw
                | Fnclex
                | Fclex
                | Fnstenv
                | Fstenv
                | Fldenv
                | Fninit
                | Finit
                | Fldcw
        );
        let is_stack_pointer = |at: &u32| {
            instruction.op_kind(*at) == OpKind::Register
                && instruction.op_register(*at).full_register() == Register::RSP
        };
        let named = || (0..instruction.op_count()).filter(is_stack_pointer).map(|at| info.op_access(at));
        let is_lea_of_stack =
            instruction.mnemonic() == Lea && instruction.memory_base().full_register() == Register::RSP;
        decoded.reads_stack_pointer = named().any(is_read) || is_lea_of_stack;
        decoded.writes_stack_pointer = named().any(is_written);
        decoded.refine_effects();
        if decoded.operand.is_some_and(|operand| operand.len == 0 || operand.len > 64) {
            return Decoded {
                instruction,
                bytes,
                ..Decoded::pseudo(address, Operation::Barrier(Barrier::Instruction))
            };
        }
        decoded
    }

    fn refine_effects(&mut self) {
        let effects = &mut self.effects;
        match self.instruction.mnemonic() {
            Mnemonic::Vzeroupper => {
                *effects =
                    Effects { clears: (0..16).map(|at| Span::vector(at).part(16..64)).collect(), ..Effects::default() }
            }
            Mnemonic::Syscall => {
                let (reads, writes) = ([RAX, RDI, RSI, RDX].map(Span::general), [RAX, RCX, 11].map(Span::general));
                *effects = Effects { reads: reads[..].into(), writes: writes.into(), ..Effects::default() }
            }
            Mnemonic::Leave => effects.reads.retain(|span| span.general_number() != Some(RBP)),
            _ => {}
        }
        let is_other = |span: &Span| span.general_number() != Some(RSP);
        effects.writes.extend(effects.copies.iter().filter(|(_, from)| !is_other(from)).map(|(to, _)| *to));
        effects.reads.extend(effects.copies.iter().filter(|(to, _)| !is_other(to)).map(|(_, from)| *from));
        effects.copies.retain(|(to, from)| is_other(to) && is_other(from));
        for spans in [&mut effects.reads, &mut effects.writes, &mut effects.clears, &mut effects.address] {
            spans.retain(|span| is_other(span));
        }
        if self.operation == Operation::Leave {
            effects.reads.push(Span::general(RBP));
        }
    }

    /// One that stands for no bytes.
    pub fn pseudo(address: u64, operation: Operation) -> Decoded {
        let mut instruction = Instruction::default();
        instruction.set_ip(address);
        let mut effects = Effects::default();
        if let Operation::Routine(routine) = operation {
            let arguments = match routine {
                Routine::Malloc | Routine::Free => 1,
                Routine::Calloc | Routine::Realloc | Routine::Memalign => 2,
                Routine::Memmove | Routine::Memset => 3,
            };
            effects.reads.extend([RDI, RSI, RDX].into_iter().take(arguments).map(Span::general));
            effects.writes.extend([Span::general(RAX), Span::FLAGS]);
            effects.clears.extend((0..32).map(Span::vector));
        }
        Decoded {
            instruction,
            bytes: [0; _],
            operation,
            effects,
            operand: None,
            reads_stack_pointer: false,
            writes_stack_pointer: false,
            x87: None,
            uses_float_flags: false,
        }
    }

    pub fn address(&self) -> u64 {
        self.instruction.ip()
    }

    pub fn next_address(&self) -> u64 {
        self.instruction.next_ip()
    }

    pub fn falls_through(&self) -> bool {
        matches!(
            self.operation,
            Operation::Plain
                | Operation::Nothing
                | Operation::Push
                | Operation::Pop
                | Operation::Leave
                | Operation::SystemCall
                | Operation::String { .. }
        )
    }

    pub fn moves_stack(&self) -> bool {
        self.writes_stack_pointer || self.instruction.is_stack_instruction() || self.is_return()
    }

    pub fn is_call(&self) -> bool {
        matches!(self.operation, Operation::Call(_) | Operation::IndirectCall)
    }

    pub fn is_return(&self) -> bool {
        matches!(self.operation, Operation::Return | Operation::Routine(_))
    }

    /// Whether it works on ranges of memory, outside translated code.
    pub fn is_bulk(&self) -> bool {
        matches!(self.operation, Operation::Routine(_) | Operation::SystemCall | Operation::String { .. })
    }

    /// What it adds to the stack pointer, if that is all that it does.
    pub fn stack_adjustment(&self) -> Option<i64> {
        let instruction = &self.instruction;
        (self.writes_stack_pointer && instruction.op0_register() == Register::RSP).then_some(())?;
        match instruction.code() {
            Code::Add_rm64_imm8 | Code::Add_rm64_imm32 => Some(instruction.immediate(1) as i64),
            Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 => Some(-(instruction.immediate(1) as i64)),
            Code::Lea_r64_m => self.offset_from(Register::RSP),
            _ => None,
        }
    }

    /// If its result is this register plus a constant, that constant.
    pub fn offset_from(&self, register: Register) -> Option<i64> {
        let instruction = &self.instruction;
        match instruction.code() {
            Code::Lea_r64_m
                if instruction.memory_base() == register && instruction.memory_index() == Register::None =>
            {
                Some(instruction.memory_displacement64() as i64)
            }
            Code::Mov_r64_rm64 | Code::Mov_rm64_r64
                if self.operand.is_none() && instruction.op1_register() == register =>
            {
                Some(0)
            }
            _ => None,
        }
    }

    /// A bit for each general register among the spans.
    pub fn general_bits(spans: impl Iterator<Item = Span>) -> u32 {
        spans.filter_map(Span::general_number).fold(0, |bits, number| bits | 1 << number)
    }

    pub fn written_registers(&self) -> u32 {
        Decoded::general_bits(self.effects.outputs())
    }
}
