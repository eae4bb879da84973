//! The parts of OpenCL C that kernels need. Printing adds the parentheses, so the tree alone decides what is computed.

use outboard_ir::Type;
use std::fmt::{self, Write};

/// Integers are held unsigned, so that they wrap.
pub fn type_name(ty: Type) -> &'static str {
    ["bool", "uchar", "ushort", "uint", "ulong", "float", "double"][ty as usize]
}

pub fn signed_name(ty: Type) -> &'static str {
    type_name(ty).trim_start_matches('u')
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A name or a literal.
    Word(String),
    Call {
        function: String,
        arguments: Vec<Expr>,
    },
    Subscript {
        array: Box<Expr>,
        at: Box<Expr>,
    },
    Unary {
        operator: char,
        operand: Box<Expr>,
    },
    Cast {
        ty: String,
        operand: Box<Expr>,
    },
    Binary {
        operator: Operator,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Choice {
        condition: Box<Expr>,
        yes: Box<Expr>,
        no: Box<Expr>,
    },
    /// The initialiser of a structure.
    Fields(Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

/// From the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Choice,
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equality,
    Order,
    Shift,
    Sum,
    Product,
    Prefix,
    Postfix,
}

impl Operator {
    fn spelling(self) -> (&'static str, Precedence) {
        match self {
            Operator::Mul => ("*", Precedence::Product),
            Operator::Div => ("/", Precedence::Product),
            Operator::Rem => ("%", Precedence::Product),
            Operator::Add => ("+", Precedence::Sum),
            Operator::Sub => ("-", Precedence::Sum),
            Operator::Shl => ("<<", Precedence::Shift),
            Operator::Shr => (">>", Precedence::Shift),
            Operator::Less => ("<", Precedence::Order),
            Operator::AtMost => ("<=", Precedence::Order),
            Operator::Greater => (">", Precedence::Order),
            Operator::AtLeast => (">=", Precedence::Order),
            Operator::Equal => ("==", Precedence::Equality),
            Operator::Unequal => ("!=", Precedence::Equality),
            Operator::BitAnd => ("&", Precedence::BitAnd),
            Operator::BitXor => ("^", Precedence::BitXor),
            Operator::BitOr => ("|", Precedence::BitOr),
            Operator::And => ("&&", Precedence::And),
            Operator::Or => ("||", Precedence::Or),
        }
    }
}

pub fn word(text: impl ToString) -> Expr {
    Expr::Word(text.to_string())
}

pub fn call(function: impl Into<String>, arguments: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
    Expr::Call { function: function.into(), arguments: arguments.into_iter().map(Into::into).collect() }
}

pub fn long(value: i64) -> Expr {
    word(format_args!("{value}L"))
}

pub fn ulong(value: u64) -> Expr {
    word(format_args!("{value}ul"))
}

/// The bits of a float, as the unsigned integer of its size.
pub fn float_bits(ty: Type, bits: u64) -> Expr {
    if ty == Type::F32 { word(format_args!("{bits:#x}u")) } else { word(format_args!("{bits:#x}ul")) }
}

pub fn literal(ty: Type, bits: u64) -> Expr {
    match ty {
        Type::F32 if f32::from_bits(bits as u32).is_normal() => {
            word(format_args!("{:?}f", f32::from_bits(bits as u32)))
        }
        Type::F64 if f64::from_bits(bits).is_normal() => word(format_args!("{:?}", f64::from_bits(bits))),
        Type::F32 | Type::F64 => float_bits(ty, bits).bits_as(type_name(ty)),
        _ => ulong(bits),
    }
}

impl Expr {
    pub fn unary(&self, operator: char) -> Expr {
        Expr::Unary { operator, operand: self.clone().into() }
    }

    pub fn binary(&self, operator: Operator, right: impl Into<Expr>) -> Expr {
        Expr::Binary { operator, left: self.clone().into(), right: right.into().into() }
    }

    /// The same value in another type.
    pub fn cast(&self, ty: &str) -> Expr {
        Expr::Cast { ty: ty.into(), operand: self.clone().into() }
    }

    /// The same bits in another type.
    pub fn bits_as(&self, ty: &str) -> Expr {
        call(format!("as_{ty}"), [self])
    }

    pub fn at(&self, at: impl Into<Expr>) -> Expr {
        Expr::Subscript { array: self.clone().into(), at: at.into().into() }
    }

    pub fn choose(&self, yes: impl Into<Expr>, no: impl Into<Expr>) -> Expr {
        Expr::Choice { condition: self.clone().into(), yes: yes.into().into(), no: no.into().into() }
    }

    fn precedence(&self) -> Precedence {
        match self {
            Expr::Word(text) if text.starts_with('-') => Precedence::Prefix,
            Expr::Word(_) | Expr::Call { .. } | Expr::Subscript { .. } | Expr::Fields(_) => Precedence::Postfix,
            Expr::Unary { .. } | Expr::Cast { .. } => Precedence::Prefix,
            Expr::Binary { operator, .. } => operator.spelling().1,
            Expr::Choice { .. } => Precedence::Choice,
        }
    }

    fn grouped_if(&self, needs_parentheses: bool) -> impl fmt::Display {
        fmt::from_fn(move |out| if needs_parentheses { write!(out, "({self})") } else { write!(out, "{self}") })
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Expr {
        word(value)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Into<Expr>> std::ops::$name<T> for Expr {
            type Output = Expr;
            fn $method(self, right: T) -> Expr {
                Expr::Binary { operator: Operator::$name, left: self.into(), right: right.into().into() }
            }
        }

        impl<T: Into<Expr>> std::ops::$name<T> for &Expr {
            type Output = Expr;
            fn $method(self, right: T) -> Expr {
                self.binary(Operator::$name, right)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div, Rem rem, Shl shl, Shr shr, BitAnd bitand, BitOr bitor, BitXor bitxor);

fn list(items: &[Expr]) -> String {
    items.iter().map(Expr::to_string).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let own = self.precedence();
        let is_looser = |part: &Expr| part.precedence() < own;
        let is_no_tighter = |part: &Expr| part.precedence() <= own;
        match self {
            Expr::Word(text) => out.write_str(text),
            Expr::Call { function, arguments } => write!(out, "{function}({})", list(arguments)),
            Expr::Subscript { array, at } => write!(out, "{}[{at}]", array.grouped_if(is_looser(array))),
            // Two minus signs in a row would be a decrement.
            Expr::Unary { operator, operand } => {
                write!(out, "{operator}{}", operand.grouped_if(is_no_tighter(operand)))
            }
            Expr::Cast { ty, operand } => write!(out, "({ty}){}", operand.grouped_if(is_looser(operand))),
            Expr::Binary { operator, left, right } => {
                let (symbol, _) = operator.spelling();
                write!(out, "{} {symbol} {}", left.grouped_if(is_looser(left)), right.grouped_if(is_no_tighter(right)))
            }
            Expr::Choice { condition, yes, no } => {
                let (condition, yes) =
                    (condition.grouped_if(is_no_tighter(condition)), yes.grouped_if(is_no_tighter(yes)));
                write!(out, "{condition} ? {yes} : {no}")
            }
            Expr::Fields(fields) => write!(out, "{{{}}}", list(fields)),
        }
    }
}

pub enum Line {
    Declare {
        ty: String,
        name: String,
        value: Expr,
    },
    DeclareArray {
        ty: String,
        name: String,
        lengths: Vec<i64>,
    },
    Assign {
        place: Expr,
        value: Expr,
    },
    If(Expr, Vec<Line>),
    /// From `first` to `last`, inclusive.
    For {
        ty: &'static str,
        name: String,
        first: Expr,
        last: Expr,
        step: i64,
        body: Vec<Line>,
    },
    /// From zero, with a constant count.
    Unrolled {
        name: &'static str,
        count: i64,
        body: Vec<Line>,
    },
    Do(Expr),
}

impl Line {
    pub fn constant(ty: &str, name: impl Into<String>, value: Expr) -> Line {
        Line::Declare { ty: format!("const {ty}"), name: name.into(), value }
    }

    pub fn barrier() -> Line {
        Line::Do(call("barrier", [word("CLK_LOCAL_MEM_FENCE")]))
    }
}

pub struct Function {
    pub name: String,
    pub comment: String,
    pub group: [usize; 3],
    pub parameters: Vec<String>,
    pub body: Vec<Line>,
}

fn block(out: &mut impl Write, lines: &[Line], depth: usize) -> fmt::Result {
    let indent = "    ".repeat(depth);
    for line in lines {
        out.write_str(&indent)?;
        match line {
            Line::Declare { ty, name, value } => writeln!(out, "{ty} {name} = {value};")?,
            Line::DeclareArray { ty, name, lengths } => {
                writeln!(out, "{ty} {};", lengths.iter().fold(word(name), |array, length| array.at(*length)))?
            }
            Line::Assign { place, value } => writeln!(out, "{place} = {value};")?,
            Line::Do(effect) => writeln!(out, "{effect};")?,
            Line::If(condition, _) => writeln!(out, "if ({condition}) {{")?,
            Line::For { ty, name, first, last, step, .. } => {
                let goes_on = word(name).binary(Operator::AtMost, last);
                writeln!(out, "for ({ty} {name} = {first}; {goes_on}; {name} += {step}) {{")?
            }
            Line::Unrolled { name, count, .. } => {
                writeln!(out, "#pragma unroll\n{indent}for (int {name} = 0; {name} < {count}; {name}++) {{")?
            }
        }
        if let Line::If(_, body) | Line::For { body, .. } | Line::Unrolled { body, .. } = line {
            block(out, body, depth + 1)?;
            writeln!(out, "{indent}}}")?;
        }
    }
    Ok(())
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z] = self.group;
        writeln!(out, "\n// {}\n__attribute__((reqd_work_group_size({x}, {y}, {z})))", self.comment)?;
        writeln!(out, "kernel void {}({}) {{", self.name, self.parameters.join(", "))?;
        block(out, &self.body, 1)?;
        writeln!(out, "}}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parentheses_keep_the_order_of_operations() {
        let [a, b, c] = &["a", "b", "c"].map(word);
        for (expr, text) in [
            (a + b + c, "a + b + c"),
            (a + (b + c), "a + (b + c)"),
            ((a - b) * c, "(a - b) * c"),
            ((a & b).binary(Operator::Equal, 0), "(a & b) == 0"),
            ((a / b).cast("ulong"), "(ulong)(a / b)"),
            (literal(Type::F64, (-1.5f64).to_bits()).unary('-'), "-(-1.5)"),
            (a.choose(b, c).choose(a.choose(b, c), a.choose(b, c)), "(a ? b : c) ? (a ? b : c) : a ? b : c"),
        ] {
            assert_eq!(expr.to_string(), text);
        }
    }
}
