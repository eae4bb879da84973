//! Gives each outer iteration its own copy of a running value, such as `x += step`, that its inner loops only read.
//! The recurrence can then run ahead, and leaves the iterations independent.

use outboard_ir::{Access, Array, Index, Item, Kernel, Node, Statement, Storage, Value};

pub fn expand(kernel: &mut Kernel) {
    let [Item::For(nest)] = &mut kernel.body[..] else { return };
    for array in 0..kernel.arrays.len() {
        let (cell, ty) = (Access { array, subscripts: Vec::new() }, kernel.arrays[array].ty);
        let stores = |statement: &Statement| statement.target.as_ref() == Some(&cell);
        let mut writers = (0..nest.body.len()).filter(|at| nest.body[*at].statements().into_iter().any(stores));
        let (Some(at), None) = (writers.next(), writers.next()) else { continue };
        let Item::Do(update) = &nest.body[at] else { continue };
        if update.loads().any(|load| *load != cell && kernel.arrays[load.array].writable) {
            continue;
        }
        // After the update, then before it.
        for part in [at + 1..nest.body.len(), 0..at] {
            let reads = |item: &Item| item.statements().iter().any(|own| own.loads().any(|load| *load == cell));
            if !nest.body[part.clone()].iter().any(|item| matches!(item, Item::For(_)) && reads(item)) {
                continue;
            }
            let copy = Access { array: kernel.arrays.len(), subscripts: vec![Index::var(kernel.sizes.len())] };
            let (name, dims) = (format!("t{}", copy.array), vec![nest.range.clone()]);
            kernel.arrays.push(Array { name, ty, dims, storage: Storage::Temp, writable: true });
            let readers = nest.body[part.clone()].iter_mut().flat_map(Item::statements_mut);
            readers
                .flat_map(Statement::accesses_mut)
                .filter(|access| **access == cell)
                .for_each(|access| *access = copy.clone());
            let nodes = vec![Node::leaf(ty, Value::Load(cell.clone()))];
            nest.body.insert(part.start, Item::Do(Statement { nodes, value: 0, target: Some(copy), when: None }));
        }
    }
}
