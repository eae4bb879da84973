//! Where a lifted array begins and ends, as functions of the sizes.

use outboard_ir::{Array, Index, Storage};

/// The offsets of its first byte and of the one after its last. `None` for a temporary.
pub fn byte_span(array: &Array) -> Option<(Index, Index)> {
    let Storage::View { strides } = &array.storage else { return None };
    let element = array.ty.bytes() as i64;
    // The lifter's strides are positive constants.
    let steps = || array.dims.iter().zip(strides.iter().map(|stride| stride.constant() * element));
    let first = steps().fold(Index::default(), |sum, (dim, step)| sum + dim.start.clone() * step);
    let last = steps().fold(Index::default(), |sum, (dim, step)| sum + (dim.end.clone() - 1) * step);
    Some((first, last + element))
}
