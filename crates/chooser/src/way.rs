//! The interface of a way to run a region, and the choice among ways.

use crate::Throughput;
use outboard_planner::{Cost, Engine, cheapest};

/// An engine outside the program must be expected to win by one part in this many, since its estimate rests on more
/// guesses than that of the cores. A judgement.
const OFFLOAD_MARGIN: u64 = 32;

/// One way to run a call of a region. `Call` is what the ways of one kind of region are told.
pub trait Way<Call> {
    type Outcome;

    /// `None` if it cannot take this call. It is asked at every call, so it must be quick.
    fn bid(&self, call: &Call) -> Option<Bid>;

    /// Takes the call that its `bid` has won. `None` means that nothing has changed, and the next best way gets the
    /// call.
    fn run(&self, call: &mut Call, bid: Bid) -> Option<Self::Outcome>;
}

/// A way's claim to a call. The strongest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bid {
    /// It is due to be timed, whatever that costs.
    Trial,
    /// The user's settings leave no choice.
    Required {
        engine: Engine,
    },
    /// It has never run, and only running will tell how quick it is.
    Unmeasured,
    Expected {
        engine: Engine,
        cost: Cost,
    },
    /// It takes the call if no other way does.
    LastResort,
}

impl Bid {
    /// For `work` operations on the program's own cores, going by what those have done so far.
    #[inline]
    pub fn on_cores(throughput: &Throughput, work: u64) -> Bid {
        match throughput.time_for(work) {
            Some(nanos) => Bid::Expected { engine: Engine::Cpu, cost: Cost::on_cores(nanos) },
            None => Bid::Unmeasured,
        }
    }

    pub fn engine(self) -> Engine {
        match self {
            Bid::Required { engine } | Bid::Expected { engine, .. } => engine,
            Bid::Trial | Bid::Unmeasured | Bid::LastResort => Engine::Cpu,
        }
    }
}

/// Runs the call in the best of these ways that takes it. `None` if none does.
///
/// The ways are asked in order. One that bids [`Bid::Trial`] or [`Bid::Required`] runs before the later ones are even
/// asked, since asking may wake an engine. A tie goes to the earlier way.
#[inline]
pub fn run_best<Call, Outcome, const N: usize>(
    ways: [&dyn Way<Call, Outcome = Outcome>; N],
    call: &mut Call,
) -> Option<Outcome> {
    let mut bids = [None; N];
    for (way, slot) in ways.iter().zip(&mut bids) {
        match way.bid(call) {
            Some(bid @ (Bid::Trial | Bid::Required { .. })) => {
                if let Some(outcome) = way.run(call, bid) {
                    return Some(outcome);
                }
            }
            bid => *slot = bid,
        }
    }
    loop {
        let best = best_of(&bids)?;
        if let Some(outcome) = ways[best].run(call, bids[best].take()?) {
            return Some(outcome);
        }
    }
}

#[inline]
fn best_of(bids: &[Option<Bid>]) -> Option<usize> {
    let first = |wanted: Bid| bids.iter().position(|bid| *bid == Some(wanted));
    let priced = bids.iter().enumerate().filter_map(|(position, bid)| {
        let Some(Bid::Expected { engine, mut cost }) = *bid else { return None };
        if engine != Engine::Cpu {
            cost.nanos = cost.nanos.saturating_add(cost.nanos / OFFLOAD_MARGIN);
        }
        Some((position, (engine, cost)))
    });
    first(Bid::Unmeasured)
        .or_else(|| cheapest(priced, |(_, price)| *price).map(|(position, _)| position))
        .or_else(|| first(Bid::LastResort))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    /// Notes its name in the call when it is run.
    struct Fake {
        name: &'static str,
        bid: Option<Bid>,
        passes: bool,
        was_asked: Cell<bool>,
    }

    impl Way<Vec<&'static str>> for Fake {
        type Outcome = &'static str;

        fn bid(&self, _: &Vec<&'static str>) -> Option<Bid> {
            self.was_asked.set(true);
            self.bid
        }

        fn run(&self, tried: &mut Vec<&'static str>, bid: Bid) -> Option<&'static str> {
            assert_eq!(Some(bid), self.bid);
            tried.push(self.name);
            (!self.passes).then_some(self.name)
        }
    }

    fn way(name: &'static str, bid: Bid) -> Fake {
        Fake { name, bid: Some(bid), passes: false, was_asked: Cell::new(false) }
    }

    fn passing(fake: Fake) -> Fake {
        Fake { passes: true, ..fake }
    }

    fn original() -> Fake {
        way("original", Bid::LastResort)
    }

    fn cores(nanos: u64) -> Fake {
        way("cores", Bid::Expected { engine: Engine::Cpu, cost: Cost::on_cores(nanos) })
    }

    fn gpu(nanos: u64) -> Fake {
        way("gpu", Bid::Expected { engine: Engine::Gpu, cost: Cost::offloaded(nanos, 0) })
    }

    fn tried([a, b, c]: &[Fake; 3]) -> Vec<&'static str> {
        let mut tried = Vec::new();
        let outcome = run_best([a, b, c], &mut tried);
        assert!(outcome.is_none() || outcome.as_ref() == tried.last());
        tried
    }

    #[test]
    fn another_engine_must_win_by_a_margin() {
        assert_eq!(tried(&[original(), gpu(3200), cores(3300)]), ["gpu"]);
        assert_eq!(tried(&[original(), gpu(3200), cores(3299)]), ["cores"]);
        assert_eq!(tried(&[original(), gpu(u64::MAX), cores(1)]), ["cores"]);
    }

    #[test]
    fn a_way_that_has_never_run_is_measured_first() {
        assert_eq!(tried(&[original(), gpu(1), way("cores", Bid::Unmeasured)]), ["cores"]);
        assert_eq!(Bid::on_cores(&Throughput::default(), 1000), Bid::Unmeasured);
    }

    #[test]
    fn a_trial_wakes_no_engine() {
        let ways = [way("original", Bid::Trial), gpu(1), cores(2)];
        assert_eq!(tried(&ways), ["original"]);
        assert!(!ways[1].was_asked.get());
    }

    #[test]
    fn the_engine_that_the_user_named_wins_but_can_fail() {
        let named = || way("gpu", Bid::Required { engine: Engine::Gpu });
        assert_eq!(tried(&[original(), named(), cores(1)]), ["gpu"]);
        assert_eq!(tried(&[original(), passing(named()), cores(1)]), ["gpu", "cores"]);
    }

    #[test]
    fn a_call_is_passed_down_to_the_original_and_to_each_way_once() {
        assert_eq!(tried(&[original(), passing(gpu(1)), passing(cores(9))]), ["gpu", "cores", "original"]);
        assert_eq!(
            tried(&[passing(original()), Fake { bid: None, ..gpu(1) }, passing(cores(9))]),
            ["cores", "original"]
        );
    }
}
