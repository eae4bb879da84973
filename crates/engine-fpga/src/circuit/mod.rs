//! Builds the circuit for a raster: one node for each operation, and a choice among taps for each load.

mod graph;
mod operations;
mod timing;

pub use graph::{Interval, Kind, Node, Tap, Unit, Window};
pub use timing::Timing;

use crate::Custom;
use crate::raster::{Area, COLUMNS, Origin, Piece, ROWS, Raster, Shift, Span, Stream};
use graph::Graph;
use outboard_ir::{Type, Value};
use std::collections::BTreeMap;

pub struct Circuit {
    pub nodes: Vec<Node>,
    /// The steps from one row to the next.
    pub width: i64,
}

/// Values, each with where it is the right one.
type Options = Vec<(Tap, Vec<Area>)>;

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

/// The times of a stream's first beat, and of the step after its last.
pub fn times(stream: &Stream, width: i64) -> Span {
    let [rows, columns] = stream.area;
    (rows.0 * width + columns.0, (rows.1 - 1) * width + columns.1)
}

/// Joins areas that lie side by side.
fn merged(mut areas: Vec<Area>) -> Vec<Area> {
    for axis in [COLUMNS, ROWS] {
        areas.sort_by_key(|area| (area[1 - axis], area[axis]));
        areas.dedup_by(|next, kept| {
            (next[1 - axis] == kept[1 - axis] && next[axis].0 == kept[axis].1)
                .then(|| kept[axis].1 = next[axis].1)
                .is_some()
        });
    }
    areas
}

impl Builder<'_> {
    fn enter(&mut self, hull: Area, array: usize) {
        (self.hull, self.graph.first, self.graph.label) = (hull, hull[ROWS].0 * self.width + hull[COLUMNS].0, array);
    }

    /// Outside the hull it may be anything.
    fn during(&mut self, areas: Vec<Area>) -> Tap {
        let [all_rows, all_columns] = self.hull;
        let time = |row: i64, edge: i64| (row != edge).then_some(row * self.width + all_columns.0);
        let window = |[rows, columns]: Area| Window {
            from: time(rows.0, all_rows.0),
            until: time(rows.1, all_rows.1),
            columns: (columns != all_columns).then_some(columns),
        };
        self.graph.add(Kind::During(merged(areas).into_iter().map(window).collect()), &[], Interval::TRUTH)
    }

    fn among(&mut self, mut options: Options) -> Tap {
        let points = |areas: &[Area]| {
            areas.iter().map(|[rows, columns]| (rows.1 - rows.0) * (columns.1 - columns.0)).sum::<i64>()
        };
        options.sort_by_key(|option| points(&option.1));
        let usual = options.pop().map_or_else(|| self.graph.constant(0), |option| option.0);
        let cases: Vec<_> = options.into_iter().map(|(value, areas)| (self.during(areas), value)).collect();
        self.graph.choose(&cases, usual, None)
    }

    fn point(&mut self) -> [Tap; 2] {
        [ROWS, COLUMNS].map(|axis| {
            let range = Interval::around([self.hull[axis].0, self.hull[axis].1 - 1].map(i128::from));
            self.graph.add(Kind::Coordinate { axis, first_column: self.hull[COLUMNS].0 }, &[], range)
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
                let position = self.graph.index(&outside.reads[at].1, &point);
                self.read(outside.reads[at].0, position)
            }
            Origin::Nothing => self.graph.constant(0),
        }
    }

    /// A value that many points share is caught at the first of them, and then goes round.
    fn tap(&mut self, piece: &Piece, held: &mut Vec<((Tap, Area), Tap)>) -> Tap {
        let (source, mut start) = (self.origin(piece.from), self.hull);
        let [rows, columns] = [ROWS, COLUMNS].map(|axis| match piece.shift[axis] {
            Shift::Back(back) => back,
            Shift::At(at) => {
                start[axis] = (piece.area[axis].0, piece.area[axis].0 + 1);
                piece.area[axis].0 - at
            }
        });
        let source = self.graph.earlier(source, rows * self.width + columns);
        if start == self.hull || self.graph.nodes[source.node].is_steady {
            return source;
        }
        if let Some(known) = held.iter().find(|known| known.0 == (source, start)) {
            return known.1;
        }
        let (catches, own) = (self.during(vec![start]), self.graph.push(Kind::Forward, &[], self.graph.range(source)));
        let round = if start[COLUMNS] == self.hull[COLUMNS] { self.width } else { 1 };
        self.graph.nodes[own.node].operands = vec![self.graph.select(catches, source, Tap { back: round, ..own })];
        held.push(((source, start), own));
        own
    }

    /// Conversions come after the choice, so that the line buffers and the choice are narrow.
    fn load(&mut self, pieces: &[Piece]) -> Tap {
        let (mut groups, mut held): (BTreeMap<_, Options>, _) = (BTreeMap::new(), Vec::new());
        for piece in pieces {
            let (tap, options) = (self.tap(piece, &mut held), groups.entry(&piece.conversions).or_default());
            match options.iter_mut().find(|option| option.0 == tap) {
                Some(option) => option.1.push(piece.area),
                None => options.push((tap, vec![piece.area])),
            }
        }
        let convert = |(conversions, options): (&Vec<_>, Options)| {
            let areas = options.iter().flat_map(|option| option.1.clone()).collect();
            let chosen = self.among(options);
            (conversions.iter().fold(chosen, |value, &(op, from, to)| self.graph.apply(op, from, to, &[value])), areas)
        };
        let options = groups.into_iter().map(convert).collect();
        self.among(options)
    }

    fn site(&mut self, number: usize) -> Result<(), String> {
        let (raster, mut values): (_, Vec<Tap>) = (self.raster, Vec::new());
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
                Value::Gather | Value::Escape => return Err(raster.kernel.tie_to_program().unwrap_or_default().into()),
                Value::Call(function) => {
                    let function = &raster.kernel.functions[*function];
                    let custom = self.customs.iter().find(|custom| custom.module == function.name);
                    let custom = custom
                        .ok_or_else(|| format!("`{}` calls `{}`, which has no Verilog", site.text, function.name))?;
                    self.graph.add(Kind::Unit(custom.unit(function)), &operands, Interval::of(node.ty))
                }
            };
            let (value, zero) = (self.graph.wrapped(value, node.ty), self.graph.constant(0));
            values.push(node.when.map_or(value, |when| self.graph.select(values[when], value, zero)));
        }
        let value = values[site.statement.value];
        if let Some(forward) = self.values.get(&number) {
            let forward = &mut self.graph.nodes[forward.node];
            (forward.operands, forward.first, forward.label) = (vec![value], self.graph.first, self.graph.label);
        }
        self.values.entry(number).or_insert(value);
        Ok(())
    }
}

impl Circuit {
    pub fn new(raster: &Raster, customs: &[Custom]) -> Result<Circuit, String> {
        let (graph, inputs, values, hull) = Default::default();
        let mut builder = Builder { raster, customs, graph, width: raster.width(), inputs, values, hull };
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
