//! One call on an engine outside the program. Its data stays there from launch to launch, and the program's memory
//! is written only at the end. So a trip that fails, or has a void launch, has changed nothing.

use super::delivery::{Parcel, deliver};
use super::{Away, Demand, Pace};
use crate::launch::team;
use crate::memory;
use outboard_contract::{Footprint, Touched};
use outboard_os::{Mapping, PAGE, now};
use outboard_planner::Engine;
use outboard_protocol::{Call, Extents, FloatMode, Launch, Reply, Request, Run, Stream, flags, receive, send};
use outboard_shared_memory::channel::{Channel, Claim};
use outboard_shared_memory::pipe::{End, Side};
use outboard_shared_memory::session::Header;
use outboard_team::FloatState;
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Arrays keep their alignment, and lie at least this far apart.
const ALIGNMENT: u64 = 64;
/// A signal waits this long for a launch, and then the trip is given up.
const SIGNAL_PATIENCE_NANOS: u64 = 1_000_000_000;
/// A long trip brings its results home now and then, as long as that is cheap, so that a failure loses little.
const CHECKPOINT_NANOS: u64 = 10_000_000_000;
const CHECKPOINT_SHARE: u64 = 200;
/// With more, a call's frame might be over the limit.
const MAX_RUNS: usize = 200_000;

/// A kernel's arguments: sizes, scalars, and each array's address.
pub struct Slice<'a> {
    pub arguments: &'a [u64],
    pub work: u64,
}

pub struct Terms {
    pub granule: u64,
    /// What the link's figures predict for the call's transfers.
    pub link_nanos: u64,
    /// Whether to leave the rest of the call to this machine if that turns out quicker.
    pub may_turn_back: bool,
}

/// A part of the program's memory, and where it lies in the engine's.
struct Region {
    addresses: Range<u64>,
    offset: u64,
}

pub struct Trip<'a> {
    away: &'a Away,
    venue: Engine,
    claim: Claim<'static>,
    pub terms: Terms,
    whole_work: u64,
    /// The kernel's time on the cores so far, and the estimate for the whole call there.
    local_nanos: u64,
    local_estimate: u64,
    mode: FloatMode,
    blocked_signals: u64,
    regions: Vec<Region>,
    reserve: Option<u64>,
    /// What the engine has. Of that, what it has written for certain, and what it may have.
    resident: Extents,
    written: Extents,
    doubtful: Extents,
    /// The doubtful bytes as they were sent.
    before: Option<Mapping>,
    last: Option<Launch>,
    started: u64,
    /// Those of the thread, and then of each launch.
    flags: u32,
    launches: u64,
    compute_nanos: u64,
    cycles: u64,
    work: u64,
    bytes: u64,
    is_home: bool,
    is_rehearsal: bool,
}

/// Whether a signal waits that the program has not blocked.
fn has_signal(blocked: u64) -> bool {
    let mut pending = 0u64;
    // SAFETY: the kernel writes eight bytes to a local.
    unsafe { libc::syscall(libc::SYS_rt_sigpending, &raw mut pending, 8) };
    pending & !blocked & !(1 << (crate::sampler::SIGNAL - 1)) != 0
}

/// The caller must own the channel.
pub fn link(settings: &'static Header, channel: &'static Channel, blocked_signals: u64) -> impl Stream {
    let (mut pulse, mut heard, mut signalled) = (channel.pulse.load(Relaxed), now(), None);
    End::new(&channel.pipes, Side::Client, move |waited: Duration| {
        if channel.pulse.load(Relaxed) != pulse {
            (pulse, heard) = (channel.pulse.load(Relaxed), now());
        }
        signalled = signalled.or_else(|| has_signal(blocked_signals).then(now));
        // The relay's own deadline should come first, since it can say why.
        let is_silent = waited.min(Duration::from_nanos(now() - heard))
            > Duration::from_millis(2 * settings.silence_millis.load(Relaxed));
        let is_late = signalled.is_some_and(|since| now() - since > SIGNAL_PATIENCE_NANOS);
        if is_silent || is_late { Err(ErrorKind::TimedOut.into()) } else { Ok(()) }
    })
}

impl<'a> Trip<'a> {
    pub fn new(away: &'a Away, venue: Engine, claim: Claim<'static>, terms: Terms, demand: &Demand) -> Trip<'a> {
        let (regions, reserve, resident, written, doubtful, before, last) = Default::default();
        let (launches, compute_nanos, cycles, work, bytes, is_home) = Default::default();
        let (whole_work, mode, blocked_signals, started) =
            (demand.work, demand.float_state.mode(), demand.blocked_signals, now());
        Trip {
            away,
            venue,
            claim,
            terms,
            whole_work,
            local_nanos: demand.local.total_nanos(),
            local_estimate: demand.local.time_for(demand.work).unwrap_or(0),
            mode,
            blocked_signals,
            regions,
            reserve,
            resident,
            written,
            doubtful,
            before,
            last,
            started,
            flags: demand.raised(),
            launches,
            compute_nanos,
            cycles,
            work,
            bytes,
            is_home,
            is_rehearsal: false,
        }
    }

    pub fn pace(&self) -> &Pace {
        &self.away.paces[self.venue as usize].compute
    }

    pub fn venue(&self) -> Engine {
        self.venue
    }

    pub fn is_simulated(&self) -> bool {
        self.claim.channel.figures.is_simulated.load(Relaxed)
    }

    /// Hardware is made for one set of sizes, so a call is not cut into launches of many lengths.
    pub fn takes_whole_calls(&self) -> bool {
        self.venue == Engine::Fpga
    }

    /// Plans the engine's memory. False if it is too small.
    pub fn lay_out(&mut self, footprints: impl Iterator<Item = Footprint>) -> bool {
        let clamp = |address: i128| address.clamp(0, 1 << 60) as u64;
        let padded =
            footprints.map(|own| clamp(own.start) / ALIGNMENT * ALIGNMENT..clamp(own.end).next_multiple_of(ALIGNMENT));
        let (all, mut end) = (padded.collect::<Extents>(), 0);
        let place = |addresses: &Range<u64>| {
            let next = end + addresses.end - addresses.start + ALIGNMENT;
            Region { addresses: addresses.clone(), offset: std::mem::replace(&mut end, next) }
        };
        self.regions = all.ranges().iter().map(place).collect();
        self.reserve = Some(end);
        end <= self.claim.channel.figures.memory_bytes.load(Relaxed)
    }

    pub fn note_too_large(&mut self) {
        self.away.counters.by_engine[self.venue as usize].too_large.fetch_add(1, Relaxed);
    }

    /// How far the engine's place for these addresses is from them.
    fn shift(&self, start: i128, end: i128) -> Option<i64> {
        let region = self
            .regions
            .iter()
            .find(|own| i128::from(own.addresses.start) <= start && end <= own.addresses.end.into())?;
        Some(region.offset.wrapping_sub(region.addresses.start) as i64)
    }

    /// The program's bytes for a range of the engine's, which lies in one region.
    fn own_bytes(&self, range: &Range<u64>) -> *mut [u8] {
        let region = &self.regions[self.regions.partition_point(|region| region.offset <= range.start) - 1];
        std::ptr::slice_from_raw_parts_mut(
            (range.start - region.offset + region.addresses.start) as *mut u8,
            (range.end - range.start) as usize,
        )
    }

    /// Whether the program's copy of these bytes may be out of date.
    pub fn has_changed(&self, address: u64, len: usize) -> bool {
        self.regions.iter().any(|region| {
            let (start, end) =
                (address.max(region.addresses.start), address.saturating_add(len as u64).min(region.addresses.end));
            let range = || start - region.addresses.start + region.offset..end - region.addresses.start + region.offset;
            start < end && (self.written.touches(range()) || self.doubtful.touches(range()))
        })
    }

    /// `None` if it reaches outside the memory that was laid out.
    pub fn prepare(&self, slice: &Slice) -> Option<Launch> {
        let (portable, words) = (&self.away.portable, slice.arguments);
        let (sizes, rest) = words.split_at(portable.definition.typical.len());
        let (scalars, addresses) = rest.split_at(rest.len().checked_sub(portable.arrays.len())?);
        let sizes: Vec<i64> = sizes.iter().map(|size| *size as i64).collect();
        let base = |(array, address): (_, &u64)| match Footprint::of(array, (*address as i64).into(), &sizes) {
            Some(footprint) => Some((*address as i64).wrapping_add(self.shift(footprint.start, footprint.end)?)),
            None => Some(0),
        };
        let bases = portable.arrays.iter().zip(addresses).map(base).collect::<Option<_>>()?;
        Some(Launch {
            key: portable.definition.key,
            sizes,
            scalars: scalars.to_vec(),
            bases,
            mode: self.mode,
            raised: self.flags,
        })
    }

    /// Notes what the launch will write. Gives the bytes to send from the program's memory, and from `before`.
    fn account_for(&mut self, launch: &Launch) -> Option<[Extents; 2]> {
        if self.last.as_ref().is_some_and(|last| (&last.sizes, &last.bases) == (&launch.sizes, &launch.bases)) {
            return Some(Default::default());
        }
        let portable = &self.away.portable;
        let Touched { reads, writes, doubtful } =
            portable.access_sets.touched(&portable.arrays, &launch.sizes, &launch.bases)?;
        let doubtful = doubtful.without(&writes).without(&self.written).without(&self.doubtful);
        let reads = reads.without(&self.resident).without(&doubtful);
        // Both may hold more than the original would touch.
        let pages = |range: &Range<u64>| {
            let (bytes, page) = (self.own_bytes(range), PAGE as u64);
            bytes.addr() as u64 / page * page..((bytes.addr() + bytes.len()) as u64).next_multiple_of(page)
        };
        let pages: Extents = reads.ranges().iter().chain(doubtful.ranges()).map(pages).collect();
        pages.ranges().iter().all(|pages| memory::is_all_readable(pages.clone())).then_some(())?;
        for range in doubtful.ranges() {
            let (size, own) = (
                self.regions.last().map_or(0, |last| last.offset + last.addresses.end - last.addresses.start),
                self.own_bytes(range),
            );
            self.before = self.before.take().or_else(|| Mapping::private(size as usize));
            // SAFETY: the bytes were just found mapped.
            self.before.as_mut()?.bytes_mut()[range.start as usize..range.end as usize]
                .copy_from_slice(unsafe { &*own });
        }
        self.resident = self.resident.with(&reads).with(&writes).with(&doubtful);
        (self.written, self.doubtful) = (self.written.with(&writes), self.doubtful.with(&doubtful));
        self.last = Some(launch.clone());
        Some([reads, doubtful])
    }

    /// Runs a launch, or none. With `goes_home`, the results then come back to the program's memory.
    ///
    /// # Safety
    /// The launch is from [`Trip::prepare`], for arguments with which the kernel could run here after the trip's others.
    pub unsafe fn call(&mut self, launch: Option<(Launch, u64)>, goes_home: bool) -> Option<()> {
        let sent = launch.as_ref().map_or(Some(Default::default()), |launch| self.account_for(&launch.0));
        let changed = if goes_home { self.written.with(&self.doubtful) } else { Extents::default() };
        let (writes, reads): (Vec<Run>, _) = (sent.iter().flatten().flat_map(Extents::runs).collect(), changed.runs());
        let Some([plain, doubtful]) = sent.filter(|_| writes.len() + reads.len() <= MAX_RUNS) else {
            self.note_too_large();
            return None;
        };
        let (work, result_bytes) = (launch.as_ref().map(|launch| launch.1), Run::bytes(&reads) as usize);
        self.bytes += Run::bytes(&writes) + result_bytes as u64;
        let request =
            Request::Call(Call { reserve: self.reserve.take(), writes, launch: launch.map(|launch| launch.0), reads });
        let mut link = link(crate::settings()?, self.claim.channel, self.blocked_signals);
        let exchange = |scratch: usize| {
            send(&mut link, &request)?;
            // SAFETY: `account_for` found the bytes mapped.
            plain.ranges().iter().try_for_each(|range| link.write_all(unsafe { &*self.own_bytes(range) }))?;
            let before = self.before.as_mut().map_or(&mut [][..], Mapping::bytes_mut);
            doubtful
                .ranges()
                .iter()
                .try_for_each(|range| link.write_all(&before[range.start as usize..range.end as usize]))?;
            link.flush()?;
            let Reply::Done(done) = receive(&mut link)? else { return Err(io::Error::from(ErrorKind::InvalidData)) };
            // SAFETY: the scratch memory is ours, and that long.
            let results = unsafe { std::slice::from_raw_parts_mut(scratch as *mut u8, result_bytes) };
            link.read_exact(results)?;
            // SAFETY: the caller's promise.
            let is_kept = done.doubts == 0 && unsafe { self.commit(&changed, results) };
            Ok((done, is_kept))
        };
        let Some(Ok((done, is_kept))) = team().with_scratch(result_bytes.max(1), exchange) else {
            self.claim.channel.pipes.close();
            self.away.counters.by_engine[self.venue as usize].failures.fetch_add(1, Relaxed);
            return None;
        };
        if !is_kept {
            self.note_void(done.doubts, self.work + work.unwrap_or(0));
            return None;
        }
        if let Some(work) = work {
            // The engine's own word cannot be more than the time that has passed.
            let nanos = done.nanos.min(now() - self.started - self.compute_nanos);
            if !self.is_rehearsal {
                self.pace().add(nanos, work);
            }
            (self.launches, self.work, self.compute_nanos) =
                (self.launches + 1, self.work + work, self.compute_nanos + nanos);
        }
        self.cycles = self.cycles.saturating_add(done.cycles);
        (self.flags, self.is_home) = (self.flags | done.flags & FloatState::FLAGS, goes_home);
        Some(())
    }

    /// The cores must now do the trip's `work` over again. Without `doubts`, its results could not be stored.
    fn note_void(&self, doubts: u32, work: u64) {
        let counters = &self.away.counters.by_engine[self.venue as usize];
        if doubts == 0 {
            counters.unwritable.fetch_add(1, Relaxed);
        }
        counters.doubts.fetch_or(doubts, Relaxed);
        let redone = u128::from(self.local_estimate) * u128::from(work) / u128::from(self.whole_work.max(work).max(1));
        // No flag settles a protected page.
        let awaited = if doubts == 0 { flags::OTHER_BITS } else { doubts };
        self.away.voids[self.venue as usize].note(awaited, self.local_nanos.saturating_add(redone as u64));
    }

    /// Of the doubtful bytes, only those that differ from what was sent were written. False if nothing could be stored.
    unsafe fn commit(&mut self, changed: &Extents, mut results: &[u8]) -> bool {
        let unsure = self.doubtful.without(&self.written);
        let mut parts: Vec<_> = changed.without(&unsure).ranges().iter().map(|range| (range.clone(), true)).collect();
        parts.extend(changed.within(&unsure).ranges().iter().map(|range| (range.clone(), false)));
        parts.sort_by_key(|part| part.0.start);
        let mut mapping = self.before.take();
        let before = &*mapping.as_mut().map_or(&mut [][..], Mapping::bytes_mut);
        let parcel = |(range, is_sure): (Range<u64>, bool)| Parcel {
            address: self.own_bytes(&range).addr(),
            bytes: results.split_off(..(range.end - range.start) as usize).unwrap_or_default(),
            sent: (!is_sure).then(|| &before[range.start as usize..range.end as usize]),
        };
        // SAFETY: the kernel has stored these bytes, in place of the program's code.
        let is_stored = unsafe { deliver(&parts.into_iter().map(parcel).collect::<Vec<_>>()) };
        self.before = mapping;
        is_stored
    }

    /// Whether to bring the results home before the call's other iterations.
    pub fn should_end(&self, local: &Pace) -> bool {
        let (taken, rest) = (now() - self.started, self.whole_work.saturating_sub(self.work));
        let is_slower = self.terms.may_turn_back
            && self
                .pace()
                .time_for(rest)
                .zip(local.time_for(rest))
                .is_some_and(|(there, here)| there > here + here / 8);
        let is_due = taken > CHECKPOINT_NANOS && taken / CHECKPOINT_SHARE > self.terms.link_nanos;
        is_slower || is_due || has_signal(self.blocked_signals) || crate::attached::is_leaving()
    }

    /// Counts a trip whose results have come home, and gives the thread's exception flags after it.
    pub fn end(self) -> u32 {
        assert!(self.is_home);
        let (nanos, all) = (now() - self.started, self.away.counters);
        let (own, transfer) = (&all.by_engine[self.venue as usize], nanos - self.compute_nanos);
        // A call that signals cut into parts pays for its transfers once for each.
        let paid_for = u128::from(self.terms.link_nanos) * u128::from(self.work)
            / u128::from(self.whole_work.max(self.work).max(1));
        self.away.paces[self.venue as usize].transfer.add(transfer, (paid_for as u64).max(1));
        let totals = [
            (&all.launches, &own.launches, self.launches),
            (&all.nanos, &own.nanos, nanos),
            (&all.work, &own.work, self.work),
        ];
        for (total, more) in totals.into_iter().flat_map(|(a, b, more)| [(a, more), (b, more)]).chain([
            (&own.transfer_nanos, transfer),
            (&own.bytes, self.bytes),
            (&own.cycles, self.cycles),
        ]) {
            total.fetch_add(more, Relaxed);
        }
        super::CYCLES.set(super::CYCLES.get().wrapping_add(self.cycles));
        self.flags
    }

    /// A whole call in one launch.
    ///
    /// # Safety
    /// The kernel could run here with these arguments.
    pub unsafe fn once(mut self, slice: &Slice) -> Option<u32> {
        // SAFETY: the caller's promise.
        unsafe { self.there_and_back(slice) }.map(|()| self.end())
    }

    /// A launch that is only to be compared with the original. It saves nothing, and is too short to be timed.
    ///
    /// # Safety
    /// As for `once`.
    pub unsafe fn rehearse(mut self, slice: &Slice) -> Option<u32> {
        self.is_rehearsal = true;
        // SAFETY: the caller's promise.
        unsafe { self.there_and_back(slice) }.map(|()| self.flags)
    }

    /// # Safety
    /// As for `once`.
    unsafe fn there_and_back(&mut self, slice: &Slice) -> Option<()> {
        let portable = &self.away.portable;
        let sizes: Vec<i64> =
            slice.arguments.iter().take(portable.definition.typical.len()).map(|size| *size as i64).collect();
        let places = portable.arrays.iter().rev().zip(slice.arguments.iter().rev());
        if !self.lay_out(places.filter_map(|(array, address)| Footprint::of(array, (*address as i64).into(), &sizes))) {
            self.note_too_large();
            return None;
        }
        // SAFETY: the caller's promise.
        unsafe { self.call(Some((self.prepare(slice)?, slice.work)), true) }
    }
}
