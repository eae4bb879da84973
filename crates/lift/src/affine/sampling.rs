//! Evaluates conditions on the program's own data, to guess how its branches go. A guess is only ever checked by an
//! escape, so a wrong one costs time.

use crate::symbolic::facts::Facts;
use crate::symbolic::state::cell_at;
use crate::symbolic::value::{Kind, Val, Values, integer_type};
use crate::symbolic::vars::{COUNTERS, DIMS, plain_of};
use outboard_contract::Machine;
use outboard_ir::Index;
use outboard_isl::Set;

/// The most pages to fetch for one guess. A judgement: each takes a tick of the program to fetch.
const MAX_FETCHES: usize = 16;

pub struct Sampler<'p, 'a> {
    pub values: &'p Values,
    pub facts: &'p mut Facts<'a>,
}

impl<'p, 'a> Sampler<'p, 'a> {
    /// The first of the first snapshot's iterations in `domain`, after `skipped` of the loop `counter`.
    pub fn first_point(&self, domain: &Set, counter: usize, skipped: i64) -> Option<Vec<i64>> {
        let iterations = domain.at(&self.facts.point(0));
        let first = (COUNTERS..DIMS).fold(iterations, |set, var| {
            let least = set.min(&Index::var(var)).unwrap_or(0);
            set.fix(var, least + if var == counter { skipped } else { 0 })
        });
        first.sample()
    }

    /// Each iteration with its truth value, at `start` and at the iterations of the loop `counter` after it, as far
    /// as that can be had.
    pub fn samples(
        mut self,
        truth: Val,
        domain: &Set,
        start: Vec<i64>,
        counter: usize,
    ) -> impl Iterator<Item = (i64, bool)> + use<'p, 'a> {
        let (inside, mut point, most_pages) =
            (domain.to_cond(), start, self.facts.snapshots[0].memory.len() + MAX_FETCHES);
        std::iter::from_fn(move || {
            (inside.eval(&point) && self.facts.snapshots[0].memory.len() <= most_pages).then_some(())?;
            let holds = self.evaluate(truth, &point)? != 0;
            point[counter] += 1;
            Some((point[counter] - 1, holds))
        })
    }

    /// The value's bits in one iteration of the first snapshot, if it comes from loads, counters and inputs alone.
    fn evaluate(&mut self, value: Val, point: &[i64]) -> Option<u64> {
        let node = self.values[value].clone();
        let bits = match node.kind {
            Kind::Constant(bits) => bits,
            Kind::Int(index) => plain_of(&index).eval(point) as u64,
            Kind::Entry(offset) => self.facts.live().cell(cell_at(offset), node.size)?,
            Kind::Load(address) => self.facts.peek(plain_of(&address).eval(point) as u64, node.size)?,
            Kind::Op { op, ty, result, args, .. } => {
                let args: Vec<u64> = args.into_iter().map(|arg| self.evaluate(arg, point)).collect::<Option<_>>()?;
                op.eval(ty, result, &args)
            }
            _ => return None,
        };
        Some(bits & integer_type(node.size).mask())
    }
}
