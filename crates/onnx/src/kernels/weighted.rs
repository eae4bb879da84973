//! Convolutions and dense layers.
//!
//! The channels of the result come last in memory, in blocks. The weights of a block lie in the order in which they are
//! used, so a vector of channels can take one number of the input after another.

use super::lowerer::Lowerer;
use super::windows::{Padded, Window};
use super::writer::{clamped, counters_of, lens_of, reduce};
use crate::constant::Values;
use crate::fixed::{FixedSum, Format, to_fixed};
use crate::layout::Layout;
use crate::network::{Clamp, Layer, WindowAxis};
use outboard_ir::{Expr, Op, Type};

/// The lengths of a block of channels, the preferred one first. They are the floats in a vector of 512 and of 256 bits.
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

/// Adds a product of two 16-bit numbers to a sum of 32 or 64 bits.
pub fn fixed_step(sum: Expr, weight: Expr, value: Expr) -> Expr {
    let product = weight.convert(Op::SignExtend, Type::I32) * value.convert(Op::SignExtend, Type::I32);
    if sum.ty() == Type::I32 { sum + product } else { sum + product.convert(Op::SignExtend, Type::I64) }
}

/// Brings a finished sum back to 16 bits. `shift` gives [`FixedSum::shift`] in the sum's type.
pub fn fixed_result(fixed: FixedSum, sum: Expr, shift: Expr, clamp: Clamp) -> Expr {
    clamped(fixed.output(), sum.shift_right_signed(shift).convert(Op::Saturate, Type::I16), clamp)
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

pub fn weighted(l: &mut Lowerer, layer: &Layer, window_axes: &[WindowAxis], groups: usize) {
    let (network, lowering, fixed) = (l.network, l.lowering, l.fixed_sum(layer));
    let (shape, filters) = (network.shape(layer.output), network.shape(layer.inputs[1]));
    let known = network.floats(layer.inputs[1]).zip(network.floats(layer.inputs[2]));
    // With one channel in each group, the blocks run across the groups.
    let is_depthwise = groups > 1 && groups == shape[1];
    let may_have_spares = groups == 1 && known.is_some() && layer.inputs.len() == 3 && !l.must_be_dense[layer.output];
    let channels = Channels::new(shape[1], if is_depthwise { 1 } else { groups }, may_have_spares);

    let sample = l.writer.new_loop("n", shape[0]);
    let group = l.writer.new_loop("g", channels.groups);
    let block = l.writer.new_loop("b", channels.blocks);
    let lane = l.writer.new_loop("o", channels.block);
    let input = l.writer.new_loop("c", filters[1]);
    let window = Window::new(&mut l.writer, window_axes, &shape[2..]);
    let terms = [&window.taps[..], &[input]].concat();
    let channel = (group.counter * block.len as i64 + block.counter) * lane.len as i64 + lane.counter;
    let input_group = if is_depthwise { channel.clone() } else { group.counter.into() };
    let input_channel = input_group * input.len as i64 + input.counter;
    let from = [vec![sample.counter.into(), input_channel], window.padded_position].concat();
    let to = [vec![sample.counter.into(), channel.clone()], counters_of(&window.points)].concat();

    let data = l.input("data", layer.inputs[0]);
    let padded = Padded::new(l, layer, &data, data.layout.shape[1], window_axes, 0.0);
    let (weight, bias) = if let Some((weights, bias)) = known {
        let axes = [&[group, block], &terms[..], &[lane]].concat();
        let (ty, bytes) = encode_weights(fixed, channels.pack(weights, input.len, filters[2..].iter().product()));
        let weights = l.writer.constant("weights", ty, &lens_of(&axes), bytes);
        let (ty, bytes) = encode_bias(fixed, [bias, &vec![0.0; channels.count() - bias.len()]].concat());
        let bias = l.writer.constant("bias", ty, &[channels.count()], bytes);
        (weights.at(counters_of(&axes)).load(), bias.at([channel]).load())
    } else {
        let at = [vec![channel, input.counter.into()], counters_of(&window.taps)].concat();
        (l.input("weights", layer.inputs[1]).load(&at), l.input("bias", layer.inputs[2]).load(&at[..1]))
    };

    let mut layout = Layout::dense(fixed.map_or(l.output_format(layer), |sum| sum.output()), shape);
    layout.stored_shape[1] = channels.count();
    layout.order[1..].rotate_left(1);
    let result = l.output_as(layer, layout);
    // Whichever is larger, the weights or one sample, is read only once.
    let has_more_weights = filters.iter().product::<usize>() > data.layout.shape[1..].iter().product();
    let outer = if has_more_weights { [group, block, sample] } else { [sample, group, block] };
    let loops = [&outer[..], &window.points, &[lane]].concat();
    if let Some(fixed) = fixed {
        let sum = l.writer.cell_per_point("sum", fixed.ty, &loops);
        let shift = Expr::integer(fixed.ty, fixed.shift.into());
        l.writer.nest(&loops, |b| {
            reduce(b, &sum, bias, &terms, |sum| fixed_step(sum, weight, padded.at(&from).load()));
            b.store(&result.at(&to), fixed_result(fixed, sum.load(), shift, layer.clamp));
        });
    } else {
        let sum = l.float_cell(&result, &to, &loops);
        let total = match layer.inputs.get(3) {
            Some(added) => sum.load() + l.input("added", *added).load(&to),
            None => sum.load(),
        };
        l.writer.nest(&loops, |b| {
            reduce(b, &sum, bias, &terms, |sum| lowering.multiply_add(weight, padded.load(&from), sum));
            result.store(b, &to, clamped(Format::Float, total, layer.clamp));
        });
    }
}
