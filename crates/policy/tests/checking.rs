//! Which loop is run with checks, and what follows from that.

use outboard_policy::*;
use outboard_reason::CheckReason;
use std::time::Duration;

const OUTER: LoopId = 1;
const MIDDLE: LoopId = 2;
const INNER: LoopId = 3;

struct Idle;

impl Measurements for Idle {
    fn kernel_time(&self, _: LoopId) -> Duration {
        Duration::ZERO
    }

    fn kernel_weakness(&self, _: LoopId) -> Option<Weakness> {
        None
    }

    fn spare_time(&self) -> Duration {
        Duration::from_secs(100)
    }

    fn is_worker_in_the_way(&self) -> bool {
        false
    }

    fn is_inside_library_calls(&self, _: LoopId, _: Duration) -> bool {
        false
    }
}

/// Runs for so many ticks, and gives the loops whose checks are begun.
fn run(policy: &mut Policy, ticks: u64) -> Vec<LoopId> {
    run_in(policy, &[OUTER, MIDDLE, INNER], ticks)
}

fn run_in(policy: &mut Policy, loops: &[LoopId], ticks: u64) -> Vec<LoopId> {
    let stack = Stack { loops: loops.into(), first: 0, function: 0 };
    policy.sampled(&stack, ticks);
    policy.sampled_chain(&stack, &[], true, ticks);
    policy.choose_checks(&Idle);
    policy
        .take_actions()
        .into_iter()
        .filter(|(_, action)| matches!(action, Action::Check { .. }))
        .map(|(id, _)| id)
        .collect()
}

/// Three loops with no proof, of which the outer two have iterations of so many microseconds.
fn surveyed(outer: u64, middle: u64) -> Policy {
    let mut policy = Policy::new(Settings::default());
    for id in [OUTER, MIDDLE, INNER] {
        let shape = Shape { sites: vec![SiteKind::OneInstruction], is_compound: id != INNER, is_placed: false };
        policy.add_loop(id, shape, Some(CheckReason::KeepsBlocks.into()));
    }
    assert_eq!(run(&mut policy, 4), []);
    policy.surveyed(OUTER, Duration::from_micros(outer));
    policy.surveyed(MIDDLE, Duration::from_micros(middle));
    policy
}

#[test]
fn the_innermost_loop_with_long_calls_is_tried_first() {
    assert_eq!(run(&mut surveyed(5000, 10), 1), [MIDDLE]);
    assert_eq!(run(&mut surveyed(20, 1), 1), [OUTER]);
}

#[test]
fn the_loop_around_is_tried_after_a_refusal_or_where_threads_wait() {
    let after = |news: fn(&mut Policy)| {
        let mut policy = surveyed(5000, 10);
        assert_eq!([run(&mut policy, 1), run(&mut policy, 1)], [vec![MIDDLE], vec![]]);
        news(&mut policy);
        run(&mut policy, 1)
    };
    assert_eq!(after(|policy| policy.check_gains(MIDDLE, false)), []);
    assert_eq!(after(|policy| policy.check_gains(MIDDLE, true)), [OUTER]);
    assert_eq!(after(|policy| policy.check_refused(MIDDLE, CheckReason::MakesSystemCalls.into())), [OUTER]);
}

#[test]
fn samples_of_a_loops_own_code_do_not_hurry_it_past_a_proof_inside() {
    let mut policy = Policy::new(Settings::default());
    let shape = |is_compound| Shape { sites: vec![SiteKind::OneInstruction], is_compound, is_placed: false };
    policy.add_loop(OUTER, shape(true), Some(CheckReason::KeepsBlocks.into()));
    policy.add_loop(INNER, shape(false), None);
    assert_eq!([run_in(&mut policy, &[OUTER, INNER], 3), run_in(&mut policy, &[OUTER], 1)], [[]; 2]);
    assert_eq!(run_in(&mut policy, &[OUTER], 5), [OUTER]);
}

#[test]
fn nothing_is_tried_until_the_agent_can_afford_it() {
    let mut policy = surveyed(5000, 10);
    run(&mut policy, 1);
    policy.check_unaffordable(MIDDLE, Duration::from_millis(100));
    assert_eq!([run(&mut policy, 20), run(&mut policy, 10)], [vec![], vec![MIDDLE]]);
}

#[test]
fn a_try_without_a_verdict_spares_the_next_short_run_all_tries() {
    let mut first = surveyed(5000, 10);
    run(&mut first, 1);
    first.check_visited(MIDDLE, None);
    let Some((MIDDLE, Action::Remember(_, note))) = first.take_actions().pop() else { panic!("nothing is noted") };

    let mut next = surveyed(5000, 10);
    next.recall_note(MIDDLE, note.clone());
    assert_eq!([run(&mut next, 100), run(&mut next, 30)], [vec![], vec![MIDDLE]]);

    let mut beside_gain = surveyed(5000, 10);
    beside_gain.add_loop(9, Shape { sites: vec![SiteKind::OneInstruction], is_compound: true, is_placed: false }, None);
    beside_gain.recall_note(9, Note::Checked { site: 0 });
    beside_gain.recall_note(MIDDLE, note);
    assert_eq!(run(&mut beside_gain, 1), [9, OUTER]);
}

#[test]
fn a_loop_of_an_unloaded_library_is_forgotten() {
    let mut policy = surveyed(5000, 10);
    policy.remove_loop(INNER);
    assert_eq!(run_in(&mut policy, &[OUTER, MIDDLE], 4), [MIDDLE]);
}

#[test]
fn only_a_lasting_cause_is_remembered() {
    let is_remembered = |reason: CheckReason| {
        let mut policy = surveyed(5000, 10);
        run(&mut policy, 1);
        policy.check_refused(MIDDLE, reason.into());
        policy.take_actions().iter().any(|(_, action)| matches!(action, Action::Remember(_, Note::Unchecked { .. })))
    };
    assert!(is_remembered(CheckReason::MakesSystemCalls) && !is_remembered(CheckReason::NoSecondCore));
}

#[test]
fn a_loop_of_the_wrong_size_gives_the_refusal_of_the_one_that_was_tried_instead() {
    use CheckReason::{CallsTooShortToShare, IterationsFault, IterationsTooLongToWatch, MakesSystemCalls};
    let told = |refusals: &[(LoopId, CheckReason)]| {
        let mut policy = surveyed(5000, 10);
        refusals.iter().for_each(|(id, reason)| policy.check_refused(*id, reason.clone().into()));
        policy.why_unchecked(MIDDLE).map(|reason| reason.to_string()).unwrap_or_default()
    };
    let faults = "too many of its iterations fault";
    assert_eq!(told(&[]), "");
    assert_eq!(told(&[(MIDDLE, IterationsFault), (OUTER, MakesSystemCalls)]), faults);
    assert_eq!(told(&[(OUTER, IterationsFault)]), format!("as for a loop around it, {faults}"));
    assert_eq!(
        told(&[(MIDDLE, CallsTooShortToShare), (OUTER, IterationsFault)]),
        format!("its calls are short, and as for a loop around it, {faults}")
    );
    assert_eq!(
        told(&[(MIDDLE, IterationsTooLongToWatch), (INNER, IterationsFault)]),
        format!("as for a loop inside it, {faults}")
    );
    assert_eq!(
        told(&[(MIDDLE, CallsTooShortToShare), (OUTER, IterationsTooLongToWatch)]),
        CallsTooShortToShare.to_string()
    );
}

#[test]
fn a_kernel_is_weak_if_its_calls_are_short_or_it_leaves_cores_idle() {
    let weakness = |launches, saved_nanos, is_parallel| {
        KernelRecord { time: Duration::from_millis(100), launches, saved_nanos, is_parallel }.weakness(4)
    };
    assert_eq!(weakness(10_000, 900_000_000, true), Some(Weakness::ShortCalls));
    assert_eq!(weakness(10, 50_000_000, false), Some(Weakness::OneThread));
    assert_eq!([weakness(10, 50_000_000, true), weakness(10, 900_000_000, false)], [None; 2]);
}
