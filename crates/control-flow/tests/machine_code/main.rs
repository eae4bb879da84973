//! The readers of machine code, on short functions that the tests assemble and on damaged files.

mod assembled;
mod damaged_files;
