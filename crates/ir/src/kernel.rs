//! The shape of a kernel.

use crate::{Cond, Index, Op, Type};
use serde::{Deserialize, Serialize};

/// A loop nest over arrays that do not overlap where one of them is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// Integer parameters that bounds and subscripts may use.
    pub sizes: Vec<String>,
    /// What the caller guarantees about the sizes.
    pub requires: Cond,
    pub scalars: Vec<Scalar>,
    pub arrays: Vec<Array>,
    pub functions: Vec<Function>,
    pub body: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scalar {
    pub name: String,
    pub ty: Type,
}

/// An external function whose result depends on its arguments alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub params: Vec<Type>,
    pub result: Type,
}

/// The integers from `start` up to, and without, `end`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub start: Index,
    pub end: Index,
}

impl Range {
    pub fn len(&self, vars: &[i64]) -> i64 {
        self.end.eval(vars).saturating_sub(self.start.eval(vars)).max(0)
    }
}

/// An array without dimensions is one cell: an `out` cell is a scalar result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Array {
    pub name: String,
    pub ty: Type,
    pub dims: Vec<Range>,
    pub storage: Storage,
    pub writable: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Storage {
    /// The caller's memory. The pointer is to subscripts zero, and strides count elements.
    View { strides: Vec<Index> },
    /// Two dimensions: the first picks a pointer from the caller's table, the second an element of that row.
    Rows,
    /// The kernel's own. A cell holds nothing until it is written.
    Temp,
}

impl Array {
    /// The number of cells, saturating.
    pub fn cells(&self, sizes: &[i64]) -> usize {
        self.dims.iter().fold(1, |cells: usize, dim| cells.saturating_mul(dim.len(sizes) as usize))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Item {
    For(Loop),
    If(Cond, Vec<Item>),
    Do(Statement),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    pub name: String,
    pub range: Range,
    pub body: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub array: usize,
    pub subscripts: Vec<Index>,
}

pub type NodeId = usize;

/// Computes every node in order, then stores `value` if there is a target and `when` holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub nodes: Vec<Node>,
    pub value: NodeId,
    pub target: Option<Access>,
    pub when: Option<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub ty: Type,
    pub value: Value,
    pub args: Vec<NodeId>,
    /// Where this is false, an operation or call gives zero and raises nothing.
    pub when: Option<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Value {
    Constant(u64),
    Scalar(usize),
    Index(Index),
    Load(Access),
    /// An element of a read-only array with one dimension. The argument is its unsigned position.
    Lookup(usize),
    Op(Op),
    Call(usize),
}

impl Node {
    pub fn leaf(ty: Type, value: Value) -> Node {
        Node { ty, value, args: Vec::new(), when: None }
    }

    /// The arguments and the predicate.
    pub fn inputs(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.args.iter().copied().chain(self.when)
    }
}

impl Statement {
    pub fn loads(&self) -> impl Iterator<Item = &Access> {
        self.nodes.iter().filter_map(|node| if let Value::Load(access) = &node.value { Some(access) } else { None })
    }

    /// A copy with every variable replaced.
    pub fn substitute(&self, value: &dyn Fn(usize) -> Index) -> Statement {
        let mut copy = self.clone();
        let rewrite = |index: &mut Index| *index = index.substitute(value);
        for node in &mut copy.nodes {
            match &mut node.value {
                Value::Index(index) => rewrite(index),
                Value::Load(access) => access.subscripts.iter_mut().for_each(rewrite),
                _ => {}
            }
        }
        copy.target.iter_mut().flat_map(|target| &mut target.subscripts).for_each(rewrite);
        copy
    }
}
