//! Converts or gathers each value once, into a dense temporary, where many iterations would do so again.

use super::image::{Image, is_pure};
use outboard_ir::{Access, Array, Item, Kernel, Node, NodeId, Op, Statement, Storage, Value};
use outboard_poly::{Placed, flatten};

/// A value is staged if it is read this often. A judgement: staging costs a store and a load for each value.
const LEAST_REUSE: f64 = 4.0;

/// Gives how many nests it has put in front.
pub fn stage(kernel: &mut Kernel, typical: &[i64]) -> usize {
    let (mut arrays, mut nests, mut changed) = (kernel.arrays.clone(), Vec::new(), Vec::new());
    for placed in flatten(kernel) {
        let mut statement = placed.statement.clone();
        // From the result backwards, so that the largest part is found first.
        for id in (0..statement.nodes.len()).rev() {
            let Some(image) = worth_staging(kernel, &Placed { statement: &statement, ..placed.clone() }, id, typical)
            else {
                continue;
            };
            let ty = statement.nodes[id].ty;
            let is_twin = |array: &usize| nests[array - kernel.arrays.len()] == image.nest(kernel, Some(*array));
            let array = (kernel.arrays.len()..arrays.len()).find(is_twin).unwrap_or(arrays.len());
            if array == arrays.len() {
                nests.push(image.nest(kernel, Some(array)));
                let (name, dims) = (format!("t{array}"), image.dims.clone());
                arrays.push(Array { name, ty, dims, storage: Storage::Temp, writable: true });
            }
            statement.nodes[id] = Node::leaf(ty, Value::Load(Access { array, subscripts: image.directions }));
        }
        changed.push(if statement == *placed.statement { statement } else { statement.pruned(&[]) });
    }
    kernel.body.iter_mut().flat_map(Item::statements_mut).zip(changed).for_each(|(old, new)| *old = new);
    let count = nests.len();
    kernel.body.splice(..0, nests);
    kernel.arrays = arrays;
    count
}

fn worth_staging(kernel: &Kernel, placed: &Placed, id: NodeId, typical: &[i64]) -> Option<Image> {
    let statement: &Statement = placed.statement;
    let (cone, live) = (statement.cone([id]), statement.cone([statement.value].into_iter().chain(statement.when)));
    let has = |value: Value| statement.nodes.iter().zip(&cone).any(|(node, inside)| *inside && node.value == value);
    // A gather must see whether the gathers before it have strayed, so they stay in one statement.
    let gathers =
        (0..cone.len()).filter(|own| live[*own] && !cone[*own] && statement.nodes[*own].value == Value::Gather);
    let is_candidate = live[id]
        && statement.nodes[id].ty != outboard_ir::Type::Bool
        && (has(Value::Gather) || has(Value::Op(Op::ToFloat)))
        && !statement.cone(gathers)[id]
        && statement.loads().zip(load_ids(statement)).all(|(load, own)| !cone[own] || load.array < kernel.arrays.len())
        && is_pure(kernel, statement, &cone);
    let image = is_candidate.then(|| Image::of(kernel, placed, id, typical))??;
    // Where whole loops repeat a conversion, the scheduler hoists or packs it. It does not see a window that slides.
    let slides = image.directions.iter().any(|direction| direction.terms().len() > 1);
    (image.reuse >= LEAST_REUSE && (slides || has(Value::Gather))).then_some(image)
}

fn load_ids(statement: &Statement) -> impl Iterator<Item = NodeId> {
    (0..statement.nodes.len()).filter(|id| matches!(statement.nodes[*id].value, Value::Load(_)))
}
