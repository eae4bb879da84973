//! Indices, accesses and statements as OpenCL C. Integers are held unsigned, so that they wrap.

use crate::code::Line;
use crate::{Abilities, strict};
use outboard_ir::{Access, Atom, Cond, Index, Kernel, Op, Statement, Storage, Type, Value};

pub const HELPERS: &str =
    "\nlong floor_div(long value, long divisor) { return (value - (value < 0 ? divisor - 1 : 0)) / divisor; }\n";

pub fn type_name(ty: Type) -> &'static str {
    ["bool", "uchar", "ushort", "uint", "ulong", "float", "double"][ty as usize]
}

fn signed_name(ty: Type) -> &'static str {
    type_name(ty).trim_start_matches('u')
}

pub fn literal(ty: Type, bits: u64) -> String {
    match ty {
        Type::F32 if f32::from_bits(bits as u32).is_normal() => format!("{:?}f", f32::from_bits(bits as u32)),
        Type::F64 if f64::from_bits(bits).is_normal() => format!("{:?}", f64::from_bits(bits)),
        Type::F32 => format!("as_float({bits:#x}u)"),
        Type::F64 => format!("as_double({bits:#x}ul)"),
        _ => format!("{bits}ul"),
    }
}

/// Only letters and digits of a user's name reach the code, and the ending keeps it apart from OpenCL's own.
pub fn identifier(name: &str, kind: char, number: usize) -> String {
    let plain = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).chars().filter(char::is_ascii_alphanumeric);
    format!("{}_{kind}{number}", plain.take(40).collect::<String>())
}

pub struct Writer<'a> {
    pub kernel: &'a Kernel,
    pub abilities: &'a Abilities,
    /// Whether operations on floats must give x86's exception flags and NaNs.
    pub is_strict: bool,
}

impl Writer<'_> {
    pub fn var(&self, var: usize) -> String {
        self.kernel.sizes.get(var).map_or(format!("x{var}"), |size| identifier(size, 'n', var))
    }

    pub fn array(&self, array: usize) -> String {
        identifier(&self.kernel.arrays[array].name, 'a', array)
    }

    pub fn scalar(&self, scalar: usize) -> String {
        identifier(&self.kernel.scalars[scalar].name, 's', scalar)
    }

    fn atom(&self, atom: &Atom) -> String {
        let nested = |function: &str, list: &[Index]| {
            list.iter()
                .map(|index| self.index(index))
                .reduce(|a, b| format!("{function}({a}, {b})"))
                .unwrap_or_default()
        };
        match atom {
            Atom::Var(var) => self.var(*var),
            Atom::Floor(inner, divisor) => format!("floor_div({}, {divisor})", self.index(inner)),
            Atom::Min(list) => nested("min", list),
            Atom::Max(list) => nested("max", list),
            Atom::If(cond, yes, no) => format!("({} ? {} : {})", self.cond(cond), self.index(yes), self.index(no)),
        }
    }

    /// A sum of type `long`.
    pub fn index(&self, index: &Index) -> String {
        let terms = index.terms().iter().map(|(atom, factor)| {
            let text = self.atom(atom);
            match factor {
                1 => text,
                -1 => format!("-{text}"),
                _ => format!("{factor} * {text}"),
            }
        });
        let constant = (index.constant() != 0 || index.terms().is_empty()).then(|| format!("{}L", index.constant()));
        terms.chain(constant).collect::<Vec<_>>().join(" + ").replace("+ -", "- ")
    }

    /// An index that is used as data may overflow, which OpenCL C defines only for unsigned types.
    fn wrapping(&self, index: &Index) -> String {
        let term = |(atom, factor): &(Atom, i64)| format!("{}ul * (ulong)({})", *factor as u64, self.atom(atom));
        index.terms().iter().map(term).chain([format!("{}ul", index.constant() as u64)]).collect::<Vec<_>>().join(" + ")
    }

    pub fn cond(&self, cond: &Cond) -> String {
        let each = |parts: &[Cond]| parts.iter().map(|part| self.cond(part)).collect::<Vec<_>>();
        match cond {
            _ if cond.as_constant().is_some() => cond.eval(&[]).to_string(),
            Cond::NonNegative(index) => format!("{} >= 0", self.index(index)),
            Cond::Zero(index) => format!("{} == 0", self.index(index)),
            Cond::All(parts) => format!("({})", each(parts).join(" && ")),
            Cond::Any(parts) => format!("({})", each(parts).join(" || ")),
        }
    }

    pub fn access(&self, access: &Access) -> String {
        let array = &self.kernel.arrays[access.array];
        let (mut flat, mut products) = (Index::default(), Vec::new());
        for (at, subscript) in access.subscripts.iter().enumerate() {
            let factors: Vec<Index> = match &array.storage {
                Storage::View { strides } => vec![subscript.clone(), strides[at].clone()],
                _ => {
                    let inner = array.dims[at + 1..].iter().map(|dim| dim.end.clone() - dim.start.clone());
                    [subscript.clone() - array.dims[at].start.clone()].into_iter().chain(inner).collect()
                }
            };
            match factors[1..].iter().try_fold(1i64, |product, factor| product.checked_mul(factor.as_constant()?)) {
                Some(stride) => flat = flat + factors[0].clone() * stride,
                None => products.push(
                    factors.iter().map(|factor| format!("({})", self.index(factor))).collect::<Vec<_>>().join(" * "),
                ),
            }
        }
        products.push(self.index(&flat));
        format!("{}[{}]", self.array(access.array), products.join(" + "))
    }

    /// `load` may give a cell that is nearer at hand than the array's. The result is in [`value`].
    pub fn nodes(&self, statement: &Statement, load: &dyn Fn(&Access) -> Option<String>) -> Result<Vec<Line>, String> {
        let node = |(id, node): (usize, &outboard_ir::Node)| {
            let args: Vec<String> = node.args.iter().map(|arg| value(*arg)).collect();
            self.abilities.check_type(node.ty)?;
            let text = match &node.value {
                Value::Constant(bits) => literal(node.ty, *bits),
                Value::Scalar(scalar) => self.scalar(*scalar),
                Value::Index(index) => self.wrapping(index),
                Value::Load(access) => load(access).unwrap_or_else(|| self.access(access)),
                Value::Lookup(table) => match &self.kernel.arrays[*table].storage {
                    Storage::View { strides } => {
                        format!("{}[(long){} * ({})]", self.array(*table), args[0], self.index(&strides[0]))
                    }
                    _ => format!("{}[{}]", self.array(*table), args[0]),
                },
                Value::Op(op) => self.operation(*op, statement.nodes[node.args[args.len() - 1]].ty, node.ty, &args)?,
                Value::Call(_) => return Err("it calls a library function, which a GPU does not have".into()),
                Value::Gather | Value::Escape => return Err(self.kernel.tie_to_program().unwrap_or_default().into()),
            };
            let text = node.when.map_or(text.clone(), |when| format!("{} ? ({text}) : 0", value(when)));
            Ok(Line::constant(type_name(node.ty), value(id), text))
        };
        statement.nodes.iter().enumerate().map(node).collect()
    }

    fn operation(&self, op: Op, ty: Type, result: Type, args: &[String]) -> Result<String, String> {
        let (a, b) = (&args[0], &args[args.len().min(2) - 1]);
        let plain = match op {
            Op::Select => format!("{a} ? {b} : {}", args[2]),
            Op::Bitcast => format!("as_{}({a})", type_name(result)),
            Op::Eq => format!("{a} == {b}"),
            _ if ty.is_float() => self.on_floats(op, ty, result, args)?,
            _ => on_integers(op, ty, result, a, b),
        };
        if self.is_strict && op.may_raise(ty) { strict::operation(op, ty, result, args, &plain) } else { Ok(plain) }
    }

    fn on_floats(&self, op: Op, ty: Type, result: Type, args: &[String]) -> Result<String, String> {
        let (a, b) = (&args[0], &args[args.len().min(2) - 1]);
        let (bits, to) = (type_name(Type::integer(ty.bytes()).unwrap_or(ty)), signed_name(result));
        let suffix = if ty == Type::F32 { "u" } else { "ul" };
        // A double's quotient or root, rounded again, is the float's.
        let needs_doubles =
            ty == Type::F32 && matches!(op, Op::Div | Op::Sqrt) && !self.abilities.divides_floats_exactly;
        if needs_doubles && !self.abilities.divides(ty) {
            return Err(
                "the device does not round quotients and square roots correctly, so the last bits would differ".into(),
            );
        }
        Ok(match op {
            Op::Add => format!("{a} + {b}"),
            Op::Sub => format!("{a} - {b}"),
            Op::Mul => format!("{a} * {b}"),
            Op::Div if needs_doubles => format!("narrowed(widened({a}) / widened({b}))"),
            Op::Sqrt if needs_doubles => format!("narrowed(sqrt(widened({a})))"),
            Op::Div => format!("{a} / {b}"),
            Op::Neg => format!("as_{}(as_{bits}({a}) ^ {:#x}{suffix})", type_name(ty), ty.sign_bit()),
            Op::Abs => format!("as_{}(as_{bits}({a}) & {:#x}{suffix})", type_name(ty), ty.sign_bit() - 1),
            Op::Sqrt | Op::Fma | Op::Floor | Op::Ceil | Op::Trunc => format!("{}({})", op.name(), args.join(", ")),
            Op::Fms => format!("fma({a}, {}, -({}))", args[1], args[2]),
            Op::Fnma => format!("fma(-({a}), {}, {})", args[1], args[2]),
            Op::Fnms => format!("fma(-({a}), {}, -({}))", args[1], args[2]),
            Op::RoundEven => format!("rint({a})"),
            Op::Min => format!("{a} < {b} ? {a} : {b}"),
            Op::Max => format!("{b} < {a} ? {a} : {b}"),
            Op::Lt | Op::LtQuiet => format!("{a} < {b}"),
            Op::Le | Op::LeQuiet => format!("{a} <= {b}"),
            Op::ToFloat => format!("({to}){a}"),
            _ => {
                let (limit, least) = (literal(ty, ty.encode(result.sign_bit() as f64)), result.sign_bit());
                let outside = if op == Op::ToInt {
                    format!("{least}ul")
                } else {
                    format!("({a} > 0 ? {}ul : {a} < 0 ? {least}ul : 0ul)", least - 1)
                };
                format!("{a} >= -{limit} && {a} < {limit} ? (ulong)({to}){a} : {outside}")
            }
        })
    }
}

/// The detour through bits keeps a compiler from going back to the inexact operation on floats.
pub const DETOUR: &str = "\
double widened(float value) { volatile ulong bits = as_ulong((double)value); return as_double(bits); }
float narrowed(double value) { return (float)value; }
";

pub fn value(id: usize) -> String {
    format!("v{id}")
}

fn on_integers(op: Op, ty: Type, result: Type, a: &str, b: &str) -> String {
    let (x, y) = (format!("as_{}({a})", signed_name(ty)), format!("as_{}({b})", signed_name(ty)));
    // Narrower values would be promoted to a signed type, which may not overflow.
    let wide = if ty.bits() < 32 { format!("(uint){a}") } else { a.into() };
    let count = format!("({b} & {})", ty.bits() - 1);
    let limit = (result.mask() >> 1) as i64;
    match op {
        Op::Add => format!("{wide} + {b}"),
        Op::Sub => format!("{wide} - {b}"),
        Op::Mul => format!("{wide} * {b}"),
        Op::Div => format!("{b} == 0 ? 0ul : {y} == -1 ? -(ulong){a} : (ulong)({x} / {y})"),
        Op::Rem => format!("{b} == 0 ? (ulong){a} : {y} == -1 ? 0ul : (ulong)({x} % {y})"),
        Op::MulHigh => format!("mul_hi({x}, {y})"),
        Op::MulHighUnsigned => format!("mul_hi({a}, {b})"),
        Op::Neg => format!("-{wide}"),
        Op::Abs => format!("{x} < 0 ? -{wide} : {wide}"),
        Op::And => format!("{a} & {b}"),
        Op::Or => format!("{a} | {b}"),
        Op::Xor => format!("{a} ^ {b}"),
        Op::Not if ty == Type::Bool => format!("!{a}"),
        Op::Not => format!("~{a}"),
        Op::Shl => format!("{wide} << {count}"),
        Op::Shr => format!("{a} >> {count}"),
        Op::Sar => format!("{x} >> {count}"),
        Op::Min => format!("{x} < {y} ? {a} : {b}"),
        Op::Max => format!("{y} < {x} ? {a} : {b}"),
        Op::MinUnsigned => format!("{a} < {b} ? {a} : {b}"),
        Op::MaxUnsigned => format!("{b} < {a} ? {a} : {b}"),
        Op::Lt => format!("{x} < {y}"),
        Op::Le => format!("{x} <= {y}"),
        Op::LtUnsigned => format!("{a} < {b}"),
        Op::LeUnsigned => format!("{a} <= {b}"),
        Op::SignExtend if ty == Type::Bool => format!("-(long){a}"),
        Op::SignExtend => x,
        Op::Saturate => format!("clamp((long){x}, {}L, {limit}L)", -limit - 1),
        Op::SaturateUnsigned => format!("clamp((long){x}, 0L, {}L)", result.mask()),
        Op::ToFloat => format!("({}){x}", type_name(result)),
        _ => a.into(),
    }
}
