//! Cuts a kernel that is not one stream into passes, between which its data goes back to the host.

use crate::raster::Boundary;
use crate::verilog::tree::identifier;
use crate::{Custom, Design};
use outboard_ir::{Index, Item, Kernel, Loop, Storage, Value};

/// A module beyond these fits none of the boards, and a second pass is the better way.
const MAX_MEMORY_BITS: u64 = 4 << 20;
const MAX_LUTS: u64 = 100_000;
const MAX_DESIGNS: usize = 12;
/// A kernel is accepted if so many of its passes stream.
pub const MAX_PASSES: usize = 40;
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

struct Cutter<'a> {
    kernel: &'a Kernel,
    customs: &'a [Custom],
    ids: Vec<u64>,
    /// It says whether to go on.
    visit: &'a mut dyn FnMut(Pass) -> Result<bool, String>,
}

impl Cutter<'_> {
    /// `path` tells the pass from the kernel's others.
    fn design(&self, items: &[Item], boundary: &Boundary, path: &str) -> Result<Option<Design>, String> {
        let name = format!("{}{path}_core", identifier(&self.kernel.name));
        match Design::new(&name, self.kernel, items, boundary, self.customs)? {
            Some(design) if design.memory_bits > MAX_MEMORY_BITS => Err(format!(
                "its line buffers and tables need {} Kibit of block RAM, and the limit is {}",
                design.memory_bits >> 10,
                MAX_MEMORY_BITS >> 10
            )),
            Some(design) if design.estimate.luts > MAX_LUTS => {
                Err(format!("it needs about {} LUTs, and the limit is {MAX_LUTS}", design.estimate.luts))
            }
            fitting => Ok(fitting),
        }
    }

    /// Each pass takes as many items as it can.
    fn cut(&mut self, items: &[Item], boundary: &Boundary, path: &str) -> Result<bool, String> {
        let (items, mut start, mut number) = (without_conditions(items), 0, 0);
        while start < items.len() {
            number += 1;
            let own = format!("{path}_{number}");
            let attempt = |end: usize| {
                let path = if end - start == items.len() { path } else { &own };
                self.design(&items[start..end], &boundary.with(&items[..start], &items[end..]), path)
                    .map(|design| (end, design))
            };
            let grown = |_| {
                attempt(start + 1)
                    .map(|first| (start + 2..items.len()).map_while(|end| attempt(end).ok()).last().unwrap_or(first))
            };
            let (end, goes_on) = match (attempt(items.len()).or_else(grown), &items[start]) {
                (Ok((end, None)), _) => (end, true),
                (Ok((end, Some(design))), _) => (end, self.found(design, &items[start..end])?),
                (Err(why), Item::For(nest)) if nest.body.iter().any(has_loop) && nest.range.len(&[]) <= MAX_REPEATS => {
                    (start + 1, self.repeat(nest, &boundary.with(&items[..=start], &items[start..]), &own, why)?)
                }
                (Err(why), _) => return Err(why),
            };
            if !goes_on {
                return Ok(false);
            }
            start = end;
        }
        Ok(true)
    }

    fn found(&mut self, design: Design, items: &[Item]) -> Result<bool, String> {
        self.ids.extend((!self.ids.contains(&design.id)).then_some(design.id));
        if self.ids.len() > MAX_DESIGNS {
            return Err(format!("it would take more than {MAX_DESIGNS} modules"));
        }
        (self.visit)(Pass { design, items })
    }

    /// The host runs the loop. That helps only if its iterations share their hardware, and `why` is the reason if not.
    fn repeat(&mut self, nest: &Loop, boundary: &Boundary, path: &str, why: String) -> Result<bool, String> {
        for counter in nest.range.start.eval(&[])..nest.range.end.eval(&[]) {
            let body = substitute(&nest.body, &|var| var.checked_sub(1).map_or(counter.into(), Index::var));
            if !self
                .cut(&body, boundary, path)
                .map_err(|inner| if self.ids.len() > MAX_DESIGNS { why.clone() } else { inner })?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Visits the passes of a kernel without sizes, in order, for as long as `visit` says so. The error names the statement
/// or the resource that keeps it from streaming.
pub fn for_each_pass(
    kernel: &Kernel,
    customs: &[Custom],
    visit: &mut dyn FnMut(Pass) -> Result<bool, String>,
) -> Result<(), String> {
    let is_callers: Vec<bool> = kernel.arrays.iter().map(|array| array.storage != Storage::Temp).collect();
    let boundary = Boundary { is_filled: is_callers.clone(), is_needed: is_callers };
    Cutter { kernel, customs, ids: Vec::new(), visit }.cut(&kernel.body, &boundary, "").map(drop)
}

/// The designs of all passes, or of the first [`MAX_PASSES`].
pub fn first_passes(kernel: &Kernel, customs: &[Custom]) -> Result<Vec<Design>, String> {
    let mut designs = Vec::new();
    let mut keep = |pass: Pass| {
        designs.push(pass.design);
        Ok(designs.len() < MAX_PASSES)
    };
    for_each_pass(kernel, customs, &mut keep)
        .map_err(|why| format!("it cannot stream through hardware row by row: {why}"))?;
    Ok(designs)
}
