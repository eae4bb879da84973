//! A kernel gives the library's numbers, but not surely its NaNs or its flags. This finds what the agent must watch.

use outboard_contract::hook::Arithmetic;
use outboard_ir::{Access, Index, Item, Kernel, Loop, Node, Op, Statement, Storage, Type, Value};

fn statements(kernel: &Kernel) -> impl Iterator<Item = &Statement> {
    kernel.body.iter().flat_map(Item::statements)
}

pub fn has_nan_constant(kernel: &Kernel) -> bool {
    statements(kernel).flat_map(|statement| &statement.nodes).any(|node| match node.value {
        Value::Constant(bits) => node.ty.is_float() && bits & !node.ty.sign_bit() > node.ty.encode(f64::INFINITY),
        _ => false,
    })
}

pub fn arithmetic(kernel: &Kernel) -> Arithmetic {
    let mut arithmetic = Arithmetic { inputs: vec![false; kernel.arrays.len()], ..Arithmetic::default() };
    for statement in statements(kernel) {
        for node in &statement.nodes {
            match &node.value {
                Value::Load(Access { array, .. }) | Value::Lookup(array) => arithmetic.inputs[*array] = true,
                Value::Op(op) => {
                    let takes_floats = node.args.iter().any(|argument| statement.nodes[*argument].ty.is_float());
                    arithmetic.has_floats |= takes_floats || node.ty.is_float();
                    arithmetic.rounds |= *op == Op::RoundEven;
                }
                _ => {}
            }
        }
    }
    arithmetic
}

/// Compares every cell of the array with zero, which raises the invalid flag for a NaN.
fn comparisons(kernel: &Kernel, array: usize) -> Item {
    let (ty, dims) = (kernel.arrays[array].ty, &kernel.arrays[array].dims);
    let cell = Access { array, subscripts: (0..dims.len()).map(Index::var).collect() };
    let nodes = vec![
        Node::leaf(ty, Value::Load(cell)),
        Node::leaf(ty, Value::Constant(0)),
        Node { ty: Type::Bool, value: Value::Op(Op::Lt), args: vec![0, 1], when: None },
    ];
    let comparison = Item::Do(Statement { nodes, value: 2, target: None, when: None });
    dims.iter().zip(["y", "x"]).rev().fold(comparison, |inner, (range, name)| {
        Item::For(Loop { name: name.into(), range: range.clone(), body: vec![inner] })
    })
}

/// Makes a chain's kernel raise the invalid flag for a NaN in any image that the chain does not make itself. Such rows
/// are about to be read anyway. Every other NaN comes from an operation that raises the flag.
pub fn notice_nans(kernel: &mut Kernel, arithmetic: &mut Arithmetic) {
    let is_given = |array: &usize| {
        let declared = &kernel.arrays[*array];
        let loads = |statement: &Statement| statement.loads().any(|access| access.array == *array);
        let stores = |statement: &Statement| statement.target.as_ref().is_some_and(|target| target.array == *array);
        let first_use = statements(kernel).find(|statement| loads(statement) || stores(statement));
        declared.ty.is_float() && declared.storage != Storage::Temp && first_use.is_some_and(loads)
    };
    let given = (0..kernel.arrays.len()).filter(is_given).filter(|_| arithmetic.has_floats);
    let nests: Vec<Item> = given.map(|array| comparisons(kernel, array)).collect();
    kernel.body.splice(..0, nests);
    arithmetic.notices_nans = true;
}
