//! The right class of each input.

use crate::array::Array;
use crate::error::{DatasetError, FileProblem};
use std::path::Path;

/// From an array of integers, or from text with whole numbers between spaces, commas or line breaks.
pub fn read_labels(path: &Path) -> Result<Vec<i64>, DatasetError> {
    let read = || parse(&std::fs::read(path)?);
    read().map_err(|problem| problem.in_file(path))
}

fn parse(bytes: &[u8]) -> Result<Vec<i64>, FileProblem> {
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.starts_with('\0')) else {
        return Array::read(bytes)?.integers().ok_or(FileProblem::LabelsNotIntegers);
    };
    let words = text.split(|letter: char| letter.is_whitespace() || [',', '\u{feff}'].contains(&letter));
    let number = |word: &str| word.parse().map_err(|_| FileProblem::LabelNotANumber(word.into()));
    words.filter(|word| !word.is_empty()).map(number).collect()
}
