//! What a block of registers costs: its loads and stores, its arithmetic, and the latency from one step to the next.

use crate::context::Context;
use crate::machine::{Costs, Machine, Timing};
use crate::tree::{Lanes, Rows};
use outboard_ir::{Access, Index, NodeId, Op, Statement, Value};
use std::collections::HashSet;

/// Rows by lanes of one statement, and which of its values stay in registers.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub rows: Option<Rows>,
    pub lanes: Option<Lanes>,
    /// These three are as in [`Work`](crate::Work).
    pub volatile: Vec<NodeId>,
    pub carried: Vec<NodeId>,
    pub accumulates: bool,
    /// Whether the carried value comes from an earlier statement in registers, and if it accumulates goes on to a later.
    pub stays_in_registers: bool,
    /// Whether operands that the rows share, and those that the lanes share, are copied to panels first.
    pub packs: bool,
}

/// The loops that run a block again and again, while what they do not change stays in registers.
pub struct Steps<'a> {
    /// The innermost is last. It is the block's own lanes in a sweep.
    pub vars: &'a [usize],
    pub count: f64,
    /// Whether each step needs the result of the one before.
    pub is_chain: bool,
}

/// For each node, whether one of `vars` can change it.
pub fn varies_with(statement: &Statement, vars: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let either = |all: Vec<bool>, var| all.iter().zip(statement.varies_with(var)).map(|(a, b)| *a || b).collect();
    vars.into_iter().fold(vec![false; statement.nodes.len()], either)
}

fn timing(costs: &Costs, statement: &Statement, id: NodeId, width: usize, by_lane: &[bool]) -> Timing {
    let node = &statement.nodes[id];
    let lanes = if by_lane[id] { width as f64 } else { 1.0 };
    let lane_by_lane = |one: Timing, more: f64| Timing { busy: one.busy * lanes + more, ..one };
    let plus = |one: Timing, more: f64| Timing { busy: one.busy + more, ..one };
    // A predicate that the lanes share becomes a branch.
    let is_masked = node.when.is_some_and(|when| by_lane[when] || node.when != statement.when);
    match node.value {
        // Compilers put calls behind a predicate for errors only, so just the test is paid for.
        Value::Call(_) if node.when.is_some() => Timing { busy: costs.mask, latency: costs.mask },
        Value::Call(_) => lane_by_lane(costs.call, costs.call_lane * (lanes - 1.0)),
        Value::Lookup(_) | Value::Gather => lane_by_lane(costs.lookup, 0.0),
        Value::Op(Op::Div | Op::Sqrt) if node.ty.is_float() => plus(costs.divide, costs.divide_lane * lanes),
        Value::Op(Op::Div | Op::Rem | Op::MulHigh | Op::MulHighUnsigned) => lane_by_lane(costs.integer_divide, 0.0),
        Value::Op(_) if node.ty.is_float() => plus(costs.float, if is_masked { costs.mask } else { 0.0 }),
        Value::Op(_) | Value::Index(_) | Value::Escape => costs.integer,
        Value::Constant(_) | Value::Scalar(_) | Value::Load(_) => Timing { busy: 0.0, latency: 0.0 },
    }
}

impl Block {
    fn row_count(&self) -> usize {
        self.rows.map_or(1, |rows| rows.count)
    }

    fn vectors(&self) -> usize {
        self.lanes.map_or(1, |lanes| lanes.count)
    }

    fn width(&self) -> usize {
        self.lanes.map_or(1, |lanes| lanes.width)
    }

    /// Of the statement, in one step.
    pub fn instances(&self) -> usize {
        self.row_count() * self.vectors() * self.width()
    }

    /// For all the steps.
    pub fn cycles(&self, context: &Context, machine: &Machine, statement: &Statement, steps: &Steps) -> f64 {
        let costs = &machine.costs;
        let by_lane = varies_with(statement, self.lanes.map(|lanes| lanes.var));
        let by_row = varies_with(statement, self.rows.map(|rows| rows.var));
        let by_step = varies_with(statement, steps.vars.iter().copied());
        let times = |at_each_step: bool| if at_each_step { steps.count } else { 1.0 };
        let (mut memory, mut compute) = (0.0, 0.0);
        let mut loaded = HashSet::new();
        // For each node that needs an earlier step's store, how long after that store it is ready.
        let mut ready: Vec<Option<f64>> = Vec::new();
        for (id, node) in statement.nodes.iter().enumerate() {
            let (carried, volatile) = (self.carried.contains(&id), self.volatile.contains(&id));
            let Timing { busy, latency } = timing(costs, statement, id, self.width(), &by_lane);
            ready.push(match (carried, volatile) {
                (true, _) => Some(0.0),
                (_, true) => Some(costs.forwarding),
                _ => node.inputs().filter_map(|input| ready[input]).reduce(f64::max).map(|last| last + latency),
            });
            let changes = by_step[id] || ready[id].is_some();
            let packed = self.packs && ready[id].is_none() && by_step[id] && by_lane[id] != by_row[id];
            let copies = if by_row[id] { self.row_count() } else { 1 } * if by_lane[id] { self.vectors() } else { 1 };
            compute += busy * copies as f64 * times(changes && !packed);
            if let Value::Load(access) = &node.value
                && !(carried && self.stays_in_registers)
            {
                // Rows that load the same cells, as in a stencil, load them once.
                let fresh = (0..self.row_count()).filter(|row| volatile || loaded.insert(self.in_row(access, *row)));
                let each = self.access_cycles(context, costs, access, steps, packed);
                memory += fresh.count() as f64 * each * times(changes && !carried);
            }
        }
        if let Some(target) = statement.target.as_ref().filter(|_| !(self.accumulates && self.stays_in_registers)) {
            // Only loads are cheap at a small stride.
            let scatters = self.lanes.is_some_and(|lanes| context.stride(target, lanes.var).abs() > 1);
            let by_lanes = if scatters { costs.lane_access * (self.width() * self.vectors()) as f64 } else { 0.0 };
            let each = self.access_cycles(context, costs, target, steps, false).max(by_lanes);
            memory += costs.store_factor * self.row_count() as f64 * each * times(!self.accumulates);
        }
        let chain = if steps.is_chain { ready[statement.value].unwrap_or(0.0).max(1.0) * steps.count } else { 0.0 };
        let work = memory.max(compute).max(chain) + costs.not_overlapped * memory.min(compute);
        let start = match steps.vars.last() {
            None => 0.0,
            // Its loops have constant bounds, and it has no edges and no carries to load.
            Some(_) if self.stays_in_registers => 0.0,
            Some(_) if self.is_sweep(steps) => costs.sweep_start,
            Some(_) => costs.block_start,
        };
        (start + work + costs.loop_step * steps.count) * self.slowdown_by_rows(context, costs, statement, steps)
    }

    fn is_sweep(&self, steps: &Steps) -> bool {
        self.lanes.is_some_and(|lanes| steps.vars.last() == Some(&lanes.var))
    }

    fn in_row(&self, access: &Access, row: usize) -> Access {
        self.rows.map_or(access.clone(), |rows| access.replace(rows.var, &(Index::var(rows.var) + row as i64)))
    }

    /// For one row, in one step.
    fn access_cycles(&self, context: &Context, costs: &Costs, access: &Access, steps: &Steps, packed: bool) -> f64 {
        let element = context.element_bytes(access);
        let (vectors, lanes) = (self.vectors() as f64, (self.width() * self.vectors()) as i64);
        let lane_stride = self.lanes.map_or(0, |lanes| context.byte_stride(access, lanes.var));
        let instructions = match lane_stride / element {
            0 => costs.scalar_load,
            stride if stride == 1 || packed => costs.vector_load * vectors,
            stride if stride <= costs.shuffled_stride => (costs.vector_load * stride as f64 + costs.shuffle) * vectors,
            _ => costs.lane_access * lanes as f64,
        };
        // The next step stays in the same line, or an outer loop soon comes back to it.
        let stays = steps.vars.last().is_none_or(|step| context.byte_stride(access, *step) < costs.line_bytes);
        let returns = steps.vars.iter().any(|step| (1..costs.line_bytes).contains(&context.byte_stride(access, *step)));
        if packed || stays || returns {
            return instructions;
        }
        let lines = ((lane_stride.min(costs.line_bytes) * lanes + costs.line_bytes - 1) / costs.line_bytes).max(1);
        let each = if lane_stride == element {
            costs.whole_line
        } else if self.rows.is_some_and(|rows| context.byte_stride(access, rows.var) == element) {
            costs.shared_line
        } else {
            costs.sparse_line
        };
        instructions + lines as f64 * each
    }

    /// How much longer the block takes because its rows are far apart in memory.
    fn slowdown_by_rows(&self, context: &Context, costs: &Costs, statement: &Statement, steps: &Steps) -> f64 {
        let Some(rows) = self.rows else { return 1.0 };
        let apart = |access: &Access| context.byte_stride(access, rows.var);
        match &statement.target {
            // Rows that lie whole pages apart compete for cache sets, and those many pages apart for the prefetchers.
            Some(target) if self.is_sweep(steps) => {
                let share_sets = apart(target) > 0 && apart(target) % costs.page_bytes == 0;
                let are_distant = apart(target) >= 2 * costs.prefetch_streams * costs.page_bytes;
                1.0 + costs.awkward_rows * f64::from(u8::from(share_sets) + u8::from(are_distant))
            }
            // No tile is around such a block to keep its operands in the cache, and no prefetcher crosses a page.
            _ if self.stays_in_registers && statement.loads().any(|load| apart(load) >= costs.page_bytes) => {
                1.0 + costs.untiled_rows
            }
            _ => 1.0,
        }
    }
}
