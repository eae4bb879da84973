//! A flow as text, as SVG and as DOT. The pictures show it twice: as the program runs it, and as Outboard would.

mod dot;
mod svg;
mod text;

pub use dot::to_dot;
pub use svg::to_svg;
pub use text::to_text;

use crate::{Buffer, Call, Flow};
use outboard_planner::{Engine, Placement};

const TITLES: [&str; 2] = ["Before: each call by itself", "After: kernels and stages"];

fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || c == '\u{fffe}' || c == '\u{ffff}', "?")
}

fn time(milliseconds: f64) -> String {
    if milliseconds < 0.1 { format!("{:.2} µs", 1000.0 * milliseconds) } else { format!("{milliseconds:.2} ms") }
}

fn describe(buffer: &Buffer) -> String {
    format!("{} {}×{} {}C{}", buffer.name, buffer.width, buffer.height, buffer.depth, buffer.channels)
}

fn engine(placement: Placement) -> &'static str {
    if placement == Placement::Auto { Engine::Cpu.name() } else { placement.name() }
}

fn has_kernel(call: &Call) -> bool {
    call.run != Placement::Original && (call.chain.is_some() || call.kernel.is_some())
}

/// Whether the call shares one kernel with the call before it.
fn is_fused(flow: &Flow, number: usize) -> bool {
    let Some(previous) = number.checked_sub(1).map(|previous| &flow.calls[previous]) else { return false };
    flow.calls.get(number).is_some_and(|call| {
        let shares_chain =
            call.chain.is_some() && call.chain == previous.chain && engine(call.run) == engine(previous.run);
        shares_chain && call.kernel.is_none() && has_kernel(call) && has_kernel(previous)
    })
}

/// Where the call runs under Outboard.
fn placement(flow: &Flow, number: usize) -> String {
    let call = &flow.calls[number];
    let engine = match (has_kernel(call), &call.kernel) {
        (false, _) => "original".into(),
        (_, Some(_)) => format!("{}, own kernel", engine(call.run)),
        _ if is_fused(flow, number) => format!("{}, fused", engine(call.run)),
        _ => engine(call.run).into(),
    };
    format!("{engine}{}", call.stage.map_or(String::new(), |stage| format!(", stage {stage}")))
}

fn colour(call: &Call, after: bool) -> &'static str {
    match (after && has_kernel(call), after && call.stage.is_some()) {
        (true, _) => "#bfe3c0",
        (_, true) => "#bcd7f2",
        _ => "#e4e4e4",
    }
}

/// How large a call or buffer is among its kind, from 0 to 1.
fn sizes(flow: &Flow) -> (impl Fn(&Call) -> f64, impl Fn(&Buffer) -> f64) {
    let longest = flow.calls.iter().map(|call| call.milliseconds).fold(f64::MIN_POSITIVE, f64::max);
    let largest = flow.buffers.iter().map(|buffer| buffer.bytes).max().unwrap_or(0).max(1);
    (move |call: &Call| call.milliseconds / longest, move |buffer: &Buffer| buffer.bytes as f64 / largest as f64)
}
