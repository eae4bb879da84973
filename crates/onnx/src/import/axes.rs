//! Axes as attributes name them, and the shape that two operands broadcast to.

use super::importer::Result;
use crate::error::NodeProblem;

/// Counts from the end if negative.
pub fn axis(axis: i64, rank: usize) -> Result<usize> {
    let from_start = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    from_start.filter(|axis| *axis < rank).ok_or(NodeProblem::AxisOutOfRange { axis, rank })
}

pub fn axes(list: &[i64], rank: usize) -> Result<Vec<usize>> {
    let axes = list.iter().take(rank + 1).map(|one| axis(*one, rank)).collect::<Result<Vec<_>>>()?;
    if (1..axes.len()).any(|at| axes[..at].contains(&axes[at])) { Err(NodeProblem::RepeatedAxis) } else { Ok(axes) }
}

pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let len = |shape: &[usize], back: usize| shape.len().checked_sub(back).map_or(1, |axis| shape[axis]);
    let joint = |back: usize| match (len(a, back), len(b, back)) {
        (1, len) | (len, 1) => Ok(len),
        (first, second) if first == second => Ok(first),
        _ => Err(NodeProblem::CannotBroadcast { first: a.into(), second: b.into() }),
    };
    (1..=a.len().max(b.len())).rev().map(joint).collect()
}
