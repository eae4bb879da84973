//! What `outboard serve` does with bad requests and at its limits. After each, it must still serve.

mod support;

use outboard_protocol::{Call, Definition, Launch, Reply, Request, StridedRange, check_greeting, greet, receive, send};
use outboard_transport::{Client, Connection, Split};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;
use support::server::{SHM, Server, TCP};
use support::{Sandbox, eventually};

const DOUBLE: &str = "size n out a: i8[n] for i in n { a[i] = a[i] + a[i] }";

fn definition(body: &str) -> Definition {
    Definition {
        key: 1,
        text: format!("outboard 1 kernel k {{ {body} }}"),
        typical: vec![100],
        ..Definition::default()
    }
}

fn first(len: u64) -> Vec<StridedRange> {
    vec![StridedRange::contiguous(0, len)]
}

fn launching(size: i64, base: i64) -> Call {
    let launch = Launch { key: 1, sizes: vec![size], bases: vec![base, 0], ..Launch::default() };
    Call { reserve: Some(64), launch: Some(launch), ..Call::default() }
}

fn still_serves(server: &Server) {
    let (mut client, mut doubled) = (server.client("cpu"), Vec::new());
    client.define(&definition(&DOUBLE.replace("for", "temp unused: i8 for"))).unwrap();
    let call = Call { writes: first(3), reads: first(3), ..launching(2, 0) };
    client.start(&call, &mut &[1, 2, 3][..]).and_then(|_| client.finish(&call, &mut doubled)).unwrap();
    assert_eq!(doubled, [2, 4, 3]);
}

#[test]
fn unsafe_kernels_and_launches_are_refused() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve(TCP, &["--max-memory", "8", "--max-run-time", "0.3"]);
    for engine in ["cpu", "gpu"] {
        let mut client = server.client(engine);
        for (body, says) in [
            (DOUBLE.replace("a[i] =", "a[i + 1] ="), "leaves `a`"),
            (DOUBLE.replace("for", "extern f(i8) -> i8 for"), "it calls `f`"),
            (DOUBLE.replace("in n", "in 4000000*n"), "over the limit"),
            ("(".repeat(9999), "cannot be read"),
        ] {
            let message = client.define(&definition(&body)).unwrap_err().to_string();
            assert!(message.contains(says), "{message}");
        }
        let with_temp = DOUBLE.replace("for", "temp t: i64[n, 50000] for");
        for (call, says) in [
            (launching(65, 0), "`a` lies outside"),
            (launching(8, -1), "`a` lies outside"),
            (launching(1 << 62, 0), "over the limit"),
            (launching(64, 0), "the temporaries need 24 MiB"),
            (Call { reserve: Some(1 << 40), ..Call::default() }, "memory limit of 8 MiB"),
            (Call { reserve: Some(64), reads: first(65), ..Call::default() }, "outside the reserved memory"),
            (Call { launch: Some(Launch::default()), ..Call::default() }, "was not defined"),
        ] {
            let mut client = server.client(engine);
            client.define(&definition(&with_temp)).unwrap();
            let message = client.start(&call, &mut &[][..]).unwrap_err().to_string();
            assert!(message.contains(says), "{engine}: {message}");
        }
    }
    let mut client = server.client("cpu");
    client
        .define(&definition("size n out a: i64 temp t: i8 for i in n { for j in n { a = a * a + index(j) } }"))
        .unwrap();
    assert!(client.start(&launching(1 << 30, 0), &mut &[][..]).unwrap_err().to_string().contains("limit of 0.3 s"));
    assert!(
        Client::open(server.stream(), "tpu", Arc::new(|| ())).err().unwrap().to_string().contains("no engine `tpu`")
    );
    still_serves(&server);
}

#[test]
fn a_slow_compile_is_cut_short() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve(SHM, &["--max-compile-time", "0.01"]);
    let statements: String = (0..90).map(|at| format!("a[i + {at}, j] = a[j + {at}, i] ")).collect();
    let slow = definition(&format!("size n out a: f64[n + 90, n + 90] for i in n {{ for j in n {{ {statements} }} }}"));
    assert!(server.client("cpu").define(&slow).unwrap_err().to_string().contains("compiling took longer"));
    assert!(server.client("cpu").start(&Call::default(), &mut &[][..]).is_ok());
}

#[test]
fn truncated_and_random_frames_get_an_error() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(3));
    for link in [TCP, SHM] {
        let server = sandbox.serve(link, &["--max-clients", "100"]);
        let answer = |bytes: &[u8]| {
            let mut stream = server.stream();
            stream.write_all(bytes).and_then(|()| stream.flush()).and_then(|()| check_greeting(&mut stream)).unwrap();
            std::iter::repeat_with(|| receive(&mut stream).unwrap())
                .find_map(|reply| if let Reply::Refused(why) = reply { Some(why) } else { None })
                .unwrap()
        };
        let mut opening = Vec::new();
        greet(&mut opening).and_then(|()| send(&mut opening, &Request::Open("cpu".into()))).unwrap();
        assert!(answer(b"GET / HTTP/1.1\r\n").contains("does not speak"));
        assert!(answer(b"outboard\x09\0\0\0").contains("version 9"));
        assert!(answer(&[&opening[..], &[0xff; 4]].concat()).contains("over the limit of 8 MiB"));
        for _ in 0..20 {
            let noise: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(99).collect();
            assert!(
                answer(&[&opening[..], &[100, 0, 0, 0, random.u8(..4)], &noise].concat()).contains("no valid message")
            );
            let mut stream = server.stream();
            let truncated = [&opening[..], &[200, 0, 0, 0], &noise].concat();
            stream.write_all(&truncated[..random.usize(..truncated.len())]).and_then(|()| stream.flush()).unwrap();
        }
        still_serves(&server);
    }
}

#[test]
fn tcp_needs_the_credential_and_is_private_by_default() {
    use std::os::unix::fs::MetadataExt;
    let sandbox = Sandbox::new();
    let server = sandbox.serve(TCP, &["--max-clients", "2"]);
    assert_eq!(std::fs::metadata(sandbox.path("config/outboard/credential")).unwrap().mode() & 0o777, 0o600);
    assert!(support::text(&sandbox.outboard(&["serve", "--help"]).stdout).contains("[default: 127.0.0.1]"));
    let (mut plain, mut answer) = (TcpStream::connect(&server.address).unwrap(), Vec::new());
    greet(&mut plain).and_then(|()| send(&mut plain, &Request::Open("cpu".into()))).unwrap();
    let _ = plain.read_to_end(&mut answer);
    assert!(!answer.starts_with(b"outboard"));
    eventually("it is dropped", || server.log().contains("was dropped"));
    std::thread::sleep(Duration::from_millis(100));
    let mut silent = [(); 3].map(|()| TcpStream::connect(&server.address).unwrap());
    silent.iter_mut().for_each(|socket| assert_eq!(socket.read(&mut [0]).unwrap_or(0), 0));
    assert!(
        server.log().contains("--max-clients") && server.log().contains("named no engine within 5 s"),
        "{}",
        server.log()
    );
    std::thread::sleep(Duration::from_millis(100));
    still_serves(&server);
}

#[test]
fn products_are_cut_into_blocks_and_stencils_get_halos() {
    for (number, case) in outboard_conformance::tiled().enumerate() {
        let sandbox = Sandbox::new();
        let dump = sandbox.path("");
        let sandbox = sandbox.with("OUTBOARD_DUMP", &dump);
        let server = sandbox.serve(SHM, &[]);
        let mut split = Split::new(vec![server.client("cpu"), server.client("cpu")]).unwrap();
        split.define(&Definition { key: 1, text: case.text, typical: case.typical, ..Definition::default() }).unwrap();
        let sent = std::fs::read_to_string(sandbox.path("0000000000000001.kernel")).unwrap();
        assert_eq!(sent.matches("size n, steps, block_start").count(), [2, 2, 0, 2, 0, 0][number], "{sent}");
    }
}
