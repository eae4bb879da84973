//! Convolutions and dense layers.
//!
//! The channels of the result come last in memory, in blocks. The weights of a block lie in the order in which they are
//! used, so a vector of channels can take one number of the input after another.

use super::Lowerer;
use super::windows::taps;
use super::writer::{Loops, affine, cell, clamped, counters, fold};
use crate::constant::Values;
use crate::fixed::{FixedSum, Format, to_fixed};
use crate::layout::Layout;
use crate::network::{Layer, Slide};
use outboard_ir::Type;

/// The lengths of a block of channels, the preferred one first.
const BLOCKS: [usize; 2] = [16, 8];

/// The type and the bytes of weights.
pub fn encode_weights(sum: Option<FixedSum>, weights: Vec<f32>) -> (Type, Vec<u8>) {
    let Some(sum) = sum else { return (Type::F32, Values::Floats(weights).to_bytes()) };
    (Type::I16, weights.into_iter().flat_map(|weight| to_fixed(weight, sum.weight_fraction).to_le_bytes()).collect())
}

/// The type and the bytes of what the sums start from.
pub fn encode_bias(sum: Option<FixedSum>, bias: Vec<f32>) -> (Type, Vec<u8>) {
    let Some(sum) = sum else { return (Type::F32, Values::Floats(bias).to_bytes()) };
    (sum.ty, bias.into_iter().flat_map(|bias| sum.start(bias).to_le_bytes().into_iter().take(sum.ty.bytes())).collect())
}

pub fn fixed_step(sum: FixedSum, cell: &str, weight: &str, value: &str) -> String {
    let product = format!("sext.i32({weight}) * sext.i32({value})");
    if sum.ty == Type::I32 { format!("{cell} + {product}") } else { format!("{cell} + sext.i64({product})") }
}

/// `shift` names a cell that holds the sum's shift, if that is not to be a constant.
pub fn fixed_result(sum: FixedSum, cell: &str, shift: Option<&str>, clamp: [f32; 2]) -> String {
    let shift =
        shift.map_or(format!("{}{}", sum.shift, sum.ty.name()), |name| format!("zext.{}({name})", sum.ty.name()));
    clamped(sum.output(), format!("saturate.i16(sar({cell}, {shift}))"), clamp)
}

/// How the result's channels are split into loops.
struct Channels {
    groups: usize,
    blocks: usize,
    block: usize,
}

impl Channels {
    fn new(count: usize, groups: usize, may_have_spares: bool) -> Channels {
        let each = match count / groups {
            each if !may_have_spares => each,
            each => each.next_multiple_of(if each <= BLOCKS[1] { BLOCKS[1] } else { BLOCKS[0] }),
        };
        let block = BLOCKS.into_iter().find(|block| each.is_multiple_of(*block)).unwrap_or(each);
        Channels { groups, blocks: each / block, block }
    }

    fn count(&self) -> usize {
        self.groups * self.blocks * self.block
    }

    /// From `[channel, input, tap]` to `[group and block, tap, input, channel in the block]`.
    fn pack(&self, weights: &[f32], inputs: usize, taps: usize) -> Vec<f32> {
        let mut packed = vec![0.0; self.count() * inputs * taps];
        for (channel, filter) in weights.chunks(inputs * taps).enumerate() {
            let block = &mut packed[channel / self.block * self.block * inputs * taps + channel % self.block..];
            for (input, row) in filter.chunks(taps).enumerate() {
                row.iter().enumerate().for_each(|(tap, weight)| block[(tap * inputs + input) * self.block] = *weight);
            }
        }
        packed
    }
}

impl Lowerer<'_> {
    pub(super) fn weighted(&mut self, layer: &Layer, window: &[Slide], groups: usize) -> &'static str {
        let (network, fixed) = (self.network, self.fixed_sum(layer));
        let (shape, inputs) = (network.shape(layer.output), network.shape(layer.inputs[1])[1]);
        let known = network.floats(layer.inputs[1]).zip(network.floats(layer.inputs[2]));
        // With one channel in each group, the blocks run across the groups.
        let is_depthwise = groups > 1 && groups == shape[1];
        let may_have_spares =
            groups == 1 && known.is_some() && layer.inputs.len() == 3 && !self.must_be_dense[layer.output];
        let channels = Channels::new(shape[1], if is_depthwise { 1 } else { groups }, may_have_spares);
        let channel = affine(&[(channels.blocks * channels.block, "g"), (channels.block, "b"), (1, "o")], 0);
        let source = format!("{inputs} * ({}) + c", if is_depthwise { &channel } else { "g" });

        let data = self.input("data", layer.inputs[0]);
        let padded = self.padded(layer, &data, data.layout.shape[1], window, 0.0);
        let terms = [taps(window), vec![("c".into(), inputs)]].concat();
        let blocks: Loops = vec![("g".into(), channels.groups), ("b".into(), channels.blocks)];
        let lanes: Loops = vec![("o".into(), channels.block)];
        let (weight, bias) = if let Some((weights, bias)) = known {
            let (at, lens): (Vec<_>, Vec<_>) = [&blocks[..], &terms, &lanes].concat().into_iter().unzip();
            let (ty, bytes) = encode_weights(fixed, channels.pack(weights, inputs, weights.len() / shape[1] / inputs));
            self.writer.constant("weights", ty, &lens, bytes);
            let (ty, bytes) = encode_bias(fixed, [bias, &vec![0.0; channels.count() - bias.len()]].concat());
            self.writer.constant("bias", ty, &[channels.count()], bytes);
            (cell("weights", &at), cell("bias", &[&channel]))
        } else {
            let at = [vec![channel.clone(), "c".into()], counters("k", window.len())].concat();
            (self.input("weights", layer.inputs[1]).load(&at), self.input("bias", layer.inputs[2]).load(&at[..1]))
        };

        let mut layout = Layout::dense(fixed.map_or(self.output_format(layer), |sum| sum.output()), shape);
        layout.room[1] = channels.count();
        layout.order[1..].rotate_left(1);
        let result = self.output_as(layer, layout);
        let points = counters("p", window.len());
        let at = [vec!["n".into(), channel], points.clone()].concat();
        let points: Loops = points.into_iter().zip(shape[2..].iter().copied()).collect();
        // Whichever is larger, the weights or one sample, is read only once.
        let mut outer = [vec![("n".into(), shape[0])], blocks];
        if network.shape(layer.inputs[1]).iter().product::<usize>() > data.layout.shape[1..].iter().product() {
            outer.reverse();
        }
        let loops = [outer.concat(), points, lanes].concat();
        let body = if let Some(fixed) = fixed {
            let sum = self.writer.own_cell("sum", fixed.ty, &loops);
            let finish = format!("{} = {}", result.at(&at), fixed_result(fixed, &sum, None, layer.clamp));
            fold(&sum, &bias, &terms, &fixed_step(fixed, &sum, &weight, &padded.at(&source)), finish)
        } else {
            let sum = self.float_cell(&result, &at, &loops);
            let added = layer.inputs.get(3).map(|added| format!("{sum} + {}", self.input("added", *added).load(&at)));
            let finish = result.store(&at, &clamped(Format::Float, added.unwrap_or(sum.clone()), layer.clamp));
            fold(&sum, &bias, &terms, &self.multiply_add(&weight, &padded.load(&source), &sum), finish)
        };
        self.writer.add(&loops, body);
        if window.is_empty() { "dense" } else { "convolution" }
    }
}
