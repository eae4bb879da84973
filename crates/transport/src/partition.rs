//! Cuts a kernel into blocks of rows. A block runs the instances that store in its rows.
//!
//! Where instances read their neighbours' rows, a block also runs those around it: the more, the earlier they are.
//! So it needs a deep halo once, and then nothing from the other blocks until the launch ends.

use outboard_ir::{Access, Cond, Index, Item, Kernel, Loop};

/// A halo may be as deep as one part in this many of a block. A judgement of how much work is worth repeating.
const HALO_SHARE: i64 = 8;

/// Its kernels have two more sizes than the whole one: the block's first row, and the row after its last.
pub struct Partition {
    /// What a block runs.
    pub part: Kernel,
    /// The instances whose results count.
    pub own: Kernel,
    rows: Index,
    /// How far the halo grows with each outer iteration.
    growth: i64,
    /// The size that counts the outer iterations, if they are all alike and so can be launched in several goes.
    pub steps: Option<usize>,
}

fn row(kernel: &Kernel, access: &Access) -> Option<Index> {
    Some(access.subscripts.first()?.clone() - kernel.arrays[access.array].dims[0].start.clone())
}

/// The greatest distance in rows from a statement's target to what it reads of `arrays`.
fn reach(kernel: &Kernel, item: &Item, arrays: &[usize]) -> Option<i64> {
    item.statements().into_iter().try_fold(0, |reach, statement| {
        let own = row(kernel, statement.target.as_ref()?)?;
        let mut loads = statement.loads().filter(|load| arrays.contains(&load.array));
        loads.try_fold(reach, |reach: i64, load| {
            Some((row(kernel, load)? - own.clone()).as_constant()?.abs().max(reach))
        })
    })
}

fn written(items: &[Item]) -> Vec<usize> {
    items.iter().flat_map(Item::statements).filter_map(|statement| Some(statement.target.as_ref()?.array)).collect()
}

fn restrict(kernel: &Kernel, item: &mut Item, margin: &Index) {
    match item {
        Item::For(Loop { body, .. }) | Item::If(_, body) => {
            body.iter_mut().for_each(|item| restrict(kernel, item, margin))
        }
        Item::Do(statement) => {
            let (row, end) = (
                statement.target.as_ref().and_then(|target| row(kernel, target)).unwrap_or_default(),
                kernel.sizes.len() - 1,
            );
            let sides = [
                row.clone().at_least(Index::var(end - 1) - margin.clone()),
                row.at_most(Index::var(end) - 1 + margin.clone()),
            ];
            *item = Item::If(Cond::all(sides), vec![item.clone()]);
        }
    }
}

impl Partition {
    pub fn of(whole: &Kernel) -> Option<Partition> {
        let (mut kernel, sizes) = (whole.clone(), whole.sizes.len());
        kernel.substitute(&|var| Index::var(if var < sizes { var } else { var + 2 }));
        kernel.sizes.extend(["block_start", "block_end"].map(String::from));
        let arrays = written(&kernel.body);
        let far = kernel.body.iter().try_fold(0, |far, item| Some(reach(&kernel, item, &arrays)?.max(far)))?;
        let lengths =
            arrays.iter().map(|array| &kernel.arrays[*array].dims[0]).map(|dim| dim.end.clone() - dim.start.clone());
        let rows = Index::greatest(lengths.chain([0.into()]));
        let (mut own, mut part) = (kernel.clone(), kernel.clone());
        own.body.iter_mut().for_each(|item| restrict(&kernel, item, &0.into()));
        // Each phase reads its neighbours only from earlier ones.
        let (phases, later_rounds) = match &mut part.body[..] {
            _ if far == 0 => return Some(Partition { part: own.clone(), own, rows, growth: 0, steps: None }),
            [Item::For(time)] => (&mut time.body[..], time.range.end.clone() - 1 - Index::var(sizes + 2)),
            phases => (phases, 0.into()),
        };
        let growth = far * phases.len() as i64;
        for (later, phase) in (0..).zip(phases.iter_mut().rev()) {
            (reach(&kernel, phase, &written(std::slice::from_ref(phase)))? == 0).then_some(())?;
            restrict(&kernel, phase, &(later_rounds.clone() * growth + far * later));
        }
        Some(Partition { part, own, rows, growth, steps: steps(whole) })
    }

    pub fn block(&self, sizes: &[i64], number: usize, blocks: usize) -> [i64; 2] {
        [number, number + 1].map(|edge| self.rows.eval(sizes) * edge as i64 / blocks as i64)
    }

    /// How many outer iterations to launch at a time.
    pub fn depth(&self, sizes: &[i64], blocks: usize) -> i64 {
        (self.rows.eval(sizes) / blocks as i64 / HALO_SHARE / self.growth.max(1)).max(1)
    }
}

fn steps(kernel: &Kernel) -> Option<usize> {
    let ([Item::For(time)], counter) = (&kernel.body[..], kernel.sizes.len()) else { return None };
    let size = (0..counter).find(|size| time.range.start == 0.into() && time.range.end == Index::var(*size))?;
    let shifted = |moved: usize| {
        let mut inside = Kernel { body: time.body.clone(), requires: Cond::TRUE, ..kernel.clone() };
        inside.substitute(&|var| Index::var(var) + i64::from(var == moved));
        inside
    };
    [size, counter].into_iter().all(|var| shifted(var) == shifted(usize::MAX)).then_some(size)
}
