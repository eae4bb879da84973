//! Whether the code after a nest can read a register before writing it.

use crate::graph::Location;
use crate::modules::Modules;
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};
use std::collections::HashSet;

/// A register that is not found dead within this many instructions is live. A judgement, which bounds the time taken.
const MAX_STEPS: usize = 20_000;
const INTEGER_ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];
pub(crate) const CALLEE_SAVED: [Register; 7] =
    [Register::RBX, Register::RBP, Register::RSP, Register::R12, Register::R13, Register::R14, Register::R15];

/// Functions of one float that compilers call on a rare path.
const NEVER_THROWING: [&str; 8] = ["sqrt", "sqrtf", "exp", "expf", "log", "logf", "sin", "cos"];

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
        _ if NEVER_THROWING.contains(&name) => (0, 1),
        "printf" | "fprintf" | "sprintf" | "snprintf" => (6, count_in_eax.unwrap_or(8)),
        "__printf_chk" | "__fprintf_chk" | "__sprintf_chk" | "__snprintf_chk" => (6, count_in_eax.unwrap_or(8)),
        _ if name.starts_with("_gfortran_st_") || name.starts_with("_gfortran_transfer_") => (6, 0),
        _ => (6, 8),
    }
}

fn bytes_up_to_end(register: Register) -> usize {
    register.size() + usize::from(matches!(register, Register::AH | Register::BH | Register::CH | Register::DH))
}

pub(crate) fn is_read(access: OpAccess) -> bool {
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
pub fn register_is_live(module: &Modules, start: &Location, register: Register, byte: usize) -> bool {
    let Location { callers, offset: from } = start;
    let mut factory = InstructionInfoFactory::new();
    let mut seen = HashSet::new();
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
        // The decoder has `vzeroupper` read the lower halves, which it merely keeps.
        let used = if instruction.mnemonic() == Mnemonic::Vzeroupper {
            &[]
        } else {
            factory.info(&instruction).used_registers()
        };
        let uses = || used.iter().filter(|used| used.register().full_register() == register);
        let is_upper_lane = register.is_zmm() && byte >= 8;
        if !(is_upper_lane && is_legacy_scalar(&instruction))
            && uses().any(|used| is_read(used.access()) && byte < bytes_up_to_end(used.register()))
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
            .map(|(_, name)| name)
            .filter(|_| is_call || instruction.mnemonic() == Mnemonic::Jmp);
        let flow = instruction.flow_control();
        // An exception gives the saved registers to a landing pad, which no jump leads to.
        if let Depth::Inlined(depth) = in_callee
            && (is_call || import.is_some())
            && CALLEE_SAVED.contains(&register)
            && import.is_none_or(|name| !NEVER_THROWING.contains(&name))
            && callers[..depth].iter().map(|after| after - 1).chain([offset]).any(|call| module.may_catch(call))
        {
            return true;
        }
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
            FlowControl::IndirectBranch | FlowControl::Interrupt | FlowControl::XbeginXabortXend => return true,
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
