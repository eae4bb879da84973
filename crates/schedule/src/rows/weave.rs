//! Interleaves neighbouring sweeps over one range, so that the stores of light ones overlap the arithmetic of heavy ones.

use super::COLUMN;
use crate::tree::{Lanes, Node, Span, Work};
use outboard_ir::{Access, Index};

/// Vectors of the widest sweep in each turn. With fewer, each statement would wait for the one before.
const VECTORS: usize = 4;
/// Hardware prefetchers follow only so many streams.
const MAX_SWEEPS: usize = 12;

struct Sweep<'a> {
    work: &'a Work,
    var: usize,
    range: (i64, i64),
    width: usize,
}

fn as_sweep(node: &Node) -> Option<Sweep<'_>> {
    let Node::Sweep { work, rows: None, span, width } = node else { return None };
    Some(Sweep { work, var: span.var, range: (span.first.as_constant()?, span.last.as_constant()?), width: *width })
}

impl Sweep<'_> {
    fn accesses(&self) -> impl Iterator<Item = (&Access, bool)> {
        let statement = &self.work.statement;
        statement.loads().map(|load| (load, false)).chain(statement.target.iter().map(|target| (target, true)))
    }

    /// Whether the two meet only in cells of the same column.
    fn is_in_step_with(&self, other: &Sweep) -> bool {
        let is_column = |sweep: &Sweep, access: &Access| access.subscripts.last() == Some(&Index::var(sweep.var));
        let pairs = self.accesses().flat_map(|a| other.accesses().map(move |b| (a, b)));
        let mut shared = pairs.filter(|(a, b)| a.0.array == b.0.array && (a.1 || b.1));
        self.range == other.range && shared.all(|(a, b)| is_column(self, a.0) && is_column(other, b.0))
    }
}

fn woven(sweeps: &[Sweep]) -> Vec<Node> {
    let ((first, last), widest) = (sweeps[0].range, sweeps.iter().map(|sweep| sweep.width).max().unwrap_or(1));
    let narrowest = sweeps.iter().map(|sweep| sweep.width).min().unwrap_or(1);
    let step = (VECTORS * widest).min(2 * VECTORS * narrowest).max(widest) as i64;
    let rest = first + (last + 1 - first) / step * step;
    let turn = sweeps.iter().flat_map(|sweep| {
        let lanes = Some(Lanes { var: sweep.var, width: sweep.width, count: step as usize / sweep.width });
        [
            Node::Let { var: sweep.var, value: Index::var(COLUMN) },
            Node::Block { work: sweep.work.clone(), rows: None, lanes, inner: None },
        ]
    });
    let whole = Node::Loop {
        span: Span { var: COLUMN, first: first.into(), last: (rest - 1).into() },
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

pub fn weave(nodes: Vec<Node>) -> Vec<Node> {
    let unwrap = |node: Node| match node {
        Node::If { cond, body } if cond.as_constant() == Some(true) => body,
        other => vec![other],
    };
    let (nodes, mut result) = (nodes.into_iter().flat_map(unwrap).collect::<Vec<_>>(), Vec::new());
    let mut rest = &nodes[..];
    while let Some(first) = rest.first() {
        let mut group: Vec<Sweep> = Vec::new();
        for sweep in rest.iter().map_while(as_sweep).take(MAX_SWEEPS) {
            if !group.iter().all(|earlier| earlier.is_in_step_with(&sweep)) {
                break;
            }
            group.push(sweep);
        }
        result.extend(if group.len() > 1 { woven(&group) } else { vec![first.clone()] });
        rest = &rest[group.len().max(1)..];
    }
    result
}
