//! What to change after an attempt has failed. To add a hint, add a field to `Hints` and an entry to [`REMEDIES`].

use crate::hints::Hints;
use crate::request::Obstacle;
use crate::stop::Stop;
use outboard_contract::Snapshot;
use outboard_control_flow::Location;
use outboard_reason::LiftReason;

/// A judgement: a nest with more paths that cannot be lifted is unlikely to take all of them rarely.
const MAX_LEFT_OUT: usize = 12;

/// What the next attempt starts from.
pub struct Plan {
    pub hints: Hints,
    pub snapshots: Vec<Snapshot>,
    /// The first reason why the nest cannot be lifted whole.
    pub obstacle: Option<Obstacle>,
    /// Whether some loop has been found to end on data.
    pub ends_on_data: bool,
}

/// How an attempt ended.
pub struct Failure {
    pub stop: Stop,
    /// What to tell the user if no remedy helps.
    pub obstacle: Option<Obstacle>,
    /// The instruction that could not be run, if that ended the attempt.
    pub instruction: Option<Location>,
    /// After [`Stop::Follow`], the target's offset among the modules, if its code can be read.
    pub target: Option<u64>,
    /// Whether a branch was taken to be rare that could have been a predicate.
    pub guessed_branch: bool,
}

impl Failure {
    /// Whether the proof got stuck, with no request that one hint is sure to satisfy.
    fn is_stuck(&self) -> bool {
        matches!(self.stop, Stop::Decline(_) | Stop::NotAffine(..) | Stop::Overlap(_))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{:x?}", self.stop)?;
        let Some(obstacle) = &self.obstacle else { return Ok(()) };
        obstacle.instruction.iter().try_for_each(|address| write!(out, " at {address:#x}"))?;
        write!(out, ": {}", obstacle.reason)
    }
}

struct Remedy {
    /// For the log of attempts.
    name: &'static str,
    /// Changes the plan, or gives `None` and leaves it alone if the remedy does not fit the failure or is used up.
    apply: fn(&mut Plan, &Failure) -> Option<()>,
}

/// Applies the first remedy that fits, and gives its name.
pub fn remedy(plan: &mut Plan, failure: &Failure) -> Option<&'static str> {
    REMEDIES.iter().find_map(|remedy| (remedy.apply)(plan, failure).map(|()| remedy.name))
}

/// The remedies in the order in which they are tried.
///
/// The first group answers one kind of stop each, so the order within it does not matter. The second group is for a
/// proof that is stuck, and is ordered by how little each gives up: sizes that may vary, then guesses that may cost
/// escapes, and last a whole path through the nest.
const REMEDIES: &[Remedy] = &[
    Remedy {
        name: "take a whole rotation of the pointers as one iteration",
        apply: |plan, failure| {
            let Stop::RotatesPointers(period) = failure.stop else { return None };
            set(&mut plan.hints.period, period)
        },
    },
    Remedy {
        name: "drop the snapshots that do not fit",
        apply: |plan, failure| {
            let Stop::UnfitSnapshots(unfit) = &failure.stop else { return None };
            unfit.iter().rev().for_each(|number| drop(plan.snapshots.remove(*number)));
            Some(())
        },
    },
    Remedy {
        name: "read addresses from tables",
        apply: |plan, failure| {
            let (Stop::NotAffine(_, loads) | Stop::IndexLoads(loads)) = &failure.stop else { return None };
            (!plan.hints.row_tables || !loads.is_subset(&plan.hints.index_loads)).then(|| {
                plan.hints.row_tables = true;
                plan.hints.index_loads.extend(loads);
            })
        },
    },
    Remedy {
        name: "gather through the tables that are not evenly spaced",
        apply: |plan, failure| {
            let Stop::UnevenTables(loads) = &failure.stop else { return None };
            plan.hints.uneven_tables.extend(loads);
            Some(())
        },
    },
    Remedy {
        name: "take biased branches one way only",
        apply: |plan, failure| {
            let Stop::BiasedBranches(ways) = &failure.stop else { return None };
            set(&mut plan.hints.biased_branches, ways.clone())
        },
    },
    Remedy {
        name: "tell fields apart by their sizes",
        apply: |plan, failure| matches!(failure.stop, Stop::MixedSizes).then(|| plan.hints.fields = true),
    },
    Remedy {
        name: "take exits on data to go as they do in the snapshot",
        apply: |plan, failure| {
            matches!(failure.stop, Stop::DataExit(_)).then(|| {
                plan.ends_on_data = true;
                plan.work_round(failure);
            })
        },
    },
    Remedy {
        name: "follow the call or jump",
        apply: |plan, failure| {
            plan.hints.targets.insert(failure.instruction.clone()?, failure.target?);
            Some(())
        },
    },
    Remedy {
        name: "follow 32-bit counters in 32 bits",
        apply: |plan, failure| {
            let Stop::Decline(LiftReason::StridesNotProved) = failure.stop else { return None };
            set(&mut plan.hints.narrow_counters, true)
        },
    },
    Remedy {
        // The overlap may be between an array and a cell of it that was taken for an input.
        name: "take all that lies within an array for part of it",
        apply: |plan, failure| {
            let Stop::Overlap(arrays) = &failure.stop else { return None };
            set(&mut plan.hints.whole_ranges, true).map(|()| plan.hints.arrays.clone_from(arrays))
        },
    },
    Remedy {
        name: "keep the order of operands",
        apply: |plan, failure| matches!(failure.stop, Stop::NoNanScan).then(|| plan.hints.keeps_operand_order = true),
    },
    Remedy {
        name: "follow both ways of branches, so that the stores are known",
        apply: |plan, failure| matches!(failure.stop, Stop::DoubtfulStores).then(|| plan.hints.cautious = true),
    },
    // The second group begins here.
    Remedy {
        name: "keep only the first snapshot",
        apply: |plan, failure| (failure.is_stuck() && plan.snapshots.len() > 1).then(|| plan.snapshots.truncate(1)),
    },
    Remedy {
        name: "take the keys of a merge to match",
        apply: |plan, failure| {
            (failure.is_stuck() && plan.ends_on_data).then_some(())?;
            set(&mut plan.hints.keys_match, true)
        },
    },
    Remedy {
        name: "follow both ways of branches",
        apply: |plan, failure| {
            // A guess cannot be to blame for an instruction that cannot be run, or for what is not affine.
            let is_suspect = failure.guessed_branch && failure.instruction.is_none();
            let is_declined = matches!(failure.stop, Stop::Decline(_) | Stop::Overlap(_));
            (is_suspect && is_declined).then(|| plan.hints.cautious = true)
        },
    },
    Remedy {
        name: "leave the path through the instruction to the original",
        apply: |plan, failure| {
            let instruction = failure.instruction.clone().filter(|_| failure.obstacle.is_some())?;
            (plan.hints.left_out.len() < MAX_LEFT_OUT).then(|| {
                plan.hints.left_out.insert(instruction);
                plan.work_round(failure);
            })
        },
    },
];

/// Gives `None` if the hint has that value already, since another attempt would then fail in the same way.
fn set<T: PartialEq>(hint: &mut T, value: T) -> Option<()> {
    (*hint != value).then(|| *hint = value)
}

impl Plan {
    /// From here on, the kernel escapes where the original would meet the failure's obstacle.
    fn work_round(&mut self, failure: &Failure) {
        self.hints.rare_exits = true;
        self.obstacle = self.obstacle.take().or_else(|| failure.obstacle.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(snapshots: usize) -> Plan {
        let snapshots = (0..snapshots as u64).map(|module_base| Snapshot { module_base, ..Snapshot::default() });
        Plan { hints: Hints::default(), snapshots: snapshots.collect(), obstacle: None, ends_on_data: false }
    }

    fn failure(stop: Stop) -> Failure {
        let obstacle = stop.reason().map(Obstacle::from);
        Failure { stop, obstacle, instruction: None, target: None, guessed_branch: false }
    }

    fn at(offset: u64, stop: Stop) -> Failure {
        Failure { instruction: Some(Location { callers: Vec::new(), offset }), ..failure(stop) }
    }

    #[test]
    fn every_request_for_hints_is_granted_and_is_no_obstacle() {
        let branch = Location { callers: Vec::new(), offset: 8 };
        for stop in [
            Stop::IndexLoads([8].into()),
            Stop::UnevenTables([8].into()),
            Stop::RotatesPointers(2),
            Stop::MixedSizes,
            Stop::BiasedBranches([(branch, true)].into()),
            Stop::Overlap(vec![0..8, 4..12]),
            Stop::NoNanScan,
            Stop::DoubtfulStores,
        ] {
            let (mut plan, failure) = (plan(2), failure(stop));
            assert!(remedy(&mut plan, &failure).is_some(), "{failure}");
            assert!(
                plan.hints != Hints::default() && plan.snapshots.len() == 2 && plan.obstacle.is_none(),
                "{failure}"
            );
        }
    }

    #[test]
    fn a_nest_that_is_about_to_end_has_no_remedy() {
        assert_eq!(remedy(&mut plan(2), &at(8, Stop::TooLate)), None);
    }

    #[test]
    fn only_the_unfit_snapshots_are_dropped() {
        let mut plan = plan(5);
        remedy(&mut plan, &failure(Stop::UnfitSnapshots(vec![1, 3]))).unwrap();
        assert_eq!(plan.snapshots.iter().map(|snapshot| snapshot.module_base).collect::<Vec<_>>(), [0, 2, 4]);
    }

    #[test]
    fn a_stuck_proof_gives_up_the_least_first() {
        let mut plan = Plan { ends_on_data: true, ..plan(3) };
        let stuck = at(8, Stop::NotAffine(LiftReason::AddressDependsOnData, [4].into()));
        let steps = (0..4).map(|_| {
            remedy(&mut plan, &stuck).unwrap();
            [plan.hints.row_tables, plan.snapshots.len() == 1, plan.hints.keys_match, !plan.hints.left_out.is_empty()]
        });
        let expected = (0..4).map(|step| [0, 1, 2, 3].map(|hint| hint <= step));
        assert_eq!(steps.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    }

    #[test]
    fn a_failure_that_repeats_runs_out_of_remedies() {
        for stop in [LiftReason::StridesNotProved.into(), Stop::Overlap(Vec::new())] {
            let (mut plan, failure) = (plan(2), failure(stop));
            assert_eq!(std::iter::from_fn(|| remedy(&mut plan, &failure)).take(9).count(), 2, "{failure}");
        }
    }

    #[test]
    fn a_guess_is_withdrawn_only_where_it_may_be_to_blame() {
        let withdraws = |failure: Failure| {
            let mut plan = plan(1);
            remedy(&mut plan, &Failure { guessed_branch: true, ..failure });
            plan.hints.cautious
        };
        assert!(withdraws(failure(LiftReason::LastValuesUnknown.into())));
        assert!(!withdraws(at(8, LiftReason::AtomicOperation.into())));
    }

    #[test]
    fn a_call_is_followed_if_it_can_be_and_left_out_at_once_if_not() {
        let call = || at(8, Stop::Follow(0x7000, LiftReason::PointerToUnknownCode));
        let (mut followed, mut left) = (plan(2), plan(2));
        remedy(&mut followed, &Failure { target: Some(0x40), ..call() }).unwrap();
        assert!(followed.hints.targets.values().eq(&[0x40]) && followed.obstacle.is_none());
        remedy(&mut left, &call()).unwrap();
        assert!(left.hints.left_out.len() == 1 && left.hints.rare_exits && left.snapshots.len() == 2);
    }

    #[test]
    fn few_instructions_are_left_out_and_the_first_is_the_obstacle() {
        let mut plan = plan(1);
        remedy(&mut plan, &at(0, LiftReason::SystemCall.into())).unwrap();
        let more = (1..99).map_while(|offset| remedy(&mut plan, &at(offset, LiftReason::AtomicOperation.into())));
        assert_eq!(more.count(), MAX_LEFT_OUT - 1);
        assert_eq!(plan.obstacle.unwrap().reason, LiftReason::SystemCall);
    }
}
