//! Builds the circuit for a raster: one node for each operation, and a choice among taps for each load.

mod graph;
mod operations;
mod timing;

pub use graph::{BinaryOp, Interval, Kind, Node, Tap, Unit, Window};
pub use timing::{Timing, TooEarly};

use crate::custom::Custom;
use crate::obstacle::Obstacle;
use crate::raster::{Area, COLUMNS, Conversion, MemoryRead, Origin, Piece, ROWS, Raster, Shift, Span, first_time};
use graph::{Graph, Operand};
use outboard_ir::{Function, Type, Value};
use outboard_reason::PortabilityReason;
use std::collections::BTreeMap;

pub struct Circuit {
    pub nodes: Vec<Node>,
    /// The steps from one row to the next.
    pub width: i64,
}

/// A value, and where it is the right one.
struct Candidate {
    value: Tap,
    areas: Vec<Area>,
}

/// A value that is caught in one area, and then goes round a loop.
struct Held {
    source: Tap,
    caught_in: Area,
    value: Tap,
}

struct Builder<'a> {
    raster: &'a Raster<'a>,
    customs: &'a [Custom],
    graph: Graph,
    width: i64,
    inputs: Vec<Tap>,
    values: BTreeMap<usize, Tap>,
    /// The extent of the site or output that is being built.
    hull: Area,
}

fn custom_unit(custom: &Custom, function: &Function) -> Unit {
    Unit {
        module: custom.module.clone(),
        parameters: Vec::new(),
        operands: Operand::list(function.params.iter().map(|ty| ty.bits())),
        latency: custom.latency.into(),
        may_stall: true,
    }
}

/// Joins areas that lie side by side.
fn merged(mut areas: Vec<Area>) -> Vec<Area> {
    for axis in [COLUMNS, ROWS] {
        areas.sort_by_key(|area| (area[1 - axis], area[axis]));
        areas.dedup_by(|next, kept| {
            let adjoins = next[1 - axis] == kept[1 - axis] && next[axis].start == kept[axis].end;
            if adjoins {
                kept[axis].end = next[axis].end;
            }
            adjoins
        });
    }
    areas
}

impl Builder<'_> {
    fn enter(&mut self, hull: Area, array: usize) {
        self.hull = hull;
        self.graph.first = first_time(hull, self.width);
        self.graph.label = array;
    }

    /// Outside the hull it may be anything.
    fn during(&mut self, areas: Vec<Area>) -> Tap {
        let [all_rows, all_columns] = self.hull;
        let time = |row: i64, edge: i64| (row != edge).then_some(row * self.width + all_columns.start);
        let window = |[rows, columns]: Area| Window {
            from: time(rows.start, all_rows.start),
            until: time(rows.end, all_rows.end),
            columns: (columns != all_columns).then_some(columns),
        };
        self.graph.add(Kind::During(merged(areas).into_iter().map(window).collect()), &[], Interval::TRUTH)
    }

    /// The candidate with the most points needs no test.
    fn among(&mut self, mut candidates: Vec<Candidate>) -> Tap {
        let points = |areas: &[Area]| areas.iter().map(|[rows, columns]| rows.count() * columns.count()).sum::<i64>();
        candidates.sort_by_key(|candidate| points(&candidate.areas));
        let usual = candidates.pop().map_or_else(|| self.graph.constant(0), |candidate| candidate.value);
        let cases: Vec<_> = candidates.into_iter().map(|own| (self.during(own.areas), own.value)).collect();
        self.graph.choose(&cases, usual, None)
    }

    fn point(&mut self) -> [Tap; 2] {
        [ROWS, COLUMNS].map(|axis| {
            let range = Interval::around([self.hull[axis].start, self.hull[axis].end - 1].map(i128::from));
            self.graph.add(Kind::Coordinate { axis, first_column: self.hull[COLUMNS].start }, &[], range)
        })
    }

    fn type_of(&self, array: usize) -> Type {
        self.raster.kernel.arrays[array].ty
    }

    fn read(&mut self, memory: usize, at: Tap) -> Tap {
        self.graph.add(
            Kind::Read(memory),
            &[at],
            Interval::of(self.type_of(self.raster.outside.memories[memory].array)),
        )
    }

    fn origin(&mut self, from: Origin) -> Tap {
        let (raster, outside) = (self.raster, &self.raster.outside);
        match from {
            Origin::Site(site) => {
                let range = Interval::of(self.type_of(raster.sites[site].target.array));
                *self.values.entry(site).or_insert_with(|| self.graph.push(Kind::Forward, &[], range))
            }
            Origin::Lane { input, lane } => {
                let (stream, ty) = (&outside.inputs[input], self.type_of(outside.inputs[input].array));
                let rank = stream.lanes.iter().filter(|other| **other < stream.lanes[lane]).count();
                let beat = self.inputs[input];
                self.graph.add(Kind::Lane(rank as u32 * ty.bits()), &[beat], Interval::of(ty))
            }
            Origin::Register(at) => {
                let range = Interval::of(self.type_of(outside.registers[at].array));
                self.graph.add(Kind::Setting(raster.kernel.scalars.len() + at), &[], range)
            }
            Origin::Read(at) => {
                let point = self.point();
                let MemoryRead { memory, position } = &outside.reads[at];
                let position = self.graph.index(position, &point);
                self.read(*memory, position)
            }
            Origin::Nothing => self.graph.constant(0),
        }
    }

    /// A value that many points share is caught at the first of them, and then goes round.
    fn tap(&mut self, piece: &Piece, held: &mut Vec<Held>) -> Tap {
        let (source, mut start) = (self.origin(piece.from), self.hull);
        let [rows, columns] = [ROWS, COLUMNS].map(|axis| match piece.shift[axis] {
            Shift::Back(back) => back,
            Shift::At(at) => {
                start[axis] = Span::point(piece.area[axis].start);
                piece.area[axis].start - at
            }
        });
        let source = self.graph.earlier(source, rows * self.width + columns);
        if start == self.hull || self.graph.nodes[source.node].is_steady {
            return source;
        }
        if let Some(known) = held.iter().find(|known| known.source == source && known.caught_in == start) {
            return known.value;
        }
        let (catches, own) = (self.during(vec![start]), self.graph.push(Kind::Forward, &[], self.graph.range(source)));
        let round = if start[COLUMNS] == self.hull[COLUMNS] { self.width } else { 1 };
        self.graph.nodes[own.node].operands = vec![self.graph.select(catches, source, Tap { back: round, ..own })];
        held.push(Held { source, caught_in: start, value: own });
        own
    }

    /// Conversions come after the choice, so that the line buffers and the choice are narrow.
    fn load(&mut self, pieces: &[Piece]) -> Tap {
        let mut groups: BTreeMap<&[Conversion], Vec<Candidate>> = BTreeMap::new();
        let mut held = Vec::new();
        for piece in pieces {
            let value = self.tap(piece, &mut held);
            let candidates = groups.entry(&piece.conversions).or_default();
            match candidates.iter_mut().find(|candidate| candidate.value == value) {
                Some(candidate) => candidate.areas.push(piece.area),
                None => candidates.push(Candidate { value, areas: vec![piece.area] }),
            }
        }
        let convert = |(conversions, candidates): (&[Conversion], Vec<Candidate>)| {
            let areas = candidates.iter().flat_map(|candidate| candidate.areas.clone()).collect();
            let chosen = self.among(candidates);
            let value =
                conversions.iter().fold(chosen, |value, own| self.graph.apply(own.op, own.from, own.to, &[value]));
            Candidate { value, areas }
        };
        let candidates = groups.into_iter().map(convert).collect();
        self.among(candidates)
    }

    fn site(&mut self, number: usize) -> Result<(), Obstacle> {
        let raster = self.raster;
        let mut values: Vec<Tap> = Vec::new();
        let site = &raster.sites[number];
        self.enter(site.domain.hull(), site.target.array);
        for (id, node) in site.statement.nodes.iter().enumerate() {
            let operands: Vec<Tap> = node.args.iter().map(|arg| values[*arg]).collect();
            let ty = node.args.last().map_or(node.ty, |arg| site.statement.nodes[*arg].ty);
            let value = match &node.value {
                Value::Constant(bits) => self.graph.typed_constant(*bits, node.ty),
                Value::Scalar(scalar) => self.graph.add(Kind::Setting(*scalar), &[], Interval::of(node.ty)),
                Value::Index(index) => {
                    let point = self.point();
                    self.graph.index(index, &point)
                }
                Value::Load(_) => self.load(&raster.loads[&(number, id)]),
                Value::Lookup(table) => {
                    let position = self.graph.unsigned(operands[0], ty);
                    self.read(raster.tables[table], position)
                }
                Value::Op(op) => self.graph.apply(*op, ty, node.ty, &operands),
                Value::Gather => return Err(PortabilityReason::KernelGathers.into()),
                Value::Escape => return Err(PortabilityReason::KernelEscapes.into()),
                Value::Call(function) => {
                    let function = &raster.kernel.functions[*function];
                    let custom = self.customs.iter().find(|custom| custom.module == function.name);
                    let custom = custom.ok_or_else(|| Obstacle::NoVerilog {
                        statement: site.excerpt(),
                        function: function.name.clone(),
                    })?;
                    self.graph.add(Kind::Unit(custom_unit(custom, function)), &operands, Interval::of(node.ty))
                }
            };
            let (value, zero) = (self.graph.wrapped(value, node.ty), self.graph.constant(0));
            values.push(node.when.map_or(value, |when| self.graph.select(values[when], value, zero)));
        }
        let value = values[site.statement.value];
        if let Some(forward) = self.values.get(&number) {
            let forward = &mut self.graph.nodes[forward.node];
            forward.operands = vec![value];
            forward.first = self.graph.first;
            forward.label = self.graph.label;
        }
        self.values.entry(number).or_insert(value);
        Ok(())
    }
}

impl Circuit {
    pub fn new(raster: &Raster, customs: &[Custom]) -> Result<Circuit, Obstacle> {
        let mut builder = Builder {
            raster,
            customs,
            graph: Graph::default(),
            width: raster.width(),
            inputs: Vec::new(),
            values: BTreeMap::new(),
            hull: Area::default(),
        };
        for (number, stream) in raster.outside.inputs.iter().enumerate() {
            builder.enter(stream.area, stream.array);
            builder.inputs.push(builder.graph.push(Kind::Input(number), &[], Interval::TRUTH));
        }
        raster.live.iter().try_for_each(|site| builder.site(*site))?;
        for (number, (stream, lanes)) in raster.outside.outputs.iter().zip(&raster.results).enumerate() {
            builder.enter(stream.area, stream.array);
            let lanes: Vec<Tap> = stream.lane_order().into_iter().map(|lane| builder.load(&lanes[lane])).collect();
            builder.graph.push(Kind::Output(number), &lanes, Interval::TRUTH);
        }
        builder.graph.prune();
        Ok(Circuit { nodes: builder.graph.nodes, width: builder.width })
    }
}
