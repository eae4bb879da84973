//! The conformance suite on each engine that has its own memory, through a server. Only the cells that `traffic`
//! names travel, so that is tested too.

mod support;

use outboard_conformance::{Case, Trial, examples, operations, random, tiled};
use outboard_ir::{Array, Kernel, Storage};
use outboard_link::Traffic;
use outboard_remote::{Engine, Error, Split};
use outboard_wire::{Call, Definition, Extents, Launch, Run};
use support::Sandbox;
use support::server::{SHM, TCP};

/// The offset of an array's subscripts zero from its first cell.
fn origin(array: &Array, sizes: &[i64]) -> i64 {
    let Storage::View { strides } = &array.storage else { return 0 };
    -(array.ty.bytes() as i64)
        * array.dims.iter().zip(strides).map(|(dim, stride)| dim.start.eval(sizes) * stride.eval(sizes)).sum::<i64>()
}

fn run(engine: &mut dyn Engine, key: u64, kernel: &Kernel, traffic: &Traffic, trial: &Trial) -> Result<(), String> {
    let (sizes, mut memory, mut starts) = (&trial.given.sizes, Vec::new(), Vec::new());
    for (array, cells) in kernel.arrays.iter().zip(&trial.given.arrays) {
        memory.resize(memory.len().next_multiple_of(8) + 8, 0);
        starts.push(memory.len());
        memory.extend(cells.iter().flat_map(|cell| cell.to_le_bytes().into_iter().take(array.ty.bytes())));
    }
    let bases: Vec<i64> =
        kernel.arrays.iter().zip(&starts).map(|(array, start)| *start as i64 + origin(array, sizes)).collect();
    let (touched, len) = (traffic.touched(&kernel.arrays, sizes, &bases).unwrap(), memory.len() as u64);
    let (sent, received) =
        (touched.reads.with(&touched.doubtful).runs(), touched.writes.with(&touched.doubtful).runs());
    let noise =
        Call { reserve: Some(len), writes: Extents::from_iter(std::iter::once(0..len)).runs(), ..Call::default() };
    engine.start(&noise, &mut &vec![0x5a; memory.len()][..]).unwrap();
    let launch = Launch { key, sizes: sizes.clone(), scalars: trial.given.scalars.clone(), bases, mode: trial.mode };
    let rows = |runs: &[Run]| runs.iter().flat_map(|run| run.rows()).flatten().collect::<Vec<usize>>();
    let (input, mut output): (Vec<u8>, _) = (rows(&sent).into_iter().map(|at| memory[at]).collect(), Vec::new());
    let call = Call { reserve: None, writes: sent, launch: Some(launch), reads: received };
    let done = engine.start(&call, &mut &input[..]).map_err(|why| why.to_string())?;
    engine.finish(&call, &mut output).unwrap();
    rows(&call.reads).into_iter().zip(output).for_each(|(at, byte)| memory[at] = byte);
    trial.check(kernel, engine.about().has_float_modes.then_some(done.flags), |array, at| {
        let bytes = kernel.arrays[array].ty.bytes();
        memory[starts[array] + at * bytes..][..bytes].iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte))
    })
}

fn conforms(engine: &mut dyn Engine, cases: impl Iterator<Item = Case>) {
    let (mut passed, mut slow) = (0, 0);
    for (key, case) in (1..).zip(cases.map(Case::portable)) {
        let (kernel, definition) = (
            case.kernel(),
            Definition { key, text: case.text.clone(), typical: case.typical.clone(), is_chain: false },
        );
        match engine.define(&definition) {
            Err(Error::Refused(why)) if why.contains("took over") => slow += 1,
            defined => {
                defined.unwrap_or_else(|why| panic!("{}: {why}\n{kernel}", case.name));
                let traffic = outboard_poly::traffic(&kernel);
                for (round, sizes) in case.sizes.iter().enumerate() {
                    let trial = Trial::new(&kernel, sizes, round + case.seed as usize, engine.about().has_float_modes);
                    run(engine, key, &kernel, &traffic, &trial)
                        .unwrap_or_else(|why| panic!("{}, {sizes:?}: {why}\n{kernel}", case.name));
                }
                passed += 1;
            }
        }
    }
    assert!(passed > 0 && slow == 0, "{slow} kernels could not be scheduled in time");
}

#[test]
fn a_servers_cores_over_tcp() {
    let sandbox = Sandbox::new();
    conforms(&mut sandbox.serve(TCP, &["--threads", "3"]).client("cpu"), examples().chain(tiled()).chain(random(60)));
}

#[test]
fn three_servers_as_one() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve(SHM, &["--threads", "1"]);
    conforms(
        &mut Split::new([(); 3].map(|()| server.client("cpu")).into()).unwrap(),
        examples().chain(tiled()).chain(random(40)),
    );
}

#[test]
fn the_gpu_engine_on_fixed_kernels() {
    let sandbox = Sandbox::new();
    conforms(&mut sandbox.serve(SHM, &[]).client("gpu"), operations().chain(examples()).chain(tiled()));
}

#[test]
fn the_gpu_engine_on_random_kernels() {
    let sandbox = Sandbox::new();
    conforms(&mut sandbox.serve(SHM, &[]).client("gpu"), random(60));
}

#[test]
fn the_gpu_engine_has_no_races_or_stray_accesses_on_oclgrind() {
    let sandbox = Sandbox::new().with_oclgrind();
    let (server, dump) = (sandbox.serve(SHM, &[]), sandbox.path("oclgrind.log"));
    let mut client = server.client("gpu");
    assert!(client.about().description.contains("Oclgrind") && client.about().simulated);
    let small = |case: Case, sizes: &[i64]| Case { sizes: vec![sizes.into()], ..case };
    conforms(&mut client, tiled().map(|case| small(case, &[35, 2])).chain(random(12).map(|case| small(case, &[9]))));
    assert_eq!(std::fs::read_to_string(dump).unwrap() + &server.log().lines().skip(1).collect::<String>(), "");
}
