//! Lays a nest out on a raster of rows and columns, which the hardware sweeps at one point in each step.
//!
//! Every site has coordinates of its own, and timing later slides the sites against each other. So all that matters
//! here is how far back each loaded value was made: that distance becomes a shift register or a line buffer.

mod dataflow;
mod outside;
mod roles;
mod sites;

pub use outside::{Outside, Stream};
pub use sites::Site;

use outboard_ir::{Access, Item, Kernel, NodeId, Op, Type, Value};
use sites::Domain;
use std::collections::{BTreeMap, BTreeSet};

pub const ROWS: usize = 0;
pub const COLUMNS: usize = 1;
/// A copy is seen through, unless its reader would then choose among more sources than this.
const MAX_SOURCES: usize = 16;

/// From the first up to, and without, the second.
pub type Span = (i64, i64);
pub type Area = [Span; 2];
/// An operation, with the types that it takes and gives.
type Conversion = (Op, Type, Type);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Site(usize),
    Lane {
        input: usize,
        lane: usize,
    },
    Register(usize),
    Read(usize),
    /// A temporary that was never stored.
    Nothing,
}

/// Where a value was made along one axis.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shift {
    Back(i64),
    At(i64),
}

/// What a load gets in one area.
#[derive(Clone)]
pub struct Piece {
    pub area: Area,
    pub from: Origin,
    pub shift: [Shift; 2],
    pub conversions: Vec<Conversion>,
}

/// By array, whether the pass finds values in it, and whether it must leave its own there.
pub struct Boundary {
    pub is_filled: Vec<bool>,
    pub is_needed: Vec<bool>,
}

pub struct Raster<'a> {
    pub kernel: &'a Kernel,
    boundary: &'a Boundary,
    pub sites: Vec<Site>,
    /// The sites that some output needs.
    pub live: BTreeSet<usize>,
    /// By site and load.
    pub loads: BTreeMap<(usize, NodeId), Vec<Piece>>,
    /// The memory of each array that is looked up in.
    pub tables: BTreeMap<usize, usize>,
    /// By output and lane.
    pub results: Vec<Vec<Vec<Piece>>>,
    pub outside: Outside,
}

impl Piece {
    /// The part of this piece that `inner`, a piece of its origin, supplies.
    fn through(&self, inner: &Piece, conversions: &[Conversion]) -> Result<Option<Piece>, ()> {
        let mut piece = Piece { conversions: [&inner.conversions, conversions].concat(), ..inner.clone() };
        for axis in [ROWS, COLUMNS] {
            let (Shift::Back(outer), Shift::Back(back)) = (self.shift[axis], inner.shift[axis]) else { return Err(()) };
            let (own, span) = (self.area[axis], inner.area[axis]);
            piece.area[axis] = (own.0.max(span.0 + outer), own.1.min(span.1 + outer));
            piece.shift[axis] = Shift::Back(outer + back);
        }
        match inner.from {
            Origin::Read(_) => Err(()),
            _ => Ok(piece.area.iter().all(|span| span.0 < span.1).then_some(piece)),
        }
    }
}

/// The load and the conversions of a site that only copies and widens.
fn as_copy(site: &Site) -> Option<(NodeId, Vec<Conversion>)> {
    let (nodes, mut at, mut conversions) = (&site.statement.nodes, site.statement.value, Vec::new());
    loop {
        match (&nodes[at].value, &nodes[at].args[..], nodes[at].when) {
            (Value::Load(_), _, None) => return Some((at, conversions)),
            (Value::Op(op), [arg], None) if op.is_conversion() && nodes[*arg].ty.bits() <= nodes[at].ty.bits() => {
                conversions.insert(0, (*op, nodes[*arg].ty, nodes[at].ty));
                at = *arg;
            }
            _ => return None,
        }
    }
}

impl<'a> Raster<'a> {
    pub fn new(kernel: &'a Kernel, items: &[Item], boundary: &'a Boundary) -> Result<Raster<'a>, String> {
        let (live, loads, tables, results, outside) = Default::default();
        let mut raster =
            Raster { kernel, boundary, sites: sites::sites(kernel, items)?, live, loads, tables, results, outside };
        for site in raster.sites.iter().filter(|site| boundary.is_needed[site.target.array]) {
            let is_plain = site.target.subscripts.iter().all(|own| own.is_affine() && !(own.uses(0) && own.uses(1)));
            let added = is_plain.then(|| raster.outside.add_output(&site.target, site.domain.hull()).ok()).flatten();
            added.ok_or_else(|| format!("`{}` does not store along rows and columns", site.text))?;
        }
        for stream in raster.outside.outputs.clone() {
            let at_end = Domain { spans: stream.area.map(|span| vec![span]), time: vec![i64::MAX.into()] };
            let lanes =
                (0..stream.lanes.len()).map(|lane| raster.trace(usize::MAX, &at_end, &stream.access(lane), false));
            let lanes = lanes.collect::<Result<_, _>>()?;
            raster.results.push(lanes);
        }
        let mut wanted: Vec<Origin> = raster.results.iter().flatten().flatten().map(|piece| piece.from).collect();
        while let Some(origin) = wanted.pop() {
            let Origin::Site(site) = origin else { continue };
            for node in (0..raster.sites[site].statement.nodes.len())
                .filter(|_| !raster.live.contains(&site))
                .collect::<Vec<_>>()
            {
                wanted.extend(raster.pieces(site, node)?.iter().map(|piece| piece.from));
            }
            raster.live.insert(site);
        }
        Ok(raster)
    }

    /// The steps from one row to the next.
    pub fn width(&self) -> i64 {
        let streams = self.outside.inputs.iter().chain(&self.outside.outputs).map(|stream| stream.area);
        let areas = self.live.iter().map(|site| self.sites[*site].domain.hull()).chain(streams);
        areas.map(|area| area[COLUMNS].1 - area[COLUMNS].0).max().unwrap_or(1)
    }

    /// Empty unless the node is a load.
    fn pieces(&mut self, number: usize, node: NodeId) -> Result<Vec<Piece>, String> {
        let site = &self.sites[number];
        match (&site.statement.nodes[node].value, self.loads.get(&(number, node))) {
            (_, Some(known)) => Ok(known.clone()),
            (Value::Load(load), None) => {
                let pieces = self.trace(number, &site.domain.clone(), &load.clone(), site.weights.contains(&node))?;
                self.loads.insert((number, node), pieces.clone());
                Ok(pieces)
            }
            (Value::Lookup(table), None) => {
                let too_large = || format!("the table in `{}` has over {} cells", site.text, outside::MAX_MEMORY_CELLS);
                self.tables
                    .insert(*table, self.outside.lookup(*table, &self.kernel.arrays[*table]).ok_or_else(too_large)?);
                Ok(Vec::new())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// `reader` is the site that loads, or past all sites for an output.
    fn trace(&mut self, reader: usize, domain: &Domain, load: &Access, is_weight: bool) -> Result<Vec<Piece>, String> {
        let array = &self.kernel.arrays[load.array];
        let culprit = self.sites.get(reader).or(self.sites.iter().rfind(|site| site.target.array == load.array));
        let explain = |why: &str| format!("in `{}`, `{}` {why}", culprit.map_or("", |site| &site.text), array.name);
        let (mut pieces, unstored) = dataflow::last_stores(&self.sites, domain, load).map_err(explain)?;
        for area in unstored {
            let outside = &mut self.outside;
            pieces.extend(match self.boundary.is_filled[load.array] {
                false => outside::in_place(area, Origin::Nothing),
                true => match is_weight.then(|| outside.weights(load, area)).flatten() {
                    Some(weights) => weights,
                    None => outside.stream(load, area).or_else(|_| {
                        let why = "is not read along rows and columns, and is too large to keep as a table";
                        outside.table(load, array, area).ok_or_else(|| explain(why))
                    })?,
                },
            });
        }
        Ok(self.without_copies(reader, &pieces)?.unwrap_or(pieces))
    }

    /// Takes values from where a copy took them, so that a padded image needs no line buffers of its own.
    fn without_copies(&mut self, reader: usize, pieces: &[Piece]) -> Result<Option<Vec<Piece>>, String> {
        let mut direct = Vec::new();
        for piece in pieces {
            let copy = match piece.from {
                Origin::Site(site) if site < reader => as_copy(&self.sites[site]).map(|copy| (site, copy)),
                _ => None,
            };
            let Some((site, (load, conversions))) = copy else {
                direct.push(piece.clone());
                continue;
            };
            let parts = self.pieces(site, load)?.into_iter().map(|inner| piece.through(&inner, &conversions));
            let parts: Result<Vec<_>, ()> = parts.filter_map(Result::transpose).collect();
            direct.extend(parts.unwrap_or_else(|()| vec![piece.clone()]));
        }
        let sources: BTreeSet<_> = direct.iter().map(|piece| (piece.from, piece.shift)).collect();
        Ok((sources.len() <= MAX_SOURCES).then_some(direct))
    }
}
