//! What the builder gives for each thing that is declared. A handle means something only to the builder that gave it.

use super::expr::Expr;
use crate::{Access, Index, Type, Value};
use std::ops::{Add, Mul, Sub};

/// A size or a loop counter. Arithmetic on it gives an [`Index`].
///
/// Such an index names its variables, where one in a [`Kernel`](crate::Kernel) numbers them by depth. So it can be
/// written before its loops are, and in ignorance of their order. The builder renumbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Var(pub(super) usize);

impl From<Var> for Index {
    fn from(var: Var) -> Index {
        Index::var(var.0)
    }
}

impl<T: Into<Index>> Add<T> for Var {
    type Output = Index;
    fn add(self, other: T) -> Index {
        Index::from(self) + other
    }
}

impl<T: Into<Index>> Sub<T> for Var {
    type Output = Index;
    fn sub(self, other: T) -> Index {
        Index::from(self) - other
    }
}

impl Mul<i64> for Var {
    type Output = Index;
    fn mul(self, factor: i64) -> Index {
        Index::from(self) * factor
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ArrayRef {
    pub(super) array: usize,
    pub(super) ty: Type,
}

impl ArrayRef {
    pub fn at(self, subscripts: impl IntoIterator<Item = impl Into<Index>>) -> Cell {
        let subscripts = subscripts.into_iter().map(Into::into).collect();
        Cell { access: Access { array: self.array, subscripts }, ty: self.ty }
    }

    /// The one cell of an array without dimensions.
    pub fn only_cell(self) -> Cell {
        self.at(Vec::<Index>::new())
    }

    /// The element at a position that is data. The array must be a read-only table with one dimension.
    pub fn lookup(self, position: impl Into<Expr>) -> Expr {
        Expr::new(self.ty, Value::Lookup(self.array), vec![position.into()])
    }
}

/// An element of an array, to load or to store to.
#[derive(Clone, Debug)]
pub struct Cell {
    pub(super) access: Access,
    ty: Type,
}

impl Cell {
    /// What the cell holds when the statement that uses this value runs.
    pub fn load(&self) -> Expr {
        Expr::new(self.ty, Value::Load(self.access.clone()), Vec::new())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FunctionRef {
    pub(super) function: usize,
    pub(super) result: Type,
}

impl FunctionRef {
    pub fn call(self, args: impl Into<Vec<Expr>>) -> Expr {
        Expr::new(self.result, Value::Call(self.function), args.into())
    }
}
