//! The parts of Verilog that designs need.

use std::fmt::{self, Write};

pub struct Port {
    pub is_output: bool,
    pub name: String,
    pub bits: u32,
}

pub enum Item {
    /// It starts a paragraph.
    Comment(String),
    Wire {
        name: String,
        bits: u32,
        value: Option<String>,
    },
    Assign {
        name: String,
        value: String,
    },
    /// It takes the value of the first case whose condition holds. An empty condition always does.
    Register {
        name: String,
        bits: u32,
        cases: Vec<(String, String)>,
    },
    Instance {
        module: String,
        name: String,
        parameters: Vec<(String, String)>,
        ports: Vec<(String, String)>,
    },
}

pub struct Module {
    pub name: String,
    pub header: Vec<String>,
    pub ports: Vec<Port>,
    pub items: Vec<Item>,
}

/// The low bits of a number.
pub fn literal(value: i128, bits: u32) -> String {
    match value as u128 & u128::MAX >> 128u32.saturating_sub(bits) {
        small @ ..65536 => format!("{bits}'d{small}"),
        large => format!("{bits}'h{large:x}"),
    }
}

pub fn slice(name: &str, from: u32, bits: u32) -> String {
    if bits == 1 { format!("{name}[{from}]") } else { format!("{name}[{}:{from}]", from + bits - 1) }
}

/// Any text as an identifier. It may still be a keyword.
pub fn identifier(text: &str) -> String {
    let plain: String = text.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    // Verilator keeps double underscores for itself.
    let plain = plain.split('_').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_");
    if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { plain } else { format!("n{plain}") }
}

fn pairs(list: &[(&str, &str)]) -> Vec<(String, String)> {
    list.iter().map(|(a, b)| (a.to_string(), b.to_string())).collect()
}

impl Port {
    pub fn new(is_output: bool, name: impl Into<String>, bits: u32) -> Port {
        Port { is_output, name: name.into(), bits }
    }
}

impl Module {
    pub fn comment(&mut self, text: impl Into<String>) {
        self.items.push(Item::Comment(text.into()));
    }

    pub fn declare(&mut self, name: &str, bits: u32) {
        self.items.push(Item::Wire { name: name.into(), bits, value: None });
    }

    pub fn wire(&mut self, name: &str, bits: u32, value: &str) {
        self.items.push(Item::Wire { name: name.into(), bits, value: Some(value.into()) });
    }

    pub fn assign(&mut self, name: &str, value: &str) {
        self.items.push(Item::Assign { name: name.into(), value: value.into() });
    }

    pub fn register(&mut self, name: &str, bits: u32, cases: &[(&str, &str)]) {
        self.items.push(Item::Register { name: name.into(), bits, cases: pairs(cases) });
    }

    pub fn instance(&mut self, module: &str, name: &str, parameters: &[(&str, u64)], ports: &[(&str, &str)]) {
        let number = |value: u64| if value >> 31 == 0 { value.to_string() } else { literal(value.into(), 32) };
        let parameters = parameters.iter().map(|(name, value)| (name.to_string(), number(*value))).collect();
        self.items.push(Item::Instance { module: module.into(), name: name.into(), parameters, ports: pairs(ports) });
    }
}

pub fn width(bits: u32) -> String {
    if bits == 1 { String::new() } else { format!("[{}:0] ", bits - 1) }
}

fn connections(list: &[(String, String)]) -> String {
    let mut lines = vec![String::new()];
    for (at, (name, value)) in list.iter().enumerate() {
        lines.extend(lines.last().is_some_and(|line| line.len() > 80).then(String::new));
        let _ = lines
            .last_mut()
            .map(|line| write!(line, ".{name}({value}){}", if at + 1 < list.len() { ", " } else { "" }));
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n        ")
}

impl fmt::Display for Item {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Item::Comment(text) => writeln!(out, "\n    // {}", text.replace(['\n', '\r'], " ")),
            Item::Wire { name, bits, value: None } => writeln!(out, "    wire {}{name};", width(*bits)),
            Item::Wire { name, bits, value: Some(value) } => {
                writeln!(out, "    wire {}{name} = {value};", width(*bits))
            }
            Item::Assign { name, value } => writeln!(out, "    assign {name} = {value};"),
            Item::Register { name, bits, cases } => {
                let case = |(when, value): &(String, String)| match when.as_str() {
                    "" => format!("{name} <= {value};"),
                    _ => format!("if ({when}) {name} <= {value};"),
                };
                let cases = cases.iter().map(case).collect::<Vec<_>>().join(" else ");
                writeln!(out, "    reg {}{name};\n    always @(posedge clk) {cases}", width(*bits))
            }
            Item::Instance { module, name, parameters, ports } => {
                let parameters =
                    if parameters.is_empty() { String::new() } else { format!(" #({})", connections(parameters)) };
                writeln!(out, "    {module}{parameters} {name} ({});", connections(ports))
            }
        }
    }
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.header
            .iter()
            .try_for_each(|line| writeln!(out, "{}", format!("// {line}").replace(['\n', '\r'], " ").trim_end()))?;
        let port = |port: &Port| {
            format!("    {} wire {}{}", if port.is_output { "output" } else { "input" }, width(port.bits), port.name)
        };
        let ports = self.ports.iter().map(port).collect::<Vec<_>>().join(",\n");
        writeln!(out, "module {}{};", self.name, if ports.is_empty() { ports } else { format!(" (\n{ports}\n)") })?;
        self.items.iter().try_for_each(|item| item.fmt(out))?;
        writeln!(out, "endmodule")
    }
}
