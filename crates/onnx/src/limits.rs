//! The limits on a model, which bound the time and the memory that a damaged or hostile file can cost.
//!
//! Unless one says otherwise, it is a judgement: well above what a convolutional network for images needs.

/// Protocol buffers allow no more.
pub const MAX_FILE_BYTES: u64 = 2 << 30;
pub const MAX_NODES: usize = 20_000;
/// Each layer has a kernel to compile.
pub const MAX_LAYERS: usize = 2_000;
/// Of all stored tensors together, with those in external files: 4 GiB of floats.
pub const MAX_WEIGHTS: usize = 1 << 30;
pub const MAX_RANK: usize = 8;
/// Of one tensor: 1 GiB of floats.
pub const MAX_ELEMENTS: usize = 1 << 28;
/// Constants may be computed up to this many values, plus [`FOLDED_PER_STORED_VALUE`] for each of the model's own.
pub const FOLDED_VALUES: usize = 1 << 22;
/// Enough to reshape, transpose and scale every weight.
pub const FOLDED_PER_STORED_VALUE: usize = 4;
/// Each index of a `Gather` on data that is not constant takes a layer.
pub const MAX_GATHERED: usize = 64;
/// A window moves along a line, an image or a volume.
pub const MAX_WINDOW_AXES: usize = 3;
/// For a window's length, stride, dilation and padding. It keeps their products far from overflow.
pub const MAX_WINDOW_SETTING: i64 = 1 << 16;
