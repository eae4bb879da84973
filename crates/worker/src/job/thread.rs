//! Runs a job on its own thread, which talks to the worker's main thread through channels.

use super::input::{Job, Program, ProofState};
use super::log::Log;
use super::pipeline::Product;
use crate::compiling::{catch_panic, spawn};
use outboard_contract::Guard;
use outboard_policy::Failure;
use outboard_reason::WorkerReason;
use outboard_shared_memory::session::Session;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::time::Duration;

/// The agent answers at its next tick, so this long means that the program has stopped computing.
const FETCH_TIME: Duration = Duration::from_millis(250);

pub enum Event {
    /// Asks for the page at this address.
    Fetch(u64),
    /// The kernel will have these, and reads only within its arrays.
    Compiling {
        guard: Box<Guard>,
        outer_block: u64,
        is_major: bool,
    },
    Done(Result<Product, Failure>),
}

/// The main thread's end.
pub struct RunningJob {
    events: Receiver<Event>,
    pages: Sender<Vec<u8>>,
    pub proof: Arc<ProofState>,
}

/// The job's end.
struct ProgramLink {
    events: Sender<Event>,
    pages: Receiver<Vec<u8>>,
    session: Arc<Session>,
    is_answering: bool,
}

impl Job {
    pub fn start(self, session: Arc<Session>) -> RunningJob {
        let ((event_sender, events), (pages, page_receiver)) = (channel(), channel());
        let mut link = ProgramLink { events: event_sender, pages: page_receiver, session, is_answering: true };
        let proof = self.proof.clone();
        spawn(move || {
            let result = catch_panic(|| self.run(&mut link)).map_err(|failure| {
                Log::new(&self).failure(&failure);
                // A proof that could not read the program's memory says nothing about the nest.
                if failure.reason().is_some() && !link.is_answering { Failure::TooLate } else { failure }
            });
            link.announce(Event::Done(result));
        });
        RunningJob { events, pages, proof }
    }
}

impl RunningJob {
    pub fn next_event(&self) -> Option<Event> {
        match self.events.try_recv() {
            Ok(event) => Some(event),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Event::Done(Err(WorkerReason::NoCompilerThread.into()))),
        }
    }

    /// An empty page is one that cannot be read.
    pub fn deliver(&self, page: Vec<u8>) {
        let _ = self.pages.send(page);
    }
}

impl ProgramLink {
    fn announce(&self, event: Event) {
        let _ = self.events.send(event);
        self.session.header().ring();
    }
}

impl Program for ProgramLink {
    fn fetch(&mut self, address: u64) -> Option<Vec<u8>> {
        if !self.is_answering {
            return None;
        }
        self.announce(Event::Fetch(address));
        let page = self.pages.recv_timeout(FETCH_TIME).ok();
        self.is_answering = page.is_some();
        page.filter(|page| !page.is_empty())
    }

    fn record_original(&mut self, guard: &Guard, outer_block: u64, is_major: bool) {
        self.announce(Event::Compiling { guard: Box::new(guard.clone()), outer_block, is_major });
    }
}
