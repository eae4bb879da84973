//! Leaves a kernel's arithmetic to a function of the user's, and keeps its loops.

use outboard_ir::{Function, Kernel, Node, Storage, Value};
use outboard_reason::CatalogReason;

/// The ports of a user's module are named `a` to `z`.
const MAX_OPERANDS: usize = 26;

/// Each statement that stores a result calls `name` instead. The operands are the cells that it loads, in the order of
/// their arrays and subscripts, and then its scalars.
pub fn delegate(kernel: &Kernel, name: &str) -> Result<Kernel, CatalogReason> {
    let mut own = Kernel { functions: Vec::new(), ..kernel.clone() };
    for statement in own.body.iter_mut().flat_map(|item| item.statements_mut()) {
        let Some(array) = statement.target.as_ref().map(|target| &kernel.arrays[target.array]) else { continue };
        if array.storage == Storage::Temp {
            continue;
        }
        let rank = |node: &Node| match &node.value {
            Value::Load(load) => Some((0, load.array, load.subscripts.clone())),
            Value::Scalar(scalar) => Some((1, *scalar, Vec::new())),
            _ => None,
        };
        statement.nodes.retain(|node| rank(node).is_some());
        statement.nodes.sort_by_key(rank);
        statement.nodes.dedup();
        let function = Function {
            name: name.into(),
            params: statement.nodes.iter().map(|node| node.ty).collect(),
            result: array.ty,
        };
        let count = function.params.len();
        if !(1..=MAX_OPERANDS).contains(&count)
            || statement.when.is_some()
            || own.functions.iter().any(|known| *known != function)
        {
            return Err(CatalogReason::VerilogModuleDoesNotFit { max_operands: MAX_OPERANDS });
        }
        statement.nodes.push(Node { args: (0..count).collect(), ..Node::leaf(array.ty, Value::Call(0)) });
        statement.value = count;
        own.functions = vec![function];
    }
    Ok(own)
}
