//! The one model of the machine. Every block shape, tile size and threshold of this crate comes from here.
//!
//! [`Machine`] has what differs between processors and can be read from the system. [`Costs`] has what cannot be read.
//! The methods derive everything else. A strategy that needs a new number adds it here, and not beside its own code.

use outboard_ir::{Node, Statement, Value};

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub vector_bytes: usize,
    pub vector_registers: usize,
    /// The data caches that each core has to itself.
    pub l1_bytes: usize,
    pub l2_bytes: usize,
    pub threads: usize,
    pub costs: Costs,
}

/// Cycles for one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long it occupies the core: the reciprocal of its throughput.
    pub busy: f64,
    /// How long its result takes.
    pub latency: f64,
}

/// What things cost on one core, in cycles unless a field says otherwise. [`Costs::X86_64`] says where the values
/// come from.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub float: Timing,
    pub integer: Timing,
    /// A float division or square root, which takes `divide_lane` more for each lane.
    pub divide: Timing,
    pub divide_lane: f64,
    /// For each lane of an integer division or high product, which vectors lack.
    pub integer_divide: Timing,
    /// For each lane of a look-up or a gather.
    pub lookup: Timing,
    /// For each lane of a call, with `call_lane` to move each further lane in and out of its vector.
    pub call: Timing,
    pub call_lane: f64,
    /// Added to a float operation whose predicate differs between lanes.
    pub mask: f64,

    /// Loading one element, for one lane or for all.
    pub scalar_load: f64,
    pub vector_load: f64,
    /// Loading or storing one lane of a vector by itself.
    pub lane_access: f64,
    /// Picking a vector out of several loaded ones, which pays up to a stride of `shuffled_stride` elements.
    pub shuffle: f64,
    pub shuffled_stride: i64,
    /// How many loads a store is worth.
    pub store_factor: f64,
    /// From a store until a load has its value.
    pub forwarding: f64,
    /// The share of the lesser of arithmetic and memory work that does not hide behind the greater.
    pub not_overlapped: f64,

    pub line_bytes: i64,
    pub page_bytes: i64,
    /// A new cache line at each step, if a vector uses all of it, if the rows of a block do, and if one element does.
    pub whole_line: f64,
    pub shared_line: f64,
    pub sparse_line: f64,
    /// How much longer a sweep takes, as a share, for each way in which the distance between its rows is awkward.
    pub awkward_rows: f64,
    /// The same for a block outside any tile, whose rows each read a page of their own.
    pub untiled_rows: f64,
    /// How many runs of addresses the prefetchers follow at once.
    pub prefetch_streams: i64,
    /// A cache line that a sweep reads again, from the second-level cache and from beyond it.
    pub l2_line: f64,
    pub l3_line: f64,
    /// Starting a run of such lines from beyond it, until the prefetcher has caught on.
    pub l3_run: f64,
    /// A line that a tile reads first and later writes back, while all cores do the same.
    pub memory_line: f64,

    /// Each iteration of an innermost loop.
    pub loop_step: f64,
    /// Entering and leaving a sweep, with its partial vectors, and a block's inner loop, with its bounds and its carries.
    pub sweep_start: f64,
    pub block_start: f64,
    /// How much longer an instance takes in the edge around whole blocks, as a multiple.
    pub edge_penalty: f64,
    /// How many nodes an unrolled loop body may have.
    pub unrolled_nodes: usize,
    /// The most steps of an inner loop over which a block's start is spread.
    pub longest_panel: i64,

    /// Meeting at a barrier, and moving the data between cores afterwards.
    pub barrier: f64,
    /// Claiming a task, and starting on cold data.
    pub task: f64,
    /// How long one launch of a kernel lasts.
    pub launch: f64,
}

impl Costs {
    /// For x86-64 cores of about 2020 and later.
    pub const X86_64: Costs = Costs {
        // Judgements, near the usual timings: two or three operations and two loads start in a cycle, a float result
        // takes three, and a call is to a function like `exp`. None was measured alone. They only have to rank blocks.
        float: Timing { busy: 0.4, latency: 3.0 },
        integer: Timing { busy: 0.3, latency: 1.0 },
        divide: Timing { busy: 4.0, latency: 14.0 },
        divide_lane: 0.6,
        integer_divide: Timing { busy: 2.0, latency: 8.0 },
        lookup: Timing { busy: 1.0, latency: 6.0 },
        call: Timing { busy: 30.0, latency: 40.0 },
        call_lane: 4.0,
        mask: 1.0,
        scalar_load: 0.5,
        vector_load: 0.7,
        lane_access: 1.1,
        shuffle: 1.0,
        shuffled_stride: 4,
        store_factor: 1.6,
        forwarding: 6.0,
        not_overlapped: 0.25,

        // The same on every x86-64 processor.
        line_bytes: 64,
        page_bytes: 4096,

        // Judgements of how much of a miss the core cannot hide.
        whole_line: 0.4,
        shared_line: 0.5,
        sparse_line: 2.5,
        awkward_rows: 0.05,
        untiled_rows: 0.3,
        prefetch_streams: 8,

        // Rounded from a fit to the times of 13 stencils in one to three dimensions, with 9 to 20 tile sizes each, on
        // two cores of a Zen 5. The fit is only within about 11%, but times are flat around the best sizes.
        l2_line: 1.0,
        memory_line: 12.0,
        // The fit did not settle these. The first is a judgement. The second was chosen so that Gram-Schmidt and
        // Nussinov, whose steps overflow the second-level cache, get tiles near the best that were measured.
        l3_line: 3.0,
        l3_run: 150.0,

        // Judgements, from the length of the code that the CPU engine writes.
        loop_step: 0.3,
        sweep_start: 12.0,
        block_start: 30.0,
        edge_penalty: 2.0,
        // A judgement: a longer body gains little, spills registers, and keeps the program waiting for LLVM.
        unrolled_nodes: 128,
        longest_panel: 256,

        // Judgements, of a few and of one round trip between cores with the misses that follow.
        barrier: 2_000.0,
        task: 1_000.0,
        // The agent's 80 ms, at 4 GHz.
        launch: 3.2e8,
    };
}

/// Work is split only into parts that take this many times what the split costs. A judgement: a tenth may be lost.
const AMORTISED: f64 = 10.0;

/// The sizes of a product's packed operands.
pub(crate) struct Panels {
    /// Steps of the inner loop.
    pub steps: i64,
    /// Blocks of rows that use one strip of lanes before the next strip comes.
    pub row_blocks: i64,
    /// Blocks of lanes that are packed together, so that each visit to a row of the matrix reads several cache lines.
    pub lane_blocks: i64,
}

/// Registers.
impl Machine {
    /// How many lanes a vector has, if it must hold the widest of these nodes.
    pub fn lanes_for<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) -> usize {
        let data = nodes.into_iter().filter(|node| !matches!(node.value, Value::Index(_)));
        // Most operations on bytes are done on 16 bits.
        self.vector_bytes / data.map(|node| node.ty.bytes()).max().unwrap_or(8).max(2)
    }

    /// How many independent chains of float operations keep the core busy.
    pub(crate) fn scalars_in_flight(&self) -> usize {
        (self.costs.float.latency / self.costs.float.busy).ceil() as usize
    }

    /// The same for vector statements, which spend about half of their time on loads and stores.
    pub(crate) fn vectors_in_flight(&self) -> usize {
        (self.scalars_in_flight() / 2).max(2)
    }

    /// How many of the `wanted` copies of a statement one loop body may hold. It is a power of two.
    pub(crate) fn copies_that_fit(&self, statement: &Statement, wanted: usize) -> usize {
        1 << wanted.min(self.costs.unrolled_nodes / statement.nodes.len()).max(1).ilog2()
    }

    /// The vectors in each row of a block of sums, such that the registers hold about as many rows as there must be
    /// chains in flight.
    pub(crate) fn accumulator_vectors(&self) -> usize {
        (self.vector_registers / self.scalars_in_flight()).max(1)
    }

    /// The rows of sums that fit in the registers, beside `shared` operands of the same width and one more value.
    pub(crate) fn accumulator_rows(&self, vectors: usize, shared: usize) -> usize {
        let fitting = ((self.vector_registers - 1) / vectors).saturating_sub(shared.max(1));
        // Each row needs an address too, and further chains hide no more latency.
        fitting.min(self.scalars_in_flight() * 3 / 2)
    }

    /// How many vectors of iterations run together, if each keeps so many values in registers. Half of the registers
    /// are left for the arithmetic.
    pub(crate) fn vectors_in_lockstep(&self, values: usize) -> usize {
        (self.vector_registers / 2 / values.max(1)).min(self.scalars_in_flight()).max(2)
    }

    /// A loop of no more steps than this costs about as much to start as to run.
    pub(crate) fn short_loop(&self) -> i64 {
        (self.costs.block_start as u64).next_power_of_two() as i64
    }
}

/// Caches.
impl Machine {
    /// How much of the first-level cache a tile may count on. The stack and prefetched lines take the rest.
    pub(crate) fn usable_l1(&self) -> f64 {
        0.8 * self.l1_bytes as f64
    }

    /// The same for the second level. Its sets are chosen by physical address, so conflicts start well before it is
    /// full, and a sibling thread may share it.
    pub(crate) fn usable_l2(&self) -> f64 {
        0.4 * self.l2_bytes as f64
    }

    /// Data that is used this often costs next to nothing to fetch: a thirty-second is within the models' error.
    pub(crate) fn ample_reuse(&self) -> i64 {
        32
    }

    /// A run of this many elements costs next to nothing to start: it is a page or more of any type.
    pub(crate) fn long_run(&self) -> i64 {
        self.costs.page_bytes
    }

    /// Whether a step of so many elements is too far for the prefetchers, whatever their type.
    pub(crate) fn starts_a_stream(&self, stride: i64) -> bool {
        stride.abs() > self.costs.line_bytes
    }

    /// How many statements may sweep along their rows in turns. Neighbours share about a third of their streams.
    pub(crate) fn sweeps_side_by_side(&self) -> usize {
        self.costs.prefetch_streams as usize * 3 / 2
    }

    /// Packing costs a load and a store, which the third block to use the copy pays back. With fewer steps than the
    /// prefetchers have streams, the operand is as quick where it is.
    pub(crate) fn is_worth_packing(&self, reuses: i64, steps: i64) -> bool {
        reuses as f64 > 1.0 + self.costs.store_factor && steps >= self.costs.prefetch_streams
    }

    /// For blocks that are `vectors` wide.
    pub(crate) fn panels(&self, vectors: usize) -> Panels {
        // One strip of lanes takes two thirds of the first-level cache, and the rows that pass it take the rest.
        let fitting = (self.l1_bytes * 2 / 3 / (vectors * self.vector_bytes)) as i64;
        let unit = self.costs.prefetch_streams;
        Panels {
            steps: (fitting / unit * unit).clamp(self.short_loop(), self.costs.longest_panel),
            // With six rows in a block these are 240, as in tuned products.
            row_blocks: self.ample_reuse() * 5 / 4,
            lane_blocks: self.costs.prefetch_streams,
        }
    }

    /// Elements between the rows of a panel, so that they do not all fall in the same cache sets: a line of floats.
    pub(crate) fn row_padding(&self) -> i64 {
        self.costs.line_bytes / 4
    }

    /// How many of an image's `rows` one task takes through a chain of nests, which touch `row_bytes` for each.
    pub(crate) fn rows_in_a_block(&self, row_bytes: usize, rows: i64) -> i64 {
        let fitting = (self.l2_bytes / row_bytes.max(1)) as i64;
        // With fewer than four rows, the waits between blocks would show.
        fitting.min(rows / self.tasks_in_a_pipeline()).clamp(4, 2 * self.ample_reuse())
    }
}

/// Threads.
impl Machine {
    pub(crate) fn is_worth_sharing(&self, cycles: f64) -> bool {
        self.threads > 1 && cycles >= AMORTISED * self.costs.barrier
    }

    pub(crate) fn least_task_cycles(&self) -> f64 {
        AMORTISED * self.costs.task
    }

    /// With this many tasks, threads that finish early wait for about a twelfth of the time, which is half a task.
    pub(crate) fn tasks_for_balance(&self) -> i64 {
        6 * self.threads as i64
    }

    /// The same for parts that are dealt beforehand, where rounding can give one thread a whole part more.
    pub(crate) fn parts_for_balance(&self) -> i64 {
        8 * self.threads as i64
    }

    /// A pipeline with this many tasks, of this many steps each, spends little of its time filling and draining.
    pub(crate) fn tasks_in_a_pipeline(&self) -> i64 {
        3 * self.threads as i64
    }

    /// How many tasks to make of work that can be cut anywhere at no cost. Beyond 32 for each thread, the balance
    /// improves by under 2%.
    pub(crate) fn tasks_in(&self, cycles: f64) -> i64 {
        let threads = self.threads as i64;
        let each = (cycles / self.least_task_cycles() / threads as f64).ceil() as i64;
        each.clamp(1, 32) * threads
    }
}
