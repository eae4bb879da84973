//! One call on an engine outside the program. Its data stays there from launch to launch, and the program's memory
//! is written only at the end. So an offload that fails, or whose results are discarded, has changed nothing.

use crate::layout::Layout;
use crate::results::{ResultBytes, store_all};
use crate::{Workload, link};
use outboard_agent_process::thread::helpers::team;
use outboard_agent_process::{attachment, memory, session};
use outboard_chooser::{Discards, Throughput};
use outboard_contract::{Footprint, Portable, Touched};
use outboard_os::{Mapping, PAGE, now};
use outboard_planner::Engine;
use outboard_protocol::{
    Call, Extents, FloatMode, Launch, LaunchOutcome, Reply, Request, StridedRange, flags, receive, send,
};
use outboard_shared_memory::channel::Claim;
use outboard_shared_memory::session::{Counters, EngineCounters};
use outboard_team::FloatState;
use std::cell::Cell;
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// An offload turns back once it is slower than the cores by one part in this many. A judgement of the noise in both.
const NOISE_ONE_IN: u64 = 8;
/// A long offload fetches its results this often, so that a failure loses little, as long as the transfers are at most
/// one part in `CHECKPOINT_SHARE` of its time. Both are judgements.
const CHECKPOINT_NANOS: u64 = 10_000_000_000;
const CHECKPOINT_SHARE: u64 = 200;
/// With more, a call's frame might be over the protocol's limit.
const MAX_RUNS: usize = 200_000;

thread_local! {
    static CYCLES: Cell<u64> = const { Cell::new(0) };
}

/// The clock cycles that hardware has spent on the calling thread's offloads. It wraps.
pub fn cycles_of_this_thread() -> u64 {
    CYCLES.get()
}

/// What one kernel has measured on one engine.
#[derive(Default)]
pub(crate) struct EngineRecord {
    /// By work.
    pub compute: Throughput,
    /// By the estimate for the transfer, which it corrects.
    pub transfer: Throughput,
    pub discards: Discards,
}

/// An engine that has the kernel, and is this thread's for the call.
pub(crate) struct Booking<'a> {
    pub engine: Engine,
    pub claim: Claim<'static>,
    pub portable: &'a Portable,
    pub record: &'a EngineRecord,
    pub counters: &'static Counters,
    pub granule: u64,
    /// What the link's figures predict for the call's transfers.
    pub link_nanos: u64,
    /// Whether to leave the rest of the call to the cores if they turn out quicker.
    pub may_turn_back: bool,
}

/// A launch whose addresses are the engine's.
pub struct PreparedLaunch {
    launch: Launch,
    work: u64,
}

/// The bytes that must be sent before a launch.
#[derive(Default)]
struct Upload {
    from_program: Extents,
    /// These are sent from the copy in `before`.
    doubtful: Extents,
}

#[derive(Default)]
struct Totals {
    launches: u64,
    work: u64,
    compute_nanos: u64,
    cycles: u64,
    bytes: u64,
}

pub struct Offload<'a> {
    booking: Booking<'a>,
    whole_work: u64,
    /// The kernel's time on the cores so far, and the estimate for the whole call there.
    nanos_on_cores: u64,
    estimate_on_cores: u64,
    mode: FloatMode,
    blocked_signals: u64,
    layout: Layout,
    /// The memory to ask the engine for with the next request.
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
    totals: Totals,
    has_stored_results: bool,
    /// False for a launch that is only to be compared, which is too short to be timed.
    is_timed: bool,
}

impl<'a> Offload<'a> {
    pub(crate) fn new(booking: Booking<'a>, workload: &Workload) -> Offload<'a> {
        Offload {
            booking,
            whole_work: workload.work,
            nanos_on_cores: workload.on_cores.total_nanos(),
            estimate_on_cores: workload.on_cores.time_for(workload.work).unwrap_or(0),
            mode: workload.float_state.mode(),
            blocked_signals: workload.blocked_signals,
            layout: Layout::default(),
            reserve: None,
            resident: Extents::default(),
            written: Extents::default(),
            doubtful: Extents::default(),
            before: None,
            last: None,
            started: now(),
            flags: workload.raised(),
            totals: Totals::default(),
            has_stored_results: false,
            is_timed: true,
        }
    }

    pub fn engine(&self) -> Engine {
        self.booking.engine
    }

    /// The kernel's, on this engine.
    pub fn throughput(&self) -> &Throughput {
        &self.booking.record.compute
    }

    /// A launch should have a multiple of this many outer iterations.
    pub fn granule(&self) -> u64 {
        self.booking.granule
    }

    pub fn is_simulated(&self) -> bool {
        self.booking.claim.channel.figures.is_simulated.load(Relaxed)
    }

    /// Hardware is made for one set of sizes, so a call is not cut into launches of many lengths.
    pub fn takes_whole_calls(&self) -> bool {
        self.engine() == Engine::Fpga
    }

    fn engine_counters(&self) -> &'static EngineCounters {
        &self.booking.counters.by_engine[self.engine() as usize]
    }

    /// Plans the engine's memory. False if it is too small.
    pub fn lay_out(&mut self, footprints: impl Iterator<Item = Footprint>) -> bool {
        self.layout = Layout::new(footprints);
        self.reserve = Some(self.layout.bytes);
        self.layout.bytes <= self.booking.claim.channel.figures.memory_bytes.load(Relaxed)
    }

    pub fn note_too_large(&self) {
        self.engine_counters().too_large.fetch_add(1, Relaxed);
    }

    /// Whether the program's copy of these bytes may be out of date.
    pub fn has_changed(&self, address: u64, len: usize) -> bool {
        let mut ranges = self.layout.in_engine(address..address.saturating_add(len as u64));
        ranges.any(|range| self.written.touches(range.clone()) || self.doubtful.touches(range))
    }

    /// The arguments are the kernel's sizes, its scalars and each array's address. `None` if an array reaches outside
    /// the memory that was laid out.
    pub fn prepare(&self, arguments: &[u64], work: u64) -> Option<PreparedLaunch> {
        let portable = self.booking.portable;
        let (sizes, rest) = arguments.split_at(portable.definition.typical.len());
        let (scalars, addresses) = rest.split_at(rest.len().checked_sub(portable.arrays.len())?);
        let sizes: Vec<i64> = sizes.iter().map(|size| *size as i64).collect();
        let base = |(array, address): (_, &u64)| match Footprint::of(array, (*address as i64).into(), &sizes) {
            Some(footprint) => Some((*address as i64).wrapping_add(self.layout.shift(&footprint)?)),
            None => Some(0),
        };
        let bases = portable.arrays.iter().zip(addresses).map(base).collect::<Option<_>>()?;
        let launch = Launch {
            key: portable.definition.key,
            sizes,
            scalars: scalars.to_vec(),
            bases,
            mode: self.mode,
            raised: self.flags,
        };
        Some(PreparedLaunch { launch, work })
    }

    /// Notes what the launch will write, and gives what the engine lacks for it.
    fn account_for(&mut self, launch: &Launch) -> Option<Upload> {
        if self.last.as_ref().is_some_and(|last| (&last.sizes, &last.bases) == (&launch.sizes, &launch.bases)) {
            return Some(Upload::default());
        }
        let portable = self.booking.portable;
        let Touched { reads, writes, doubtful } =
            portable.access_sets.touched(&portable.arrays, &launch.sizes, &launch.bases)?;
        let doubtful = doubtful.without(&writes).without(&self.written).without(&self.doubtful);
        let reads = reads.without(&self.resident).without(&doubtful);
        // Both may hold more than the original would touch.
        let pages = |range: &Range<u64>| {
            let (bytes, page) = (self.layout.in_program(range), PAGE as u64);
            bytes.addr() as u64 / page * page..((bytes.addr() + bytes.len()) as u64).next_multiple_of(page)
        };
        let pages: Extents = reads.ranges().iter().chain(doubtful.ranges()).map(pages).collect();
        pages.ranges().iter().all(|pages| memory::is_all_readable(pages.clone())).then_some(())?;
        for range in doubtful.ranges() {
            self.before = self.before.take().or_else(|| Mapping::private(self.layout.bytes as usize));
            // SAFETY: the bytes were just found mapped.
            let own = unsafe { &*self.layout.in_program(range) };
            self.before.as_mut()?.bytes_mut()[range.start as usize..range.end as usize].copy_from_slice(own);
        }
        self.resident = self.resident.with(&reads).with(&writes).with(&doubtful);
        self.written = self.written.with(&writes);
        self.doubtful = self.doubtful.with(&doubtful);
        self.last = Some(launch.clone());
        Some(Upload { from_program: reads, doubtful })
    }

    /// Runs a launch, or none. If it `is_last`, the results are then fetched and stored in the program's memory.
    ///
    /// # Safety
    /// The launch is from [`Offload::prepare`], for arguments with which the kernel could run on the cores after the
    /// offload's earlier launches.
    pub unsafe fn request(&mut self, prepared: Option<PreparedLaunch>, is_last: bool) -> Option<()> {
        let upload = prepared.as_ref().map_or(Some(Upload::default()), |prepared| self.account_for(&prepared.launch));
        let changed = if is_last { self.written.with(&self.doubtful) } else { Extents::default() };
        let uploaded = upload.iter().flat_map(|upload| [&upload.from_program, &upload.doubtful]);
        let (writes, reads): (Vec<StridedRange>, _) =
            (uploaded.flat_map(Extents::strided).collect(), changed.strided());
        let Some(upload) = upload.filter(|_| writes.len() + reads.len() <= MAX_RUNS) else {
            self.note_too_large();
            return None;
        };
        let (work, result_bytes) =
            (prepared.as_ref().map(|prepared| prepared.work), StridedRange::bytes(&reads) as usize);
        self.totals.bytes += StridedRange::bytes(&writes) + result_bytes as u64;
        let launch = prepared.map(|prepared| prepared.launch);
        let request = Request::Call(Call { reserve: self.reserve.take(), writes, launch, reads });
        let mut stream = link::stream(session::settings()?, self.booking.claim.channel, self.blocked_signals);
        let exchange = |scratch: usize| {
            send(&mut stream, &request)?;
            self.send_upload(&upload, &mut stream)?;
            let Reply::Done(done) = receive(&mut stream)? else { return Err(io::Error::from(ErrorKind::InvalidData)) };
            // SAFETY: the scratch memory is ours, and that long.
            let results = unsafe { std::slice::from_raw_parts_mut(scratch as *mut u8, result_bytes) };
            stream.read_exact(results)?;
            // SAFETY: the caller's promise.
            let is_kept = done.doubts == 0 && unsafe { self.store(&changed, results) };
            Ok((done, is_kept))
        };
        let Some(Ok((done, is_kept))) = team().with_scratch(result_bytes.max(1), exchange) else {
            self.booking.claim.channel.pipes.close();
            self.engine_counters().failures.fetch_add(1, Relaxed);
            return None;
        };
        if !is_kept {
            self.note_discard(done.doubts, self.totals.work + work.unwrap_or(0));
            return None;
        }
        self.note_done(&done, work);
        self.has_stored_results = is_last;
        Some(())
    }

    fn send_upload(&mut self, upload: &Upload, stream: &mut impl Write) -> io::Result<()> {
        for range in upload.from_program.ranges() {
            // SAFETY: `account_for` found the bytes mapped.
            stream.write_all(unsafe { &*self.layout.in_program(range) })?;
        }
        let before = self.before.as_mut().map_or(&mut [][..], Mapping::bytes_mut);
        for range in upload.doubtful.ranges() {
            stream.write_all(&before[range.start as usize..range.end as usize])?;
        }
        stream.flush()
    }

    /// `work` is that of the request's launch, if it had one.
    fn note_done(&mut self, done: &LaunchOutcome, work: Option<u64>) {
        if let Some(work) = work {
            // The engine's own word cannot be more than the time that has passed.
            let nanos = done.nanos.min(now() - self.started - self.totals.compute_nanos);
            if self.is_timed {
                self.throughput().add(nanos, work);
            }
            self.totals.launches += 1;
            self.totals.work += work;
            self.totals.compute_nanos += nanos;
        }
        self.totals.cycles = self.totals.cycles.saturating_add(done.cycles);
        self.flags |= done.flags & FloatState::FLAGS;
    }

    /// The cores must now do the offload's `work` over again. Without `doubts`, its results could not be stored.
    fn note_discard(&self, doubts: u32, work: u64) {
        let counters = self.engine_counters();
        if doubts == 0 {
            counters.unwritable.fetch_add(1, Relaxed);
        }
        counters.doubts.fetch_or(doubts, Relaxed);
        // No flag settles a protected page.
        let awaited = if doubts == 0 { flags::OTHER_BITS } else { doubts };
        let redone_at_nanos = self.nanos_on_cores.saturating_add(self.share_of(self.estimate_on_cores, work));
        self.booking.record.discards.note(awaited, redone_at_nanos);
    }

    /// The part of a time for the whole call that falls to so much work.
    fn share_of(&self, whole_nanos: u64, work: u64) -> u64 {
        (u128::from(whole_nanos) * u128::from(work) / u128::from(self.whole_work.max(work).max(1))) as u64
    }

    /// Of the doubtful bytes, only those that differ from what was sent were written. False if nothing could be stored.
    ///
    /// # Safety
    /// The results are the `changed` bytes after launches that the program's own code could have made.
    unsafe fn store(&mut self, changed: &Extents, mut results: &[u8]) -> bool {
        let unsure = self.doubtful.without(&self.written);
        let mut parts: Vec<_> = changed.without(&unsure).ranges().iter().map(|range| (range.clone(), true)).collect();
        parts.extend(changed.within(&unsure).ranges().iter().map(|range| (range.clone(), false)));
        parts.sort_by_key(|(range, _)| range.start);
        let before = &*self.before.as_mut().map_or(&mut [][..], Mapping::bytes_mut);
        let next = |(range, is_sure): (Range<u64>, bool)| ResultBytes {
            address: self.layout.in_program(&range).addr(),
            bytes: results.split_off(..(range.end - range.start) as usize).unwrap_or_default(),
            sent: (!is_sure).then(|| &before[range.start as usize..range.end as usize]),
        };
        // SAFETY: the caller's promise.
        unsafe { store_all(&parts.into_iter().map(next).collect::<Vec<_>>()) }
    }

    /// Whether to fetch the results before the call's other iterations.
    pub fn should_end(&self, on_cores: &Throughput) -> bool {
        let (taken, rest) = (now() - self.started, self.whole_work.saturating_sub(self.totals.work));
        let times = || self.throughput().time_for(rest).zip(on_cores.time_for(rest));
        let is_slower = self.booking.may_turn_back
            && times().is_some_and(|(there, here)| there > here.saturating_add(here / NOISE_ONE_IN));
        let is_due = taken > CHECKPOINT_NANOS && taken / CHECKPOINT_SHARE > self.booking.link_nanos;
        is_slower || is_due || link::has_signal(self.blocked_signals) || attachment::is_leaving()
    }

    /// Counts an offload whose results have been stored, and gives the thread's exception flags after it.
    pub fn end(self) -> u32 {
        assert!(self.has_stored_results);
        let (nanos, totals) = (now() - self.started, &self.totals);
        let transfer_nanos = nanos - totals.compute_nanos;
        // A call that signals cut into parts pays for its transfers once for each.
        self.booking.record.transfer.add(transfer_nanos, self.share_of(self.booking.link_nanos, totals.work).max(1));
        let (all, own) = (self.booking.counters, self.engine_counters());
        for (counter, more) in [
            (&all.launches, totals.launches),
            (&all.nanos, nanos),
            (&all.work, totals.work),
            (&own.launches, totals.launches),
            (&own.nanos, nanos),
            (&own.work, totals.work),
            (&own.transfer_nanos, transfer_nanos),
            (&own.bytes, totals.bytes),
            (&own.cycles, totals.cycles),
        ] {
            counter.fetch_add(more, Relaxed);
        }
        CYCLES.set(CYCLES.get().wrapping_add(totals.cycles));
        self.flags
    }

    /// A whole call in one launch. Gives the thread's exception flags after it.
    ///
    /// # Safety
    /// The kernel could run on the cores with these arguments.
    pub unsafe fn run_once(mut self, arguments: &[u64], work: u64) -> Option<u32> {
        // SAFETY: the caller's promise.
        unsafe { self.round_trip(arguments, work) }.map(|()| self.end())
    }

    /// The same for a launch that is only to be compared with the original. It saves nothing, and is not counted.
    ///
    /// # Safety
    /// As for `run_once`.
    pub unsafe fn run_uncounted(mut self, arguments: &[u64], work: u64) -> Option<u32> {
        self.is_timed = false;
        // SAFETY: the caller's promise.
        unsafe { self.round_trip(arguments, work) }.map(|()| self.flags)
    }

    /// # Safety
    /// As for `run_once`.
    unsafe fn round_trip(&mut self, arguments: &[u64], work: u64) -> Option<()> {
        let portable = self.booking.portable;
        let sizes: Vec<i64> =
            arguments.iter().take(portable.definition.typical.len()).map(|size| *size as i64).collect();
        let places = portable.arrays.iter().rev().zip(arguments.iter().rev());
        if !self.lay_out(places.filter_map(|(array, address)| Footprint::of(array, (*address as i64).into(), &sizes))) {
            self.note_too_large();
            return None;
        }
        // SAFETY: the caller's promise.
        unsafe { self.request(Some(self.prepare(arguments, work)?), true) }
    }
}
