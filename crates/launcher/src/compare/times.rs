//! The times of the pairs of runs, as they are printed.

#[derive(Default)]
pub struct Times {
    pub alone: Vec<f64>,
    pub with_outboard: Vec<f64>,
}

/// The median, with the unit, and then the least and the most if there are several.
fn typical(values: &[f64], decimals: usize, unit: &str) -> String {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len() - 1;
    let median = (sorted[last / 2] + sorted[last.div_ceil(2)]) / 2.0;
    let spread = format!(" ({:.decimals$} to {:.decimals$})", sorted[0], sorted[last]);
    format!("{median:.decimals$} {unit}{}", if last > 0 { &spread } else { "" })
}

impl Times {
    /// There must be a whole pair.
    pub fn lines(&self, with_gain: bool) -> String {
        // A pair's two runs meet much the same load, so each pair gives its own ratio.
        let gains: Vec<f64> = self.alone.iter().zip(&self.with_outboard).map(|(alone, aided)| alone / aided).collect();
        let gain = if with_gain { format!(", {}", typical(&gains, 2, "times as fast")) } else { String::new() };
        let heading = match gains.len() {
            1 => String::new(),
            pairs => format!("pairs:         {pairs}, given as median (least to most)\n"),
        };
        let [alone, aided] = [&self.alone, &self.with_outboard].map(|seconds| typical(seconds, 3, "s"));
        format!("{heading}alone:         {alone}\nwith Outboard: {aided}{gain}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_pairs_have_medians_and_spreads() {
        let one = Times { alone: vec![3.0], with_outboard: vec![2.0] };
        assert_eq!(one.lines(true), "alone:         3.000 s\nwith Outboard: 2.000 s, 1.50 times as fast\n");
        let four = Times { alone: vec![9.0, 2.0, 4.0, 3.0], with_outboard: vec![3.0, 2.0, 1.0, 1.5] };
        let expected = "pairs:         4, given as median (least to most)\nalone:         3.500 s (2.000 to 9.000)\n\
            with Outboard: 1.750 s (1.000 to 3.000), 2.50 times as fast (1.00 to 4.00)\n";
        assert_eq!(four.lines(true), expected);
        assert_eq!(typical(&[5.0, 1.0, 2.0], 0, "s"), "2 s (1 to 5)");
    }
}
