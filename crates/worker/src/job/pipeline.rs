//! The passes from a snapshot to a plan, in their order. Each is in `passes.rs`, and each check in `worth.rs`.

use super::input::{Job, Program};
use super::passes::Passes;
use super::{room, worth};
use crate::compiling::on_own_thread;
use crate::pace::Stake;
use outboard_contract::{Binary, Plan, encode};
use outboard_flow::Traced;
use outboard_ir::Item;
use outboard_lift::Lifted;
use outboard_policy::Failure;
use outboard_reason::Reason;
use outboard_worker_api::ledger::Listing;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub enum Product {
    Compiled { kernel: CompiledKernel, why_it_escapes: Option<Reason> },
    Traced(Traced),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CompiledKernel {
    pub plan: Box<Plan>,
    /// Whether it uses each element only a few times.
    pub streams: bool,
    pub listing: Listing,
}

impl Job {
    fn speculative(&self) -> Stake {
        Stake::Speculative { has_threads: self.has_threads }
    }

    /// Also gives the short entry.
    fn prove(&self, passes: &Passes, program: &mut dyn Program) -> Result<(Lifted, Option<Binary>), Failure> {
        let proof = self.proof.clone();
        self.pace.give_way(self.speculative());
        self.pace.hold_solver(move || proof.is_called_off());
        let lifted = passes.lift(program)?;
        self.proof.finish();
        // Before the checks, since a short entry makes smaller calls worthwhile.
        let short = passes.compile_short_entry(&lifted)?;
        worth::check_call(self, &lifted, short.is_some())?;
        worth::check_copies(&lifted)?;
        room::check_room_to_compare(&lifted.prepared.kernel, &lifted.typical)?;
        Ok((lifted, short))
    }

    pub(super) fn run(&self, program: &mut dyn Program) -> Result<Product, Failure> {
        let (passes, _working) = (Passes::new(self), self.pace.work());
        // Most proofs fail, so they get a thread of lower priority. A thread cannot raise its own again.
        let (lifted, short) = on_own_thread(|| self.prove(&passes, program))??;
        let (prepared, sizes) = (&lifted.prepared, &lifted.typical[..]);
        self.pace.give_way(if self.attempt.is_major { Stake::Promising } else { self.speculative() });
        self.pace.hold_solver(|| false);
        // A single loop is scheduled at once, and often declined then.
        if self.nest.compound {
            passes.start_loading_llvm();
        }
        let schedule = passes.schedule(&prepared.kernel, sizes)?;
        worth::check_schedule(self, &schedule)?;
        if self.is_trace {
            return Ok(Product::Traced(Traced { sizes: sizes.into(), text: lifted.kernel.to_string() }));
        }
        let cost = worth::check_compile_time(self, &prepared.kernel, &schedule)?;
        // The program earns a tenth of it meanwhile.
        self.pace.wait_for(cost - cost / 10);
        // Before compiling, so that the agent can use that time.
        passes.record_original(program, &prepared.guard, &schedule, short.is_some());
        let binary = passes.compile(&prepared.kernel, &schedule)?;
        let preludes = prepared.preludes.iter().map(|own| passes.build(own, sizes)).collect::<Result<_, _>>()?;
        let nan_scan = prepared.nan_scan.as_ref().map(|own| passes.build(own, sizes)).transpose()?;
        let portable = passes.make_portable(&lifted.kernel, sizes);
        let written = passes.find_written_cells(&prepared.kernel);
        let loads = || prepared.kernel.body.iter().flat_map(Item::statements).flat_map(|statement| statement.loads());
        let write_only =
            (0..prepared.kernel.arrays.len()).filter(|array| loads().all(|load| load.array != *array)).collect();

        let listing = Listing { kernel: prepared.kernel.to_string(), schedule: schedule.show(&prepared.kernel) };
        let streams = worth::streams(&lifted);
        let mut plan = Box::new(Plan {
            id: 0,
            is_trusted: false,
            original_rates: Vec::new(),
            are_rates_alike: false,
            is_major: self.attempt.is_major,
            site: self.site.clone(),
            evidence: lifted.evidence,
            imports: lifted.imports,
            guard: lifted.prepared.guard,
            stores: lifted.prepared.stores,
            binary,
            preludes,
            nan_scan,
            written,
            write_only,
            short,
            portable,
        });
        plan.id = xxh3_64(&encode(&plan)) as u32;
        let why_it_escapes = lifted.obstacle.map(|obstacle| passes.explain(obstacle));
        Ok(Product::Compiled { kernel: CompiledKernel { plan, streams, listing }, why_it_escapes })
    }
}
