//! The report of a run.

use crate::clock::seconds;
use crate::engine_log::EngineLog;
use crate::graph;
use crate::pipeline::Pipeline;
use crate::region::{Observed, Region};
use crate::saving::{by_reuse, saved_seconds};
use outboard_contract::TICK_NANOS;
use outboard_shared_memory::session::{Counters, Header};
use outboard_worker_api::ledger::Account;
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub const FORMAT_VERSION: u32 = 1;
/// A region with no kernel is listed from this share of the time on. Below it, a short run has only a sample or two.
const LEAST_SHARE: f64 = 0.02;
/// Only so many regions have their kernels in the report, since a tree of processes may have thousands.
const MAX_LISTINGS: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct Report {
    version: u32,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub traced: bool,
    /// From the start of the program to its end.
    pub seconds: f64,
    /// Net, from measured times. A loss is negative.
    pub saved_seconds: f64,
    /// The processor time that went into finding, proving and compiling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_seconds: Option<f64>,
    /// If any memory that the program had freed was handed out again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused_memory: Option<ReusedMemory>,
    /// Under `--verify`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified: Option<Verified>,
    pub problems: Vec<String>,
    pub regions: Vec<Region>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<Pipeline>,
    /// Of the process that spent the most in library calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow: Option<outboard_flow::Flow>,
    /// Of each process.
    #[serde(skip)]
    pub flows: Vec<outboard_flow::Flow>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ReusedMemory {
    pub bytes: u64,
    /// Net, in processor time.
    pub saved_seconds: f64,
}

/// Counts of launches.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Verified {
    pub compared: u64,
    pub differed: u64,
}

impl Verified {
    /// From the counters, which are whole even if the worker has died.
    fn new(header: &Header) -> Verified {
        let sum = |part: fn(&Counters) -> &AtomicU64| header.counters.iter().map(|own| part(own).load(Relaxed)).sum();
        Verified { compared: sum(|own| &own.comparisons), differed: sum(|own| &own.mismatches) }
    }
}

fn engine_problem(log: &EngineLog) -> Option<String> {
    let problem = log.problem.as_ref().filter(|_| log.is_of_interest())?;
    let fate = if log.about.is_some() { "was lost, and its calls ran here" } else { "could not be used" };
    Some(format!("{} {fate}: {problem}", log.title))
}

impl Report {
    /// For a program that ran unaided.
    pub fn unaided(elapsed: f64, problems: Vec<String>) -> Report {
        Report::new(elapsed, &[], None, problems)
    }

    pub fn new(elapsed: f64, accounts: &[Account], observed: Option<Observed>, mut problems: Vec<String>) -> Report {
        problems.extend(observed.iter().flat_map(|observed| observed.engines).filter_map(engine_problem));
        let mut regions: Vec<Region> = accounts
            .iter()
            .flat_map(|account| account.items.iter().map(|item| Region::new(account, item, observed)))
            .collect();
        // Under `--verify` the original runs too, and has been sampled.
        let verifying = observed.is_some_and(|observed| observed.header.verify.load(Relaxed));
        let is_refuted = |region: &&Region| !verifying && region.mismatches > 0 && region.calls.is_empty();
        problems.extend(regions.iter().filter(is_refuted).map(|region| {
            format!(
                "a kernel for {} gave another result than the original when they were compared, so it was never used. \
                 Unless another thread changed its data meanwhile, that is a bug in Outboard",
                region.place
            )
        }));
        let replaced = |region: &Region| {
            region.launches.as_ref().filter(|_| !verifying).map_or(0.0, |launches| launches.replaced_seconds)
        };
        let measured = |account: &Account| account.items.iter().map(|item| item.nanos).sum::<u64>();
        let total = seconds(accounts.iter().map(|account| account.ticks * TICK_NANOS + measured(account)).sum())
            + regions.iter().map(replaced).sum::<f64>();
        regions
            .iter_mut()
            .for_each(|region| region.share = (region.original_seconds + replaced(region)) / total.max(1e-9));
        let header = observed.map(|observed| observed.header);
        let saved_seconds = header.map_or(0.0, |header| saved_seconds(elapsed, &regions, accounts, header));
        regions.retain(|region| {
            region.share >= LEAST_SHARE
                || region.mismatches > 0
                || region.launches.is_some()
                || !region.calls.is_empty()
        });
        regions.sort_by(|a, b| b.share.total_cmp(&a.share));
        regions.iter_mut().skip(MAX_LISTINGS).for_each(Region::drop_listing);
        let traced = observed.is_some_and(|observed| observed.header.traces.load(Relaxed));
        let flows = accounts.iter().filter_map(|account| account.flow.as_deref().cloned()).collect();
        Report {
            version: FORMAT_VERSION,
            traced,
            flow: graph::flow(accounts, &regions, traced),
            seconds: elapsed,
            saved_seconds: if traced { 0.0 } else { saved_seconds },
            worker_seconds: header.map(|header| seconds(header.worker_nanos.load(Relaxed))),
            reused_memory: header
                .map(|header| ReusedMemory {
                    bytes: header.reused_bytes.load(Relaxed),
                    saved_seconds: by_reuse(header),
                })
                .filter(|reused| reused.bytes > 0),
            verified: header.filter(|_| verifying).map(Verified::new),
            problems,
            regions,
            pipeline: observed.and_then(|observed| Pipeline::new(observed.header, observed.engines)),
            flows,
        }
    }
}
