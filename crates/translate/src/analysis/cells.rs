//! Sorts accesses by what their addresses show.
//!
//! A *cell* is memory that is only ever reached at a fixed address: a slot of the loop's frame, a global, a
//! thread-local variable, or whatever a pointer leads to that the loop does not change. A chunk treats it as one more register. That no pointer reaches it is checked afterwards.

use super::blocks::Block;
use super::frames::{Base, Frame, Frames, Place};
use super::invariants::{Invariants, Reliance};
use crate::graph::{Graph, Node, NodeId};
use crate::layout::STATE_BYTES;
use crate::profile::Coverage;
use crate::span::{REGISTER_BYTES, Span};
use crate::terms::{Invariant, TermId, Terms};
use iced_x86::Register;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// What a cell's address is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Anchor {
    Zero,
    ThreadPointer,
    StackPointer,
    FramePointer,
    /// The offset is the address that was observed. Each launch works it out anew.
    Pointer,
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
            Anchor::Zero | Anchor::Pointer => 0,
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
    /// Its address, if that is its anchor.
    pub pointer: Option<Invariant>,
    pub span: Span,
    /// The span's start is its address modulo this.
    pub alignment: u32,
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
    /// In the order of their spans. Those of the frame come last, with the others that are kept beside them.
    pub list: Vec<Cell>,
    pub accesses: Vec<Access>,
    pub terms: Arc<Terms>,
    /// Where in the state the frame's cells are. They lie in their cache lines as the originals do.
    pub frame_start: u32,
    pub end: u32,
}

/// An access at a fixed address.
#[derive(Clone, Copy)]
struct Member {
    node: NodeId,
    location: Location,
    pointer: Option<Invariant>,
}

/// Accesses that overlap each other.
struct Group {
    location: Location,
    members: Vec<Member>,
}

struct Sorter<'a> {
    graph: &'a Graph,
    frames: &'a Frames,
    invariants: &'a Invariants,
    /// What each term has been seen to be, with how often the instruction that shows this has run.
    bases: BTreeMap<TermId, (u64, u64)>,
}

impl Member {
    fn order(&self) -> (Option<TermId>, Location) {
        (self.pointer.and_then(|own| own.term), self.location)
    }
}

impl<'a> Sorter<'a> {
    fn new(graph: &'a Graph, frames: &'a Frames, invariants: &'a Invariants) -> Sorter<'a> {
        let mut bases = BTreeMap::new();
        for (node, address) in graph.nodes.iter().zip(&invariants.addresses) {
            if let (Some(Invariant { term: Some(term), offset }), [hull]) = (*address, &node.profile.hulls[..]) {
                let seen = (node.profile.count, hull.start.wrapping_sub(offset as u64));
                bases.entry(term).and_modify(|known: &mut (u64, u64)| *known = seen.max(*known)).or_insert(seen);
            }
        }
        Sorter { graph, frames, invariants, bases }
    }

    /// Also says whether the instruction itself shows that.
    fn place(&self, node: NodeId, frame: &Frame) -> Option<(Place, bool)> {
        let by_pointer = || {
            let address = self.invariants.addresses[node]?;
            let is_from = |pointer: Option<Invariant>| pointer.is_some_and(|own| own.term == address.term);
            let base = match () {
                () if is_from(Some(self.invariants.stack_pointer)) => Base::Site,
                () if is_from(self.invariants.frame_pointer) => Base::FramePointer,
                () => return None,
            };
            Some((Place { base, offset: address.offset }, false))
        };
        frame.place_of(&self.graph.nodes[node].decoded).map(|place| (place, true)).or_else(by_pointer)
    }

    /// A member that is not `true` has not been seen to run, and so may be anywhere. It can only join a cell.
    fn sort(&self, node: NodeId) -> Result<(Member, bool), Access> {
        let Node { decoded, profile, .. } = &self.graph.nodes[node];
        let (operand, frame) = decoded.operand.zip(self.frames.before[node]).ok_or(Access::None)?;
        let at =
            |anchor, offset| Member { node, location: Location { anchor, offset, len: operand.len }, pointer: None };
        let (place, address) = (self.place(node, &frame), self.invariants.addresses[node]);
        let is_plain = operand.base == Register::None && operand.index == Register::None;
        let member = match (place.map(|(place, _)| place), address) {
            (Some(place), _) if self.frames.is_transient(&frame, place, operand.len) => {
                return Err(Access::Transient(place.offset - frame.stack.offset));
            }
            (Some(Place { base: Base::Site, offset }), _) if offset >= self.frames.boundary => {
                at(Anchor::StackPointer, offset)
            }
            (Some(Place { base: Base::FramePointer, offset }), _) => at(Anchor::FramePointer, offset),
            (None, _) if is_plain && operand.is_thread_local => at(Anchor::ThreadPointer, operand.displacement),
            (None, Some(Invariant { term: None, offset })) => at(Anchor::Zero, offset),
            (None, Some(Invariant { term: Some(term), offset })) if !profile.on_stack && !profile.has_escaped => {
                let (_, base) = self.bases.get(&term).ok_or(Access::Checked)?;
                Member { pointer: address, ..at(Anchor::Pointer, base.wrapping_add_signed(offset) as i64) }
            }
            _ => return Err(Access::Checked),
        };
        Ok((member, profile.count > 0 || is_plain || place.is_some_and(|(_, is_shown)| is_shown)))
    }

    fn writes(&self, node: NodeId) -> bool {
        self.graph.nodes[node].decoded.operand.is_none_or(|own| own.writes)
    }

    fn is_written(&self, group: &Group) -> bool {
        group.members.iter().any(|member| self.writes(member.node))
    }

    /// For each group, whether it has been seen to share bytes with another. Pointers may lead to one constant.
    fn aliases(&self, groups: &[Group], anchors: &Anchors) -> Vec<bool> {
        let mut places: Vec<(Range<u64>, usize)> =
            groups.iter().map(|own| own.location.bytes(anchors)).zip(0..).collect();
        places.sort_unstable_by_key(|(bytes, _)| bytes.start);
        let mut has_alias = vec![false; groups.len()];
        for (at, (bytes, first)) in places.iter().enumerate() {
            for (_, second) in places[at + 1..].iter().take_while(|(other, _)| other.start < bytes.end) {
                let is_either_written = self.is_written(&groups[*first]) || self.is_written(&groups[*second]);
                [*first, *second].into_iter().for_each(|group| has_alias[group] |= is_either_written);
            }
        }
        has_alias
    }

    /// Whether all its members can find it from the stack pointer, which is quicker than from `gs`.
    fn is_near_stack(&self, group: &Group) -> bool {
        let has_known_depth = |own: &Member| self.frames.before[own.node].is_some_and(|it| it.stack.base == Base::Site);
        group.location.is_in_frame()
            || group.location.anchor == Anchor::Pointer && group.members.iter().all(has_known_depth)
    }
}

impl Cells {
    /// `escaped` are locations that must not be cells.
    pub fn new(graph: &Graph, blocks: &[Block], frames: &Frames, anchors: &Anchors, escaped: &[Location]) -> Cells {
        let mut distrusted: Vec<bool> = graph.nodes.iter().map(|node| node.profile.has_escaped).collect();
        loop {
            let invariants = Invariants::new(graph, blocks, frames, &distrusted);
            let cells = Cells::with(&Sorter::new(graph, frames, &invariants), blocks, anchors, escaped);
            let holds = |node: &NodeId| match (invariants.reliances[*node], cells.accesses[*node]) {
                (Reliance::None, _) | (Reliance::IsPrivate, Access::Cell(_) | Access::Transient(_)) => true,
                (Reliance::IsConstant, Access::Cell(span)) => cells.holding(span).is_some_and(|cell| !cell.is_written),
                _ => false,
            };
            let refuted: Vec<NodeId> = (0..graph.nodes.len()).filter(|node| !holds(node)).collect();
            if refuted.is_empty() {
                return Cells { terms: Arc::new(invariants.terms), ..cells };
            }
            refuted.into_iter().for_each(|node| distrusted[node] = true);
        }
    }

    fn with(sorter: &Sorter, blocks: &[Block], anchors: &Anchors, escaped: &[Location]) -> Cells {
        let (graph, boundary) = (sorter.graph, anchors.stack_pointer.wrapping_add_signed(sorter.frames.boundary));
        let (mut accesses, mut fixed, mut unseen) = (vec![Access::None; graph.nodes.len()], Vec::new(), Vec::new());
        for node in blocks.iter().flat_map(|block| &block.nodes).copied() {
            accesses[node] = sorter.sort(node).map_or_else(
                |access| access,
                |(member, is_valid)| {
                    if is_valid { &mut fixed } else { &mut unseen }.push(member);
                    Access::Checked
                },
            );
        }
        let mut groups = groups(fixed, unseen);
        let mut is_member = vec![false; graph.nodes.len()];
        groups.iter().flat_map(|group| &group.members).for_each(|member| is_member[member.node] = true);
        let by_pointer = |only_stores: bool| {
            let counts = |node: &NodeId| !is_member[*node] && (!only_stores || sorter.writes(*node));
            let profiles = (0..graph.nodes.len()).filter(counts).map(|node| &graph.nodes[node].profile);
            Coverage::of(profiles.filter(|profile| profile.in_shared))
        };
        let (touched, stored) = (by_pointer(false), by_pointer(true));
        let mut has_alias = sorter.aliases(&groups, anchors).into_iter();
        groups.retain(|group| {
            let bytes = group.location.bytes(anchors);
            let has_escaped = has_alias.next() == Some(true)
                || escaped.iter().any(|location| location.overlaps(&group.location))
                || group.location.is_in_frame() && bytes.start < boundary
                || if sorter.is_written(group) { &touched } else { &stored }.touches(&bytes);
            !has_escaped
        });
        groups.sort_by_key(|group| sorter.is_near_stack(group));
        let mut cells =
            Cells { list: Vec::new(), accesses, terms: Arc::default(), frame_start: 0, end: REGISTER_BYTES };
        groups.iter().for_each(|group| cells.add(sorter, group, group.location.bytes(anchors).start));
        if cells.frame_start == 0 {
            cells.frame_start = cells.end;
        }
        cells
    }

    fn add(&mut self, sorter: &Sorter, group: &Group, address: u64) {
        if sorter.is_near_stack(group) && self.frame_start == 0 {
            self.end = self.end.next_multiple_of(64);
            self.frame_start = self.end;
        }
        let alignment = group.members.iter().map(|own| own.location.len.next_power_of_two()).max().unwrap_or(1);
        let span =
            Span { start: self.end + (address as u32).wrapping_sub(self.end) % alignment, len: group.location.len };
        if span.end() as usize <= STATE_BYTES - 64 {
            self.end = span.end();
            let (location, pointer) = (group.location, group.members[0].pointer);
            self.list.push(Cell { location, pointer, span, alignment, is_written: sorter.is_written(group) });
            for Member { node, location: own, .. } in &group.members {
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

/// The `unseen` join only groups that hold them.
fn groups(mut fixed: Vec<Member>, unseen: Vec<Member>) -> Vec<Group> {
    fixed.sort_unstable_by_key(Member::order);
    let mut groups: Vec<Group> = Vec::new();
    let meets = |group: &Group, own: &Member| {
        group.members[0].order().0 == own.order().0 && group.location.overlaps(&own.location)
    };
    for member in fixed {
        match groups.last_mut().filter(|group| meets(group, &member)) {
            Some(group) => {
                group.location.len = group.location.len.max((member.location.end() - group.location.offset) as u32);
                group.members.push(member);
            }
            None => groups.push(Group { location: member.location, members: vec![member] }),
        }
    }
    for member in unseen {
        let start = |own: &Member| (own.order().0, own.location.anchor, own.location.offset);
        let before = groups.partition_point(|group| start(&group.members[0]) <= start(&member)).checked_sub(1);
        let group = before.map(|at| &mut groups[at]);
        if let Some(group) = group.filter(|own| meets(own, &member) && member.location.end() <= own.location.end()) {
            group.members.push(member);
        }
    }
    groups
}
