//! x86's exception flags and NaNs, on a device that has neither. Each operation's result passes through a function of
//! `strict.cl`, which works them out from the bits.
//!
//! A flag that would be costly to decide, such as underflow, is *doubted*. That matters only while it is not raised.

use crate::error::Error;
use crate::operations::Operation;
use crate::syntax::{Expr, Line, Operator, call, float_bits, signed_name, type_name, word};
use outboard_ir::{FusedSigns, Op, Type};
use outboard_protocol::{LaunchOutcome, flags};

/// In the word that a launch leaves, the doubted flags lie this far above the raised ones.
const DOUBT_SHIFT: u32 = 8;

fn for_type(ty: Type) -> String {
    let digits = if ty == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    let bits = if ty == Type::F32 { "uint" } else { "ulong" };
    let least = 1u64 << (digits - 1);
    let limits = [
        ("SIGN", ty.sign_bit()),
        ("INFINITE", ty.infinity()),
        ("QUIET", ty.quiet_bit()),
        ("LEAST", least),
        ("SMALL", least * u64::from(digits + 5)),
        ("DIGITS", digits.into()),
    ];
    let defines = limits.map(|(name, value)| format!("#define {name}_TYPE {}\n", float_bits(ty, value))).concat();
    let text = format!("\n{defines}{}", include_str!("strict.cl"));
    text.replace("TYPE", ty.name()).replace("FLOAT", type_name(ty)).replace("BITS", bits)
}

/// The functions for a kernel that has these floating-point types.
pub fn library(types: &[Type]) -> String {
    let names = [
        ("INVALID", flags::INVALID),
        ("DENORMAL_OPERAND", flags::DENORMAL_OPERAND),
        ("DIVIDE_BY_ZERO", flags::DIVIDE_BY_ZERO),
        ("OVERFLOW", flags::OVERFLOW),
        ("UNDERFLOW", flags::UNDERFLOW),
        ("INEXACT", flags::INEXACT),
    ];
    let mut text = String::from("\n// x86's exception flags: those that are raised, and those that may have to be.\n");
    text += "typedef struct { uint raised, doubted; } Flags;\n";
    text.extend(names.map(|(name, bit)| format!("#define {name} {bit}u\n")));
    text.extend(types.iter().copied().map(for_type));
    if types.len() > 1 {
        text += include_str!("strict_conversions.cl");
    }
    text
}

/// A stage's lines, with flags that start from `arguments[at]`. News of them goes to the word after that.
pub fn around(lines: Vec<Line>, at: usize) -> Vec<Line> {
    let [arguments, before, raised, doubted] =
        &["arguments", "raised_before", "flags.raised", "flags.doubted"].map(word);
    let start = [
        Line::constant("uint", "raised_before", arguments.at(word(at))),
        Line::Declare { ty: "Flags".into(), name: "flags".into(), value: Expr::Fields(vec![before.clone(), 0.into()]) },
    ];
    let outcome = (arguments + word(at + 1)).cast("global uint *");
    let report = call("atomic_or", [outcome, raised | (doubted << word(DOUBT_SHIFT))]);
    let end = Line::If((raised | doubted).binary(Operator::Unequal, before), vec![Line::Do(report)]);
    start.into_iter().chain(lines).chain([end]).collect()
}

/// What a launch's word says.
pub fn outcome(word: u32, raised_before: u32) -> LaunchOutcome {
    let raised = word & flags::EXCEPTIONS;
    LaunchOutcome { flags: raised, doubts: word >> DOUBT_SHIFT & !(raised | raised_before), ..LaunchOutcome::default() }
}

/// The strict version of an operation that may raise a flag. `plain` is the device's own.
pub fn operation(operation: &Operation, plain: Expr) -> Result<Expr, Error> {
    let Operation { op, ty, result, operands } = *operation;
    let (a, b) = operation.first_two();
    let with_flags = |function: &str, arguments: &[&Expr]| {
        call(function, arguments.iter().copied().chain([&word("flags").unary('&')]))
    };
    let typed = |function: &str, arguments: &[&Expr]| with_flags(&format!("{function}_{}", ty.name()), arguments);
    Ok(match op {
        Op::ToFloat if !ty.is_float() => {
            with_flags(&format!("converted_{}", result.name()), &[&plain, &a.bits_as(signed_name(ty))])
        }
        Op::ToFloat if result == Type::F64 => with_flags("widened_strictly", &[a]),
        Op::ToFloat => with_flags("narrowed_strictly", &[a]),
        Op::Add | Op::Sub => typed("sum", &[&plain, a, b, &word(op == Op::Sub)]),
        Op::Mul => typed("product", &[&plain, a, b]),
        Op::Div => typed("quotient", &[&plain, a, b]),
        Op::Sqrt => typed("root", &[&plain, a]),
        Op::Floor | Op::Ceil | Op::Trunc | Op::RoundEven => typed("whole", &[&plain, a]),
        Op::Min => typed("choice", &[&a.binary(Operator::Less, b), a, b]),
        Op::Max => typed("choice", &[&b.binary(Operator::Less, a), a, b]),
        Op::Lt | Op::Le => typed("order", &[&plain, a, b, &word(false)]),
        Op::Eq | Op::LtQuiet | Op::LeQuiet => typed("order", &[&plain, a, b, &word(true)]),
        Op::ToInt | Op::ToIntSaturated => typed("truncated", &[&plain, a, &operation.integer_limit()]),
        _ => {
            let FusedSigns { negates_product, negates_addend } = op.fused_signs().ok_or(Error::UnknownFlags { op })?;
            typed("fused", &[a, b, &operands[2], &word(negates_product), &word(negates_addend)])
        }
    })
}
