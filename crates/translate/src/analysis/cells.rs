//! Sorts accesses by what their addresses show.
//!
//! A *cell* is memory that is only ever reached at a fixed address: a slot of the loop's frame, a global or a
//! thread-local variable. A chunk treats it as one more register. That no pointer reaches it is checked afterwards.

use super::blocks::Block;
use super::frames::{Base, Frames};
use crate::graph::{Graph, NodeId};
use crate::layout::STATE_BYTES;
use crate::profile::overlap;
use crate::span::{REGISTER_BYTES, Span};
use iced_x86::Register;
use std::ops::Range;

/// What a cell's address is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Anchor {
    Zero,
    ThreadPointer,
    StackPointer,
    FramePointer,
}

/// The anchors' values at the site.
#[derive(Clone, Copy, Debug, Default)]
pub struct Anchors {
    pub thread_pointer: u64,
    pub stack_pointer: u64,
    pub frame_pointer: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub anchor: Anchor,
    pub offset: i64,
    pub len: u32,
}

impl Location {
    pub fn bytes(&self, anchors: &Anchors) -> Range<u64> {
        let anchor = match self.anchor {
            Anchor::Zero => 0,
            Anchor::ThreadPointer => anchors.thread_pointer,
            Anchor::StackPointer => anchors.stack_pointer,
            Anchor::FramePointer => anchors.frame_pointer,
        };
        let start = anchor.wrapping_add_signed(self.offset);
        start..start.saturating_add(self.len.into())
    }

    fn end(&self) -> i64 {
        self.offset.saturating_add(self.len.into())
    }

    pub fn overlaps(&self, other: &Location) -> bool {
        self.anchor == other.anchor && self.offset < other.end() && other.offset < self.end()
    }

    pub fn is_in_frame(&self) -> bool {
        matches!(self.anchor, Anchor::StackPointer | Anchor::FramePointer)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub location: Location,
    pub span: Span,
    pub is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    None,
    Cell(Span),
    /// In a callee's frame, at this distance from the stack pointer.
    Transient(i64),
    /// Its address must be checked as it runs.
    Checked,
}

pub struct Cells {
    /// In the order of their spans. Those of the frame come last.
    pub list: Vec<Cell>,
    pub accesses: Vec<Access>,
    /// Where in the state the frame's cells are. They lie in their cache lines as the originals do.
    pub frame_start: u32,
    pub end: u32,
}

/// Accesses that overlap each other.
struct Group {
    location: Location,
    members: Vec<(NodeId, Location)>,
}

impl Cells {
    /// `escaped` are locations that must not be cells.
    pub fn new(graph: &Graph, blocks: &[Block], frames: &Frames, anchors: &Anchors, escaped: &[Location]) -> Cells {
        let (mut accesses, mut fixed) = (vec![Access::None; graph.nodes.len()], Vec::new());
        for node in blocks.iter().flat_map(|block| &block.nodes).copied() {
            let decoded = &graph.nodes[node].decoded;
            let Some((operand, frame)) = decoded.operand.zip(frames.before[node]) else { continue };
            let at = |anchor, offset| (Location { anchor, offset, len: operand.len }, node);
            accesses[node] = Access::Checked;
            match frame.place_of(decoded) {
                Some(place) if frames.is_transient(&frame, place, operand.len) => {
                    accesses[node] = Access::Transient(place.offset - frame.stack.offset)
                }
                Some(place) if place.base == Base::Site && place.offset >= frames.boundary => {
                    fixed.push(at(Anchor::StackPointer, place.offset))
                }
                Some(place) if place.base == Base::FramePointer => fixed.push(at(Anchor::FramePointer, place.offset)),
                None if operand.base == Register::None && operand.index == Register::None => {
                    fixed.push(at(
                        if operand.is_thread_local { Anchor::ThreadPointer } else { Anchor::Zero },
                        operand.displacement,
                    ));
                }
                _ => {}
            }
        }
        let mut cells = Cells { list: Vec::new(), accesses, frame_start: 0, end: REGISTER_BYTES };
        let groups = groups(fixed);
        let is_written = |group: &Group| {
            group.members.iter().any(|(node, _)| graph.nodes[*node].decoded.operand.is_some_and(|own| own.writes))
        };
        let mut is_member = vec![false; graph.nodes.len()];
        groups.iter().flat_map(|group| &group.members).for_each(|(node, _)| is_member[*node] = true);
        let by_pointer: Vec<NodeId> =
            (0..graph.nodes.len()).filter(|node| !is_member[*node] && graph.nodes[*node].profile.in_shared).collect();
        for group in &groups {
            let (bytes, is_written) = (group.location.bytes(anchors), is_written(group));
            let reaches = |node: &NodeId| {
                let node = &graph.nodes[*node];
                (is_written || node.decoded.operand.is_none_or(|own| own.writes)) && node.profile.touches(&bytes)
            };
            let has_alias = |other: &Group| {
                other.location.anchor != group.location.anchor && overlap(&other.location.bytes(anchors), &bytes)
            };
            let is_transient = group.location.is_in_frame()
                && bytes.start < anchors.stack_pointer.wrapping_add_signed(frames.boundary);
            let has_escaped = escaped.iter().any(|location| location.overlaps(&group.location))
                || is_transient
                || by_pointer.iter().any(reaches)
                || group.location.is_in_frame() && groups.iter().any(has_alias);
            if !has_escaped {
                cells.add(group, bytes.start, is_written);
            }
        }
        if cells.frame_start == 0 {
            cells.frame_start = cells.end;
        }
        cells
    }

    fn add(&mut self, group: &Group, address: u64, is_written: bool) {
        if group.location.is_in_frame() && self.frame_start == 0 {
            self.end = self.end.next_multiple_of(64);
            self.frame_start = self.end;
        }
        let alignment = group.members.iter().map(|(_, own)| own.len.next_power_of_two()).max().unwrap_or(1);
        let span =
            Span { start: self.end + (address as u32).wrapping_sub(self.end) % alignment, len: group.location.len };
        if span.end() as usize <= STATE_BYTES - 64 {
            self.end = span.end();
            self.list.push(Cell { location: group.location, span, is_written });
            for (node, own) in &group.members {
                let at = (own.offset - group.location.offset) as u32;
                self.accesses[*node] = Access::Cell(span.part(at..at + own.len));
            }
        }
    }

    pub fn cell_of(&self, node: NodeId) -> Option<Span> {
        if let Access::Cell(span) = self.accesses[node] { Some(span) } else { None }
    }

    pub fn holding(&self, span: Span) -> Option<&Cell> {
        self.list
            .get(self.list.partition_point(|cell| cell.span.end() <= span.start))
            .filter(|cell| cell.span.overlaps(span))
    }

    /// Where a part of a cell lies.
    pub fn location_of(&self, span: Span) -> Option<Location> {
        let cell = self.holding(span)?;
        Some(Location {
            offset: cell.location.offset + i64::from(span.start - cell.span.start),
            len: span.len,
            ..cell.location
        })
    }
}

fn groups(mut fixed: Vec<(Location, NodeId)>) -> Vec<Group> {
    fixed.sort_unstable();
    let mut groups: Vec<Group> = Vec::new();
    for (location, node) in fixed {
        match groups.last_mut().filter(|group| group.location.overlaps(&location)) {
            Some(group) => {
                group.location.len = group.location.len.max((location.end() - group.location.offset) as u32);
                group.members.push((node, location));
            }
            None => groups.push(Group { location, members: vec![(node, location)] }),
        }
    }
    groups
}
