//! Measures a link with no protocol on it. The argument is `shm`, `tcp`, or `mpi` on two ranks. It prints the bytes
//! per second of a large block there and back, and the seconds of a ping-pong through a relay like the launcher's.

use outboard_mpi::World;
use outboard_protocol::Stream;
use outboard_transport::{Credential, shm, tls};
use std::io::Result;
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::thread::spawn;
use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(60);
const BULK: Load = Load { len: 64 << 20, rounds: 12 };
const PING: Load = Load { len: 32, rounds: 60_000 };

struct Load {
    len: usize,
    rounds: usize,
}

type Link = Box<dyn Stream>;

fn send(to: &mut Link, bytes: &[u8]) -> Result<()> {
    to.write_all(bytes).and_then(|()| to.flush())
}

fn echo(mut link: Link) -> Result<()> {
    [BULK, PING].into_iter().try_for_each(|Load { len, rounds }| {
        let mut bytes = vec![1; len];
        (0..rounds).try_for_each(|_| link.read_exact(&mut bytes).and_then(|()| send(&mut link, &bytes)))
    })
}

fn seconds_per_round(link: &mut Link, Load { len, rounds }: Load) -> Result<f64> {
    let (mut bytes, started) = (vec![1; len], Instant::now());
    (0..rounds).try_for_each(|_| send(link, &bytes).and_then(|()| link.read_exact(&mut bytes)))?;
    Ok(started.elapsed().as_secs_f64() / rounds as f64)
}

fn shared_pair() -> Result<(Link, Link)> {
    let (near, far) = UnixStream::pair()?;
    let far = shm::accept(far, TIMEOUT)?;
    Ok((shm::connect(near, TIMEOUT)?, far))
}

fn measure(mut link: Link) -> Result<()> {
    let rate = 2.0 * BULK.len as f64 / seconds_per_round(&mut link, BULK)?;
    let (mut near, mut relayed) = shared_pair()?;
    spawn(move || {
        let mut bytes = [0; PING.len];
        let mut pass = |from: &mut Link, to: &mut Link| from.read_exact(&mut bytes).and_then(|()| send(to, &bytes));
        (0..PING.rounds).try_for_each(|_| pass(&mut relayed, &mut link).and_then(|()| pass(&mut link, &mut relayed)))
    });
    println!("{rate} {}", seconds_per_round(&mut near, PING)?);
    Ok(())
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "mpi" => {
            let world = World::join()?;
            [measure, echo][world.rank](Box::new(world.stream(1 - world.rank, TIMEOUT)))?;
            world.leave(0..0);
        }
        "tcp" => {
            let (folder, listener) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?);
            let (path, port) = (folder.path().join("credential"), listener.local_addr()?.port());
            Credential::create(&path)?;
            let credential = Credential::parse(&std::fs::read_to_string(path)?)?;
            let copy = credential.clone();
            spawn(move || echo(tls::accept(listener.accept()?.0, &copy, TIMEOUT)?));
            measure(tls::connect("127.0.0.1", port, &credential, TIMEOUT)?)?;
        }
        _ => {
            let (near, far) = shared_pair()?;
            spawn(move || echo(far));
            measure(near)?;
        }
    }
    Ok(())
}
