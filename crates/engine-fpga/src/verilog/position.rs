//! The signals that say where on the raster the design is. All of them follow two counters.

use crate::circuit::{Interval, Window};
use crate::raster::COLUMNS;
use crate::tree::{Case, Expr, Module, literal, truth, wire};
use std::collections::HashMap;

/// What makes two registers the same.
#[derive(PartialEq, Eq, Hash)]
struct Definition {
    bits: u32,
    initial: i64,
    /// With a nameless wire for the register itself.
    next: Expr,
}

pub struct Position {
    /// Of the raster.
    width: i64,
    steps: i64,
    names: HashMap<Definition, String>,
}

/// The width of a counter with so many values.
pub fn bits_for(count: i64) -> u32 {
    Interval::around([i128::from(count) - 1]).bits()
}

/// Declares a register that holds `initial` between runs, and takes `next` with each step.
fn counter(module: &mut Module, name: &str, bits: u32, initial: i64, next: Expr) {
    module.register(name, bits, [Case::when(!wire("running"), literal(initial, bits)), Case::when(wire("step"), next)]);
}

impl Position {
    /// The module must have `running` and `step`.
    pub fn new(module: &mut Module, width: i64, steps: i64) -> Position {
        counter(module, "steps", bits_for(steps), 0, Expr::Increment(wire("steps").into()));
        Position { width, steps, names: HashMap::new() }
    }

    /// Gives the name of such a counter, which is `name` unless the same is there already. `next` gets its value.
    fn shared(
        &mut self,
        module: &mut Module,
        name: String,
        bits: u32,
        initial: i64,
        next: impl Fn(Expr) -> Expr,
    ) -> String {
        let known = self.names.entry(Definition { bits, initial, next: next(wire("")) }).or_insert_with(|| {
            counter(module, &name, bits, initial, next(wire(&name)));
            name
        });
        known.clone()
    }

    fn is_column(&mut self, module: &mut Module, at: i64) -> Expr {
        let (bits, last) = (bits_for(self.width), self.width - 1);
        let next =
            |own: Expr| own.clone().equals(literal(last, bits)).choose(literal(0, bits), Expr::Increment(own.into()));
        wire(self.shared(module, "column".into(), bits, 0, next)).equals(literal(at.rem_euclid(self.width), bits))
    }

    /// Whether so many steps have been made.
    pub fn after(&mut self, module: &mut Module, steps: i64) -> Expr {
        if steps <= 0 || steps >= self.steps {
            return truth(steps <= 0);
        }
        let arrives = wire("steps").equals(literal(steps - 1, bits_for(self.steps)));
        wire(self.shared(module, format!("after_{steps}"), 1, 0, |own| own.or(arrives.clone())))
    }

    /// Whether the column is one of `count`, from `first` on. They may wrap around the end of a row.
    fn columns(&mut self, module: &mut Module, first: i64, count: i64) -> Expr {
        if count >= self.width {
            return truth(true);
        }
        let first = first.rem_euclid(self.width);
        let (enters, leaves) = (self.is_column(module, first - 1), self.is_column(module, first + count - 1));
        let name = format!("columns_{first}_to_{}", (first + count - 1) % self.width);
        let holds_at_start = (-first).rem_euclid(self.width) < count;
        wire(self.shared(module, name, 1, holds_at_start.into(), |own| enters.clone().or(own.and(!leaves.clone()))))
    }

    /// Names a register for whether the point that is `offset` behind the step is in one of the windows. It is false in
    /// the first step.
    pub fn during(&mut self, module: &mut Module, windows: &[Window], offset: i64) -> String {
        let holds = |window: &Window| {
            let parts = [
                window.from.map(|from| self.after(module, from + offset - 1)),
                window.until.map(|until| !self.after(module, until + offset - 1)),
                window.columns.map(|span| self.columns(module, span.start + offset - 1, span.count())),
            ];
            Expr::all(parts.into_iter().flatten().filter(|part| *part != truth(true) && *part != !truth(false)))
        };
        let any = Expr::any(windows.iter().map(holds));
        self.shared(module, format!("during_{}", self.names.len()), 1, 0, |_| any.clone())
    }

    /// Names a register with the row or column of the point that is `offset` behind the step.
    pub fn coordinate(
        &mut self,
        module: &mut Module,
        axis: usize,
        first_column: i64,
        bits: u32,
        offset: i64,
    ) -> String {
        let ends_row = self.columns(module, offset + first_column - 1, 1);
        let (number, position) = (self.names.len(), -offset - first_column);
        if axis == COLUMNS {
            let next = |own: Expr| ends_row.clone().choose(literal(first_column, bits), Expr::Increment(own.into()));
            self.shared(module, format!("x_{number}"), bits, first_column + position.rem_euclid(self.width), next)
        } else {
            let next = |own: Expr| ends_row.clone().choose(Expr::Increment(own.clone().into()), own);
            self.shared(module, format!("y_{number}"), bits, position.div_euclid(self.width), next)
        }
    }
}
