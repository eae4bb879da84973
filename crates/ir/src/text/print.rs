//! Prints kernels, indices and conditions.

use super::limits::TEXT_HEADER;
use crate::{Access, Atom, Cond, Index, Item, Kernel, Op, Range, Statement, Storage, Type, Value};
use std::fmt::{self, Write};

/// Deeper expressions are broken up with `let`. A quarter of the parser's nesting limit leaves the rest to the loops.
const MAX_INLINE_DEPTH: usize = 24;

fn joined<T>(list: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    list.iter().map(show).collect::<Vec<_>>().join(separator)
}

impl Index {
    /// The text form. Variables without a name are numbered.
    pub fn show(&self, names: &[String]) -> String {
        let mut text = String::new();
        let (positive, negative): (Vec<_>, Vec<_>) = self.terms().iter().partition(|(_, factor)| *factor > 0);
        let atoms = positive.into_iter().chain(negative).map(|(atom, factor)| (Some(atom), *factor));
        let constant = (self.constant() != 0 || self.terms().is_empty()).then_some((None, self.constant()));
        for (atom, factor) in atoms.chain(constant) {
            text += [["", "-"], [" + ", " - "]][usize::from(!text.is_empty())][usize::from(factor < 0)];
            text += &match (atom, factor.unsigned_abs()) {
                (None, size) => size.to_string(),
                (Some(atom), 1) => show_atom(atom, names),
                (Some(atom), size) => format!("{size}*{}", show_atom(atom, names)),
            };
        }
        text
    }
}

fn show_atom(atom: &Atom, names: &[String]) -> String {
    match atom {
        Atom::Var(var) => names.get(*var).cloned().unwrap_or_else(|| format!("x{var}")),
        Atom::Floor(index, divisor) => format!("(({})/{divisor})", index.show(names)),
        Atom::Min(list) => format!("min({})", joined(list, ", ", |index| index.show(names))),
        Atom::Max(list) => format!("max({})", joined(list, ", ", |index| index.show(names))),
        Atom::If(cond, yes, no) => format!("choose({}, {}, {})", cond.show(names), yes.show(names), no.show(names)),
    }
}

impl Cond {
    pub fn show(&self, names: &[String]) -> String {
        let sides = |index: &Index, sign: &str| {
            let positive = index.terms().iter().filter(|(_, factor)| *factor > 0);
            let left = positive.fold(Index::default(), |sum, (atom, factor)| sum + Index::from(atom.clone()) * *factor);
            format!("{} {sign} {}", left.show(names), (left.clone() - index.clone()).show(names))
        };
        let part = |part: &Cond| match part {
            Cond::Any(_) => format!("({})", part.show(names)),
            _ => part.show(names),
        };
        match self {
            Cond::NonNegative(index) => sides(index, ">="),
            Cond::Zero(index) => sides(index, "=="),
            Cond::All(parts) if parts.is_empty() => "true".into(),
            Cond::Any(parts) if parts.is_empty() => "false".into(),
            Cond::All(parts) => joined(parts, " and ", part),
            Cond::Any(parts) => joined(parts, " or ", part),
        }
    }
}

fn show_range(range: &Range, names: &[String]) -> String {
    format!("{}..{}", range.start.show(names), range.end.show(names))
}

fn show_constant(ty: Type, bits: u64) -> String {
    let name = ty.name();
    match ty {
        Type::F32 if f32::from_bits(bits as u32).is_finite() => format!("{:?}{name}", f32::from_bits(bits as u32)),
        Type::F64 if f64::from_bits(bits).is_finite() => format!("{:?}{name}", f64::from_bits(bits)),
        Type::F32 | Type::F64 => format!("{bits:#x}_{name}"),
        Type::Bool => format!("{bits}{name}"),
        _ => format!("{}{name}", ty.signed(bits)),
    }
}

/// An expression that has been printed.
struct Shown {
    text: String,
    /// How tightly it binds: 1 for a sum, 2 for a product, and else [`TIGHT`].
    binds: u8,
    depth: usize,
}

const TIGHT: u8 = 3;

impl Kernel {
    fn show_access(&self, access: &Access, names: &[String]) -> String {
        let name = &self.arrays[access.array].name;
        if access.subscripts.is_empty() {
            return name.clone();
        }
        format!("{name}[{}]", joined(&access.subscripts, ", ", |index| index.show(names)))
    }

    fn is_taken(&self, name: &String, vars: &[String]) -> bool {
        let scalars = self.scalars.iter().map(|scalar| &scalar.name);
        let functions = self.functions.iter().map(|function| &function.name);
        self.arrays.iter().map(|array| &array.name).chain(scalars).chain(functions).chain(vars).any(|n| n == name)
    }

    /// The statement's `let` lines, then its assignment.
    pub fn show_statement(&self, statement: &Statement, names: &[String]) -> Vec<String> {
        let mut uses = vec![0; statement.nodes.len()];
        let roots = [statement.value].into_iter().chain(statement.when);
        statement.nodes.iter().flat_map(|node| node.inputs()).chain(roots).for_each(|id| uses[id] += 1);
        let mut locals = (0..).map(|n| format!("v{n}")).filter(|name| !self.is_taken(name, names));
        let mut lines = Vec::new();
        let mut shown: Vec<Shown> = Vec::new();
        for (node, uses) in statement.nodes.iter().zip(uses) {
            let args = joined(&node.args, ", ", |arg| shown[*arg].text.clone());
            let infix = |sign: &str, binds: u8| {
                let side = |at: usize, needs: u8| match &shown[node.args[at]] {
                    Shown { text, binds, .. } if *binds < needs => format!("({text})"),
                    Shown { text, .. } => text.clone(),
                };
                (format!("{} {sign} {}", side(0, binds), side(1, binds + 1)), binds)
            };
            let (mut text, mut binds) = match &node.value {
                Value::Constant(bits) => (show_constant(node.ty, *bits), TIGHT),
                Value::Scalar(scalar) => (self.scalars[*scalar].name.clone(), TIGHT),
                Value::Index(index) => (format!("index({})", index.show(names)), TIGHT),
                Value::Load(access) => (self.show_access(access, names), TIGHT),
                Value::Lookup(table) => (format!("{}[@{args}]", self.arrays[*table].name), TIGHT),
                Value::Gather => (format!("gather.{}({args})", node.ty.name()), TIGHT),
                Value::Escape => (format!("escape({args})"), TIGHT),
                Value::Op(Op::Add) => infix("+", 1),
                Value::Op(Op::Sub) => infix("-", 1),
                Value::Op(Op::Mul) => infix("*", 2),
                Value::Op(Op::Div) => infix("/", 2),
                Value::Op(op) if op.is_conversion() => (format!("{}.{}({args})", op.name(), node.ty.name()), TIGHT),
                Value::Op(op) => (format!("{}({args})", op.name()), TIGHT),
                Value::Call(function) => (format!("{}({args})", self.functions[*function].name), TIGHT),
            };
            if let Some(when) = node.when {
                text = format!("({text} when {})", shown[when].text);
                binds = TIGHT;
            }
            let depth = node.inputs().map(|input| shown[input].depth + 1).max().unwrap_or(0);
            if uses == 0 || uses > 1 && depth > 0 || depth > MAX_INLINE_DEPTH {
                let name = locals.next().unwrap_or_default();
                lines.push(format!("let {name} = {text}"));
                shown.push(Shown { text: name, binds: TIGHT, depth: 0 });
            } else {
                shown.push(Shown { text, binds, depth });
            }
        }
        let target = statement.target.as_ref().map_or("eval".into(), |t| format!("{} =", self.show_access(t, names)));
        let when = statement.when.map_or(String::new(), |when| format!(" when {}", shown[when].text));
        lines.push(format!("{target} {}{when}", shown[statement.value].text));
        lines
    }

    fn write_items(&self, out: &mut impl Write, items: &[Item], names: &[String], depth: usize) -> fmt::Result {
        let pad = "  ".repeat(depth);
        for item in items {
            match item {
                Item::For(nest) => {
                    writeln!(out, "{pad}for {} in {} {{", nest.name, show_range(&nest.range, names))?;
                    self.write_items(out, &nest.body, &[names, std::slice::from_ref(&nest.name)].concat(), depth + 1)?;
                }
                Item::If(cond, body) => {
                    writeln!(out, "{pad}if {} {{", cond.show(names))?;
                    self.write_items(out, body, names, depth + 1)?;
                }
                Item::Do(statement) => match &self.show_statement(statement, names)[..] {
                    [line] => {
                        writeln!(out, "{pad}{line}")?;
                        continue;
                    }
                    lines => write!(out, "{pad}do {{\n{}", joined(lines, "", |line| format!("{pad}  {line}\n")))?,
                },
            }
            writeln!(out, "{pad}}}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names = &self.sizes;
        writeln!(out, "{TEXT_HEADER}kernel {} {{", self.name)?;
        if !names.is_empty() {
            writeln!(out, "  size {}", names.join(", "))?;
        }
        for part in self.requires.clone().conjuncts() {
            writeln!(out, "  require {}", part.show(names))?;
        }
        for scalar in &self.scalars {
            writeln!(out, "  scalar {}: {}", scalar.name, scalar.ty.name())?;
        }
        for array in &self.arrays {
            let kind = if array.writable { "out" } else { "in" };
            let (kind, layout) = match &array.storage {
                Storage::Temp => ("temp", String::new()),
                Storage::Rows => (kind, " rows".into()),
                Storage::View { strides } if strides.is_empty() || strides[..] == [1.into()] => (kind, String::new()),
                Storage::View { strides } => (kind, format!(" stride [{}]", joined(strides, ", ", |s| s.show(names)))),
            };
            let dims = joined(&array.dims, ", ", |dim| show_range(dim, names));
            let dims = if dims.is_empty() { dims } else { format!("[{dims}]") };
            writeln!(out, "  {kind} {}: {}{dims}{layout}", array.name, array.ty.name())?;
        }
        for function in &self.functions {
            let params = joined(&function.params, ", ", |ty| ty.name().into());
            writeln!(out, "  extern {}({params}) -> {}", function.name, function.result.name())?;
        }
        self.write_items(out, &self.body, names, 1)?;
        writeln!(out, "}}")
    }
}
