//! All that is known of one loop, and the round of observing, planning, launching and learning.

use crate::dispatch::Ending;
use crate::draft::{Draft, Drafted, Made, Unmade};
use crate::hindrance::Hindrance;
use crate::learning::{Losses, Rework};
use crate::mark::Mark;
use crate::pace::Pace;
use crate::seats;
use crate::setback::Setback;
use crate::source::{Jump, Source};
use crate::state::Thread;
use crate::study::{Look, Study, Unobserved};
use crate::territory::{self, Territory};
use crate::translation::{Launched, Request, Translation, Unlaunched};
use crate::traps::lock;
use outboard_agent_process::signals::lookout;
use outboard_os::now;
use outboard_translate::interface::Stop;
use outboard_translate::{Anchor, Graph, Guess, Obstacle, Plan, Scope};
use std::ops::Range;

// The numbers in this file are judgements, of what each comment says.

/// An observation lasts this long if there is time, and each later one twice as long, up to so many doublings.
const OBSERVED_NANOS: u64 = 300_000;
const MAX_DOUBLINGS: u32 = 3;
/// One that holds nothing up lasts so many times as long, and so sees rarer paths.
const LOOKOUT_FACTOR: u64 = 10;
/// After so many have been misled by what the original did meanwhile, it is held up for the rest.
const MAX_MISLED_LOOKOUTS: u32 = 2;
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
/// A step may be found anew this often before the value counts as irregular.
const MAX_NEW_STEPS: u32 = 2;

pub struct Speculation {
    /// Set by tests.
    most_iterations: Option<u64>,
    /// Just one of these is there.
    study: Option<Study>,
    draft: Option<Draft>,
    translation: Option<Translation>,
    losses: Losses,
    rework: Rework,
    pub plans: u32,
    observations: u32,
    misled_lookouts: u32,
    /// The graph's size when the latest lookout began, if that was for a new path.
    nodes_before_new_path: Option<usize>,
    /// What helpers have spent on observing, since the caller last took it.
    pub lookout_nanos: u64,
    planning_nanos: u64,
    /// What the latest lookout has taken. The loop ran unaided meanwhile.
    latest_lookout_nanos: u64,
    /// Since the latest plan.
    launched_nanos: u64,
    new_steps: u32,
    fruitless_launches: u32,
}

/// How a plan is to be begun.
pub struct Preparation<'a> {
    pub thread: &'a Thread,
    pub jumps: Vec<Jump>,
    pub kernel_sites: Vec<u64>,
    /// What an observation may take.
    pub nanos: u64,
    pub manner: Manner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// The plan is ready at once.
    Urgent,
    /// The thread observes the loop, and a helper makes the plan.
    HoldingUp,
    /// A helper does both.
    OnLookout,
}

impl Speculation {
    pub fn new(scope: Scope, most_iterations: Option<u64>) -> Speculation {
        Speculation {
            most_iterations,
            study: Some(Study::new(scope)),
            draft: None,
            translation: None,
            losses: Losses::default(),
            rework: Rework::Observe,
            plans: 0,
            observations: 0,
            misled_lookouts: 0,
            nodes_before_new_path: None,
            lookout_nanos: 0,
            planning_nanos: 0,
            latest_lookout_nanos: 0,
            launched_nanos: 0,
            new_steps: 0,
            fruitless_launches: 0,
        }
    }

    fn graph(&self) -> Option<&Graph> {
        Some(&self.study.as_ref()?.program.as_ref()?.graph)
    }

    fn plan(&self) -> Option<&Plan> {
        self.translation.as_ref().map(|translation| &translation.plan)
    }

    /// Has the graph take in a path that the launch has just stopped at. The next plan then has all such paths at once.
    pub fn note_path(&mut self, thread: &Thread, jumps: Vec<Jump>, ending: Ending) {
        let (look, needs_preparing) = (self.look(thread, jumps, self.planning_nanos, 0), self.needs_preparing());
        let (Ending::Failed(Setback::Stopped(Stop::NewPath(node)), 1), Some(study)) = (ending, &mut self.study) else {
            return;
        };
        let is_cheap = study.nanos_each < self.planning_nanos / CHEAP_OBSERVATION_ONE_IN;
        if is_cheap && !needs_preparing && !study.knowledge.noted_paths.contains(&node) {
            study.knowledge.noted_paths.push(node);
            _ = study.source(&look.jumps).and_then(|mut source| observe_here(study, &look, &mut source));
        }
    }

    pub fn needs_preparing(&self) -> bool {
        self.rework != Rework::None
    }

    /// Whether the next plan needs an observation, and a helper may make that while the original goes on.
    pub fn suits_lookout(&self, thread: &Thread) -> bool {
        self.rework == Rework::Observe
            && self.misled_lookouts < MAX_MISLED_LOOKOUTS
            && lookout::is_possible(thread.blocked_signals)
    }

    /// The code that the plan stands for.
    pub fn code(&self) -> Vec<Range<u64>> {
        self.graph().into_iter().flat_map(Graph::code).map(|(start, bytes)| start..start + bytes.len() as u64).collect()
    }

    /// Whether an iteration can come to the site in a deeper call of the loop's function, so that visits do not count
    /// iterations.
    pub fn is_reentrant(&self) -> bool {
        self.graph().is_some_and(|graph| graph.nodes[1..].iter().any(|node| node.decoded.address() == graph.scope.site))
    }

    /// For developers.
    pub fn describe(&self) -> String {
        let Some((graph, plan)) = self.graph().zip(self.plan()) else {
            return String::new();
        };
        let carried: Vec<_> = plan.carried.iter().map(|(own, _)| (own.home, own.guess)).collect();
        let windows: Vec<_> = plan
            .windows
            .iter()
            .map(|own| (own.members[0].node, graph.address(own.members[0].node), own.class, own.timing))
            .collect();
        let replay = plan.replay.as_ref().map(|replay| (replay.stores, replay.late_x87, &replay.results));
        format!(
            "{} instructions, carried {carried:?}, scout {}, replay {replay:?}, windows {windows:x?}",
            graph.nodes.len(),
            plan.scout.is_some()
        )
    }

    pub fn mark(&self, thread: &Thread) -> Mark {
        Mark::new(self.plan(), thread)
    }

    pub fn has_observed(&self) -> bool {
        self.graph().is_some() || self.is_drafting()
    }

    pub fn is_drafting(&self) -> bool {
        self.draft.is_some()
    }

    /// Whether a visit would only find that a helper is still at work.
    pub fn is_with_helper(&self) -> bool {
        self.draft.as_ref().is_some_and(Draft::is_with_helper)
    }

    /// For when the kernels inside the loop have changed.
    pub fn plan_again(&mut self) {
        self.rework = self.rework.max(Rework::Plan);
    }

    fn look(&self, thread: &Thread, jumps: Vec<Jump>, most_nanos: u64, wanted_nanos: u64) -> Look {
        let (is_first, takes_short_calls) = (self.translation.is_none(), self.most_iterations.is_some());
        Look {
            thread: thread.clone(),
            jumps,
            most_nanos,
            wanted_nanos,
            is_first,
            is_for_path: false,
            takes_short_calls,
            stack: None,
        }
    }

    /// Observes the loop from the thread's state if need be, and begins a plan.
    pub fn begin_plan(&mut self, preparation: Preparation) -> Result<(), Hindrance> {
        let Preparation { thread, jumps, kernel_sites, nanos, manner } = preparation;
        let (started, wanted) = (now(), OBSERVED_NANOS << self.observations.min(MAX_DOUBLINGS));
        if manner == Manner::OnLookout {
            let Some(lookout) = Draft::lookout() else {
                self.misled_lookouts += u32::from(!lookout::is_under_way());
                return Err(Hindrance::Interrupted);
            };
            let is_for_path = matches!(self.losses.worst(), Some(Setback::Stopped(Stop::NewPath(_))))
                && self.study.as_ref().is_some_and(|study| study.knowledge.noted_paths.is_empty());
            self.nodes_before_new_path = self.graph().filter(|_| is_for_path).map(Graph::seen_nodes);
            let look = Look { is_for_path, ..self.look(thread, jumps, nanos, LOOKOUT_FACTOR * wanted) };
            self.draft = self.study.take().map(|study| Draft::after_look(study, lookout, look, kernel_sites));
            self.planning_nanos = 0;
            return Ok(());
        }
        let look = self.look(thread, jumps, nanos, wanted);
        let study = self.study.as_mut().ok_or(Hindrance::Unavailable)?;
        let completed = study.source(&look.jumps).and_then(|mut source| {
            if self.rework == Rework::Observe {
                observe_here(study, &look, &mut source)?;
                self.observations += 1;
            }
            study.complete(&mut source, &kernel_sites)
        });
        completed.map_err(|why| self.hindrance_of(why))?;
        self.planning_nanos = now() - started;
        self.draft = self.study.take().map(|study| Draft::new(study, manner == Manner::Urgent));
        Ok(())
    }

    /// Takes up the plan that was begun, and says whether it was ready.
    pub fn finish_plan(&mut self, thread: &Thread) -> Result<bool, Hindrance> {
        let draft = self.draft.as_ref().filter(|draft| !draft.is_orphaned()).ok_or(Hindrance::Unavailable)?;
        let Some(Drafted { study, result, nanos: [observing_nanos, planning_nanos] }) = draft.take() else {
            return Ok(false);
        };
        let (was_on_lookout, nanos_each) = (draft.is_observing, study.nanos_each);
        (self.study, self.draft) = (Some(study), None);
        if was_on_lookout {
            self.note_lookout(&result, observing_nanos);
        }
        let Made { plan, code, original } = result.map_err(|unmade| match (unmade, self.graph()) {
            (Unmade::Interrupted, _) => Hindrance::Interrupted,
            (Unmade::Unobserved(why), _) => self.hindrance_of(why),
            (Unmade::Unplanned(Obstacle::Serial(dependence)), Some(graph)) => {
                Hindrance::of_dependence(graph, dependence)
            }
            (Unmade::Unplanned(_), _) => Hindrance::TooMuchCode,
        })?;
        has_private_cells(&plan, thread).then_some(()).ok_or(Hindrance::SharedMemory)?;
        let first_pace = Pace::new(nanos_each / OBSERVED_SLOWDOWN, self.most_iterations);
        let pace = self.translation.take().map_or(first_pace, |old| old.pace.for_new_plan());
        self.translation = Some(Translation::new(plan, code, original, pace));
        (self.rework, self.losses, self.launched_nanos, self.new_steps, self.fruitless_launches) =
            (Rework::None, Losses::default(), 0, 0, 0);
        self.study.iter_mut().for_each(|study| study.knowledge.noted_paths.clear());
        (self.plans, self.planning_nanos) = (self.plans + 1, self.planning_nanos + planning_nanos);
        Ok(true)
    }

    /// The allocator's code soon goes astray in a heap that the original is changing.
    fn note_lookout(&mut self, result: &Result<Made, Unmade>, nanos: u64) {
        let runs_allocator = self.study.as_ref().is_some_and(|study| study.knowledge.runs_allocator);
        let has_missed_path =
            self.nodes_before_new_path.is_some_and(|known| Some(known) == self.graph().map(Graph::seen_nodes));
        self.misled_lookouts += match result {
            Err(Unmade::Unobserved(Unobserved::Failed(_))) if runs_allocator => MAX_MISLED_LOOKOUTS,
            Err(Unmade::Unobserved(Unobserved::Failed(Setback::Fault) | Unobserved::Unavailable)) => 1,
            Ok(_) => has_missed_path.into(),
            Err(_) => 0,
        };
        self.observations += u32::from(result.is_ok());
        self.lookout_nanos += nanos;
        self.latest_lookout_nanos = nanos;
    }

    fn hindrance_of(&self, why: Unobserved) -> Hindrance {
        match (why, &self.study) {
            (Unobserved::UnseenCode, _) => Hindrance::UnseenCode,
            (Unobserved::Ended(iterations), _) => Hindrance::Ended { iterations },
            (Unobserved::Failed(setback), Some(study)) => Hindrance::of_setback(setback, study, self.plan()),
            _ => Hindrance::Unavailable,
        }
    }

    pub fn launch(&mut self, thread: &mut Thread, request: &Request) -> Result<Launched, Unlaunched> {
        let (translation, study) = self.translation.as_mut().zip(self.study.as_ref()).ok_or(Unlaunched::Unavailable)?;
        let started = now();
        let mut result = translation.launch(thread, &study.knowledge.fences, request);
        let nanos = now() - started;
        self.launched_nanos += nanos;
        match &mut result {
            Ok(launched) => self.count_setbacks(launched, nanos),
            Err(Unlaunched::Failed(setback)) => self.losses.add(*setback, u32::MAX.into()),
            Err(Unlaunched::CodeChanged) => {
                *self = Speculation { plans: self.plans, ..Speculation::new(study.scope.clone(), self.most_iterations) }
            }
            Err(_) => {}
        }
        result
    }

    fn count_setbacks(&mut self, launched: &mut Launched, nanos: u64) {
        let (Some(translation), Some(study)) = (&mut self.translation, &mut self.study) else { return };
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
            if fenced.contains(&setback) || study.knowledge.try_fence(&setback, &translation.plan) {
                fenced.push(setback);
            } else {
                self.losses.add(setback, nanos);
            }
        }
    }

    /// Has the next preparation heed the setbacks so far, if they are worth that or it `is_forced`. Says whether any
    /// of them can be helped.
    pub fn consider_setbacks(&mut self, is_forced: bool) -> bool {
        let is_for_path = matches!(self.losses.worst(), Some(Setback::Stopped(Stop::NewPath(_))));
        let is_crippled = is_for_path && CRIPPLING_ONE_IN * self.losses.nanos > self.launched_nanos;
        let unaided_nanos = if is_for_path { self.latest_lookout_nanos / 2 } else { 0 };
        let for_planning =
            (self.planning_nanos + unaided_nanos) / if is_crippled { CRIPPLED_PLANNING_ONE_IN } else { 2 };
        let bearable = for_planning + self.launched_nanos * BEARABLE_PERCENT / 100;
        if let Some(Study { program: Some(program), knowledge, .. }) = &mut self.study
            && let Some(translation) = &self.translation
            && (is_forced || self.fruitless_launches > 2 || self.losses.nanos > bearable)
        {
            let reworks =
                self.losses.chief().map(|setback| knowledge.learn(setback, &mut program.graph, &translation.plan));
            self.rework = reworks.fold(self.rework, Rework::max);
        }
        self.needs_preparing()
    }

    /// What has cost the launches most, if that is much.
    pub fn hindrance(&self) -> Option<Hindrance> {
        self.losses
            .worst()
            .filter(|_| 8 * self.losses.nanos > self.launched_nanos)
            .map(|setback| self.hindrance_of(Unobserved::Failed(setback)))
            .or_else(|| Some(Hindrance::of_dependence(self.graph()?, self.plan()?.serial_part?)))
    }
}

/// On the program's thread, which is held up meanwhile.
fn observe_here(study: &mut Study, look: &Look, source: &mut Source) -> Result<(), Unobserved> {
    let seats = seats::take(1).ok_or(Unobserved::Unavailable)?;
    let mut work = lock(&seats[0].work);
    work.chunk.prepared_for = (0, 0);
    study.observe(look, source, &mut work.chunk.sandbox)
}

/// Each launch asks that of the cells that pointers lead to.
fn has_private_cells(plan: &Plan, thread: &Thread) -> bool {
    let (anchors, mut territory) = (thread.anchors(), Territory::default());
    territory::doubt_mappings();
    let mut fixed = plan.cells.iter().map(|cell| cell.location).filter(|location| location.anchor != Anchor::Pointer);
    fixed.all(|location| territory.around(&location.bytes(&anchors), false) != Err(Setback::SharedMemory))
}
