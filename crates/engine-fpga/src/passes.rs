//! Cuts a kernel that is not one stream into passes, between which its data goes back to the host.

use crate::custom::Custom;
use crate::design::Design;
use crate::obstacle::{Obstacle, Unstreamable};
use crate::raster::Boundary;
use crate::tree::identifier;
use outboard_ir::{Index, Item, Kernel, Loop, Storage, Value};
use std::ops::ControlFlow::{self, Break, Continue};

/// A module beyond these fits none of the boards, and a second pass is the better way.
const MAX_MEMORY_BITS: u64 = 4 << 20;
const MAX_LUTS: u64 = 100_000;
/// Each design takes seconds to build for the simulator, and room on a board. The number is a judgement.
const MAX_DESIGNS: usize = 12;
/// A kernel is accepted if so many of its passes stream. A judgement: a few rounds of the most designs.
pub const MAX_PASSES: usize = 40;
/// The host makes a design for each iteration that it runs. A judgement of how many could ever finish.
const MAX_REPEATS: i64 = 1 << 20;

/// One run of a design.
pub struct Pass<'a> {
    pub design: Design,
    /// What it computes. They have no free variable.
    pub items: &'a [Item],
}

fn substitute(items: &[Item], value: &dyn Fn(usize) -> Index) -> Vec<Item> {
    let mut holder = Kernel { body: items.into(), ..Kernel::default() };
    holder.substitute(value);
    holder.body
}

fn without_conditions(items: &[Item]) -> Vec<Item> {
    let opened = |item: &Item| match item {
        Item::If(cond, body) if cond.eval(&[]) => without_conditions(body),
        Item::If(..) => Vec::new(),
        other => vec![other.clone()],
    };
    items.iter().flat_map(opened).collect()
}

fn has_loop(item: &Item) -> bool {
    matches!(item, Item::For(_)) || matches!(item, Item::If(_, body) if body.iter().any(has_loop))
}

impl Boundary {
    fn with(&self, before: &[Item], after: &[Item]) -> Boundary {
        let (mut is_filled, mut is_needed) = (self.is_filled.clone(), self.is_needed.clone());
        let targets = before.iter().flat_map(Item::statements).filter_map(|statement| statement.target.as_ref());
        targets.for_each(|target| is_filled[target.array] = true);
        for node in after.iter().flat_map(Item::statements).flat_map(|statement| &statement.nodes) {
            if let Value::Load(load) = &node.value {
                is_needed[load.array] = true;
            }
        }
        Boundary { is_filled, is_needed }
    }
}

/// It hears of each pass, and says whether to go on.
type Visitor<'a, E> = &'a mut dyn FnMut(Pass) -> Result<ControlFlow<()>, E>;

struct Cutter<'a, E> {
    kernel: &'a Kernel,
    customs: &'a [Custom],
    /// Of the different designs so far.
    ids: Vec<u64>,
    visit: Visitor<'a, E>,
}

/// The items before `end` that make one pass. It has no design if they leave nothing behind.
struct Cut {
    end: usize,
    design: Option<Design>,
}

impl<E: From<Unstreamable>> Cutter<'_, E> {
    /// `path` tells the pass from the kernel's others.
    fn design(&self, items: &[Item], boundary: &Boundary, path: &str) -> Result<Option<Design>, Obstacle> {
        let name = format!("{}{path}_core", identifier(&self.kernel.name));
        match Design::new(&name, self.kernel, items, boundary, self.customs)? {
            Some(design) if design.memory_bits > MAX_MEMORY_BITS => {
                Err(Obstacle::TooMuchMemory { bits: design.memory_bits, limit: MAX_MEMORY_BITS })
            }
            Some(design) if design.estimate.luts > MAX_LUTS => {
                Err(Obstacle::TooManyLuts { luts: design.estimate.luts, limit: MAX_LUTS })
            }
            fitting => Ok(fitting),
        }
    }

    /// Each pass takes as many items as it can.
    fn cut(&mut self, items: &[Item], boundary: &Boundary, path: &str) -> Result<ControlFlow<()>, E> {
        let items = without_conditions(items);
        let (mut start, mut number) = (0, 0);
        while start < items.len() {
            number += 1;
            let numbered = format!("{path}_{number}");
            let attempt = |end: usize| {
                let path = if end - start == items.len() { path } else { &numbered };
                let boundary = boundary.with(&items[..start], &items[end..]);
                self.design(&items[start..end], &boundary, path).map(|design| Cut { end, design })
            };
            let longest = attempt(items.len()).or_else(|_| {
                let first = attempt(start + 1)?;
                Ok((start + 2..items.len()).map_while(|end| attempt(end).ok()).last().unwrap_or(first))
            });
            let (end, next) = match (longest, &items[start]) {
                (Ok(Cut { end, design: None }), _) => (end, Continue(())),
                (Ok(Cut { end, design: Some(design) }), _) => (end, self.found(design, &items[start..end])?),
                (Err(why), Item::For(nest)) if nest.body.iter().any(has_loop) && nest.range.len(&[]) <= MAX_REPEATS => {
                    (start + 1, self.repeat(nest, &boundary.with(&items[..=start], &items[start..]), &numbered, why)?)
                }
                (Err(why), _) => return Err(Unstreamable(why).into()),
            };
            if next.is_break() {
                return Ok(next);
            }
            start = end;
        }
        Ok(Continue(()))
    }

    fn found(&mut self, design: Design, items: &[Item]) -> Result<ControlFlow<()>, E> {
        if !self.ids.contains(&design.id) {
            self.ids.push(design.id);
        }
        if self.ids.len() > MAX_DESIGNS {
            return Err(Unstreamable(Obstacle::TooManyModules { limit: MAX_DESIGNS }).into());
        }
        (self.visit)(Pass { design, items })
    }

    /// The host runs the loop. That helps only if its iterations share their hardware, and `why` is the reason if not.
    fn repeat(&mut self, nest: &Loop, boundary: &Boundary, path: &str, why: Obstacle) -> Result<ControlFlow<()>, E> {
        for counter in nest.range.start.eval(&[])..nest.range.end.eval(&[]) {
            let body = substitute(&nest.body, &|var| var.checked_sub(1).map_or(counter.into(), Index::var));
            match self.cut(&body, boundary, path) {
                Ok(Continue(())) => {}
                Err(_) if self.ids.len() > MAX_DESIGNS => return Err(Unstreamable(why).into()),
                ended => return ended,
            }
        }
        Ok(Continue(()))
    }
}

/// Visits the passes of a kernel without sizes, in order, for as long as `visit` says so.
pub fn for_each_pass<E: From<Unstreamable>>(
    kernel: &Kernel,
    customs: &[Custom],
    visit: &mut dyn FnMut(Pass) -> Result<ControlFlow<()>, E>,
) -> Result<(), E> {
    let is_callers: Vec<bool> = kernel.arrays.iter().map(|array| array.storage != Storage::Temp).collect();
    let boundary = Boundary { is_filled: is_callers.clone(), is_needed: is_callers };
    Cutter { kernel, customs, ids: Vec::new(), visit }.cut(&kernel.body, &boundary, "").map(drop)
}

/// The designs of all passes, or of the first [`MAX_PASSES`].
pub fn first_passes(kernel: &Kernel, customs: &[Custom]) -> Result<Vec<Design>, Unstreamable> {
    let mut designs = Vec::new();
    for_each_pass::<Unstreamable>(kernel, customs, &mut |pass| {
        designs.push(pass.design);
        Ok(if designs.len() < MAX_PASSES { Continue(()) } else { Break(()) })
    })?;
    Ok(designs)
}
