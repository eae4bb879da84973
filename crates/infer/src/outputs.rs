//! The network's results for all inputs, and what is said about them.

use crate::engines::OpenEngines;
use crate::error::Error;
use crate::pipeline::{self, Timing};
use crate::plan::Plan;
use crate::progress::Progress;
use crate::workload::Workload;
use outboard_dataset::{Element, npy_header};
use outboard_onnx::Values;
use outboard_report::network::Deviation;

pub struct Outputs {
    values: Values,
    shape: Vec<usize>,
    /// How many inputs they are for.
    count: usize,
}

/// The greatest of one input's outputs, and its first position among them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    pub class: usize,
    pub score: f32,
}

impl Outputs {
    pub fn compute(
        workload: &Workload,
        plan: &Plan,
        engines: &OpenEngines,
        mut progress: Progress,
    ) -> Result<(Outputs, Timing), Error> {
        let count = workload.samples.count();
        let tensor = &plan.network.tensors[plan.network.outputs[0]];
        let sample_shape = &tensor.shape[usize::from(workload.has_batch_axis)..];
        let size: usize = sample_shape.iter().product();
        let mut values = if tensor.is_integer { Values::Integers(Vec::new()) } else { Values::Floats(Vec::new()) };
        let timing = pipeline::run(plan, engines, &workload.samples, count, &mut |batch| {
            match (&mut values, &batch.outputs[0]) {
                (Values::Integers(all), Values::Integers(new)) => all.extend(&new[..batch.samples * size]),
                (Values::Floats(all), Values::Floats(new)) => all.extend(&new[..batch.samples * size]),
                _ => unreachable!("a tensor keeps its kind of values"),
            }
            progress.advance(batch.samples);
        })?;
        let has_sample_axis = workload.has_batch_axis || count > 1;
        let shape = if has_sample_axis { [&[count], sample_shape].concat() } else { sample_shape.into() };
        Ok((Outputs { values, shape, count }, timing))
    }

    pub fn to_npy(&self) -> Vec<u8> {
        let element = if self.values.floats().is_some() { Element::F32 } else { Element::I64 };
        [npy_header(element, &self.shape), self.values.to_bytes()].concat()
    }

    /// One for each input.
    pub fn predictions(&self) -> Vec<Prediction> {
        let values = self.values.to_floats();
        let size = values.len() / self.count;
        let predict = |input: usize| {
            let scores = values[input * size..][..size].iter().enumerate();
            let all = scores.map(|(class, &score)| Prediction { class, score });
            let best = all.reduce(|best, next| if next.score > best.score { next } else { best });
            best.unwrap_or(Prediction { class: 0, score: f32::NAN })
        };
        (0..self.count).map(predict).collect()
    }

    /// How many predictions agree with their labels.
    pub fn correct(&self, labels: &[i64]) -> usize {
        self.predictions().iter().zip(labels).filter(|(prediction, label)| prediction.class as i64 == **label).count()
    }

    /// How far these results, in fixed point, are from those in floats.
    pub fn deviation_from(&self, exact: &Outputs, labels: Option<&[i64]>) -> Deviation {
        let values = self.values.to_floats().into_iter().zip(exact.values.to_floats());
        let errors: Vec<f64> = values.map(|(own, exact)| f64::from(own - exact).abs()).collect();
        let mean_square = errors.iter().map(|error| error * error).sum::<f64>() / errors.len().max(1) as f64;
        let predictions = self.predictions().into_iter().zip(exact.predictions());
        Deviation {
            max_error: errors.iter().copied().fold(0.0, f64::max),
            rms_error: mean_square.sqrt(),
            changed_predictions: predictions.filter(|(own, exact)| own.class != exact.class).count(),
            float_accuracy: labels.map(|labels| exact.correct(labels) as f64 / self.count as f64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_by_two(values: [f32; 4]) -> Outputs {
        Outputs { values: Values::Floats(values.into()), shape: vec![2, 2], count: 2 }
    }

    #[test]
    fn the_first_of_equal_scores_wins() {
        let predictions = two_by_two([1.0, 1.0, -2.0, -1.0]).predictions();
        assert_eq!(predictions, [Prediction { class: 0, score: 1.0 }, Prediction { class: 1, score: -1.0 }]);
    }

    #[test]
    fn the_deviation_counts_errors_and_changed_predictions() {
        let exact = two_by_two([1.0, 0.0, 3.0, 0.0]);
        let deviation = two_by_two([1.0, 0.0, 3.0, 4.0]).deviation_from(&exact, Some(&[0, 1]));
        assert_eq!([deviation.max_error, deviation.rms_error], [4.0, 2.0]);
        assert_eq!(deviation.changed_predictions, 1);
        assert_eq!(deviation.float_accuracy, Some(0.5));
    }
}
