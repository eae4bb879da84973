//! Gives a plan's loops their bounds, and its threads their barriers.
//!
//! A loop covers the hull of the statements in it, and each statement checks the rest of its own domain.

use super::leaf::lower_leaf;
use super::plan::{Plan, Sharing, Tile, leaves};
use crate::analysis::solver::{take_bounds, variables, without};
use crate::context::Context;
use crate::machine::Machine;
use crate::tree::{Node, Schedule, Span};
use outboard_ir::{Array, Cond, Index};
use outboard_reason::ScheduleReason;

/// Code, and for each statement in it the constraints that its domain puts on the loops outside.
#[derive(Default)]
struct Lowered {
    nodes: Vec<Node>,
    shadows: Vec<Vec<Cond>>,
    /// Whether the whole team must run it.
    shared: bool,
}

struct Lowering<'a> {
    context: &'a Context<'a>,
    machine: &'a Machine,
    panels: Vec<Array>,
    granule: u64,
    /// The variables of the loops around the current one.
    enclosing: Vec<usize>,
}

/// Blocks count only in a statement that has this share of the heaviest one's time, since in a lighter one they gain
/// too little to be worth a kernel. A judgement.
const NOTABLE_SHARE: f64 = 0.25;

pub fn lower(context: &Context, machine: &Machine, mut plans: Vec<Plan>) -> Result<Schedule, ScheduleReason> {
    let all = leaves(&mut plans);
    let heaviest = all.iter().map(|leaf| leaf.cycles).fold(0.0, f64::max);
    let mut notable = all.iter().filter(|leaf| leaf.cycles >= NOTABLE_SHARE * heaviest);
    let blocked = notable.any(|leaf| leaf.shape.block.lanes.is_some() || leaf.shape.block.rows.is_some());
    let mut lowering = Lowering::new(context, machine, Vec::new());
    let Lowered { nodes, shared, .. } = lowering.sequence(plans)?;
    Ok(Schedule {
        body: if shared { nodes } else { vec![Node::Alone(nodes)] },
        arrays: context.kernel.arrays.clone(),
        panels: lowering.panels,
        vars: context.new_var(),
        granule: lowering.granule,
        parallel: shared,
        blocked,
    })
}

/// The code of plans without tiles. Their panels are added to those given.
pub fn lower_alone(
    context: &Context,
    machine: &Machine,
    plans: Vec<Plan>,
    panels: &mut Vec<Array>,
) -> Result<Vec<Node>, ScheduleReason> {
    let mut lowering = Lowering::new(context, machine, std::mem::take(panels));
    let lowered = lowering.sequence(plans)?;
    *panels = lowering.panels;
    Ok(lowered.nodes)
}

/// Drops the checks that a loop's own bounds make needless.
fn assume(nodes: &mut [Node], known: &[Cond]) {
    for node in nodes {
        if let Node::If { cond, .. } = node {
            *cond = Cond::all(cond.clone().conjuncts().into_iter().filter(|part| !known.contains(part)));
        }
        if let Node::If { body, .. }
        | Node::Loop { body, .. }
        | Node::Share { body, .. }
        | Node::Alone(body)
        | Node::Task(body) = node
        {
            assume(body, known);
        }
    }
}

impl<'a> Lowering<'a> {
    fn new(context: &'a Context, machine: &'a Machine, panels: Vec<Array>) -> Self {
        Lowering { context, machine, panels, granule: 1, enclosing: (0..context.typical.len()).collect() }
    }

    fn sequence(&mut self, plans: Vec<Plan>) -> Result<Lowered, ScheduleReason> {
        let parts = plans.into_iter().map(|plan| self.plan(plan)).collect::<Result<Vec<_>, _>>()?;
        let mut all = Lowered { shared: parts.iter().any(|part| part.shared), ..Lowered::default() };
        for part in parts {
            all.shadows.extend(part.shadows);
            match &mut all.nodes[..] {
                _ if part.shared == all.shared => all.nodes.extend(part.nodes),
                [.., Node::Alone(nodes), Node::Barrier] => nodes.extend(part.nodes),
                _ => all.nodes.extend([Node::Alone(part.nodes), Node::Barrier]),
            }
        }
        Ok(all)
    }

    fn plan(&mut self, plan: Plan) -> Result<Lowered, ScheduleReason> {
        match plan {
            Plan::Leaf(leaf) => {
                let (mut nodes, shadow) = lower_leaf(self.context, self.machine, &leaf, &mut self.panels)?;
                assume(&mut nodes, &self.context.known.clone().conjuncts());
                Ok(Lowered { nodes, shadows: vec![shadow], shared: false })
            }
            Plan::Loop { var, body } => {
                self.enclosing.push(var);
                let mut inside = self.sequence(body)?;
                self.enclosing.pop();
                let bounds = take_bounds(&mut inside.shadows, var)?;
                assume(&mut inside.nodes, &bounds.constraints(var).conjuncts());
                let span = Span { var, first: bounds.first(), last: bounds.last() };
                Ok(Lowered { nodes: vec![Node::Loop { span, step: 1, body: inside.nodes }], ..inside })
            }
            Plan::Tiles { tiles, sharing, body } => self.tiles(&tiles, sharing, body),
        }
    }

    fn tiles(&mut self, tiles: &[Tile], sharing: Sharing, body: Vec<Plan>) -> Result<Lowered, ScheduleReason> {
        let Lowered { mut nodes, mut shadows, .. } = self.sequence(body)?;
        for (level, Tile { var, size, outermost, .. }) in tiles.iter().enumerate().rev() {
            // All tiles of a band lie on one grid, which starts where the band's domain does.
            let mut alone = shadows.clone();
            for shadow in &mut alone {
                let others = variables(&Cond::All(shadow.clone()))
                    .into_iter()
                    .filter(|other| other != var && !self.enclosing.contains(other));
                *shadow = others.fold(std::mem::take(shadow), |shadow, other| without(&shadow, other));
            }
            let origin = take_bounds(&mut alone, *var)?.first() + (size - 1);
            let bounds = take_bounds(&mut shadows, *var)?;
            let skipped = Index::greatest([(bounds.first() - origin.clone()).ceil_div(*size), 0.into()]);
            let span = Span { var: *var, first: origin + skipped * *size, last: bounds.last() };
            nodes = match (sharing, level) {
                (Sharing::Tasks(count), _) if level + 1 == count => vec![Node::Task(nodes)],
                (Sharing::Pipeline, 1) => {
                    [vec![Node::Wait(Some(Index::var(*var)))], nodes, vec![Node::Post(Some(Index::var(*var)))]].concat()
                }
                (Sharing::Pipeline, 0) => vec![Node::Task([nodes, vec![Node::Wait(None), Node::Post(None)]].concat())],
                _ => nodes,
            };
            let (step, body) = (*size, nodes);
            nodes = vec![if (sharing, level) == (Sharing::Static, 0) {
                Node::Share { span, step, body }
            } else {
                Node::Loop { span, step, body }
            }];
            if *outermost {
                let slabs = if (sharing, level) == (Sharing::Pipeline, 0) { self.machine.threads } else { 1 };
                self.granule = self.granule.max(*size as u64 * slabs as u64);
            }
        }
        let shared = sharing != Sharing::Alone;
        nodes.extend(shared.then_some(Node::Barrier));
        Ok(Lowered { nodes, shadows, shared })
    }
}
