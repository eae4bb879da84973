//! A network's inputs and labels, from `.npy` and IDX files, images, and folders of images.
//!
//! Invariants:
//! - No file makes this panic. Memory is taken for data that a file holds, never for what it only claims.
//! - An error is one line, and names its file.
#![forbid(unsafe_code)]

mod array;
mod labels;
mod npy;
mod picture;
mod samples;

pub use array::Array;
pub use labels::read_labels;
pub use npy::npy_header;
pub use samples::{Files, Preparation, Samples};

pub type Result<T> = std::result::Result<T, String>;

fn shown(path: &std::path::Path) -> String {
    path.to_string_lossy().replace(char::is_control, "?")
}

fn in_file<T>(path: &std::path::Path, result: Result<T>) -> Result<T> {
    result.map_err(|why| format!("{}: {}", shown(path), why.trim().replace(char::is_control, " ")))
}
