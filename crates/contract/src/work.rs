//! A quick estimate of how much a launch computes.

use outboard_ir::{Item, Kernel, Op, Range, Value};
use serde::{Deserialize, Serialize};

/// What each kind of operation counts for, by its name in a kernel. Those that are not named count for one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Weights(pub Vec<(String, u64)>);

impl Weights {
    const OTHER_NAMES: [&str; 3] = ["load", "store", "call"];
    /// A judgement of what a function of libm costs, in plain operations.
    const CALL: u64 = 20;

    pub fn names() -> impl Iterator<Item = &'static str> {
        Op::ALL.iter().map(|op| op.name()).chain(Self::OTHER_NAMES)
    }

    fn of(&self, name: &str) -> u64 {
        let given = self.0.iter().rev().find(|weight| weight.0 == name);
        given.map_or(if name == "call" { Self::CALL } else { 1 }, |(_, weight)| *weight)
    }
}

/// A kernel's loops, with only a count of operations for each statement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    Operations(u64),
    Loop(Range, Vec<Work>),
    All(Vec<Work>),
    If(outboard_ir::Cond, Vec<Work>),
}

impl Work {
    pub fn of(kernel: &Kernel) -> Work {
        Work::weighted(kernel, &Weights::default())
    }

    pub fn weighted(kernel: &Kernel, weights: &Weights) -> Work {
        fn each(items: &[Item], weights: &Weights) -> Vec<Work> {
            let cost = |value: &Value| match value {
                Value::Call(_) => weights.of("call"),
                Value::Load(_) | Value::Lookup(_) | Value::Gather => weights.of("load"),
                Value::Op(op) => weights.of(op.name()),
                Value::Index(_) | Value::Escape => 1,
                Value::Constant(_) | Value::Scalar(_) => 0,
            };
            let one = |item: &Item| match item {
                Item::For(nest) => Work::Loop(nest.range.clone(), each(&nest.body, weights)),
                Item::If(cond, body) => Work::If(cond.clone(), each(body, weights)),
                Item::Do(statement) => {
                    Work::Operations(weights.of("store") + statement.nodes.iter().map(|n| cost(&n.value)).sum::<u64>())
                }
            };
            items.iter().map(one).collect()
        }
        Work::All(each(&kernel.body, weights))
    }

    /// Samples each loop at two points, which is close for triangles too. Integers only: the agent must not raise
    /// floating-point flags.
    pub fn estimate(&self, vars: &mut Vec<i64>) -> u64 {
        let sum =
            |body: &[Work], vars: &mut Vec<i64>| body.iter().fold(0u64, |n, w| n.saturating_add(w.estimate(vars)));
        match self {
            Work::Operations(count) => *count,
            Work::All(body) => sum(body, vars),
            Work::If(cond, body) if cond.eval(vars) => sum(body, vars),
            Work::If(..) => 0,
            Work::Loop(range, body) => {
                let (start, trips) = (range.start.eval(vars), range.len(vars));
                let mut total = 0u64;
                for fifths in [1, 4].into_iter().filter(|_| trips > 0) {
                    vars.push(start.wrapping_add(trips / 5 * fifths + trips % 5 * fifths / 5));
                    total = total.saturating_add(sum(body, vars));
                    vars.pop();
                }
                total.saturating_mul(trips as u64) / 2
            }
        }
    }
}
