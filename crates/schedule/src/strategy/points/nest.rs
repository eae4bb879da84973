//! Recognises a nest whose points are independent, by its subscripts alone.

use outboard_ir::{Access, Index, Item, Kernel, Loop, NodeId, Statement, Storage, Value};

/// A loop with constant bounds. Its variable is its depth.
#[derive(Clone, Copy)]
pub struct Axis {
    pub var: usize,
    pub first: i64,
    pub len: i64,
}

/// A value that one point starts, and then updates in loops of its own.
pub struct Fold<'a> {
    pub cell: &'a Access,
    pub start: &'a Statement,
    pub terms: Vec<Axis>,
    pub step: &'a Statement,
}

/// Loops whose iterations, the points, touch none of each other's results.
pub struct Nest<'a> {
    pub axes: Vec<Axis>,
    pub fold: Option<Fold<'a>>,
    /// Stores the point's result. It is the only store that can be seen afterwards.
    pub finish: &'a Statement,
}

/// The loops that are nested perfectly, and what is inside them.
fn descend(mut items: &[Item], depth: usize) -> Option<(Vec<Axis>, &[Item])> {
    let mut axes = Vec::new();
    while let [Item::For(Loop { range, body, .. })] = items {
        let (first, end) = range.start.as_constant().zip(range.end.as_constant()).filter(|(first, end)| first < end)?;
        axes.push(Axis { var: depth + axes.len(), first, len: end - first });
        items = body;
    }
    Some((axes, items))
}

/// Whether the subscript tells the values of its variables, as a number tells its digits.
fn is_positional(subscript: &Index, axes: &[Axis]) -> bool {
    let moving = axes.iter().filter(|axis| axis.len > 1 && subscript.uses(axis.var));
    let mut digits: Vec<(i64, i64)> = moving.map(|axis| (subscript.factor(axis.var).abs(), axis.len)).collect();
    digits.sort_unstable();
    let add = |reach: i64, (unit, len): (i64, i64)| {
        (unit > reach).then(|| reach.saturating_add(unit.saturating_mul(len - 1)))
    };
    subscript.is_affine() && digits.into_iter().try_fold(0, add).is_some()
}

fn differs_at_each_point(access: &Access, axes: &[Axis]) -> bool {
    let is_told =
        |axis: &Axis| access.subscripts.iter().any(|index| index.uses(axis.var) && is_positional(index, axes));
    axes.iter().all(|axis| axis.len == 1 || is_told(axis))
}

fn touches(statement: &Statement, array: usize) -> bool {
    statement.loads().chain(&statement.target).any(|access| access.array == array)
}

impl Fold<'_> {
    /// The statement's loads of the folded value, which is in a register.
    pub fn loads_in(&self, statement: &Statement) -> Vec<NodeId> {
        let is_cell = |id: &NodeId| matches!(&statement.nodes[*id].value, Value::Load(access) if access == self.cell);
        (0..statement.nodes.len()).filter(is_cell).collect()
    }
}

impl<'a> Nest<'a> {
    pub fn of(kernel: &'a Kernel, item: &'a Item) -> Option<Nest<'a>> {
        let (axes, inside) = descend(std::slice::from_ref(item), 0)?;
        let (fold, finish) = match inside {
            [Item::Do(finish)] => (None, finish),
            [Item::Do(start), terms @ Item::For(_), Item::Do(finish)] => {
                let (terms, [Item::Do(step)]) = descend(std::slice::from_ref(terms), axes.len())? else { return None };
                (Some(Fold { cell: start.target.as_ref()?, start, terms, step }), finish)
            }
            _ => return None,
        };
        let (result, statements) = (finish.target.as_ref()?, item.statements());
        let cell = fold.as_ref().map(|fold| fold.cell);
        let is_written = |array: usize| array == result.array || cell.is_some_and(|cell| cell.array == array);
        let is_plain = |statement: &&Statement| {
            statement.when.is_none()
                && statement.nodes.iter().all(|node| node.when.is_none() && !matches!(node.value, Value::Call(_)))
                && statement.loads().all(|load| Some(load) == cell || !is_written(load.array))
        };
        let stays_in_registers = |fold: &Fold| {
            let mut others = kernel.body.iter().filter(|other| !std::ptr::eq(*other, item)).flat_map(Item::statements);
            let is_private = kernel.arrays[fold.cell.array].storage == Storage::Temp
                && fold.cell.array != result.array
                && !others.any(|statement| touches(statement, fold.cell.array));
            fold.step.target.as_ref() == cell
                && fold.start.loads().all(|load| load != fold.cell)
                && (fold.cell == result || is_private)
        };
        let fits = statements.iter().all(is_plain)
            && differs_at_each_point(result, &axes)
            && fold.as_ref().is_none_or(stays_in_registers);
        fits.then_some(Nest { axes, fold, finish })
    }
}
