//! Proves a kernel well typed and every access in bounds.

use crate::error::SafetyError;
use crate::flatten::flatten;
use outboard_ir::{Kernel, check_types};
use outboard_isl::{Failure, Set, within};
use std::collections::HashSet;
use std::time::Duration;

/// A safety limit against a hostile kernel, far above what real ones need.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Proves that the kernel touches nothing outside its arrays, so that it may run anywhere.
pub fn prove_safe(kernel: &Kernel) -> Result<(), SafetyError> {
    match kernel.tie_to_program() {
        Some(tie) => Err(SafetyError::TiedToProgram(tie)),
        None => prove_in_bounds(kernel),
    }
}

/// The same for a lifted kernel, whose gathers and escapes are left to the lifter's proof.
pub fn prove_in_bounds(kernel: &Kernel) -> Result<(), SafetyError> {
    check_types(kernel)?;
    within(TIME_LIMIT, || check_subscripts(kernel)).map_err(|failure| match failure {
        Failure::OutOfTime => SafetyError::TimedOut { seconds: TIME_LIMIT.as_secs() },
        Failure::Fault(fault) => SafetyError::Solver(fault),
    })?
}

fn check_subscripts(kernel: &Kernel) -> Result<(), SafetyError> {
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
                    let values = domain.and(&side.negated()).sample().unwrap_or_default();
                    return Err(SafetyError::OutOfBounds {
                        array: array.name.clone(),
                        subscript: subscript.show(&placed.names),
                        point: placed.names.iter().cloned().zip(values).collect(),
                    });
                }
            }
        }
    }
    Ok(())
}
