//! Unrolls a nest into sites: copies of statements that each run once at the points of a rectangle.

use super::geometry::{Area, Span};
use super::roles::{Role, roles};
use crate::obstacle::Obstacle;
use outboard_ir::{Access, Cond, Index, Item, Kernel, Loop, Node, NodeId, Op, Statement, Value};

// These bound the work of a search that enumerates sites and points. Each is a judgement of what no board could use.
const MAX_SITES: usize = 4096;
const MAX_EXTENT: i64 = 1 << 24;
const MAX_SPANS: usize = 16;
/// A statement that an error quotes is cut to about a line.
const MAX_TEXT: usize = 100;

/// Where and when something runs. Variable 0 is the row, and 1 the column.
#[derive(Clone)]
pub struct Domain {
    /// Along each axis, in order. An axis that it has no loop for is the one point 0.
    pub spans: [Vec<Span>; 2],
    /// Instances run in the lexicographic order of this.
    pub time: Vec<Index>,
}

pub struct Site {
    pub domain: Domain,
    /// It has no predicate.
    pub statement: Statement,
    pub target: Access,
    /// The loads of a matrix that multiplies a vector.
    pub weights: Vec<NodeId>,
    /// The statement as it was written.
    pub text: String,
}

impl Site {
    pub fn excerpt(&self) -> String {
        excerpt(&self.text)
    }
}

fn excerpt(text: &str) -> String {
    if text.len() > MAX_TEXT { format!("{}...", &text[..text.floor_char_boundary(MAX_TEXT)]) } else { text.into() }
}

impl Domain {
    pub fn hull(&self) -> Area {
        self.spans.each_ref().map(|spans| spans[0].hull(spans[spans.len() - 1]))
    }

    pub fn points(&self, axis: usize) -> impl Iterator<Item = i64> {
        self.spans[axis].iter().flat_map(|span| span.points())
    }

    /// The last point that is not after `at`.
    pub fn latest(&self, axis: usize, at: i64) -> Option<i64> {
        self.spans[axis].iter().rev().find(|span| span.start <= at).map(|span| at.min(span.end - 1))
    }

    fn restrict(&mut self, axis: usize, cond: &Cond) {
        let mut kept: Vec<Span> = Vec::new();
        for at in self.points(axis).filter(|at| cond.eval(&[*at; 2])) {
            match kept.last_mut() {
                Some(last) if last.end == at => last.end += 1,
                _ => kept.push(Span::point(at)),
            }
        }
        self.spans[axis] = kept;
    }
}

/// What the enclosing loops and conditions make of the items inside.
#[derive(Clone)]
struct Scope {
    domain: Domain,
    /// Each enclosing loop's counter, in terms of the row and the column.
    counters: Vec<Index>,
    names: Vec<String>,
}

struct Unroller<'a> {
    kernel: &'a Kernel,
    roles: Vec<Role>,
    sites: Vec<Site>,
    position: i64,
}

fn count_loops(item: &Item) -> usize {
    match item {
        Item::For(nest) => 1 + nest.body.iter().map(count_loops).sum::<usize>(),
        Item::If(_, body) => body.iter().map(count_loops).sum(),
        Item::Do(_) => 0,
    }
}

/// The loads of a sum that use every loop, where another that is summed over does not.
fn weights(statement: &Statement, target: &Access, depth: usize) -> Vec<NodeId> {
    let uses_all = |load: &Access| (0..depth).all(|var| load.uses(var));
    let is_vector = |load: &Access| !uses_all(load) && (0..depth).any(|var| load.uses(var) && !target.uses(var));
    let is_matrix = |id: &NodeId| matches!(&statement.nodes[*id].value, Value::Load(load) if uses_all(load));
    (0..statement.nodes.len()).filter(is_matrix).filter(|_| statement.loads().any(is_vector)).collect()
}

/// A store that may not happen stores the old value.
fn unconditional(mut statement: Statement, target: &Access) -> Statement {
    if let Some(when) = statement.when.take() {
        let (ty, old) = (statement.nodes[statement.value].ty, statement.nodes.len());
        statement.nodes.push(Node::leaf(ty, Value::Load(target.clone())));
        statement.nodes.push(Node { args: vec![when, statement.value, old], ..Node::leaf(ty, Value::Op(Op::Select)) });
        statement.value = old + 1;
    }
    statement.pruned(&[])
}

impl Unroller<'_> {
    /// `next_loop` is the number of the first loop among the items.
    fn items(&mut self, items: &[Item], mut next_loop: usize, scope: &Scope) -> Result<(), Obstacle> {
        for item in items.iter().filter(|_| scope.domain.spans.iter().all(|spans| !spans.is_empty())) {
            match item {
                Item::For(nest) => self.nest(nest, next_loop, scope)?,
                Item::If(cond, body) => self.items(body, next_loop, &scope.within(cond)?)?,
                Item::Do(statement) => self.statement(statement, scope)?,
            }
            next_loop += count_loops(item);
        }
        Ok(())
    }

    fn nest(&mut self, nest: &Loop, number: usize, scope: &Scope) -> Result<(), Obstacle> {
        let bound = |index: &Index| index.substitute(&|var| scope.counters[var].clone()).as_constant();
        let Some((start, end)) = bound(&nest.range.start).zip(bound(&nest.range.end)) else {
            return Err(Obstacle::BoundsVary { counter: nest.name.clone() });
        };
        let mut scope = scope.clone();
        self.position += 1;
        scope.names.push(nest.name.clone());
        scope.domain.time.push(self.position.into());
        let copies = match self.roles[number] {
            Role::Unrolled => start..end,
            Role::Axis { lanes, .. } if end - start > lanes * MAX_EXTENT => {
                return Err(Obstacle::LoopTooLong { counter: nest.name.clone(), limit: MAX_EXTENT });
            }
            Role::Axis { axis, lanes } => {
                scope.domain.time.push(Index::var(axis));
                0..lanes
            }
        };
        for copy in copies {
            let mut scope = scope.clone();
            scope.counters.push(match self.roles[number] {
                Role::Unrolled => copy.into(),
                Role::Axis { axis, lanes } => {
                    let [first, end] = [start, end].map(|at| (at - copy + lanes - 1).div_euclid(lanes));
                    scope.domain.spans[axis] = Vec::from_iter((first < end).then_some(Span { start: first, end }));
                    Index::var(axis) * lanes + copy
                }
            });
            self.items(&nest.body, number + 1, &scope)?;
        }
        Ok(())
    }

    fn statement(&mut self, written: &Statement, scope: &Scope) -> Result<(), Obstacle> {
        let Some(target) = &written.target else { return Ok(()) };
        let text = self.kernel.show_statement(written, &scope.names).pop().unwrap_or_default();
        if self.sites.len() == MAX_SITES {
            return Err(Obstacle::TooManyStatements { statement: excerpt(&text), limit: MAX_SITES });
        }
        let statement = unconditional(written.clone(), target);
        let weights = weights(&statement, target, scope.counters.len());
        let (mut statement, mut domain) =
            (statement.substitute(&|var| scope.counters[var].clone()), scope.domain.clone());
        self.position += 1;
        domain.time.push(self.position.into());
        self.sites.extend(statement.target.take().map(|target| Site { domain, statement, target, weights, text }));
        Ok(())
    }
}

impl Scope {
    fn within(&self, cond: &Cond) -> Result<Scope, Obstacle> {
        let mut scope = self.clone();
        for part in cond.substitute(&|var| self.counters[var].clone()).conjuncts() {
            let [along_rows, along_columns] = [0, 1].map(|axis| part.any_var(&|var| var == axis));
            let axis = usize::from(along_columns);
            scope.domain.restrict(axis, &part);
            if along_rows && along_columns || scope.domain.spans[axis].len() > MAX_SPANS {
                return Err(Obstacle::IrregularCondition { condition: cond.show(&self.names) });
            }
        }
        Ok(scope)
    }
}

/// The items have no free variable. The sites come in the order of the text.
pub fn sites(kernel: &Kernel, items: &[Item]) -> Result<Vec<Site>, Obstacle> {
    let mut unroller = Unroller { kernel, roles: roles(items)?, sites: Vec::new(), position: 0 };
    let domain = Domain { spans: [vec![Span::point(0)], vec![Span::point(0)]], time: Vec::new() };
    unroller.items(items, 0, &Scope { domain, counters: Vec::new(), names: Vec::new() })?;
    Ok(unroller.sites)
}
