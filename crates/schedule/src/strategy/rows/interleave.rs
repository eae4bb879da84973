//! Interleaves neighbouring sweeps over one range, so that the stores of light ones overlap the arithmetic of heavy ones.

use super::stages::Interval;
use crate::machine::Machine;
use crate::tree::{Lanes, Node, Span, Work};
use outboard_ir::{Access, Index};

struct Sweep<'a> {
    work: &'a Work,
    var: usize,
    range: Interval,
    width: usize,
}

fn as_sweep(node: &Node) -> Option<Sweep<'_>> {
    let Node::Sweep { work, rows: None, span, width } = node else { return None };
    let range = Interval { first: span.first.as_constant()?, last: span.last.as_constant()? };
    Some(Sweep { work, var: span.var, range, width: *width })
}

impl Sweep<'_> {
    /// Each access, and whether it writes.
    fn accesses(&self) -> impl Iterator<Item = (&Access, bool)> {
        let statement = &self.work.statement;
        statement.loads().map(|load| (load, false)).chain(statement.target.iter().map(|target| (target, true)))
    }

    /// Whether the two meet only in cells of the same column.
    fn is_in_step_with(&self, other: &Sweep) -> bool {
        let is_column = |sweep: &Sweep, access: &Access| access.subscripts.last() == Some(&Index::var(sweep.var));
        let pairs = self.accesses().flat_map(|a| other.accesses().map(move |b| (a, b)));
        let mut shared = pairs.filter(|((a, a_writes), (b, b_writes))| a.array == b.array && (*a_writes || *b_writes));
        self.range == other.range && shared.all(|((a, _), (b, _))| is_column(self, a) && is_column(other, b))
    }
}

/// One loop over `column`, in which the sweeps take turns.
fn in_turns(machine: &Machine, sweeps: &[Sweep], column: usize) -> Vec<Node> {
    let Interval { first, last } = sweeps[0].range;
    let widest = sweeps.iter().map(|sweep| sweep.width).max().unwrap_or(1);
    let narrowest = sweeps.iter().map(|sweep| sweep.width).min().unwrap_or(1);
    // With fewer vectors in a turn, each statement would wait for the one before. No sweep gets over twice as many.
    let vectors = machine.vectors_in_flight();
    let step = (vectors * widest).min(2 * vectors * narrowest).max(widest) as i64;
    let rest = first + (last + 1 - first) / step * step;
    let turn = sweeps.iter().flat_map(|sweep| {
        let lanes = Some(Lanes { var: sweep.var, width: sweep.width, count: step as usize / sweep.width });
        [
            Node::Let { var: sweep.var, value: Index::var(column) },
            Node::Block { work: sweep.work.clone(), rows: None, lanes, inner: None },
        ]
    });
    let whole = Node::Loop {
        span: Span { var: column, first: first.into(), last: (rest - 1).into() },
        step,
        body: turn.collect(),
    };
    let ends = sweeps.iter().filter(|_| rest <= last).map(|sweep| Node::Sweep {
        work: sweep.work.clone(),
        rows: None,
        span: Span { var: sweep.var, first: rest.into(), last: last.into() },
        width: sweep.width,
    });
    [whole].into_iter().chain(ends).collect()
}

/// `column` is a variable that the nodes do not use.
pub fn interleave(machine: &Machine, nodes: Vec<Node>, column: usize) -> Vec<Node> {
    let unwrap = |node: Node| match node {
        Node::If { cond, body } if cond.as_constant() == Some(true) => body,
        other => vec![other],
    };
    let (nodes, mut result) = (nodes.into_iter().flat_map(unwrap).collect::<Vec<_>>(), Vec::new());
    let mut rest = &nodes[..];
    while let Some(first) = rest.first() {
        let mut group: Vec<Sweep> = Vec::new();
        for sweep in rest.iter().map_while(as_sweep).take(machine.sweeps_side_by_side()) {
            if !group.iter().all(|earlier| earlier.is_in_step_with(&sweep)) {
                break;
            }
            group.push(sweep);
        }
        result.extend(if group.len() > 1 { in_turns(machine, &group, column) } else { vec![first.clone()] });
        rest = &rest[group.len().max(1)..];
    }
    result
}
