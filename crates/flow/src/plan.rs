//! Chooses the runs of calls that go to hardware, and predicts the time of a frame.

use std::ops::Range;

/// The search keeps so many partial plans, the quickest first.
const BEAM: usize = 4000;

/// A run of calls as one module.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub calls: Range<usize>,
    /// For one frame, if it had the link to itself.
    pub seconds: f64,
    /// Its share of the link, which all modules use.
    pub link_seconds: f64,
    pub resources: [u64; 4],
}

/// What one frame asks of the machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub software: f64,
    pub link: f64,
    /// Of all modules.
    pub hardware: f64,
    /// The longest stage that takes one frame at a time: a module, the decoder or the encoder.
    pub slowest: f64,
}

impl Load {
    /// `threads` is for a pipeline. Without one, nothing overlaps.
    pub fn frame_seconds(&self, threads: Option<usize>) -> f64 {
        threads.map_or(self.software + self.hardware, |threads| {
            self.slowest.max(self.link).max(self.software / threads as f64)
        })
    }

    pub fn with_software(self, seconds: f64, is_serial: bool) -> Load {
        Load {
            software: self.software + seconds,
            slowest: self.slowest.max(if is_serial { seconds } else { 0.0 }),
            ..self
        }
    }

    pub fn with_hardware(self, seconds: f64, link_seconds: f64) -> Load {
        Load {
            hardware: self.hardware + seconds,
            link: self.link + link_seconds,
            slowest: self.slowest.max(seconds),
            ..self
        }
    }
}

#[derive(Clone, Default)]
pub struct Plan {
    pub load: Load,
    pub resources: [u64; 4],
    /// The candidates, by their positions.
    pub chosen: Vec<usize>,
}

/// `calls` has each one's time in software, and whether it takes one frame at a time. Of two plans that are as quick,
/// the smaller wins.
pub fn plan(calls: &[(f64, bool)], candidates: &[Candidate], budget: [u64; 4], threads: Option<usize>) -> Plan {
    let mut plans: Vec<Vec<Plan>> = vec![vec![Plan::default()]];
    for (at, (seconds, is_serial)) in calls.iter().enumerate() {
        let kept =
            plans[at].iter().map(|plan| Plan { load: plan.load.with_software(*seconds, *is_serial), ..plan.clone() });
        let mut next: Vec<Plan> = kept.collect();
        for (number, candidate) in candidates.iter().enumerate().filter(|own| own.1.calls.end == at + 1) {
            let moved = plans[candidate.calls.start].iter().map(|plan| Plan {
                load: plan.load.with_hardware(candidate.seconds, candidate.link_seconds),
                resources: std::array::from_fn(|kind| plan.resources[kind] + candidate.resources[kind]),
                chosen: [&plan.chosen[..], &[number]].concat(),
            });
            next.extend(moved.filter(|plan| plan.resources.iter().zip(budget).all(|(used, there)| *used <= there)));
        }
        // The plan without hardware stays, however many look better so far.
        let plain = next.iter().find(|plan| plan.chosen.is_empty()).cloned();
        next.sort_by(|a, b| {
            a.load.frame_seconds(threads).total_cmp(&b.load.frame_seconds(threads)).then(a.resources.cmp(&b.resources))
        });
        if next.len() > BEAM {
            next.splice(BEAM.., plain);
        }
        plans.push(next);
    }
    plans.pop().and_then(|last| last.into_iter().next()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::{Candidate, plan};

    fn candidate(calls: std::ops::Range<usize>, link_seconds: f64, luts: u64) -> Candidate {
        Candidate { calls, seconds: 2.0, link_seconds, resources: [luts, 0, 0, 0] }
    }

    #[test]
    fn time_budget_and_link_all_count() {
        let calls = [(10.0, false), (6.0, false), (1.0, false), (8.0, false)];
        let mut all =
            vec![candidate(0..1, 1.0, 50), candidate(0..2, 1.0, 90), candidate(2..3, 1.0, 5), candidate(3..4, 1.0, 40)];
        let chosen = |all: &[Candidate], luts: u64| plan(&calls, all, [luts, 0, 0, 0], Some(1)).chosen;
        assert_eq!(chosen(&all, 1000), [1, 3]);
        assert_eq!(chosen(&all, 90), [0, 3]);
        assert_eq!(chosen(&all, 4), []);
        all[3].link_seconds = 20.0;
        assert_eq!(chosen(&all, 1000), [1, 2]);
        assert_eq!(plan(&calls, &all, [90, 0, 0, 0], None).load.frame_seconds(None), 9.0 + 2.0);
    }
}
