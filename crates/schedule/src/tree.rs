//! A finished schedule: loops that an engine can translate one by one.

use outboard_ir::{Access, Array, Cond, Index, NodeId, Statement};

pub struct Schedule {
    /// Every thread of the team runs this.
    pub body: Vec<Node>,
    /// The kernel's arrays as they must be stored. A temporary may have fewer rows than the kernel declares.
    pub arrays: Vec<Array>,
    /// Each thread's own arrays, with constant dimensions. They are numbered after the kernel's.
    pub panels: Vec<Array>,
    /// One more than the highest variable.
    pub vars: usize,
    /// A launch is most efficient for a multiple of this many iterations of the kernel's outer loop.
    pub granule: u64,
    /// Whether more than one thread has work.
    pub parallel: bool,
    /// Whether any statement is computed for several iterations at once.
    pub blocked: bool,
}

/// A variable and its inclusive limits.
#[derive(Clone, Debug)]
pub struct Span {
    pub var: usize,
    pub first: Index,
    pub last: Index,
}

/// `count` copies of the statement, for `var`, `var + 1` and so on, in that order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rows {
    pub var: usize,
    pub count: usize,
}

/// `count` vectors of `width` lanes, from `var` upwards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lanes {
    pub var: usize,
    pub width: usize,
    pub count: usize,
}

/// A statement, with what an engine must know to run several instances of it at once.
#[derive(Clone, Debug)]
pub struct Work {
    pub statement: Statement,
    /// The instance's place in the kernel's own order.
    pub time: Vec<Index>,
    /// Loads that may see this block's or sweep's own stores. All others may be done early.
    pub volatile: Vec<NodeId>,
    /// Loads of what the previous step of a block's inner loop stored.
    pub carried: Vec<NodeId>,
    /// Whether a block's store may wait until its inner loop ends.
    pub accumulates: bool,
}

#[derive(Clone, Debug)]
pub enum Node {
    Loop {
        span: Span,
        step: i64,
        body: Vec<Node>,
    },
    Let {
        var: usize,
        value: Index,
    },
    If {
        cond: Cond,
        body: Vec<Node>,
    },
    /// Rows by lanes of a statement, once or for each step of `inner`.
    Block {
        work: Work,
        rows: Option<Rows>,
        lanes: Option<Lanes>,
        inner: Option<Span>,
    },
    /// Rows by lanes of a value that stays in registers. The first stage sets it, the second updates it for each of
    /// the terms, and the third uses it. Their carried loads stand for it.
    Fold {
        stages: Box<[Work; 3]>,
        rows: Option<Rows>,
        lanes: Option<Lanes>,
        terms: Vec<Span>,
    },
    /// Statements in order, for each vector of the lanes.
    Lockstep {
        works: Vec<Work>,
        lanes: Option<Lanes>,
    },
    /// A vector loop over any range.
    Sweep {
        work: Work,
        rows: Option<Rows>,
        span: Span,
        width: usize,
    },
    /// Runs on the first thread only.
    Alone(Vec<Node>),
    /// A loop of which each thread takes one contiguous part.
    Share {
        span: Span,
        step: i64,
        body: Vec<Node>,
    },
    /// Runs on whichever thread claims it. Tasks are numbered as they are met.
    Task(Vec<Node>),
    /// Waits until the previous task has posted this step or a later one. `None` is the end.
    Wait(Option<Index>),
    /// Tells the next task that this one has finished the step.
    Post(Option<Index>),
    /// Waits for all threads. Tasks are then numbered from zero again.
    Barrier,
}

impl Lanes {
    /// How many iterations the vectors hold together.
    pub fn iterations(self) -> i64 {
        (self.width * self.count) as i64
    }
}

impl Work {
    /// A statement whose instances neither read nor overwrite each other's cells.
    pub fn independent(statement: Statement, time: Vec<Index>) -> Work {
        Work { statement, time, volatile: Vec::new(), carried: Vec::new(), accumulates: false }
    }

    /// How many iterations of the kernel's outer loop these rows and lanes span.
    fn outer_extent(&self, rows: Option<Rows>, lanes: Option<Lanes>) -> usize {
        let Some(outer) = self.time.iter().find(|index| index.any_var(&|_| true)) else { return 1 };
        let rows = rows.map(|rows| (rows.var, rows.count));
        let axes = rows.into_iter().chain(lanes.map(|lanes| (lanes.var, lanes.width * lanes.count)));
        axes.filter(|(own, _)| outer.any_var(&|var| var == *own)).map(|(_, extent)| extent).product()
    }
}

fn outer_block(nodes: &[Node]) -> usize {
    let each = nodes.iter().map(|node| match node {
        Node::Block { work, rows, lanes, .. } => work.outer_extent(*rows, *lanes),
        Node::Fold { stages, rows, lanes, .. } => stages[0].outer_extent(*rows, *lanes),
        Node::Lockstep { works, lanes } => works.first().map_or(1, |work| work.outer_extent(None, *lanes)),
        Node::Sweep { work, rows, span, width } => {
            work.outer_extent(*rows, Some(Lanes { var: span.var, width: *width, count: 1 }))
        }
        Node::Loop { body, .. }
        | Node::If { body, .. }
        | Node::Share { body, .. }
        | Node::Alone(body)
        | Node::Task(body) => outer_block(body),
        Node::Let { .. } | Node::Wait(_) | Node::Post(_) | Node::Barrier => 1,
    });
    each.max().unwrap_or(1)
}

impl Node {
    pub(crate) fn change_accesses(&mut self, change: &dyn Fn(&mut Access)) {
        match self {
            Node::Block { work, .. } | Node::Sweep { work, .. } => work.statement.accesses_mut().for_each(change),
            Node::Fold { stages, .. } => {
                stages.iter_mut().flat_map(|work| work.statement.accesses_mut()).for_each(change)
            }
            Node::Lockstep { works, .. } => {
                works.iter_mut().flat_map(|work| work.statement.accesses_mut()).for_each(change)
            }
            Node::Loop { body, .. }
            | Node::If { body, .. }
            | Node::Share { body, .. }
            | Node::Alone(body)
            | Node::Task(body) => body.iter_mut().for_each(|node| node.change_accesses(change)),
            Node::Let { .. } | Node::Wait(_) | Node::Post(_) | Node::Barrier => {}
        }
    }
}

impl Schedule {
    /// This, and when all threads have finished it, `next`.
    pub(crate) fn then(mut self, mut next: Schedule) -> Schedule {
        let is_panel = |access: &Access| access.array >= self.arrays.len();
        let renumber = |access: &mut Access| access.array += if is_panel(access) { self.panels.len() } else { 0 };
        next.body.iter_mut().for_each(|node| node.change_accesses(&renumber));
        self.body.extend((!matches!(self.body.last(), Some(Node::Barrier))).then_some(Node::Barrier));
        Schedule {
            body: [self.body, next.body].concat(),
            arrays: self.arrays,
            panels: [self.panels, next.panels].concat(),
            vars: self.vars.max(next.vars),
            granule: 1,
            parallel: self.parallel || next.parallel,
            blocked: self.blocked || next.blocked,
        }
    }

    /// The fewest iterations of the kernel's outer loop that fill each block of registers.
    pub fn outer_block(&self) -> u64 {
        outer_block(&self.body) as u64
    }
}
