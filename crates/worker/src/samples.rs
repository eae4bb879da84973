//! Finds the loops around a sample, in its own function and in those that called it.

use super::Workshop;
use super::process::{Located, Process};
use super::regions::{self, Region, Spot};
use outboard_contract::Sample;
use outboard_control_flow::Frame;

/// How many callers' loops may be lifted with a function, and how many callers are searched for a name.
const MAX_CALLERS: usize = 4;
/// A longer function is an interpreter, and its loops would take long to find.
const MAX_CALLER_BYTES: u64 = 32 << 10;
const MAX_FRAMES: usize = 16;

/// Heat halves after this many samples.
const COOLING_TICKS: u64 = 128;
const MINOR_SHARE: u64 = 3;

impl Process {
    /// The sample's own place, and then that of each call that led there, as far as its copy of the stack goes.
    fn frames(&self, sample: &Sample) -> Vec<Located> {
        let word = |address: u64| sample.stack.get(address.checked_sub(sample.stack_pointer)? as usize / 8).copied();
        let (address, stack_pointer, frame_pointer) = (sample.address, sample.stack_pointer, sample.frame_pointer);
        let (mut next, mut frames) = (Some(Frame { address, stack_pointer, frame_pointer }), Vec::new());
        while let Some(frame) = next.filter(|_| frames.len() < MAX_FRAMES)
            && let Ok(located) = self.locate(frame.address)
        {
            // A call that never returns may be the last instruction of its function.
            let offset = located.offset - u64::from(!frames.is_empty());
            let is_named = !located.library.is_runtime()
                && located.library.module().is_ok_and(|module| module.has_symbol_at(offset));
            let module = located.library.module().ok().filter(|_| frames.len() < MAX_CALLERS || !is_named);
            next = module.and_then(|module| module.caller(offset, &frame, &word));
            frames.push(located);
        }
        frames
    }

    fn is_absorbed(&mut self, shop: &Workshop, sample: &Sample) -> bool {
        let inside = self.maps.iter().find(|mapped| mapped.range.contains(&sample.address));
        let nanos = u64::from(sample.weight) * outboard_contract::TICK_NANOS;
        let inside = inside.and_then(|mapped| mapped.library.as_deref());
        inside.is_some_and(|library| self.calls.absorbs(library, nanos, shop.host.target.threads))
    }

    /// Whether the loop has only a small share of the recent samples.
    pub fn is_minor(&self, region: &Region) -> bool {
        MINOR_SHARE * region.heat < self.spots.values().map(|spot| spot.heat).sum()
    }

    /// Forgets the heat of the loops inside a nest, whose kernel takes over their work.
    pub fn cool_inside(&mut self, nest: u64) {
        for spot in self.spots.values() {
            for inner in spot.chain.iter().skip_while(|key| **key != nest).skip(1) {
                self.regions.entry(*inner).and_modify(|region| region.heat = 0);
            }
        }
    }

    pub fn place(&mut self, shop: &mut Workshop, sample: &Sample) {
        if self.is_absorbed(shop, sample) {
            return;
        }
        let weight = u64::from(sample.weight);
        self.ticks += weight;
        if self.ticks % COOLING_TICKS < weight {
            self.spots.values_mut().for_each(|spot| spot.heat /= 2);
            self.regions.values_mut().for_each(|region| region.heat /= 2);
        }
        let frames = self.frames(sample);
        let mut reason = match (frames.first(), self.locate(sample.address)) {
            (_, Err(reason)) => reason,
            (Some(own), _) if own.library.is_agent() => "it is Outboard's own work".into(),
            (Some(own), _) if own.library.is_system() => "it is part of the C library".into(),
            _ => "the time is not spent in a loop of this function".into(),
        };
        let (mut chain, mut from_end) = (Vec::new(), None);
        let liftable = frames.iter().enumerate().skip_while(|(_, frame)| frame.library.is_system());
        for (depth, inside) in liftable.take_while(|(depth, frame)| {
            *depth <= MAX_CALLERS && !frame.library.is_system() && !frame.library.is_agent()
        }) {
            let function = inside.library.module().ok().and_then(|module| module.function_at(inside.offset));
            if depth > 0 && function.is_some_and(|function| function.end - function.start > MAX_CALLER_BYTES) {
                break;
            }
            let nests = inside.library.nests_around(inside.offset).unwrap_or_else(|why| {
                reason = if depth == 0 { why } else { reason.clone() };
                Vec::new()
            });
            let is_long = |nest: &&std::sync::Arc<outboard_control_flow::Nest>| {
                depth > 0 && nest.instruction_count() > super::policy::MAX_NEST_INSTRUCTIONS
            };
            let long = nests.iter().take_while(is_long).count();
            let keys: Vec<u64> =
                nests[long..].iter().map(|nest| self.region(shop, &inside.library, inside.base, nest)).collect();
            // A function that is further up the stack as well calls itself.
            if keys.iter().any(|key| chain.contains(key)) {
                break;
            }
            for key in &keys {
                self.regions.entry(*key).and_modify(|region| region.note(&frames, depth, sample.thread));
            }
            chain.splice(..0, keys);
            from_end = from_end.or(nests.get(long).filter(|nest| nest.compound).map(|_| chain.len()));
            if long > 0 {
                break;
            }
        }
        for (at, header) in chain.iter().enumerate() {
            if let Some(region) = self.regions.get_mut(header) {
                region.heat += weight;
                region.ticks += weight;
                region.parent = at.checked_sub(1).map(|outer| chain[outer]).or(region.parent);
            }
        }
        let function = frames.first().map(|own| {
            let start = own.library.module().ok().and_then(|module| module.function_at(own.offset));
            (own, start.map_or(0, |function| function.start))
        });
        let address = function.filter(|_| chain.is_empty()).map_or(0, |(own, start)| own.base + start);
        let start = chain.len() - from_end.unwrap_or(chain.len());
        let spot = self.spots.entry((chain.clone(), address)).or_insert_with(|| {
            let (place, symbol) =
                function.map_or(("unknown".into(), None), |(own, start)| regions::place(&own.library, start));
            Spot { chain, start, ticks: 0, heat: 0, function: (place, symbol, reason), caller: None }
        });
        spot.caller = spot.caller.take().or_else(|| regions::named_caller(&frames, 0));
        spot.ticks += weight;
        spot.heat += weight;
    }
}
