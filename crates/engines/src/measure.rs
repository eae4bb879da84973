//! Measures a link and an engine through ordinary calls.

use outboard_cache::Cache;
use outboard_contract::Work;
use outboard_ir::parse;
use outboard_planner::Rates;
use outboard_protocol::{Call, Definition, Launch, StridedRange, flags};
use outboard_transport::{Connection, Error};
use std::io::{self, BufReader};
use std::time::{Duration, Instant, SystemTime};

const PRODUCT: &str = "outboard 1 kernel yardstick { size n in a: f32[n, n] out c: f32[n, n] \
                       for i in n { for j in n { for k in n { c[i, j] = c[i, j] + a[i, k] * a[k, j] } } } }";
/// The sizes of the product, and of the transfers. Small ones suit a slow engine, and large ones hide a fast one's latency.
const ORDERS: [i64; 4] = [256, 512, 1024, 2048];
const BYTES: [u64; 2] = [64 << 10, 4 << 20];
/// The next size is tried only if a measurement took less than this.
const BRIEF: Duration = Duration::from_millis(3);
/// A laptop meets another network, or a server another load, from one day to the next.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

fn best_time(engine: &mut dyn Connection, call: &Call, tries: usize) -> Result<Duration, Error> {
    let mut once = || {
        let started = Instant::now();
        engine.start(call, &mut BufReader::with_capacity(64 << 10, io::repeat(0)))?;
        engine.finish(call, &mut io::sink()).map(|()| started.elapsed())
    };
    (0..tries).try_fold(Duration::MAX, |best, _| Ok(once()?.min(best)))
}

fn all(len: u64) -> Vec<StridedRange> {
    vec![StridedRange::contiguous(0, len)]
}

/// What to measure of an engine.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub link: bool,
    pub computing: bool,
    /// Whether kernels will have to give the original's flags and NaNs, which costs time.
    pub is_strict: bool,
}

/// Measures an engine, unless the cache has recent figures for it.
pub fn rates(engine: &mut dyn Connection, title: &str, wanted: Wanted, uses_cache: bool) -> Result<Rates, Error> {
    let recipe = format!("{title} {:?} {wanted:?}", engine.about());
    let cache = Cache::open_if(uses_cache);
    let known: Option<(Rates, SystemTime)> = cache.as_ref().and_then(|cache| cache.get(&recipe));
    if let Some((rates, _)) = known.filter(|(_, expiry)| SystemTime::now() < *expiry) {
        return Ok(rates);
    }
    let mut rates = if wanted.link { link(engine)? } else { Rates::default() };
    if wanted.computing {
        rates.nanos_per_work = nanos_per_work(engine, rates.latency_nanos, wanted.is_strict)?;
    }
    if let Some(mut cache) = cache {
        cache.set(&recipe, None, &(rates, SystemTime::now() + LIFETIME));
    }
    Ok(rates)
}

fn link(engine: &mut dyn Connection) -> Result<Rates, Error> {
    let (latency, most) = (best_time(engine, &Call::default(), 5)?, engine.about().memory_bytes);
    let mut rates = Rates { latency_nanos: latency.as_nanos() as u64, ..Rates::default() };
    for len in BYTES.map(|len| len.min(most)) {
        let time = best_time(engine, &Call { reserve: Some(len), writes: all(len), launch: None, reads: all(len) }, 2)?;
        rates.nanos_per_mebibyte = ((time.saturating_sub(latency).as_nanos() as u64) << 20) / (2 * len).max(1);
        if time > latency + BRIEF {
            break;
        }
    }
    Ok(rates)
}

/// Zero if the engine does not take the yardstick.
fn nanos_per_work(engine: &mut dyn Connection, latency_nanos: u64, is_strict: bool) -> Result<u64, Error> {
    let work = Work::of(&parse(PRODUCT).expect("the yardstick is a kernel"));
    match engine.define(&Definition {
        key: 0,
        text: PRODUCT.into(),
        typical: vec![ORDERS[1]],
        is_strict,
        ..Definition::default()
    }) {
        Err(Error::Refused(_)) => return Ok(0),
        other => other?,
    };
    let (mut rate, most) = (0, engine.about().memory_bytes);
    for (order, bytes) in
        ORDERS.into_iter().map(|order| (order, 4 * order * order)).filter(|(_, bytes)| 2 * *bytes as u64 <= most)
    {
        best_time(
            engine,
            &Call { reserve: Some(2 * bytes as u64), writes: all(2 * bytes as u64), ..Call::default() },
            1,
        )?;
        let launch = Launch { sizes: vec![order], bases: vec![0, bytes], raised: flags::INEXACT, ..Launch::default() };
        let time = best_time(engine, &Call { launch: Some(launch), ..Call::default() }, 3)?;
        rate =
            (((time.as_nanos() as u64).saturating_sub(latency_nanos) << 20) / work.estimate(&mut vec![order])).max(1);
        if time > BRIEF {
            break;
        }
    }
    Ok(rate)
}
