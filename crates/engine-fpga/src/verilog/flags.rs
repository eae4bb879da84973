//! The signals that say where on the raster the design is. All of them follow two counters.

use super::tree::{Module, literal};
use crate::circuit::{Interval, Window};
use crate::raster::COLUMNS;
use std::collections::HashMap;

pub const TRUE: &str = "1'd1";

pub struct Flags {
    /// Of the raster.
    width: i64,
    steps: i64,
    /// Names by their definitions.
    known: HashMap<String, String>,
}

fn bits_for(count: i64) -> u32 {
    Interval::around([i128::from(count) - 1]).bits()
}

impl Flags {
    /// The module must have `running` and `step`.
    pub fn new(module: &mut Module, width: i64, steps: i64) -> Flags {
        let bits = bits_for(steps);
        module.register("steps", bits, &[("!running", &literal(0, bits)), ("step", "steps + 1'b1")]);
        Flags { width, steps, known: HashMap::new() }
    }

    /// A register that starts from `initial`, and changes with each step.
    fn define(&mut self, module: &mut Module, name: String, bits: u32, initial: i64, next: &str) -> String {
        let known = self.known.entry(format!("{bits} {initial} {next}")).or_insert_with(|| {
            module.register(
                &name,
                bits,
                &[("!running", &literal(initial.into(), bits)), ("step", &next.replace('@', &name))],
            );
            name
        });
        known.clone()
    }

    fn is_column(&mut self, module: &mut Module, at: i64) -> String {
        let bits = bits_for(self.width);
        let next = format!("@ == {} ? {} : @ + 1'b1", literal((self.width - 1).into(), bits), literal(0, bits));
        format!(
            "{} == {}",
            self.define(module, "column".into(), bits, 0, &next),
            literal(at.rem_euclid(self.width).into(), bits)
        )
    }

    /// Whether so many steps have been made.
    pub fn after(&mut self, module: &mut Module, steps: i64) -> String {
        if steps <= 0 || steps >= self.steps {
            return literal((steps <= 0).into(), 1);
        }
        let next = format!("@ || steps == {}", literal((steps - 1).into(), bits_for(self.steps)));
        self.define(module, format!("after_{steps}"), 1, 0, &next)
    }

    fn columns(&mut self, module: &mut Module, first: i64, count: i64) -> String {
        if count >= self.width {
            return TRUE.into();
        }
        let first = first.rem_euclid(self.width);
        let next =
            format!("{} || @ && !({})", self.is_column(module, first - 1), self.is_column(module, first + count - 1));
        let name = format!("columns_{first}_to_{}", (first + count - 1) % self.width);
        self.define(module, name, 1, ((-first).rem_euclid(self.width) < count).into(), &next)
    }

    /// Whether the point that is `offset` behind the step is in one of the windows. It is false in the first step.
    pub fn during(&mut self, module: &mut Module, windows: &[Window], offset: i64) -> String {
        let mut holds = |window: &Window| {
            let parts = [
                window.from.map(|from| self.after(module, from + offset - 1)),
                window.until.map(|until| format!("!{}", self.after(module, until + offset - 1))),
                window.columns.map(|(first, end)| self.columns(module, first + offset - 1, end - first)),
            ];
            let parts: Vec<String> =
                parts.into_iter().flatten().filter(|part| ![TRUE, "!1'd0"].contains(&&part[..])).collect();
            if parts.is_empty() { TRUE.into() } else { parts.join(" && ") }
        };
        let any = windows.iter().map(&mut holds).collect::<Vec<_>>().join(" || ");
        self.define(module, format!("during_{}", self.known.len()), 1, 0, &any)
    }

    /// The row or column of the point that is `offset` behind the step.
    pub fn coordinate(
        &mut self,
        module: &mut Module,
        axis: usize,
        first_column: i64,
        bits: u32,
        offset: i64,
    ) -> String {
        let (wraps, position) = (self.columns(module, offset + first_column - 1, 1), -offset - first_column);
        let (name, initial, next) = if axis == COLUMNS {
            let next = format!("{wraps} ? {} : @ + 1'b1", literal(first_column.into(), bits));
            ("x", first_column + position.rem_euclid(self.width), next)
        } else {
            ("y", position.div_euclid(self.width), format!("{wraps} ? @ + 1'b1 : @"))
        };
        self.define(module, format!("{name}_{}", self.known.len()), bits, initial, &next)
    }
}
