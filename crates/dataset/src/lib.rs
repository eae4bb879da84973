//! A network's inputs and labels, from `.npy` and IDX files, images, and folders of images.
//!
//! Invariants:
//! - No file makes this panic. Memory is taken for data that a file holds, never for what it only claims.
//! - An error is one line, and names its file.
#![forbid(unsafe_code)]

mod array;
mod dataset;
mod error;
mod header;
mod idx;
mod labels;
mod npy;
mod picture;

pub use array::Array;
pub use dataset::{Dataset, Files, Preparation};
pub use error::{DatasetError, FileProblem, ImageSize};
pub use header::Element;
pub use labels::read_labels;
pub use npy::{npy_header, read_npy_bytes};
