//! Checks types and references. Proving subscripts in bounds takes a solver, and is done in `outboard-poly`.

use crate::{Access, Array, Index, Item, Kernel, NodeId, Op, Statement, Storage, Type, Value};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TypeError {
    #[error("an index uses a loop counter outside its loop")]
    IndexOutOfScope,
    #[error("a condition uses a counter outside its loop")]
    ConditionOutOfScope,
    #[error("`require` may use sizes only")]
    RequirementOutOfScope,
    #[error("`{array}` cannot hold bool")]
    BoolArray { array: String },
    #[error("`{array}` needs one stride per dimension")]
    StrideCount { array: String },
    #[error("`{array}` has rows, so needs 2 dimensions")]
    RowsDimensions { array: String },
    #[error("an access or a look-up names no array")]
    NoSuchArray,
    #[error("no such scalar")]
    NoSuchScalar,
    #[error("a call names no function")]
    NoSuchFunction,
    #[error("`{array}` takes {dims} subscripts")]
    SubscriptCount { array: String, dims: usize },
    #[error("`{array}` holds {}, not {}", .holds.name(), .found.name())]
    ElementType { array: String, holds: Type, found: Type },
    #[error("`{array}` is read-only: declare it `out`")]
    ReadOnly { array: String },
    #[error("a statement has no value")]
    NoValue,
    #[error("a value is used before it is computed")]
    UsedBeforeComputed,
    #[error("`when` needs a bool")]
    PredicateNotBool,
    #[error("only operations take `when`")]
    PredicateOnLeaf,
    #[error("a constant exceeds its type")]
    ConstantTooWide,
    #[error("an index is i64")]
    IndexType,
    #[error("a table must be read-only with one dimension, and `{array}` is not")]
    NotATable { array: String },
    #[error("a look-up takes one integer")]
    LookupOperands,
    #[error("the look-up may reach {reach}, outside `{array}`: limit it with `min_unsigned`")]
    LookupOutOfBounds { array: String, reach: u64 },
    #[error("`gather` takes one i64")]
    GatherOperands,
    #[error("`escape` takes one bool")]
    EscapeOperands,
    #[error("`{}` does not take ({}) to {}", .op.name(), listed(.operands), .result.name())]
    Operands { op: Op, operands: Vec<Type>, result: Type },
    #[error("`{function}` does not take ({})", listed(.operands))]
    CallOperands { function: String, operands: Vec<Type> },
}

fn listed(types: &[Type]) -> String {
    types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ")
}

type Checked = Result<(), TypeError>;

fn require(holds: bool, problem: impl FnOnce() -> TypeError) -> Checked {
    if holds { Ok(()) } else { Err(problem()) }
}

fn in_scope(index: &Index, vars: usize) -> Checked {
    require(!index.any_var(&|var| var >= vars), || TypeError::IndexOutOfScope)
}

pub fn check_types(kernel: &Kernel) -> Result<(), TypeError> {
    let sizes = kernel.sizes.len();
    require(!kernel.requires.any_var(&|var| var >= sizes), || TypeError::RequirementOutOfScope)?;
    kernel.arrays.iter().try_for_each(|array| check_array(array, sizes))?;
    check_items(kernel, &kernel.body, sizes)
}

pub(crate) fn check_array(array: &Array, sizes: usize) -> Checked {
    let name = || array.name.clone();
    require(array.ty != Type::Bool, || TypeError::BoolArray { array: name() })?;
    array.dims.iter().flat_map(|dim| [&dim.start, &dim.end]).try_for_each(|index| in_scope(index, sizes))?;
    match &array.storage {
        Storage::View { strides } => {
            require(strides.len() == array.dims.len(), || TypeError::StrideCount { array: name() })?;
            strides.iter().try_for_each(|stride| in_scope(stride, sizes))
        }
        Storage::Rows => require(array.dims.len() == 2, || TypeError::RowsDimensions { array: name() }),
        Storage::Temp => Ok(()),
    }
}

fn check_items(kernel: &Kernel, items: &[Item], vars: usize) -> Checked {
    items.iter().try_for_each(|item| match item {
        Item::For(nest) => {
            in_scope(&nest.range.start, vars)?;
            in_scope(&nest.range.end, vars)?;
            check_items(kernel, &nest.body, vars + 1)
        }
        Item::If(cond, body) => {
            require(!cond.any_var(&|var| var >= vars), || TypeError::ConditionOutOfScope)?;
            check_items(kernel, body, vars)
        }
        Item::Do(statement) => check_statement(kernel, statement, vars),
    })
}

fn check_access(kernel: &Kernel, access: &Access, ty: Type, vars: usize) -> Checked {
    let array = kernel.arrays.get(access.array).ok_or(TypeError::NoSuchArray)?;
    let (name, dims) = (|| array.name.clone(), array.dims.len());
    require(dims == access.subscripts.len(), || TypeError::SubscriptCount { array: name(), dims })?;
    require(array.ty == ty, || TypeError::ElementType { array: name(), holds: array.ty, found: ty })?;
    access.subscripts.iter().try_for_each(|index| in_scope(index, vars))
}

pub(crate) fn check_statement(kernel: &Kernel, statement: &Statement, vars: usize) -> Checked {
    let nodes = &statement.nodes;
    (0..nodes.len()).try_for_each(|id| check_node(kernel, statement, id, vars))?;
    let value = nodes.get(statement.value).ok_or(TypeError::NoValue)?;
    let is_bool = |id: NodeId| nodes.get(id).is_some_and(|node| node.ty == Type::Bool);
    require(statement.when.is_none_or(is_bool), || TypeError::PredicateNotBool)?;
    let Some(target) = &statement.target else { return Ok(()) };
    check_access(kernel, target, value.ty, vars)?;
    let array = &kernel.arrays[target.array];
    require(array.writable, || TypeError::ReadOnly { array: array.name.clone() })
}

pub(crate) fn check_node(kernel: &Kernel, statement: &Statement, id: NodeId, vars: usize) -> Checked {
    let node = &statement.nodes[id];
    require(node.inputs().all(|input| input < id), || TypeError::UsedBeforeComputed)?;
    let operands: Vec<Type> = node.args.iter().map(|arg| statement.nodes[*arg].ty).collect();
    if let Some(when) = node.when {
        require(statement.nodes[when].ty == Type::Bool, || TypeError::PredicateNotBool)?;
        require(matches!(node.value, Value::Op(_) | Value::Call(_) | Value::Gather), || TypeError::PredicateOnLeaf)?;
    }
    match &node.value {
        Value::Constant(bits) => require(bits & !node.ty.mask() == 0, || TypeError::ConstantTooWide),
        Value::Scalar(scalar) => {
            require(kernel.scalars.get(*scalar).is_some_and(|s| s.ty == node.ty), || TypeError::NoSuchScalar)
        }
        Value::Index(index) => require(node.ty == Type::I64, || TypeError::IndexType).and(in_scope(index, vars)),
        Value::Load(access) => check_access(kernel, access, node.ty, vars),
        Value::Lookup(table) => {
            let table = kernel.arrays.get(*table).ok_or(TypeError::NoSuchArray)?;
            let plain = !table.writable && table.dims.len() == 1 && table.ty == node.ty;
            require(plain, || TypeError::NotATable { array: table.name.clone() })?;
            require(matches!(operands[..], [ty] if ty.is_integer()), || TypeError::LookupOperands)?;
            let reach = greatest_value(statement, node.args[0]);
            let (start, end) = (table.dims[0].start.as_constant(), table.dims[0].end.as_constant());
            let fits = start == Some(0) && end.is_some_and(|end| end > 0 && reach < end as u64);
            require(fits, || TypeError::LookupOutOfBounds { array: table.name.clone(), reach })
        }
        Value::Gather => require(operands == [Type::I64] && node.ty != Type::Bool, || TypeError::GatherOperands),
        Value::Escape => require(operands == [Type::Bool] && node.ty == Type::Bool, || TypeError::EscapeOperands),
        Value::Op(op) => {
            require(op.accepts(&operands, node.ty), || TypeError::Operands { op: *op, operands, result: node.ty })
        }
        Value::Call(function) => {
            let function = kernel.functions.get(*function).ok_or(TypeError::NoSuchFunction)?;
            let fits = function.params == operands && function.result == node.ty;
            require(fits, || TypeError::CallOperands { function: function.name.clone(), operands })
        }
    }
}

/// An upper bound on a node, read as unsigned.
fn greatest_value(statement: &Statement, id: NodeId) -> u64 {
    let mut bounds: Vec<u64> = Vec::new();
    for node in &statement.nodes[..=id] {
        let arg = |at: usize| bounds[node.args[at]];
        bounds.push(match node.value {
            Value::Constant(bits) => bits,
            Value::Op(Op::ZeroExtend) => arg(0),
            Value::Op(Op::And | Op::MinUnsigned) => arg(0).min(arg(1)),
            Value::Op(Op::Select) => arg(1).max(arg(2)),
            Value::Op(Op::Shr) => match statement.nodes[node.args[1]].value {
                Value::Constant(count) => arg(0) >> (count % u64::from(node.ty.bits())),
                _ => arg(0),
            },
            _ => node.ty.mask(),
        });
    }
    bounds[id]
}
