//! Gives counters their natural origin.
//!
//! The proof counts every loop from zero, so a loop from `i` to `n` leaves `i + j` in its subscripts. That hides
//! from the scheduler that the cells do not depend on `i`.

use super::line::Line;
use super::matching::renamed;
use crate::symbolic::vars::{COUNTERS, DIMS};
use outboard_ir::Index;

fn counters_in_subscripts(lines: &[Line], var: usize, value: &Index) -> usize {
    let accesses = lines.iter().flat_map(|line| line.statement.loads().chain(&line.statement.target));
    let subscripts = accesses.flat_map(|access| &access.subscripts).map(|subscript| subscript.replace(var, value));
    subscripts.map(|subscript| (COUNTERS..DIMS).filter(|counter| subscript.uses(*counter)).count()).sum()
}

/// `lines` are the body of a loop `depth` deep.
pub fn reskew(lines: &mut [Line], depth: usize) {
    let var = COUNTERS + depth - 1;
    for outer in (COUNTERS..var).rev() {
        let choices = [0, 1, -1].map(|factor| Index::var(var) + Index::var(outer) * factor);
        let best = choices.iter().min_by_key(|value| counters_in_subscripts(lines, var, value));
        if let Some(value) = best.filter(|best| **best != choices[0]) {
            for line in &mut *lines {
                line.domain = line.domain.replace(var, value);
                line.statement = renamed(&line.statement, var, value);
            }
        }
    }
    for inner in
        lines.chunk_by_mut(|a, b| a.path.get(depth) == b.path.get(depth)).filter(|inner| inner[0].path.len() > depth)
    {
        reskew(inner, depth + 1);
    }
}
