//! Writes the loops of one statement in its shape: full blocks, the edges around them, and packed panels.

use super::plan::{Leaf, Shape};
use crate::analysis::solver::without;
use crate::context::Context;
use crate::cost::Block;
use crate::machine::Machine;
use crate::tree::{Lanes, Node, Rows, Span, Work};
use outboard_ir::{Access, Array, Cond, Index, NodeId, Range, Statement, Storage, Value};
use outboard_poly::Bounds;
use outboard_reason::ScheduleReason;

type Written<T> = Result<T, ScheduleReason>;

fn span(constraints: &[Cond], var: usize) -> Written<Span> {
    let bounds = Bounds::of(constraints.to_vec(), var);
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

/// The leaf's code, and what its domain asks of the loops outside.
pub fn lower_leaf(
    context: &Context,
    machine: &Machine,
    Leaf { piece, shape, .. }: &Leaf,
    panels: &mut Vec<Array>,
) -> Written<(Vec<Node>, Vec<Cond>)> {
    let own = shape.vars();
    let (mut inside, mut outside) = (Vec::new(), piece.residue.clone());
    for constraint in &piece.constraints {
        match constraint {
            _ if !uses(constraint, &own) => outside.push(constraint.clone()),
            Cond::Zero(index) => inside.extend([index.clone().at_least(0), index.clone().at_most(0)]),
            _ => inside.push(constraint.clone()),
        }
    }
    let Block { rows, lanes, volatile, carried, accumulates, .. } = shape.block.clone();
    let work = Work { statement: piece.statement.clone(), time: piece.time.clone(), volatile, carried, accumulates };
    let mut writer = Writer { context, machine, shape, constraints: inside, work };
    let body = match (shape.inner, lanes, rows) {
        (None, None, _) => vec![Node::Block { work: writer.work, rows: None, lanes: None, inner: None }],
        (None, Some(lanes), _) => writer.sweeps(lanes)?,
        (Some(inner), None, None) => {
            let inner = Some(span(&writer.constraints, inner)?);
            vec![Node::Block { work: writer.work, rows: None, lanes: None, inner }]
        }
        (Some(inner), Some(lanes), Some(rows)) if shape.block.packs => {
            writer.packed_blocks(inner, rows, lanes, panels)?
        }
        (Some(inner), ..) => writer.blocks(inner)?,
    };
    Ok((vec![Node::If { cond: Cond::all(outside), body }], shadow(&piece.constraints, &own)))
}

struct Writer<'a> {
    context: &'a Context<'a>,
    machine: &'a Machine,
    shape: &'a Shape,
    /// Inequalities that use the shape's variables.
    constraints: Vec<Cond>,
    work: Work,
}

/// A loop that cuts the values of `var` into strips of `len`.
struct Strip {
    var: usize,
    len: i64,
    /// The loop's own variable, which is at the start of each strip in turn.
    starts: Span,
}

impl Strip {
    fn start(&self) -> Index {
        Index::var(self.starts.var)
    }

    fn offset(&self) -> Index {
        Index::var(self.var) - self.start()
    }

    fn constraints(&self) -> [Cond; 2] {
        [Index::var(self.var).at_least(self.start()), Index::var(self.var).at_most(self.start() + (self.len - 1))]
    }

    fn around(&self, body: Vec<Node>) -> Vec<Node> {
        vec![Node::Loop { span: self.starts.clone(), step: self.len, body }]
    }
}

/// The layout of a packed operand.
struct Panel<'a> {
    rows: &'a Strip,
    columns: &'a Strip,
    /// If several strips of columns are filled together, the wider strip that holds them.
    group: Option<&'a Strip>,
    /// The variable that does not change the operand, and so reuses it.
    reused_along: usize,
}

impl Writer<'_> {
    fn sweeps(&self, lanes: Lanes) -> Written<Vec<Node>> {
        let range = span(&self.constraints, lanes.var)?;
        let sweep = |rows| vec![Node::Sweep { work: self.work.clone(), rows, span: range.clone(), width: lanes.width }];
        let Some(rows) = self.shape.block.rows else { return Ok(sweep(None)) };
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

    /// Cuts `var` into strips of `len`. What is written afterwards is inside one of them.
    fn strip(&mut self, var: usize, len: i64) -> Written<Strip> {
        let others: Vec<usize> = self.shape.vars().into_iter().filter(|other| *other != var).collect();
        let range = span(&shadow(&self.constraints, &others), var)?;
        let strip = Strip { var, len, starts: Span { var: self.context.new_var(), ..range } };
        self.constraints.extend(strip.constraints());
        Ok(strip)
    }

    /// Blocks that read their operands where they are.
    fn blocks(&mut self, inner: usize) -> Written<Vec<Node>> {
        let steps = self.shape.streams.then(|| self.strip(inner, self.machine.costs.prefetch_streams)).transpose()?;
        let domain = self.constraints.clone();
        let rows = self.shape.block.rows.map(|rows| self.strip(rows.var, rows.count as i64)).transpose()?;
        let lanes = self.shape.block.lanes.map(|lanes| self.strip(lanes.var, lanes.iterations())).transpose()?;
        let sides: Vec<&Strip> = rows.iter().chain(&lanes).collect();
        let block = self.block(inner, &domain, &sides)?;
        Ok(steps.iter().chain(sides).rev().fold(block, |body, strip| strip.around(body)))
    }

    /// Blocks that read panels, as in a tuned matrix product. One strip of lanes stays in the first-level cache while
    /// the blocks of rows pass it, from the second.
    fn packed_blocks(&mut self, inner: usize, rows: Rows, lanes: Lanes, panels: &mut Vec<Array>) -> Written<Vec<Node>> {
        let sizes = self.machine.panels(lanes.count);
        let steps = self.strip(inner, sizes.steps)?;
        let row_group = self.strip(rows.var, sizes.row_blocks * rows.count as i64)?;
        let domain = self.constraints.clone();
        let lane_group = self.strip(lanes.var, sizes.lane_blocks * lanes.iterations())?;
        let lane_block = self.strip(lanes.var, lanes.iterations())?;
        let in_lane_block = self.constraints.clone();
        let row_block = self.strip(rows.var, rows.count as i64)?;

        let vectors = Panel { rows: &steps, columns: &lane_block, group: Some(&lane_group), reused_along: rows.var };
        let pack_vectors = self.pack(&vectors, &in_lane_block, panels)?;
        let scalars = Panel { rows: &row_group, columns: &steps, group: None, reused_along: lanes.var };
        let pack_scalars = self.pack(&scalars, &domain, panels)?;

        let blocks = lane_block.around(row_block.around(self.block(inner, &domain, &[&lane_block, &row_block])?));
        let groups = lane_group.around([pack_vectors, blocks].concat());
        Ok(steps.around(row_group.around([pack_scalars, groups].concat())))
    }

    /// The nodes that are worth a panel: the last ones that can be computed once for all its reuses.
    fn packable(&self, panel: &Panel) -> Vec<NodeId> {
        let statement = &self.work.statement;
        let mut pinned = statement.varies_with(panel.reused_along);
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
        let varies = [panel.rows, panel.columns].map(|strip| statement.varies_with(strip.var));
        let feeds = |id: &NodeId| {
            *id == statement.value
                || statement
                    .nodes
                    .iter()
                    .zip(&pinned)
                    .any(|(user, pinned)| *pinned && user.inputs().any(|input| input == *id))
        };
        // A scalar that is read along its row is as quick where it is.
        let is_in_order = |id: &NodeId| {
            let Value::Load(access) = &statement.nodes[*id].value else { return false };
            self.shape.inner == Some(panel.columns.var) && self.context.stride(access, panel.columns.var).abs() == 1
        };
        let candidates = (0..pinned.len()).filter(|id| !pinned[*id] && varies.iter().all(|varies| varies[*id]));
        candidates.filter(feeds).filter(|id| !is_in_order(id)).collect()
    }

    /// Moves operands into panels of this layout, and gives the code that fills them.
    fn pack(&mut self, panel: &Panel, domain: &[Cond], panels: &mut Vec<Array>) -> Written<Vec<Node>> {
        let Panel { rows, columns, group, .. } = *panel;
        let statement = self.work.statement.clone();
        let domain = without(domain, panel.reused_along);
        let mut code = Vec::new();
        for id in self.packable(panel) {
            let ty = statement.nodes[id].ty;
            let strip = group.map(|group| (columns.start() - group.start()).floor_div(columns.len));
            let subscripts = strip.into_iter().chain([rows.offset(), columns.offset()]).collect();
            let cell = Access { array: self.context.kernel.arrays.len() + panels.len(), subscripts };
            let padding = if self.shape.inner == Some(columns.var) { self.machine.row_padding() } else { 0 };
            let lens = group.map(|group| group.len / columns.len).into_iter().chain([rows.len, columns.len + padding]);
            panels.push(Array {
                name: format!("panel{}", panels.len()),
                ty,
                dims: lens.map(|len| Range { start: 0.into(), end: len.into() }).collect(),
                storage: Storage::Temp,
                writable: true,
            });
            let copy = Statement { value: id, target: Some(cell.clone()), when: None, ..statement.clone() }.pruned(&[]);
            let mut fill_row = vec![Node::Sweep {
                work: Work::independent(copy, self.work.time.clone()),
                rows: None,
                span: span(&domain, columns.var)?,
                width: self.shape.block.lanes.map_or(1, |lanes| lanes.width),
            }];
            let mut outside = without(&domain, columns.var);
            if group.is_some() {
                fill_row = columns.around(fill_row);
                outside = without(&outside, columns.starts.var);
            }
            let cond = Cond::all(outside.iter().filter(|cond| !uses(cond, &[rows.var])).cloned());
            code.push(Node::If { cond, body: vec![each(span(&outside, rows.var)?, fill_row)] });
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
        self.work.volatile = moved(&self.work.volatile);
        self.work.carried = moved(&self.work.carried);
        self.work.statement = pruned;
    }

    /// The steps in which the whole block is inside the domain run at full speed. Those before and after are edges.
    fn block(&self, inner: usize, domain: &[Cond], sides: &[&Strip]) -> Written<Vec<Node>> {
        let at_corner = |cond: &Cond, worst: bool| {
            sides.iter().fold(cond.clone(), |cond, side| {
                let falls = matches!(&cond, Cond::NonNegative(index) if index.factor(side.var) < 0);
                cond.replace(side.var, &(side.start() + if falls == worst { side.len - 1 } else { 0 }))
            })
        };
        let [everywhere, somewhere] =
            [true, false].map(|worst| domain.iter().map(|cond| at_corner(cond, worst)).collect::<Vec<_>>());
        let (full, any) = (span(&everywhere, inner)?, span(&somewhere, inner)?);
        let [first, last, full_first, full_last, pass] = [(); 5].map(|()| self.context.new_var());
        let is_whole = everywhere.into_iter().filter(|cond| !uses(cond, &[inner]));
        let is_whole = Cond::all(is_whole.chain([Index::var(full_first).at_most(Index::var(full_last))]));
        // The edge is written once and run in two passes, before and after the whole blocks, which halves its code.
        let by_pass = |before: Index, after: Index| Index::choose(Index::var(pass).equals(0), before, after);
        let edge = Span {
            var: inner,
            first: by_pass(Index::var(first), Index::var(full_last) + 1),
            last: by_pass(Index::var(full_first) - 1, Index::var(last)),
        };
        let mut main: Vec<Node> = sides.iter().map(|side| Node::Let { var: side.var, value: side.start() }).collect();
        let steps = Span { var: inner, first: Index::var(full_first), last: Index::var(full_last) };
        main.push(Node::Block {
            work: self.work.clone(),
            rows: self.shape.block.rows,
            lanes: self.shape.block.lanes,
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
        let mut node = match self.shape.block.lanes {
            Some(lanes) => Node::Sweep { work, rows: None, span: span(&rest, lanes.var)?, width: lanes.width },
            None => Node::Block { work, rows: None, lanes: None, inner: None },
        };
        rest.retain(|cond| self.shape.block.lanes.is_none_or(|lanes| !uses(cond, &[lanes.var])));
        if let Some(Rows { var, .. }) = self.shape.block.rows {
            node = each(span(&rest, var)?, vec![node]);
        }
        Ok(vec![node])
    }
}
