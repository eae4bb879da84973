//! Puts together the states of paths that meet.

use crate::proof::Proof;
use crate::stop::Lifting;
use crate::symbolic::flags::Flags;
use crate::symbolic::state::State;
use outboard_reason::LiftReason;

/// Joins states until those that are left have disjoint domains and different predicates.
pub fn join_all(proof: &mut Proof, mut states: Vec<State>) -> Lifting<Vec<State>> {
    let mut joined: Vec<State> = Vec::new();
    while let Some(state) = states.pop() {
        let shares = |other: &State| {
            other.predicate != state.predicate && proof.facts.is_possible(&other.domain.intersect(&state.domain))
        };
        if let Some(at) = joined.iter().position(shares) {
            let other = joined.remove(at);
            states.extend(join_on_data(proof, state, other)?);
        } else if let Some(at) = joined.iter().position(|other| other.predicate == state.predicate) {
            let other = joined.remove(at);
            states.push(join_on_counters(proof, state, &other));
        } else {
            for other in &joined {
                proof.facts.exclude(&other.domain.intersect(&state.domain), LiftReason::BranchNotUnderstood)?;
            }
            joined.push(state);
        }
    }
    Ok(joined)
}

/// For states with one predicate, in different iterations.
fn join_on_counters(proof: &mut Proof, mut yes: State, no: &State) -> State {
    let shared = yes.origins.iter().zip(&no.origins).take_while(|(a, b)| a.is_plainly(b)).count();
    yes.origins.truncate(shared);
    let both = yes.domain.union(&no.domain);
    let whole = yes.origins.pop_if(|origin| origin.intersect(&proof.facts.assumed.context).is_subset(&both));
    let whole = whole.unwrap_or_else(|| both.coalesce());
    let cond = std::mem::replace(&mut yes.domain, whole).gist(&yes.domain).to_cond();
    proof.advance(&yes);
    if yes.flags != no.flags {
        yes.flags = Flags::Either(proof.values.test(cond.clone()), Box::new([yes.flags.clone(), no.flags.clone()]));
    }
    yes.join(no, &mut proof.values, |values, yes, no| values.choice(&cond, yes, no));
    yes
}

/// For states with different predicates, in some of the same iterations. The other iterations stay apart.
fn join_on_data(proof: &mut Proof, mut yes: State, no: State) -> Lifting<Vec<State>> {
    let mut states = Vec::new();
    if !yes.domain.is_plainly(&no.domain) {
        for (own, other) in [(&yes, &no), (&no, &yes)] {
            let alone = own.domain.subtract(&other.domain).coalesce();
            if !proof.facts.rule_out(&alone)? {
                states.push(own.narrowed(alone));
            }
        }
        if !states.is_empty() {
            yes = yes.narrowed(yes.domain.intersect(&no.domain).coalesce());
        }
    }
    let either = yes.predicate.or(&no.predicate);
    let truth = std::mem::replace(&mut yes.predicate, either).within(&yes.predicate).value(&mut proof.values);
    proof.advance(&yes);
    if yes.flags != no.flags {
        yes.flags = Flags::Either(truth, Box::new([yes.flags.clone(), no.flags.clone()]));
    }
    // Joins of the same values at a loop's latch and at its exit give one select, placed where the last of them is.
    let (places, scope) = (&proof.loops.places, proof.loops.current);
    yes.join(&no, &mut proof.values, |values, yes, no| {
        let own =
            [truth, yes, no].map(|value| values[value].place).into_iter().filter(|place| places[*place].scope == scope);
        let latest = own
            .clone()
            .max()
            .filter(|latest| own.clone().all(|place| places[place].domain.is_plainly(&places[*latest].domain)));
        let is_inside = |place: &usize| {
            [truth, yes, no].iter().all(|value| {
                values[*value].place <= *place
                    && (places[values[*value].place].scope == scope || values[*value].place == 0)
            })
        };
        let place = latest.filter(is_inside).unwrap_or(values.now);
        values.at(place, |values| values.select(truth, yes, no))
    });
    states.push(yes);
    Ok(states)
}
