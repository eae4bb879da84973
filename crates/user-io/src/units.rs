//! Quantities as people read them.

/// With three digits, and the prefix that suits it.
pub fn measured(value: f64, unit: &str) -> String {
    let prefixes = [(1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""), (1e-3, "m"), (1e-6, "µ"), (1e-9, "n")];
    let Some((scale, prefix)) = prefixes.into_iter().find(|(scale, _)| value >= *scale) else {
        return format!("0 {unit}");
    };
    let value = value / scale;
    format!("{value:.*} {prefix}{unit}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

pub fn duration(seconds: f64) -> String {
    // Nobody counts in kiloseconds.
    if seconds >= 1e3 { format!("{seconds:.0} s") } else { measured(seconds, "s") }
}
