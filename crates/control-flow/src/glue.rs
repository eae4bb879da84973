//! Reduces the code after a library call to its effects on addresses.

use crate::module::Module;
use iced_x86::{
    Code, CpuidFeature, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use outboard_contract::glue::{Address, Effect, GlueCode, Next};

/// A judgement, as is the depth: the code between two calls of one chain is short, and the agent runs these steps at
/// every call.
const MAX_STEPS: usize = 600;
const MAX_CALL_DEPTH: usize = 6;
const RSP: usize = 4;
const RBP: usize = 5;
const RDI: usize = 7;
const CALLER_SAVED: [usize; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];

/// The return addresses of the local calls that lead to an instruction, and the instruction.
type Position = (Vec<u64>, u64);

/// The code from `offset` on, for a module at `base`. `harmless` says of an imported function that it touches no
/// pixels, and whether it changes the header that its first argument points at.
pub fn glue_after(module: &Module, base: u64, offset: u64, harmless: &dyn Fn(&str) -> Option<bool>) -> GlueCode {
    let (mut positions, mut steps): (Vec<Position>, _) = (vec![(Vec::new(), offset)], Vec::new());
    let mut walker = Walker { module, base, harmless, info: InstructionInfoFactory::new() };
    while let Some(position) = positions.get(steps.len()).cloned() {
        let step = if steps.len() < MAX_STEPS { walker.step(position) } else { None };
        let mut number = |position: Position| {
            positions.iter().position(|known| *known == position).unwrap_or_else(|| {
                positions.push(position);
                positions.len() - 1
            })
        };
        steps.push(match step {
            Some((effects, Ok(next))) => (effects, Next::Steps(next.into_iter().map(&mut number).collect())),
            Some((effects, Err(slot))) => (effects, Next::Call(slot)),
            None => (Vec::new(), Next::Unknown),
        });
    }
    GlueCode(steps)
}

struct Walker<'a> {
    module: &'a Module,
    base: u64,
    harmless: &'a dyn Fn(&str) -> Option<bool>,
    info: InstructionInfoFactory,
}

/// An instruction's effects, and either its successors or the slot that it calls through.
type Step = (Vec<Effect>, Result<Vec<Position>, u64>);

fn at(register: usize, offset: i64) -> Address {
    Address { base: Some(register), index: None, offset: offset as u64 }
}

fn whole(register: Register) -> Option<usize> {
    register.is_gpr64().then(|| register.number())
}

/// Whether the instruction changes only the registers that it names and the status flags, and touches only the bytes
/// of its operands. Pending calls must run in the state that they were made in, such as its rounding mode.
fn is_ordinary(instruction: &Instruction) -> bool {
    use CpuidFeature::*;
    const SETS: [CpuidFeature; 28] = [
        INTEL8086,
        INTEL186,
        INTEL386,
        INTEL486,
        X64,
        CMOV,
        MULTIBYTENOP,
        CET_IBT,
        PREFETCHW,
        POPCNT,
        LZCNT,
        MOVBE,
        BMI1,
        BMI2,
        SSE,
        SSE2,
        SSE3,
        SSSE3,
        SSE4_1,
        SSE4_2,
        AVX,
        AVX2,
        FMA,
        F16C,
        AVX512F,
        AVX512VL,
        AVX512BW,
        AVX512DQ,
    ];
    let is_special = match instruction.mnemonic() {
        Mnemonic::Ldmxcsr | Mnemonic::Vldmxcsr | Mnemonic::Stmxcsr | Mnemonic::Vstmxcsr | Mnemonic::Std => true,
        // Signals are held back while a call is put off, so nothing may trap.
        Mnemonic::Div | Mnemonic::Idiv | Mnemonic::Wait => true,
        // With memory, an exchange is atomic, and a bit's number may reach far beyond the operand.
        Mnemonic::Xchg => instruction.op0_kind() == OpKind::Memory,
        Mnemonic::Bt | Mnemonic::Btc | Mnemonic::Btr | Mnemonic::Bts => {
            instruction.op0_kind() == OpKind::Memory && instruction.op1_kind() == OpKind::Register
        }
        _ => instruction.has_lock_prefix() || instruction.is_string_instruction(),
    };
    !is_special
        && !instruction.is_privileged()
        && !instruction.op0_register().is_segment_register()
        && instruction.cpuid_features().iter().all(|feature| SETS.contains(feature))
}

impl Walker<'_> {
    fn step(&mut self, (callers, offset): Position) -> Option<Step> {
        let instruction = self.module.decode(offset)?;
        let (after, target) = (instruction.next_ip(), instruction.near_branch_target());
        let here = |offset: u64| (callers.clone(), offset);
        if instruction.mnemonic() == Mnemonic::Call
            && let Some((slot, name)) = self.module.import_slot(&instruction)
        {
            let Some(changes_header) = (self.harmless)(name) else {
                return Some((Vec::new(), Err(self.base.wrapping_add(slot))));
            };
            let effects = changes_header
                .then_some(Effect::Header(at(RDI, 0)))
                .into_iter()
                .chain(CALLER_SAVED.map(Effect::Forget));
            return Some((effects.collect(), Ok(vec![here(after)])));
        }
        let (effects, next) = match instruction.flow_control() {
            FlowControl::Next => (self.effects(&instruction)?, vec![here(after)]),
            FlowControl::ConditionalBranch if instruction.is_jcc_short_or_near() => {
                (Vec::new(), vec![here(after), here(target)])
            }
            FlowControl::UnconditionalBranch if instruction.is_jmp_short_or_near() => (Vec::new(), vec![here(target)]),
            FlowControl::Call if instruction.is_call_near() && callers.len() < MAX_CALL_DEPTH => {
                let push = vec![Effect::Set(RSP, at(RSP, -8)), Effect::Write(at(RSP, 0), 8)];
                (push, vec![([&callers[..], &[after]].concat(), target)])
            }
            FlowControl::Return if instruction.code() == Code::Retnq => {
                let (back, outer) = callers.split_last()?;
                (vec![Effect::Set(RSP, at(RSP, 8))], vec![(outer.to_vec(), *back)])
            }
            _ => return None,
        };
        Some((effects, Ok(next)))
    }

    fn operand(&self, instruction: &Instruction) -> Option<Address> {
        if instruction.memory_base() == Register::RIP {
            return Some(Address {
                offset: self.base.wrapping_add(instruction.ip_rel_memory_address()),
                ..Address::default()
            });
        }
        let optional =
            |register: Register| if register == Register::None { Some(None) } else { whole(register).map(Some) };
        let index = optional(instruction.memory_index())?.map(|index| (index, instruction.memory_index_scale().into()));
        Some(Address { base: optional(instruction.memory_base())?, index, offset: instruction.memory_displacement64() })
    }

    /// Moves of pointers are followed. Anything else only touches memory and spoils registers.
    fn effects(&mut self, instruction: &Instruction) -> Option<Vec<Effect>> {
        let [first, second] =
            [0, 1].map(|operand| whole(instruction.op_register(operand)).filter(|_| operand < instruction.op_count()));
        let is_thread_local = matches!(instruction.segment_prefix(), Register::FS | Register::GS);
        let has_memory = (0..instruction.op_count()).any(|operand| instruction.op_kind(operand) == OpKind::Memory);
        let memory = self.operand(instruction).filter(|_| has_memory && !is_thread_local);
        let immediate = (instruction.op_count() == 2).then(|| instruction.try_immediate(1).ok()).flatten();
        let constant = |offset: u64| Address { offset, ..Address::default() };
        Some(match (instruction.mnemonic(), first, second, memory, immediate) {
            _ if !is_ordinary(instruction) => return None,
            (Mnemonic::Mov, Some(to), Some(from), ..) => vec![Effect::Set(to, at(from, 0))],
            (Mnemonic::Mov, Some(to), _, Some(from), _) => vec![Effect::Load(to, from)],
            (Mnemonic::Mov, _, Some(from), Some(to), _) => vec![Effect::Store(to, from)],
            (Mnemonic::Mov, .., Some(bits)) if instruction.op0_register().is_gpr32() || first.is_some() => {
                vec![Effect::Set(instruction.op0_register().full_register().number(), constant(bits))]
            }
            (Mnemonic::Lea, Some(to), _, Some(from), _) => vec![Effect::Set(to, from)],
            (Mnemonic::Add, Some(to), .., Some(bits)) => vec![Effect::Set(to, at(to, bits as i64))],
            (Mnemonic::Sub, Some(to), .., Some(bits)) => vec![Effect::Set(to, at(to, (bits as i64).wrapping_neg()))],
            (Mnemonic::Push, ..)
                if instruction.stack_pointer_increment() == -8 && (!has_memory || memory.is_some()) =>
            {
                let store = first.map_or(Effect::Write(at(RSP, -8), 8), |from| Effect::Store(at(RSP, -8), from));
                memory
                    .map(|from| Effect::Read(from, 8))
                    .into_iter()
                    .chain([store, Effect::Set(RSP, at(RSP, -8))])
                    .collect()
            }
            (Mnemonic::Pop, Some(to), ..) if to != RSP => {
                vec![Effect::Load(to, at(RSP, 0)), Effect::Set(RSP, at(RSP, 8))]
            }
            _ if instruction.code() == Code::Leaveq => {
                vec![Effect::Set(RSP, at(RBP, 8)), Effect::Load(RBP, at(RBP, 0))]
            }
            _ => {
                let (info, mut effects) = (self.info.info(instruction), Vec::new());
                for used in info.used_memory() {
                    let (only_reads, len) = (
                        matches!(used.access(), OpAccess::Read | OpAccess::CondRead),
                        used.memory_size().size() as u64,
                    );
                    match memory {
                        None if is_thread_local && only_reads => {}
                        Some(address) if len > 0 && info.used_memory().len() == 1 => effects.push(if only_reads {
                            Effect::Read(address, len)
                        } else {
                            Effect::Write(address, len)
                        }),
                        _ => return None,
                    }
                }
                let written = info
                    .used_registers()
                    .iter()
                    .filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead));
                effects.extend(written.filter_map(|used| whole(used.register().full_register())).map(Effect::Forget));
                effects
            }
        })
    }
}
