//! The maximum or the average of each window, and the position of the maximum.

use super::lowerer::Lowerer;
use super::windows::{Padded, Window};
use super::writer::{counters_of, keep, literal, offset, reduce};
use crate::constant::{Values, dense_strides};
use crate::layout::Layout;
use crate::network::{Layer, Pooling, WindowAxis};
use outboard_ir::{Expr, Type};

/// How many taps of each window count towards its average.
fn counts(axis: &WindowAxis, len: usize, windows: usize, counts_padding: bool) -> Values {
    let inside = if counts_padding { 0..axis.before + len + axis.after } else { axis.before..axis.before + len };
    let before = |end: usize, at: usize| end.saturating_sub(at * axis.stride).div_ceil(axis.dilation).min(axis.taps);
    Values::Floats((0..windows).map(|at| (before(inside.end, at) - before(inside.start, at)) as f32).collect())
}

/// The strides by which the positions of maxima are counted.
fn position_strides(shape: &[usize], is_column_major: bool) -> Vec<usize> {
    let mut strides = dense_strides(shape);
    if is_column_major {
        (2..shape.len()).for_each(|axis| strides[axis] = shape[2..axis].iter().product());
    }
    strides
}

pub fn pool(l: &mut Lowerer, layer: &Layer, window_axes: &[WindowAxis], pooling: Pooling) {
    let data = l.input("data", layer.inputs[0]);
    let mut layout = Layout::dense(l.output_format(layer), l.network.shape(layer.output));
    if !matches!(pooling, Pooling::Positions { .. }) {
        layout.order = data.layout.order.clone();
        layout.stored_shape[1] = data.layout.stored_shape[1];
    }
    let result = l.output_as(layer, layout);
    let lens = &result.layout.stored_shape;
    let fill = if matches!(pooling, Pooling::Average { .. }) { 0.0 } else { f32::NEG_INFINITY };
    let padded = Padded::new(l, layer, &data, lens[1], window_axes, fill);

    let plane = [l.writer.new_loop("n", lens[0]), l.writer.new_loop("c", lens[1])];
    let window = Window::new(&mut l.writer, window_axes, &lens[2..]);
    let axes = [&plane[..], &window.points].concat();
    let (at, loops, taps) = (counters_of(&axes), result.in_memory_order(&axes), &window.taps);
    let from = [counters_of(&plane), window.padded_position].concat();
    let own = result.at(&at);
    match pooling {
        Pooling::Max if result.layout.format == data.layout.format => l.writer.nest(&loops, |b| {
            reduce(b, &own, literal(data.layout.format, fill), taps, |top| padded.at(&from).load().max(top));
            keep(b, &own);
        }),
        Pooling::Max => {
            let top = l.float_cell(&result, &at, &loops);
            l.writer.nest(&loops, |b| {
                reduce(b, &top, fill, taps, |top| padded.load(&from).max(top));
                result.store(b, &at, top.load());
            });
        }
        Pooling::Average { counts_padding } => {
            let sum = l.float_cell(&result, &at, &loops);
            let count_along = |(number, axis): (usize, &WindowAxis)| {
                let point = window.points[number];
                let counts = counts(axis, data.layout.shape[2 + number], point.len, counts_padding).to_bytes();
                l.writer
                    .constant(&format!("counts{number}"), Type::F32, &[point.len], counts)
                    .at([point.counter])
                    .load()
            };
            let count = window_axes.iter().enumerate().map(count_along).reduce(|a, b| a * b);
            l.writer.nest(&loops, |b| {
                reduce(b, &sum, 0f32, taps, |sum| sum + padded.load(&from));
                result.store(b, &at, sum.load() / count.unwrap_or(1f32.into()));
            });
        }
        Pooling::Positions { is_column_major } => {
            const NOT_FOUND: i64 = i64::MAX;
            let tops = l.input("tops", layer.inputs[1]);
            let strides = position_strides(&data.layout.shape, is_column_major);
            let position = offset(&[counters_of(&plane), window.position].concat(), &strides);
            l.writer.nest(&loops, |b| {
                reduce(b, &own, NOT_FOUND, taps, |found| {
                    let is_first = found.equals(NOT_FOUND) & padded.load(&from).equals(tops.load(&at));
                    is_first.select(Expr::index(position), found)
                });
                keep(b, &own);
            });
        }
    }
}
