//! A flow for Graphviz to lay out.

use super::{TITLES, colour, describe, placement, printable, sizes, time};
use crate::{Call, Flow};
use std::fmt::Write;

fn quoted(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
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
