//! How many iterations to put in a chunk. All times here are judgements.

/// A chunk of this length makes its fixed costs small, and one that fails loses little.
const USUAL_NANOS: u64 = 300_000;
const LONGEST_NANOS: u64 = 4_000_000;
const UNEVEN_FACTOR: u64 = 6;
/// The first chunks of a call whose length is unknown, and the last of any.
const FIRST_ONE_IN: u64 = 12;
const SHORTEST_NANOS: u64 = 12_000;
/// What a chunk copies and logs should stay in its core's own cache.
const USUAL_BYTES: u64 = 128 << 10;
/// Each chunk copies and commits its scratch anew, so it lasts so long for each byte of that.
const NANOS_PER_SCRATCH_BYTE: u64 = 6;
/// A thread has so many seats, for chunks that wait while an earlier one takes long. It has fewer if they would not fit
/// in this much, which leaves room for the code and the tables.
const SEATS_EACH: u64 = 8;
const BYTES_EACH: u64 = 20 << 20;
/// Judging a chunk takes longer with more threads, so from so many on, chunks grow with them.
const MANY_THREADS: u64 = 16;
/// Rates are kept for so many iterations.
const PER: u64 = 64;

/// What one chunk has shown.
pub struct Lap {
    pub iterations: u64,
    pub nanos: u64,
    /// What it has copied and logged, and all the memory that it has used.
    pub bytes: u64,
    pub memory: u64,
    /// How many iterations it had finished when it came to a gate.
    pub gated_at: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Pace {
    nanos: u64,
    /// What an iteration adds, and what a chunk has however short it is.
    bytes: u64,
    scratch_bytes: u64,
    /// The iterations and the bytes of the latest chunk that was as short as any.
    shortest: (u64, u64),
    most_memory: u64,
    /// It falls when chunks wait at gates or conflict, and otherwise grows.
    most: u64,
    pub longest_iteration_nanos: u64,
    /// Set by tests.
    fixed_most: u64,
}

impl Pace {
    pub fn new(nanos_per_iteration: u64, fixed_most: Option<u64>) -> Pace {
        Pace {
            nanos: (nanos_per_iteration * PER).max(1),
            bytes: 0,
            scratch_bytes: 0,
            shortest: (u64::MAX, 0),
            most_memory: 0,
            most: u64::MAX,
            longest_iteration_nanos: nanos_per_iteration,
            fixed_most: fixed_most.unwrap_or(u64::MAX),
        }
    }

    pub fn for_new_plan(self) -> Pace {
        Pace { most: u64::MAX, ..self }
    }

    pub fn nanos_for(&self, iterations: u64) -> u64 {
        self.nanos.saturating_mul(iterations) / PER
    }

    pub fn iterations_in(&self, nanos: u64) -> u64 {
        (nanos.saturating_mul(PER) / self.nanos).max(1)
    }

    pub fn seats_for(memory: u64) -> usize {
        (BYTES_EACH / memory.max(1)).clamp(1, SEATS_EACH) as usize
    }

    pub fn seats_each(&self) -> usize {
        Pace::seats_for(self.most_memory)
    }

    pub fn is_heavy(&self) -> bool {
        self.seats_each() < SEATS_EACH as usize
    }

    pub fn seat_bytes(&self) -> u64 {
        BYTES_EACH / self.seats_each() as u64
    }

    pub fn is_uneven(&self) -> bool {
        self.longest_iteration_nanos > UNEVEN_FACTOR * self.nanos / PER
    }

    /// While one thread is in a long iteration, each other goes on only for as many chunks as it has seats.
    fn usual_nanos(&self, threads: u64) -> u64 {
        let for_uneven = if self.is_uneven() { self.longest_iteration_nanos / 3 } else { 0 };
        let for_scratch = self.scratch_bytes * NANOS_PER_SCRATCH_BYTE;
        for_uneven.max(for_scratch).max(USUAL_NANOS * threads / MANY_THREADS).clamp(USUAL_NANOS, LONGEST_NANOS)
    }

    /// For the chunk with this number in its launch.
    pub fn length(&self, number: u64, threads: u64, remaining: Option<u64>) -> u64 {
        let wanted = match remaining {
            Some(remaining) => (remaining / (2 * threads))
                .max(self.iterations_in(SHORTEST_NANOS))
                .min(self.iterations_in(self.usual_nanos(threads))),
            None => self.iterations_in(
                self.usual_nanos(threads) * (1 + number / (2 * threads)).min(FIRST_ONE_IN) / FIRST_ONE_IN,
            ),
        };
        wanted
            .min(((USUAL_BYTES + self.scratch_bytes / 2) * PER / self.bytes.max(1)).max(1))
            .min(self.most)
            .min(self.fixed_most)
    }

    pub fn note(&mut self, lap: &Lap) {
        self.most_memory = self.most_memory.max(lap.memory);
        let Some(nanos) = (lap.nanos * PER).checked_div(lap.iterations) else { return };
        self.note_scratch(lap);
        let bytes = lap.bytes.saturating_sub(self.scratch_bytes) * PER / lap.iterations;
        let expected = self.nanos_for(lap.iterations);
        // It is quick to believe that iterations have become longer, since a chunk that is too long holds up the others.
        self.nanos = if nanos > self.nanos { self.nanos.midpoint(nanos) } else { (3 * self.nanos + nanos) / 4 }.max(1);
        self.bytes = self.bytes.midpoint(bytes);
        // Most of a chunk that is far longer than expected is usually one iteration.
        let excess = lap.nanos.saturating_sub(2 * expected);
        self.longest_iteration_nanos =
            (self.longest_iteration_nanos - self.longest_iteration_nanos / 256).max(nanos / PER).max(excess / 2);
        self.most = match lap.gated_at {
            Some(before) => {
                self.most.min(lap.iterations).midpoint(before + 1).min(lap.iterations.div_ceil(2).max(before + 1))
            }
            None => self.most.saturating_add(1 + self.most / 16),
        };
    }

    /// Two chunks of different lengths tell it from what each iteration adds. Until then, most is taken to be scratch.
    fn note_scratch(&mut self, lap: &Lap) {
        let (iterations, bytes) = self.shortest;
        if iterations == u64::MAX && lap.iterations == 1 {
            self.scratch_bytes = lap.bytes * 3 / 4;
        }
        if lap.iterations <= iterations {
            self.shortest = (lap.iterations, lap.bytes);
        } else if lap.iterations >= 2 * iterations {
            let added = lap.bytes.saturating_sub(bytes) * iterations / (lap.iterations - iterations);
            self.scratch_bytes = bytes.saturating_sub(added);
        }
    }

    /// A chunk of so many iterations has had to run again.
    pub fn note_conflict(&mut self, iterations: u64) {
        self.most = (iterations / 2).max(self.iterations_in(USUAL_NANOS / FIRST_ONE_IN)).min(self.most);
    }
}
