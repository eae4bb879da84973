//! Fuses a list of nests over the rows of images, so that a row passes through all of them while it is in the cache.
//!
//! Each nest lags behind those whose rows it needs. Time is cut into blocks, which threads take in turn, and a block
//! waits for the one before it only where rows cross between them. Temporaries shrink to the rows that are alive.

mod analysis;
mod weave;

use crate::tree::{Node, Schedule, Span};
use crate::{Target, lower, plan, within_limit};
use analysis::{Part, Section, Stage};
use outboard_ir::{Access, Array, Cond, Index, Item, Kernel, Range, Storage};
use outboard_reason::ScheduleReason;

const BLOCK_ROWS: std::ops::RangeInclusive<i64> = 4..=64;
/// Above the variables of any one stage.
const BLOCK: usize = 1 << 10;
const TIME: usize = BLOCK + 1;
const COLUMN: usize = BLOCK + 2;

/// How a temporary is really stored.
#[derive(Clone, Copy)]
enum Contraction {
    /// One row for each thread, in this panel.
    Private(usize),
    Ring(i64),
}

struct Fuser<'a> {
    kernel: &'a Kernel,
    target: &'a Target,
    panels: Vec<Array>,
    contractions: Vec<Option<Contraction>>,
}

/// The kernel must have no sizes. Its temporaries get the dimensions that the schedule needs, so afterwards its own
/// body no longer fits them.
pub fn schedule_rows(kernel: &mut Kernel, target: &Target) -> Result<Schedule, ScheduleReason> {
    assert!(kernel.sizes.is_empty(), "rows are fused for known sizes only");
    let mut fuser = Fuser { kernel, target, panels: Vec::new(), contractions: vec![None; kernel.arrays.len()] };
    let body = within_limit(|| {
        let mut body = Vec::new();
        for part in analysis::parts(kernel) {
            match part {
                Part::Rows(section) => body.push(fuser.section(&section)?),
                Part::Other(item) => body.push(Node::Alone(fuser.row(std::slice::from_ref(item), None)?)),
            }
            body.push(Node::Barrier);
        }
        Ok(body)
    })?;
    let Fuser { panels, contractions, .. } = fuser;
    for (array, contraction) in kernel.arrays.iter_mut().zip(contractions) {
        match contraction {
            Some(Contraction::Private(_)) => array.dims[0] = rows(0),
            Some(Contraction::Ring(len)) => array.dims[0] = rows(len),
            None => {}
        }
    }
    Ok(Schedule { body, panels, vars: COLUMN + 1, granule: 1, parallel: true, blocked: true })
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
        let (first, last) = section.stages.iter().fold((i64::MAX, i64::MIN), |(first, last), stage| {
            (first.min(stage.rows.0 + stage.lag), last.max(stage.rows.1 + stage.lag))
        });
        let fitting =
            ((self.target.l2_bytes / row_bytes.max(1)) as i64).min((last - first) / (4 * self.target.threads as i64));
        let block = fitting.clamp(*BLOCK_ROWS.start(), *BLOCK_ROWS.end()).max(section.memory);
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
        let Some(times) =
            each.map(|(lag, reach)| reach.map(|reach| (lag - reach.1, lag - reach.0))).collect::<Option<Vec<_>>>()
        else {
            return;
        };
        let life =
            times.iter().map(|time| time.1).max().unwrap_or(0) - times.iter().map(|time| time.0).min().unwrap_or(0);
        let round = self.target.threads as i64 * block;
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
        let cond = Cond::all([row.clone().at_least(rows.0), row.clone().at_most(rows.1)]);
        let body =
            stages.iter().map(|stage| self.row(&stage.nest.body, Some(rows))).collect::<Result<Vec<_>, _>>()?.concat();
        Ok(Node::If { cond, body: [vec![Node::Let { var: 0, value: row }], weave::weave(body)].concat() })
    }

    /// Schedules what one thread does for one row, whose number is then a size.
    fn row(&mut self, items: &[Item], rows: Option<(i64, i64)>) -> Result<Vec<Node>, ScheduleReason> {
        let requires = rows.map_or(Cond::TRUE, |(first, last)| {
            Cond::all([Index::var(0).at_least(first), Index::var(0).at_most(last)])
        });
        let typical: Vec<i64> = rows.iter().map(|(first, last)| (first + last) / 2).collect();
        let sizes = vec!["y".into(); typical.len()];
        let kernel = Kernel { sizes, requires, body: items.to_vec(), ..self.kernel.clone() };
        let context = plan::Context::new(&kernel, &typical, self.target);
        let plans = plan::inner(&context, plan::Group::of(&context)?)?;
        let mut nodes = lower::lower_alone(&context, plans, &mut self.panels)?;
        if context.new_var() >= BLOCK {
            return Err(ScheduleReason::TooManyLoopsInRow);
        }
        nodes.iter_mut().for_each(|node| node.change_accesses(&|access| self.relocate(access)));
        Ok(nodes)
    }

    fn relocate(&self, access: &mut Access) {
        match self.contractions.get(access.array).copied().flatten() {
            Some(Contraction::Private(panel)) => (access.array, access.subscripts[0]) = (panel, 0.into()),
            Some(Contraction::Ring(len)) => access.subscripts[0] = access.subscripts[0].clone().modulo(len),
            None => {}
        }
    }
}
