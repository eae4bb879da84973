//! Rolls vectorised and unrolled loops back up, with their peeled heads and their tails.
//!
//! A rolled loop is a few templates over a new counter. Each old statement must be a template at some value of
//! that counter, and every pair of instances that touch one cell must keep its order.

use super::dataflow::Flow;
use super::line::{Line, Order};
use super::matching::{Swaps, collision, collisions, renamed, same_statement};
use crate::proof::Proof;
use crate::stop::Lifting;
use crate::symbolic::vars::{COUNTERS, DIMS, gcd};
use outboard_ir::{Access, Atom, Cond, Index, Statement, Value};
use outboard_isl::Set;
use std::collections::BTreeSet;

/// The variable for a second instance of the counter.
const SPARE: usize = DIMS - 1;
/// The most iterations that one step of another counter may move a statement by. A judgement: unrolling multiplies by
/// less, and a row by more.
const MAX_POSITION_FACTOR: i64 = 256;

/// An old statement as instances of a template.
#[derive(Clone)]
struct Member {
    template: usize,
    line: Line,
    /// The new counter, in terms of the old one.
    position: Index,
    /// Over the new counter.
    instances: Set,
}

/// A statement of the new body.
#[derive(Clone)]
struct Template {
    order: Order,
    statement: Statement,
}

/// An old statement that has been matched with a template, and is not yet a member.
struct Matched<'l> {
    template: usize,
    line: &'l Line,
    position: Index,
}

#[derive(Clone)]
struct Rolled {
    counter: usize,
    templates: Vec<Template>,
    members: Vec<Member>,
    swaps: Swaps,
}

pub fn reroll(proof: &mut Proof, flow: &mut Flow) -> Lifting<()> {
    flow.lines = std::mem::take(&mut flow.lines).into_iter().flat_map(without_choices).collect();
    join_twins(proof, &mut flow.lines, &mut flow.swaps)?;
    let mut done = BTreeSet::new();
    loop {
        let lines = &flow.lines;
        let paths =
            lines.iter().map(|line| &line.path).filter(|path| !done.contains(*path) && is_innermost(lines, path));
        let size = |path: &&Vec<usize>| lines.iter().filter(|line| line.path == **path).count();
        // The outer loop's counter belongs to the launch, and keeps its meaning.
        let Some(path) = paths.filter(|path| path.len() > 1).rev().max_by_key(size).cloned() else { return Ok(()) };
        if roll_loop(proof, &mut flow.lines, &path, &mut flow.swaps)? {
            let inside = flow.lines.iter().filter(|line| line.path == path).flat_map(|line| &line.statement.target);
            let regions = flow.regions;
            for temp in inside.filter_map(|target| target.array.checked_sub(regions)) {
                flow.temps[temp].private_depth = flow.temps[temp].private_depth.min(path.len() - 1);
            }
        }
        done.insert(path);
    }
}

/// Rolls up a nest that is one loop. Gives how many iterations one of the original's has become.
pub fn reroll_outermost(proof: &mut Proof, flow: &mut Flow) -> Lifting<i64> {
    let lines = &flow.lines;
    let is_plain = |line: &Line| line.path.len() == 1 && line.domain.is_plainly(&lines[0].domain);
    let slopes = lines.iter().flat_map(|line| indices(&line.statement)).map(|index| index.slope(COUNTERS));
    let step = slopes.fold(0, |step, slope| slope.map_or(1, |slope| gcd(step, slope)));
    if !flow.temps.is_empty() || !lines.iter().all(is_plain) || step == 0 {
        return Ok(1);
    }
    for lanes in (2..=lines.len() as i64).rev().filter(|lanes| step % lanes == 0) {
        // A launch ends between two of the original's iterations, so no instance may move to another.
        let stays = |member: &Member| {
            (member.position.clone() - Index::var(COUNTERS) * lanes)
                .as_constant()
                .is_some_and(|at| (0..lanes).contains(&at))
        };
        if let Some(rolled) = Rolled::new(proof, lines, COUNTERS, lanes)
            && rolled.members.iter().all(stays)
            && rolled.keeps_order(proof, 0)?
        {
            flow.lines = rolled.lines(&lines[0].path);
            flow.swaps.include(rolled.swaps);
            return Ok(lanes);
        }
    }
    Ok(1)
}

fn is_innermost(lines: &[Line], path: &[usize]) -> bool {
    !lines.iter().any(|line| line.path.len() > path.len() && line.path.starts_with(path))
}

fn indices(statement: &Statement) -> impl Iterator<Item = &Index> {
    let as_data = statement
        .nodes
        .iter()
        .filter_map(|node| if let Value::Index(index) = &node.value { Some(index) } else { None });
    statement.target.iter().chain(statement.loads()).flat_map(|access| &access.subscripts).chain(as_data)
}

/// Splits a line where its subscripts change from one formula to another.
fn without_choices(line: Line) -> Vec<Line> {
    let is_bent = |index: &&Index| index.any_atom(&|atom| matches!(atom, Atom::If(..) | Atom::Min(_) | Atom::Max(_)));
    let Some(bent) = indices(&line.statement).find(is_bent).cloned() else { return vec![line] };
    let parts = line.domain.split(&bent).into_iter();
    let each = parts.flat_map(|(domain, straight)| {
        let mut statement = line.statement.clone();
        statement.rewrite(&|index| {
            if index.terms() == bent.terms() {
                straight.clone() + (index.constant() - bent.constant())
            } else {
                index.clone()
            }
        });
        without_choices(Line { domain, statement, ..line.clone() })
    });
    each.collect()
}

fn sample(proof: &Proof, domain: &Set) -> Option<Vec<i64>> {
    proof.facts.witness(domain).and_then(|(_, iterations)| iterations.sample()).or_else(|| domain.sample())
}

/// Whether `moved` can change places with `others` within one iteration of the first `shared` loops.
fn can_cross<'l>(
    proof: &mut Proof,
    moved: &Line,
    others: impl Iterator<Item = &'l Line>,
    shared: usize,
) -> Lifting<bool> {
    for other in others {
        if let Some(set) = collisions(moved, other, COUNTERS + shared, SPARE)
            && !proof.facts.rule_out(&set)?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Makes one statement of copies on different paths, as where each version of a loop clears its accumulator.
fn join_twins(proof: &mut Proof, lines: &mut Vec<Line>, swaps: &mut Swaps) -> Lifting<()> {
    let mut later = 1;
    'lines: while later < lines.len() {
        let line = lines[later].clone();
        let could_match = |other: &Line| {
            other.path == line.path
                && other.statement.nodes.len() == line.statement.nodes.len()
                && other.statement.target.as_ref().map(|t| t.array) == line.statement.target.as_ref().map(|t| t.array)
                && !other.domain.is_plainly(&line.domain)
        };
        for earlier in (0..later).filter(|earlier| could_match(&lines[*earlier])).collect::<Vec<_>>() {
            let twin = &lines[earlier];
            let covers = |(general, special): (&Line, &Line)| {
                let (point, may_swap) = (sample(proof, &special.domain)?, !proof.hints.keeps_operand_order);
                let terms = same_statement(&general.statement, &special.statement, &special.domain, &point, may_swap)?;
                Some((general.statement.clone(), terms))
            };
            let Some((statement, terms)) = [(twin, &line), (&line, twin)].into_iter().find_map(covers) else {
                continue;
            };
            if twin.domain.intersect(&line.domain).is_empty()
                && can_cross(proof, &line, lines[earlier + 1..later].iter(), line.path.len())?
            {
                lines[earlier] = Line { domain: twin.domain.union(&line.domain).coalesce(), statement, ..twin.clone() };
                lines.remove(later);
                swaps.include(terms);
                continue 'lines;
            }
        }
        later += 1;
    }
    Ok(())
}

/// Whether the loop changed.
fn roll_loop(proof: &mut Proof, lines: &mut Vec<Line>, path: &[usize], swaps: &mut Swaps) -> Lifting<bool> {
    let (parent, counter) = (&path[..path.len() - 1], COUNTERS + path.len() - 1);
    let own: Vec<Line> = lines.iter().filter(|line| line.path == path).cloned().collect();
    let moving = own.iter().flat_map(|line| indices(&line.statement));
    let Some(step) = moving.map(|index| index.slope(counter)).try_fold(0, |step, slope| Some(gcd(step, slope?))) else {
        return Ok(false);
    };
    let mut found = None;
    for lanes in (1..=own.len() as i64).rev().filter(|lanes| step % lanes == 0 && (step != 0 || *lanes == 1)) {
        if let Some(rolled) = Rolled::new(proof, &own, counter, lanes)
            && rolled.keeps_order(proof, 0)?
        {
            found = Some(rolled);
            break;
        }
    }
    let Some(mut rolled) = found else { return Ok(false) };
    let first = lines.iter().position(|line| line.path == path).unwrap_or(0);
    let mut after = lines.split_off(first);
    after.drain(..own.len());
    let mut before: Vec<Line> = lines.drain(..).rev().collect();
    for side in [&mut after, &mut before] {
        let mut at = 0;
        while side.get(at).is_some_and(|line| line.path.starts_with(parent)) {
            let child = side[at].path.get(parent.len()).copied();
            let len = side[at..]
                .iter()
                .take_while(|line| child.is_some() && line.path.get(parent.len()).copied() == child)
                .count()
                .max(1);
            if rolled.absorb(proof, &side[at..at + len], &side[..at], path.len())? {
                side.drain(at..at + len);
            } else {
                at += len;
            }
        }
    }
    let changed = rolled.members.len() > rolled.templates.len();
    lines.extend(before.into_iter().rev());
    lines.extend(if changed { rolled.lines(path) } else { own });
    lines.extend(after);
    swaps.include(rolled.swaps);
    Ok(changed)
}

impl Rolled {
    /// Reads the loop's body as `lanes` copies of a shorter one.
    fn new(proof: &Proof, lines: &[Line], counter: usize, lanes: i64) -> Option<Rolled> {
        let mut rolled = Rolled { counter, templates: Vec::new(), members: Vec::new(), swaps: Swaps::default() };
        let is_peeled = |line: &&Line| line.domain.implies(&Index::var(counter).at_most(0));
        let (peeled, regular): (Vec<&Line>, Vec<&Line>) = lines.iter().partition(is_peeled);
        let mut placed: Vec<Matched> = Vec::new();
        let scaled = Index::var(counter) * lanes;
        for line in if regular.is_empty() { &peeled } else { &regular } {
            let (template, position) = rolled.find(proof, line).unwrap_or_else(|| {
                let mut template = line.statement.clone();
                template.rewrite(&|index| {
                    index.clone() + Index::var(counter) * (index.factor(counter) / lanes - index.factor(counter))
                });
                rolled.templates.push(Template { order: line.order, statement: template });
                (rolled.templates.len() - 1, scaled.clone())
            });
            placed.push(Matched { template, line, position });
            if rolled.templates.len() * lanes as usize > lines.len() {
                return None;
            }
        }
        // Every template starts at lane zero, and counts from where the source loop did, not from after a peeled head.
        let origin = rolled.templates[0].statement.clone();
        let origin = indices(&origin)
            .find_map(|index| exact_quotient(&bent_part(index), index.factor(counter)))
            .unwrap_or_default();
        for template in 0..rolled.templates.len() {
            let own = || placed.iter().filter(|entry| entry.template == template);
            let lane = |entry: &Matched| (entry.position.clone() - scaled.clone()).as_constant();
            let (least, order) = own().filter_map(|entry| Some((lane(entry)?, entry.line.order))).min()?;
            if !(least..least + lanes).all(|wanted| own().any(|entry| lane(entry) == Some(wanted))) {
                return None;
            }
            let shift = origin.clone() - least;
            rolled.templates[template] = Template {
                order,
                statement: renamed(
                    &rolled.templates[template].statement,
                    counter,
                    &(Index::var(counter) - shift.clone()),
                ),
            };
            placed
                .iter_mut()
                .filter(|entry| entry.template == template)
                .for_each(|entry| entry.position = entry.position.clone() + shift.clone());
        }
        for line in peeled.iter().filter(|_| !regular.is_empty()) {
            let (template, position) = rolled.find(proof, line).unwrap_or_else(|| {
                let sibling = placed.iter().find(|entry| entry.line.order == line.order);
                let order = sibling.map_or(line.order, |entry| rolled.templates[entry.template].order);
                rolled.templates.push(Template { order, statement: renamed(&line.statement, counter, &0.into()) });
                (
                    rolled.templates.len() - 1,
                    sibling.map_or(scaled.clone() + origin.clone(), |entry| entry.position.clone()),
                )
            });
            placed.push(Matched { template, line, position });
        }
        placed
            .into_iter()
            .all(|Matched { template, line, position }| rolled.add(template, line, position))
            .then_some(rolled)
    }

    /// The template that `line` is an instance of, and at which position. Notes the swaps that this takes.
    fn find(&mut self, proof: &Proof, line: &Line) -> Option<(usize, Index)> {
        let mut point = None;
        let theirs: Vec<&Access> = line.statement.target.iter().chain(line.statement.loads()).collect();
        for (number, Template { statement: template, .. }) in self.templates.iter().enumerate() {
            let array_of = |statement: &Statement| statement.target.as_ref().map(|target| target.array);
            let moves =
                |access: &&Access| access.subscripts.first().is_some_and(|offset| offset.factor(self.counter) != 0);
            let Some(key) = template.target.iter().chain(template.loads()).find(moves) else { continue };
            if array_of(template) != array_of(&line.statement) {
                continue;
            }
            let (step, start) =
                (key.subscripts[0].factor(self.counter), key.subscripts[0].replace(self.counter, &0.into()));
            let candidates = if template.target.as_ref() == Some(key) { &theirs[..1] } else { &theirs[..] };
            for access in candidates.iter().filter(|access| access.array == key.array) {
                let distance = access.subscripts[0].clone() - start.clone();
                let reduced = || exact_quotient(&line.domain.reduce(&distance), step);
                let Some(position) = exact_quotient(&distance, step).or_else(reduced) else { continue };
                let point = point.get_or_insert_with(|| sample(proof, &line.domain)).as_ref()?;
                let (instance, may_swap) =
                    (|| renamed(template, self.counter, &position), !proof.hints.keeps_operand_order);
                if is_nearby(&position)
                    && let Some(swaps) = same_statement(&instance(), &line.statement, &line.domain, point, may_swap)
                {
                    self.swaps.include(swaps);
                    return Some((number, position));
                }
            }
        }
        None
    }

    /// Fails if two old instances would become one.
    fn add(&mut self, template: usize, line: &Line, position: Index) -> bool {
        let in_loop = COUNTERS + line.path.len() > self.counter;
        match position.slope(self.counter) {
            None => return false,
            Some(0) if in_loop && !line.domain.implies(&Index::var(self.counter).equals(0)) => return false,
            _ => {}
        }
        let graph = line.domain.and(&Index::var(SPARE).equals(position.clone()));
        let instances = graph.exists(self.counter..self.counter + 1).replace(SPARE, &Index::var(self.counter));
        let is_other_lane = |other: &Member| {
            let distance = (other.position.clone() - position.clone()).as_constant();
            distance
                .is_some_and(|distance| distance.checked_rem(position.factor(self.counter)).unwrap_or(distance) != 0)
        };
        let mut siblings = self.members.iter().filter(|other| other.template == template && !is_other_lane(other));
        if siblings.any(|other| !other.instances.intersect(&instances).is_empty()) {
            return false;
        }
        self.members.push(Member { template, line: line.clone(), position, instances });
        true
    }

    /// Takes in a statement or a whole loop that `between` separates from this loop.
    fn absorb(&mut self, proof: &mut Proof, unit: &[Line], between: &[Line], depth: usize) -> Lifting<bool> {
        let mut grown = self.clone();
        let found = unit.iter().map(|line| grown.find(proof, line).filter(|_| line.path.len() <= depth));
        let Some(found) = found.collect::<Option<Vec<_>>>() else { return Ok(false) };
        for (line, (template, position)) in unit.iter().zip(found) {
            if !grown.add(template, line, position) || !can_cross(proof, line, between.iter(), depth - 1)? {
                return Ok(false);
            }
        }
        let fits = grown.keeps_order(proof, self.members.len())?;
        if fits {
            *self = grown;
        }
        Ok(fits)
    }

    /// The old counter of a member's instance at `position`.
    fn old_counter(&self, member: &Member, position: usize) -> Index {
        let step = member.position.factor(self.counter);
        let start = member.position.replace(self.counter, &0.into());
        if step == 0 { 0.into() } else { ((Index::var(position) - start) * step.signum()).floor_div(step.abs()) }
    }

    /// Checks the pairs of members that have one from `checked` on.
    fn keeps_order(&self, proof: &mut Proof, checked: usize) -> Lifting<bool> {
        let (first, second) = (Index::var(self.counter), Index::var(SPARE));
        let rank = |member: &Member| (self.templates[member.template].order, member.template);
        let mut hazards = std::collections::HashMap::new();
        for (m, a) in self.members.iter().enumerate() {
            for b in &self.members[if m < checked { checked } else { 0 }..] {
                // When `a` now runs before `b`, and they collide.
                let hazard = hazards.entry((a.template, b.template)).or_insert_with(|| {
                    let later = renamed(&self.templates[b.template].statement, self.counter, &second);
                    let now_before = first.clone().at_most(second.clone() - i64::from(rank(a) >= rank(b)));
                    let cond = Cond::all([collision(&self.templates[a.template].statement, &later), now_before]);
                    Some(Set::new(DIMS, &cond)).filter(|set| !set.is_empty())
                });
                let Some(hazard) = hazard else { continue };
                let same_loop = a.line.path == b.line.path && COUNTERS + a.line.path.len() > self.counter;
                let step = a.position.factor(self.counter);
                let was_after = match (same_loop, (b.position.clone() - a.position.clone()).as_constant()) {
                    (false, _) if a.line.order < b.line.order => continue,
                    (false, _) => Cond::TRUE,
                    (true, Some(distance))
                        if distance.abs() < step
                            && (distance, rank(b)).cmp(&(0, rank(a))) == b.line.order.cmp(&a.line.order) =>
                    {
                        continue;
                    }
                    (true, _) => {
                        let (own, other) = (self.old_counter(a, self.counter), self.old_counter(b, SPARE));
                        own.at_least(other + i64::from(a.line.order < b.line.order))
                    }
                };
                let both = a.instances.intersect(&b.instances.replace(self.counter, &second));
                if !proof.facts.rule_out(&both.intersect(hazard).and(&was_after))? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn lines(&self, path: &[usize]) -> Vec<Line> {
        let line = |(number, Template { order, statement }): (usize, &Template)| {
            let own = self.members.iter().filter(|member| member.template == number);
            let domain = own.map(|member| member.instances.clone()).reduce(|a, b| a.union(&b))?;
            Some(Line { path: path.to_vec(), order: *order, domain, statement: statement.clone() })
        };
        let mut lines: Vec<Line> = self.templates.iter().enumerate().filter_map(line).collect();
        lines.sort_by_key(|line| line.order);
        lines
    }
}

fn exact_quotient(index: &Index, divisor: i64) -> Option<Index> {
    let divides = divisor != 0
        && index.terms().iter().map(|(_, factor)| *factor).chain([index.constant()]).all(|n| n % divisor == 0);
    divides.then(|| (index.clone() * divisor.signum()).floor_div(divisor.abs()))
}

fn bent_part(index: &Index) -> Index {
    let bent = index.terms().iter().filter(|(atom, _)| !matches!(atom, Atom::Var(_)));
    bent.fold(Index::default(), |sum, (atom, factor)| sum + Index::from(atom.clone()) * *factor)
}

/// A statement that matches only rows away is another statement, not another iteration.
fn is_nearby(position: &Index) -> bool {
    position.terms().iter().all(|(_, factor)| factor.abs() <= MAX_POSITION_FACTOR)
}
