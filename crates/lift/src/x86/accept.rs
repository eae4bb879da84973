//! Decides whether an instruction is exactly one of the table's, with no prefix or decoration that would change it.

use super::meaning::{General, Meaning, Move};
use super::registers::BLOCK;
use super::table::look_up;
use crate::stop::{Lifting, Stop};
use iced_x86::{Code, CpuidFeature, EncodingKind, Instruction, Mnemonic, OpKind, Register, RoundingControl};
use outboard_reason::LiftReason;

/// The meaning of an encoding, if this processor has it. Only those can have been compared with it.
pub fn meaning_of_code(code: Code) -> Option<Meaning> {
    // A processor that lacks a hint runs it as padding.
    look_up(code).filter(|meaning| *meaning == Meaning::Nothing || code.cpuid_features().iter().all(is_present))
}

pub fn meaning_of(instruction: &Instruction) -> Lifting<Meaning> {
    let meaning = meaning_of_code(instruction.code()).filter(|meaning| is_plain(instruction, *meaning));
    meaning.ok_or_else(|| unsupported(instruction))
}

fn is_present(feature: &CpuidFeature) -> bool {
    use CpuidFeature as F;
    match feature {
        F::INTEL8086 | F::INTEL186 | F::INTEL386 | F::X64 | F::CMOV | F::SSE | F::SSE2 => true,
        F::SSE3 => is_x86_feature_detected!("sse3"),
        F::SSSE3 => is_x86_feature_detected!("ssse3"),
        F::SSE4_1 => is_x86_feature_detected!("sse4.1"),
        F::SSE4_2 => is_x86_feature_detected!("sse4.2"),
        F::AVX => is_x86_feature_detected!("avx"),
        F::AVX2 => is_x86_feature_detected!("avx2"),
        F::FMA => is_x86_feature_detected!("fma"),
        F::BMI1 => is_x86_feature_detected!("bmi1"),
        F::BMI2 => is_x86_feature_detected!("bmi2"),
        F::AVX512F => is_x86_feature_detected!("avx512f"),
        F::AVX512VL => is_x86_feature_detected!("avx512vl"),
        F::AVX512BW => is_x86_feature_detected!("avx512bw"),
        F::AVX512DQ => is_x86_feature_detected!("avx512dq"),
        F::AVX512_VBMI => is_x86_feature_detected!("avx512vbmi"),
        _ => false,
    }
}

fn has_operand(instruction: &Instruction, kind: OpKind) -> bool {
    instruction.op_kinds().any(|own| own == kind)
}

fn is_plain(instruction: &Instruction, meaning: Meaning) -> bool {
    let is_transfer = matches!(meaning, Meaning::Jump | Meaning::Branch | Meaning::Call | Meaning::Return);
    let is_decorated = instruction.has_lock_prefix()
        || instruction.op_mask() != Register::None
        || instruction.rounding_control() != RoundingControl::None
        || instruction.suppress_all_exceptions()
        // `rep ret` and `bnd jmp` are hints.
        || instruction.has_rep_prefix() && !matches!(meaning, Meaning::String | Meaning::Return)
        || instruction.has_repne_prefix() && !is_transfer;
    let is_wide = |register: Register| register == Register::None || register == Register::RIP || register.is_gpr64();
    !is_decorated
        && match meaning {
            Meaning::String => has_operand(instruction, OpKind::MemoryESRDI) && !instruction.has_segment_prefix(),
            _ if !has_operand(instruction, OpKind::Memory) => true,
            Meaning::Nothing | Meaning::General(General::Address) => true,
            // With memory, an exchange is atomic even without the prefix.
            Meaning::General(General::Exchange) => false,
            Meaning::Convert { .. } if instruction.is_broadcast() => false,
            _ => {
                is_wide(instruction.memory_base())
                    && is_wide(instruction.memory_index())
                    && instruction.segment_prefix() != Register::GS
            }
        }
}

/// The instruction faults unless its memory operand's address is a multiple of this.
pub fn alignment_of(instruction: &Instruction, meaning: Meaning) -> i64 {
    let width = instruction.memory_size().size();
    let is_strict = match meaning {
        Meaning::Move(Move::Whole { aligned }) => aligned,
        _ => instruction.encoding() == EncodingKind::Legacy && width == BLOCK,
    };
    if is_strict { width as i64 } else { 1 }
}

pub fn unsupported(instruction: &Instruction) -> Stop {
    let mut registers = (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
    let is_x87 = |feature| matches!(feature, CpuidFeature::FPU | CpuidFeature::FPU287 | CpuidFeature::FPU387);
    let swaps_with_memory = instruction.mnemonic() == Mnemonic::Xchg && has_operand(instruction, OpKind::Memory);
    let mnemonic = format!("{:?}", instruction.mnemonic()).to_lowercase();
    Stop::Decline(if instruction.cpuid_features().iter().copied().any(is_x87) {
        LiftReason::LongDoubleArithmetic
    } else if instruction.has_lock_prefix() || swaps_with_memory {
        LiftReason::AtomicOperation
    } else if instruction.op_mask() != Register::None || registers.any(|r| r.is_k() || r.is_mm() || r.is_tmm()) {
        LiftReason::UnsupportedRegisters
    } else if Code::values().any(|code| code.mnemonic() == instruction.mnemonic() && look_up(code).is_some()) {
        LiftReason::UnsupportedOperands { mnemonic }
    } else {
        LiftReason::UnsupportedInstruction { mnemonic }
    })
}
