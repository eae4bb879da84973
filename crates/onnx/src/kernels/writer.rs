//! Builds one kernel, and lists what its arrays stand for.

use crate::fixed::{Format, to_fixed};
use crate::layout::Layout;
use crate::network::{Clamp, TensorId};
use outboard_ir::{ArrayRef, BuildError, Cell, Expr, Index, Kernel, KernelBuilder, Op, Range, Type, Var};

/// 1.5 × 2^23. Adding it rounds a float to a whole number, which is then in the low bits of the sum.
pub const ROUNDER: f32 = 12_582_912.0;

/// What one of a kernel's arrays stands for.
#[derive(Clone)]
pub enum Argument {
    Input(TensorId),
    Output(TensorId),
    /// Little-endian, in the array's own layout.
    Constant(Vec<u8>),
    Temporary,
}

/// A loop from zero. A list of them goes from the outermost to the innermost.
#[derive(Clone, Copy)]
pub struct Loop {
    pub counter: Var,
    pub len: usize,
}

pub fn counters_of(loops: &[Loop]) -> Vec<Index> {
    loops.iter().map(|each| each.counter.into()).collect()
}

pub fn lens_of(loops: &[Loop]) -> Vec<usize> {
    loops.iter().map(|each| each.len).collect()
}

fn constants(values: &[usize]) -> impl Iterator<Item = i64> {
    values.iter().map(|value| *value as i64)
}

/// Where an element lies in an array that has these strides.
pub fn offset(subscripts: &[Index], strides: &[usize]) -> Index {
    subscripts.iter().zip(constants(strides)).fold(0.into(), |sum, (at, stride)| sum + at.clone() * stride)
}

pub fn nest(b: &mut KernelBuilder, loops: &[Loop], body: impl FnOnce(&mut KernelBuilder)) {
    let [outer, inner @ ..] = loops else { return body(b) };
    b.for_range(outer.counter, Range { start: 0.into(), end: (outer.len as i64).into() }, |b| nest(b, inner, body));
}

/// Stores `start` to the cell, and then what `step` makes of the cell's value at each point of `terms`.
pub fn reduce(
    b: &mut KernelBuilder,
    cell: &Cell,
    start: impl Into<Expr>,
    terms: &[Loop],
    step: impl FnOnce(Expr) -> Expr,
) {
    b.store(cell, start);
    nest(b, terms, |b| b.store(cell, step(cell.load())));
}

/// Ends a reduction whose cell is its result. The scheduler keeps a sum in registers when one store follows its loops.
pub fn keep(b: &mut KernelBuilder, cell: &Cell) {
    b.store(cell, cell.load());
}

pub fn literal(format: Format, value: f32) -> Expr {
    if let Format::Fixed(fraction) = format { to_fixed(value, fraction).into() } else { value.into() }
}

/// The value is the second operand, so that a NaN stays one.
pub fn clamped(format: Format, value: Expr, Clamp { least, most }: Clamp) -> Expr {
    let raised = if least > f32::NEG_INFINITY { literal(format, least).max(value) } else { value };
    if most < f32::INFINITY { literal(format, most).min(raised) } else { raised }
}

/// A declared array, and how it holds its tensor.
#[derive(Clone)]
pub struct View {
    pub array: ArrayRef,
    pub layout: Layout,
}

impl View {
    pub fn rank(&self) -> usize {
        self.layout.shape.len()
    }

    pub fn at(&self, subscripts: &[Index]) -> Cell {
        self.array.at(subscripts.iter().cloned())
    }

    /// Puts a loop for each axis in the order of its memory.
    pub fn in_memory_order(&self, axes: &[Loop]) -> Vec<Loop> {
        self.layout.order.iter().map(|axis| axes[*axis]).collect()
    }

    /// The subscripts of its element for an element of a shape that it is broadcast to.
    pub fn broadcast(&self, subscripts: &[Index]) -> Vec<Index> {
        let own = subscripts[subscripts.len() - self.rank()..].iter().zip(&self.layout.shape);
        own.map(|(subscript, len)| if *len == 1 { 0.into() } else { subscript.clone() }).collect()
    }

    /// An element in fixed point is converted to a float.
    pub fn load(&self, subscripts: &[Index]) -> Expr {
        let value = self.at(subscripts).load();
        let Format::Fixed(fraction) = self.layout.format else { return value };
        value.convert(Op::ToFloat, Type::F32) * 2f32.powi(-fraction)
    }

    /// In fixed point, the float is rounded to nearest and saturated.
    pub fn store(&self, b: &mut KernelBuilder, subscripts: &[Index], value: Expr) {
        let Format::Fixed(fraction) = self.layout.format else { return b.store(&self.at(subscripts), value) };
        let saturated = (value * 2f32.powi(fraction)).max(f32::from(i16::MIN)).min(f32::from(i16::MAX));
        let rounded = (saturated + ROUNDER).convert(Op::Bitcast, Type::I32).convert(Op::Narrow, Type::I16);
        b.store(&self.at(subscripts), rounded);
    }

    pub fn copy(&self, b: &mut KernelBuilder, subscripts: &[Index], from: &View, at: &[Index]) {
        if self.layout.format == from.layout.format {
            b.store(&self.at(subscripts), from.at(at).load());
        } else {
            self.store(b, subscripts, from.load(at));
        }
    }
}

#[derive(Default)]
pub struct Writer {
    builder: KernelBuilder,
    arguments: Vec<Argument>,
}

impl Writer {
    pub fn new_loop(&mut self, counter: &str, len: usize) -> Loop {
        Loop { counter: self.builder.counter(counter), len }
    }

    /// A loop for each axis, with counters such as `i0` and `i1` for the stem `i`.
    pub fn axes(&mut self, stem: &str, lens: &[usize]) -> Vec<Loop> {
        lens.iter().enumerate().map(|(axis, len)| self.new_loop(&format!("{stem}{axis}"), *len)).collect()
    }

    fn array(&mut self, name: &str, ty: Type, layout: &Layout, argument: Argument) -> ArrayRef {
        let strides = layout.strides();
        let (lens, strides) = (constants(&layout.stored_shape), constants(&strides));
        let array = match argument {
            Argument::Input(_) | Argument::Constant(_) => self.builder.input(name, ty, lens, strides),
            Argument::Output(_) => self.builder.output(name, ty, lens, strides),
            Argument::Temporary => self.builder.temporary(name, ty, lens),
        };
        self.arguments.push(argument);
        array
    }

    pub fn view(&mut self, name: &str, layout: &Layout, argument: Argument) -> View {
        View { array: self.array(name, layout.format.ty(), layout, argument), layout: layout.clone() }
    }

    pub fn constant(&mut self, name: &str, ty: Type, shape: &[usize], bytes: Vec<u8>) -> ArrayRef {
        self.array(name, ty, &Layout::dense(Format::Float, shape), Argument::Constant(bytes))
    }

    /// Declares a temporary with one cell for each point of the loops, and gives the current point's.
    pub fn cell_per_point(&mut self, name: &str, ty: Type, loops: &[Loop]) -> Cell {
        self.arguments.push(Argument::Temporary);
        self.builder.temporary(name, ty, constants(&lens_of(loops))).at(counters_of(loops))
    }

    /// Adds a nest to the kernel's body, unless it has no iterations.
    pub fn nest(&mut self, loops: &[Loop], body: impl FnOnce(&mut KernelBuilder)) {
        if loops.iter().all(|each| each.len > 0) {
            nest(&mut self.builder, loops, body);
        }
    }

    pub fn finish(self, name: &str) -> Result<(Kernel, Vec<Argument>), BuildError> {
        Ok((self.builder.finish(name)?, self.arguments))
    }
}
