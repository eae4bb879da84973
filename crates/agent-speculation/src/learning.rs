//! What to do differently in the next plan, after chunks have failed.

use crate::observation::{MAX_STRUCTURE_BYTES, is_of_fields};
use crate::runs::Run;
use crate::setback::Setback;
use outboard_translate::interface::{Class, Opening, SLACK_REACH, Stop, WindowUse};
use outboard_translate::{Graph, Guess, Lessons, NodeId, Plan, Precision, Profile};
use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};
use std::ops::Range;

/// Each costs a load an exit when it crosses it.
const MAX_FENCES: usize = 64;
const MAX_FENCES_EACH: u32 = 6;
/// Each costs a plan. After so many, all windows that could overrun are taken to.
const MAX_SINGLE_OVERRUNS: u32 = 3;

/// The setbacks since the latest plan.
#[derive(Default)]
pub struct Losses {
    /// The latest of each kind, how many there were, and what they have cost.
    kinds: Vec<(Setback, u64, u64)>,
    pub nanos: u64,
}

#[derive(Default)]
pub struct Knowledge {
    pub lessons: Lessons,
    /// Addresses of written memory, which no hull should span. In order.
    pub fences: Vec<u64>,
    fences_for: BTreeMap<NodeId, u32>,
    /// For the next observation.
    pub suspects: Vec<Run>,
    pub real_routines: Vec<NodeId>,
    pub has_real_allocator: bool,
    /// Whether any of the allocator's own code is in the graph.
    pub runs_allocator: bool,
    has_doubted_kernels: bool,
    overruns: u32,
    /// The instructions whose new paths have been observed since the latest plan.
    pub noted_paths: Vec<NodeId>,
}

/// How much must be done again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rework {
    None,
    Plan,
    Observe,
}

fn kind(setback: &Setback) -> (Discriminant<Setback>, Option<NodeId>) {
    let node = match *setback {
        Setback::Misplaced(node)
        | Setback::Unowned(node)
        | Setback::IdleKernel(node)
        | Setback::LastingBlock(node)
        | Setback::Overlap { load: node, .. }
        | Setback::OutOfOrder { late: node, .. } => Some(node),
        Setback::Stopped(Stop::Barrier(_, node) | Stop::Misguessed(node)) => Some(node),
        _ => None,
    };
    (discriminant(setback), node)
}

impl Losses {
    pub fn add(&mut self, setback: Setback, nanos: u64) {
        let is_alike = |known: &Setback| match (known, &setback) {
            (Setback::Mispredicted(_), _) | (Setback::Aliased(_), _) => *known == setback,
            _ => kind(known) == kind(&setback),
        };
        self.nanos += nanos;
        match self.kinds.iter_mut().find(|(known, ..)| is_alike(known)) {
            Some(known) => *known = (setback, known.1 + 1, known.2 + nanos),
            None => self.kinds.push((setback, 1, nanos)),
        }
    }

    pub fn worst(&self) -> Option<Setback> {
        self.kinds.iter().max_by_key(|(_, _, nanos)| *nanos).map(|(setback, ..)| *setback)
    }

    /// Those that are not small beside the worst.
    pub fn chief(&self) -> impl Iterator<Item = Setback> {
        let most = self.kinds.iter().map(|(_, _, nanos)| *nanos).max().unwrap_or(0);
        self.kinds.iter().filter(move |(_, _, nanos)| 8 * nanos >= most).map(|(setback, ..)| *setback)
    }
}

/// Whether the first or the last address of a hull is itself among the written bytes.
fn is_real(claim: &Run, written: &Run) -> bool {
    [claim.start, claim.end() - 1].iter().any(|end| written.touches(*end..end + 1))
}

fn with_member(plan: &Plan, node: NodeId) -> impl Iterator<Item = &WindowUse> {
    plan.windows.iter().filter(move |window| window.members.iter().any(|member| member.node == node))
}

fn change(graph: &mut Graph, window: &WindowUse, change: impl Fn(&mut Profile)) {
    window.members.iter().for_each(|member| change(&mut graph.nodes[member.node].profile));
}

fn is_in_slack(plan: &Plan, load: NodeId, claim: &Run, written: &Run) -> bool {
    with_member(plan, load).find(|window| window.has_slack).is_some_and(|window| match window.step() {
        0.. => written.start.saturating_add(SLACK_REACH) >= claim.end(),
        _ => written.end() <= claim.start.saturating_add(SLACK_REACH),
    })
}

impl Knowledge {
    /// A load that lies on both sides of written memory needs no new plan. Says whether this was such a case.
    pub fn try_fence(&mut self, setback: &Setback, plan: &Plan) -> bool {
        let Setback::Overlap { load, claim, written, .. } = setback else { return false };
        let is_between = !with_member(plan, *load).any(|window| window.is_lean)
            && claim.start < written.start
            && written.end() < claim.end()
            && !is_of_fields(written)
            && !is_in_slack(plan, *load, claim, written);
        let (used, Err(position)) =
            (self.fences_for.entry(*load).or_default(), self.fences.binary_search(&written.start))
        else {
            return false;
        };
        let is_added = is_between && *used < MAX_FENCES_EACH && self.fences.len() < MAX_FENCES;
        if is_added {
            *used += 1;
            self.fences.insert(position, written.start);
        }
        is_added
    }

    /// Keeps hulls from spanning the memory that an observation has seen written between a load's arrays.
    pub fn fence_off(&mut self, graph: &Graph) {
        let written = graph.written();
        let is_claimed = |own: &&Profile| own.in_shared && own.precision == Precision::Hull && own.hulls.len() > 1;
        let loads = graph.nodes.iter().filter(|node| node.decoded.operand.is_some_and(|own| !own.writes));
        for span in loads.map(|node| &node.profile).filter(is_claimed).filter_map(Profile::span) {
            for between in written.within(&span).take(MAX_FENCES_EACH as usize) {
                let position = self.fences.partition_point(|fence| *fence < between.start);
                if self.fences.len() < MAX_FENCES && !self.fences.get(position).is_some_and(|own| between.contains(own))
                {
                    self.fences.insert(position, between.start);
                }
            }
        }
    }

    pub fn learn(&mut self, setback: Setback, graph: &mut Graph, plan: &Plan) -> Rework {
        let lessons = &mut self.lessons;
        let is_kernel_site = |node: NodeId| plan.kernel_sites.iter().any(|site| site.node == node);
        let changes = |flag: &mut bool| if std::mem::replace(flag, true) { Rework::None } else { Rework::Plan };
        match setback {
            Setback::Stopped(Stop::NewPath(_)) => Rework::Observe,
            Setback::Stopped(Stop::Misguessed(_)) => changes(&mut lessons.has_replay_misguessed),
            Setback::IdleKernel(node) => changes(&mut graph.nodes[node].profile.has_idle_kernel),
            // A kernel's arrays are boxes, and may have more than the loop touches.
            Setback::Overlap { load, .. } | Setback::Misplaced(load)
                if is_kernel_site(load) && graph.nodes[load].profile.precision == Precision::Exact =>
            {
                changes(&mut graph.nodes[load].profile.has_idle_kernel)
            }
            Setback::Conflict(_) | Setback::Aliased(_) | Setback::Full
                if !plan.kernel_sites.is_empty() && std::mem::replace(&mut self.has_doubted_kernels, true) =>
            {
                plan.kernel_sites.iter().for_each(|site| graph.nodes[site.node].profile.has_idle_kernel = true);
                Rework::Plan
            }
            Setback::Unwritten => changes(&mut lessons.has_witness_failed),
            Setback::ScoutStopped => changes(&mut lessons.has_scout_failed),
            Setback::Mispredicted(home)
                if plan.carried.iter().any(|(own, _)| own.home == home && own.guess == Guess::Scouted) =>
            {
                changes(if plan.has_unseen_stores { &mut graph.shuns_detours } else { &mut lessons.has_scout_failed })
            }
            Setback::Mispredicted(home) if !lessons.irregular.contains(&home) => {
                lessons.irregular.push(home);
                Rework::Plan
            }
            Setback::Aliased(location) => {
                lessons.escaped.push(location);
                let users = plan.pointer_users.iter().filter(|(own, _)| *own == location);
                users.for_each(|(_, node)| graph.nodes[*node].profile.has_escaped = true);
                Rework::Observe
            }
            Setback::Overlap { load: node, .. }
            | Setback::Misplaced(node)
            | Setback::Unowned(node)
            | Setback::OutOfOrder { late: node, .. }
            | Setback::OutOfOrder { load: Some(node), .. }
                if with_member(plan, node).any(|window| window.is_lean) =>
            {
                with_member(plan, node)
                    .for_each(|window| change(graph, window, |profile| profile.needs_full_check = true));
                Rework::Plan
            }
            Setback::OutOfOrder { late, .. } if !graph.nodes[late].profile.is_of_fields => {
                graph.nodes.iter_mut().for_each(|node| node.profile.is_of_fields = true);
                Rework::Plan
            }
            Setback::Overran(node) => {
                self.overruns += 1;
                let node = node.filter(|_| self.overruns <= MAX_SINGLE_OVERRUNS);
                let is_meant = |window: &&WindowUse| {
                    window.opening != Opening::AtAccess
                        && !window.is_hull()
                        && node.is_none_or(|node| window.members[0].node == node)
                };
                for window in plan.windows.iter().filter(is_meant) {
                    change(graph, window, |profile| {
                        *if window.class == Class::Owned {
                            &mut profile.cannot_own
                        } else {
                            &mut profile.needs_own_check
                        } = true
                    });
                }
                Rework::Plan
            }
            Setback::Unowned(node) => {
                let mut rework = Rework::None;
                for window in with_member(plan, node) {
                    let has_spares = !window.spares.is_empty();
                    if window.class == Class::Owned && (has_spares || window.opening == Opening::ForTable) {
                        change(graph, window, |profile| profile.cannot_own = true);
                    } else if has_spares || graph.nodes[node].profile.is_restless {
                        continue;
                    }
                    change(graph, window, |profile| profile.is_restless = true);
                    rework = Rework::Plan;
                }
                rework
            }
            Setback::Overlap { load, claim, written, .. } if is_in_slack(plan, load, &claim, &written) => {
                with_member(plan, load)
                    .for_each(|window| change(graph, window, |profile| profile.needs_tight_hull = true));
                Rework::Plan
            }
            Setback::Misplaced(node) => {
                let generalise = |profile: &mut Profile| {
                    (profile.in_shared, profile.cannot_own, profile.precision) = (true, true, Precision::Exact);
                    (profile.needs_own_check, profile.cannot_wait, profile.is_misplaced) = (true, true, true);
                };
                with_member(plan, node).for_each(|window| change(graph, window, generalise));
                generalise(&mut graph.nodes[node].profile);
                Rework::Plan
            }
            Setback::Overlap { load, claim, written, is_own } => {
                let profile = &mut graph.nodes[load].profile;
                let may_be_field = profile.precision == Precision::Hull && !is_real(&claim, &written);
                profile.precision = if may_be_field { Precision::Stride } else { Precision::Exact };
                if may_be_field {
                    // Loads of the other fields would fail next.
                    let widen = |hull: &Range<u64>| {
                        hull.start.saturating_sub(MAX_STRUCTURE_BYTES)..hull.end.saturating_add(MAX_STRUCTURE_BYTES)
                    };
                    let near: Vec<Range<u64>> = profile.hulls.iter().map(widen).collect();
                    for node in graph
                        .nodes
                        .iter_mut()
                        .filter(|node| is_of_fields(&written) && near.iter().any(|bytes| node.profile.touches(bytes)))
                    {
                        node.profile.precision = node.profile.precision.max(Precision::Stride);
                    }
                }
                self.suspects.extend((!is_own && !may_be_field).then_some(written));
                if may_be_field { Rework::Plan } else { Rework::Observe }
            }
            Setback::OutOfOrder { late, bytes, load } => order_with(graph, late, &bytes, load),
            Setback::Conflict(bytes) => {
                graph.shuns_detours |= plan.scout.is_some();
                self.suspects.push(bytes);
                Rework::Observe
            }
            Setback::LastingBlock(node) => {
                self.real_routines.push(node);
                Rework::Observe
            }
            Setback::LeakedAddress => {
                self.has_real_allocator = true;
                Rework::Observe
            }
            _ => Rework::None,
        }
    }
}

/// Puts off the other accesses to memory that a late one uses. If that has been tried, the late one must stop being so.
fn order_with(graph: &mut Graph, late: NodeId, bytes: &Run, load: Option<NodeId>) -> Rework {
    if let Some(profile) =
        load.map(|load| &mut graph.nodes[load].profile).filter(|profile| profile.precision == Precision::Hull)
    {
        profile.precision = Precision::Stride;
        return Rework::Plan;
    }
    let late_profile = graph.nodes[late].profile.clone();
    let mut has_changed = false;
    for (id, node) in graph.nodes.iter_mut().enumerate() {
        let profile = &mut node.profile;
        let is_near = profile.touches(&bytes.hull()) || profile.meets(&late_profile);
        if Some(id) == load
            || load.is_none()
                && is_near
                && (profile.precision == Precision::Exact || node.decoded.operand.is_some_and(|own| own.writes))
        {
            has_changed |= !std::mem::replace(&mut profile.must_wait, true) && id != late;
        }
    }
    graph.nodes[late].profile.cannot_wait |= !has_changed;
    Rework::Plan
}
