//! Modules, and what they declare.

use super::expr::{Expr, literal, wire};
use std::fmt;

/// A list of connections goes on in a new line once it has passed this many characters.
const WRAP_AFTER: usize = 80;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Input,
    Output,
}

pub struct Port {
    pub direction: Direction,
    pub name: String,
    pub bits: u32,
}

impl Port {
    pub fn input(name: impl Into<String>, bits: u32) -> Port {
        Port { direction: Direction::Input, name: name.into(), bits }
    }

    pub fn output(name: impl Into<String>, bits: u32) -> Port {
        Port { direction: Direction::Output, name: name.into(), bits }
    }
}

/// What a register takes at an edge of the clock.
pub struct Case {
    condition: Option<Expr>,
    value: Expr,
}

impl Case {
    pub fn when(condition: Expr, value: Expr) -> Case {
        Case { condition: Some(condition), value }
    }

    pub fn always(value: Expr) -> Case {
        Case { condition: None, value }
    }
}

struct Connection {
    name: String,
    value: Expr,
}

pub struct Instance {
    module: String,
    name: String,
    parameters: Vec<Connection>,
    ports: Vec<Connection>,
}

impl Instance {
    pub fn new(module: &str, name: impl Into<String>) -> Instance {
        Instance { module: module.into(), name: name.into(), parameters: Vec::new(), ports: Vec::new() }
    }

    #[must_use]
    pub fn parameter(mut self, name: &str, value: Expr) -> Instance {
        self.parameters.push(Connection { name: name.into(), value });
        self
    }

    /// A parameter that is a number. One with no width is a signed integer of 32 bits, so a larger one gets a width.
    #[must_use]
    pub fn number(self, name: &str, value: impl Into<u64>) -> Instance {
        let value = value.into();
        self.parameter(name, if value >> 31 == 0 { Expr::Integer(value) } else { literal(value, 32) })
    }

    #[must_use]
    pub fn port(mut self, name: impl Into<String>, value: Expr) -> Instance {
        self.ports.push(Connection { name: name.into(), value });
        self
    }

    /// Connects each of these ports to the wire of the same name.
    #[must_use]
    pub fn namesakes<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Instance {
        names.into_iter().fold(self, |instance, name| instance.port(name, wire(name)))
    }
}

pub enum Item {
    /// It starts a paragraph.
    Comment(String),
    Wire {
        name: String,
        bits: u32,
        value: Option<Expr>,
    },
    Assign {
        name: String,
        value: Expr,
    },
    /// It takes the value of the first case whose condition holds.
    Register {
        name: String,
        bits: u32,
        cases: Vec<Case>,
    },
    Instance(Instance),
}

pub struct Module {
    pub name: String,
    /// The lines of the comment above it.
    pub header: Vec<String>,
    pub ports: Vec<Port>,
    pub items: Vec<Item>,
}

impl Module {
    pub fn new(name: impl Into<String>, ports: Vec<Port>) -> Module {
        Module { name: name.into(), header: Vec::new(), ports, items: Vec::new() }
    }

    pub fn comment(&mut self, text: impl Into<String>) {
        self.items.push(Item::Comment(text.into()));
    }

    pub fn declare(&mut self, name: &str, bits: u32) {
        self.items.push(Item::Wire { name: name.into(), bits, value: None });
    }

    pub fn define(&mut self, name: &str, bits: u32, value: Expr) {
        self.items.push(Item::Wire { name: name.into(), bits, value: Some(value) });
    }

    pub fn assign(&mut self, name: &str, value: Expr) {
        self.items.push(Item::Assign { name: name.into(), value });
    }

    pub fn register(&mut self, name: &str, bits: u32, cases: impl Into<Vec<Case>>) {
        self.items.push(Item::Register { name: name.into(), bits, cases: cases.into() });
    }

    pub fn add(&mut self, instance: Instance) {
        self.items.push(Item::Instance(instance));
    }
}

fn width(bits: u32) -> String {
    if bits == 1 { String::new() } else { format!("[{}:0] ", bits - 1) }
}

/// A user's text must not be able to end its comment.
fn one_line(text: &str) -> String {
    text.replace(['\n', '\r'], " ")
}

fn connections(list: &[Connection]) -> String {
    let mut lines = Vec::new();
    let mut line = String::new();
    for (at, Connection { name, value }) in list.iter().enumerate() {
        if line.len() > WRAP_AFTER {
            lines.push(std::mem::take(&mut line));
        }
        line += &format!(".{name}({value}){}", if at + 1 < list.len() { ", " } else { "" });
    }
    lines.push(line);
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n        ")
}

impl fmt::Display for Item {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Item::Comment(text) => writeln!(out, "\n    // {}", one_line(text)),
            Item::Wire { name, bits, value: None } => writeln!(out, "    wire {}{name};", width(*bits)),
            Item::Wire { name, bits, value: Some(value) } => {
                writeln!(out, "    wire {}{name} = {value};", width(*bits))
            }
            Item::Assign { name, value } => writeln!(out, "    assign {name} = {value};"),
            Item::Register { name, bits, cases } => {
                let case = |Case { condition, value }: &Case| match condition {
                    Some(condition) => format!("if ({condition}) {name} <= {value};"),
                    None => format!("{name} <= {value};"),
                };
                let cases = cases.iter().map(case).collect::<Vec<_>>().join(" else ");
                writeln!(out, "    reg {}{name};\n    always @(posedge clk) {cases}", width(*bits))
            }
            Item::Instance(Instance { module, name, parameters, ports }) => {
                let parameters =
                    if parameters.is_empty() { String::new() } else { format!(" #({})", connections(parameters)) };
                writeln!(out, "    {module}{parameters} {name} ({});", connections(ports))
            }
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let direction = if self.direction == Direction::Output { "output" } else { "input" };
        write!(out, "    {direction} wire {}{}", width(self.bits), self.name)
    }
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.header.iter().try_for_each(|line| writeln!(out, "// {}", one_line(line)))?;
        let ports = self.ports.iter().map(Port::to_string).collect::<Vec<_>>().join(",\n");
        writeln!(out, "module {}{};", self.name, if ports.is_empty() { ports } else { format!(" (\n{ports}\n)") })?;
        self.items.iter().try_for_each(|item| item.fmt(out))?;
        writeln!(out, "endmodule")
    }
}
