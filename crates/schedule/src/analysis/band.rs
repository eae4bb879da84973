//! Finds loops that may be tiled together: first among the kernel's own, then by asking isl for skewed ones.

use super::dependence::Hazard;
use super::group::{Group, Row};
use super::piece::{Binding, OWN, Piece};
use super::solver::variables;
use outboard_ir::{Cond, Index};
use outboard_isl::{Ordered, Set, outer_band, within_steps};

// These four keep isl from searches that take long and seldom find a band. They are judgements about isl, and have
// nothing to do with the machine. Past any of them, the kernel's own loops are used.
const SEARCH_STEPS: u64 = 5_000_000;
/// Dependences whose distance involves a size or an outer loop.
const MAX_IRREGULAR: usize = 60;
const MAX_SEARCHED_PIECES: usize = 16;
/// Twice the largest skew that isl may choose.
const BEYOND_ANY_SKEW: i64 = 32;

/// A dependence between the pieces at two positions of a group.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Relation {
    from: usize,
    to: usize,
    cond: Cond,
}

/// Rows along none of which a dependence runs backwards. Empty only if no loop is left.
pub fn find(group: &Group) -> Vec<Row> {
    let own = original(group);
    let deepest = group.pieces.iter().map(|piece| piece.free.len()).max().unwrap_or(0);
    if own.len() >= deepest || deepest < 2 || group.pieces.len() > MAX_SEARCHED_PIECES || reuses_scratch(group) {
        return own;
    }
    let found = within_steps(SEARCH_STEPS, || search(group)).flatten();
    let mut found =
        independent(group, found.unwrap_or_default().into_iter().take_while(|row| group.runs_forwards(row)));
    found.truncate(worth_having(group, &found));
    if found.len() > own.len() { found } else { own }
}

/// How many of the rows to keep. Two that carry nothing already give tiles, threads and a block of registers, and a
/// skew of the loops that remain, as over the taps of a filter, would only cut that block to pieces.
fn worth_having(group: &Group, rows: &[Row]) -> usize {
    let [piece] = &group.pieces[..] else { return rows.len() };
    let parallel = rows.iter().take_while(|row| !group.carries(row)).count();
    let is_plain = |row: &&Row| piece.free.iter().filter(|own| row[0].uses(**own)).count() < 2;
    if parallel < 2 { rows.len() } else { parallel + rows[parallel..].iter().take_while(is_plain).count() }
}

/// Whether a statement overwrites its own results from anywhere along an inner loop, as with a scratch array. No skew
/// undoes that, and isl is slow to find it out.
fn reuses_scratch(group: &Group) -> bool {
    group.dependences.iter().filter(|dep| dep.from == dep.to && dep.hazard == Hazard::Overwrite).any(|dep| {
        let free = &group.piece(dep.from).free;
        free.len() > 3
            && dep.has(&Index::var(free[1]), &Index::var(free[1]), |distance| distance.at_most(-BEYOND_ANY_SKEW))
    })
}

/// The rows of the kernel's own loops that all pieces share, outermost first.
pub fn shared_levels(group: &Group) -> impl Iterator<Item = Row> {
    let first = &group.pieces[0].time;
    let shares = move |level: &usize| {
        group.pieces.iter().all(|piece| piece.time.len() > *level && piece.time[level - 1] == first[level - 1])
    };
    (1..first.len())
        .step_by(2)
        .take_while(shares)
        .map(|level| group.pieces.iter().map(|piece| piece.time[level].clone()).collect())
}

fn original(group: &Group) -> Vec<Row> {
    independent(group, shared_levels(group).filter(|row| group.is_open(row)).take_while(|row| group.runs_forwards(row)))
}

/// The leading rows that can each become a loop of unit steps, without those that add nothing.
fn independent(group: &Group, rows: impl Iterator<Item = Row>) -> Vec<Row> {
    let mut rows: Vec<Row> = rows.collect();
    let mut pieces: Vec<Piece> = group.pieces.clone();
    pieces.iter_mut().enumerate().for_each(|(at, piece)| piece.rows = rows.iter().map(|row| row[at].clone()).collect());
    let mut useful = vec![false; rows.len()];
    for (n, useful) in useful.iter_mut().enumerate() {
        let bindings = pieces.iter().map(|piece| Binding::of(&piece.rows[n], OWN - 1 - n, &piece.free));
        let Some(bindings) = bindings.collect::<Option<Vec<_>>>() else { break };
        *useful = bindings.iter().any(|binding| matches!(binding, Binding::Replace(..)));
        pieces.iter_mut().zip(&bindings).for_each(|(piece, binding)| piece.bind(binding));
    }
    let mut keep = useful.into_iter();
    rows.retain(|_| keep.next() == Some(true));
    rows
}

/// Whether a constraint relates a dependence's two ends.
fn links(part: &Cond) -> bool {
    part.any_var(&|var| (OWN..2 * OWN).contains(&var)) && part.any_var(&|var| var >= 2 * OWN)
}

/// A dependence at a fixed distance means the same without its domain, and is then far quicker to solve for.
fn relaxed(cond: &Cond, from: &Piece, to: &Piece) -> Cond {
    let is_distance = |part: &Cond| match part {
        Cond::Zero(index) | Cond::NonNegative(index) => {
            index.is_affine()
                && !index.any_var(&|var| var < OWN)
                && from.free.iter().all(|own| index.factor(*own) == -index.factor(own + OWN))
        }
        _ => false,
    };
    let linking: Vec<Cond> = cond.clone().conjuncts().into_iter().filter(links).collect();
    let is_tied = |own: &usize| linking.iter().any(|part| part.any_var(&|var| var == *own));
    if from.free == to.free && linking.iter().all(is_distance) && from.free.iter().all(is_tied) {
        Cond::all(linking)
    } else {
        cond.clone()
    }
}

/// The same dependence between loops that never end, unless its distance involves a size.
fn without_far_edges(cond: &Cond) -> Cond {
    let parts = cond.clone().conjuncts();
    if parts.iter().any(|part| links(part) && part.any_var(&|var| var < OWN)) {
        return cond.clone();
    }
    Cond::all(parts.into_iter().filter(|part| !is_far_edge(part)))
}

/// Whether a constraint only limits the sizes, or only ends one loop at a size or a constant. A band that relies on
/// that is shifted by a whole loop's length, and gains nothing. Such constraints make up most of isl's time.
fn is_far_edge(constraint: &Cond) -> bool {
    let Cond::NonNegative(index) = constraint else { return false };
    let own: Vec<usize> = variables(constraint).into_iter().filter(|var| *var >= OWN).collect();
    index.is_affine() && own.len() <= 1 && own.iter().all(|var| index.factor(*var) < 0)
}

fn search(group: &Group) -> Option<Vec<Row>> {
    let mut relations: Vec<Relation> = Vec::new();
    for dependence in &group.dependences {
        let (from, to) = (group.position(dependence.from), group.position(dependence.to));
        relations.push(Relation { from, to, cond: relaxed(&dependence.cond, &group.pieces[from], &group.pieces[to]) });
    }
    relations.sort();
    relations.dedup();
    // isl takes long over many irregular dependences, and they seldom leave a band.
    if relations.iter().filter(|relation| relation.cond.any_var(&|var| var < OWN)).count() > MAX_IRREGULAR {
        return None;
    }
    relations.iter_mut().for_each(|relation| relation.cond = without_far_edges(&relation.cond));
    let mut shared = variables(&Cond::All(relations.iter().map(|relation| relation.cond.clone()).collect()));
    shared.retain(|var| *var < OWN);
    let numbering = |from: &Piece, to: &[usize]| {
        [shared.clone(), from.free.clone(), to.iter().map(|own| own + OWN).collect()].concat()
    };
    let domains: Vec<Set> =
        group.pieces.iter().map(|piece| Set::new(shared.len() + piece.free.len(), &Cond::TRUE)).collect();
    let dense = |Relation { from, to, cond }: &Relation| {
        let vars = numbering(&group.pieces[*from], &group.pieces[*to].free);
        let cond =
            cond.substitute(&|var| Index::var(vars.iter().position(|known| *known == var).unwrap_or(vars.len())));
        Ordered { from: *from, to: *to, pairs: Set::new(vars.len(), &cond).without_divs() }
    };
    let rows = outer_band(shared.len(), &domains, &relations.iter().map(dense).collect::<Vec<_>>())?;
    let sparse = |(index, piece): (&Index, &Piece)| {
        let vars = numbering(piece, &[]);
        index.substitute(&|position| Index::var(vars[position]))
    };
    Some(rows.iter().map(|row| row.iter().zip(&group.pieces).map(sparse).collect()).collect())
}
