//! A quick estimate of how much a launch computes.

use outboard_ir::{Item, Kernel, Range, Value};
use serde::{Deserialize, Serialize};

const CALL_COST: u64 = 20;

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
        fn each(items: &[Item]) -> Vec<Work> {
            let cost = |value: &Value| match value {
                Value::Call(_) => CALL_COST,
                Value::Constant(_) | Value::Scalar(_) => 0,
                _ => 1,
            };
            let one = |item: &Item| match item {
                Item::For(nest) => Work::Loop(nest.range.clone(), each(&nest.body)),
                Item::If(cond, body) => Work::If(cond.clone(), each(body)),
                Item::Do(statement) => {
                    Work::Operations(1 + statement.nodes.iter().map(|n| cost(&n.value)).sum::<u64>())
                }
            };
            items.iter().map(one).collect()
        }
        Work::All(each(&kernel.body))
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
