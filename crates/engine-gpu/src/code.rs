//! The statements of OpenCL C that kernels need.

use std::fmt::{self, Write};

pub enum Line {
    Declare {
        ty: String,
        name: String,
        value: Option<String>,
    },
    Assign {
        place: String,
        value: String,
    },
    If(String, Vec<Line>),
    /// From `first` to `last`, inclusive.
    For {
        ty: &'static str,
        name: String,
        first: String,
        last: String,
        step: i64,
        body: Vec<Line>,
    },
    /// From zero, with a constant count.
    Unrolled {
        name: String,
        count: i64,
        body: Vec<Line>,
    },
    Call(String),
    Barrier,
}

impl Line {
    pub fn constant(ty: &str, name: impl Into<String>, value: impl Into<String>) -> Line {
        Line::Declare { ty: format!("const {ty}"), name: name.into(), value: Some(value.into()) }
    }
}

pub struct Function {
    pub name: String,
    pub comment: String,
    pub group: [usize; 3],
    pub parameters: Vec<String>,
    pub body: Vec<Line>,
}

fn block(out: &mut impl Write, lines: &[Line], depth: usize) -> fmt::Result {
    let indent = "    ".repeat(depth);
    for line in lines {
        let (head, body) = match line {
            Line::Declare { ty, name, value: Some(value) } => (format!("{ty} {name} = {value};"), None),
            Line::Declare { ty, name, value: None } => (format!("{ty} {name};"), None),
            Line::Assign { place, value } => (format!("{place} = {value};"), None),
            Line::Call(call) => (format!("{call};"), None),
            Line::Barrier => ("barrier(CLK_LOCAL_MEM_FENCE);".into(), None),
            Line::If(cond, body) => (format!("if ({cond}) {{"), Some(body)),
            Line::For { ty, name, first, last, step, body } => {
                (format!("for ({ty} {name} = {first}; {name} <= {last}; {name} += {step}) {{"), Some(body))
            }
            Line::Unrolled { name, count, body } => {
                (format!("#pragma unroll\n{indent}for (int {name} = 0; {name} < {count}; {name}++) {{"), Some(body))
            }
        };
        writeln!(out, "{indent}{head}")?;
        if let Some(body) = body {
            block(out, body, depth + 1)?;
            writeln!(out, "{indent}}}")?;
        }
    }
    Ok(())
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z] = self.group;
        writeln!(out, "\n// {}\n__attribute__((reqd_work_group_size({x}, {y}, {z})))", self.comment)?;
        writeln!(out, "kernel void {}({}) {{", self.name, self.parameters.join(", "))?;
        block(out, &self.body, 1)?;
        writeln!(out, "}}")
    }
}
