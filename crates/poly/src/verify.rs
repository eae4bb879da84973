//! Proves a kernel well typed and every access in bounds.

use crate::flatten;
use outboard_ir::{Kernel, check_types};
use outboard_isl::{Failure, Set, within};
use std::collections::HashSet;
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub fn verify(kernel: &Kernel) -> Result<(), String> {
    kernel.tie_to_program().map_or_else(|| verify_lifted(kernel), |tie| Err(tie.into()))
}

/// The same, but gathers and escapes are left to the lifter's proof.
pub fn verify_lifted(kernel: &Kernel) -> Result<(), String> {
    check_types(kernel)?;
    within(TIME_LIMIT, || check_bounds(kernel)).map_err(|failure| match failure {
        Failure::OutOfTime => format!("proving the subscripts in bounds took over {} s", TIME_LIMIT.as_secs()),
        Failure::Other(why) => format!("the subscripts could not be proved in bounds: {why}"),
    })?
}

fn check_bounds(kernel: &Kernel) -> Result<(), String> {
    for placed in flatten(kernel) {
        let domain = Set::new(placed.names.len(), &placed.domain).and(&kernel.requires);
        let mut proved = HashSet::new();
        for access in placed.statement.loads().chain(&placed.statement.target) {
            let array = &kernel.arrays[access.array];
            for (dim, subscript) in array.dims.iter().zip(&access.subscripts) {
                let sides =
                    [subscript.clone().at_least(dim.start.clone()), subscript.clone().at_most(dim.end.clone() - 1)];
                let mut fresh = sides.into_iter().filter(|side| proved.insert(side.clone()));
                if let Some(side) = fresh.find(|side| !domain.implies(side)) {
                    let point = domain.and(&side.negated()).sample().unwrap_or_default();
                    let values: Vec<_> = placed.names.iter().zip(&point).map(|(n, v)| format!("{n} = {v}")).collect();
                    let (subscript, values) = (subscript.show(&placed.names), values.join(", "));
                    return Err(format!("subscript `{subscript}` leaves `{}` when {values}", array.name));
                }
            }
        }
    }
    Ok(())
}
