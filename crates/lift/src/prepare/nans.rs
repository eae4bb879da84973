//! Lets a kernel run whose sums and products do not all have the original's order of operands.
//!
//! A compiler writes `a + b` in a vector loop and `b + a` in its tail, and they differ only if both are NaNs. If the
//! data has none, the only NaN is the one that an invalid operation makes, and the two agree.

use outboard_contract::Work;
use outboard_ir::{Access, Index, Item, Kernel, Loop, Node, Op, Statement, Storage, Type, Value};

/// With fewer operations for each cell that is scanned, a kernel that keeps the tails apart does better. A judgement
/// of when the scan is small beside the kernel.
const LEAST_REUSE: u64 = 48;

/// Nests that escape at any NaN in the kernel's arrays. `None` if that would not be enough, or would cost too much.
pub fn nan_scan(kernel: &Kernel, typical: &[i64]) -> Option<Vec<Item>> {
    let statements: Vec<&Statement> = kernel.body.iter().flat_map(Item::statements).collect();
    let is_scanned = |array: &usize| {
        let is_loaded = statements.iter().flat_map(|own| own.loads()).any(|load| load.array == *array);
        is_loaded && kernel.arrays[*array].ty.is_float() && kernel.arrays[*array].storage != Storage::Temp
    };
    let scanned: Vec<usize> = (0..kernel.arrays.len()).filter(is_scanned).collect();
    let cells: u64 = scanned.iter().map(|array| kernel.arrays[*array].cells(typical) as u64).sum();
    let is_cheap = Work::of(kernel).estimate(&mut typical.to_vec()) >= cells.saturating_mul(LEAST_REUSE);
    (is_cheap && !adds_other_nans(kernel, &statements))
        .then(|| scanned.iter().map(|array| scan(kernel, *array)).collect())
}

/// Whether a sum or product may get a NaN that is not the default one, from scalars and arrays that have none.
fn adds_other_nans(kernel: &Kernel, statements: &[&Statement]) -> bool {
    let mut arrays = vec![false; kernel.arrays.len()];
    loop {
        let before = arrays.clone();
        for statement in statements {
            let other = other_nans(kernel, statement, &arrays);
            let is_ordered = |node: &Node| matches!(node.value, Value::Op(op) if op.commutes_but_for_nans(node.ty));
            if statement.nodes.iter().any(|node| is_ordered(node) && node.args.iter().any(|arg| other[*arg])) {
                return true;
            }
            if let Some(target) = &statement.target {
                arrays[target.array] |= other[statement.value];
            }
        }
        if arrays == before {
            return false;
        }
    }
}

/// For each node, whether it may be such a NaN. `arrays` says which arrays the kernel may have stored one in.
fn other_nans(kernel: &Kernel, statement: &Statement, arrays: &[bool]) -> Vec<bool> {
    let is_number = |id: usize| match &statement.nodes[id].value {
        Value::Load(access) => !kernel.arrays[access.array].writable,
        value => matches!(value, Value::Scalar(_)),
    };
    let mut other: Vec<bool> = Vec::new();
    for node in &statement.nodes {
        other.push(match &node.value {
            _ if !node.ty.is_float() => false,
            Value::Constant(bits) => node.ty.is_nan(*bits),
            Value::Scalar(_) => false,
            Value::Load(access) => arrays[access.array],
            Value::Op(Op::Neg | Op::Abs) => !is_number(node.args[0]),
            Value::Op(op) if *op != Op::Bitcast => node.args.iter().any(|arg| other[*arg]),
            _ => true,
        });
    }
    other
}

/// Compares bits, which raises no flag.
fn scan(kernel: &Kernel, array: usize) -> Item {
    let (float, dims) = (kernel.arrays[array].ty, &kernel.arrays[array].dims);
    let integer = if float == Type::F32 { Type::I32 } else { Type::I64 };
    let subscripts = (kernel.sizes.len()..).take(dims.len()).map(Index::var).collect();
    let node = |ty: Type, value: Value, args: &[usize]| Node { ty, value, args: args.to_vec(), when: None };
    let nodes = vec![
        Node::leaf(float, Value::Load(Access { array, subscripts })),
        node(float, Value::Op(Op::Abs), &[0]),
        node(integer, Value::Op(Op::Bitcast), &[1]),
        Node::leaf(integer, Value::Constant(float.infinity())),
        node(Type::Bool, Value::Op(Op::Lt), &[3, 2]),
        node(Type::Bool, Value::Escape, &[4]),
    ];
    let check = Item::Do(Statement { value: nodes.len() - 1, nodes, target: None, when: None });
    dims.iter().enumerate().rev().fold(check, |body, (level, range)| {
        Item::For(Loop { name: format!("y{level}"), range: range.clone(), body: vec![body] })
    })
}
