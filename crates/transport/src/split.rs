//! Several servers as one engine. It keeps a copy of the memory, and knows which bytes each server has.

use crate::client::{Client, Connection, Error};
use crate::partition::Partition;
use outboard_contract::AccessSets;
use outboard_engine_api::{Error as EngineError, SafeKernel, check_transfer};
use outboard_os::Mapping;
use outboard_poly::access_sets;
use outboard_protocol::{Call, Definition, EngineInfo, Extents, Launch, LaunchOutcome, Request, StridedRange};
use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
enum Unsplittable {
    #[error("its cells are too scattered")]
    Scattered,
    #[error("its blocks cannot be told apart")]
    BlocksOverlap,
}

impl From<Unsplittable> for Error {
    fn from(why: Unsplittable) -> Error {
        Error::Refused(EngineError::engine(why))
    }
}

struct Rank {
    client: Client,
    /// The bytes that are up to date there.
    valid: Extents,
    /// Those among them that the copy here lacks.
    newer: Extents,
    /// A new size that it has yet to be told.
    reserve: Option<u64>,
}

struct Known {
    kernel: SafeKernel,
    /// Without one, the first server runs the whole kernel.
    partition: Option<Partition>,
    /// Of all that a server runs, its halo included.
    run_accesses: AccessSets,
    /// Of the instances whose results count.
    own_accesses: AccessSets,
}

/// One server's part in a round.
struct Share {
    launch: Launch,
    /// What it must be sent first.
    missing: Extents,
    /// The results that it is responsible for.
    results: Extents,
}

pub struct Split {
    ranks: Vec<Rank>,
    about: EngineInfo,
    kernels: HashMap<u64, Arc<Known>>,
    copy: Mapping,
    reserved: u64,
}

impl Split {
    pub fn new(clients: Vec<Client>) -> Result<Split, Error> {
        let all = || clients.iter().map(Client::about);
        let about = EngineInfo {
            description: format!("{} servers, the first of them {}", clients.len(), clients[0].about().description),
            simulated: all().any(|about| about.simulated),
            memory_bytes: all().map(|about| about.memory_bytes).min().unwrap_or(0),
            has_float_modes: all().all(|about| about.has_float_modes),
            clock_hertz: 0,
        };
        let rank = |client| Rank { client, valid: Extents::default(), newer: Extents::default(), reserve: None };
        Ok(Split {
            ranks: clients.into_iter().map(rank).collect(),
            about,
            kernels: HashMap::new(),
            copy: memory(0)?,
            reserved: 0,
        })
    }

    /// Brings these bytes of the copy up to date.
    fn fetch(&mut self, wanted: &Extents) -> Result<(), Error> {
        let lists: Vec<Vec<StridedRange>> = self.ranks.iter().map(|rank| rank.newer.within(wanted).strided()).collect();
        for (rank, reads) in self.ranks.iter_mut().zip(&lists).filter(|(_, reads)| !reads.is_empty()) {
            rank.client.ask(&Request::Call(Call { reads: reads.clone(), ..Call::default() }), |_| Ok(()))?;
        }
        for (rank, reads) in self.ranks.iter_mut().zip(&lists).filter(|(_, reads)| !reads.is_empty()) {
            rank.client.await_call()?;
            rows(reads).try_for_each(|row| rank.client.results().read_exact(&mut self.copy.bytes_mut()[row]))?;
            rank.newer = rank.newer.without(wanted);
        }
        Ok(())
    }

    fn outdate(&mut self, changed: &Extents) {
        for rank in &mut self.ranks {
            rank.valid = rank.valid.without(changed);
            rank.newer = rank.newer.without(changed);
        }
    }

    fn share(&self, known: &Known, launch: &Launch, number: usize) -> Result<Share, Unsplittable> {
        let block =
            known.partition.iter().flat_map(|partition| partition.block(&launch.sizes, number, self.ranks.len()));
        let sizes: Vec<i64> = launch.sizes.iter().copied().chain(block).collect();
        let touched = |accesses: &AccessSets| {
            accesses.touched(&known.kernel.arrays, &sizes, &launch.bases).ok_or(Unsplittable::Scattered)
        };
        let (run, own) = (touched(&known.run_accesses)?, touched(&known.own_accesses)?);
        Ok(Share {
            missing: run.reads.with(&run.doubtful).with(&own.doubtful).without(&self.ranks[number].valid),
            results: own.writes.with(&own.doubtful),
            launch: Launch { sizes, ..launch.clone() },
        })
    }

    /// One launch on each server. Gives the flags, and the time of the slowest.
    fn round(&mut self, known: &Known, launch: &Launch) -> Result<LaunchOutcome, Error> {
        let servers = known.partition.as_ref().map_or(1, |_| self.ranks.len());
        let shares = (0..servers).map(|number| self.share(known, launch, number)).collect::<Result<Vec<_>, _>>()?;
        // The lists of cells may be too long, and then cannot say whose a result is.
        let changed = shares.iter().try_fold(Extents::default(), |all, share| {
            all.within(&share.results).ranges().is_empty().then(|| all.with(&share.results))
        });
        let changed = changed.ok_or(Unsplittable::BlocksOverlap)?;
        self.fetch(&shares.iter().fold(Extents::default(), |all, share| all.with(&share.missing)))?;
        for (rank, share) in self.ranks.iter_mut().zip(&shares) {
            let (writes, copy) = (share.missing.strided(), self.copy.bytes_mut());
            let call = Call {
                reserve: rank.reserve.take(),
                writes: writes.clone(),
                launch: Some(share.launch.clone()),
                reads: Vec::new(),
            };
            rank.client.ask(&Request::Call(call), |to| rows(&writes).try_for_each(|row| to.write_all(&copy[row])))?;
            rank.valid = rank.valid.with(&share.missing);
        }
        self.outdate(&changed);
        let mut all = LaunchOutcome::default();
        for (rank, share) in self.ranks.iter_mut().zip(&shares) {
            rank.valid = rank.valid.with(&share.results);
            rank.newer = rank.newer.with(&share.results);
            let done = rank.client.await_call()?;
            all = LaunchOutcome {
                flags: all.flags | done.flags,
                doubts: all.doubts | done.doubts,
                nanos: all.nanos.max(done.nanos),
                ..all
            };
        }
        Ok(all)
    }

    fn launch(&mut self, launch: &Launch) -> Result<LaunchOutcome, Error> {
        let known = self.kernels.get(&launch.key).ok_or(Error::Refused(EngineError::UndefinedKernel))?.clone();
        known.kernel.check(launch, self.reserved).map_err(Error::Refused)?;
        let mut rounds = vec![launch.clone()];
        if let Some(partition @ Partition { steps: Some(size), .. }) = &known.partition {
            let (total, depth) = (launch.sizes[*size], partition.depth(&launch.sizes, self.ranks.len()));
            let count = (total + depth - 1) / depth;
            let round = |number: i64| {
                let mut round = launch.clone();
                round.sizes[*size] = total / count + i64::from(number < total % count);
                known.kernel.requires.eval(&round.sizes).then_some(round)
            };
            rounds = (0..count).map(round).collect::<Option<_>>().unwrap_or(rounds);
        }
        rounds.iter().try_fold(LaunchOutcome::default(), |all, launch| {
            self.round(&known, launch).map(|done| LaunchOutcome {
                flags: all.flags | done.flags,
                doubts: all.doubts | done.doubts,
                nanos: all.nanos + done.nanos,
                ..all
            })
        })
    }
}

fn memory(bytes: u64) -> Result<Mapping, Error> {
    Mapping::private(bytes as usize).ok_or_else(|| io::Error::from(io::ErrorKind::OutOfMemory).into())
}

fn rows(ranges: &[StridedRange]) -> impl Iterator<Item = std::ops::Range<usize>> {
    ranges.iter().flat_map(|range| range.rows())
}

impl Connection for Split {
    fn about(&self) -> &EngineInfo {
        &self.about
    }

    fn define(&mut self, definition: &Definition) -> Result<u64, Error> {
        let kernel = SafeKernel::new(definition, &[]).map_err(Error::Refused)?;
        let partition = Partition::of(&kernel).filter(|_| !definition.is_chain);
        let (mut sent, ranks) = (definition.clone(), self.ranks.len());
        if let Some(partition) = &partition {
            sent.text = partition.part.to_string();
            sent.typical.extend(partition.block(&definition.typical, ranks / 2, ranks));
            partition.steps.iter().for_each(|size| sent.typical[*size] = partition.depth(&definition.typical, ranks));
        }
        let users = &mut self.ranks[..partition.as_ref().map_or(1, |_| ranks)];
        users.iter_mut().try_for_each(|rank| rank.client.ask(&Request::Define(sent.clone()), |_| Ok(())))?;
        let [run_accesses, own_accesses] =
            partition.as_ref().map_or([&*kernel; 2], |partition| [&partition.part, &partition.own]).map(access_sets);
        let mut answers: Vec<_> = users.iter_mut().map(|rank| rank.client.await_definition()).collect();
        // A broken link matters more than a refusal, after which the connection would be used again.
        answers.sort_by_key(|answer| !matches!(answer, Err(Error::Broken(_))));
        let granule = answers.into_iter().sum::<Result<u64, _>>()?;
        self.kernels.insert(definition.key, Arc::new(Known { kernel, partition, run_accesses, own_accesses }));
        Ok(granule)
    }

    fn start(&mut self, call: &Call, input: &mut dyn BufRead) -> Result<LaunchOutcome, Error> {
        if let Some(bytes) = call.reserve {
            if bytes > self.copy.size() as u64 {
                self.copy = memory(bytes)?;
            }
            self.reserved = bytes;
            self.outdate(&std::iter::once(0..u64::MAX).collect());
            self.ranks.iter_mut().for_each(|rank| rank.reserve = Some(bytes));
        }
        call.writes.iter().chain(&call.reads).try_for_each(|range| check_transfer(*range, self.reserved))?;
        rows(&call.writes).try_for_each(|row| input.read_exact(&mut self.copy.bytes_mut()[row]))?;
        self.outdate(&Extents::of(&call.writes));
        let done = call.launch.as_ref().map(|launch| self.launch(launch)).transpose()?;
        self.fetch(&Extents::of(&call.reads))?;
        Ok(done.unwrap_or_default())
    }

    fn finish(&mut self, call: &Call, output: &mut dyn Write) -> Result<(), Error> {
        Ok(rows(&call.reads).try_for_each(|row| output.write_all(&self.copy.bytes_mut()[row]))?)
    }
}
