//! x86's exception flags and NaNs, on a device that has neither. Each operation's result passes through a function of
//! `strict.cl`, which works them out from the bits.
//!
//! A flag that would be costly to decide, such as underflow, is *doubted*. That matters only while it is not raised.

use crate::code::Line;
use crate::expression::{literal, type_name};
use outboard_ir::{FusedSigns, Op, Type};
use outboard_protocol::{Done, flags};

/// In the word that a launch leaves, the doubted flags lie this far above the raised ones.
const DOUBT_SHIFT: u32 = 8;

fn for_type(ty: Type) -> String {
    let digits = if ty == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    let (bits, suffix) = if ty == Type::F32 { ("uint", "u") } else { ("ulong", "ul") };
    let least = 1u64 << (digits - 1);
    let limits = [
        ("SIGN", ty.sign_bit()),
        ("INFINITE", ty.infinity()),
        ("QUIET", ty.quiet_bit()),
        ("LEAST", least),
        ("SMALL", least * u64::from(digits + 5)),
        ("DIGITS", digits.into()),
    ];
    let defines = limits.map(|(name, value)| format!("#define {name}_TYPE {value:#x}{suffix}\n")).concat();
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

/// A stage's lines, with flags that start from `arguments[word]`. News of them goes to the word after that.
pub fn around(lines: Vec<Line>, word: usize) -> Vec<Line> {
    let start = [
        Line::constant("uint", "raised_before", format!("arguments[{word}]")),
        Line::Declare { ty: "Flags".into(), name: "flags".into(), value: Some("{raised_before, 0}".into()) },
    ];
    let report =
        format!("atomic_or((global uint *)(arguments + {}), flags.raised | flags.doubted << {DOUBT_SHIFT})", word + 1);
    let end = Line::If("(flags.raised | flags.doubted) != raised_before".into(), vec![Line::Call(report)]);
    start.into_iter().chain(lines).chain([end]).collect()
}

/// What a launch's word says.
pub fn outcome(word: u32, raised_before: u32) -> Done {
    let raised = word & flags::EXCEPTIONS;
    Done { flags: raised, doubts: word >> DOUBT_SHIFT & !(raised | raised_before), ..Done::default() }
}

/// The strict form of an operation that may raise a flag. `plain` is the device's own.
pub fn operation(op: Op, ty: Type, result: Type, args: &[String], plain: &str) -> Result<String, String> {
    let (a, operands, own) = (&args[0], args.join(", "), ty.name());
    let b = &args[args.len() - 1];
    let call = match op {
        Op::ToFloat if !ty.is_float() => {
            format!("converted_{}({plain}, as_{}({a})", result.name(), type_name(ty).trim_start_matches('u'))
        }
        Op::ToFloat if result == Type::F64 => format!("widened_strictly({a}"),
        Op::ToFloat => format!("narrowed_strictly({a}"),
        Op::Add | Op::Sub => format!("sum_{own}({plain}, {operands}, {}", op == Op::Sub),
        Op::Mul => format!("product_{own}({plain}, {operands}"),
        Op::Div => format!("quotient_{own}({plain}, {operands}"),
        Op::Sqrt => format!("root_{own}({plain}, {a}"),
        Op::Floor | Op::Ceil | Op::Trunc | Op::RoundEven => format!("whole_{own}({plain}, {a}"),
        Op::Min => format!("choice_{own}({a} < {b}, {operands}"),
        Op::Max => format!("choice_{own}({b} < {a}, {operands}"),
        Op::Lt | Op::Le => format!("order_{own}({plain}, {operands}, false"),
        Op::Eq | Op::LtQuiet | Op::LeQuiet => format!("order_{own}({plain}, {operands}, true"),
        Op::ToInt | Op::ToIntSaturated => {
            format!("truncated_{own}({plain}, {a}, {}", literal(ty, ty.encode(result.sign_bit() as f64)))
        }
        _ => {
            let unknown = || format!("a GPU cannot tell the exception flags of `{}`", op.name());
            let FusedSigns { negates_product, negates_addend } = op.fused_signs().ok_or_else(unknown)?;
            format!("fused_{own}({operands}, {negates_product}, {negates_addend}")
        }
    };
    Ok(call + ", &flags)")
}
