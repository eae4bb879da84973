//! One statement in one short loop, as vectors in the loop's own order.

use crate::plan::{Context, Group};
use crate::tree::{Lanes, Node, Schedule, Span, Work};
use crate::{Target, within_limit};
use outboard_ir::{Index, Item, Kernel, Loop, Value};
use outboard_reason::ScheduleReason;

/// From this many vectors on, aligning the stores pays for the single elements at both ends.
const LEAST_ALIGNED: i64 = 96;

/// `None` for any other kernel, and if the loop carries a dependence.
pub fn schedule_in_order(kernel: &Kernel, target: &Target) -> Result<Option<Schedule>, ScheduleReason> {
    let [Item::For(Loop { range, body, .. })] = &kernel.body[..] else { return Ok(None) };
    let [Item::Do(statement)] = &body[..] else { return Ok(None) };
    let (var, sizes) = (kernel.sizes.len(), vec![0; kernel.sizes.len()]);
    if !within_limit(|| Ok(Group::of(&Context::new(kernel, &sizes, target))?.dependences.is_empty()))? {
        return Ok(None);
    }
    let data = statement.nodes.iter().filter(|node| !matches!(node.value, Value::Index(_)));
    let width = target.vector_bytes / data.map(|node| node.ty.bytes()).max().unwrap_or(8).max(2);
    let (statement, time, volatile, carried) = (statement.clone(), Vec::new(), Vec::new(), Vec::new());
    let work = Work { statement, time, volatile, carried, accumulates: false };
    let len = range.end.clone() - range.start.clone();
    let block = |step: usize| {
        let lanes = Some(Lanes { var, width: width.min(step), count: step.div_ceil(width) }).filter(|_| step > 1);
        Node::Block { work: work.clone(), rows: None, lanes, inner: None }
    };
    // Four vectors at a time, and then one block for each bit of what is left.
    let span = |last: Index| Span { var, first: range.start.clone(), last };
    let step = 4 * width;
    let mut blocks =
        vec![Node::Loop { span: span(range.end.clone() - step as i64), step: step as i64, body: vec![block(step)] }];
    for step in (0..step.ilog2()).rev().map(|bit| 1i64 << bit) {
        let left = len.clone().modulo(2 * step);
        let body = vec![Node::Let { var, value: range.end.clone() - left.clone() }, block(step as usize)];
        blocks.push(Node::If { cond: left.at_least(step), body });
    }
    let is_long = len.at_least(LEAST_ALIGNED * width as i64);
    let sweep = Node::Sweep { work: work.clone(), rows: None, span: span(range.end.clone() - 1), width };
    let body = vec![Node::If { cond: is_long.negated(), body: blocks }, Node::If { cond: is_long, body: vec![sweep] }];
    Ok(Some(Schedule { body, panels: Vec::new(), vars: var + 1, granule: 1, parallel: false, blocked: true }))
}
