//! Which general registers and flags are free for checks.

use super::blocks::{Block, To, until_settled};
use crate::decode::{Decoded, RSP};
use crate::graph::Graph;
use crate::span::Span;

/// A bit for each general register, and then one for each flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Live(pub u32);

impl Live {
    pub const NOTHING: Live = Live(1 << RSP);
    pub const EVERYTHING: Live = Live(u32::MAX);

    pub fn has_flags(self) -> bool {
        self.0 >> 16 != 0
    }

    pub fn with(self, spans: impl Iterator<Item = Span>) -> Live {
        Live(spans.fold(self.0, |bits, span| bits | Live::bits(span)))
    }

    fn bits(span: Span) -> u32 {
        match span.general_number() {
            Some(number) => 1 << number,
            None if span.overlaps(Span::FLAGS) => ((1 << span.len) - 1) << (16 + span.start - Span::FLAGS.start),
            None => 0,
        }
    }

    pub fn before(self, decoded: &Decoded) -> Live {
        let is_whole = |span: &Span| span.general_number().is_none() || span.len >= 4;
        let killed = Live(0).with(decoded.effects.outputs().filter(is_whole));
        Live(self.0 & !killed.0 & ((1 << 22) - 1) | Live::NOTHING.0).with(decoded.effects.inputs())
    }
}

pub struct Liveness {
    entering: Vec<Live>,
    at_end: Live,
}

impl Liveness {
    pub fn new(graph: &Graph, blocks: &[Block], at_end: Live) -> Liveness {
        let mut liveness = Liveness { entering: vec![Live::NOTHING; blocks.len()], at_end };
        until_settled((0..blocks.len()).rev(), |id| {
            let before = |live: Live, node: &usize| live.before(&graph.nodes[*node].decoded);
            let live = blocks[id].nodes.iter().rev().fold(liveness.leaving(&blocks[id]), before);
            std::mem::replace(&mut liveness.entering[id], live) != live
        });
        liveness
    }

    /// Nothing is live where a chunk is given up.
    pub fn at(&self, to: To) -> Live {
        match to {
            To::Block(block) => self.entering[block],
            To::Site => self.at_end,
            To::Exit | To::Unknown => Live::NOTHING,
        }
    }

    pub fn leaving(&self, block: &Block) -> Live {
        Live(block.edges.iter().fold(Live::NOTHING.0, |bits, to| bits | self.at(*to).0))
    }
}

/// What is live before each of the instructions, and after the last.
pub fn along<'a>(instructions: impl DoubleEndedIterator<Item = &'a Decoded>, at_end: Live) -> Vec<Live> {
    let mut all = vec![at_end];
    instructions.rev().for_each(|decoded| all.push(all[all.len() - 1].before(decoded)));
    all.reverse();
    all
}
