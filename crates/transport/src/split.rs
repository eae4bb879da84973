//! Several servers as one engine. It keeps a copy of the memory, and knows which bytes each server has.

use crate::partition::Partition;
use crate::{Client, Connection, Error};
use outboard_contract::{AccessSets, Touched};
use outboard_engine_api::{Proved, UNDEFINED, check_run};
use outboard_os::Mapping;
use outboard_poly::access_sets;
use outboard_protocol::{About, Call, Definition, Done, Extents, Launch, Request, Run};
use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::sync::Arc;

struct Rank {
    client: Client,
    /// The bytes that are up to date there, and those among them that the copy here lacks.
    valid: Extents,
    newer: Extents,
    /// A new size that it has yet to be told.
    reserve: Option<u64>,
}

struct Known {
    kernel: Proved,
    /// Without one, the first server runs the whole kernel.
    partition: Option<Partition>,
    /// Of what a server runs, and of the part of that which counts.
    access_sets: [AccessSets; 2],
}

pub struct Split {
    ranks: Vec<Rank>,
    about: About,
    kernels: HashMap<u64, Arc<Known>>,
    copy: Mapping,
    reserved: u64,
}

fn refused(reason: &str) -> Error {
    Error::Refused(reason.into())
}

impl Split {
    pub fn new(clients: Vec<Client>) -> Result<Split, Error> {
        let all = || clients.iter().map(Client::about);
        let about = About {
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
        let lists: Vec<Vec<Run>> = self.ranks.iter().map(|rank| rank.newer.within(wanted).runs()).collect();
        for (rank, reads) in self.ranks.iter_mut().zip(&lists).filter(|asked| !asked.1.is_empty()) {
            rank.client.ask(&Request::Call(Call { reads: reads.clone(), ..Call::default() }), |_| Ok(()))?;
        }
        for (rank, reads) in self.ranks.iter_mut().zip(&lists).filter(|asked| !asked.1.is_empty()) {
            rank.client.await_call()?;
            rows(reads).try_for_each(|row| rank.client.results().read_exact(&mut self.copy.bytes_mut()[row]))?;
            rank.newer = rank.newer.without(wanted);
        }
        Ok(())
    }

    fn outdate(&mut self, changed: &Extents) {
        for rank in &mut self.ranks {
            (rank.valid, rank.newer) = (rank.valid.without(changed), rank.newer.without(changed));
        }
    }

    /// One launch on each server. Gives the flags, and the time of the slowest.
    fn round(&mut self, known: &Known, launch: &Launch) -> Result<Done, Error> {
        let mut parts = Vec::new();
        for number in 0..known.partition.as_ref().map_or(1, |_| self.ranks.len()) {
            let block =
                known.partition.iter().flat_map(|partition| partition.block(&launch.sizes, number, self.ranks.len()));
            let sizes: Vec<i64> = launch.sizes.iter().copied().chain(block).collect();
            let touched = known
                .access_sets
                .each_ref()
                .map(|access_sets| access_sets.touched(&known.kernel.arrays, &sizes, &launch.bases));
            let [Some(Touched { reads, doubtful, .. }), Some(own)] = touched else {
                return Err(refused("its cells are too scattered"));
            };
            let missing = reads.with(&doubtful).with(&own.doubtful).without(&self.ranks[number].valid);
            parts.push((Launch { sizes, ..launch.clone() }, missing, own.writes.with(&own.doubtful)));
        }
        // The lists of cells may be too long, and then cannot say whose a result is.
        let changed = parts.iter().try_fold(Extents::default(), |all, part| {
            all.within(&part.2).ranges().is_empty().then(|| all.with(&part.2))
        });
        let changed = changed.ok_or_else(|| refused("its blocks cannot be told apart"))?;
        self.fetch(&parts.iter().fold(Extents::default(), |all, part| all.with(&part.1)))?;
        for (rank, (launch, missing, _)) in self.ranks.iter_mut().zip(&parts) {
            let (writes, copy) = (missing.runs(), self.copy.bytes_mut());
            let call = Call {
                reserve: rank.reserve.take(),
                writes: writes.clone(),
                launch: Some(launch.clone()),
                reads: Vec::new(),
            };
            rank.client.ask(&Request::Call(call), |to| rows(&writes).try_for_each(|row| to.write_all(&copy[row])))?;
            rank.valid = rank.valid.with(missing);
        }
        self.outdate(&changed);
        let mut all = Done::default();
        for (rank, (_, _, own)) in self.ranks.iter_mut().zip(&parts) {
            (rank.valid, rank.newer) = (rank.valid.with(own), rank.newer.with(own));
            let done = rank.client.await_call()?;
            all = Done {
                flags: all.flags | done.flags,
                doubts: all.doubts | done.doubts,
                nanos: all.nanos.max(done.nanos),
                ..all
            };
        }
        Ok(all)
    }

    fn launch(&mut self, launch: &Launch) -> Result<Done, Error> {
        let known = self.kernels.get(&launch.key).ok_or_else(|| refused(UNDEFINED))?.clone();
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
        rounds.iter().try_fold(Done::default(), |all, launch| {
            self.round(&known, launch).map(|done| Done {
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

fn rows(runs: &[Run]) -> impl Iterator<Item = std::ops::Range<usize>> {
    runs.iter().flat_map(|run| run.rows())
}

impl Connection for Split {
    fn about(&self) -> &About {
        &self.about
    }

    fn define(&mut self, definition: &Definition) -> Result<u64, Error> {
        let kernel = Proved::new(definition, &[]).map_err(Error::Refused)?;
        let partition = Partition::of(&kernel).filter(|_| !definition.is_chain);
        let (mut sent, ranks) = (definition.clone(), self.ranks.len());
        if let Some(partition) = &partition {
            sent.text = partition.part.to_string();
            sent.typical.extend(partition.block(&definition.typical, ranks / 2, ranks));
            partition.steps.iter().for_each(|size| sent.typical[*size] = partition.depth(&definition.typical, ranks));
        }
        let users = &mut self.ranks[..partition.as_ref().map_or(1, |_| ranks)];
        users.iter_mut().try_for_each(|rank| rank.client.ask(&Request::Define(sent.clone()), |_| Ok(())))?;
        let access_sets =
            partition.as_ref().map_or([&*kernel; 2], |partition| [&partition.part, &partition.own]).map(access_sets);
        let mut answers: Vec<_> = users.iter_mut().map(|rank| rank.client.await_definition()).collect();
        answers.sort_by_key(|answer| !matches!(answer, Err(Error::Broken(_))));
        let granule = answers.into_iter().sum::<Result<u64, _>>()?;
        self.kernels.insert(definition.key, Arc::new(Known { kernel, partition, access_sets }));
        Ok(granule)
    }

    fn start(&mut self, call: &Call, input: &mut dyn BufRead) -> Result<Done, Error> {
        if let Some(bytes) = call.reserve {
            if bytes > self.copy.size() as u64 {
                self.copy = memory(bytes)?;
            }
            self.reserved = bytes;
            self.outdate(&std::iter::once(0..u64::MAX).collect());
            self.ranks.iter_mut().for_each(|rank| rank.reserve = Some(bytes));
        }
        call.writes.iter().chain(&call.reads).try_for_each(|run| check_run(*run, self.reserved))?;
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
