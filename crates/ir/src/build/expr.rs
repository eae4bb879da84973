//! Expressions on data, which the builder turns into the nodes of a statement.

use crate::{Index, Node, NodeId, Op, Type, Value};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A typed value. A clone is the same value, so a statement computes it once however often it is used.
///
/// Operands keep their order, which decides the NaN that comes out, and nothing is folded. A Rust number becomes a
/// constant of its own type, so write `x * 2f32`. Types are checked when the kernel is finished.
#[derive(Clone, Debug)]
pub struct Expr(Rc<Definition>);

#[derive(Debug)]
struct Definition {
    /// Counts up as expressions are made. It tells them apart, and puts each after its operands.
    serial: u64,
    ty: Type,
    value: Value,
    args: Vec<Expr>,
    when: Option<Expr>,
}

impl Expr {
    fn define(ty: Type, value: Value, args: Vec<Expr>, when: Option<Expr>) -> Expr {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        Expr(Rc::new(Definition { serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed), ty, value, args, when }))
    }

    pub(super) fn new(ty: Type, value: Value, args: Vec<Expr>) -> Expr {
        Expr::define(ty, value, args, None)
    }

    pub fn constant(ty: Type, bits: u64) -> Expr {
        Expr::new(ty, Value::Constant(bits), Vec::new())
    }

    /// A constant of an integer type, from the low bits of `value`.
    pub fn integer(ty: Type, value: i64) -> Expr {
        Expr::constant(ty, value as u64 & ty.mask())
    }

    /// An index as data, of type `i64`.
    pub fn index(index: impl Into<Index>) -> Expr {
        Expr::new(Type::I64, Value::Index(index.into()), Vec::new())
    }

    /// Any operation but a conversion. The operators and the methods below are short ways to write the common ones.
    pub fn apply(op: Op, args: impl Into<Vec<Expr>>) -> Expr {
        let args = args.into();
        let ty = args.last().filter(|_| !op.is_comparison()).map_or(Type::Bool, Expr::ty);
        Expr::new(ty, Value::Op(op), args)
    }

    /// Applies a conversion, such as [`Op::SignExtend`] or [`Op::Bitcast`].
    pub fn convert(&self, op: Op, result: Type) -> Expr {
        Expr::new(result, Value::Op(op), vec![self.clone()])
    }

    pub fn ty(&self) -> Type {
        self.0.ty
    }

    /// The same operation or call, but it gives zero and raises nothing where `predicate` is false.
    pub fn when(&self, predicate: impl Into<Expr>) -> Expr {
        Expr::define(self.0.ty, self.0.value.clone(), self.0.args.clone(), Some(predicate.into()))
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(&self, factor: impl Into<Expr>, addend: impl Into<Expr>) -> Expr {
        Expr::apply(Op::Fma, [self.clone(), factor.into(), addend.into()])
    }

    /// `yes` where `self` is true, and else `no`. Both are computed.
    pub fn select(&self, yes: impl Into<Expr>, no: impl Into<Expr>) -> Expr {
        Expr::apply(Op::Select, [self.clone(), yes.into(), no.into()])
    }

    pub fn sqrt(&self) -> Expr {
        Expr::apply(Op::Sqrt, [self.clone()])
    }
}

macro_rules! binary_methods {
    ($($method:ident $op:ident,)*) => {
        impl Expr {
            $(
                #[doc = concat!("[`Op::", stringify!($op), "`], with `self` as the first operand.")]
                pub fn $method(&self, second: impl Into<Expr>) -> Expr {
                    Expr::apply(Op::$op, [self.clone(), second.into()])
                }
            )*
        }
    };
}

binary_methods! {
    min Min,
    max Max,
    equals Eq,
    less_than Lt,
    shift_left Shl,
    shift_right_signed Sar,
}

macro_rules! binary_operator {
    ($trait:ident, $method:ident, $op:ident; $($number:ty),*) => {
        impl<T: Into<Expr>> std::ops::$trait<T> for Expr {
            type Output = Expr;
            fn $method(self, second: T) -> Expr {
                Expr::apply(Op::$op, [self, second.into()])
            }
        }

        impl<T: Into<Expr>> std::ops::$trait<T> for &Expr {
            type Output = Expr;
            fn $method(self, second: T) -> Expr {
                Expr::apply(Op::$op, [self.clone(), second.into()])
            }
        }

        $(impl std::ops::$trait<Expr> for $number {
            type Output = Expr;
            fn $method(self, second: Expr) -> Expr {
                Expr::apply(Op::$op, [self.into(), second])
            }
        })*
    };
}

binary_operator!(Add, add, Add; f32, f64);
binary_operator!(Sub, sub, Sub; f32, f64);
binary_operator!(Mul, mul, Mul; f32, f64);
binary_operator!(Div, div, Div; f32, f64);
binary_operator!(BitAnd, bitand, And;);
binary_operator!(BitOr, bitor, Or;);

impl std::ops::Neg for Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        Expr::apply(Op::Neg, [self])
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

macro_rules! constants {
    ($($number:ty: |$value:ident| $constant:expr,)*) => {
        $(impl From<$number> for Expr {
            fn from($value: $number) -> Expr {
                $constant
            }
        })*
    };
}

constants! {
    i8: |value| Expr::integer(Type::I8, value.into()),
    i16: |value| Expr::integer(Type::I16, value.into()),
    i32: |value| Expr::integer(Type::I32, value.into()),
    i64: |value| Expr::integer(Type::I64, value),
    f32: |value| Expr::constant(Type::F32, value.to_bits().into()),
    f64: |value| Expr::constant(Type::F64, value.to_bits()),
}

/// All that some expressions are computed from, in the order in which it was made.
pub(super) struct Graph<'a>(Vec<&'a Definition>);

impl<'a> Graph<'a> {
    pub fn of(roots: impl IntoIterator<Item = &'a Expr>) -> Graph<'a> {
        let mut found = BTreeMap::new();
        let mut pending = Vec::from_iter(roots);
        while let Some(Expr(definition)) = pending.pop() {
            if found.insert(definition.serial, &**definition).is_none() {
                pending.extend(definition.args.iter().chain(&definition.when));
            }
        }
        Graph(found.into_values().collect())
    }

    /// The position in [`Graph::nodes`] of one of its expressions.
    pub fn id(&self, expr: &Expr) -> NodeId {
        self.0.partition_point(|definition| definition.serial < expr.0.serial)
    }

    pub fn nodes(&self) -> Vec<Node> {
        let node = |definition: &&Definition| Node {
            ty: definition.ty,
            value: definition.value.clone(),
            args: definition.args.iter().map(|arg| self.id(arg)).collect(),
            when: definition.when.as_ref().map(|when| self.id(when)),
        };
        self.0.iter().map(node).collect()
    }
}
