//! One statement in one short loop, as vectors in the loop's own order. Nothing is reordered, so nothing is scheduled.

use outboard_ir::{Index, Kernel, Range, Statement};
use outboard_schedule::{Lanes, Machine, Node, Schedule, Span, Work};

/// The vectors in one step. The entry's check for mirrored memory relies on no step being longer.
pub const VECTORS: usize = 4;
/// From this many vectors on, aligning the stores pays for the single elements at both ends. A judgement.
const LEAST_ALIGNED: i64 = 96;

/// Whole steps, and then one block for each bit of what is left. The loop must carry no dependence.
pub fn ladder(kernel: &Kernel, range: &Range, statement: &Statement, machine: &Machine) -> Schedule {
    let var = kernel.sizes.len();
    let width = machine.lanes_for(&statement.nodes);
    let work = Work::independent(statement.clone(), Vec::new());
    let len = range.end.clone() - range.start.clone();
    let block = |step: usize| {
        let lanes = Some(Lanes { var, width: width.min(step), count: step.div_ceil(width) }).filter(|_| step > 1);
        Node::Block { work: work.clone(), rows: None, lanes, inner: None }
    };
    let span = |last: Index| Span { var, first: range.start.clone(), last };
    let step = VECTORS * width;
    let mut blocks =
        vec![Node::Loop { span: span(range.end.clone() - step as i64), step: step as i64, body: vec![block(step)] }];
    for step in (0..step.ilog2()).rev().map(|bit| 1i64 << bit) {
        let left = len.clone().modulo(2 * step);
        let body = vec![Node::Let { var, value: range.end.clone() - left.clone() }, block(step as usize)];
        blocks.push(Node::If { cond: left.at_least(step), body });
    }
    let is_long = len.at_least(LEAST_ALIGNED * width as i64);
    let sweep = Node::Sweep { work: work.clone(), rows: None, span: span(range.end.clone() - 1), width };
    Schedule {
        body: vec![Node::If { cond: is_long.negated(), body: blocks }, Node::If { cond: is_long, body: vec![sweep] }],
        arrays: kernel.arrays.clone(),
        panels: Vec::new(),
        vars: var + 1,
        granule: 1,
        parallel: false,
        blocked: true,
    }
}
