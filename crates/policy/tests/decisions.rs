//! The policy on made-up samples and outcomes.

use outboard_contract::{Judgement, Snapshot};
use outboard_policy::*;
use outboard_reason::{AgentReason, LiftReason, Reason, WorkerReason};
use std::time::Duration;

const CALLER: LoopId = 0x100;
const OUTER: LoopId = 0x200;
const INNER: LoopId = 0x300;
const WATCH: Action = Action::Watch { waits_for_sample: false };
const QUICK: Duration = Duration::from_millis(1);
const AMPLE: Duration = Duration::MAX;

/// The time in kernels, and what is left of the budget.
struct InKernels(Duration, Duration);

impl Measurements for InKernels {
    fn kernel_time(&self, _: LoopId) -> Duration {
        self.0
    }

    fn kernel_weakness(&self, _: LoopId) -> Option<outboard_policy::Weakness> {
        None
    }

    fn spare_time(&self) -> Duration {
        self.1
    }

    fn is_worker_in_the_way(&self) -> bool {
        false
    }

    fn is_inside_library_calls(&self, _: LoopId, _: Duration) -> bool {
        false
    }
}

struct OnAllCores;

impl Measurements for OnAllCores {
    fn kernel_time(&self, _: LoopId) -> Duration {
        Duration::ZERO
    }

    fn kernel_weakness(&self, _: LoopId) -> Option<outboard_policy::Weakness> {
        None
    }

    fn spare_time(&self) -> Duration {
        AMPLE
    }

    fn is_worker_in_the_way(&self) -> bool {
        true
    }

    fn is_inside_library_calls(&self, _: LoopId, _: Duration) -> bool {
        false
    }
}

fn shape(sites: &[SiteKind]) -> Shape {
    Shape { sites: sites.into(), is_compound: true, is_placed: false }
}

fn stack() -> Stack {
    Stack { loops: vec![CALLER, OUTER, INNER], first: 1, function: 0 }
}

/// A nest of two loops, in a function that a third calls.
fn nest() -> Policy {
    let mut policy = Policy::new(Settings::default());
    for id in stack().loops {
        policy.add_loop(id, shape(&[SiteKind::OneInstruction; 2]), None);
    }
    policy
}

fn choose(policy: &mut Policy) -> Option<LoopId> {
    policy.choose(&InKernels(Duration::ZERO, AMPLE))
}

/// Heats the nest and answers each watch, until an attempt begins.
fn next_attempt(policy: &mut Policy) -> Option<(LoopId, Attempt)> {
    next_attempt_with(policy, AMPLE)
}

fn next_attempt_with(policy: &mut Policy, spare: Duration) -> Option<(LoopId, Attempt)> {
    let choose = |policy: &mut Policy| policy.choose(&InKernels(Duration::ZERO, spare));
    policy.sampled(&stack(), 3);
    choose(policy);
    for id in stack().loops {
        if matches!(policy.get(id).unwrap().state(), State::Watched { .. }) {
            policy.snapshot_arrived(id, Snapshot::default(), None);
        }
    }
    let id = choose(policy)?;
    let attempt = policy.begin(id, spare);
    policy.take_actions();
    Some((id, attempt))
}

fn fail(policy: &mut Policy, failure: Failure) -> LoopId {
    let (id, _) = next_attempt(policy).unwrap();
    policy.conclude(id, Outcome::Failed(failure), QUICK);
    id
}

fn succeed(policy: &mut Policy, id: LoopId, streams: bool) {
    policy.installed(id, 0, streams);
    policy.conclude(id, Outcome::Compiled { why_it_escapes: Some(LiftReason::SystemCall.into()) }, QUICK);
}

fn with_kernel(streams: bool) -> Policy {
    let mut policy = nest();
    let (id, _) = next_attempt(&mut policy).unwrap();
    succeed(&mut policy, id, streams);
    policy
}

fn reason(policy: &Policy, id: LoopId) -> Option<Reason> {
    policy.get(id).unwrap().reason()
}

fn remembered_refusals(policy: &mut Policy) -> Vec<Duration> {
    let lifetime = |(_, action)| match action {
        Action::Remember(_, Note::Declined { holds_for, .. }) => Some(holds_for),
        _ => None,
    };
    policy.take_actions().into_iter().filter_map(lifetime).collect()
}

#[test]
fn a_nest_is_watched_once_it_is_hot_and_compiled_from_its_outermost_loop() {
    let mut policy = nest();
    policy.sampled(&stack(), 2);
    assert_eq!((choose(&mut policy), policy.take_actions()), (None, vec![]));
    assert_eq!(reason(&policy, OUTER), Some(WorkerReason::RanTooBriefly.into()));
    policy.sampled(&stack(), 1);
    assert_eq!((choose(&mut policy), policy.take_actions()), (None, vec![(OUTER, WATCH), (INNER, WATCH)]));
    policy.snapshot_arrived(INNER, Snapshot::default(), None);
    assert_eq!(choose(&mut policy), None);
    policy.snapshot_arrived(OUTER, Snapshot::default(), None);
    assert_eq!(choose(&mut policy), Some(OUTER));
    policy.begin(OUTER, AMPLE);
    assert_eq!(choose(&mut policy), None);
    assert_eq!(reason(&policy, OUTER), Some(WorkerReason::EndedWhileCompiling.into()));
}

#[test]
fn an_outer_loop_that_does_not_come_round_gives_way_to_the_inner() {
    let mut policy = nest();
    policy.sampled(&stack(), 3);
    choose(&mut policy);
    policy.snapshot_arrived(INNER, Snapshot::default(), None);
    policy.sampled(&stack(), 7);
    assert_eq!(choose(&mut policy), None);
    policy.sampled(&stack(), 1);
    assert_eq!(choose(&mut policy), Some(INNER));
}

#[test]
fn a_refusal_sends_the_search_inwards_and_is_shared() {
    let mut policy = nest();
    assert_eq!(fail(&mut policy, LiftReason::SystemCall.into()), OUTER);
    assert!(policy.take_actions().contains(&(OUTER, Action::ShareRefusal(LiftReason::SystemCall.into()))));
    assert_eq!(fail(&mut policy, LiftReason::PointerChasing.into()), INNER);
    assert!(next_attempt(&mut policy).is_none());
    assert_eq!(policy.accountable_loop(&stack()), Some(OUTER));
}

/// A new run, with the notes that this one has left.
fn later_run(policy: &mut Policy, is_same_command: bool) -> Policy {
    let mut later = nest();
    for (id, action) in policy.take_actions() {
        if let Action::Remember(_, mut note) = action {
            if let Note::Unproved { is_of_this_command, .. } = &mut note {
                *is_of_this_command = is_same_command;
            }
            later.recall_note(id, note);
        }
    }
    later
}

/// For how many milliseconds the nest runs until its outer loop is tried, and the time that this proof gets.
fn until_outer_is_tried(mut policy: Policy) -> (u64, Duration) {
    let before = policy.ticks();
    loop {
        match next_attempt_with(&mut policy, Duration::ZERO) {
            Some((OUTER, attempt)) => return (4 * (policy.ticks() - before), attempt.proof_time),
            Some((id, _)) => policy.conclude(id, Outcome::Failed(LiftReason::SystemCall.into()), QUICK),
            None => {}
        }
    }
}

#[test]
fn a_refusal_that_took_time_spares_later_runs_the_attempt() {
    let wait = |millis, is_same_command| {
        let mut policy = nest();
        next_attempt(&mut policy);
        policy.conclude(OUTER, Outcome::Failed(LiftReason::SystemCall.into()), Duration::from_millis(millis));
        until_outer_is_tried(later_run(&mut policy, is_same_command)).0
    };
    assert_eq!([wait(1, true), wait(30, true), wait(150, true), wait(30, false)], [12, 10_008, 15_000, 300]);
}

#[test]
fn a_proof_that_the_budget_cuts_short_makes_way_and_later_gets_its_full_time() {
    let mut policy = nest();
    let (_, attempt) = next_attempt_with(&mut policy, Duration::ZERO).unwrap();
    assert_eq!(attempt.proof_time, Duration::from_millis(600));
    let timed_out = Failure::OutOfTime(LiftReason::ProofTimedOut { millis: 600 }.into());
    policy.conclude(OUTER, Outcome::Failed(timed_out), Duration::from_millis(100));
    assert_eq!(fail(&mut policy, LiftReason::SystemCall.into()), INNER);
    assert_eq!(until_outer_is_tried(policy), (9996, Duration::from_secs(3)));
}

#[test]
fn an_attempt_that_outlasted_its_run_is_repeated_only_with_a_larger_budget() {
    for (spare_millis, tried) in [(600, INNER), (700, OUTER)] {
        let mut policy = nest();
        next_attempt(&mut policy);
        policy.note_progress(OUTER, Duration::from_millis(600));
        let mut later = later_run(&mut policy, true);
        later.sampled(&stack(), 250);
        let attempt = next_attempt_with(&mut later, Duration::from_millis(spare_millis));
        assert_eq!(attempt.unwrap().0, tried);
    }
}

#[test]
fn a_proof_is_put_off_once_its_loop_has_cooled() {
    let mut policy = nest();
    next_attempt(&mut policy);
    let has_outstayed =
        |policy: &Policy| [20, 100].map(|millis| policy.has_outstayed(OUTER, Duration::from_millis(millis)));
    assert_eq!(has_outstayed(&policy), [false, true]);
    policy.sampled(&stack(), 10);
    assert_eq!(has_outstayed(&policy), [false, false]);
}

#[test]
fn minor_loops_leave_some_of_the_budget() {
    for (spare_millis, is_tried) in [(200, false), (250, true)] {
        let mut policy = nest();
        policy.sampled(&Stack { loops: Vec::new(), first: 0, function: 0x900 }, 100);
        assert_eq!(next_attempt_with(&mut policy, Duration::from_millis(spare_millis)).is_some(), is_tried);
    }
}

#[test]
fn a_flat_profile_gets_the_rest_of_the_budget_and_a_loop_says_that_it_waits_for_it() {
    let (mut policy, spare) = (nest(), Duration::from_millis(100));
    let round = |policy: &mut Policy| {
        policy.sampled(&Stack { loops: Vec::new(), first: 0, function: 0x900 }, 27);
        next_attempt_with(policy, spare).is_some()
    };
    assert!((0..8).all(|_| !round(&mut policy)));
    assert_eq!(reason(&policy, OUTER), Some(WorkerReason::CompilingBudgetSpent.into()));
    assert!(round(&mut policy));
}

#[test]
fn until_something_gains_the_budget_is_a_tenth_of_the_programs_time_and_a_start() {
    let budget = Budget { program: Duration::from_secs(10), saved: Duration::ZERO };
    assert!(budget.allowed() <= Duration::from_millis(1300) && !budget.has_gained());
    let gaining = Budget { saved: Duration::from_secs(1), ..budget };
    assert!(gaining.allowed() > Duration::from_secs(2) && gaining.has_gained());
}

#[test]
fn small_calls_send_the_search_outwards_and_few_iterations_inwards() {
    for (failure, next) in [(Failure::TooLittleWork, CALLER), (Failure::TooFewIterations, INNER)] {
        let mut policy = nest();
        assert_eq!([(); 4].map(|()| fail(&mut policy, failure.clone())), [OUTER, OUTER, OUTER, next]);
    }
}

#[test]
fn a_loop_whose_calls_ended_first_is_not_said_to_have_few_iterations() {
    let causes = [
        (Failure::TooLate, WorkerReason::CallsEndedTooSoon),
        (Failure::TooFewIterations, WorkerReason::TooFewIterations),
    ];
    for (failure, cause) in causes {
        let mut policy = nest();
        assert_eq!([(); 3].map(|()| fail(&mut policy, failure.clone())), [OUTER; 3]);
        assert_eq!(reason(&policy, OUTER), Some(cause.into()));
    }
}

#[test]
fn calls_that_are_small_and_then_end_first_are_said_to_be_small() {
    let mut policy = nest();
    let failures = [Failure::TooLittleWork, Failure::TooLate, Failure::TooLate];
    assert_eq!(failures.map(|failure| fail(&mut policy, failure)), [OUTER; 3]);
    assert_eq!(reason(&policy, OUTER), Some(AgentReason::CallsTooSmall.into()));
}

#[test]
fn a_second_snapshot_waits_for_another_call() {
    let mut policy = nest();
    fail(&mut policy, Failure::TooLate);
    choose(&mut policy);
    assert!(policy.take_actions().contains(&(OUTER, Action::Watch { waits_for_sample: true })));
}

#[test]
fn each_site_is_tried_before_the_loop_is_declined() {
    let (mut policy, cause) = (nest(), Reason::from(LiftReason::AddressNotStrided));
    fail(&mut policy, Failure::AtThisSite(cause.clone()));
    assert_eq!((policy.get(OUTER).unwrap().site(), policy.get(OUTER).unwrap().state()), (1, &State::Fresh));
    assert_eq!(fail(&mut policy, Failure::AtThisSite(cause.clone())), OUTER);
    assert_eq!(reason(&policy, OUTER), Some(cause));
}

#[test]
fn a_site_that_cannot_be_patched_gives_way_to_the_next() {
    let mut policy = nest();
    policy.add_loop(OUTER, shape(&[SiteKind::SeveralInstructions; 2]), None);
    for _ in 0..20 {
        policy.sampled(&stack(), 3);
        choose(&mut policy);
    }
    assert_eq!(policy.get(OUTER).unwrap().site(), 1);
    assert_eq!(reason(&policy, OUTER), Some(WorkerReason::NoSiteAmongThreads.into()));
}

#[test]
fn a_loop_that_the_user_excludes_keeps_its_whole_nest_unaided() {
    let mut policy = nest();
    policy.add_loop(INNER, shape(&[SiteKind::OneInstruction]), Some(WorkerReason::Excluded.into()));
    assert!(next_attempt(&mut policy).is_none());
    assert_eq!(policy.get(OUTER).unwrap().state(), &State::Fresh);
}

#[test]
fn under_a_kernel_the_inner_loop_needs_more_heat() {
    let mut policy = with_kernel(false);
    let tried = [(); 6].map(|()| next_attempt(&mut policy).map(|(id, _)| id));
    assert_eq!(tried, [None, None, None, None, None, Some(INNER)]);
}

#[test]
fn the_loop_around_a_streaming_kernel_is_tried_once_that_has_run_for_a_while() {
    for (streams, millis, is_tried) in [(true, 10, false), (true, 20, true), (false, 20, false)] {
        let mut policy = with_kernel(streams);
        policy.choose(&InKernels(Duration::from_millis(millis), AMPLE));
        assert_eq!(policy.take_actions().contains(&(CALLER, WATCH)), is_tried);
    }
}

#[test]
fn the_loop_around_a_streaming_kernel_is_tried_also_if_the_original_keeps_its_calls() {
    let mut policy = with_kernel(true);
    policy.sampled(&stack(), 5);
    policy.choose(&InKernels(Duration::ZERO, AMPLE));
    assert!(policy.take_actions().contains(&(CALLER, WATCH)));
}

#[test]
fn calls_that_no_kernel_takes_get_more_kernels_up_to_a_limit() {
    let mut policy = with_kernel(false);
    let missed = || Some(AgentReason::CallSizesChanged.into());
    for kernels in 2..=8 {
        policy.snapshot_arrived(OUTER, Snapshot::default(), missed());
        let (id, attempt) = next_attempt(&mut policy).unwrap();
        assert_eq!((id, attempt.snapshots.len()), (OUTER, kernels.min(4)));
        succeed(&mut policy, id, false);
        assert_eq!(policy.take_actions().contains(&(OUTER, Action::Settle)), kernels == 8);
    }
    policy.snapshot_arrived(OUTER, Snapshot::default(), missed());
    assert!(next_attempt(&mut policy).is_none());
    assert!(reason(&policy, OUTER).unwrap().to_string().starts_with("some calls ran unaided: its sizes"));
}

#[test]
fn a_kernel_that_escapes_is_made_again_with_caution_and_then_given_up() {
    let mut policy = with_kernel(false);
    policy.judged(OUTER, Judgement::EscapesTooOften);
    assert!(next_attempt(&mut later_run(&mut policy, true)).unwrap().1.caution.has_escaped);
    let (id, attempt) = next_attempt(&mut policy).unwrap();
    assert!(id == OUTER && attempt.caution.has_escaped);
    succeed(&mut policy, id, false);
    policy.judged(OUTER, Judgement::EscapesTooOften);
    assert_eq!(reason(&policy, OUTER).unwrap().to_string(), "too often, it makes a system call");
}

#[test]
fn a_judgement_that_comes_during_an_attempt_does_no_harm() {
    let mut policy = with_kernel(false);
    policy.snapshot_arrived(OUTER, Snapshot::default(), None);
    next_attempt(&mut policy).unwrap();
    policy.judged(OUTER, Judgement::MetNans);
    policy.conclude(OUTER, Outcome::Failed(Failure::TooCostly(QUICK)), QUICK);
    assert!(next_attempt(&mut policy).unwrap().1.caution.has_nans);
}

#[test]
fn a_wrong_kernel_is_remembered_for_good() {
    let mut policy = with_kernel(false);
    policy.judged(OUTER, Judgement::Differs { is_certain: true });
    assert!(remembered_refusals(&mut policy)[0] > Duration::from_secs(365 * 24 * 3600));
}

#[test]
fn a_minor_loop_has_an_allowance_and_waits_as_long_as_its_last_attempt_wasted() {
    let elsewhere = Stack { loops: Vec::new(), first: 0, function: 0x900 };
    let mut policy = nest();
    policy.sampled(&elsewhere, 100);
    let (id, attempt) = next_attempt(&mut policy).unwrap();
    assert_eq!((id, attempt.allowance), (OUTER, Some(Duration::from_millis(500))));

    let mut policy = nest();
    policy.sampled(&elsewhere, 100);
    policy.recall_note(OUTER, Note::TimeWasted(Duration::from_secs(1)));
    assert_eq!(next_attempt(&mut policy).unwrap().0, INNER);
}

#[test]
fn an_old_refusal_does_not_overrule_an_engine_that_the_user_names() {
    let mut policy = nest();
    policy.add_loop(OUTER, Shape { is_placed: true, ..shape(&[SiteKind::OneInstruction]) }, None);
    for id in [OUTER, INNER] {
        policy.recall_note(
            id,
            Note::Declined { reason: AgentReason::KernelDiffersAmongThreads.into(), holds_for: QUICK },
        );
    }
    assert_eq!([OUTER, INNER].map(|id| policy.recall_loop(id, None)), [true, false]);
}

#[test]
fn a_program_on_all_cores_is_disturbed_only_for_a_loop_that_dominates_or_has_run_for_long() {
    const OTHER: LoopId = 0x400;
    for (rounds, others, is_tried) in [(10, 1, false), (10, 0, true), (1000, 1, true)] {
        let mut policy = nest();
        policy.add_loop(OTHER, shape(&[]), Some(WorkerReason::NoSite.into()));
        for _ in 0..rounds {
            policy.sampled(&stack(), 1);
            policy.sampled(&Stack { loops: vec![OTHER], first: 0, function: 1 }, others);
        }
        policy.choose(&OnAllCores);
        assert_eq!(policy.take_actions().contains(&(OUTER, WATCH)), is_tried);
    }
}

/// The run after one whose attempt on the outer loop ended so, with the calling loop running with checks.
fn behind_checks(mut policy: Policy, outcome: Option<Failure>) -> Policy {
    policy.begin(OUTER, AMPLE);
    outcome.into_iter().for_each(|failure| policy.conclude(OUTER, Outcome::Failed(failure), QUICK));
    let mut later = later_run(&mut policy, true);
    later.recall_note(CALLER, Note::Checked { site: 0 });
    later.sampled_chain(&stack(), &[], true, 1);
    later.check_gains(CALLER, false);
    later.snapshot_arrived(OUTER, Snapshot::default(), None);
    later
}

fn ready_nest() -> Policy {
    let mut policy = nest();
    policy.sampled(&stack(), 3);
    choose(&mut policy);
    policy.snapshot_arrived(OUTER, Snapshot::default(), None);
    policy
}

#[test]
fn an_attempt_that_was_cut_short_is_made_once_more_behind_checks() {
    let put_off = || Some(Failure::TooCostly(Duration::from_millis(400)));
    let chosen = |outcome| choose(&mut behind_checks(ready_nest(), outcome));
    assert_eq!([None, put_off(), Some(LiftReason::SystemCall.into())].map(chosen), [Some(OUTER), Some(OUTER), None]);

    let mut second = behind_checks(ready_nest(), put_off());
    assert_eq!(second.choose(&InKernels(Duration::ZERO, Duration::ZERO)), None);
    let has_outstayed = |millis| second.has_outstayed(OUTER, Duration::from_millis(millis));
    assert_eq!([150, 250].map(has_outstayed), [false, true]);
    assert_eq!(choose(&mut behind_checks(second, put_off())), None);
}

#[test]
fn a_wider_kernel_that_was_cut_short_is_not_doubted_like_one_that_failed() {
    for (note, is_tried) in [(Note::Unfinished, true), (Note::Hot, false)] {
        let mut policy = with_kernel(true);
        policy.recall_note(CALLER, note);
        policy.recall_note(CALLER, Note::TimeWasted(Duration::from_millis(300)));
        policy.snapshot_arrived(CALLER, Snapshot::default(), None);
        assert_eq!(policy.choose(&InKernels(Duration::from_millis(20), AMPLE)) == Some(CALLER), is_tried);
    }
}

#[test]
fn time_with_checks_counts_towards_a_wider_kernel() {
    // Each of the two loops has had 10 ms, which is not enough for one.
    let mut policy = with_kernel(true);
    policy.choose(&InKernels(Duration::from_millis(10), AMPLE));
    assert!(!policy.take_actions().contains(&(CALLER, WATCH)));
    policy.recall_note(CALLER, Note::Checked { site: 0 });
    policy.check_gains(CALLER, false);
    policy.choose(&InKernels(Duration::from_millis(10), AMPLE));
    assert!(policy.take_actions().contains(&(CALLER, WATCH)));
}
