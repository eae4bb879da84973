//! Expressions. Printing adds the parentheses, so the tree alone decides what is computed.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Wire(String),
    Literal {
        value: u128,
        bits: u32,
    },
    /// A number of no particular width.
    Integer(u64),
    /// A string, such as a file's name.
    Text(String),
    Slice {
        name: String,
        from: u32,
        bits: u32,
    },
    /// From the highest bits.
    Concat(Vec<Expr>),
    Repeat {
        count: u32,
        part: Box<Expr>,
    },
    Not(Box<Expr>),
    Signed(Box<Expr>),
    /// One more, or one less, in the operand's own width.
    Increment(Box<Expr>),
    Decrement(Box<Expr>),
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
    /// Zero, in a way that tells the linter that these wires are unused on purpose.
    Sink(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Mul,
    Add,
    Sub,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Less,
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
    Primary,
}

impl Operator {
    fn spelling(self) -> (&'static str, Precedence) {
        match self {
            Operator::Mul => ("*", Precedence::Product),
            Operator::Add => ("+", Precedence::Sum),
            Operator::Sub => ("-", Precedence::Sum),
            Operator::ShiftLeft => ("<<", Precedence::Shift),
            Operator::ShiftRight => (">>", Precedence::Shift),
            Operator::ShiftRightSigned => (">>>", Precedence::Shift),
            Operator::Less => ("<", Precedence::Order),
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

pub fn wire(name: impl Into<String>) -> Expr {
    Expr::Wire(name.into())
}

/// The low bits of a number.
pub fn literal(value: impl Into<i128>, bits: u32) -> Expr {
    Expr::Literal { value: value.into() as u128 & u128::MAX >> 128u32.saturating_sub(bits), bits }
}

pub fn truth(value: bool) -> Expr {
    literal(value, 1)
}

pub fn slice(name: &str, from: u32, bits: u32) -> Expr {
    Expr::Slice { name: name.into(), from, bits }
}

/// Any text as an identifier. It may still be a keyword.
pub fn identifier(text: &str) -> String {
    let plain: String = text.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    // Verilator keeps double underscores for itself.
    let plain = plain.split('_').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_");
    if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { plain } else { format!("n{plain}") }
}

impl Expr {
    pub fn binary(self, operator: Operator, right: Expr) -> Expr {
        Expr::Binary { operator, left: self.into(), right: right.into() }
    }

    pub fn and(self, other: Expr) -> Expr {
        self.binary(Operator::And, other)
    }

    pub fn or(self, other: Expr) -> Expr {
        self.binary(Operator::Or, other)
    }

    pub fn equals(self, other: Expr) -> Expr {
        self.binary(Operator::Equal, other)
    }

    pub fn choose(self, yes: Expr, no: Expr) -> Expr {
        Expr::Choice { condition: self.into(), yes: yes.into(), no: no.into() }
    }

    pub fn all(parts: impl IntoIterator<Item = Expr>) -> Expr {
        parts.into_iter().reduce(Expr::and).unwrap_or(truth(true))
    }

    pub fn any(parts: impl IntoIterator<Item = Expr>) -> Expr {
        parts.into_iter().reduce(Expr::or).unwrap_or(truth(false))
    }

    /// Takes conditions with their values, and gives the value of the first that holds.
    pub fn first_of(cases: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
        cases.into_iter().rfold(otherwise, |otherwise, (condition, value)| condition.choose(value, otherwise))
    }

    fn precedence(&self) -> Precedence {
        match self {
            Expr::Choice { .. } => Precedence::Choice,
            Expr::Binary { operator, .. } => operator.spelling().1,
            Expr::Increment(_) | Expr::Decrement(_) => Precedence::Sum,
            Expr::Not(_) | Expr::Sink(_) => Precedence::Prefix,
            _ => Precedence::Primary,
        }
    }

    fn grouped_if(&self, needs_parentheses: bool) -> impl fmt::Display {
        fmt::from_fn(move |out| if needs_parentheses { write!(out, "({self})") } else { write!(out, "{self}") })
    }
}

impl std::ops::Not for Expr {
    type Output = Expr;
    fn not(self) -> Expr {
        Expr::Not(self.into())
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let own = self.precedence();
        let is_looser = |part: &Expr| part.precedence() < own;
        let is_no_tighter = |part: &Expr| part.precedence() <= own;
        match self {
            Expr::Wire(name) => out.write_str(name),
            Expr::Literal { value: small @ ..65536, bits } => write!(out, "{bits}'d{small}"),
            Expr::Literal { value, bits } => write!(out, "{bits}'h{value:x}"),
            Expr::Integer(value) => write!(out, "{value}"),
            Expr::Text(text) => write!(out, "{text:?}"),
            Expr::Slice { name, from, bits: 1 } => write!(out, "{name}[{from}]"),
            Expr::Slice { name, from, bits } => write!(out, "{name}[{}:{from}]", from + bits - 1),
            Expr::Concat(parts) => {
                write!(out, "{{{}}}", parts.iter().map(Expr::to_string).collect::<Vec<_>>().join(", "))
            }
            Expr::Repeat { count, part } => write!(out, "{{{count}{{{part}}}}}"),
            Expr::Not(operand) => write!(out, "!{}", operand.grouped_if(is_no_tighter(operand))),
            Expr::Signed(operand) => write!(out, "$signed({operand})"),
            Expr::Increment(operand) => write!(out, "{} + 1'b1", operand.grouped_if(is_looser(operand))),
            Expr::Decrement(operand) => write!(out, "{} - 1'b1", operand.grouped_if(is_looser(operand))),
            Expr::Binary { operator, left, right } => {
                let (symbol, _) = operator.spelling();
                write!(out, "{} {symbol} {}", left.grouped_if(is_looser(left)), right.grouped_if(is_no_tighter(right)))
            }
            Expr::Choice { condition, yes, no } => {
                let (condition, yes) =
                    (condition.grouped_if(is_no_tighter(condition)), yes.grouped_if(is_no_tighter(yes)));
                write!(out, "{condition} ? {yes} : {no}")
            }
            Expr::Sink(names) => {
                let lines: Vec<String> = names.chunks(4).map(|line| line.join(", ")).collect();
                write!(out, "&{{1'b0, {}}}", lines.join(",\n        "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parentheses_appear_where_they_are_needed() {
        let [a, b, c] = ["a", "b", "c"].map(|name| move || wire(name));
        for (expr, text) in [
            (a().or(b().and(c())), "a || b && c"),
            (Expr::all([a().or(b()), !c()]), "(a || b) && !c"),
            (!a().equals(literal(-1, 20)), "!(a == 20'hfffff)"),
            (a().binary(Operator::Sub, b().binary(Operator::Sub, c())), "a - (b - c)"),
            (Expr::first_of(vec![(a(), truth(true)), (b(), truth(false))], c()), "a ? 1'd1 : b ? 1'd0 : c"),
        ] {
            assert_eq!(expr.to_string(), text);
        }
    }

    #[test]
    fn any_text_becomes_an_identifier() {
        assert_eq!(["cv::Sobel", "__x", "3d", ""].map(identifier), ["cv_Sobel", "x", "n3d", "n"]);
    }
}
