//! Times calls that run the original, and tells the worker of them.

use crate::deferral;
use crate::frame::Frame;
use crate::invocation::{Invocation, hash};
use crate::list::List;
use crate::opencv::mat::Mat;
use npyz::{DType, WriteOptions, WriterBuilder};
use outboard_agent_mailbox as mailbox;
use outboard_agent_process::session;
use outboard_contract::{Argument, Call, Record, ToWorker};
use outboard_os::now;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};

/// A record costs microseconds, so after the first ones they are taken in short runs, now and then. The numbers
/// are judgements: a run should hold a few rounds of a frame loop.
const FIRST_RECORDS: i64 = 512;
const RECORDS_PER_RUN: i64 = 96;
const TICKS_BETWEEN_RUNS: u64 = 64;
const RECORDS_PER_TRACED_TICK: i64 = 256;
/// How many calls of the process have their pixels kept, at most.
const MAX_SAMPLED: usize = 128;

static BUDGET: AtomicI64 = AtomicI64::new(FIRST_RECORDS);
static SAMPLED: AtomicUsize = AtomicUsize::new(0);
pub static SAMPLE_FOLDER: List<Vec<u8>> = List::new();

/// What is known of a call before the original runs. It holds no matrix, since an exception would leak it.
pub struct Note {
    call: Call,
    raw: Vec<u64>,
    hashes: Vec<u64>,
    sequence: u64,
    keeps_samples: bool,
    started: u64,
}

fn is_tracing() -> bool {
    session::settings().is_some_and(|settings| settings.traces.load(Relaxed))
}

pub fn tick(number: u64) {
    if is_tracing() {
        BUDGET.fetch_max(RECORDS_PER_TRACED_TICK, Relaxed);
    } else if number.is_multiple_of(TICKS_BETWEEN_RUNS) {
        BUDGET.fetch_max(RECORDS_PER_RUN, Relaxed);
    }
}

pub fn is_wanted() -> bool {
    BUDGET.load(Relaxed) > 0 || session::settings().is_some_and(|settings| settings.patient.load(Relaxed))
}

/// Writes the pixels in NumPy's format.
fn keep_sample(call: &Call, at: usize, mat: &Mat) -> Option<()> {
    let (folder, image) = (std::path::Path::new(OsStr::from_bytes(SAMPLE_FOLDER.iter().next()?)), mat.image()?);
    let element = ["|u1", "|i1", "<u2", "<i2", "<i4", "<f4", "<f8", "<f2"][usize::from(image.kind) % 8];
    let shape = [image.rows, image.cols, image.channels()].map(|len| len as u64);
    let file = std::fs::File::create_new(folder.join(call.sample_name(at))).ok()?;
    let header = WriteOptions::new_header_only().dtype(DType::Plain(element.parse().ok()?)).shape(&shape);
    let mut file = header.writer(file).write_header_only().ok()?;
    // SAFETY: the matrix is an argument of the call that is being made.
    unsafe { mat.rows() }.try_for_each(|row| file.write_all(row)).ok()
}

impl Note {
    pub fn new(invocation: Invocation, raw: Vec<u64>, sequence: u64) -> Note {
        BUDGET.fetch_sub(1, Relaxed);
        let keeps_samples = SAMPLE_FOLDER.iter().next().is_some() && SAMPLED.fetch_add(1, Relaxed) < MAX_SAMPLED;
        let mut note = Note {
            call: invocation.call.clone(),
            hashes: vec![0; raw.len()],
            raw,
            sequence,
            keeps_samples,
            started: 0,
        };
        note.look_at(&invocation, false);
        note
    }

    pub fn start(&mut self) {
        self.started = now();
    }

    fn look_at(&mut self, invocation: &Invocation, outputs: bool) {
        for (at, (argument, mat)) in
            invocation.call.arguments.iter().zip(&invocation.mats).enumerate().filter(|_| is_tracing())
        {
            if let (Argument::Buffer(buffer), Some(mat)) = (argument, mat)
                && buffer.is_output == outputs
                && mat.is_safe(false)
            {
                // SAFETY: the matrix is an argument of the call that is being made.
                self.hashes[at] = unsafe { hash(mat) };
                self.keeps_samples.then(|| keep_sample(&self.call, at, mat));
            }
        }
    }

    /// # Safety
    /// The original has just returned to the stub, at the time `ended`.
    pub unsafe fn finish(mut self, frame: &Frame, ended: u64) {
        // SAFETY: the caller's promise, so the arguments still live.
        let after = unsafe { Invocation::read(frame.hook, frame.site, &self.raw) };
        let mut fresh = vec![false; self.raw.len()];
        for (at, parameter) in frame.hook.parameters.iter().enumerate() {
            if *parameter == outboard_contract::Parameter::Output {
                fresh[at] = std::mem::replace(&mut self.call.arguments[at], after.call.arguments[at].clone())
                    != after.call.arguments[at];
            }
        }
        self.look_at(&after, true);
        let pixels: Vec<_> = self.call.buffers().map(|buffer| buffer.footprint()).collect();
        let joins = deferral::may_wait(frame, &pixels)
            .map(|may_wait| may_wait && after.mats.iter().flatten().all(|mat| mat.is_standard()));
        let Note { call, hashes, sequence, started, .. } = self;
        // SAFETY: has no arguments and cannot fail.
        let (thread, result) = (unsafe { libc::gettid() } as u32, frame.registers.results);
        let weight = frame.hook.unrecorded.swap(0, Relaxed);
        let record = Record { call, thread, sequence, weight, nanos: ended - started, result, fresh, hashes, joins };
        let was_sent = mailbox::report(&ToWorker::Called(record));
        frame.hook.unrecorded.fetch_add(if was_sent { 0 } else { weight }, Relaxed);
    }
}
