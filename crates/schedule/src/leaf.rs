//! Writes the loops of one statement in its shape: full blocks, the edges around them, and packed panels.

use crate::piece::Piece;
use crate::plan::Context;
use crate::shape::{Shape, stride};
use crate::solver::without;
use crate::tree::{Lanes, Node, Rows, Span, Work};
use outboard_ir::{Access, Array, Cond, Index, NodeId, Range, Statement, Storage, Value};
use outboard_poly::Bounds;
use outboard_reason::ScheduleReason;

/// Blocks of rows that share one packed panel.
pub const PANEL_ROWS: i64 = 40;
/// Blocks of lanes that are packed together, so that each visit to a row of the matrix reads several cache lines.
pub const PANEL_STRIPS: i64 = 8;
/// How many rows of a matrix are read side by side. Hardware prefetchers follow few streams.
pub const STREAM_ROWS: i64 = 8;

/// Steps of the inner loop for which a panel of lanes fits the first-level cache.
pub fn panel_depth(context: &Context, shape: &Shape) -> i64 {
    let bytes = shape.lanes.map_or(1, |lanes| lanes.count) * context.target.vector_bytes;
    ((context.target.l1_bytes * 2 / 3 / bytes) as i64 / 8 * 8).clamp(32, 256)
}

type Written<T> = Result<T, ScheduleReason>;

fn span(constraints: &[Cond], var: usize) -> Written<Span> {
    let bounds = Bounds::solve(constraints.to_vec(), var).0;
    match constraints {
        _ if bounds.is_finite() => Ok(Span { var, first: bounds.first(), last: bounds.last() }),
        [only] if *only == Cond::FALSE => Ok(Span { var, first: 0.into(), last: (-1).into() }),
        _ => Err(ScheduleReason::LoopBoundsNotFound),
    }
}

fn uses(cond: &Cond, vars: &[usize]) -> bool {
    cond.any_var(&|var| vars.contains(&var))
}

fn shadow(constraints: &[Cond], vars: &[usize]) -> Vec<Cond> {
    vars.iter().fold(constraints.to_vec(), |constraints, var| without(&constraints, *var))
}

fn each(span: Span, body: Vec<Node>) -> Node {
    Node::Loop { span, step: 1, body }
}

fn within(var: usize, start: usize, len: i64) -> [Cond; 2] {
    [Index::var(var).at_least(Index::var(start)), Index::var(var).at_most(Index::var(start) + (len - 1))]
}

/// The leaf's code, and what its domain asks of the loops outside.
pub fn lower_leaf(
    context: &Context,
    piece: &Piece,
    shape: &Shape,
    panels: &mut Vec<Array>,
) -> Written<(Vec<Node>, Vec<Cond>)> {
    let own: Vec<usize> = [shape.rows.map(|rows| rows.var), shape.lanes.map(|lanes| lanes.var), shape.inner]
        .into_iter()
        .flatten()
        .collect();
    let (mut inside, mut outside) = (Vec::new(), piece.residue.clone());
    for constraint in &piece.constraints {
        match constraint {
            _ if !uses(constraint, &own) => outside.push(constraint.clone()),
            Cond::Zero(index) => inside.extend([index.clone().at_least(0), index.clone().at_most(0)]),
            _ => inside.push(constraint.clone()),
        }
    }
    let (volatile, carried) = (shape.volatile.clone(), shape.carried.clone());
    let work = Work {
        statement: piece.statement.clone(),
        time: piece.time.clone(),
        volatile,
        carried,
        accumulates: shape.accumulates,
    };
    let mut leaf = Leaf { context, shape, constraints: inside, work };
    let body = match (shape.inner, shape.lanes, shape.rows) {
        (None, None, _) => vec![Node::Block { work: leaf.work, rows: None, lanes: None, inner: None }],
        (None, Some(lanes), _) => leaf.sweeps(lanes)?,
        (Some(inner), None, None) => {
            vec![Node::Block { inner: Some(span(&leaf.constraints, inner)?), work: leaf.work, rows: None, lanes: None }]
        }
        (Some(inner), ..) => leaf.strips(inner, &own, panels)?,
    };
    Ok((vec![Node::If { cond: Cond::all(outside), body }], shadow(&piece.constraints, &own)))
}

struct Leaf<'a> {
    context: &'a Context<'a>,
    shape: &'a Shape,
    /// Inequalities that use the shape's variables.
    constraints: Vec<Cond>,
    work: Work,
}

/// A variable of the shape, the variable at which its block starts, and the block's length.
type Extent = (usize, usize, i64);

/// Strips of a panel's second dimension that are filled together.
struct Group {
    start: usize,
    strips: Span,
}

impl Leaf<'_> {
    fn sweeps(&self, lanes: Lanes) -> Written<Vec<Node>> {
        let range = span(&self.constraints, lanes.var)?;
        let sweep = |rows| vec![Node::Sweep { work: self.work.clone(), rows, span: range.clone(), width: lanes.width }];
        let Some(rows) = self.shape.rows else { return Ok(sweep(None)) };
        let (all, count) = (span(&self.constraints, rows.var)?, rows.count as i64);
        let (first, last) = (self.context.new_var(), self.context.new_var());
        let rest = Index::var(last) + 1 - (Index::var(last) + 1 - Index::var(first)).modulo(count);
        let rest = Span { var: rows.var, first: Index::greatest([rest, Index::var(first)]), last: Index::var(last) };
        Ok(vec![
            Node::Let { var: first, value: all.first },
            Node::Let { var: last, value: all.last },
            Node::Loop {
                span: Span { var: rows.var, first: Index::var(first), last: Index::var(last) - (count - 1) },
                step: count,
                body: sweep(Some(rows)),
            },
            each(rest, sweep(None)),
        ])
    }

    /// A loop that cuts `var` into strips of `len`.
    fn strip(&mut self, var: usize, len: i64, own: &[usize]) -> Written<(Span, i64)> {
        let others: Vec<usize> = own.iter().copied().filter(|other| *other != var).collect();
        let (range, start) = (span(&shadow(&self.constraints, &others), var)?, self.context.new_var());
        self.constraints.extend(within(var, start, len));
        Ok((Span { var: start, ..range }, len))
    }

    fn strips(&mut self, inner: usize, own: &[usize], panels: &mut Vec<Array>) -> Written<Vec<Node>> {
        let mut loops = Vec::new();
        let depth = if self.shape.packs { panel_depth(self.context, self.shape) } else { STREAM_ROWS };
        if self.shape.packs || self.shape.streams {
            loops.push(self.strip(inner, depth, own)?);
        }
        if let (Some(rows), true) = (self.shape.rows, self.shape.packs) {
            loops.push(self.strip(rows.var, PANEL_ROWS * rows.count as i64, own)?);
        }
        let domain = self.constraints.clone();
        let packed = self.shape.rows.zip(self.shape.lanes).filter(|_| self.shape.packs);
        if let Some((_, lanes)) = packed {
            loops.push(self.strip(lanes.var, PANEL_STRIPS * (lanes.width * lanes.count) as i64, own)?);
        }
        let in_group = self.constraints.clone();
        let mut extents: Vec<Extent> = Vec::new();
        let mut blocked: Vec<(usize, i64)> =
            self.shape.lanes.map(|lanes| (lanes.var, (lanes.width * lanes.count) as i64)).into_iter().collect();
        blocked.insert(
            if self.shape.packs { blocked.len() } else { 0 },
            self.shape.rows.map_or((0, 0), |rows| (rows.var, rows.count as i64)),
        );
        for (var, len) in blocked.into_iter().filter(|(_, len)| *len > 0) {
            loops.push(self.strip(var, len, own)?);
            extents.push((var, loops[loops.len() - 1].0.var, len));
        }
        let mut before = vec![Vec::new(); loops.len()];
        if let Some((rows, lanes)) = packed {
            let steps = (inner, loops[0].0.var, depth);
            let in_block = [&in_group[..], &within(lanes.var, extents[0].1, extents[0].2)].concat();
            let group = Group { start: loops[2].0.var, strips: loops[3].0.clone() };
            before[3] = self.pack([steps, extents[0]], Some(group), rows.var, &in_block, panels)?;
            before[2] = self.pack([(rows.var, loops[1].0.var, loops[1].1), steps], None, lanes.var, &domain, panels)?;
        }
        let mut body = self.block(inner, &domain, &extents)?;
        for ((span, step), packing) in loops.into_iter().zip(before).rev() {
            body = [packing, vec![Node::Loop { span, step, body }]].concat();
        }
        Ok(body)
    }

    /// Moves what does not vary with `shared` into panels over `dims`, and gives the code that fills them.
    fn pack(
        &mut self,
        dims: [Extent; 2],
        group: Option<Group>,
        shared: usize,
        domain: &[Cond],
        panels: &mut Vec<Array>,
    ) -> Written<Vec<Node>> {
        let statement = self.work.statement.clone();
        let mut pinned = statement.varies_with(shared);
        for (id, node) in statement.nodes.iter().enumerate() {
            let is_panel =
                matches!(&node.value, Value::Load(access) if access.array >= self.context.kernel.arrays.len());
            let is_truth = node.ty == outboard_ir::Type::Bool;
            pinned[id] |= self.work.volatile.contains(&id)
                || self.work.carried.contains(&id)
                || is_panel
                || is_truth
                || node.inputs().any(|input| pinned[input]);
        }
        let varies = dims.map(|dim| statement.varies_with(dim.0));
        let feeds = |id: &NodeId| {
            *id == statement.value
                || statement
                    .nodes
                    .iter()
                    .zip(&pinned)
                    .any(|(user, pinned)| *pinned && user.inputs().any(|input| input == *id))
        };
        // A scalar that is read along its row is as quick where it is.
        let is_in_order = |id: &NodeId| matches!(&statement.nodes[*id].value, Value::Load(access) if self.shape.inner == Some(dims[1].0) && stride(self.context, access, dims[1].0).abs() == 1);
        let packed = (0..pinned.len())
            .filter(|id| !pinned[*id] && varies[0][*id] && varies[1][*id])
            .filter(feeds)
            .filter(|id| !is_in_order(id));
        let (domain, mut code) = (without(domain, shared), Vec::new());
        for id in packed.collect::<Vec<_>>() {
            let ty = statement.nodes[id].ty;
            let strip =
                group.iter().map(|group| (Index::var(dims[1].1) - Index::var(group.start)).floor_div(dims[1].2));
            let subscripts = strip.chain(dims.map(|(var, start, _)| Index::var(var) - Index::var(start))).collect();
            let cell = Access { array: self.context.kernel.arrays.len() + panels.len(), subscripts };
            // Rows of scalars are padded, so that they do not all fall in the same cache sets.
            let lens = [dims[0].2, dims[1].2 + if self.shape.inner == Some(dims[1].0) { 16 } else { 0 }];
            let lens = group.iter().map(|_| PANEL_STRIPS).chain(lens);
            let sizes = lens.map(|len| Range { start: 0.into(), end: len.into() }).collect();
            panels.push(Array {
                name: format!("panel{}", panels.len()),
                ty,
                dims: sizes,
                storage: Storage::Temp,
                writable: true,
            });
            let copy = Statement { value: id, target: Some(cell.clone()), when: None, ..statement.clone() }.pruned(&[]);
            let work = Work {
                statement: copy,
                time: self.work.time.clone(),
                volatile: Vec::new(),
                carried: Vec::new(),
                accumulates: false,
            };
            let mut sweep = Node::Sweep {
                work,
                rows: None,
                span: span(&domain, dims[1].0)?,
                width: self.shape.lanes.map_or(1, |lanes| lanes.width),
            };
            let mut rows = without(&domain, dims[1].0);
            if let Some(Group { strips, .. }) = &group {
                sweep = Node::Loop { span: strips.clone(), step: dims[1].2, body: vec![sweep] };
                rows = without(&rows, strips.var);
            }
            let cond = Cond::all(rows.iter().filter(|cond| !uses(cond, &[dims[0].0])).cloned());
            code.push(Node::If { cond, body: vec![each(span(&rows, dims[0].0)?, vec![sweep])] });
            self.work.statement.nodes[id] = outboard_ir::Node::leaf(ty, Value::Load(cell));
        }
        self.drop_unused(&statement);
        Ok(code)
    }

    /// Drops the nodes that went into panels. Those that had no user before stay, for their flags.
    fn drop_unused(&mut self, before: &Statement) {
        let is_used = |id: &NodeId| before.nodes.iter().any(|node| node.inputs().any(|input| input == *id));
        let kept: Vec<NodeId> = (0..before.nodes.len()).filter(|id| !is_used(id)).collect();
        let pruned = self.work.statement.clone().pruned(&kept);
        let moved = |ids: &[NodeId]| {
            (0..pruned.nodes.len())
                .filter(|new| ids.iter().any(|old| before.nodes[*old] == pruned.nodes[*new]))
                .collect()
        };
        (self.work.volatile, self.work.carried) = (moved(&self.work.volatile), moved(&self.work.carried));
        self.work.statement = pruned;
    }

    /// The steps in which the whole block is inside the domain run at full speed. Those before and after are edges.
    fn block(&self, inner: usize, domain: &[Cond], extents: &[Extent]) -> Written<Vec<Node>> {
        let at_corner = |cond: &Cond, worst: bool| {
            extents.iter().fold(cond.clone(), |cond, (var, start, len)| {
                let falls = matches!(&cond, Cond::NonNegative(index) if index.factor(*var) < 0);
                cond.replace(*var, &(Index::var(*start) + if falls == worst { len - 1 } else { 0 }))
            })
        };
        let [everywhere, somewhere] =
            [true, false].map(|worst| domain.iter().map(|cond| at_corner(cond, worst)).collect::<Vec<_>>());
        let (full, any) = (span(&everywhere, inner)?, span(&somewhere, inner)?);
        let [first, last, full_first, full_last, pass] = [(); 5].map(|()| self.context.new_var());
        let is_whole = everywhere.into_iter().filter(|cond| !uses(cond, &[inner]));
        let is_whole = Cond::all(is_whole.chain([Index::var(full_first).at_most(Index::var(full_last))]));
        let by_pass = |before: Index, after: Index| Index::choose(Index::var(pass).equals(0), before, after);
        let edge = Span {
            var: inner,
            first: by_pass(Index::var(first), Index::var(full_last) + 1),
            last: by_pass(Index::var(full_first) - 1, Index::var(last)),
        };
        let mut main: Vec<Node> =
            extents.iter().map(|(var, start, _)| Node::Let { var: *var, value: Index::var(*start) }).collect();
        let steps = Span { var: inner, first: Index::var(full_first), last: Index::var(full_last) };
        main.push(Node::Block {
            work: self.work.clone(),
            rows: self.shape.rows,
            lanes: self.shape.lanes,
            inner: Some(steps),
        });
        let passes = vec![each(edge, self.edge()?), Node::If { cond: Index::var(pass).equals(0), body: main }];
        let whole_or_none = |var: usize, otherwise: Index| Index::choose(is_whole.clone(), Index::var(var), otherwise);
        let settled = self.context.new_var();
        Ok(vec![
            Node::Let { var: first, value: any.first },
            Node::Let { var: last, value: any.last },
            Node::Let { var: full_first, value: full.first },
            Node::Let { var: full_last, value: full.last },
            Node::Let { var: settled, value: whole_or_none(full_first, Index::var(last) + 1) },
            Node::Let { var: full_last, value: whole_or_none(full_last, Index::var(last)) },
            Node::Let { var: full_first, value: Index::var(settled) },
            each(Span { var: pass, first: 0.into(), last: 1.into() }, passes),
        ])
    }

    /// One step of the inner loop, for whatever part of the block is inside the domain.
    fn edge(&self) -> Written<Vec<Node>> {
        let volatile = [&self.work.volatile[..], &self.work.carried].concat();
        let work = Work { volatile, carried: Vec::new(), accumulates: false, ..self.work.clone() };
        let mut rest = self.constraints.clone();
        let mut node = match self.shape.lanes {
            Some(lanes) => Node::Sweep { work, rows: None, span: span(&rest, lanes.var)?, width: lanes.width },
            None => Node::Block { work, rows: None, lanes: None, inner: None },
        };
        rest.retain(|cond| self.shape.lanes.is_none_or(|lanes| !uses(cond, &[lanes.var])));
        if let Some(Rows { var, .. }) = self.shape.rows {
            node = each(span(&rest, var)?, vec![node]);
        }
        Ok(vec![node])
    }
}
