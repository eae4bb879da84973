//! Joins the kernels of a chain of calls into one, which does them one after the other.

use outboard_contract::hook::Storage;
use outboard_ir::{Array, Function, Index, Kernel, Range, Value};

/// A kernel, and where each of its arrays lies.
#[derive(Clone)]
pub struct Composed {
    pub kernel: Kernel,
    pub storage: Vec<Storage>,
}

fn hull(a: &Range, b: &Range) -> Range {
    Range {
        start: Index::least([a.start.clone(), b.start.clone()]),
        end: Index::greatest([a.end.clone(), b.end.clone()]),
    }
}

/// The kernels are for images, and so have no sizes or scalars.
pub fn compose(instances: &[Composed]) -> Composed {
    let mut kernel = Kernel { name: "chain".into(), ..Kernel::default() };
    let mut storage: Vec<Storage> = Vec::new();
    for (number, instance) in instances.iter().enumerate() {
        let mut arrays = Vec::new();
        for (array, own) in instance.kernel.arrays.iter().zip(&instance.storage) {
            let at = storage.iter().position(|known| known == own && *own != Storage::Temp).unwrap_or_else(|| {
                let name = if let Storage::Buffer(buffer) = own {
                    format!("image{buffer}")
                } else {
                    format!("{}_{number}", array.name)
                };
                storage.push(*own);
                kernel.arrays.push(Array { name, ..array.clone() });
                storage.len() - 1
            });
            let known = &mut kernel.arrays[at];
            known.writable |= array.writable;
            known.dims = known.dims.iter().zip(&array.dims).map(|(a, b)| hull(a, b)).collect();
            arrays.push(at);
        }
        let declare = |own: &Function| {
            kernel.functions.extend((!kernel.functions.contains(own)).then(|| own.clone()));
            kernel.functions.iter().take_while(|known| *known != own).count()
        };
        let functions: Vec<usize> = instance.kernel.functions.iter().map(declare).collect();
        let mut body = instance.kernel.body.clone();
        for statement in body.iter_mut().flat_map(|item| item.statements_mut()) {
            statement.accesses_mut().for_each(|access| access.array = arrays[access.array]);
            for node in &mut statement.nodes {
                match &mut node.value {
                    Value::Lookup(table) => *table = arrays[*table],
                    Value::Call(function) => *function = functions[*function],
                    _ => {}
                }
            }
        }
        kernel.body.extend(body);
    }
    Composed { kernel, storage }
}
