//! The network's results for all inputs, and what is said about them.

use super::job::{Job, Plan};
use super::pipeline::{self, Timing};
use super::progress::Progress;
use super::stations::Stations;
use outboard_dataset::npy_header;
use outboard_onnx::Values;
use outboard_report::network::Deviation;

pub struct Outputs {
    values: Values,
    shape: Vec<usize>,
    count: usize,
}

impl Outputs {
    pub fn compute(
        job: &Job,
        plan: &Plan,
        stations: &Stations,
        mut progress: Progress,
    ) -> Result<(Outputs, Timing), String> {
        let (tensor, count) = (&plan.network.tensors[plan.network.outputs[0]], job.samples.count());
        let each = &tensor.shape[usize::from(job.has_batch_axis)..];
        let size: usize = each.iter().product();
        let mut values = if tensor.is_integer { Values::Integers(Vec::new()) } else { Values::Floats(Vec::new()) };
        let timing = pipeline::run(plan, stations, (&job.samples, count), &mut |samples, outputs| {
            match (&mut values, &outputs[0]) {
                (Values::Integers(all), Values::Integers(new)) => all.extend(&new[..samples * size]),
                (Values::Floats(all), Values::Floats(new)) => all.extend(&new[..samples * size]),
                _ => unreachable!("a tensor keeps its kind of values"),
            }
            progress.advance(samples);
        })?;
        let shape = if job.has_batch_axis || count > 1 { [&[count], each].concat() } else { each.into() };
        Ok((Outputs { values, shape, count }, timing))
    }

    pub fn to_npy(&self) -> Vec<u8> {
        let kind = if self.values.floats().is_some() { "<f4" } else { "<i8" };
        [npy_header(kind, &self.shape), self.values.to_bytes()].concat()
    }

    /// For each input, the first position of its greatest output, and that output.
    pub fn classes(&self) -> Vec<(usize, f32)> {
        let values = self.values.to_floats();
        let size = values.len() / self.count;
        let best = |input: usize| {
            let scores = values[input * size..][..size].iter().copied().enumerate();
            scores.reduce(|best, next| if next.1 > best.1 { next } else { best }).unwrap_or((0, f32::NAN))
        };
        (0..self.count).map(best).collect()
    }

    pub fn correct(&self, labels: &[i64]) -> usize {
        self.classes().into_iter().zip(labels).filter(|((class, _), label)| *class as i64 == **label).count()
    }

    pub fn deviation_from(&self, float: &Outputs, labels: Option<&[i64]>) -> Deviation {
        let pairs = self.values.to_floats().into_iter().zip(float.values.to_floats());
        let errors: Vec<f64> = pairs.map(|(own, exact)| f64::from(own - exact).abs()).collect();
        Deviation {
            max_error: errors.iter().copied().fold(0.0, f64::max),
            rms_error: (errors.iter().map(|error| error * error).sum::<f64>() / errors.len().max(1) as f64).sqrt(),
            changed_predictions: self
                .classes()
                .iter()
                .zip(float.classes())
                .filter(|(own, exact)| own.0 != exact.0)
                .count(),
            float_accuracy: labels.map(|labels| float.correct(labels) as f64 / self.count as f64),
        }
    }
}
