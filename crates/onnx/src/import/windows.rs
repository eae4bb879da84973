//! Operators that move a window over the axes after the batch and the channels.

use super::importer::{Importer, Outputs, Result};
use crate::constant::elements;
use crate::error::NodeProblem;
use crate::limits::{MAX_WINDOW_AXES, MAX_WINDOW_SETTING};
use crate::network::{Kind, Pooling, TensorId, WindowAxis};

impl Importer<'_> {
    fn settings(&self, attribute: &'static str, count: usize, least: i64) -> Result<Vec<usize>> {
        let Some(list) = self.node.ints(attribute) else { return Ok(vec![least as usize; count]) };
        if list.len() != count || list.iter().any(|value| !(least..=MAX_WINDOW_SETTING).contains(value)) {
            return Err(NodeProblem::WindowSetting { attribute, count, least });
        }
        Ok(list.iter().map(|value| *value as usize).collect())
    }

    /// Also gives the output's lengths along the window's axes.
    fn window(&self, input: &[usize], taps: &[usize]) -> Result<(Vec<WindowAxis>, Vec<usize>)> {
        let count = taps.len();
        if !(1..=MAX_WINDOW_AXES).contains(&count)
            || input.len() != count + 2
            || input.contains(&0)
            || taps.contains(&0)
        {
            return Err(NodeProblem::WindowMismatch { taps: taps.into(), data: input.into() });
        }
        let (strides, dilations) = (self.settings("strides", count, 1)?, self.settings("dilations", count, 1)?);
        let (pads, rounds_up) = (self.settings("pads", 2 * count, 0)?, self.node.int("ceil_mode", 0) != 0);
        let mode = self.node.attribute("auto_pad").map_or(&b"NOTSET"[..], |mode| &mode.s);
        let (mut window, mut lens, mut padded) = (Vec::new(), Vec::new(), input[..2].to_vec());
        for (axis, len) in input[2..].iter().enumerate() {
            let (stride, dilation) = (strides[axis], dilations[axis]);
            let along =
                WindowAxis { taps: taps[axis], stride, dilation, before: pads[axis], after: pads[count + axis] };
            let same = ((len.div_ceil(stride) - 1) * stride + along.reach()).saturating_sub(*len);
            let (before, after) = match mode {
                b"NOTSET" | b"" => (along.before, along.after),
                b"VALID" => (0, 0),
                b"SAME_UPPER" => (same / 2, same - same / 2),
                b"SAME_LOWER" => (same - same / 2, same / 2),
                _ => return Err(NodeProblem::UnknownAutoPad),
            };
            let slack = (before + len + after).checked_sub(along.reach());
            let slack = slack.ok_or_else(|| NodeProblem::WindowTooLarge { data: input.into() })?;
            // Rounding up adds no window that starts past the data.
            let is_added = rounds_up && slack % stride != 0 && slack.next_multiple_of(stride) < before + len;
            lens.push(slack / stride + 1 + usize::from(is_added));
            padded.push(before + len + after + stride);
            window.push(WindowAxis { before, after, ..along });
        }
        elements(&padded)?;
        Ok((window, lens))
    }

    fn pool(&mut self, pooling: Pooling, inputs: &[TensorId]) -> Result<TensorId> {
        let shape = self.shape(inputs[0]);
        let taps = self.settings("kernel_shape", self.node.ints("kernel_shape").map_or(0, <[i64]>::len), 1)?;
        let (window, lens) = self.window(&shape, &taps)?;
        self.layer(Kind::Pool { window, pooling }, inputs, [&shape[..2], &lens].concat())
    }
}

pub fn conv(i: &mut Importer) -> Outputs {
    let (input, weights) = (i.input(0)?, i.input(1)?);
    let (shape, filters) = (i.shape(input), i.shape(weights));
    let (window, lens) = i.window(&shape, filters.get(2..).unwrap_or_default())?;
    let (groups, channels) = (usize::try_from(i.node.int("group", 1)).unwrap_or(0), filters[0]);
    if filters[1].checked_mul(groups) != Some(shape[1]) || channels == 0 || !channels.is_multiple_of(groups) {
        return Err(NodeProblem::WeightsMismatch { weights: filters, groups, data: shape });
    }
    let bias = match i.optional(2)? {
        Some(bias) => i.reshaped(bias, vec![channels])?,
        None => i.filled(vec![channels], 0.0)?,
    };
    let shape = [&[shape[0], channels], &lens[..]].concat();
    Ok(vec![i.layer(Kind::Conv { window, groups }, &[input, weights, bias], shape)?])
}

pub fn max_pool(i: &mut Importer) -> Outputs {
    let input = i.input(0)?;
    let mut outputs = vec![i.pool(Pooling::Max, &[input])?];
    if i.node.output.len() > 1 {
        let is_column_major = i.node.int("storage_order", 0) != 0;
        outputs.push(i.pool(Pooling::Positions { is_column_major }, &[input, outputs[0]])?);
        i.network.tensors[outputs[1]].is_integer = true;
    }
    Ok(outputs)
}

pub fn average_pool(i: &mut Importer) -> Outputs {
    let counts_padding = i.node.int("count_include_pad", 0) != 0;
    Ok(vec![i.pool(Pooling::Average { counts_padding }, &[i.input(0)?])?])
}

pub fn global_average_pool(i: &mut Importer) -> Outputs {
    let input = i.input(0)?;
    Ok(vec![i.mean(input, (2..i.shape(input).len()).collect())?])
}
