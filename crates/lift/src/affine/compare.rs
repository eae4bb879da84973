//! Comparisons: on counters they split the iterations, on addresses they become guards, and on data they stay.

use super::indices::Affine;
use crate::stop::Lifting;
use crate::symbolic::flags::Relation;
use crate::symbolic::value::{Kind, Val};
use crate::symbolic::vars::{COUNT, COUNTERS, DIMS, split_delta};
use outboard_ir::{Cond, Index, Op};
use outboard_isl::Set;

/// Above every address, which has 57 bits at most, and so far below the end of the range that no difference overflows.
const ADDRESS_LIMIT: i64 = 1 << 60;
/// Beyond every index that is compared, yet near enough to subtract one from.
const FAR: i64 = 1 << 62;

fn below(a: Cond, b: Cond, less: Cond) -> Cond {
    let same_sign = Cond::any([Cond::all([a.clone(), b.clone()]), Cond::all([a.negated(), b.negated()])]);
    Cond::any([Cond::all([a, b.negated()]), Cond::all([same_sign, less])])
}

fn relate(relation: Relation, a: Index, b: Index) -> Cond {
    match relation {
        Relation::Equal => a.equals(b),
        Relation::Less => a.at_most(b - 1),
        Relation::Below => below(a.clone().at_least(0), b.clone().at_least(0), a.at_most(b - 1)),
    }
}

impl Affine<'_, '_> {
    /// `ends_loop` says that the outcome sets a trip count, so the operands' distance must be known.
    pub fn compare(&mut self, relation: Relation, a: Val, b: Val, domain: &Set, ends_loop: bool) -> Lifting<Val> {
        if let Some(truth) = self.compare_truth(relation, a, b) {
            return Ok(truth);
        }
        if !self.is_data(a) && !self.is_data(b) {
            let affine = |affine: &mut Self| affine.compare_indices(relation, a, b, domain, ends_loop);
            if let Some(cond) = self.attempt(affine, Option::is_some)? {
                return Ok(self.values.test(cond));
            }
        }
        if relation == Relation::Equal
            && ends_loop
            && let Some(distance) = self.distance(a, b, domain)?
        {
            let (distance, zero) = (self.values.int(8, distance), self.values.constant(8, 0));
            if let Some(cond) = self.compare_indices(relation, distance, zero, domain, true)? {
                return Ok(self.values.test(cond));
            }
        }
        Ok(self.values.op([Op::Eq, Op::Lt, Op::LtUnsigned][relation as usize], &[a, b]))
    }

    /// Tests of what `setcc` or a vector comparison left.
    fn compare_truth(&mut self, relation: Relation, a: Val, b: Val) -> Option<Val> {
        let size = self.values[a].size;
        let a = match &self.values[a].kind {
            Kind::Concat(parts) if parts[1..].iter().all(|high| self.values.bits(*high) == Some(0)) => parts[0],
            _ => a,
        };
        let mask = self.values.widened_truth(a, Op::SignExtend);
        let truth = mask.or(self.values.widened_truth(a, Op::ZeroExtend))?;
        match (relation, self.values.bits(b)?) {
            (Relation::Equal, 0) => Some(self.values.not(truth)),
            (Relation::Equal, 1) if mask.is_none() => Some(truth),
            (Relation::Less, 0) if self.values[a].size == size => mask,
            _ => None,
        }
    }

    fn compare_indices(
        &mut self,
        relation: Relation,
        a: Val,
        b: Val,
        domain: &Set,
        ends_loop: bool,
    ) -> Lifting<Option<Cond>> {
        let (Some(x), Some(y)) = (self.signed(a, domain)?, self.signed(b, domain)?) else { return Ok(None) };
        if [&x, &y]
            .iter()
            .any(|side| side.constant().unsigned_abs() > ADDRESS_LIMIT as u64 / 2 && side.as_constant().is_none())
        {
            return Ok(None);
        }
        if let (Some(x), Some(y)) = (x.as_constant(), y.as_constant()) {
            let holds = [x == y, x < y, (x as u64) < y as u64][relation as usize];
            return Ok(Some(if holds { Cond::TRUE } else { Cond::FALSE }));
        }
        // The distance to the ends of the range would overflow.
        let [x, y] = [x, y].map(|side| side.as_constant().map_or(side, |constant| constant.clamp(-FAR, FAR).into()));
        let moves = [&x, &y].map(|side| self.facts.is_address_like(side));
        if !moves[0] && !moves[1] {
            let (x, y) = (self.facts.resolve(&x)?, self.facts.resolve(&y)?);
            // Most unsigned comparisons are of values that are never negative, and then stay convex.
            let natural = Cond::all([x.clone().at_least(0), y.clone().at_least(0)]);
            let plain = relation == Relation::Below && self.facts.holds(domain, &natural)?;
            return Ok(Some(relate(if plain { Relation::Less } else { relation }, x, y)));
        }
        if moves[0] != moves[1] && !ends_loop {
            let fixed = self.facts.resolve(if moves[0] { &y } else { &x })?;
            let cond = |moving| {
                if moves[0] { relate(relation, moving, fixed.clone()) } else { relate(relation, fixed.clone(), moving) }
            };
            return self.decide(if moves[0] { &x } else { &y }, &cond, domain, false);
        }
        let signed = if relation == Relation::Equal { relation } else { Relation::Less };
        let Some(order) =
            self.decide(&(x.clone() - y.clone()), &|distance| relate(signed, distance, 0.into()), domain, ends_loop)?
        else {
            return Ok(None);
        };
        if relation == Relation::Equal {
            return Ok(Some(order));
        }
        let mut sign = |side: &Index| self.decide(side, &|side| side.at_least(0), domain, false);
        let (Some(x), Some(y)) = (sign(&x)?, sign(&y)?) else { return Ok(None) };
        Ok(Some(if relation == Relation::Below { below(x, y, order) } else { order }))
    }

    /// `cond` of an index that moves with the arrays. If the outcome is the same in every iteration, as for an
    /// alias check, the guard keeps it so and the arrays stay free to move.
    fn decide(
        &mut self,
        index: &Index,
        cond: &dyn Fn(Index) -> Cond,
        domain: &Set,
        must_resolve: bool,
    ) -> Lifting<Option<Cond>> {
        let (plain, delta) = split_delta(index);
        let witness = self.facts.witness(domain).filter(|_| !must_resolve && self.facts.is_address_like(&delta));
        if let Some((sample, iterations)) = witness {
            let seen = cond(plain.clone() + self.facts.variation(&delta)[sample]);
            if !self.facts.exact {
                return Ok(Some(match self.facts.express(&delta) {
                    Some(value) => cond(plain + value),
                    None if iterations.sample().is_some_and(|point| seen.eval(&point)) => Cond::TRUE,
                    None => Cond::FALSE,
                }));
            }
            let always = iterations.implies(&seen);
            if always || iterations.implies(&seen.negated()) {
                let moved = plain + Index::var(COUNT);
                let outcome = if always { cond(moved.clone()) } else { cond(moved.clone()).negated() };
                let safe = Cond::all([outcome, moved.clone().at_least(-ADDRESS_LIMIT), moved.at_most(ADDRESS_LIMIT)]);
                let context = &self.facts.assumed.context;
                let bad = domain.intersect(context).and(&safe.negated()).shadow(COUNTERS..DIMS).without_divs();
                let bad = bad.gist(context).coalesce().to_cond();
                self.facts.assume(
                    bad.negated().substitute(&|var| if var == COUNT { delta.clone() } else { Index::var(var) }),
                );
                return Ok(Some(if always { Cond::TRUE } else { Cond::FALSE }));
            }
        }
        let index = self.facts.resolve(index)?;
        let fits = Cond::all([index.clone().at_least(-ADDRESS_LIMIT), index.clone().at_most(ADDRESS_LIMIT)]);
        Ok((!self.facts.exact || self.facts.holds(domain, &fits)?).then(|| cond(index)))
    }
}
