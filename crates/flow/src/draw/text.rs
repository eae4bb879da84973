//! A flow as a list, for a terminal.

use super::{engine, placement, printable, time};
use crate::{Call, Flow};
use std::fmt::Write;

pub fn to_text(flow: &Flow) -> String {
    let mut text = String::new();
    let width = flow.calls.iter().map(|call| call.function.chars().count()).max().unwrap_or(0).min(60);
    for (number, call) in flow.calls.iter().enumerate() {
        let [reads, writes] = [&call.reads, &call.writes].map(|list| Call::buffers(list).collect::<Vec<_>>().join(" "));
        let data =
            if reads.is_empty() && writes.is_empty() { String::new() } else { format!("  {reads} → {writes}") };
        let note = call.note.as_ref().map_or(String::new(), |note| format!(" ({note})"));
        let line = format!(
            "  {:width$}  {:>7} × {:>9}  {}{data}{note}",
            call.function,
            call.count,
            time(call.milliseconds),
            placement(flow, number)
        );
        let _ = writeln!(text, "{}", printable(&line));
    }
    for nest in &flow.loops {
        let place = engine(nest.run);
        let _ = writeln!(
            text,
            "  loop at {}  {place}",
            printable(format!("{} {}", nest.at, nest.symbol.as_deref().unwrap_or_default()).trim_end())
        );
    }
    format!(
        "{}: {} calls, {} frames, {} loops\n{text}",
        printable(&flow.program),
        flow.calls.len(),
        flow.frames,
        flow.loops.len()
    )
}
