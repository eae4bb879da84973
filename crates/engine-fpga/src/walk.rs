//! The order in which the host sends or receives the cells of an array.

use outboard_ir::Array;

/// Nested counts of beats, each of which has one cell in each lane. A cell may lie outside the array, where a
/// rectangle has corners that the kernel does not touch. It is sent as zero, and dropped when it is received.
#[derive(Clone, Debug, PartialEq)]
pub struct Walk {
    pub array: usize,
    /// The subscripts of each lane in the first beat.
    pub lanes: Vec<Vec<i64>>,
    /// From the outermost.
    pub axes: Vec<Axis>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub count: i64,
    /// What one step adds to the subscripts.
    pub step: Vec<i64>,
}

/// The strides of a dense array, in cells.
pub fn dense_strides(array: &Array) -> Vec<i64> {
    (0..array.dims.len()).map(|at| array.dims[at + 1..].iter().map(|dim| dim.len(&[])).product()).collect()
}

/// What the strides give for an array's first cell.
pub fn first_cell(array: &Array, strides: &[i64]) -> i64 {
    array.dims.iter().zip(strides).map(|(dim, stride)| dim.start.eval(&[]) * stride).sum()
}

impl Walk {
    pub fn whole(number: usize, array: &Array) -> Walk {
        let along = |at: usize| Axis {
            count: array.dims[at].len(&[]),
            step: (0..array.dims.len()).map(|dim| i64::from(dim == at)).collect(),
        };
        let first = array.dims.iter().map(|dim| dim.start.eval(&[])).collect();
        Walk { array: number, lanes: vec![first], axes: (0..array.dims.len()).map(along).collect() }
    }

    pub fn beats(&self) -> i64 {
        self.axes.iter().fold(1, |beats, axis| beats.saturating_mul(axis.count))
    }

    /// Visits each cell's subscripts times `strides`, or `None` for a cell outside the array.
    pub fn for_each(&self, array: &Array, strides: &[i64], mut visit: impl FnMut(Option<i64>)) {
        let bounds: Vec<_> = array.dims.iter().map(|dim| dim.start.eval(&[])..dim.end.eval(&[])).collect();
        let (mut counters, mut moved) = (vec![0; self.axes.len()], vec![0; bounds.len()]);
        for _ in 0..self.beats() {
            for lane in &self.lanes {
                let place = |sum: i64, dim: usize| {
                    let subscript = lane[dim] + moved[dim];
                    bounds[dim].contains(&subscript).then(|| sum + subscript * strides[dim])
                };
                visit((0..bounds.len()).try_fold(0, place));
            }
            for (counter, Axis { count, step }) in counters.iter_mut().zip(&self.axes).rev() {
                let steps = if *counter + 1 < *count { 1 } else { -*counter };
                *counter += steps;
                moved.iter_mut().zip(step).for_each(|(moved, step)| *moved += steps * step);
                if steps == 1 {
                    break;
                }
            }
        }
    }
}
