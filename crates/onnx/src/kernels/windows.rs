//! The loops of a sliding window, and the padding of its input.

use super::lowerer::Lowerer;
use super::writer::{Argument, Loop, View, Writer, counters_of, literal};
use crate::layout::Layout;
use crate::network::{Layer, WindowAxis};
use outboard_ir::{Cell, Expr, Index};

/// Each list has an entry for each axis of the window.
pub struct Window {
    /// Over the elements of the output.
    pub points: Vec<Loop>,
    /// Over the elements of one window.
    pub taps: Vec<Loop>,
    /// Where the current tap is in the input with its padding.
    pub padded_position: Vec<Index>,
    /// The same without the padding, so that it may be negative.
    pub position: Vec<Index>,
}

impl Window {
    /// `lens` are those of the output along the window's axes.
    pub fn new(writer: &mut Writer, axes: &[WindowAxis], lens: &[usize]) -> Window {
        let points = writer.axes("p", lens);
        let taps = writer.axes("k", &Vec::from_iter(axes.iter().map(|axis| axis.taps)));
        let under_tap = |(at, axis): (usize, &WindowAxis)| {
            points[at].counter * axis.stride as i64 + taps[at].counter * axis.dilation as i64
        };
        let padded_position: Vec<Index> = axes.iter().enumerate().map(under_tap).collect();
        let position = padded_position.iter().zip(axes).map(|(at, axis)| at.clone() - axis.before as i64).collect();
        Window { points, taps, padded_position, position }
    }
}

/// An input as its windows see it. It is copied only if they reach past its edges.
pub struct Padded {
    view: View,
    /// For each of the view's axes, which of the input's it is.
    axes: Vec<usize>,
}

impl Padded {
    /// Pads the first `channels` channels of the layer's `data` with `fill`.
    pub fn new(
        l: &mut Lowerer,
        layer: &Layer,
        data: &View,
        channels: usize,
        window: &[WindowAxis],
        fill: f32,
    ) -> Padded {
        let output = l.network.shape(layer.output);
        let mut lens = data.layout.shape.clone();
        lens[1] = channels;
        let (mut padded_lens, mut starts) = (lens.clone(), vec![0; lens.len()]);
        for (axis, along) in (2..).zip(window) {
            starts[axis] = along.before;
            padded_lens[axis] = (along.before + lens[axis]).max((output[axis] - 1) * along.stride + along.reach());
        }
        if padded_lens == lens {
            return Padded { view: data.clone(), axes: (0..lens.len()).collect() };
        }
        // A temporary is dense, so its axes are put in the order that the input has in memory.
        let (axes, format) = (data.layout.order.clone(), data.layout.format);
        let layout = Layout::dense(format, &Vec::from_iter(axes.iter().map(|axis| padded_lens[*axis])));
        let view = l.writer.view("padded", &layout, Argument::Temporary);
        let mut fill_box = |corner: &[usize], lens: &[usize], value: &dyn Fn(&[Index]) -> Expr| {
            let loops = l.writer.axes("i", lens);
            let cell = view.array.at(axes.iter().map(|axis| loops[*axis].counter + corner[*axis] as i64));
            l.writer.nest(&data.in_memory_order(&loops), |b| b.store(&cell, value(&counters_of(&loops))));
        };
        for axis in 2..lens.len() {
            for side in [0..starts[axis], starts[axis] + lens[axis]..padded_lens[axis]] {
                let (mut corner, mut slab) = (vec![0; lens.len()], padded_lens.clone());
                corner[axis] = side.start;
                slab[axis] = side.len();
                fill_box(&corner, &slab, &|_| literal(format, fill));
            }
        }
        fill_box(&starts, &lens, &|at| data.at(at).load());
        Padded { view, axes }
    }

    fn permuted(&self, subscripts: &[Index]) -> Vec<Index> {
        self.axes.iter().map(|axis| subscripts[*axis].clone()).collect()
    }

    /// The subscripts are the sample, the channel, and a [`Window::padded_position`].
    pub fn at(&self, subscripts: &[Index]) -> Cell {
        self.view.at(&self.permuted(subscripts))
    }

    pub fn load(&self, subscripts: &[Index]) -> Expr {
        self.view.load(&self.permuted(subscripts))
    }
}
