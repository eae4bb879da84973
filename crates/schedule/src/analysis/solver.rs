//! Questions to isl about conditions whose variables are numbered sparsely.

use outboard_ir::{Cond, Index};
use outboard_isl::{Failure, Set, within};
use outboard_poly::{Bounds, hull_of};
use outboard_reason::ScheduleReason;
use std::cell::RefCell;
use std::time::Duration;

/// For one kernel, whose loops run unaided meanwhile. A judgement of how long a faster order is worth waiting for.
const TIME_LIMIT: Duration = Duration::from_secs(4);

/// Runs `work`, which may ask the questions below.
pub fn within_time_limit<T>(work: impl FnOnce() -> Result<T, ScheduleReason>) -> Result<T, ScheduleReason> {
    within(TIME_LIMIT, work).map_err(|failure| match failure {
        Failure::OutOfTime => ScheduleReason::SchedulingTimedOut { seconds: TIME_LIMIT.as_secs() },
        Failure::Fault(fault) => ScheduleReason::SchedulingSolverFailed { message: fault.to_string() },
    })?
}

/// The variables that `cond` uses, in order.
pub fn variables(cond: &Cond) -> Vec<usize> {
    let vars = RefCell::new(Vec::new());
    cond.any_var(&|var| {
        vars.borrow_mut().push(var);
        false
    });
    let mut vars = vars.into_inner();
    vars.sort_unstable();
    vars.dedup();
    vars
}

/// A set over only the variables that are used, which is much quicker for isl.
struct Dense {
    vars: Vec<usize>,
    set: Set,
}

impl Dense {
    fn new(cond: &Cond, extra: Option<&Index>) -> Dense {
        let vars = variables(&Cond::All([cond.clone()].into_iter().chain(extra.cloned().map(Cond::Zero)).collect()));
        let set = Set::new(vars.len(), &cond.substitute(&|var| Index::var(vars.partition_point(|other| *other < var))));
        Dense { vars, set }
    }

    fn position(&self, var: usize) -> usize {
        self.vars.partition_point(|other| *other < var)
    }

    fn sparse(&self, set: &Set) -> Cond {
        set.to_cond().substitute(&|position| Index::var(self.vars[position]))
    }
}

pub fn is_feasible(cond: &Cond) -> bool {
    cond.as_constant().unwrap_or_else(|| !Dense::new(cond, None).set.is_empty())
}

pub fn both_feasible(a: &Cond, b: Cond) -> bool {
    is_feasible(&Cond::all([b, a.clone()]))
}

/// The least and greatest value of `index` where `cond` holds.
pub fn limits(cond: &Cond, index: &Index) -> Option<(i64, i64)> {
    let dense = Dense::new(cond, Some(index));
    let index = index.substitute(&|var| Index::var(dense.position(var)));
    dense.set.min(&index).zip(dense.set.max(&index))
}

/// Affine constraints without `var` that hold wherever `constraints` do.
pub fn without(constraints: &[Cond], var: usize) -> Vec<Cond> {
    if !constraints.iter().any(|constraint| constraint.any_var(&|other| other == var)) {
        return constraints.to_vec();
    }
    let dense = Dense::new(&Cond::all(constraints.to_vec()), None);
    let at = dense.position(var);
    dense.sparse(&dense.set.shadow(at..at + 1).without_divs().without_redundancy()).conjuncts()
}

/// The limits of `var` over all the shadows, which then lose it. A shadow is a domain projected onto the outer loops.
pub fn take_bounds(shadows: &mut Vec<Vec<Cond>>, var: usize) -> Result<Bounds, ScheduleReason> {
    shadows.retain(|shadow| !shadow.contains(&Cond::FALSE));
    let each: Vec<Bounds> = shadows.iter().map(|shadow| Bounds::of(shadow.clone(), var)).collect();
    if each.is_empty() {
        return Ok(Bounds { lower: vec![0.into()], upper: vec![(-1).into()] });
    }
    shadows.iter_mut().for_each(|shadow| *shadow = without(shadow, var));
    if each.iter().all(Bounds::is_finite) { Ok(hull_of(&each)) } else { Err(ScheduleReason::LoopBoundsNotFound) }
}

/// Disjoint conjunctions that make up `cond`, as simple as they can be where `known` holds.
pub fn convex_parts(cond: &Cond, known: &Cond) -> Vec<Vec<Cond>> {
    let dense = Dense::new(&Cond::all([cond.clone(), known.clone()]), None);
    let whole = dense.set.coalesce();
    let hull = whole.hull();
    let parts = if whole.piece_count() > 1 && hull.is_subset(&whole) { vec![hull] } else { whole.pieces() };
    let constraints = |part: &Set| {
        // Loop bounds come from the affine constraints alone, so those must bound every variable.
        let exact = dense.sparse(&part.with_equalities().without_redundancy());
        let is_affine = exact.clone().conjuncts().iter().all(Cond::is_affine_constraint);
        if is_affine { exact } else { Cond::all([exact, dense.sparse(&part.without_divs().without_redundancy())]) }
            .conjuncts()
    };
    parts.iter().map(constraints).collect()
}
