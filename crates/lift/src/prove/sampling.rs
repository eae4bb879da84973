//! Evaluates conditions on the program's own data, to guess how its branches go. A guess is only ever checked by an
//! escape, so a wrong one costs time.

use super::facts::split_form;
use super::value::{Kind, Val, integer_type};
use super::{COUNTERS, DIMS, Prover};
use outboard_isl::Set;

/// Each page takes a tick of the program to fetch.
const MAX_FETCHES: usize = 16;

impl Prover<'_> {
    /// The first of the first snapshot's iterations in `domain`, after `skipped` of the loop `counter`.
    pub fn first_point(&self, domain: &Set, counter: usize, skipped: i64) -> Option<Vec<i64>> {
        let iterations = domain.at(&self.facts.point(0));
        let first = (COUNTERS..DIMS).fold(iterations, |set, var| {
            let least = set.min(&outboard_ir::Index::var(var)).unwrap_or(0);
            set.fix(var, least + if var == counter { skipped } else { 0 })
        });
        first.sample()
    }

    /// A truth value at `start` and at the iterations of the loop `counter` after it, as far as it can be had.
    pub fn samples(
        &mut self,
        truth: Val,
        domain: &Set,
        start: Vec<i64>,
        counter: usize,
    ) -> impl Iterator<Item = (i64, bool)> {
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
            Kind::Int(index) => split_form(&index).0.eval(point) as u64,
            Kind::Entry(offset) => {
                outboard_contract::Machine::cell(&self.facts.live(), super::state::cell_at(offset), node.size)?
            }
            Kind::Load(address) => self.facts.peek(split_form(&address).0.eval(point) as u64, node.size)?,
            Kind::Op { op, ty, result, args, .. } => {
                let args: Vec<u64> = args.into_iter().map(|arg| self.evaluate(arg, point)).collect::<Option<_>>()?;
                op.eval(ty, result, &args)
            }
            _ => return None,
        };
        Some(bits & integer_type(node.size).mask())
    }
}
