//! Decides how each value that one iteration passes to the next gets from chunk to chunk.
//!
//! From the cheapest on: it is stepped by a constant, its uses are put off until the commit, a scout runs ahead for
//! it, or the chunk waits for its turn before it reads it.

use super::blocks::BlockId;
use super::body::Body;
use super::cells::{Access, Location};
use super::deferral::{Deferral, NeedsAfter, Sources};
use super::scout::Scout;
use crate::graph::{NodeId, ROOT};
use crate::span::{Bytes, Span};
use std::collections::BTreeSet;

/// The most of an iteration's instructions that may run in order, in percent, for each way. All are judgements.
const MAX_SCOUT_SHARE: u64 = 30;
const MAX_DEFERRED_SHARE: u64 = 35;
const MAX_SHARE_AFTER_GATE: u64 = 50;
/// A value that has stepped evenly and may not always is scouted if that adds so little, and the graph is not large.
const MAX_PRECAUTION_SHARE: u64 = 2;
const MAX_DOUBTED_NODES: usize = 12_000;
/// Each costs some passes over the graph. Any others wait for their turn.
const MAX_ANALYSED_LOADS: usize = 24;

/// Where a carried value is kept. Unlike its span, that is the same in each plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Register(Span),
    Memory(Location),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guess {
    /// Each iteration adds this, which may be zero.
    Stepped(u64),
    Scouted,
}

impl Guess {
    /// For a value of `len` bytes. Any one iteration has a step, even of a random number, so that counts only if it is small.
    pub fn is_likely_step(step: u64, len: u32, iterations: u64) -> bool {
        const SMALL: u64 = 1 << 20;
        let shift = 64 - 8 * len;
        iterations > 1 || ((step << shift) as i64 >> shift).unsigned_abs() < SMALL
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Carried {
    /// Of up to eight bytes.
    pub span: Span,
    pub home: Home,
    pub guess: Guess,
}

/// What observations and failed chunks have shown, other than about one instruction.
#[derive(Default)]
pub struct Lessons {
    /// Memory at a fixed address that must not be a cell.
    pub escaped: Vec<Location>,
    /// Values that do not step evenly.
    pub irregular: Vec<Home>,
    /// A bit for each x87 register that an iteration has changed, from the top.
    pub changing_x87: u8,
    pub has_scout_failed: bool,
    pub has_witness_failed: bool,
    pub has_replay_misguessed: bool,
}

/// A value that goes from one instruction to another in a later iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependence {
    pub store: Option<NodeId>,
    pub load: Option<NodeId>,
}

pub enum Refusal {
    Serial(Dependence),
    /// With these as plain memory, a chunk could wait for them.
    Escape(Vec<Location>),
}

#[derive(Default)]
pub struct Carriage {
    pub carried: Vec<Carried>,
    pub scout: Option<Scout>,
    pub deferral: Option<Deferral>,
    /// The loads before which a chunk waits for its turn.
    pub gates: BTreeSet<NodeId>,
}

#[derive(Clone, Copy)]
enum Source {
    Bytes(Span, Home),
    X87(u8),
    Load(NodeId),
}

impl Sources {
    fn with(&self, source: Source) -> Sources {
        let mut all = self.clone();
        match source {
            Source::Bytes(span, _) => all.spans.push(span),
            Source::X87(registers) => all.x87 = registers,
            Source::Load(load) => all.accesses.push(load),
        }
        all
    }
}

/// The carried bytes, cut as the program reads them.
fn values(body: &Body, carried: &Bytes) -> Vec<(Span, Home)> {
    let mut left = carried.clone();
    let loaded = body.nodes().filter_map(|node| body.cells.cell_of(node)).filter(|span| span.len <= 8);
    let mut spans: Vec<Span> = loaded
        .filter(|span| {
            left.has_all(*span) && {
                left.remove(*span);
                true
            }
        })
        .collect();
    for run in left.spans() {
        spans.extend((0..run.len).step_by(8).map(|at| run.part(at..run.len.min(at + 8))));
    }
    spans
        .into_iter()
        .map(|span| (span, body.cells.location_of(span).map_or(Home::Register(span), Home::Memory)))
        .collect()
}

/// What each iteration has added, if that was always the same.
fn step_of(history: &[u64], len: u32) -> Option<u64> {
    let mut steps = history.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) & u64::MAX >> (64 - 8 * len));
    let first = steps.next().unwrap_or(0);
    (steps.all(|step| step == first) && Guess::is_likely_step(first, len, history.len().saturating_sub(1) as u64))
        .then_some(first)
}

impl Carriage {
    /// `history` gives a value as it was before the first observed iteration, and after each.
    pub fn new(
        body: &Body,
        needs: &NeedsAfter,
        carried: &Bytes,
        lessons: &Lessons,
        history: &dyn Fn(Home) -> Vec<u64>,
    ) -> Result<Carriage, Refusal> {
        let (mut carriage, mut sources) = (Carriage::default(), Vec::new());
        for (span, home) in values(body, carried) {
            match step_of(&history(home), span.len).filter(|_| !lessons.irregular.contains(&home)) {
                Some(step) => carriage.carried.push(Carried { span, home, guess: Guess::Stepped(step) }),
                None => sources.push(Source::Bytes(span, home)),
            }
        }
        sources.extend((lessons.changing_x87 != 0).then_some(Source::X87(lessons.changing_x87)));
        let is_steady = |own: &&Carried| own.guess == Guess::Stepped(0);
        let steady: Vec<Span> = carriage.carried.iter().filter(is_steady).map(|own| own.span).collect();
        let is_carrying = |node: &NodeId| {
            body.graph.nodes[*node].profile.carried_reads > 0
                && !matches!(body.cells.accesses[*node], Access::Cell(_) | Access::Transient(_))
        };
        let loads: Vec<NodeId> = body.nodes().filter(is_carrying).collect();
        let is_analysed = |load: &NodeId| loads.len() <= MAX_ANALYSED_LOADS && !body.decoded(*load).is_bulk();
        sources.extend(loads.iter().copied().filter(is_analysed).map(Source::Load));
        carriage.gates.extend(loads.iter().filter(|load| !is_analysed(load)));

        let share = |percent: u64| body.weight() * percent / 100;
        let waiting: Vec<NodeId> = body
            .nodes()
            .filter(|node| body.graph.nodes[*node].profile.must_wait && body.cells.accesses[*node] == Access::Checked)
            .collect();
        let defer = |sources: &Sources| {
            let mut all = sources.clone();
            all.accesses.extend(waiting.iter().filter(|_| !sources.accesses.is_empty()));
            Deferral::new(body, needs, &all, share(MAX_DEFERRED_SHARE))
        };
        let (mut deferred, mut scouted) = (Sources::default(), Sources::default());
        let mut try_scouting = |carriage: &mut Carriage, source: Source, most: u64| {
            let more = scouted.with(source);
            let may_scout = !lessons.has_scout_failed && more.x87 == 0;
            let Some(scout) = may_scout.then(|| Scout::new(body, &more.spans, &more.accesses, &steady, most)).flatten()
            else {
                return false;
            };
            if let Source::Bytes(span, home) = source {
                carriage.carried.retain(|own| own.span != span);
                carriage.carried.push(Carried { span, home, guess: Guess::Scouted });
            }
            (carriage.scout, scouted) = (Some(scout), more);
            true
        };
        let scouts_weight = |carriage: &Carriage| carriage.scout.as_ref().map_or(0, |scout| scout.weight);
        let is_late = |carriage: &Carriage, source: Source| {
            carriage.deferral.as_ref().is_some_and(|deferral| match source {
                Source::Bytes(span, _) => deferral.late().has_all(span),
                Source::X87(registers) => registers & !deferral.late_x87 == 0,
                Source::Load(_) => false,
            })
        };
        sources.retain(|source| {
            if is_late(&carriage, *source) {
                return false;
            }
            let more = deferred.with(*source);
            let Some(deferral) = defer(&more).filter(|deferral| !deferral.may_fail()) else { return true };
            // Much may depend on an index that an iterator keeps, and it depends on little.
            let added =
                deferral.weight - carriage.deferral.as_ref().map_or(0, |known| known.weight.min(deferral.weight));
            let most = scouts_weight(&carriage) + added / 2;
            if added <= share(MAX_PRECAUTION_SHARE) || !try_scouting(&mut carriage, *source, most) {
                (carriage.deferral, deferred) = (Some(deferral), more);
            }
            false
        });
        sources.retain(|source| !try_scouting(&mut carriage, *source, share(MAX_SCOUT_SHARE)));
        // Loads that go together, as those of a stream's buffer do, must all take the same way.
        let needs_gate =
            |source: &Source| matches!(source, Source::Load(_)) && defer(&Sources::default().with(*source)).is_none();
        let has_gate = !carriage.gates.is_empty() || sources.iter().any(needs_gate);
        let may_be_late =
            |source: &Source| !(lessons.has_replay_misguessed || has_gate && matches!(source, Source::Load(_)));
        sources.retain(|source| {
            let more = deferred.with(*source);
            let mut put_off = |carriage: &mut Carriage| {
                defer(&more).map(|deferral| (carriage.deferral, deferred) = (Some(deferral), more.clone())).is_some()
            };
            !may_be_late(source) || !is_late(&carriage, *source) && !put_off(&mut carriage)
        });

        let is_doubtful = |own: &Carried| {
            own.guess != Guess::Scouted && may_step_unevenly(body, own.span) && !lessons.has_scout_failed
        };
        let doubtful: Vec<Carried> = carriage.carried.iter().copied().filter(is_doubtful).collect();
        for own in doubtful.into_iter().take(MAX_DOUBTED_NODES / body.graph.nodes.len()) {
            let most = scouts_weight(&carriage) + share(MAX_PRECAUTION_SHARE);
            try_scouting(&mut carriage, Source::Bytes(own.span, own.home), most);
        }

        let mut escaping = Vec::new();
        for source in sources {
            match source {
                Source::Load(load) => _ = carriage.gates.insert(load),
                // Each chunk is held to the true registers, which may seldom change.
                Source::X87(_) => {}
                Source::Bytes(_, Home::Memory(location)) => escaping.push(location),
                Source::Bytes(span, home) if is_mostly_steady(&history(home)) => {
                    carriage.carried.push(Carried { span, home, guess: Guess::Stepped(0) })
                }
                Source::Bytes(span, _) => return Err(Refusal::Serial(dependence_through(body, span))),
            }
        }
        if !escaping.is_empty() {
            return Err(Refusal::Escape(escaping));
        }
        if let Some(deferral) = &carriage.deferral {
            carriage.carried.retain(|own| !deferral.late().has_all(own.span));
            carriage.gates.retain(|load| {
                deferral.steps.get(load).is_none_or(|step| step.memory == super::deferral::Memory::Logged)
            });
        }
        carriage.drop_early_gates(body)?;
        Ok(carriage)
    }

    /// The dependence that keeps most in order, if that is enough to matter.
    pub fn serial_part(&self, body: &Body) -> Option<Dependence> {
        let is_heavy = |weight: u64| 10 * weight > body.weight();
        let deferred = self
            .deferral
            .iter()
            .filter(|deferral| is_heavy(deferral.weight))
            .flat_map(|deferral| deferral.steps.keys());
        let scouted = self.scout.iter().filter(|scout| is_heavy(scout.weight)).flat_map(|scout| &scout.members);
        let load = self
            .gates
            .iter()
            .chain(deferred)
            .chain(scouted)
            .find(|node| body.graph.nodes[**node].profile.carried_reads > 0);
        load.map(|load| dependence_of(body, *load))
    }

    /// A gate that most of the iteration comes after would leave nothing to overlap. If its load seldom finds anything
    /// new, it is better to risk the conflict.
    fn drop_early_gates(&mut self, body: &Body) -> Result<(), Refusal> {
        let (iterations, most) = (body.count(0), body.weight() * MAX_SHARE_AFTER_GATE / 100);
        if weight_after(body, &self.gates) <= most {
            return Ok(());
        }
        for gate in self.gates.clone().into_iter().filter(|gate| weight_after(body, &BTreeSet::from([*gate])) > most) {
            let profile = &body.graph.nodes[gate].profile;
            if 4 * profile.carried_reads > iterations {
                return Err(Refusal::Serial(dependence_of(body, gate)));
            }
            self.gates.remove(&gate);
        }
        Ok(())
    }
}

/// Whether the loop's own function sets it on some paths only, as it does with counters that wrap.
fn may_step_unevenly(body: &Body, span: Span) -> bool {
    let mut writers = body
        .nodes()
        .filter(|node| body.graph.nodes[*node].call == ROOT && body.outputs(*node).any(|own| own.overlaps(span)));
    writers
        .any(|node| body.count(node) + 1 < body.count(0) || body.inputs(node).any(|input| input.overlaps(Span::FLAGS)))
}

fn is_mostly_steady(history: &[u64]) -> bool {
    4 * history.windows(2).filter(|pair| pair[0] != pair[1]).count() < history.len()
}

/// That of the blocks that can run from these instructions to the end of their iteration.
fn weight_after(body: &Body, gates: &BTreeSet<NodeId>) -> u64 {
    let mut pending: Vec<BlockId> =
        (0..body.blocks.len()).filter(|id| body.blocks[*id].nodes.iter().any(|node| gates.contains(node))).collect();
    let mut reached = BTreeSet::new();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(body.blocks[id].successors());
        }
    }
    reached.iter().flat_map(|id| &body.blocks[*id].nodes).map(|node| body.count(*node)).sum()
}

fn dependence_of(body: &Body, load: NodeId) -> Dependence {
    let feeds = |node: &NodeId| {
        body.decoded(*node).operand.is_none_or(|own| own.writes)
            && body.graph.nodes[*node].profile.meets(&body.graph.nodes[load].profile)
    };
    Dependence { store: body.nodes().filter(feeds).last(), load: Some(load) }
}

/// The instructions that most probably pass these bytes on.
pub fn dependence_through(body: &Body, span: Span) -> Dependence {
    let ran = || body.nodes().filter(|node| body.count(*node) > 0 && !body.is_saving(*node));
    Dependence {
        store: ran().filter(|node| body.lasting_outputs(*node).any(|own| own.overlaps(span))).last(),
        load: ran().find(|node| body.inputs(*node).any(|own| own.overlaps(span))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_iteration_does_not_make_a_random_number_a_counter() {
        let large = 0x1652_9a3c_77e1_0f32;
        assert_eq!([step_of(&[5, 5 + large], 8), step_of(&[0, large, 2 * large], 8)], [None, Some(large)]);
        assert_eq!([step_of(&[9, 1], 4), step_of(&[9], 4)], [Some(0xffff_fff8), Some(0)]);
    }
}
