//! A schedule as text, for reports and dumps.

use crate::tree::{Lanes, Node, Rows, Schedule, Span, Work};
use outboard_ir::{Index, Kernel};
use std::fmt::Write;

impl Schedule {
    pub fn show(&self, kernel: &Kernel) -> String {
        let kernel = Kernel { arrays: [&self.arrays[..], &self.panels].concat(), ..kernel.clone() };
        let mut text = String::new();
        show(&kernel, &self.body, 0, &mut text);
        text
    }
}

fn show(kernel: &Kernel, nodes: &[Node], depth: usize, text: &mut String) {
    let names = &kernel.sizes;
    let span = |span: &Span| format!("x{} in {}..={}", span.var, span.first.show(names), span.last.show(names));
    let work = |work: &Work, rows: &Option<Rows>| {
        let rows = rows.map_or(String::new(), |rows| format!(", {} rows of x{}", rows.count, rows.var));
        format!("{rows}: {}", kernel.show_statement(&work.statement, names).join("; "))
    };
    let vectors = |lanes: &Option<Lanes>| {
        lanes.map_or(String::new(), |l| format!(", {}x{} lanes of x{}", l.count, l.width, l.var))
    };
    let step = |step: &Option<Index>| step.as_ref().map_or("end".into(), |step| step.show(names));
    for node in nodes {
        let (line, body) = match node {
            Node::Loop { span: range, step, body } => (format!("for {} by {step}", span(range)), &body[..]),
            Node::Share { span: range, step, body } => (format!("share {} by {step}", span(range)), &body[..]),
            Node::Let { var, value } => (format!("x{var} = {}", value.show(names)), &[][..]),
            Node::If { cond, body } => (format!("if {}", cond.show(names)), &body[..]),
            Node::Block { work: what, rows, lanes, inner } => {
                let inner = inner.as_ref().map_or(String::new(), |inner| format!(" over {}", span(inner)));
                (format!("block{inner}{}{}", vectors(lanes), work(what, rows)), &[][..])
            }
            Node::Fold { stages, rows, lanes, terms } => {
                let terms = terms.iter().map(span).collect::<Vec<_>>().join(" and ");
                (format!("fold over {terms}{}{}", vectors(lanes), work(&stages[1], rows)), &[][..])
            }
            Node::Sweep { work: what, rows, span: range, width } => {
                (format!("sweep {} by {width}{}", span(range), work(what, rows)), &[][..])
            }
            Node::Lockstep { works, lanes } => {
                let works: String = works.iter().map(|what| work(what, &None)).collect();
                (format!("lockstep{}{works}", vectors(lanes)), &[][..])
            }
            Node::Alone(body) => ("alone".into(), &body[..]),
            Node::Task(body) => ("task".into(), &body[..]),
            Node::Wait(at) => (format!("wait {}", step(at)), &[][..]),
            Node::Post(at) => (format!("post {}", step(at)), &[][..]),
            Node::Barrier => ("barrier".into(), &[][..]),
        };
        let _ = writeln!(text, "{}{line}", "  ".repeat(depth));
        show(kernel, body, depth + 1, text);
    }
}
