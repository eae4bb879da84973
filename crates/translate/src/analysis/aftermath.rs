//! Which bytes of the registers the loop's function may read after the site, on any path, in the loop or beyond it.

use crate::decode::{Operation, RAX, RDX};
use crate::graph::{CodeSource, Graph};
use crate::span::{Bytes, REGISTER_BYTES, Span};
use std::collections::BTreeMap;

/// Past so many instructions, whatever is still unwritten counts as read.
const MAX_INSTRUCTIONS: usize = 1500;
const ARGUMENTS: [u32; 8] = [0, 1, 2, 6, 7, 8, 9, 10];

pub struct Aftermath {
    pub read: Bytes,
    /// The same, if functions take and give only scalars. An upper lane that is only in `read` is committed like any
    /// other, but copying into it does not make the source a value that iterations pass on.
    pub read_as_scalars: Bytes,
}

impl Aftermath {
    pub fn new(graph: &mut Graph, source: &mut dyn CodeSource) -> Aftermath {
        let (mut found, mut pending) = (BTreeMap::new(), std::collections::VecDeque::from([graph.scope.site]));
        while let Some(address) = pending.pop_front() {
            if found.len() < MAX_INSTRUCTIONS && !found.contains_key(&address) {
                let decoded = graph.decode(address, source);
                let next = match decoded.operation {
                    Operation::Jump(target) => vec![target],
                    Operation::Branch(target) => vec![target, decoded.next_address()],
                    _ if decoded.falls_through() || decoded.is_call() => vec![decoded.next_address()],
                    _ => Vec::new(),
                };
                next.iter().rev().for_each(|next| {
                    if decoded.falls_through() { pending.push_front(*next) } else { pending.push_back(*next) }
                });
                found.insert(address, (decoded, next));
            }
        }
        let addresses: Vec<u64> = found.keys().copied().collect();
        let mut everything = Bytes::with_room(REGISTER_BYTES);
        everything.add(Span { start: 0, len: REGISTER_BYTES });
        let read_with = |lane: u32| {
            let none = Bytes::with_room(REGISTER_BYTES);
            let mut before = vec![none.clone(); addresses.len()];
            super::blocks::until_settled((0..addresses.len()).rev(), |at| {
                let (decoded, next) = &found[&addresses[at]];
                let mut need = super::needs::Need { used: none.clone(), kept: none.clone() };
                next.iter().for_each(|next| {
                    _ = need.used.unite(addresses.binary_search(next).map_or(&everything, |at| &before[at]))
                });
                let vectors = |count: u32| (0..count).map(|number| Span::vector(number).part(0..lane));
                match decoded.operation {
                    // A call is not taken to overwrite anything, since compilers know which registers a callee spares.
                    _ if decoded.is_call() => {
                        // An exception may come out of it, whose handler may read any that it keeps.
                        let general = ARGUMENTS.into_iter().chain(crate::decode::CALLEE_SAVED).map(Span::general);
                        general.chain(vectors(8)).for_each(|span| need.used.add(span))
                    }
                    Operation::Return => {
                        let general = [RAX, RDX].into_iter().chain(crate::decode::CALLEE_SAVED).map(Span::general);
                        general.chain(vectors(2)).for_each(|span| need.used.add(span));
                    }
                    Operation::IndirectJump | Operation::Barrier(_) => {
                        need.used.add(Span { start: 0, len: crate::span::VECTORS_START });
                        vectors(32).for_each(|span| need.used.add(span));
                    }
                    _ => {}
                }
                let is_forced =
                    decoded.effects.is_observable || decoded.effects.copies.is_empty() || decoded.operand.is_some();
                need.step_back(&decoded.effects, None, is_forced);
                before[at].unite(&need.used)
            });
            addresses.binary_search(&graph.scope.site).map_or(everything.clone(), |at| before[at].clone())
        };
        Aftermath { read: read_with(64), read_as_scalars: read_with(8) }
    }
}
