//! Whether the code after a nest can read a register or stack slot before writing it.

use super::graph::Place;
use super::module::Module;
use super::modules::Modules;
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use std::collections::{HashMap, HashSet};

const MAX_STEPS: usize = 20_000;
const INTEGER_ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];
const CALLEE_SAVED: [Register; 7] =
    [Register::RBX, Register::RBP, Register::RSP, Register::R12, Register::R13, Register::R14, Register::R15];

/// Which function an instruction is reached in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Depth {
    /// So many inlined calls below the nest's own.
    Inlined(usize),
    Callee,
}

/// How many integer and floating-point registers an import may take.
fn arguments(name: &str, count_in_eax: Option<usize>) -> (usize, usize) {
    match name {
        "clock" | "__stack_chk_fail" | "abort" => (0, 0),
        "free" | "malloc" | "puts" | "putchar" | "exit" | "fflush" | "time" | "_ZdlPv" | "_ZdaPv" | "_Znwm" => (1, 0),
        "calloc" | "clock_gettime" | "gettimeofday" | "fputs" | "fputc" | "putc" | "_ZdlPvm" => (2, 0),
        "memset" | "memcpy" | "memmove" | "posix_memalign" | "write" => (3, 0),
        "fwrite" => (4, 0),
        "sqrt" | "sqrtf" | "exp" | "expf" | "log" | "logf" | "sin" | "cos" => (0, 1),
        _ if name.ends_with("printf") || name.ends_with("printf_chk") => (6, count_in_eax.unwrap_or(8)),
        _ if name.starts_with("_gfortran_st_") || name.starts_with("_gfortran_transfer_") => (6, 0),
        _ => (6, 8),
    }
}

fn is_read(access: OpAccess) -> bool {
    !matches!(access, OpAccess::None | OpAccess::Write | OpAccess::CondWrite | OpAccess::NoMemAccess)
}

/// Such an instruction neither reads nor moves the upper lanes of its registers.
fn is_legacy_scalar(instruction: &Instruction) -> bool {
    let name = format!("{:?}", instruction.mnemonic());
    !name.starts_with(['V', 'P']) && (name.ends_with("sd") || name.ends_with("ss") || name.ends_with("2si"))
}

fn falls_and_jumps(instruction: &Instruction) -> Vec<u64> {
    match instruction.flow_control() {
        FlowControl::UnconditionalBranch => vec![instruction.near_branch_target()],
        FlowControl::ConditionalBranch => vec![instruction.next_ip(), instruction.near_branch_target()],
        FlowControl::Return | FlowControl::Exception | FlowControl::IndirectBranch => Vec::new(),
        _ => vec![instruction.next_ip()],
    }
}

/// `register` is a full register, and `byte` a position in it. Calls and returns follow the System V ABI.
pub fn register_is_live(module: &Modules, (callers, from): &Place, register: Register, byte: usize) -> bool {
    let mut factory = InstructionInfoFactory::new();
    let (mut seen, mut landings) = (HashSet::new(), HashMap::new());
    let mut work = vec![(*from, Depth::Inlined(callers.len()), None)];
    while let Some((offset, in_callee, mut eax)) = work.pop() {
        if !seen.insert((offset, in_callee, eax)) {
            continue;
        }
        let returns_to = match in_callee {
            Depth::Inlined(depth @ 1..) => Some((callers[depth - 1], Depth::Inlined(depth - 1), None)),
            _ => None,
        };
        let Some(instruction) = module.decode(offset).filter(|_| seen.len() < MAX_STEPS) else { return true };
        let used = factory.info(&instruction).used_registers();
        let uses = || used.iter().filter(|used| used.register().full_register() == register);
        let is_upper_lane = register.is_zmm() && byte >= 8;
        if !(is_upper_lane && is_legacy_scalar(&instruction))
            && uses().any(|used| is_read(used.access()) && byte < used.register().size())
        {
            return true;
        }
        if uses().any(|used| {
            used.access() == OpAccess::Write && byte < used.register().size() && used.register().size() >= 4
        }) {
            continue;
        }
        if used.iter().any(|used| used.register().full_register() == Register::RAX && used.access() != OpAccess::Read) {
            eax = match instruction.mnemonic() {
                Mnemonic::Mov => instruction.try_immediate(1).ok().map(|count| count as usize),
                Mnemonic::Xor if instruction.op0_register() == instruction.op1_register() => Some(0),
                _ => None,
            };
        }
        let is_call = instruction.mnemonic() == Mnemonic::Call;
        let import = module
            .import_of(&instruction)
            .map(|import| import.1)
            .filter(|_| is_call || instruction.mnemonic() == Mnemonic::Jmp);
        let flow = instruction.flow_control();
        if import.is_some() || flow == FlowControl::IndirectCall {
            let (integers, floats) = arguments(import.unwrap_or(""), eax);
            let kept = CALLEE_SAVED.contains(&register);
            let passed =
                INTEGER_ARGUMENTS[..integers].contains(&register) || register.is_zmm() && register.number() < floats;
            if passed || kept && !is_call && returns_to.is_none() {
                return true;
            }
            work.extend(
                if is_call { Some((instruction.next_ip(), in_callee, None)) } else { returns_to }.filter(|_| kept),
            );
            continue;
        }
        let returned = [Register::RAX, Register::RDX, Register::ZMM0, Register::ZMM1].contains(&register);
        match flow {
            FlowControl::Return if returns_to.is_some() => work.extend(returns_to),
            FlowControl::Return if in_callee != Depth::Callee && (returned || CALLEE_SAVED.contains(&register)) => {
                return true;
            }
            FlowControl::IndirectBranch => {
                let Some(cases) = landings.entry(offset).or_insert_with(|| module.landings_of(&instruction)) else {
                    return true;
                };
                work.extend(cases.iter().map(|case| (*case, in_callee, None)));
            }
            FlowControl::Call if !is_call => return true,
            // A callee only saves and restores these.
            FlowControl::Call if CALLEE_SAVED.contains(&register) => {}
            FlowControl::Call => work.push((instruction.near_branch_target(), Depth::Callee, None)),
            _ => {}
        }
        work.extend(falls_and_jumps(&instruction).into_iter().map(|next| (next, in_callee, eax.filter(|_| !is_call))));
    }
    false
}

/// `byte` is an offset from the stack pointer. `frame_pointer` is that of RBP, if RBP points into the frame.
pub fn slot_is_live(module: &Module, from: u64, byte: i64, frame_pointer: Option<i64>) -> bool {
    if may_escape(module, from, byte, frame_pointer) {
        return true;
    }
    let mut factory = InstructionInfoFactory::new();
    let mut seen = HashSet::new();
    let mut work = vec![(from, 0i64)];
    while let Some((offset, mut rsp)) = work.pop() {
        if !seen.insert((offset, rsp)) {
            continue;
        }
        let Some(instruction) = module.decode(offset).filter(|_| seen.len() < MAX_STEPS) else { return true };
        let info = factory.info(&instruction);
        let mut overwritten = false;
        for memory in info.used_memory() {
            let base = match memory.base() {
                Register::RSP => rsp,
                Register::RBP if frame_pointer.is_some() => frame_pointer.unwrap_or(0),
                _ => continue,
            };
            let start = base + memory.displacement() as i64;
            if (start..start + memory.memory_size().size() as i64).contains(&byte) {
                if is_read(memory.access()) {
                    return true;
                }
                overwritten |= memory.access() == OpAccess::Write && memory.index() == Register::None;
            }
        }
        let on_rsp = instruction.op0_register() == Register::RSP;
        match (instruction.mnemonic(), instruction.try_immediate(1), frame_pointer) {
            (Mnemonic::Call, ..) => {}
            (Mnemonic::Ret, ..) if byte >= rsp => return true,
            (Mnemonic::Add, Ok(step), _) if on_rsp => rsp += step as i64,
            (Mnemonic::Sub, Ok(step), _) if on_rsp => rsp -= step as i64,
            (Mnemonic::Leave, _, Some(rbp)) => rsp = rbp + 8,
            (Mnemonic::Lea, _, Some(rbp)) if on_rsp && instruction.memory_base() == Register::RBP => {
                rsp = rbp + instruction.memory_displacement64() as i64;
            }
            (Mnemonic::Leave, ..) => return true,
            _ if on_rsp => return true,
            _ if instruction.flow_control() == FlowControl::IndirectBranch => {
                let Some(cases) = Modules::of(module).landings_of(&instruction) else { return true };
                work.extend(cases.into_iter().map(|case| (case, rsp)));
            }
            _ => rsp += i64::from(instruction.stack_pointer_increment()),
        }
        // What lies below the red zone is dead by the ABI.
        if !overwritten && byte >= rsp - 128 {
            work.extend(falls_and_jumps(&instruction).into_iter().map(|next| (next, rsp)));
        }
    }
    false
}

/// Whether the function forms a pointer to the slot, or to an object that starts below it.
fn may_escape(module: &Module, inside: u64, byte: i64, frame_pointer: Option<i64>) -> bool {
    /// Arguments that are being pushed move the stack pointer by at most this.
    const PUSHED: i64 = 128;
    let Some(function) = module.function_at(inside) else { return true };
    let sweep = std::iter::successors(module.decode(function.start), |i| module.decode(i.next_ip()));
    let mut pushed = 0;
    sweep.take_while(|instruction| instruction.ip() < function.end).any(|instruction| {
        match instruction.mnemonic() {
            Mnemonic::Push if instruction.ip() > function.start + 32 => pushed = PUSHED,
            Mnemonic::Call => pushed = 0,
            _ => {}
        }
        let (target, displacement) = (instruction.op0_register(), instruction.memory_displacement64() as i64);
        let forms_pointer = instruction.mnemonic() == Mnemonic::Lea || instruction.memory_index() != Register::None;
        let copies_rsp = instruction.op1_kind() == OpKind::Register && instruction.op1_register() == Register::RSP;
        match (instruction.memory_base(), frame_pointer) {
            _ if target == Register::RSP => false,
            _ if copies_rsp => target != Register::RBP || frame_pointer.is_none(),
            (Register::RSP, _) => forms_pointer && displacement - pushed <= byte,
            (Register::RBP, Some(rbp)) => forms_pointer && rbp + displacement <= byte,
            _ => false,
        }
    })
}
