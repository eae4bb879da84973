//! Padding, and pooling.

use super::Lowerer;
use super::writer::{Loops, View, affine, cell, counters, fold, literal};
use crate::constant::{Values, dense_strides};
use crate::fixed::Format;
use crate::layout::Layout;
use crate::network::{Layer, Pooling, Slide};
use outboard_ir::Type;

/// An input as its windows see it. It is copied only if they reach past its edges.
pub struct Padded {
    view: View,
    /// For each of the view's axes, which of the input's it is.
    axes: Vec<usize>,
    window: Vec<Slide>,
}

pub fn taps(window: &[Slide]) -> Loops {
    counters("k", window.len()).into_iter().zip(window.iter().map(|slide| slide.taps)).collect()
}

/// The positions in the padded input, for the counters `p0`, `k0` and so on.
pub fn under_window(window: &[Slide]) -> Vec<String> {
    let each = |(axis, slide): (usize, &Slide)| {
        affine(&[(slide.stride, &format!("p{axis}")), (slide.dilation, &format!("k{axis}"))], 0)
    };
    window.iter().enumerate().map(each).collect()
}

impl Padded {
    fn subscripts(&self, channel: &str) -> Vec<String> {
        let all = [vec!["n".into(), channel.into()], under_window(&self.window)].concat();
        self.axes.iter().map(|axis| all[*axis].clone()).collect()
    }

    pub fn at(&self, channel: &str) -> String {
        self.view.at(&self.subscripts(channel))
    }

    pub fn load(&self, channel: &str) -> String {
        self.view.load(&self.subscripts(channel))
    }
}

/// How many taps of each window count towards its average.
fn counts(slide: &Slide, len: usize, windows: usize, counts_padding: bool) -> Values {
    let inside = if counts_padding { 0..slide.before + len + slide.after } else { slide.before..slide.before + len };
    let before = |end: usize, at: usize| end.saturating_sub(at * slide.stride).div_ceil(slide.dilation).min(slide.taps);
    Values::Floats((0..windows).map(|at| (before(inside.end, at) - before(inside.start, at)) as f32).collect())
}

impl Lowerer<'_> {
    pub(super) fn padded(
        &mut self,
        layer: &Layer,
        data: &View,
        channels: usize,
        window: &[Slide],
        fill: f32,
    ) -> Padded {
        let (mut lens, output) = (data.layout.shape.clone(), self.network.shape(layer.output));
        lens[1] = channels;
        let (mut room, mut starts) = (lens.clone(), vec![0; lens.len()]);
        for (axis, slide) in (2..).zip(window) {
            starts[axis] = slide.before;
            room[axis] = (slide.before + lens[axis]).max((output[axis] - 1) * slide.stride + slide.reach());
        }
        if room == lens {
            return Padded { view: data.clone(), axes: (0..lens.len()).collect(), window: window.into() };
        }
        let (axes, format, at) = (data.layout.order.clone(), data.layout.format, counters("i", lens.len()));
        let layout = Layout::dense(format, &axes.iter().map(|axis| room[*axis]).collect::<Vec<_>>());
        self.writer.temporary("padded", format.ty(), &layout.shape);
        let place = |starts: &[usize]| {
            cell("padded", &axes.iter().map(|axis| affine(&[(1, &at[*axis])], starts[*axis])).collect::<Vec<_>>())
        };
        for axis in 2..lens.len() {
            for side in [0..starts[axis], starts[axis] + lens[axis]..room[axis]] {
                let (mut corner, mut slab) = (vec![0; lens.len()], room.clone());
                (corner[axis], slab[axis]) = (side.start, side.len());
                self.writer
                    .add(&data.loops(&at, &slab), vec![format!("{} = {}", place(&corner), literal(format, fill))]);
            }
        }
        self.writer.add(&data.loops(&at, &lens), vec![format!("{} = {}", place(&starts), data.at(&at))]);
        Padded { view: View { name: "padded".into(), layout }, axes, window: window.into() }
    }

    pub(super) fn pool(&mut self, layer: &Layer, window: &[Slide], pooling: Pooling) -> &'static str {
        let data = self.input("data", layer.inputs[0]);
        let mut layout = Layout::dense(self.output_format(layer), self.network.shape(layer.output));
        if !matches!(pooling, Pooling::Positions { .. }) {
            (layout.order, layout.room[1]) = (data.layout.order.clone(), data.layout.room[1]);
        }
        let result = self.output_as(layer, layout);
        let fill = if matches!(pooling, Pooling::Average { .. }) { 0.0 } else { f32::NEG_INFINITY };
        let padded = self.padded(layer, &data, result.layout.room[1], window, fill);
        let at = [vec!["n".into(), "c".into()], counters("p", window.len())].concat();
        let (loops, terms, own) = (result.loops(&at, &result.layout.room), taps(window), result.at(&at));
        let body = match pooling {
            Pooling::Max if result.layout.format == data.layout.format => {
                let step = format!("max({}, {own})", padded.at("c"));
                fold(&own, &literal(data.layout.format, fill), &terms, &step, format!("{own} = {own}"))
            }
            Pooling::Max => {
                let top = self.float_cell(&result, &at, &loops);
                let step = format!("max({}, {top})", padded.load("c"));
                fold(&top, &literal(Format::Float, fill), &terms, &step, result.store(&at, &top))
            }
            Pooling::Average { counts_padding } => {
                let (sum, mut factors) = (self.float_cell(&result, &at, &loops), Vec::new());
                for (axis, slide) in (2..).zip(window) {
                    let (name, windows) = (format!("counts{}", axis - 2), result.layout.shape[axis]);
                    let counts = counts(slide, data.layout.shape[axis], windows, counts_padding);
                    self.writer.constant(&name, Type::F32, &[windows], counts.to_bytes());
                    factors.push(cell(&name, &at[axis..=axis]));
                }
                let finish = result.store(&at, &format!("{sum} / ({})", factors.join(" * ")));
                fold(&sum, "0f32", &terms, &format!("{sum} + {}", padded.load("c")), finish)
            }
            Pooling::Positions { is_column_major } => {
                let (tops, none) = (self.input("tops", layer.inputs[1]), format!("{}i64", i64::MAX));
                let position = position(&data.layout.shape, window, is_column_major);
                let is_first = format!("and(eq({own}, {none}), eq({}, {}))", padded.load("c"), tops.load(&at));
                let step = format!("select({is_first}, index({position}), {own})");
                fold(&own, &none, &terms, &step, format!("{own} = {own}"))
            }
        };
        self.writer.add(&loops, body);
        "pool"
    }
}

/// The number of the input's element under the current tap.
fn position(shape: &[usize], window: &[Slide], is_column_major: bool) -> String {
    let mut strides = dense_strides(shape);
    if is_column_major {
        (2..shape.len()).for_each(|axis| strides[axis] = shape[2..axis].iter().product());
    }
    let spatial = under_window(window).into_iter().zip(window).map(|(at, slide)| format!("({at} - {})", slide.before));
    let subscripts: Vec<String> = ["n".into(), "c".into()].into_iter().chain(spatial).collect();
    affine(&strides.into_iter().zip(subscripts.iter().map(String::as_str)).collect::<Vec<_>>(), 0)
}
