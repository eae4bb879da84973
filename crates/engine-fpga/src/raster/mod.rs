//! Lays a nest out on a raster of rows and columns, which the hardware sweeps at one point in each step.
//!
//! A *site* is one unrolled copy of a statement. Every site has coordinates of its own, and timing later slides the
//! sites against each other. So all that matters here is how far back each loaded value was made: that distance becomes
//! a shift register or a line buffer.

mod dataflow;
mod geometry;
mod outside;
mod roles;
mod sites;

pub use geometry::{Area, COLUMNS, Conversion, Origin, Piece, ROWS, Shift, Span, first_time};
pub use outside::{MemoryRead, Outside, Stream};

use crate::obstacle::{LoadObstacle, Obstacle};
use outboard_ir::{Access, Item, Kernel, NodeId, Value};
use sites::{Domain, Site};
use std::collections::{BTreeMap, BTreeSet};

/// A copy is seen through, unless its reader would then choose among more sources than this. A judgement of where the
/// choice costs more than the copy's own line buffers.
const MAX_SOURCES: usize = 16;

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

/// The load and the conversions of a site that only copies and widens.
fn as_copy(site: &Site) -> Option<(NodeId, Vec<Conversion>)> {
    let (nodes, mut at, mut conversions) = (&site.statement.nodes, site.statement.value, Vec::new());
    loop {
        match (&nodes[at].value, &nodes[at].args[..], nodes[at].when) {
            (Value::Load(_), _, None) => return Some((at, conversions)),
            (Value::Op(op), [arg], None) if op.is_conversion() && nodes[*arg].ty.bits() <= nodes[at].ty.bits() => {
                conversions.insert(0, Conversion { op: *op, from: nodes[*arg].ty, to: nodes[at].ty });
                at = *arg;
            }
            _ => return None,
        }
    }
}

impl<'a> Raster<'a> {
    pub fn new(kernel: &'a Kernel, items: &[Item], boundary: &'a Boundary) -> Result<Raster<'a>, Obstacle> {
        let mut raster = Raster {
            kernel,
            boundary,
            sites: sites::sites(kernel, items)?,
            live: BTreeSet::new(),
            loads: BTreeMap::new(),
            tables: BTreeMap::new(),
            results: Vec::new(),
            outside: Outside::default(),
        };
        raster.add_outputs()?;
        raster.trace_live_sites()?;
        Ok(raster)
    }

    /// An output is like a load that runs after all sites.
    fn add_outputs(&mut self) -> Result<(), Obstacle> {
        for site in self.sites.iter().filter(|site| self.boundary.is_needed[site.target.array]) {
            let subscripts = &site.target.subscripts;
            let is_plain = subscripts.iter().all(|own| own.is_affine() && !(own.uses(ROWS) && own.uses(COLUMNS)));
            if !is_plain || self.outside.add_output(&site.target, site.domain.hull()).is_none() {
                return Err(Obstacle::IrregularStore { statement: site.excerpt() });
            }
        }
        for stream in self.outside.outputs.clone() {
            let at_end = Domain { spans: stream.area.map(|span| vec![span]), time: vec![i64::MAX.into()] };
            let lanes =
                (0..stream.lanes.len()).map(|lane| self.trace(usize::MAX, &at_end, &stream.access(lane), false));
            let lanes = lanes.collect::<Result<_, _>>()?;
            self.results.push(lanes);
        }
        Ok(())
    }

    /// Follows loads back from the outputs.
    fn trace_live_sites(&mut self) -> Result<(), Obstacle> {
        let mut wanted: Vec<Origin> = self.results.iter().flatten().flatten().map(|piece| piece.from).collect();
        while let Some(origin) = wanted.pop() {
            if let Origin::Site(site) = origin
                && self.live.insert(site)
            {
                for node in 0..self.sites[site].statement.nodes.len() {
                    wanted.extend(self.pieces(site, node)?.iter().map(|piece| piece.from));
                }
            }
        }
        Ok(())
    }

    /// The steps from one row to the next.
    pub fn width(&self) -> i64 {
        let streams = self.outside.inputs.iter().chain(&self.outside.outputs).map(|stream| stream.area);
        let areas = self.live.iter().map(|site| self.sites[*site].domain.hull()).chain(streams);
        areas.map(|area| area[COLUMNS].count()).max().unwrap_or(1)
    }

    /// Empty unless the node is a load.
    fn pieces(&mut self, number: usize, node: NodeId) -> Result<Vec<Piece>, Obstacle> {
        let site = &self.sites[number];
        match (&site.statement.nodes[node].value, self.loads.get(&(number, node))) {
            (_, Some(known)) => Ok(known.clone()),
            (Value::Load(load), None) => {
                let pieces = self.trace(number, &site.domain.clone(), &load.clone(), site.weights.contains(&node))?;
                self.loads.insert((number, node), pieces.clone());
                Ok(pieces)
            }
            (Value::Lookup(table), None) => {
                let too_large =
                    || Obstacle::TableTooLarge { statement: site.excerpt(), limit: outside::MAX_MEMORY_CELLS };
                let memory = self.outside.lookup(*table, &self.kernel.arrays[*table]).ok_or_else(too_large)?;
                self.tables.insert(*table, memory);
                Ok(Vec::new())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// `reader` is the site that loads, or past all sites for an output.
    fn trace(
        &mut self,
        reader: usize,
        domain: &Domain,
        load: &Access,
        is_weight: bool,
    ) -> Result<Vec<Piece>, Obstacle> {
        let array = &self.kernel.arrays[load.array];
        let culprit = self.sites.get(reader).or(self.sites.iter().rfind(|site| site.target.array == load.array));
        let obstacle = |why: LoadObstacle| Obstacle::Load {
            statement: culprit.map(|site| site.excerpt()).unwrap_or_default(),
            array: array.name.clone(),
            why,
        };
        let (mut pieces, unstored) = dataflow::last_stores(&self.sites, domain, load).map_err(obstacle)?;
        for area in unstored {
            if !self.boundary.is_filled[load.array] {
                pieces.push(Piece::in_place(area, Origin::Nothing));
                continue;
            }
            let weights = if is_weight { self.outside.weights(load, area) } else { None };
            let found =
                weights.or_else(|| self.outside.stream(load, area)).or_else(|| self.outside.table(load, array, area));
            pieces.extend(found.ok_or_else(|| obstacle(LoadObstacle::TooLargeForTable))?);
        }
        Ok(self.without_copies(reader, &pieces)?.unwrap_or(pieces))
    }

    /// Takes values from where a copy took them, so that a padded image needs no line buffers of its own.
    fn without_copies(&mut self, reader: usize, pieces: &[Piece]) -> Result<Option<Vec<Piece>>, Obstacle> {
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
            let inner = self.pieces(site, load)?;
            match inner.iter().map(|inner| piece.through(inner, &conversions)).collect::<Option<Vec<_>>>() {
                Some(parts) => direct.extend(parts.into_iter().filter(|part| !part.is_empty())),
                None => direct.push(piece.clone()),
            }
        }
        let sources: BTreeSet<_> = direct.iter().map(|piece| (piece.from, piece.shift)).collect();
        Ok((sources.len() <= MAX_SOURCES).then_some(direct))
    }
}
