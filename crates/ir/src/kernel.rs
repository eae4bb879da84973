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

impl Function {
    /// Goes before a symbol such as `sqrt`, so that the kernel's text can tell it from the operation.
    const PREFIX: &str = "libm_";

    fn is_operation(name: &str) -> bool {
        Op::ALL.iter().any(|op| op.name() == name)
    }

    /// What a kernel calls the library's function with this symbol.
    pub fn name_for(symbol: &str) -> String {
        if Function::is_operation(symbol) { [Function::PREFIX, symbol].concat() } else { symbol.into() }
    }

    /// What its library calls it.
    pub fn symbol(&self) -> &str {
        self.name.strip_prefix(Function::PREFIX).filter(|rest| Function::is_operation(rest)).unwrap_or(&self.name)
    }
}

/// The integers from `start` up to, and without, `end`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub start: Index,
    pub end: Index,
}

impl Range {
    pub(crate) fn substitute(&self, value: &dyn Fn(usize) -> Index) -> Range {
        Range { start: self.start.substitute(value), end: self.end.substitute(value) }
    }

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

impl Item {
    pub fn statements(&self) -> Vec<&Statement> {
        match self {
            Item::For(Loop { body, .. }) | Item::If(_, body) => body.iter().flat_map(Item::statements).collect(),
            Item::Do(statement) => vec![statement],
        }
    }

    pub fn statements_mut(&mut self) -> Vec<&mut Statement> {
        match self {
            Item::For(Loop { body, .. }) | Item::If(_, body) => {
                body.iter_mut().flat_map(Item::statements_mut).collect()
            }
            Item::Do(statement) => vec![statement],
        }
    }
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

impl Access {
    pub fn uses(&self, var: usize) -> bool {
        self.subscripts.iter().any(|subscript| subscript.uses(var))
    }

    pub fn replace(&self, var: usize, value: &Index) -> Access {
        Access {
            array: self.array,
            subscripts: self.subscripts.iter().map(|index| index.replace(var, value)).collect(),
        }
    }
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
    /// Where this is false, an operation, call or gather gives zero, and raises and reads nothing.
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
    /// The program's memory at the address in the argument. Only a lifted kernel may have one, as no bound is known.
    Gather,
    /// Gives its argument. If that is ever true, the launch is void, and its caller runs the original instead.
    Escape,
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

    /// Its loads, and then its target.
    pub fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        let loads = self
            .nodes
            .iter_mut()
            .filter_map(|node| if let Value::Load(access) = &mut node.value { Some(access) } else { None });
        loads.chain(&mut self.target)
    }

    /// Whether it is there only to escape.
    pub fn is_check(&self) -> bool {
        self.nodes[self.value].value == Value::Escape
    }

    /// For each node, whether one of `roots` is computed from it.
    pub fn cone(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut used = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| used[root] = true);
        for id in (0..used.len()).rev() {
            if used[id] {
                self.nodes[id].inputs().for_each(|input| used[input] = true);
            }
        }
        used
    }

    /// The statement without the nodes that neither its value nor its predicate needs, except those in `kept`.
    pub fn pruned(mut self, kept: &[NodeId]) -> Statement {
        let used = self.cone(kept.iter().copied().chain([self.value]).chain(self.when));
        let renumber = |next: &mut usize, used: &bool| Some(std::mem::replace(next, *next + usize::from(*used)));
        let renumbered: Vec<NodeId> = used.iter().scan(0, renumber).collect();
        let mut keep = used.into_iter();
        self.nodes.retain(|_| keep.next() == Some(true));
        let references = self.nodes.iter_mut().flat_map(|node| node.args.iter_mut().chain(&mut node.when));
        references.chain([&mut self.value]).chain(&mut self.when).for_each(|id| *id = renumbered[*id]);
        self
    }

    /// For each node, whether `var` can change it.
    pub fn varies_with(&self, var: usize) -> Vec<bool> {
        let mut varies: Vec<bool> = Vec::new();
        for node in &self.nodes {
            varies.push(match &node.value {
                Value::Index(index) => index.uses(var),
                Value::Load(access) => access.uses(var),
                _ => node.inputs().any(|input| varies[input]),
            });
        }
        varies
    }

    /// Changes every subscript, and every index that is used as data.
    pub fn rewrite(&mut self, change: &dyn Fn(&Index) -> Index) {
        let rewrite = |index: &mut Index| *index = change(index);
        for node in &mut self.nodes {
            match &mut node.value {
                Value::Index(index) => rewrite(index),
                Value::Load(access) => access.subscripts.iter_mut().for_each(rewrite),
                _ => {}
            }
        }
        self.target.iter_mut().flat_map(|target| &mut target.subscripts).for_each(rewrite);
    }

    /// A copy with every variable replaced.
    pub fn substitute(&self, value: &dyn Fn(usize) -> Index) -> Statement {
        let mut copy = self.clone();
        copy.rewrite(&|index| index.substitute(value));
        copy
    }
}

/// What keeps a lifted kernel from running anywhere but inside its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum ProgramTie {
    #[error("it reads from addresses that are data, which mean nothing outside the program")]
    Gather,
    #[error("it leaves a rare branch to the program's own code")]
    Escape,
}

impl Default for Kernel {
    fn default() -> Kernel {
        let (name, sizes, scalars, arrays, functions, body) = Default::default();
        Kernel { name, sizes, requires: Cond::TRUE, scalars, arrays, functions, body }
    }
}

impl Kernel {
    /// The kernel for exactly these sizes.
    pub fn specialised(&self, sizes: &[i64]) -> Kernel {
        let mut kernel = Kernel { sizes: Vec::new(), ..self.clone() };
        kernel.substitute(&|var| sizes.get(var).map_or_else(|| Index::var(var - sizes.len()), |size| (*size).into()));
        kernel
    }

    /// Whether any statement has such a node.
    pub fn has(&self, value: &Value) -> bool {
        let statements = self.body.iter().flat_map(Item::statements);
        statements.flat_map(|statement| &statement.nodes).any(|node| node.value == *value)
    }

    /// Why the kernel means something only inside the program that it was lifted from.
    pub fn tie_to_program(&self) -> Option<ProgramTie> {
        if self.has(&Value::Gather) {
            Some(ProgramTie::Gather)
        } else {
            self.has(&Value::Escape).then_some(ProgramTie::Escape)
        }
    }

    /// Replaces every variable.
    pub fn substitute(&mut self, value: &dyn Fn(usize) -> Index) {
        fn in_items(items: &mut [Item], value: &dyn Fn(usize) -> Index) {
            for item in items {
                match item {
                    Item::For(nest) => {
                        nest.range = nest.range.substitute(value);
                        in_items(&mut nest.body, value);
                    }
                    Item::If(cond, body) => {
                        *cond = cond.substitute(value);
                        in_items(body, value);
                    }
                    Item::Do(statement) => *statement = statement.substitute(value),
                }
            }
        }
        self.requires = self.requires.substitute(value);
        for array in &mut self.arrays {
            array.dims.iter_mut().for_each(|dim| *dim = dim.substitute(value));
            if let Storage::View { strides } = &mut array.storage {
                strides.iter_mut().for_each(|stride| *stride = stride.substitute(value));
            }
        }
        in_items(&mut self.body, value);
    }
}
