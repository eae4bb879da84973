//! Finds the stores that other threads must not see early.

use outboard_contract::{Binding, Guard, Stores};
use outboard_ir::{Access, Index, Item, Kernel, Statement, Value};

/// `None` if the kernel may always store straight into the program's memory.
pub fn stores(kernel: &Kernel, guard: &Guard) -> Option<Stores> {
    let statements: Vec<&Statement> = kernel.body.iter().flat_map(Item::statements).collect();
    let (may_escape, possible_flags) = (kernel.has(&Value::Escape), possible_flags(kernel, guard, &statements));
    let has_flag_field = has_flag_field(guard, &statements);
    (may_escape || has_flag_field || !possible_flags.is_empty()).then_some(Stores {
        has_flag_field,
        may_escape,
        possible_flags,
    })
}

/// Whether a record's field gets a value that is no data, after another field has got data: `item[i].ready = 1`.
fn has_flag_field(guard: &Guard, statements: &[&Statement]) -> bool {
    let is_beside = |data: &Access, flag: &Access| {
        let mut distances =
            data.subscripts.iter().zip(&flag.subscripts).map(|(a, b)| (a.clone() - b.clone()).as_constant());
        data.array == flag.array && data != flag && distances.all(|distance| distance.is_some())
    };
    let is_record = |access: &Access| {
        let skips_cells = |index: &Index| index.terms().iter().any(|(_, factor)| factor.abs() > 1);
        matches!(guard.arrays[access.array], (_, Binding::Address(_)))
            && access.subscripts.last().is_some_and(skips_cells)
    };
    statements.iter().enumerate().filter(|(_, own)| own.loads().next().is_none()).any(|(at, own)| {
        let mut earlier = statements[..at].iter().filter_map(|earlier| earlier.target.as_ref());
        own.target.as_ref().is_some_and(|flag| is_record(flag) && earlier.any(|data| is_beside(data, flag)))
    })
}

/// Integers that are stored after other data, as in `ready[i] = 1`, and then those with one cell, as in `done = i`.
fn possible_flags(kernel: &Kernel, guard: &Guard, statements: &[&Statement]) -> Vec<usize> {
    let is_in_memory = |array: &usize| matches!(guard.arrays[*array], (_, Binding::Address(_)));
    let targets = statements.iter().filter_map(|own| Some(own.target.as_ref()?.array));
    let targets: Vec<usize> = targets.filter(is_in_memory).collect();
    let last_store = |array: usize| targets.iter().rposition(|target| *target == array);
    let is_one_cell = |array: usize| {
        kernel.arrays[array].dims.iter().all(|dim| (dim.end.clone() - dim.start.clone()).as_constant() == Some(1))
    };
    let may_be_flag = |array: &usize| {
        let follows_data = |last: usize| targets[..last].iter().any(|earlier| earlier != array);
        kernel.arrays[*array].ty.is_integer()
            && last_store(*array).is_some_and(|last| follows_data(last) || is_one_cell(*array))
    };
    let mut flags: Vec<usize> = (0..kernel.arrays.len()).filter(may_be_flag).collect();
    flags.sort_by_key(|array| (is_one_cell(*array), last_store(*array)));
    flags
}
