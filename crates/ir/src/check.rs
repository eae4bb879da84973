//! Checks types and references. Proving subscripts in bounds takes a solver, and is done in `outboard-poly`.

use crate::{Access, Array, Index, Item, Kernel, NodeId, Op, Statement, Storage, Type, Value};

type Checked = Result<(), String>;

fn require(holds: bool, problem: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(problem()) }
}

fn in_scope(index: &Index, vars: usize) -> Checked {
    require(!index.any_var(&|var| var >= vars), || "an index uses a loop counter outside its loop".into())
}

pub fn check_types(kernel: &Kernel) -> Checked {
    let sizes = kernel.sizes.len();
    require(!kernel.requires.any_var(&|var| var >= sizes), || "`require` may use sizes only".into())?;
    kernel.arrays.iter().try_for_each(|array| check_array(array, sizes))?;
    check_items(kernel, &kernel.body, sizes)
}

pub(crate) fn check_array(array: &Array, sizes: usize) -> Checked {
    let name = &array.name;
    require(array.ty != Type::Bool, || format!("`{name}` cannot hold bool"))?;
    array.dims.iter().flat_map(|dim| [&dim.start, &dim.end]).try_for_each(|index| in_scope(index, sizes))?;
    match &array.storage {
        Storage::View { strides } => {
            require(strides.len() == array.dims.len(), || format!("`{name}` needs one stride per dimension"))?;
            strides.iter().try_for_each(|stride| in_scope(stride, sizes))
        }
        Storage::Rows => require(array.dims.len() == 2, || format!("`{name}` has rows, so needs 2 dimensions")),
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
            require(!cond.any_var(&|var| var >= vars), || "a condition uses a counter outside its loop".into())?;
            check_items(kernel, body, vars)
        }
        Item::Do(statement) => check_statement(kernel, statement, vars),
    })
}

fn check_access(kernel: &Kernel, access: &Access, ty: Type, vars: usize) -> Checked {
    let array = kernel.arrays.get(access.array).ok_or("an access names no array")?;
    let (name, dims) = (&array.name, array.dims.len());
    require(dims == access.subscripts.len(), || format!("`{name}` takes {dims} subscripts"))?;
    require(array.ty == ty, || format!("`{name}` holds {}, not {}", array.ty.name(), ty.name()))?;
    access.subscripts.iter().try_for_each(|index| in_scope(index, vars))
}

pub(crate) fn check_statement(kernel: &Kernel, statement: &Statement, vars: usize) -> Checked {
    let nodes = &statement.nodes;
    (0..nodes.len()).try_for_each(|id| check_node(kernel, statement, id, vars))?;
    let value = nodes.get(statement.value).ok_or("a statement has no value")?;
    let is_bool = |id: NodeId| nodes.get(id).is_some_and(|node| node.ty == Type::Bool);
    require(statement.when.is_none_or(is_bool), || "`when` needs a bool".into())?;
    let Some(target) = &statement.target else { return Ok(()) };
    check_access(kernel, target, value.ty, vars)?;
    let array = &kernel.arrays[target.array];
    require(array.writable, || format!("`{}` is read-only: declare it `out`", array.name))
}

pub(crate) fn check_node(kernel: &Kernel, statement: &Statement, id: NodeId, vars: usize) -> Checked {
    let node = &statement.nodes[id];
    require(node.inputs().all(|input| input < id), || "a value is used before it is computed".into())?;
    let types: Vec<Type> = node.args.iter().map(|arg| statement.nodes[*arg].ty).collect();
    let listed = || types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
    if let Some(when) = node.when {
        require(statement.nodes[when].ty == Type::Bool, || "`when` needs a bool".into())?;
        require(matches!(node.value, Value::Op(_) | Value::Call(_) | Value::Gather), || {
            "only operations take `when`".into()
        })?;
    }
    match &node.value {
        Value::Constant(bits) => require(bits & !node.ty.mask() == 0, || "a constant exceeds its type".into()),
        Value::Scalar(scalar) => {
            require(kernel.scalars.get(*scalar).is_some_and(|s| s.ty == node.ty), || "no such scalar".into())
        }
        Value::Index(index) => require(node.ty == Type::I64, || "an index is i64".into()).and(in_scope(index, vars)),
        Value::Load(access) => check_access(kernel, access, node.ty, vars),
        Value::Lookup(table) => {
            let table = kernel.arrays.get(*table).ok_or("a look-up names no array")?;
            let name = &table.name;
            let plain = !table.writable && table.dims.len() == 1 && table.ty == node.ty;
            require(plain, || format!("a table must be read-only with one dimension, and `{name}` is not"))?;
            require(matches!(types[..], [ty] if ty.is_integer()), || "a look-up takes one integer".into())?;
            let reach = greatest_value(statement, node.args[0]);
            let (start, end) = (table.dims[0].start.as_constant(), table.dims[0].end.as_constant());
            let fits = start == Some(0) && end.is_some_and(|end| end > 0 && reach < end as u64);
            require(fits, || format!("the look-up may reach {reach}, outside `{name}`: limit it with `min_unsigned`"))
        }
        Value::Gather => require(types == [Type::I64] && node.ty != Type::Bool, || "`gather` takes one i64".into()),
        Value::Escape => require(types == [Type::Bool] && node.ty == Type::Bool, || "`escape` takes one bool".into()),
        Value::Op(op) => require(op.accepts(&types, node.ty), || {
            format!("`{}` does not take ({}) to {}", op.name(), listed(), node.ty.name())
        }),
        Value::Call(function) => {
            let function = kernel.functions.get(*function).ok_or("a call names no function")?;
            let fits = function.params == types && function.result == node.ty;
            require(fits, || format!("`{}` does not take ({})", function.name, listed()))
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
