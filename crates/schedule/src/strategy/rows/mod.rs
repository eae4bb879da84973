//! Fuses a list of nests over the rows of images, so that a row passes through all of them while it is in the cache.
//!
//! Each nest lags behind those whose rows it needs. Time is cut into blocks, which threads take in turn, and a block
//! waits for the one before it only where rows cross between them. Temporaries shrink to the rows that are alive.

mod interleave;
mod stages;

use super::general;
use crate::context::Context;
use crate::machine::Machine;
use crate::tree::{Node, Schedule, Span};
use interleave::interleave;
use outboard_ir::{Access, Array, Cond, Index, Item, Kernel, Range, Storage};
use outboard_reason::ScheduleReason;
use stages::{Interval, Part, Section, Stage};

/// The variable at the first time of a block. It is above the variables of any one stage, as are the next two.
const BLOCK: usize = 1 << 10;
const TIME: usize = BLOCK + 1;
const COLUMN: usize = BLOCK + 2;

/// How a temporary is really stored.
#[derive(Clone, Copy)]
enum Contraction {
    /// One row for each thread, in this panel.
    Private(usize),
    /// So many rows that all threads share, used round and round.
    Ring(i64),
}

struct Fuser<'a> {
    kernel: &'a Kernel,
    machine: &'a Machine,
    panels: Vec<Array>,
    contractions: Vec<Option<Contraction>>,
}

/// The kernel must have no sizes.
pub fn schedule(kernel: &Kernel, machine: &Machine) -> Result<Schedule, ScheduleReason> {
    assert!(kernel.sizes.is_empty(), "rows are fused for known sizes only");
    let mut fuser = Fuser { kernel, machine, panels: Vec::new(), contractions: vec![None; kernel.arrays.len()] };
    let mut body = Vec::new();
    for part in stages::parts(kernel) {
        match part {
            Part::Rows(section) => body.push(fuser.section(&section)?),
            Part::Other(item) => body.push(Node::Alone(fuser.row(std::slice::from_ref(item), None)?)),
        }
        body.push(Node::Barrier);
    }
    let mut arrays = kernel.arrays.clone();
    for (array, contraction) in arrays.iter_mut().zip(fuser.contractions) {
        match contraction {
            Some(Contraction::Private(_)) => array.dims[0] = rows(0),
            Some(Contraction::Ring(len)) => array.dims[0] = rows(len),
            None => {}
        }
    }
    Ok(Schedule { body, arrays, panels: fuser.panels, vars: COLUMN + 1, granule: 1, parallel: true, blocked: true })
}

fn rows(len: i64) -> Range {
    Range { start: 0.into(), end: len.into() }
}

impl Fuser<'_> {
    fn section(&mut self, section: &Section) -> Result<Node, ScheduleReason> {
        let mut arrays: Vec<usize> =
            section.stages.iter().flat_map(|stage| &stage.touches).map(|touch| touch.array).collect();
        arrays.sort_unstable();
        arrays.dedup();
        let row_bytes = |array: &Array| {
            array.cells(&[]) * array.ty.bytes() / array.dims.first().map_or(1, |rows| rows.len(&[]).max(1)) as usize
        };
        let row_bytes: usize = arrays.iter().map(|array| row_bytes(&self.kernel.arrays[*array])).sum();
        let times = |stage: &Stage| Interval { first: stage.rows.first + stage.lag, last: stage.rows.last + stage.lag };
        let Interval { first, last } =
            section.stages.iter().map(times).reduce(Interval::hull).expect("a section has a stage");
        // A block waits only for the one before it, so no dependence may reach back further.
        let block = self.machine.rows_in_a_block(row_bytes, last - first).max(section.history);
        arrays.into_iter().for_each(|array| self.contract(section, array, block));
        let mut task = Vec::new();
        for segment in section.stages.chunk_by(|a, b| a.segment == b.segment) {
            let step = |segment: usize| Some(Index::from(segment as i64));
            let abreast = segment.chunk_by(|a, b| (a.lag, a.rows) == (b.lag, b.rows));
            let body = abreast.map(|stages| self.stages(stages)).collect::<Result<_, _>>()?;
            task.extend(segment.iter().filter_map(|stage| stage.awaits).max().map(|awaited| Node::Wait(step(awaited))));
            task.push(Node::Loop {
                span: Span { var: TIME, first: Index::var(BLOCK), last: Index::var(BLOCK) + (block - 1) },
                step: 1,
                body,
            });
            task.push(Node::Post(step(segment[0].segment)));
        }
        task.extend([Node::Wait(None), Node::Post(None)]);
        Ok(Node::Loop {
            span: Span { var: BLOCK, first: first.into(), last: last.into() },
            step: block,
            body: vec![Node::Task(task)],
        })
    }

    /// Blocks end in order and each thread has one, so a row is dead once that many blocks have passed.
    fn contract(&mut self, section: &Section, array: usize, block: i64) {
        let is_used = |item: &&Item| {
            item.statements()
                .iter()
                .any(|statement| statement.loads().chain(&statement.target).any(|access| access.array == array))
        };
        let users: Vec<&Stage> =
            section.stages.iter().filter(|stage| stage.touches.iter().any(|touch| touch.array == array)).collect();
        let declared = &self.kernel.arrays[array];
        if declared.storage != Storage::Temp || self.kernel.body.iter().filter(is_used).count() > users.len() {
            return;
        }
        let each = users.iter().flat_map(|stage| {
            stage.touches.iter().filter(|touch| touch.array == array).map(|touch| (stage.lag, touch.reach))
        });
        // When a stage uses a row, counted from that row's number.
        let times =
            each.map(|(lag, reach)| reach.map(|reach| Interval { first: lag - reach.last, last: lag - reach.first }));
        let Some(times) = times.collect::<Option<Vec<_>>>() else { return };
        let life = times.into_iter().reduce(Interval::hull).map_or(0, |alive| alive.last - alive.first);
        let round = self.machine.threads as i64 * block;
        let ring = (round + life + round - 1) / round * round;
        if life == 0 && users.iter().all(|stage| stage.segment == users[0].segment) {
            self.contractions[array] = Some(Contraction::Private(self.kernel.arrays.len() + self.panels.len()));
            self.panels.push(Array { dims: [&[rows(1)], &declared.dims[1..]].concat(), ..declared.clone() });
        } else if ring < declared.dims[0].len(&[]) {
            self.contractions[array] = Some(Contraction::Ring(ring));
        }
    }

    /// One row of stages that are at the same row.
    fn stages(&mut self, stages: &[Stage]) -> Result<Node, ScheduleReason> {
        let (row, rows) = (Index::var(TIME) - stages[0].lag, stages[0].rows);
        let cond = rows.contains(row.clone());
        let body =
            stages.iter().map(|stage| self.row(&stage.nest.body, Some(rows))).collect::<Result<Vec<_>, _>>()?.concat();
        Ok(Node::If {
            cond,
            body: [vec![Node::Let { var: 0, value: row }], interleave(self.machine, body, COLUMN)].concat(),
        })
    }

    /// Schedules what one thread does for one row, whose number is then a size.
    fn row(&mut self, items: &[Item], rows: Option<Interval>) -> Result<Vec<Node>, ScheduleReason> {
        let requires = rows.map_or(Cond::TRUE, |rows| rows.contains(Index::var(0)));
        let typical: Vec<i64> = rows.iter().map(|rows| (rows.first + rows.last) / 2).collect();
        let sizes = vec!["y".into(); typical.len()];
        let kernel = Kernel { sizes, requires, body: items.to_vec(), ..self.kernel.clone() };
        let context = Context::new(&kernel, &typical);
        let mut nodes = general::untiled(&context, self.machine, &mut self.panels)?;
        if context.new_var() >= BLOCK {
            return Err(ScheduleReason::TooManyLoopsInRow);
        }
        nodes.iter_mut().for_each(|node| node.change_accesses(&|access| self.relocate(access)));
        Ok(nodes)
    }

    fn relocate(&self, access: &mut Access) {
        match self.contractions.get(access.array).copied().flatten() {
            Some(Contraction::Private(panel)) => {
                access.array = panel;
                access.subscripts[0] = 0.into();
            }
            Some(Contraction::Ring(len)) => access.subscripts[0] = access.subscripts[0].clone().modulo(len),
            None => {}
        }
    }
}
