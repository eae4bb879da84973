//! A loop's translation: the passes in their order, and all that the runtime must know of the result.

use crate::analysis::aftermath::Aftermath;
use crate::analysis::body::Body;
use crate::analysis::carried::{Carriage, Carried, Dependence, Home, Lessons, Refusal, dependence_through};
use crate::analysis::cells::{Anchor, Anchors, Cell, Location};
use crate::analysis::deferral::NeedsAfter;
use crate::analysis::invariants::may_store_to_stack;
use crate::analysis::kernels::{KernelSite, kernel_sites};
use crate::analysis::leftovers::leftovers;
use crate::analysis::liveness::Live;
use crate::analysis::needs::Needs;
use crate::analysis::results::{reporting_blocks, witnesses};
use crate::emit::chunk::ChunkWriter;
use crate::emit::emitter::{Doors, Emitter, Vectors};
use crate::emit::operands::frame_cells_offset;
use crate::emit::replay::{self, Stores};
use crate::emit::scout;
use crate::graph::{Graph, NodeId};
use crate::interface::{Exit, WindowUse};
use crate::layout::MAX_COUNTERS;
use crate::span::{Bytes, Span};
use crate::terms::Terms;
use std::ops::Range;
use std::sync::Arc;

/// All positions in the code are offsets from its start.
pub struct Plan {
    pub code: Vec<u8>,
    pub doors: Doors,
    pub start: usize,
    pub scout: Option<usize>,
    pub replay: Option<Replay>,
    /// Each with where the code goes on.
    pub exits: Vec<(Exit, usize)>,
    pub windows: Vec<WindowUse>,
    /// What makes a chunk wait for its turn, or else what its replay or its scout is for.
    pub serial_part: Option<Dependence>,

    pub kernel_sites: Vec<KernelSite>,
    pub cells: Vec<Cell>,
    /// Those of the cells' pointers, and the instructions that use each such cell.
    pub terms: Arc<Terms>,
    pub pointer_users: Vec<(Location, NodeId)>,
    /// The frame's cells in the state, which ends with them, and how far above the site's stack pointer they go.
    pub frame_cells: Range<usize>,
    pub frame_cells_offset: i64,
    /// The values that it takes some cells to have, with the jump that needs each.
    pub fixed_targets: Vec<(Span, u64, NodeId)>,
    /// The anchors that it was made for. It holds for others that lie in their cache lines in the same way.
    pub anchors: Anchors,
    /// Callees' frames end at this offset from the site's stack pointer, and reach so far below a checked one.
    pub boundary: i64,
    pub depth: i64,
    pub vector_bytes: u32,
    pub uses_x87: bool,

    /// A chunk is right only if it started with the true values of these. Each with who passes it on.
    pub carried: Vec<(Carried, Dependence)>,
    /// The bytes that a chunk ends with, and those that it does if the byte of `has_run` at their position says so.
    pub results: Vec<Span>,
    pub conditional_results: Vec<Vec<Span>>,
    /// A chunk may begin with anything in these, and has its results only if it has changed each.
    pub witnesses: Vec<Span>,
    /// Whether it has stores that have never been seen to run, of which a scout knows nothing.
    pub has_unseen_stores: bool,
    /// How many bytes of `has_run` must begin as zero.
    pub flags: usize,
}

pub struct Replay {
    pub start: usize,
    /// The code of the record that ends a log.
    pub end: usize,
    /// The bytes that it has the true values of.
    pub results: Vec<Span>,
    /// If it has any x87 registers at any point, a bit for each that it has at the site, from the top.
    pub late_x87: Option<u8>,
    pub stores: Stores,
    /// In the order of their code.
    pub records: Vec<RecordLayout>,
    pub has_floats: bool,
    /// Whether the chunk may raise floating-point flags in working on stale values.
    pub has_stale_floats: bool,
}

pub struct RecordLayout {
    pub code: usize,
    pub len: usize,
    /// Where the addresses of undoable stores are, and their lengths.
    pub undoable: Vec<(usize, usize)>,
}

#[derive(Debug)]
pub enum Obstacle {
    Serial(Dependence),
    /// It has too many accesses, or one that cannot be rewritten.
    Unwritable,
}

/// What a plan is made from.
pub struct Evidence<'a> {
    pub graph: &'a Graph,
    pub aftermath: &'a Aftermath,
    pub anchors: Anchors,
    /// A value before the first observed iteration, and after each.
    pub history: &'a dyn Fn(Home) -> Vec<u64>,
}

impl Plan {
    /// The code is to lie at `origin`.
    pub fn new(evidence: &Evidence, lessons: &mut Lessons, origin: u64) -> Result<Plan, Obstacle> {
        loop {
            let body = Body::new(evidence.graph, evidence.anchors, &lessons.escaped);
            let leftovers = leftovers(&body);
            let with_cells = |registers: &Bytes| {
                let mut kept = body.no_bytes().or(registers);
                body.cells.list.iter().for_each(|cell| kept.add(cell.span));
                leftovers.always.iter().chain([&Span::FLAGS]).for_each(|span| kept.remove(*span));
                Needs::new(&body, kept)
            };
            let needs = NeedsAfter::new(
                &body,
                with_cells(&evidence.aftermath.read),
                with_cells(&evidence.aftermath.read_as_scalars),
            );
            let mut written = body.no_bytes();
            body.nodes().flat_map(|node| body.lasting_outputs(node)).for_each(|span| written.add(span));
            leftovers.always.iter().for_each(|span| written.remove(*span));
            let mut used = needs.scalar.at_end.used.clone();
            leftovers.unread.iter().for_each(|span| used.remove(*span));
            match Carriage::new(&body, &needs, &used.and(&written), lessons, evidence.history) {
                Ok(carriage) => {
                    return write(&body, &needs, &carriage, lessons, [&used, &written], origin)
                        .ok_or(Obstacle::Unwritable);
                }
                Err(Refusal::Serial(dependence)) => return Err(Obstacle::Serial(dependence)),
                Err(Refusal::Escape(locations)) => lessons.escaped.extend(locations),
            }
        }
    }
}

fn write(
    body: &Body,
    needs: &NeedsAfter,
    carriage: &Carriage,
    lessons: &Lessons,
    [used, written]: [&Bytes; 2],
    origin: u64,
) -> Option<Plan> {
    let late = carriage.deferral.as_ref().map_or(body.no_bytes(), |deferral| deferral.late().clone());
    let lasting = written.and(&needs.all.at_end.all());
    // What an iteration may leave unwritten keeps the value that the chunk started with, which is right if it is used.
    let conditional = lasting.and(&needs.all.entering[0].kept).without(used).without(&late);
    let (witnessed, witnesses) = if lessons.has_witness_failed {
        (body.no_bytes(), Vec::new())
    } else {
        witnesses(body, &needs.all, &conditional)
    };
    let reported = conditional.without(&witnessed);
    let (reporting, conditional_results) = reporting_blocks(body, &needs.all, &reported);
    (conditional_results.len() <= MAX_COUNTERS && !used.has_any(Span::FLAGS)).then_some(())?;
    let is_partly_late = |own: &Carried| late.has_any(own.span);
    (!carriage.carried.iter().any(is_partly_late)).then_some(())?;

    let mut vectors = Vectors { bytes: 16, ..Vectors::default() };
    body.nodes().for_each(|node| vectors.add(body.decoded(node)));
    let mut emitter = Emitter::new(origin, vectors);
    emitter.flags = conditional_results.len();
    let at_end = Live::NOTHING.with(needs.scalar.at_end.used.or(&lasting).spans().into_iter());
    let kernel_sites = kernel_sites(body, &needs.scalar, carriage, &conditional);
    let (start, records) = ChunkWriter::write(&mut emitter, body, carriage, at_end, &reporting, &kernel_sites);
    let replay = carriage.deferral.as_ref().map(|deferral| {
        let start = emitter.asm.position();
        replay::next_record(&mut emitter);
        let end = emitter.asm.position();
        emitter.exit(Exit::Finished, None);
        records.iter().for_each(|record| record.write_replay(&mut emitter, body));
        let layout = |record: &replay::Record| RecordLayout {
            code: emitter.asm.offset_of(record.code),
            len: record.len as usize,
            undoable: record.undoable.iter().map(|(offset, len)| (*offset as usize, *len as usize)).collect(),
        };
        let (records, stores) = (records.iter().map(layout).collect(), Stores::of(body, deferral));
        let has_stale_floats =
            deferral.steps.iter().any(|(node, step)| step.is_guessed && body.decoded(*node).effects.is_observable);
        Replay {
            start,
            end,
            results: late.spans(),
            late_x87: deferral.has_x87().then_some(deferral.late_x87),
            stores,
            records,
            has_floats: deferral.has_floats(body),
            has_stale_floats,
        }
    });
    for window in &mut emitter.windows {
        window.avoids_stack = window.members.iter().any(|own| own.writes && !may_store_to_stack(body.graph, own.node));
    }
    let scout = carriage.scout.as_ref().map(|scout| scout::write_scout(&mut emitter, body, scout));
    emitter.write_cold_code();
    let (_, code) = emitter.asm.take()?;
    let offset = |label| emitter.asm.offset_of(label);
    Some(Plan {
        code,
        doors: emitter.doors,
        start: offset(start),
        scout: scout.map(offset),
        replay,
        exits: emitter.exits.iter().map(|(exit, label)| (*exit, label.map_or(0, offset))).collect(),
        serial_part: carriage.serial_part(body),
        kernel_sites,
        cells: body.cells.list.clone(),
        terms: body.cells.terms.clone(),
        pointer_users: body
            .nodes()
            .filter_map(|node| Some((body.cells.holding(body.cells.cell_of(node)?)?.location, node)))
            .filter(|(location, _)| location.anchor == Anchor::Pointer)
            .collect(),
        frame_cells: body.cells.frame_start as usize..body.cells.end as usize,
        frame_cells_offset: frame_cells_offset(body.anchors.stack_pointer),
        fixed_targets: body
            .nodes()
            .filter_map(|node| body.fixed_target(node).map(|(span, target)| (span, target, node)))
            .collect(),
        anchors: body.anchors,
        boundary: body.frames.boundary,
        depth: body.frames.depth,
        vector_bytes: vectors.bytes,
        uses_x87: body.nodes().any(|node| body.decoded(node).x87.is_some()),
        carried: carriage.carried.iter().map(|own| (*own, dependence_through(body, own.span))).collect(),
        results: lasting.without(&reported).without(&late).spans(),
        witnesses,
        has_unseen_stores: body.nodes().any(|node| body.count(node) == 0 && body.stores_elsewhere(node)),
        conditional_results,
        flags: emitter.flags,
        windows: emitter.windows,
    })
}
