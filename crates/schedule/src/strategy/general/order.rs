//! Decides the order of loops.

use super::plan::{Plan, leaves};
use super::{shape, sums, tiles};
use crate::analysis::{Group, Row, band};
use crate::context::Context;
use crate::machine::Machine;
use outboard_reason::ScheduleReason;
use std::collections::HashMap;

type Planned = Result<Vec<Plan>, ScheduleReason>;

/// The loops of a group that all threads run. `repeats` says that a sequential loop is around it.
pub fn outer(context: &Context, machine: &Machine, group: Group, repeats: bool) -> Planned {
    let mut plans = Vec::new();
    for mut cycle in group.cycles() {
        let mut rows = band::find(&cycle);
        let mut carrying: Vec<bool> = rows.iter().map(|row| cycle.carries(row)).collect();
        // A band of one sequential loop has nothing to tile or to share, but the loops inside it may.
        if carrying == [true] {
            if cycle.pieces.iter().any(|piece| piece.free.len() > 1) {
                let var = context.new_var();
                let inside = cycle.bound(&rows[0], var).ok_or(ScheduleReason::NoOrderFound)?;
                plans.push(Plan::Loop { var, body: outer(context, machine, inside, true)? });
                continue;
            }
            rows.clear();
            carrying.clear();
        }
        for (at, piece) in cycle.pieces.iter_mut().enumerate() {
            piece.rows = rows.iter().map(|row| row[at].clone()).collect();
        }
        let instances: HashMap<usize, f64> =
            cycle.pieces.iter().map(|piece| (piece.id, piece.instances(context))).collect();
        let mut body = inner(context, machine, cycle)?;
        for leaf in leaves(&mut body) {
            leaf.cycles = leaf.instance_cycles * instances[&leaf.piece.id];
        }
        plans.extend(tiles::tile(context, machine, body, &carrying, repeats));
    }
    Ok(plans)
}

/// The loops of a group that one thread runs.
pub fn inner(context: &Context, machine: &Machine, group: Group) -> Planned {
    let mut plans = Vec::new();
    for cycle in group.cycles() {
        if let Some(leaf) = shape::leaf(context, machine, &cycle) {
            plans.push(leaf);
            continue;
        }
        let var = context.new_var();
        let sequential = sequential_loop(&cycle, var).ok_or(ScheduleReason::NoOrderFound)?;
        let mut body = inner(context, machine, sequential)?;
        // Many short sums, each of which needs the one before, can often advance side by side.
        if leaves(&mut body).iter().any(|leaf| leaf.shape.block.lanes.is_none() && leaf.shape.block.accumulates)
            && let Some(Ok(mut other)) = sums::term_by_term(&cycle, var).map(|group| inner(context, machine, group))
            && dearest(&mut other, &cycle) < dearest(&mut body, &cycle)
        {
            body = other;
        }
        plans.push(Plan::Loop { var, body });
    }
    Ok(plans)
}

/// The cycles per instance of the dearest of the deepest pieces.
fn dearest(plans: &mut [Plan], group: &Group) -> f64 {
    let (all, depth) = (leaves(plans), |id: usize| group.piece(id).free.len());
    let deepest = all.iter().map(|leaf| depth(leaf.piece.id)).max();
    let candidates = all.iter().filter(|leaf| Some(depth(leaf.piece.id)) == deepest);
    candidates.map(|leaf| leaf.instance_cycles).fold(0.0, f64::max)
}

/// The cycle inside a loop that carries some of it, and if possible all. Loops that carry nothing are left for the
/// leaves. The first level of the kernel's own order that carries anything is always legal.
fn sequential_loop(cycle: &Group, var: usize) -> Option<Group> {
    let inside = |row: Row| cycle.carries(&row).then(|| cycle.bound(&row, var)).flatten();
    let is_broken = |group: &Group| group.clone().cycles().len() == group.pieces.len();
    let mut choices: Vec<Group> = cycle.band_rows().filter_map(inside).collect();
    if choices.len() < 2 && !choices.iter().any(is_broken) {
        choices.extend(band::find(cycle).into_iter().filter_map(inside));
    }
    let best = choices.iter().position(is_broken).unwrap_or(0);
    choices
        .into_iter()
        .nth(best)
        .or_else(|| cycle.bound(&band::shared_levels(cycle).find(|row| cycle.carries(row))?, var))
}
