//! One kernel for a run of layers and a single sample, in fixed point, with the loops that a textbook would give.

use super::weighted::{encode_bias, encode_weights, fixed_result, fixed_step};
use super::windows::{taps, under_window};
use super::writer::{Loops, View, affine, block, cell, clamped, counters, nest};
use super::{Argument, Lowerer};
use crate::constant::dense_strides;
use crate::error::{LoweringError, SingleSampleProblem};
use crate::fixed::Format;
use crate::layout::Layout;
use crate::network::{Function, Kind, Layer, Slide};
use outboard_ir::Type;

fn flat(counters: &[String], shape: &[usize]) -> String {
    affine(&dense_strides(shape).into_iter().zip(counters.iter().map(String::as_str)).collect::<Vec<_>>(), 0)
}

/// The loops over an array, without its axes of length 1, and its subscripts in them.
fn all_of(array: &View, stem: &str) -> (Loops, Vec<String>) {
    let axes = counters(stem, array.layout.shape.len()).into_iter().zip(array.layout.shape.iter().copied());
    let axes: Loops =
        axes.enumerate().map(|(at, axis)| if at > 0 && axis.1 == 1 { ("0".into(), 1) } else { axis }).collect();
    (axes.iter().filter(|axis| axis.0 != "0").cloned().collect(), axes.into_iter().map(|axis| axis.0).collect())
}

impl Layer {
    /// Whether its kind of work can be part of a kernel for a single sample.
    pub fn suits_single_kernel(&self) -> bool {
        matches!(self.kind, Kind::Conv { groups: 1, .. } | Kind::Map(Function::Copy) | Kind::Reshape)
    }
}

impl Lowerer<'_> {
    pub(super) fn single(&mut self, layers: &[Layer]) -> Result<&'static str, LoweringError> {
        let (network, input) = (self.network, layers[0].inputs[0]);
        let batch = network.inputs.first().and_then(|input| network.shape(*input).first());
        let refusal =
            |layer: &Layer, problem| LoweringError::SingleSample { layer: layer.origins[0].name.clone(), problem };
        for layer in layers {
            let has_samples = |tensor: usize| network.shape(tensor).len() > 1 && network.shape(tensor).first() == batch;
            if !layer.suits_single_kernel() {
                return Err(refusal(layer, SingleSampleProblem::UnsupportedLayer));
            } else if !has_samples(layer.inputs[0]) || !has_samples(layer.output) {
                return Err(refusal(layer, SingleSampleProblem::BatchNotFirst));
            }
        }
        let format @ Format::Fixed(_) = self.layouts[input].format else {
            return Err(refusal(&layers[0], SingleSampleProblem::InputNotFixed));
        };
        // A reshape moves nothing: the next layer reads the same array in its own way.
        let mut working: Vec<&Layer> = layers.iter().filter(|layer| layer.kind != Kind::Reshape).collect();
        working.extend(layers.last().filter(|_| working.is_empty()));
        let layout = Layout::dense(format, &network.shape(working[0].inputs[0])[1..]);
        let mut data = self.writer.view("in", "x", &layout, Argument::Input(input));
        for (number, layer) in (1..).zip(&working) {
            self.layouts[layer.inputs[0]].format = data.layout.format;
            let sum = self.fixed_sum(layer);
            let (window, shape): (&[Slide], _) = match &layer.kind {
                Kind::Conv { window, .. } => (window, &network.shape(layer.output)[1..]),
                _ => (&[], &data.layout.shape[..]),
            };
            let layout = Layout::dense(sum.map_or(data.layout.format, |sum| sum.output()), shape);
            let result = if number == working.len() {
                let output = layers[layers.len() - 1].output;
                self.layouts[output].format = layout.format;
                self.writer.view("out", "y", &layout, Argument::Output(output))
            } else {
                self.writer.temporary(&format!("h{number}"), Type::I16, shape);
                View { name: format!("h{number}"), layout }
            };
            if matches!(layer.kind, Kind::Conv { .. }) {
                self.single_sum(layer, number, window, [&data, &result]).map_err(|why| refusal(layer, why))?;
            } else if (layer.clamp[0] > 0.0 || layer.clamp[1] < 0.0) && self.output_format(layer) != data.layout.format
            {
                return Err(refusal(layer, SingleSampleProblem::ClipOutOfRange));
            } else {
                let (loops, at) = all_of(&data, "i");
                let value = clamped(data.layout.format, data.at(&at), layer.clamp);
                self.writer.add(&loops, vec![format!("{} = {value}", result.at(&at))]);
            }
            data = result;
        }
        Ok("layers")
    }

    fn single_sum(
        &mut self,
        layer: &Layer,
        number: usize,
        window: &[Slide],
        [data, result]: [&View; 2],
    ) -> Result<(), SingleSampleProblem> {
        let (network, fixed) = (self.network, self.fixed_sum(layer).ok_or(SingleSampleProblem::VariableWeights)?);
        let (seen, filters) = (&network.shape(layer.inputs[0])[1..], network.shape(layer.inputs[1]));
        let [weights, bias, shift, sum] = ["weights", "bias", "shift", "sum"].map(|stem| format!("{stem}{number}"));
        let values = |at: usize| network.floats(layer.inputs[at]).unwrap_or_default().to_vec();
        let (ty, bytes) = encode_weights(Some(fixed), values(1));
        self.writer.constant(&weights, ty, filters, bytes);
        let (ty, bytes) = encode_bias(Some(fixed), values(2));
        self.writer.constant(&bias, ty, &filters[..1], bytes);
        // As data, it lets one design serve any calibration.
        self.writer.constant(&shift, Type::I8, &[], vec![fixed.shift as u8]);

        let at = [vec!["u".into()], counters("p", window.len())].concat();
        let (loops, mut inside) = (result.loops(&at, &result.layout.shape), Vec::new());
        let (terms, weight, value) = if window.is_empty() {
            let (terms, from) = all_of(data, "k");
            let moving: (Vec<_>, Vec<_>) = terms.iter().cloned().unzip();
            (terms, cell(&weights, &["u".into(), flat(&moving.0, &moving.1)]), data.at(&from))
        } else {
            let mut from = vec!["c".to_owned()];
            for ((position, slide), len) in under_window(window).into_iter().zip(window).zip(&seen[1..]) {
                let position = if slide.before > 0 { format!("({position} - {})", slide.before) } else { position };
                inside.extend((slide.before > 0).then(|| format!("{position} >= 0")));
                inside.extend((slide.after > 0).then(|| format!("{position} < {len}")));
                from.push(position);
            }
            let value = match &data.layout.shape[..] {
                same if same == seen => data.at(&from),
                [_] => data.at(&[flat(&from.iter().map(|one| format!("({one})")).collect::<Vec<_>>(), seen)]),
                _ => return Err(SingleSampleProblem::AfterReshape),
            };
            let tap = [vec!["u".into(), "c".into()], counters("k", window.len())].concat();
            ([vec![("c".into(), seen[0])], taps(window)].concat(), cell(&weights, &tap), value)
        };
        let sum = self.writer.own_cell(&sum, fixed.ty, &loops);
        let step = vec![format!("{sum} = {}", fixed_step(fixed, &sum, &weight, &value))];
        let step = if inside.is_empty() { step } else { block(&format!("if {}", inside.join(" and ")), &step) };
        let finish = format!("{} = {}", result.at(&at), fixed_result(fixed, &sum, Some(&shift), layer.clamp));
        self.writer.add(&loops, [vec![format!("{sum} = {bias}[u]")], nest(&terms, step), vec![finish]].concat());
        Ok(())
    }
}
