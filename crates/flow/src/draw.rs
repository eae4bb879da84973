//! A flow as text, as SVG and as DOT. The pictures show it twice: as the program runs it, and as Outboard would.

use crate::{Buffer, Call, Flow, Placement};
use std::fmt::Write;

const PANEL: f64 = 620.0;
const CALL_WIDTH: f64 = 290.0;
const BUFFER_X: f64 = 400.0;
const GAP: f64 = 10.0;
const TOP: f64 = 70.0;
const TITLES: [&str; 2] = ["Before: each call by itself", "After: kernels and stages"];

fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || c == '\u{fffe}' || c == '\u{ffff}', "?")
}

fn xml(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn quoted(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

fn time(milliseconds: f64) -> String {
    if milliseconds < 0.1 { format!("{:.2} µs", 1000.0 * milliseconds) } else { format!("{milliseconds:.2} ms") }
}

fn describe(buffer: &Buffer) -> String {
    format!("{} {}×{} {}C{}", buffer.name, buffer.width, buffer.height, buffer.depth, buffer.channels)
}

fn engine(placement: Placement) -> &'static str {
    match placement {
        Placement::Auto | Placement::Cpu => "cpu",
        Placement::Gpu => "gpu",
        Placement::Fpga => "fpga",
        Placement::Remote => "remote",
        Placement::Original => "original",
    }
}

fn has_kernel(call: &Call) -> bool {
    call.run != Placement::Original && (call.chain.is_some() || call.kernel.is_some())
}

/// Where the call runs under Outboard. A chain's first call does the work, and the others pass through.
fn placement(flow: &Flow, number: usize) -> String {
    let call = &flow.calls[number];
    let follows = number > 0
        && call.chain.is_some()
        && flow.calls[number - 1].chain == call.chain
        && engine(flow.calls[number - 1].run) == engine(call.run)
        && has_kernel(&flow.calls[number - 1]);
    let engine = match (has_kernel(call), &call.kernel) {
        (false, _) => "original".into(),
        (_, Some(_)) => format!("{}, own kernel", engine(call.run)),
        _ if follows => format!("{}, fused", engine(call.run)),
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

/// How large a call or buffer is among its kind, from 0 to 1.
fn sizes(flow: &Flow) -> (impl Fn(&Call) -> f64, impl Fn(&Buffer) -> f64) {
    let longest = flow.calls.iter().map(|call| call.milliseconds).fold(f64::MIN_POSITIVE, f64::max);
    let largest = flow.buffers.iter().map(|buffer| buffer.bytes).max().unwrap_or(0).max(1);
    (move |call: &Call| call.milliseconds / longest, move |buffer: &Buffer| buffer.bytes as f64 / largest as f64)
}

pub fn to_dot(flow: &Flow) -> String {
    let ((call_size, buffer_size), mut dot) = (sizes(flow), String::new());
    for (panel, title) in TITLES.into_iter().enumerate() {
        let _ = writeln!(dot, "  subgraph cluster_{panel} {{\n    label=\"{title}\";");
        let buffer = |name: &str| {
            flow.buffers.iter().position(|buffer| buffer.name == name).map(|number| format!("b{panel}_{number}"))
        };
        for (number, own) in flow.buffers.iter().enumerate() {
            let _ = writeln!(
                dot,
                "    b{panel}_{number} [label=\"{}\", width={:.2}];",
                quoted(&describe(own)),
                1.0 + 2.0 * buffer_size(own)
            );
            let _ = own
                .from
                .as_deref()
                .and_then(buffer)
                .map(|from| writeln!(dot, "    {from} -> b{panel}_{number} [style=dashed];"));
        }
        for (number, call) in flow.calls.iter().enumerate() {
            let (id, place) =
                (format!("c{panel}_{number}"), if panel == 0 { "original".into() } else { placement(flow, number) });
            let label = format!("{}\\n{}\\n{place}", quoted(&call.function), time(call.milliseconds));
            let node = format!(
                "{id} [shape=box, style=filled, fillcolor=\"{}\", label=\"{label}\", height={:.2}];",
                colour(call, panel == 1),
                0.6 + call_size(call)
            );
            let _ = match call.stage.filter(|_| panel == 1) {
                Some(stage) => {
                    writeln!(dot, "    subgraph cluster_stage_{stage} {{ label=\"stage {stage}\"; {node} }}")
                }
                None => writeln!(dot, "    {node}"),
            };
            Call::buffers(&call.reads).filter_map(buffer).for_each(|input| dot += &format!("    {input} -> {id};\n"));
            Call::buffers(&call.writes)
                .filter_map(buffer)
                .for_each(|output| dot += &format!("    {id} -> {output};\n"));
            let _ = (number > 0).then(|| writeln!(dot, "    c{panel}_{} -> {id} [style=invis];", number - 1));
        }
        for (number, nest) in flow.loops.iter().enumerate() {
            let _ = writeln!(dot, "    l{panel}_{number} [shape=box, label=\"loop at {}\"];", quoted(&nest.at));
        }
        dot += "  }\n";
    }
    format!("digraph flow {{\n  label=\"{}\";\n  node [fontname=\"sans-serif\"];\n{dot}}}\n", quoted(&flow.program))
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
                PANEL - 30.0,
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
            r##"<g><title>{}</title><rect y="{top:.0}" width="{CALL_WIDTH}" height="{height:.0}" rx="4" fill="{}" stroke="#555"/><text x="8" y="{:.0}" font-weight="bold">{}</text><text x="8" y="{:.0}">{} × {} · {place}</text></g>"##,
            xml(&format!("{} {}", call.at, call.arguments)),
            colour(call, after),
            top + 16.0,
            xml(&format!("{:.40}", call.function)),
            top + 31.0,
            call.count,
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
        let is_fused = after && flow.calls.get(number + 1).is_some() && placement(flow, number + 1).contains("fused");
        top += height + if is_fused { 0.0 } else { GAP };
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
        top += 26.0 + GAP;
    }
    (shapes, top)
}

pub fn to_svg(flow: &Flow) -> String {
    let panels = [false, true].map(|after| panel(flow, after));
    let (width, height) = (2.0 * PANEL + 20.0, panels[0].1.max(panels[1].1).ceil() + GAP);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">
<defs><marker id="tip" markerWidth="7" markerHeight="6" refX="7" refY="3" orient="auto"><path d="M0 0L7 3L0 6" fill="#555"/></marker></defs>
<rect width="100%" height="100%" fill="white"/><text x="20" y="26" font-size="16">{}: {} frames</text>
"##,
        xml(&flow.program),
        flow.frames
    );
    for (at, (shapes, _)) in panels.iter().enumerate() {
        let _ = writeln!(
            svg,
            "<g transform=\"translate({})\"><text y=\"56\" font-size=\"14\">{}</text>\n{shapes}</g>",
            20.0 + at as f64 * PANEL,
            TITLES[at]
        );
    }
    svg + "</svg>\n"
}
