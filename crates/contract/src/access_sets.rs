//! The cells that a kernel reads and writes, in a form that needs no solver at run time.

use outboard_ir::{Array, Cond, Range, Storage};
use outboard_protocol::Extents;
use serde::{Deserialize, Serialize};

/// Listing more separate pieces than this would cost more than the kernel. A judgement: the list then takes 32 MiB.
const MAX_RANGES: usize = 1 << 21;

/// Cells of one array. A dimension's range may use the sizes, and after them the subscripts before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cover {
    pub array: usize,
    pub when: Cond,
    pub dims: Vec<Range>,
}

/// Temporaries are left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AccessSets {
    /// At least the cells whose old values matter.
    pub reads: Vec<Cover>,
    /// Only cells that are written for certain.
    pub writes: Vec<Cover>,
    /// At least the other cells that may be written.
    pub doubtful: Vec<Cover>,
}

/// The same for one launch, in bytes.
#[derive(Clone, Debug, Default)]
pub struct Touched {
    pub reads: Extents,
    pub writes: Extents,
    pub doubtful: Extents,
}

impl AccessSets {
    /// `bases` has the place of each array's subscripts zero. `None` if the cells are too scattered.
    pub fn touched(&self, arrays: &[Array], sizes: &[i64], bases: &[i64]) -> Option<Touched> {
        let extents = |covers: &[Cover]| {
            let mut ranges = Vec::new();
            for cover in covers.iter().filter(|cover| cover.when.eval(sizes)) {
                let array = &arrays[cover.array];
                let Storage::View { strides } = &array.storage else { return None };
                let element = array.ty.bytes() as i64;
                let steps: Vec<i64> = strides.iter().map(|stride| stride.eval(sizes).wrapping_mul(element)).collect();
                list(&cover.dims, &steps, element, bases[cover.array], &mut sizes.to_vec(), &mut ranges)?;
            }
            Some(ranges.into_iter().collect())
        };
        Some(Touched {
            reads: extents(&self.reads)?,
            writes: extents(&self.writes)?,
            doubtful: extents(&self.doubtful)?,
        })
    }
}

fn list(
    dims: &[Range],
    steps: &[i64],
    element: i64,
    base: i64,
    vars: &mut Vec<i64>,
    ranges: &mut Vec<std::ops::Range<u64>>,
) -> Option<()> {
    let mut add = |start: i64, cells: i64| {
        ranges.push(start as u64..start.wrapping_add(cells * element) as u64);
        (ranges.len() <= MAX_RANGES).then_some(())
    };
    let Some(dim) = dims.first() else { return add(base, 1) };
    let (first, len, place) =
        (dim.start.eval(vars), dim.len(vars), |at: i64| base.wrapping_add(at.wrapping_mul(steps[0])));
    if dims.len() == 1 && steps[0].abs() == element {
        return add(place(first).min(place(first + len - 1)), len);
    }
    (len <= MAX_RANGES as i64).then_some(())?;
    for at in first..first + len {
        vars.push(at);
        list(&dims[1..], &steps[1..], element, place(at), vars, ranges)?;
        vars.pop();
    }
    Some(())
}
