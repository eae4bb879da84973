//! The IR's operations and indices as nodes. A value of an integer type is any number with the right low bits.

use super::graph::{BinaryOp, Graph, Interval, Kind, Operand, Tap, Unit};
use outboard_ir::{Atom, Cond, Index, Op, Type};

pub const ADDER: &str = "ob_float_add";

fn fraction_bits(ty: Type) -> u32 {
    if ty == Type::F32 { 23 } else { 52 }
}

/// The parameters that give a unit of floats its widths of exponent and fraction.
fn format(ty: Type) -> Vec<(&'static str, u32)> {
    vec![("E", ty.bits() - 1 - fraction_bits(ty)), ("M", fraction_bits(ty))]
}

impl Graph {
    pub fn typed_constant(&mut self, bits: u64, ty: Type) -> Tap {
        self.constant(if ty.is_integer() { ty.signed(bits).into() } else { bits.into() })
    }

    pub fn unsigned(&mut self, tap: Tap, ty: Type) -> Tap {
        self.reinterpret(tap, Interval::unsigned(ty.bits()))
    }

    /// The value in a range that is no wider than its type.
    pub fn wrapped(&mut self, tap: Tap, ty: Type) -> Tap {
        if self.range(tap).is_within(Interval::unsigned(ty.bits())) {
            tap
        } else {
            self.reinterpret(tap, Interval::of(ty))
        }
    }

    /// `latency` must be the number of stages that the module has in `rtl/`.
    fn unit(
        &mut self,
        module: &str,
        parameters: Vec<(&'static str, u32)>,
        latency: u32,
        operands: &[Tap],
        operand_bits: u32,
        range: Interval,
    ) -> Tap {
        let ports = Operand::list(operands.iter().map(|_| operand_bits));
        let unit =
            Unit { module: module.into(), parameters, operands: ports, latency: latency.into(), may_stall: false };
        self.add(Kind::Unit(unit), operands, range)
    }

    /// `ty` is the last operand's type.
    pub fn apply(&mut self, op: Op, ty: Type, result: Type, operands: &[Tap]) -> Tap {
        let varying: Vec<usize> = (0..operands.len()).filter(|at| self.value(operands[*at]).is_none()).collect();
        if varying.is_empty() {
            let bits: Vec<u64> = operands.iter().map(|tap| self.range(*tap).least as u64 & ty.mask()).collect();
            return self.typed_constant(op.eval(ty, result, &bits), result);
        }
        // An operation on one of a few constants is a choice among its results.
        if let [at] = varying[..]
            && let Some((cases, otherwise)) = self.few_constants(operands[at])
        {
            let mut on =
                |value: Tap| self.apply(op, ty, result, &[&operands[..at], &[value], &operands[at + 1..]].concat());
            let (cases, otherwise): (Vec<_>, _) =
                (cases.into_iter().map(|(truth, value)| (truth, on(value))).collect(), on(otherwise));
            return self.choose(&cases, otherwise, None);
        }
        let value = match op {
            Op::Select => self.select(operands[0], operands[1], operands[2]),
            Op::Bitcast => self.reinterpret(operands[0], Interval::of(result)),
            _ if ty.is_float() => self.float(op, ty, result, operands),
            _ => self.integer(op, ty, result, operands),
        };
        self.wrapped(value, result)
    }

    fn few_constants(&self, tap: Tap) -> Option<(Vec<(Tap, Tap)>, Tap)> {
        let node = &self.nodes[tap.node];
        let (pairs, [otherwise]) = node.operands.as_chunks() else { return None };
        let cases: Vec<_> = pairs.iter().map(|[truth, value]| (self.earlier(*truth, tap.back), *value)).collect();
        let are_constants =
            cases.iter().map(|(_, value)| value).chain([otherwise]).all(|value| self.value(*value).is_some());
        (node.kind == Kind::Choice && are_constants).then_some((cases, *otherwise))
    }

    fn not(&mut self, truth: Tap) -> Tap {
        let one = self.constant(1);
        self.binary(BinaryOp::Xor, truth, one, None)
    }

    /// Whether it is negative, and its absolute value.
    fn magnitude(&mut self, tap: Tap) -> (Tap, Tap) {
        let (zero, range) = (self.constant(0), self.range(tap));
        let (is_negative, negated) = (self.less(tap, zero), self.binary(BinaryOp::Sub, zero, tap, None));
        let range = Interval { least: 0, most: range.most.max(-range.least) };
        (is_negative, self.choose(&[(is_negative, negated)], tap, Some(range)))
    }

    /// Rounds to zero, and gives zero for a division by zero.
    fn quotient(&mut self, a: Tap, b: Tap) -> Tap {
        let ((a_is_negative, a), (b_is_negative, b), zero) = (self.magnitude(a), self.magnitude(b), self.constant(0));
        let bits = self.range(a).bits().max(self.range(b).bits()).max(2);
        let quotient = self.unit("ob_quotient", vec![("W", bits)], bits, &[a, b], bits, Interval::unsigned(bits));
        let most = self.range(a).most / self.range(b).least.max(1);
        let quotient = self.add(Kind::Copy, &[quotient], Interval { least: 0, most });
        let (is_undefined, is_negative) =
            (self.equal(b, zero), self.binary(BinaryOp::Xor, a_is_negative, b_is_negative, None));
        let negated = self.binary(BinaryOp::Sub, zero, quotient, None);
        self.choose(&[(is_undefined, zero), (is_negative, negated)], quotient, None)
    }

    fn shift(&mut self, op: Op, ty: Type, value: Tap, count: Tap) -> Tap {
        let mask = self.constant((ty.bits() - 1).into());
        let count = self.binary(BinaryOp::And, count, mask, None);
        match (op, self.value(count)) {
            (Op::Shl, Some(count)) => {
                let factor = self.constant(1 << count);
                self.binary(BinaryOp::Mul, value, factor, Some(ty))
            }
            (Op::Shl, None) => self.add(Kind::ShiftLeftBy, &[value, count], Interval::of(ty)),
            (_, Some(count)) => self.shift_right(value, count as u32),
            (_, None) => {
                let range = Interval::around(
                    self.range(value).ends().into_iter().chain([0, -i128::from(self.range(value).is_signed())]),
                );
                self.add(Kind::ShiftRightBy, &[value, count], range)
            }
        }
    }

    /// The upper half of a product of two unsigned 64-bit numbers, whose range would not fit an `i128`.
    fn widest_product(&mut self, a: Tap, b: Tap) -> Tap {
        let (zero, high) = (self.constant(0), self.apply(Op::MulHigh, Type::I64, Type::I64, &[a, b]));
        [(a, b), (b, a)].into_iter().fold(high, |sum, (own, other)| {
            let is_large = self.apply(Op::Lt, Type::I64, Type::Bool, &[own, zero]);
            let correction = self.select(is_large, other, zero);
            self.binary(BinaryOp::Add, sum, correction, Some(Type::I64))
        })
    }

    fn integer(&mut self, op: Op, ty: Type, result: Type, operands: &[Tap]) -> Tap {
        use Op::*;
        let read = |tap: &Tap| match op {
            Add | Sub | Neg | And | Or | Xor | Not | Shl | Narrow => *tap,
            Mul if ty != Type::I64 => *tap,
            MulHighUnsigned | Shr | MinUnsigned | MaxUnsigned | LtUnsigned | LeUnsigned | ZeroExtend => {
                self.unsigned(*tap, ty)
            }
            _ => self.reinterpret(*tap, Interval::signed(ty.bits())),
        };
        let operands: Vec<Tap> = operands.iter().map(read).collect();
        let (a, b, zero) = (operands[0], operands[operands.len() - 1], self.constant(0));
        match op {
            Add => self.binary(BinaryOp::Add, a, b, Some(ty)),
            Sub => self.binary(BinaryOp::Sub, a, b, Some(ty)),
            Mul => self.binary(BinaryOp::Mul, a, b, Some(ty)),
            And => self.binary(BinaryOp::And, a, b, Some(ty)),
            Or => self.binary(BinaryOp::Or, a, b, Some(ty)),
            Xor => self.binary(BinaryOp::Xor, a, b, Some(ty)),
            Neg => self.binary(BinaryOp::Sub, zero, a, Some(ty)),
            Not => {
                let ones = self.typed_constant(ty.mask(), ty);
                self.binary(BinaryOp::Xor, a, ones, Some(ty))
            }
            Abs => self.magnitude(a).1,
            Div => self.quotient(a, b),
            Rem => {
                let quotient = self.quotient(a, b);
                let multiple = self.binary(BinaryOp::Mul, quotient, b, Some(ty));
                self.binary(BinaryOp::Sub, a, multiple, Some(ty))
            }
            MulHighUnsigned if ty == Type::I64 => self.widest_product(a, b),
            MulHigh | MulHighUnsigned => {
                let product = self.binary(BinaryOp::Mul, a, b, None);
                self.shift_right(product, ty.bits())
            }
            Shl | Shr | Sar => self.shift(op, ty, a, b),
            Min | MinUnsigned | Max | MaxUnsigned => self.extreme(matches!(op, Min | MinUnsigned), a, b),
            Eq => self.equal(a, b),
            Lt | LtUnsigned => self.less(a, b),
            Le | LeUnsigned => {
                let is_more = self.less(b, a);
                self.not(is_more)
            }
            Saturate | SaturateUnsigned => {
                let limits = if op == Saturate { Interval::of(result) } else { Interval::unsigned(result.bits()) };
                let [least, most] = limits.ends().map(|end| self.constant(end));
                let cases = [(self.less(a, least), least), (self.less(most, a), most)];
                let range = Interval::around(self.range(a).ends().map(|end| end.clamp(limits.least, limits.most)));
                self.choose(&cases, a, Some(range))
            }
            ToFloat => {
                let (bits, format) = (self.range(a).signed_bits().max(2), format(result));
                let latency = if bits <= fraction_bits(result) { 3 } else { 5 };
                self.unit(
                    "ob_float_from_int",
                    [format, vec![("W", bits)]].concat(),
                    latency,
                    &[a],
                    bits,
                    Interval::of(result),
                )
            }
            _ => a,
        }
    }

    fn float(&mut self, op: Op, ty: Type, result: Type, operands: &[Tap]) -> Tap {
        use Op::*;
        let (a, b, fraction) = (operands[0], operands[operands.len().min(2) - 1], fraction_bits(ty));
        let is_one = |tap: Tap| self.value(tap) == Some(ty.encode(1.0).into());
        let (module, latency, settings): (_, _, &[(&str, u32)]) = match op {
            Neg | Abs => {
                let mask = self.constant((ty.sign_bit() - u64::from(op == Abs)).into());
                return self.binary(if op == Abs { BinaryOp::And } else { BinaryOp::Xor }, a, mask, None);
            }
            Sub => {
                let negated = self.apply(Neg, ty, ty, &[b]);
                return self.apply(Add, ty, ty, &[a, negated]);
            }
            Fms | Fnma | Fnms => {
                let a = if op == Fms { a } else { self.apply(Neg, ty, ty, &[a]) };
                let addend = if op == Fnma { operands[2] } else { self.apply(Neg, ty, ty, &[operands[2]]) };
                return self.apply(Fma, ty, ty, &[a, b, addend]);
            }
            Min | Max => {
                let takes_a = self.apply(Lt, ty, Type::Bool, &if op == Min { [a, b] } else { [b, a] });
                return self.select(takes_a, a, b);
            }
            Mul | Fma if is_one(a) || is_one(b) => {
                let product = if is_one(a) { b } else { a };
                return operands.get(2).map_or(product, |addend| self.apply(Add, ty, ty, &[product, *addend]));
            }
            ToFloat => {
                let (module, latency) =
                    if result == Type::F64 { ("ob_float_widen", 1) } else { ("ob_float_narrow", 2) };
                return self.unit(module, Vec::new(), latency, operands, ty.bits(), Interval::of(result));
            }
            // Adding +0 only turns -0 into +0.
            Add if self.value(a) == Some(0) || self.value(b) == Some(0) => {
                let (other, negative_zero) =
                    (if self.value(a) == Some(0) { b } else { a }, self.constant(ty.sign_bit().into()));
                let (changes, zero) = (self.equal(other, negative_zero), self.constant(0));
                return self.select(changes, zero, other);
            }
            Add => (ADDER, 5, &[]),
            Mul => ("ob_float_multiply", 6, &[]),
            Fma => ("ob_float_fma", 8, &[]),
            Div => ("ob_float_divide", fraction + 8, &[]),
            Sqrt => ("ob_float_sqrt", fraction + 4, &[]),
            Eq => ("ob_float_compare", 0, &[("BELOW", 0), ("SAME", 1)]),
            Lt | LtQuiet => ("ob_float_compare", 0, &[]),
            Le | LeQuiet => ("ob_float_compare", 0, &[("SAME", 1)]),
            RoundEven => ("ob_float_whole", 2, &[]),
            Floor => ("ob_float_whole", 2, &[("MODE", 1)]),
            Ceil => ("ob_float_whole", 2, &[("MODE", 2)]),
            Trunc => ("ob_float_whole", 2, &[("MODE", 3)]),
            _ => ("ob_float_to_int", 2, &[("W", result.bits()), ("SATURATES", u32::from(op == ToIntSaturated))]),
        };
        self.unit(module, [&format(ty), settings].concat(), latency, operands, ty.bits(), Interval::of(result))
    }

    /// The exact value, given the row and the column.
    pub fn index(&mut self, index: &Index, point: &[Tap; 2]) -> Tap {
        let start = self.constant(index.constant().into());
        index.terms().iter().fold(start, |sum, (atom, factor)| {
            let (term, factor) = (self.atom(atom, point), self.constant((*factor).into()));
            let term = self.binary(BinaryOp::Mul, term, factor, None);
            self.binary(BinaryOp::Add, sum, term, None)
        })
    }

    fn atom(&mut self, atom: &Atom, point: &[Tap; 2]) -> Tap {
        match atom {
            Atom::Var(axis) => point[*axis],
            Atom::Floor(inner, divisor) => {
                let (inner, divisor) = (self.index(inner, point), i128::from(*divisor));
                if divisor.count_ones() == 1 {
                    return self.shift_right(inner, divisor.ilog2());
                }
                let least = self.range(inner).least.div_euclid(divisor);
                let [bias, least, divisor] = [least * divisor, least, divisor].map(|value| self.constant(value));
                let positive = self.binary(BinaryOp::Sub, inner, bias, None);
                let quotient = self.quotient(positive, divisor);
                self.binary(BinaryOp::Add, quotient, least, None)
            }
            Atom::Min(list) | Atom::Max(list) => {
                let first = self.index(&list[0], point);
                list[1..].iter().fold(first, |best, other| {
                    let other = self.index(other, point);
                    self.extreme(matches!(atom, Atom::Min(_)), best, other)
                })
            }
            Atom::If(cond, yes, no) => {
                let (truth, yes, no) = (self.truth(cond, point), self.index(yes, point), self.index(no, point));
                self.select(truth, yes, no)
            }
        }
    }

    fn truth(&mut self, cond: &Cond, point: &[Tap; 2]) -> Tap {
        let is_all = matches!(cond, Cond::All(_));
        match cond {
            Cond::NonNegative(index) => {
                let (value, below) = (self.index(index, point), self.constant(-1));
                self.less(below, value)
            }
            Cond::Zero(index) => {
                let (value, zero) = (self.index(index, point), self.constant(0));
                self.equal(value, zero)
            }
            Cond::All(parts) | Cond::Any(parts) => {
                let neutral = self.constant(is_all.into());
                parts.iter().fold(neutral, |joined, part| {
                    let part = self.truth(part, point);
                    self.binary(if is_all { BinaryOp::And } else { BinaryOp::Or }, joined, part, None)
                })
            }
        }
    }
}
