//! Prepares a copy of an innermost loop, which runs at the loop's own speed while its site has a jump.

use crate::graph::{Graph, NodeId};
use crate::module::Module;
use iced_x86::{Decoder, DecoderOptions, FlowControl};
use outboard_contract::{Body, Evidence};
use std::collections::{BTreeMap, BTreeSet};

const JUMP: [u8; 5] = [0xe9, 0, 0, 0, 0];
const TRAP: u8 = 0xcc;

/// `None` unless the loop is small, and only computes and branches.
pub fn body_of(module: &Module, graph: &Graph, cycle: &BTreeSet<NodeId>) -> Option<Body> {
    (cycle.len() <= Body::MAX_BYTES / 2).then_some(())?;
    let (mut code, mut relative, mut exits) = (BTreeMap::new(), Vec::new(), BTreeMap::new());
    let mut landings = BTreeSet::new();
    for node in cycle.iter().map(|id| &graph.nodes[*id]) {
        let (offset, flow) = (node.instruction.ip(), node.instruction.flow_control());
        let bytes = module.read_only(offset)?;
        let mut decoder = Decoder::with_ip(64, bytes, offset, DecoderOptions::NONE);
        let instruction = decoder.decode();
        code.insert(offset, bytes[..instruction.len()].to_vec());
        if instruction.is_ip_rel_memory_operand() {
            relative.push(offset + decoder.get_constant_offsets(&instruction).displacement_offset() as u64);
        }
        let successors = match flow {
            FlowControl::Next => vec![instruction.next_ip()],
            FlowControl::UnconditionalBranch => vec![instruction.near_branch_target()],
            FlowControl::ConditionalBranch => vec![instruction.next_ip(), instruction.near_branch_target()],
            _ => return None,
        };
        for target in successors {
            let next = *node.next.iter().find(|next| graph.nodes[**next].instruction.ip() == target)?;
            if cycle.contains(&next) {
                continue;
            }
            // The way out changes the flags.
            (!graph.flags_live(next)).then_some(())?;
            if instruction.is_jcc_near() && target != instruction.next_ip() {
                exits.insert(instruction.next_ip() - 4, target);
            } else {
                landings.insert(target);
            }
        }
    }
    // A short branch cannot be bent, so a jump waits for it where it lands.
    exits.extend(landings.iter().map(|target| (target + 1, *target)));
    let jumps = landings.iter().map(|target| (*target, JUMP.to_vec()));
    let mut pieces: Vec<(u64, Vec<u8>)> = code.clone().into_iter().chain(jumps).collect();
    pieces.sort();
    let (start, mut bytes) = (pieces.first()?.0, Vec::new());
    for (offset, piece) in pieces {
        (bytes.len()..Body::MAX_BYTES).contains(&((offset - start) as usize)).then_some(())?;
        bytes.resize((offset - start) as usize, TRAP);
        bytes.extend(piece);
    }
    (exits.len() <= Body::MAX_EXITS).then(|| Body {
        start,
        bytes,
        relative: relative.into_iter().map(|field| (field - start) as usize).collect(),
        exits: exits.into_iter().map(|(field, target)| ((field - start) as usize, target)).collect(),
        original: joined(code),
    })
}

/// The agent checks each piece with a system call.
fn joined(instructions: BTreeMap<u64, Vec<u8>>) -> Evidence {
    let mut pieces = Evidence::new();
    for (offset, bytes) in instructions {
        match pieces.last_mut().filter(|(start, before)| start + before.len() as u64 == offset) {
            Some((_, before)) => before.extend(bytes),
            None => pieces.push((offset, bytes)),
        }
    }
    pieces
}
