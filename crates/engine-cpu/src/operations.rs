//! The IR's operations as LLVM instructions.

use crate::function::{Function, Ty, Value};
use outboard_ir::{Op, Type};

pub const ROUNDING: &str = r#", metadata !"round.dynamic""#;

pub fn listed(args: &[Value]) -> String {
    args.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

impl Function {
    /// All `args` have the same number of lanes, except that a select's condition may be a scalar.
    pub fn operation(&mut self, op: Op, result: Type, args: &[Value]) -> Value {
        let ty = args[args.len() - 1].ty;
        match op {
            Op::Select => self.select(&args[0], &args[1], &args[2]),
            Op::Bitcast => self.cast("bitcast", &args[0], result),
            Op::ToFloat if ty.element == Type::I64 && ty.lanes > 1 => self.long_to_float(&args[0], result),
            Op::ToFloat if ty.element.is_integer() => {
                let wide =
                    if ty.element < Type::I32 { self.cast("sext", &args[0], Type::I32) } else { args[0].clone() };
                self.conversion("sitofp", &wide, result, ROUNDING)
            }
            _ if ty.element.is_float() => self.float(op, ty, result, args),
            _ => self.integer(op, ty, result, args),
        }
    }

    pub fn cast(&mut self, how: &str, value: &Value, to: Type) -> Value {
        self.value(value.ty.of(to), format!("{how} {value} to {}", value.ty.of(to)))
    }

    pub fn binary(&mut self, instruction: &str, a: &Value, b: &Value) -> Value {
        let ty = if instruction.starts_with("icmp") { a.ty.of(Type::Bool) } else { a.ty };
        self.value(ty, format!("{instruction} {a}, {}", b.name))
    }

    pub fn with_constant(&mut self, instruction: &str, a: &Value, bits: u64) -> Value {
        let b = self.constant(a.ty, bits & a.ty.element.mask());
        self.binary(instruction, a, &b)
    }

    fn intrinsic(&mut self, name: &str, args: &[Value], more: &str) -> Value {
        let ty = args[0].ty;
        self.value(ty, format!("call {ty} @llvm.{name}.{}({}{more})", ty.suffix(), listed(args)))
    }

    pub fn constrained(&mut self, name: &str, result: Ty, args: &[Value], options: &str) -> Value {
        let text = format!(
            r#"call {result} @llvm.experimental.constrained.{name}({}{options}, metadata !"fpexcept.strict") strictfp"#,
            listed(args)
        );
        self.value(result, text)
    }

    fn conversion(&mut self, name: &str, value: &Value, to: Type, options: &str) -> Value {
        let result = value.ty.of(to);
        self.constrained(
            &format!("{name}.{}.{}", result.suffix(), value.ty.suffix()),
            result,
            std::slice::from_ref(value),
            options,
        )
    }

    /// Integers that fit in 32 bits convert to the same floats as such, and a whole vector at a time.
    fn long_to_float(&mut self, value: &Value, to: Type) -> Value {
        let (slot, raised) = (self.slot(value.ty.of(to)), self.with_constant("add", value, 1 << 31));
        let is_long = self.with_constant("icmp ugt", &raised, u32::MAX.into());
        let any_long = self.any(&is_long);
        let all_short = self.pure(format!("xor i1 {any_long}, true"));
        for (truth, from) in [(all_short, Type::I32), (any_long, Type::I64)] {
            self.when(&truth, |f| {
                let narrow = if from == Type::I64 { value.clone() } else { f.cast("trunc", value, from) };
                let converted = f.conversion("sitofp", &narrow, to, ROUNDING);
                f.set(&slot, &converted);
            });
        }
        self.get(value.ty.of(to), &slot)
    }

    fn compare(&mut self, name: &str, predicate: &str, args: &[Value]) -> Value {
        let ty = args[0].ty;
        self.constrained(
            &format!("{name}.{}", ty.suffix()),
            ty.of(Type::Bool),
            args,
            &format!(r#", metadata !"{predicate}""#),
        )
    }

    fn float(&mut self, op: Op, ty: Ty, result: Type, args: &[Value]) -> Value {
        let (name, options) = match op {
            _ if op.commutes_but_for_nans(ty.element) => return self.in_operand_order(op, args),
            Op::Sub | Op::Div => (format!("f{}", op.name()), ROUNDING),
            Op::Sqrt => (op.name().into(), ROUNDING),
            Op::Floor | Op::Ceil | Op::Trunc => (op.name().into(), ""),
            Op::RoundEven => ("roundeven".into(), ""),
            Op::Neg => return self.value(ty, format!("fneg {}", args[0])),
            Op::Abs => return self.intrinsic("fabs", args, ""),
            Op::Min | Op::Max => return self.extreme(op, args),
            Op::Eq => return self.compare("fcmp", "oeq", args),
            Op::Lt | Op::Le => return self.compare("fcmps", &format!("o{}", op.name()), args),
            Op::LtQuiet | Op::LeQuiet => return self.compare("fcmp", &format!("o{}", &op.name()[..2]), args),
            Op::ToFloat if result == Type::F64 => return self.conversion("fpext", &args[0], result, ""),
            Op::ToFloat => return self.conversion("fptrunc", &args[0], result, ROUNDING),
            _ => return self.truncate(op, &args[0], result),
        };
        self.constrained(&format!("{name}.{}", ty.suffix()), ty, args, options)
    }

    fn truncate(&mut self, op: Op, value: &Value, result: Type) -> Value {
        // LLVM leaves the result for values out of range open. The processor gives `MIN`, as the IR asks.
        let converted = self.conversion("fptosi", value, result, "");
        let converted = self.value(converted.ty, format!("freeze {converted}"));
        if op == Op::ToInt {
            return converted;
        }
        let limit = self.constant(value.ty, value.ty.element.encode(result.sign_bit() as f64));
        let (above, nan) = (
            self.compare("fcmp", "oge", &[value.clone(), limit]),
            self.compare("fcmp", "uno", &[value.clone(), value.clone()]),
        );
        let (most, zero) = (self.constant(converted.ty, result.sign_bit() - 1), self.constant(converted.ty, 0));
        let clamped = self.select(&above, &most, &converted);
        self.select(&nan, &zero, &clamped)
    }

    /// The processor's own minimum and maximum are exactly the IR's, in one instruction.
    fn extreme(&mut self, op: Op, args: &[Value]) -> Value {
        let (ty, name) = (args[0].ty, op.name());
        let (kind, family) = if ty.element == Type::F64 { ("pd", "sse2") } else { ("ps", "sse") };
        let (intrinsic, options) = match ty.lanes * ty.element.bytes() {
            64 => (format!("avx512.{name}.{kind}.512"), ", i32 4"),
            32 => (format!("avx.{name}.{kind}.256"), ""),
            16 => (format!("{family}.{name}.{kind}"), ""),
            _ => {
                let lanes = 16 / ty.element.bytes();
                let mut widen = |arg: &Value| {
                    if ty.lanes == 1 {
                        self.splat(arg, lanes)
                    } else {
                        self.shuffle(arg, (0..lanes).map(|lane| lane % ty.lanes))
                    }
                };
                let wide = [widen(&args[0]), widen(&args[1])];
                let wide = self.extreme(op, &wide);
                return if ty.lanes == 1 { self.lane(&wide, 0) } else { self.shuffle(&wide, 0..ty.lanes) };
            }
        };
        let result = self.value(ty, format!("call {ty} @llvm.x86.{intrinsic}({}{options}) strictfp", listed(args)));
        // LLVM does not know that it raises flags, and would drop it where its result is not needed.
        self.line(format_args!(r#"call void asm sideeffect "", "v"({result}) strictfp nounwind willreturn memory(inaccessiblemem: readwrite)"#));
        result
    }

    fn integer(&mut self, op: Op, ty: Ty, result: Type, args: &[Value]) -> Value {
        let (a, b, bits) = (&args[0], &args[args.len() - 1], u64::from(ty.element.bits()));
        match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => self.binary(op.name(), a, b),
            Op::Not => self.with_constant("xor", a, u64::MAX),
            Op::Neg => self.value(ty, format!("sub {ty} zeroinitializer, {}", a.name)),
            Op::Abs => self.intrinsic("abs", args, ", i1 false"),
            Op::Min | Op::Max => self.intrinsic(&format!("s{}", op.name()), args, ""),
            Op::MinUnsigned | Op::MaxUnsigned => self.intrinsic(&format!("u{}", &op.name()[..3]), args, ""),
            Op::Eq => self.binary("icmp eq", a, b),
            Op::Lt | Op::Le => self.binary(&format!("icmp s{}", op.name()), a, b),
            Op::LtUnsigned | Op::LeUnsigned => self.binary(&format!("icmp u{}", &op.name()[..2]), a, b),
            // Without AVX2, LLVM makes 2^count as a float, and converting 2^31 would raise invalid.
            Op::Shl if bits == 32 && a.ty.lanes > 1 => [15, 16].into_iter().fold(a.clone(), |shifted, mask| {
                let count = self.with_constant("and", b, mask);
                self.binary("shl", &shifted, &count)
            }),
            Op::Shl | Op::Shr | Op::Sar => {
                let count = self.with_constant("and", b, bits - 1);
                self.binary(["shl", "lshr", "ashr"][op as usize - Op::Shl as usize], a, &count)
            }
            Op::SignExtend | Op::ZeroExtend => self.cast(op.name(), a, result),
            Op::Narrow => self.cast("trunc", a, result),
            Op::Saturate | Op::SaturateUnsigned => {
                let (least, most) = if op == Op::Saturate {
                    (!(result.sign_bit() - 1), result.sign_bit() - 1)
                } else {
                    (0, result.mask())
                };
                let [least, most] = [least, most].map(|limit| self.constant(ty, limit & ty.element.mask()));
                let raised = self.intrinsic("smax", &[a.clone(), least], "");
                let clamped = self.intrinsic("smin", &[raised, most], "");
                self.cast("trunc", &clamped, result)
            }
            Op::MulHigh | Op::MulHighUnsigned => {
                let wide = format!("<{} x i{}>", ty.lanes, 2 * bits);
                let (wide, count) = if ty.lanes == 1 {
                    (format!("i{}", 2 * bits), bits.to_string())
                } else {
                    (wide, format!("splat (i{} {bits})", 2 * bits))
                };
                let [a, b] = [a, b].map(|side| {
                    self.pure(format!("{} {side} to {wide}", if op == Op::MulHigh { "sext" } else { "zext" }))
                });
                let product = self.pure(format!("mul {wide} {a}, {b}"));
                let high = self.pure(format!("lshr {wide} {product}, {count}"));
                self.value(ty, format!("trunc {wide} {high} to {ty}"))
            }
            _ => self.divide(op, a, b),
        }
    }

    /// Dividing by 0 or -1 could trap, so those two multiply instead.
    fn divide(&mut self, op: Op, a: &Value, b: &Value) -> Value {
        let next = self.with_constant("add", b, 1);
        let (special, one) = (self.with_constant("icmp ule", &next, 1), self.constant(a.ty, 1));
        let divisor = self.select(&special, &one, b);
        let (plain, product) = (self.binary("sdiv", a, &divisor), self.binary("mul", a, b));
        let quotient = self.select(&special, &product, &plain);
        if op == Op::Div {
            return quotient;
        }
        let whole = self.binary("mul", &quotient, b);
        self.binary("sub", a, &whole)
    }
}
