//! Sums and products that keep the order of their operands.
//!
//! Of two NaNs the processor keeps the first. LLVM swaps the operands even of a constrained intrinsic, to fold a load or
//! to shorten an encoding, so these operations are written as assembly. Its assembler would swap them too, for the
//! two-byte VEX prefix, unless the encoding is named.

use crate::function::{Function, Value};
use crate::host::Vectors;
use crate::operations::{ROUNDING, listed};
use outboard_ir::{FusedSigns, Op, Type};

/// Of the forms whose second operand may be memory at any alignment. AT&T syntax lists them backwards.
pub const OPERANDS: &str = "$2, $1, $0";
const NARROWEST_VECTOR_BYTES: usize = 16;
/// As for a constrained intrinsic: it raises flags, so it is neither dropped nor moved into a branch.
const ATTRIBUTES: &str = "strictfp nounwind willreturn memory(inaccessiblemem: readwrite)";

impl Function {
    /// `op` is `add`, `mul`, or `fma` or its kin, on floats.
    pub fn in_operand_order(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = args[0].ty;
        let bytes = ty.lanes * ty.element.bytes();
        match op.fused_signs() {
            Some(signs) if self.vectors == Vectors::Sse2 => self.fused_by_library(signs, args),
            _ if bytes > self.vectors.bytes() => {
                let half = ty.lanes / 2;
                let [low, high] = [0, half].map(|first| self.on_lanes(op, args, (first..first + half).collect()));
                self.pick(&low, &high, 0..ty.lanes)
            }
            // Lanes that repeat others raise no new flag.
            _ if ty.lanes > 1 && bytes < NARROWEST_VECTOR_BYTES => {
                let lanes = (0..NARROWEST_VECTOR_BYTES / ty.element.bytes()).map(|lane| lane % ty.lanes);
                let wide = self.on_lanes(op, args, lanes.collect());
                self.shuffle(&wide, 0..ty.lanes)
            }
            _ => self.instruction(op, args),
        }
    }

    fn on_lanes(&mut self, op: Op, args: &[Value], lanes: Vec<usize>) -> Value {
        let args: Vec<Value> = args.iter().map(|arg| self.shuffle(arg, lanes.iter().copied())).collect();
        self.in_operand_order(op, &args)
    }

    fn instruction(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = args[0].ty;
        let (shape, precision) =
            (if ty.lanes == 1 { 's' } else { 'p' }, if ty.element == Type::F32 { 's' } else { 'd' });
        let stem = match op {
            Op::Fma => "fmadd231",
            Op::Fms => "fmsub231",
            Op::Fnma => "fnmadd231",
            Op::Fnms => "fnmsub231",
            _ => op.name(),
        };
        let assembly = match (self.vectors, args.len()) {
            (Vectors::Sse2, _) => format!(r#""{stem}{shape}{precision} $2, $0", "=x,0,x""#),
            (Vectors::Avx2, 2) => format!(r#""{{vex3}} v{stem}{shape}{precision} {OPERANDS}", "=x,x,x""#),
            (Vectors::Avx512, 2) => format!(r#""{{evex}} v{stem}{shape}{precision} {OPERANDS}", "=v,v,v""#),
            _ => format!(r#""v{stem}{shape}{precision} {OPERANDS}", "=v,v,v,0""#),
        };
        self.value(ty, format!("call {ty} asm sideeffect {assembly}({}) {ATTRIBUTES}", listed(args)))
    }

    /// The C library's `fma` may pick any NaN, so the right one is put in afterwards.
    fn fused_by_library(&mut self, signs: FusedSigns, args: &[Value]) -> Value {
        let (ty, mut signed) = (args[0].ty, args.to_vec());
        for (at, is_negated) in [(0, signs.negates_product), (2, signs.negates_addend)] {
            if is_negated {
                signed[at] = self.operation(Op::Neg, ty.element, &args[at..=at]);
            }
        }
        let rounded = self.constrained(&format!("fma.{}", ty.suffix()), ty, &signed, ROUNDING);
        let integer = if ty.element == Type::F32 { Type::I32 } else { Type::I64 };
        let mut result = self.cast("bitcast", &rounded, integer);
        for arg in args.iter().rev() {
            let bits = self.cast("bitcast", arg, integer);
            let magnitude = self.with_constant("and", &bits, !ty.element.sign_bit());
            let is_nan = self.with_constant("icmp sgt", &magnitude, ty.element.infinity());
            let quiet = self.with_constant("or", &bits, ty.element.quiet_bit());
            result = self.select(&is_nan, &quiet, &result);
        }
        self.cast("bitcast", &result, ty.element)
    }
}
