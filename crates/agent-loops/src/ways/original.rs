//! The loop's own code. It runs where nothing else can or is quicker, and now and then in order to be timed.

use super::Visit;
use crate::outcome::Outcome;
use outboard_chooser::{Bid, Pick, Route, Way};
use outboard_planner::{Cost, Engine};
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub struct Original;

impl Way<Visit<'_>> for Original {
    type Outcome = Outcome;

    fn bid(&self, visit: &Visit) -> Option<Bid> {
        let Some(call) = visit.call else { return Some(Bid::LastResort) };
        // The user wants the kernel on another engine, so the cores do not stand in while that gets ready.
        let is_waiting = || {
            let offloader = call.kernel.offloader.as_ref();
            offloader.is_some_and(|offloader| offloader.is_awaited(visit.context.blocked_signals))
        };
        Some(match call.pick {
            Pick::Trial => Bid::Trial,
            Pick::Run(Route::Original) => {
                let nanos = call.unaided.rates.nearest(call.class()).map_or(0, |rate| rate.nanos_for(call.work));
                Bid::Expected { engine: Engine::Cpu, cost: Cost::on_cores(nanos) }
            }
            Pick::Run(_) if is_waiting() => Bid::Required { engine: Engine::Cpu },
            Pick::Run(_) | Pick::Wait => Bid::LastResort,
        })
    }

    fn run(&self, visit: &mut Visit, bid: Bid) -> Option<Outcome> {
        Some(match (visit.call, bid) {
            (Some(call), Bid::Trial) => {
                let trial = call.plan_trial(visit.context);
                let visits = trial.iterations * call.kernel.guard.period - 1;
                if call.unaided.begin(trial) {
                    Outcome::Trial { work: trial.work, visits: (!trial.is_whole).then_some(visits) }
                } else {
                    Outcome::pause(0)
                }
            }
            (Some(call), Bid::Expected { .. }) => {
                call.kernel.counters.slower.fetch_add(1, Relaxed);
                call.leave()
            }
            _ => Outcome::miss(0),
        })
    }
}
