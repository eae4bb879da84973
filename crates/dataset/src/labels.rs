//! The right class of each input.

use crate::array::unreadable;
use crate::{Array, Result, in_file};
use std::path::Path;

/// From an array of integers, or from text with whole numbers between spaces, commas or line breaks.
pub fn read_labels(path: &Path) -> Result<Vec<i64>> {
    in_file(path, std::fs::read(path).map_err(unreadable).and_then(|bytes| parse(&bytes)))
}

fn parse(bytes: &[u8]) -> Result<Vec<i64>> {
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.starts_with('\0')) else {
        return Array::read(bytes)?.integers().ok_or("labels must be integers".into());
    };
    let words = text.split(|letter: char| letter.is_whitespace() || [',', '\u{feff}'].contains(&letter));
    let number = |word: &str| word.parse().map_err(|_| format!("the label `{word:.20}` is not a whole number"));
    words.filter(|word| !word.is_empty()).map(number).collect()
}
