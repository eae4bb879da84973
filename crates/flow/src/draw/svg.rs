//! A flow as a picture that needs no other tool.

use super::{TITLES, colour, describe, is_fused, placement, printable, sizes, time};
use crate::{Call, Flow};
use outboard_planner::Placement;
use std::fmt::Write;

// In pixels.
const PANEL_WIDTH: f64 = 620.0;
const CALL_WIDTH: f64 = 290.0;
const BUFFER_X: f64 = 400.0;
const SPACING: f64 = 10.0;
const TOP: f64 = 70.0;

fn xml(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A flow from an accelerated run has no counts.
fn counted(count: u64, before: &str, after: &str) -> String {
    if count == 0 { String::new() } else { format!("{before}{count}{after}") }
}

/// Time runs down the page. A call is as tall as it is long, and a buffer as wide as it is large.
fn panel(flow: &Flow, after: bool) -> (String, f64) {
    let ((call_size, buffer_size), mut shapes, mut top) = (sizes(flow), String::new(), TOP);
    let [mut placed, mut inputs]: [Vec<(&str, f64)>; 2] = Default::default();
    for (number, call) in flow.calls.iter().enumerate() {
        if let Some(stage) = call.stage.filter(|_| after && (number == 0 || flow.calls[number - 1].stage != call.stage))
        {
            let _ = writeln!(
                shapes,
                r##"<path d="M0 {top}H{}" stroke="#36c" stroke-dasharray="5"/><text y="{}" fill="#36c">stage {stage}</text>"##,
                PANEL_WIDTH - 30.0,
                top + 14.0
            );
            top += 22.0;
        }
        let is_new = |name: &&str| {
            placed.iter().all(|known| known.0 != *name)
                && flow.calls.iter().all(|other| Call::buffers(&other.writes).all(|written| written != *name))
        };
        let shown: Vec<&str> = Call::buffers(&call.reads).filter(is_new).chain(Call::buffers(&call.writes)).collect();
        let height = (38.0 + 90.0 * call_size(call)).max(24.0 * shown.len() as f64);
        let place = if after { placement(flow, number) } else { "original".into() };
        let _ = writeln!(
            shapes,
            r##"<g><title>{}</title><rect y="{top:.0}" width="{CALL_WIDTH}" height="{height:.0}" rx="4" fill="{}" stroke="#555"/><text x="8" y="{:.0}" font-weight="bold">{}</text><text x="8" y="{:.0}">{}{} · {place}</text></g>"##,
            xml(&format!("{} {}", call.at, call.arguments)),
            colour(call, after),
            top + 16.0,
            xml(&format!("{:.40}", call.function)),
            top + 31.0,
            counted(call.count, "", " × "),
            time(call.milliseconds)
        );
        for (at, buffer) in
            shown.iter().filter_map(|name| flow.buffers.iter().find(|buffer| buffer.name == *name)).enumerate()
        {
            let middle = top + height - 10.0 - 24.0 * (shown.len() - 1 - at) as f64;
            let _ = writeln!(
                shapes,
                r##"<rect x="{BUFFER_X}" y="{:.0}" width="{:.0}" height="20" rx="3" fill="#f6dfa8"/><text x="{}" y="{:.0}">{}</text>"##,
                middle - 10.0,
                10.0 + 170.0 * buffer_size(buffer),
                BUFFER_X + 5.0,
                middle + 4.0,
                xml(&describe(buffer))
            );
            if Call::buffers(&call.writes).any(|name| name == buffer.name) {
                let _ = writeln!(
                    shapes,
                    r##"<path d="M{CALL_WIDTH} {middle:.0}H{BUFFER_X}" stroke="#555" marker-end="url(#tip)"/>"##
                );
            }
            placed.push((&buffer.name, middle));
        }
        inputs.extend(Call::buffers(&call.reads).zip(0..).map(|(name, at)| (name, top + 7.0 + 7.0 * f64::from(at))));
        top += height + if after && is_fused(flow, number + 1) { 0.0 } else { SPACING };
    }
    for (from, to) in
        inputs.iter().filter_map(|(name, to)| Some((placed.iter().find(|known| known.0 == *name)?.1 + 4.0, to)))
    {
        let _ = writeln!(
            shapes,
            r##"<path d="M{BUFFER_X} {from:.0}C340 {from:.0} 350 {to:.0} {CALL_WIDTH} {to:.0}" fill="none" stroke="#b07800" marker-end="url(#tip)"/>"##
        );
    }
    for nest in &flow.loops {
        let fill = if after && nest.run != Placement::Original { "#bfe3c0" } else { "#e4e4e4" };
        let _ = writeln!(
            shapes,
            r##"<rect y="{top:.0}" width="{CALL_WIDTH}" height="26" rx="4" fill="{fill}" stroke="#555"/><text x="8" y="{:.0}">loop at {}</text>"##,
            top + 17.0,
            xml(&nest.at)
        );
        top += 26.0 + SPACING;
    }
    (shapes, top)
}

pub fn to_svg(flow: &Flow) -> String {
    let panels = [false, true].map(|after| panel(flow, after));
    let (width, height) = (2.0 * PANEL_WIDTH + 20.0, panels[0].1.max(panels[1].1).ceil() + SPACING);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">
<defs><marker id="tip" markerWidth="7" markerHeight="6" refX="7" refY="3" orient="auto"><path d="M0 0L7 3L0 6" fill="#555"/></marker></defs>
<rect width="100%" height="100%" fill="white"/><text x="20" y="26" font-size="16">{}{}</text>
"##,
        xml(&flow.program),
        counted(flow.frames, ": ", " frames")
    );
    for (at, (shapes, _)) in panels.iter().enumerate() {
        let _ = writeln!(
            svg,
            "<g transform=\"translate({})\"><text y=\"56\" font-size=\"14\">{}</text>\n{shapes}</g>",
            20.0 + at as f64 * PANEL_WIDTH,
            TITLES[at]
        );
    }
    svg + "</svg>\n"
}
