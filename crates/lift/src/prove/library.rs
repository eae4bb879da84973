//! The C library functions whose meaning is known.

use super::executor::Executor;
use crate::stop::Lifting;
use crate::symbolic::flags::Flags;
use crate::symbolic::value::{Kind, Val};
use crate::x86::{AbstractMachine, Cpu, Filling, offset_of};
use iced_x86::{Instruction, OpKind, Register};
use outboard_ir::{Index, Type};
use outboard_reason::LiftReason;

/// Functions of libm that depend on their arguments alone, by how many they take. Each has a twin for `float`, whose
/// name ends in `f`.
const PURE_FUNCTIONS: [&str; 2] = [
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 floor j0 j1 log log10 log1p \
     log2 nearbyint rint round sin sinh sqrt tan tanh tgamma trunc",
    "atan2 fdim fmax fmin fmod hypot pow remainder",
];

const CALLER_SAVED: [Register; 9] = {
    use Register::*;
    [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]
};

/// The type and the number of a pure function's arguments.
fn signature(name: &str) -> Option<(Type, usize)> {
    let arity = |name: &str| PURE_FUNCTIONS.iter().position(|list| list.split(' ').any(|known| known == name));
    let single = || Some((Type::F32, arity(name.strip_suffix('f')?)? + 1));
    arity(name).map(|arity| (Type::F64, arity + 1)).or_else(single)
}

pub fn is_known(name: &str) -> bool {
    matches!(name, "memset" | "memcpy" | "memmove") || signature(name).is_some()
}

/// Runs the known function that `instruction` calls or jumps to, up to just before it returns.
pub fn call(machine: &mut Executor, instruction: &Instruction, name: &str) -> Lifting<()> {
    let (result, register) = match signature(name) {
        Some((ty, arity)) => (pure_function(machine, instruction, name, ty, arity)?, Register::XMM0),
        None => (memory_function(machine, name)?, Register::RAX),
    };
    let imports = &mut machine.proof.trace.modules.imports;
    if !imports.iter().any(|known| known == name) {
        imports.push(name.into());
    }
    let (clobbered, width) = (machine.values_mut().make(8, Kind::Clobbered), machine.vector_bytes() as i64);
    let vectors = (0..16).flat_map(|n| (0..width).step_by(8).map(move |at| offset_of(Register::XMM0 + n) + at));
    for offset in CALLER_SAVED.map(offset_of).into_iter().chain(vectors) {
        machine.write(offset, clobbered);
    }
    machine.write(offset_of(register), result);
    *machine.flags() = Flags::Unknown;
    Ok(())
}

fn pure_function(machine: &mut Executor, call: &Instruction, name: &str, ty: Type, arity: usize) -> Lifting<Val> {
    let address = if call.op0_kind() == OpKind::Memory {
        let slot = Cpu::new(machine, call)?.operand(0, 8)?;
        machine.pointer(slot)?
    } else {
        machine.module_address(call.near_branch_target())
    };
    let args = (0..arity as u32).map(|n| machine.read(offset_of(Register::XMM0 + n), ty.bytes())).collect();
    let when = machine.predicate();
    let result = machine.values_mut().make(ty.bytes(), Kind::Call { name: name.into(), address, ty, args, when });
    machine.add_effect(result);
    Ok(result)
}

fn argument(machine: &mut Executor, register: Register) -> Val {
    machine.read(offset_of(register), register.size())
}

fn pointer_argument(machine: &mut Executor, register: Register) -> Lifting<Index> {
    let pointer = argument(machine, register);
    machine.pointer(pointer)
}

/// Fills or copies in the widest elements that the length is always a multiple of.
fn memory_function(machine: &mut Executor, name: &str) -> Lifting<Val> {
    let to = pointer_argument(machine, Register::RDI)?;
    let bytes = argument(machine, Register::RDX);
    let bytes = machine.length(bytes)?;
    let mut size = 8;
    while size > 1 && !machine.proof.facts.holds(&machine.state.domain, &bytes.clone().modulo(size as i64).equals(0))? {
        size /= 2;
    }
    let copies = name != "memset";
    let filling = if copies {
        Filling::Copy(pointer_argument(machine, Register::RSI)?)
    } else {
        let byte = argument(machine, Register::SIL);
        let byte = machine.proof.affine().index_of(byte, &machine.state.domain)?;
        let byte = byte.map_or(Ok(None), |byte| machine.proof.facts.pin(&byte))?.ok_or(LiftReason::FillByteMayVary)?;
        Filling::Pattern(machine.values_mut().constant(size, u64::from_le_bytes([byte as u8; 8])))
    };
    let scopes_before = machine.proof.loops.scopes.len();
    machine.fill(&to, bytes.floor_div(size as i64), size, filling)?;
    if copies {
        machine.proof.trace.memory.copies.extend(scopes_before..machine.proof.loops.scopes.len());
    }
    Ok(argument(machine, Register::RDI))
}
