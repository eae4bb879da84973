//! The frame decoder on damaged input, the encoding's stability, and sets of bytes against a plain model.

use fastrand::Rng;
use outboard_protocol::*;

fn requests() -> Vec<Request> {
    let launch = Launch {
        key: 7,
        sizes: vec![300, -2],
        scalars: vec![u64::MAX],
        bases: vec![-8],
        mode: FloatMode { rounding: 2, ..FloatMode::default() },
        raised: 33,
    };
    let run = StridedRange { start: 64, len: 16, padding: 8, count: 3 };
    vec![
        Request::Open("cpu".into()),
        Request::Define(Definition {
            key: 7,
            text: "k".into(),
            typical: vec![5],
            is_chain: true,
            is_strict: true,
            without_modules: None,
        }),
        Request::Call(Call { reserve: Some(4096), writes: vec![run], launch: Some(launch), reads: vec![run] }),
    ]
}

fn encoded(message: &impl serde::Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    send(&mut bytes, message).unwrap();
    bytes
}

#[test]
fn version_2_keeps_its_bytes() {
    let about = EngineInfo {
        description: "d".into(),
        simulated: true,
        memory_bytes: 9,
        has_float_modes: false,
        clock_hertz: 4,
    };
    let replies = [
        Reply::Opened(about),
        Reply::Defined { granule: 3 },
        Reply::Done(LaunchOutcome { flags: 32, doubts: 16, nanos: 5, cycles: 6 }),
        Reply::Working,
        Reply::Refused("no".into()),
    ];
    let frames = requests().iter().map(encoded).chain(replies.iter().map(encoded)).collect::<Vec<_>>();
    let hex: Vec<String> =
        frames.iter().map(|frame| frame[4..].iter().map(|byte| format!("{byte:02x}")).collect()).collect();
    let call = "02018020014010080301 0702d80403 01ffffffffffffffffff01 010f 020000 21 0140100803".replace(' ', "");
    assert_eq!(
        hex,
        ["0003637075", "0107016b010a010100", &call, "00016401090004", "0103", "0220100506", "03", "04026e6f"]
    );
}

#[test]
fn damaged_frames_give_an_error_or_a_message_that_can_be_sent_again() {
    let (mut random, mut survivors) = (Rng::with_seed(1), 0);
    let rounds = std::env::var("OUTBOARD_SEEDS").map_or(100_000, |seeds| 1000 * seeds.parse::<usize>().unwrap());
    let frames: Vec<Vec<u8>> = requests().iter().map(encoded).collect();
    for round in 0..rounds {
        let mut frame = frames[round % frames.len()].clone();
        assert!(receive::<Request>(&mut &frame[..random.usize(..frame.len())]).is_err());
        for _ in 0..random.usize(1..4) {
            let (at, byte) = (random.usize(..frame.len()), [random.u8(..), 0xff, 0x80][random.usize(..3)]);
            match random.u8(..4) {
                0 => frame.splice(at..at, vec![byte; random.usize(..12)]).for_each(drop),
                _ => frame[at] = byte,
            }
        }
        if random.bool() {
            let len = frame.len() as u32 - 4;
            frame[..4].copy_from_slice(&len.to_le_bytes());
        }
        let _ = receive::<Reply>(&mut &frame[..]);
        if let Ok(request) = receive::<Request>(&mut &frame[..]) {
            assert_eq!(receive::<Request>(&mut &encoded(&request)[..]).unwrap(), request);
            survivors += 1;
        }
    }
    assert!(survivors > rounds / 100);
    assert!(receive::<Request>(&mut &[0xff; 4][..]).unwrap_err().to_string().contains("over the limit of 8 MiB"));
}

#[test]
fn extents_agree_with_a_bit_set() {
    let mut random = Rng::with_seed(2);
    let bits = |extents: &Extents| extents.ranges().iter().cloned().flatten().fold(0u128, |bits, at| bits | 1 << at);
    for _ in 0..5000 {
        let [a, b]: [Extents; 2] = [(); 2].map(|()| {
            (0..random.u8(..12))
                .map(|_| (random.u64(..110), random.u64(..9)))
                .map(|(start, len)| start..start + len)
                .collect()
        });
        let (x, y) = (bits(&a), bits(&b));
        assert_eq!([bits(&a.with(&b)), bits(&a.without(&b)), bits(&a.within(&b))], [x | y, x & !y, x & y]);
        assert!(
            Extents::of(&a.strided()) == a
                && a.strided().iter().all(|run| run.fits(128))
                && a.touches(40..48) == (x >> 40 & 0xff != 0)
        );
    }
    assert!(!StridedRange { start: 8, len: 8, padding: u64::MAX - 8, count: 3 }.fits(u64::MAX));
}
