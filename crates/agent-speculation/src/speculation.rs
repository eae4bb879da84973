//! All that is known of one loop, and the round of observing, planning, launching and learning.

use crate::dispatch::Ending;
use crate::draft::{Draft, Drafted, Materials, Program};
use crate::history::History;
use crate::learning::{Knowledge, Losses, Rework};
use crate::mark::Mark;
use crate::observation::{self, Observed, Watcher};
use crate::pace::Pace;
use crate::seats;
use crate::setback::Setback;
use crate::source::{Jump, Source};
use crate::state::Thread;
use crate::translation::{Launched, Request, Translation, Unlaunched};
use crate::traps::lock;
use outboard_agent_process::mappings::Mappings;
use outboard_os::{Mapping, now};
use outboard_translate::interface::Stop;
use outboard_translate::{Aftermath, Barrier, Dependence, Graph, Guess, MAX_NODES, NodeId, Obstacle, Operation, Scope};
use std::ops::Range;

// The numbers in this file are judgements, of what each comment says.

/// An observation sees this many iterations if there is time, and lasts this long. Each later one lasts longer.
const OBSERVED_ITERATIONS: u64 = 3;
const OBSERVED_NANOS: u64 = 300_000;
const LONGEST_OBSERVED_NANOS: u64 = 3_000_000;
/// Observed code is about this much slower than the original.
const OBSERVED_SLOWDOWN: u64 = 4;
/// A new plan is made once setbacks have cost half of what the last did, and this many percent of the launches' time.
const BEARABLE_PERCENT: u64 = 3;
/// If new paths cost more than the first of these parts of the launches' time, there is little gain for a new plan to hold
/// up. It is then made once they have cost the second part of the last.
const CRIPPLING_ONE_IN: u64 = 8;
const CRIPPLED_PLANNING_ONE_IN: u64 = 16;
/// A new path is observed at once if an iteration of that takes no more than this part of making a plan.
const CHEAP_OBSERVATION_ONE_IN: u64 = 8;
/// Room for the code of the largest graph.
const CODE_BYTES: usize = 16 << 20;
/// A step may be found anew this often before the value counts as irregular.
const MAX_NEW_STEPS: u32 = 2;

/// Why a loop does not run in chunks, or not well. Instructions are given by their addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// With the instruction of the loop's own function that leads there.
    Barrier {
        barrier: Barrier,
        at: u64,
        within: u64,
    },
    Dependence {
        store: Option<u64>,
        load: Option<u64>,
    },
    /// The call ended after so many observed iterations.
    Ended {
        iterations: u64,
    },
    /// No iteration ended in the time that was allowed.
    LongIteration,
    /// That time went on finding code, which the next observation need not do again.
    UnseenCode,
    TooMuchMemory,
    TooMuchCode,
    SlowChecks,
    SharedMemory,
    Faults,
    NewPaths,
    LastingBlocks,
    FloatState,
    /// The system has refused something.
    Unavailable,
}

pub struct Speculation {
    scope: Scope,
    /// Set by tests.
    most_iterations: Option<u64>,
    /// The draft has it, and the history and the lessons, while there is one.
    program: Option<Program>,
    draft: Option<Draft>,
    knowledge: Knowledge,
    history: History,
    translation: Option<Translation>,
    losses: Losses,
    rework: Rework,
    pub plans: u32,
    observations: u32,
    observed_nanos_each: u64,
    planning_nanos: u64,
    /// Since the latest plan.
    launched_nanos: u64,
    new_steps: u32,
    fruitless_launches: u32,
}

impl Speculation {
    pub fn new(scope: Scope, most_iterations: Option<u64>) -> Speculation {
        let (knowledge, history, losses) = Default::default();
        Speculation {
            scope,
            most_iterations,
            program: None,
            draft: None,
            knowledge,
            history,
            translation: None,
            losses,
            rework: Rework::Observe,
            plans: 0,
            observations: 0,
            observed_nanos_each: 0,
            planning_nanos: 0,
            launched_nanos: 0,
            new_steps: 0,
            fruitless_launches: 0,
        }
    }

    /// Has the graph take in a path that the launch has just stopped at. The next plan then has all such paths at once.
    pub fn note_path(&mut self, thread: &Thread, jumps: &[Jump], ending: Ending) {
        let Ending::Failed(Setback::Stopped(Stop::NewPath(node)), 1) = ending else { return };
        let is_cheap = self.observed_nanos_each < self.planning_nanos / CHEAP_OBSERVATION_ONE_IN;
        if is_cheap && !self.needs_preparing() && !self.knowledge.noted_paths.contains(&node) {
            self.knowledge.noted_paths.push(node);
            let mut source = Source::new(jumps, self.knowledge.has_real_allocator);
            source.iter_mut().for_each(|source| _ = self.observe(thread, source, self.planning_nanos, 0));
        }
    }

    pub fn needs_preparing(&self) -> bool {
        self.rework != Rework::None
    }

    /// The code that the plan stands for.
    pub fn code(&self) -> Vec<Range<u64>> {
        self.program
            .iter()
            .flat_map(|program| program.graph.code())
            .map(|(start, bytes)| start..start + bytes.len() as u64)
            .collect()
    }

    /// Whether an iteration can come to the site in a deeper call of the loop's function, so that visits do not count
    /// iterations.
    pub fn is_reentrant(&self) -> bool {
        self.program.as_ref().is_some_and(|program| {
            program.graph.nodes[1..].iter().any(|node| node.decoded.address() == self.scope.site)
        })
    }

    /// For developers.
    pub fn describe(&self) -> String {
        let Some((program, Translation { plan, .. })) = self.program.as_ref().zip(self.translation.as_ref()) else {
            return String::new();
        };
        let carried: Vec<_> = plan.carried.iter().map(|(own, _)| (own.home, own.guess)).collect();
        let windows: Vec<_> = plan
            .windows
            .iter()
            .map(|own| (own.members[0].node, program.graph.address(own.members[0].node), own.class, own.timing))
            .collect();
        let replay = plan.replay.as_ref().map(|replay| (replay.stores, replay.late_x87, &replay.results));
        format!(
            "{} instructions, carried {carried:?}, scout {}, replay {replay:?}, windows {windows:x?}",
            program.graph.nodes.len(),
            plan.scout.is_some()
        )
    }

    pub fn mark(&self, thread: &Thread) -> Mark {
        Mark::new(self.translation.as_ref().map(|translation| &translation.plan), thread)
    }

    pub fn has_observed(&self) -> bool {
        self.program.is_some() || self.is_drafting()
    }

    pub fn is_drafting(&self) -> bool {
        self.draft.is_some()
    }

    /// For when the kernels inside the loop have changed.
    pub fn plan_again(&mut self) {
        self.rework = self.rework.max(Rework::Plan);
    }

    /// Observes the loop from the thread's state if need be, for up to `nanos`, and begins a plan. With `is_urgent`, that is
    /// ready at once.
    pub fn begin_plan(
        &mut self,
        thread: &Thread,
        jumps: &[Jump],
        kernel_sites: &[u64],
        nanos: u64,
        is_urgent: bool,
    ) -> Result<(), Hindrance> {
        let started = now();
        let mut source = Source::new(jumps, self.knowledge.has_real_allocator).ok_or(Hindrance::Unavailable)?;
        if self.rework == Rework::Observe {
            let wanted = (OBSERVED_NANOS << self.observations.min(4)).min(LONGEST_OBSERVED_NANOS);
            self.observe(thread, &mut source, nanos, wanted)?;
            self.observations += 1;
        }
        let code = Mapping::near(0, CODE_BYTES).ok_or(Hindrance::Unavailable)?;
        let mut program = self.program.take().ok_or(Hindrance::Unavailable)?;
        program.graph.add_detours(&mut source);
        for node in &mut program.graph.nodes[1..] {
            node.profile.has_kernel = kernel_sites.contains(&node.decoded.address()) && !node.profile.has_idle_kernel;
        }
        let (history, lessons) = (std::mem::take(&mut self.history), std::mem::take(&mut self.knowledge.lessons));
        self.planning_nanos = now() - started;
        self.draft = Some(Draft::new(Materials { program, history, lessons, code }, is_urgent));
        Ok(())
    }

    /// Takes up the plan that was begun, and says whether it was ready.
    pub fn finish_plan(&mut self, thread: &Thread) -> Result<bool, Hindrance> {
        let draft = self.draft.as_ref().filter(|draft| !draft.is_orphaned()).ok_or(Hindrance::Unavailable)?;
        let Some(Drafted { materials, plan, original, nanos }) = draft.take() else { return Ok(false) };
        let Materials { program, history, lessons, code } = materials;
        (self.draft, self.history, self.knowledge.lessons) = (None, history, lessons);
        let graph = &self.program.insert(program).graph;
        let plan = plan.map_err(|obstacle| match obstacle {
            Obstacle::Serial(dependence) => Hindrance::of_dependence(graph, dependence),
            Obstacle::Unwritable => Hindrance::TooMuchCode,
        })?;
        let (anchors, mappings) = (thread.anchors(), Mappings::read().ok_or(Hindrance::Unavailable)?);
        plan.cells
            .iter()
            .all(|cell| !mappings.is_shared(&cell.location.bytes(&anchors)))
            .then_some(())
            .ok_or(Hindrance::SharedMemory)?;
        let first_pace = Pace::new(self.observed_nanos_each / OBSERVED_SLOWDOWN, self.most_iterations);
        let pace = self.translation.take().map_or(first_pace, |old| old.pace.for_new_plan());
        self.translation = Some(Translation::new(plan, code, original, pace));
        (self.rework, self.losses, self.launched_nanos, self.new_steps, self.fruitless_launches) =
            (Rework::None, Losses::default(), 0, 0, 0);
        self.knowledge.noted_paths.clear();
        (self.plans, self.planning_nanos) = (self.plans + 1, self.planning_nanos + nanos);
        Ok(true)
    }

    /// For up to `nanos`, and for at least the `wanted` time if it can.
    fn observe(&mut self, thread: &Thread, source: &mut Source, nanos: u64, wanted: u64) -> Result<(), Hindrance> {
        let (deadline, is_first) = (now() + nanos, self.translation.is_none());
        let seats = seats::take(1).ok_or(Hindrance::Unavailable)?;
        let mut work = lock(&seats[0].work);
        work.chunk.prepared_for = (0, 0);
        let program = self.program.get_or_insert_with(|| {
            let mut graph = Graph::new(self.scope.clone(), source);
            Program { aftermath: Aftermath::new(&mut graph, source), graph, watcher: None }
        });
        let suspects = std::mem::take(&mut self.knowledge.suspects);
        let request = observation::Request {
            thread,
            iterations: if is_first { OBSERVED_ITERATIONS } else { 1 },
            nanos: wanted,
            deadline,
            suspects: &suspects,
        };
        let observed = loop {
            program.use_real_routines(&mut self.knowledge, source);
            program.watcher = program.watcher.take().or_else(|| Watcher::new(&mut program.graph, source));
            let watcher = program.watcher.as_mut().ok_or(Hindrance::Unavailable)?;
            let observed = watcher
                .observe(&mut program.graph, source, &mut work.chunk.sandbox, &request)
                .ok_or(Hindrance::Unavailable)?;
            let is_owner = |node: NodeId| work.chunk.sandbox.arena.owners().any(|owner| owner == node);
            match observed.ending {
                _ if observed.depends_on_addresses
                    || source.has_met_usable_size && !self.knowledge.has_real_allocator =>
                {
                    self.knowledge.has_real_allocator = true
                }
                Some(Setback::LastingBlock(node)) => self
                    .knowledge
                    .real_routines
                    .extend(work.chunk.sandbox.arena.owners().filter(|_| is_owner(node)).chain([node])),
                _ => break observed,
            }
        };
        let Observed { iterations, nanos, finding_nanos, ending, history, changing_x87, .. } = observed;
        self.knowledge.lessons.changing_x87 |= changing_x87;
        if is_first
            && ending == Some(Setback::Abandoned)
            && iterations < OBSERVED_ITERATIONS
            && 2 * finding_nanos > nanos
        {
            return Err(Hindrance::UnseenCode);
        }
        let is_short_call = ending == Some(Setback::Stopped(Stop::LoopEnds))
            && nanos < OBSERVED_NANOS
            && self.most_iterations.is_none();
        match ending.filter(|_| is_first && (iterations == 0 || is_short_call)) {
            Some(Setback::Stopped(Stop::LoopEnds)) => return Err(Hindrance::Ended { iterations }),
            Some(setback) => return Err(self.hindrance_of(setback)),
            None => {}
        }
        if history.moments.len() >= self.history.moments.len().min(OBSERVED_ITERATIONS as usize + 1) {
            self.history = history;
        }
        self.observed_nanos_each = nanos.checked_div(iterations).unwrap_or(self.observed_nanos_each);
        Ok(())
    }

    pub fn launch(&mut self, thread: &mut Thread, request: &Request) -> Result<Launched, Unlaunched> {
        let (started, translation) = (now(), self.translation.as_mut().ok_or(Unlaunched::Unavailable)?);
        let mut result = translation.launch(thread, &self.knowledge.fences, request);
        let nanos = now() - started;
        self.launched_nanos += nanos;
        match &mut result {
            Ok(launched) => self.count_setbacks(launched, nanos),
            Err(Unlaunched::Failed(setback)) => self.losses.add(*setback, u32::MAX.into()),
            Err(Unlaunched::CodeChanged) => {
                *self = Speculation { plans: self.plans, ..Speculation::new(self.scope.clone(), self.most_iterations) }
            }
            Err(_) => {}
        }
        result
    }

    fn count_setbacks(&mut self, launched: &mut Launched, nanos: u64) {
        let Some(translation) = &mut self.translation else { return };
        let mut setbacks = launched.tally.setbacks.clone();
        setbacks.extend(launched.tally.slow_access.map(|(node, nanos)| (Setback::Unowned(node), nanos)));
        if let Ending::Failed(last, skipped) = launched.ending {
            // All that the launch's threads have not spent on accepted chunks is lost, and so is what the original runs.
            let idle = (nanos * launched.threads as u64)
                .saturating_sub(launched.tally.busy_nanos)
                .min(translation.pace.longest_iteration_nanos + 500_000);
            setbacks.push((last, idle / 2 + translation.pace.nanos_for(skipped) / 2));
        }
        if let Some((home, step)) = launched.true_step.filter(|_| self.new_steps < MAX_NEW_STEPS) {
            translation
                .plan
                .carried
                .iter_mut()
                .filter(|(own, _)| own.home == home)
                .for_each(|(own, _)| own.guess = Guess::Stepped(step));
            self.new_steps += 1;
            setbacks.retain(|(setback, _)| *setback != Setback::Mispredicted(home));
        }
        setbacks.retain(|(setback, _)| *setback != Setback::Stopped(Stop::LoopEnds));
        self.fruitless_launches =
            if launched.tally.chunks == 0 && !setbacks.is_empty() { self.fruitless_launches + 1 } else { 0 };
        let mut fenced = Vec::new();
        for (setback, nanos) in setbacks {
            if fenced.contains(&setback) || self.knowledge.try_fence(&setback, &translation.plan) {
                fenced.push(setback);
            } else {
                self.losses.add(setback, nanos);
            }
        }
    }

    /// Has the next preparation heed the setbacks so far, if they are worth that or it `is_forced`. Says whether any
    /// of them can be helped.
    pub fn consider_setbacks(&mut self, is_forced: bool) -> bool {
        let is_crippled = matches!(self.losses.worst(), Some(Setback::Stopped(Stop::NewPath(_))))
            && CRIPPLING_ONE_IN * self.losses.nanos > self.launched_nanos;
        let for_planning = self.planning_nanos / if is_crippled { CRIPPLED_PLANNING_ONE_IN } else { 2 };
        let bearable = for_planning + self.launched_nanos * BEARABLE_PERCENT / 100;
        if let Some((program, translation)) = self
            .program
            .as_mut()
            .zip(self.translation.as_ref())
            .filter(|_| is_forced || self.fruitless_launches > 2 || self.losses.nanos > bearable)
        {
            let reworks =
                self.losses.chief().map(|setback| self.knowledge.learn(setback, &mut program.graph, &translation.plan));
            self.rework = reworks.fold(self.rework, Rework::max);
        }
        self.needs_preparing()
    }

    /// What has cost the launches most, if that is much.
    pub fn hindrance(&self) -> Option<Hindrance> {
        self.losses
            .worst()
            .filter(|_| 8 * self.losses.nanos > self.launched_nanos)
            .map(|setback| self.hindrance_of(setback))
            .or_else(|| {
                let (graph, plan) = (&self.program.as_ref()?.graph, &self.translation.as_ref()?.plan);
                plan.serial_part.map(|dependence| Hindrance::of_dependence(graph, dependence))
            })
    }

    fn hindrance_of(&self, setback: Setback) -> Hindrance {
        let Some(Program { graph, .. }) = &self.program else { return Hindrance::Unavailable };
        let touching = |bytes: Range<u64>, writes: bool| {
            let does = |node: &NodeId| {
                graph.nodes[*node]
                    .decoded
                    .operand
                    .map_or(graph.nodes[*node].decoded.is_bulk(), |own| if writes { own.writes } else { own.reads })
            };
            let distance = |node: &NodeId| {
                graph.nodes[*node]
                    .profile
                    .hulls
                    .iter()
                    .map(|hull| bytes.start.saturating_sub(hull.end).max(hull.start.saturating_sub(bytes.end)))
                    .min()
            };
            (0..graph.nodes.len()).filter(does).filter(|node| distance(node).is_some()).min_by_key(distance)
        };
        let between = |bytes: Range<u64>, load: Option<NodeId>| {
            Hindrance::of_dependence(
                graph,
                Dependence { store: touching(bytes.clone(), true), load: load.or(touching(bytes, false)) },
            )
        };
        match setback {
            Setback::Stopped(Stop::Barrier(barrier, node)) => {
                Hindrance::Barrier { barrier, at: graph.address(node), within: graph.address(graph.outermost(node)) }
            }
            Setback::Stopped(Stop::NewPath(_)) if graph.nodes.len() >= MAX_NODES => Hindrance::TooMuchCode,
            Setback::Stopped(Stop::NewPath(_)) => Hindrance::NewPaths,
            Setback::Stopped(Stop::LoopEnds) => Hindrance::Ended { iterations: 0 },
            Setback::Stopped(Stop::Misguessed(node)) | Setback::Misplaced(node) => {
                Hindrance::of_dependence(graph, Dependence { store: None, load: Some(node) })
            }
            Setback::Fault => Hindrance::Faults,
            Setback::Overran(_) | Setback::Unowned(_) | Setback::IdleKernel(_) => Hindrance::SlowChecks,
            Setback::Full => Hindrance::TooMuchMemory,
            Setback::Abandoned => Hindrance::LongIteration,
            Setback::SharedMemory => Hindrance::SharedMemory,
            Setback::Overlap { load, written, .. } => between(written.hull(), Some(load)),
            Setback::OutOfOrder { bytes, load, .. } => between(bytes.hull(), load),
            Setback::Conflict(bytes) => between(bytes.hull(), None),
            Setback::Aliased(location) => between(location.bytes(&self.history.anchors), None),
            Setback::LastingBlock(_) | Setback::LeakedAddress => Hindrance::LastingBlocks,
            Setback::FloatState => Hindrance::FloatState,
            Setback::Mispredicted(_) | Setback::ScoutStopped => {
                let mut carried = self.translation.iter().flat_map(|translation| &translation.plan.carried);
                let found = carried.find(|(own, _)| {
                    setback == Setback::Mispredicted(own.home)
                        || setback == Setback::ScoutStopped && own.guess == Guess::Scouted
                });
                Hindrance::of_dependence(
                    graph,
                    found.map_or(Dependence { store: None, load: None }, |(_, dependence)| *dependence),
                )
            }
        }
    }
}

impl Hindrance {
    fn of_dependence(graph: &Graph, Dependence { store, load }: Dependence) -> Hindrance {
        Hindrance::Dependence {
            store: store.map(|node| graph.address(node)),
            load: load.map(|node| graph.address(node)),
        }
    }
}

impl Program {
    /// The observer's code has the old ones, and must be written again.
    fn use_real_routines(&mut self, knowledge: &mut Knowledge, source: &mut Source) {
        source.has_real_allocator = knowledge.has_real_allocator;
        let allocates = |node: &NodeId| matches!(self.graph.nodes[*node].decoded.operation, Operation::Routine(routine) if routine.allocates());
        let all = (0..self.graph.nodes.len()).filter(|_| knowledge.has_real_allocator);
        let nodes: Vec<NodeId> = knowledge.real_routines.drain(..).chain(all).filter(allocates).collect();
        for node in nodes {
            self.graph.use_real_routine(node, source);
            self.watcher = None;
        }
    }
}
