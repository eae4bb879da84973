//! Both ends of a session, in one process.

use crate::channel::{KernelState, MAX_KERNELS, State};
use crate::pipe::{End, Side};
use crate::session::{Counters, EngineCounters, Session};
use outboard_planner::Engine;
use outboard_protocol::flags;
use outboard_reason::{AgentReason, FloatFlags, OffloadReason};
use std::io::{ErrorKind, Read, Write};
use std::sync::atomic::Ordering::Relaxed;

#[test]
fn an_agent_joins_by_the_address_and_only_while_the_launcher_lives() {
    let launcher = Session::create().unwrap();
    let address = launcher.address();
    let agent = Session::join(&address).unwrap();
    launcher.header().threads.store(7, Relaxed);
    assert_eq!(agent.header().threads.load(Relaxed), 7);
    assert!(Session::join(&address.replace("outboard-", "another-")).is_none());
    drop(launcher);
    assert!(!agent.is_open() && Session::join(&address).is_none());
}

#[test]
fn a_mailbox_keeps_messages_whole_when_it_fills_up_and_wraps_round() {
    let session = Session::create().unwrap();
    let (agent, worker) = (session.claim_mailbox().unwrap(), session.mailbox(0).unwrap());
    assert_eq!(session.header().owner(0), Some(std::process::id()));
    let message = |number: u8| vec![number; 300_000 + usize::from(number)];
    for round in [0, 10, 20] {
        let sent = (round..).take_while(|number| agent.to_worker.send(&message(*number))).count();
        assert_eq!(sent, 3);
        (round..round + 3).for_each(|number| assert!(worker.to_worker.receive() == Some(message(number))));
        assert_eq!(worker.to_worker.receive(), None);
    }
    assert!(agent.to_worker.send(b"unread"));
    session.header().release(0, &worker);
    assert!(session.header().owner(0).is_none() && worker.to_worker.is_empty());
}

#[test]
fn a_pipe_carries_more_than_it_holds_and_then_tells_of_its_closing() {
    let session = Session::create().unwrap();
    let pipes = &session.channel(Engine::Gpu).unwrap().pipes;
    let sent: Vec<u8> = (0..3_000_001u32).map(|at| (at % 251) as u8).collect();
    let mut received = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            End::new(pipes, Side::Client, |_| Ok(())).write_all(&sent).unwrap();
            pipes.close();
        });
        let error = End::new(pipes, Side::Server, |_| Ok(())).read_to_end(&mut received).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionAborted);
    });
    assert!(received == sent);
    pipes.reopen();
    let mut impatient = End::new(pipes, Side::Client, |_| Err(ErrorKind::TimedOut.into()));
    assert_eq!(impatient.read(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
}

#[test]
fn a_channel_has_one_owner_and_remembers_its_kernels() {
    let session = Session::create().unwrap();
    let channel = session.channel(Engine::Server).unwrap();
    channel.wake();
    assert_eq!(
        [channel, session.channel(Engine::Gpu).unwrap()].map(|own| own.state()),
        [State::Preparing, State::Asleep]
    );
    let claim = channel.claim().unwrap();
    assert!(channel.claim().is_none());
    drop(claim);
    assert!(channel.claim().is_some());

    channel.note_kernel(1, Some(0));
    channel.note_kernel(2, None);
    let states = [KernelState::Compiled { granule: 1 }, KernelState::Refused, KernelState::NotSent];
    assert_eq!([1, 2, 0].map(|key| channel.kernel(key)), states);
    (3..=MAX_KERNELS as u64).for_each(|key| channel.note_kernel(key, Some(8)));
    assert_eq!(channel.kernel(0), KernelState::Refused);
}

#[test]
fn counts_give_the_most_specific_reason() {
    let counters = Counters::default();
    assert_eq!(counters.why_not_launched(false), None);
    counters.too_small.store(100, Relaxed);
    assert_eq!(counters.why_not_launched(false), Some(AgentReason::CallsTooSmall));
    counters.trapping.store(1, Relaxed);
    assert_eq!(counters.why_not_launched(false), Some(AgentReason::FloatTrapsEnabled));
    assert_eq!(counters.why_not_launched(true), Some(AgentReason::LibraryStateUnknown));

    let engine = EngineCounters::default();
    let doubts = flags::UNDERFLOW | flags::INEXACT;
    engine.doubts.store(doubts, Relaxed);
    assert_eq!(engine.why_not_offloaded(), Some(OffloadReason::EngineUnsureOfFlags { flags: FloatFlags(doubts) }));
    assert_eq!(FloatFlags(doubts).to_string(), "underflow, inexact");
    engine.doubts.fetch_or(flags::OTHER_BITS, Relaxed);
    assert_eq!(engine.why_not_offloaded(), Some(OffloadReason::EngineResultsDiffer));
}
