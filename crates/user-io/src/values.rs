//! Parses the values of options and variables.

use crate::InvalidValue;
use std::ops::RangeInclusive;
use std::time::Duration;

pub fn number(text: &str, range: RangeInclusive<f64>) -> Result<f64, InvalidValue> {
    let parsed = text.trim().parse().ok().filter(|number| range.contains(number));
    parsed.ok_or(InvalidValue { least: *range.start(), most: *range.end() })
}

pub fn seconds(text: &str) -> Result<Duration, InvalidValue> {
    number(text, 0.001..=1e6).map(Duration::from_secs_f64)
}
