//! Writes a kernel's text, and lists what its arrays stand for.

use super::Argument;
use crate::fixed::{Format, to_fixed};
use crate::layout::Layout;
use outboard_ir::{TEXT_HEADER, Type};
use std::fmt::Display;

/// Adding it rounds a float to a whole number, which is then in the low bits of the sum.
pub const ROUNDER: f32 = 12_582_912.0;

/// Each loop's counter and length, from the outermost.
pub type Loops = Vec<(String, usize)>;

pub fn float(value: f32) -> String {
    if value.is_finite() { format!("{value:?}f32") } else { format!("{:#x}_f32", value.to_bits()) }
}

fn listed(items: &[impl Display]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

pub fn cell(array: &str, subscripts: &[impl Display]) -> String {
    if subscripts.is_empty() { array.into() } else { format!("{array}[{}]", listed(subscripts)) }
}

/// A sum of counters with factors, and a constant.
pub fn affine(terms: &[(usize, &str)], constant: usize) -> String {
    let term =
        |(factor, name): &(usize, &str)| if *factor == 1 { (*name).into() } else { format!("{factor} * {name}") };
    let parts: Vec<String> = terms.iter().map(term).chain((constant > 0).then(|| constant.to_string())).collect();
    if parts.is_empty() { "0".into() } else { parts.join(" + ") }
}

pub fn counters(stem: &str, count: usize) -> Vec<String> {
    (0..count).map(|axis| format!("{stem}{axis}")).collect()
}

pub fn block(head: &str, body: &[String]) -> Vec<String> {
    [format!("{head} {{")].into_iter().chain(body.iter().map(|line| format!("  {line}"))).chain(["}".into()]).collect()
}

pub fn nest(loops: &[(String, usize)], body: Vec<String>) -> Vec<String> {
    loops.iter().rev().fold(body, |body, (counter, len)| block(&format!("for {counter} in {len}"), &body))
}

/// Starts a cell, updates it for each of the terms, and then uses it.
pub fn fold(cell: &str, start: &str, terms: &[(String, usize)], step: &str, finish: String) -> Vec<String> {
    [vec![format!("{cell} = {start}")], nest(terms, vec![format!("{cell} = {step}")]), vec![finish]].concat()
}

/// A declared array.
#[derive(Clone)]
pub struct View {
    pub name: String,
    pub layout: Layout,
}

impl View {
    pub fn at(&self, subscripts: &[String]) -> String {
        cell(&self.name, subscripts)
    }

    /// Its loops in the order of memory, given a counter for each axis.
    pub fn loops(&self, counters: &[String], lens: &[usize]) -> Loops {
        self.layout.order.iter().map(|axis| (counters[*axis].clone(), lens[*axis])).collect()
    }

    /// The subscripts of its element for an element of a shape that it is broadcast to.
    pub fn broadcast(&self, subscripts: &[String]) -> Vec<String> {
        let own = subscripts[subscripts.len() - self.layout.shape.len()..].iter().zip(&self.layout.shape);
        own.map(|(subscript, len)| if *len == 1 { "0".into() } else { subscript.clone() }).collect()
    }

    pub fn load(&self, subscripts: &[String]) -> String {
        match self.layout.format {
            Format::Fixed(fraction) => {
                format!("(to_float.f32({}) * {})", self.at(subscripts), float(2f32.powi(-fraction)))
            }
            _ => self.at(subscripts),
        }
    }

    /// In fixed point, the float is rounded to nearest and saturated.
    pub fn store(&self, subscripts: &[String], value: &str) -> String {
        let Format::Fixed(fraction) = self.layout.format else { return format!("{} = {value}", self.at(subscripts)) };
        let saturated = format!("min(max(({value}) * {}, -32768f32), 32767f32)", float(2f32.powi(fraction)));
        format!("{} = narrow.i16(bitcast.i32({saturated} + {}))", self.at(subscripts), float(ROUNDER))
    }

    pub fn copy(&self, subscripts: &[String], from: &View, at: &[String]) -> String {
        if self.layout.format == from.layout.format {
            return format!("{} = {}", self.at(subscripts), from.at(at));
        }
        self.store(subscripts, &from.load(at))
    }
}

pub fn literal(format: Format, value: f32) -> String {
    if let Format::Fixed(fraction) = format { format!("{}i16", to_fixed(value, fraction)) } else { float(value) }
}

/// The value is the second operand, so that a NaN stays one.
pub fn clamped(format: Format, value: String, [least, most]: [f32; 2]) -> String {
    let raised = if least > f32::NEG_INFINITY { format!("max({}, {value})", literal(format, least)) } else { value };
    if most < f32::INFINITY { format!("min({}, {raised})", literal(format, most)) } else { raised }
}

#[derive(Default)]
pub struct Writer {
    declarations: Vec<String>,
    body: Vec<String>,
    arguments: Vec<Argument>,
}

impl Writer {
    /// `kind` is `in` or `out`.
    pub fn array(&mut self, kind: &str, name: &str, ty: Type, layout: &Layout, argument: Argument) {
        let strides =
            if layout.room.is_empty() { String::new() } else { format!(" stride [{}]", listed(&layout.strides())) };
        self.declarations.push(format!("{kind} {name}: {}{strides}", cell(ty.name(), &layout.room)));
        self.arguments.push(argument);
    }

    pub fn view(&mut self, kind: &str, name: &str, layout: &Layout, argument: Argument) -> View {
        self.array(kind, name, layout.format.ty(), layout, argument);
        View { name: name.into(), layout: layout.clone() }
    }

    pub fn constant(&mut self, name: &str, ty: Type, shape: &[usize], bytes: Vec<u8>) {
        self.array("in", name, ty, &Layout::dense(Format::Float, shape), Argument::Constant(bytes));
    }

    pub fn temporary(&mut self, name: &str, ty: Type, shape: &[usize]) {
        self.declarations.push(format!("temp {name}: {}", cell(ty.name(), shape)));
        self.arguments.push(Argument::Temporary);
    }

    /// A temporary with one cell for each point of the loops. Gives the current point's.
    pub fn own_cell(&mut self, name: &str, ty: Type, loops: &[(String, usize)]) -> String {
        let (counters, lens): (Vec<_>, Vec<_>) = loops.iter().cloned().unzip();
        self.temporary(name, ty, &lens);
        cell(name, &counters)
    }

    pub fn add(&mut self, loops: &[(String, usize)], body: Vec<String>) {
        if loops.iter().all(|(_, len)| *len > 0) {
            self.body.extend(nest(loops, body));
        }
    }

    pub fn finish(self, name: &str) -> (String, Vec<Argument>) {
        let lines = block(&format!("kernel {name}"), &[self.declarations, self.body].concat());
        (format!("{TEXT_HEADER}{}\n", lines.join("\n")), self.arguments)
    }
}
