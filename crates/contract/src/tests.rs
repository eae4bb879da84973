//! Guards, footprints and glue code, on machines that are only snapshots.

use crate::glue::{Address, Effect, Next};
use crate::*;
use outboard_ir::{Index, Type};
use std::collections::BTreeSet;

const COPY: &str = "outboard 1
kernel copy {
  size n
  in from: i32[n]
  out to: i32[n]
  for i in n {
    to[i] = from[i]
  }
}";
const STACK: u64 = 0x7000_0000;
const ERRNO: u64 = 0x6000_0000;

/// For a loop that copies RDX integers from RAX to RCX, and keeps its counter on top of the stack.
fn copy_guard() -> Guard {
    let kernel = outboard_ir::parse(COPY).unwrap();
    let register =
        |number: usize| Input { source: Source::Cell(Cell::Register(8 * number)), ty: Type::I64, snapshot: 0 };
    let input = |number: usize| Index::var(vars::INPUTS + number);
    Guard {
        inputs: (0..3).map(register).collect(),
        params: Vec::new(),
        conditions: vec![input(2).at_least(2)],
        checks: Vec::new(),
        numbers: Vec::new(),
        tables: Vec::new(),
        iterations: input(2) - 1,
        left_to_original: 1,
        foresees: false,
        skips_accesses: false,
        period: 1,
        checks_ahead: false,
        steps: Vec::new(),
        frame_reads: Vec::new(),
        frame_writes: vec![(0, 8)],
        stale_slots: Vec::new(),
        sizes: Vec::new(),
        scalars: Vec::new(),
        arrays: kernel.arrays.iter().cloned().zip([0, 1].map(|number| Binding::Address(input(number)))).collect(),
        speculative: Vec::new(),
        gathers: false,
        functions: Vec::new(),
        modules: Vec::new(),
        work: Work::of(&kernel),
    }
}

fn machine(from: u64, to: u64, count: u64) -> Snapshot {
    let mut registers = vec![0; registers::BYTES];
    for (offset, value) in [(0, from), (8, to), (16, count), (registers::RSP, STACK), (registers::ERRNO, ERRNO)] {
        registers[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
    }
    Snapshot { registers, ..Snapshot::default() }
}

fn arguments(guard: &Guard, machine: &Snapshot) -> Result<Vec<u64>, Refusal> {
    let admitted = guard.admit(machine)?;
    guard.bind(machine, &admitted, admitted.iterations).map(|bound| bound.arguments)
}

#[test]
fn a_guard_binds_a_call_only_if_its_proof_covers_it() {
    let bind = |from, to, count| arguments(&copy_guard(), &machine(from, to, count));
    assert_eq!(bind(0x10000, 0x10000 + 400, 101), Ok(vec![100, 0x10000, 0x10000 + 400]));
    assert_eq!(bind(0x10000, 0x10000 + 399, 101), Err(Refusal::Overlap));
    assert_eq!(bind(STACK - 399, 0x10000, 101), Err(Refusal::Overlap));
    assert_eq!(bind(0x10000, ERRNO - 8, 101), Err(Refusal::Errno));
    assert_eq!(bind(0, 0x10000, 101), Err(Refusal::Unreadable));
    assert_eq!(bind(0x10000, 0x20000, 1), Err(Refusal::Changed));
}

#[test]
fn a_table_of_rows_must_be_readable_and_evenly_spaced() {
    let (address, origin) = (0x30000.into(), 1000.into());
    let table = Table { address, ty: Type::I64, step: 8, first: 0.into(), last: 2.into(), origin, pitch: 40 };
    let guard = Guard { tables: vec![table], ..copy_guard() };
    let bind = |rows: &[u64]| {
        let memory = vec![(0x30000, rows.iter().flat_map(|row| row.to_le_bytes()).collect())];
        arguments(&guard, &Snapshot { memory, ..machine(0x10000, 0x20000, 9) }).err()
    };
    assert_eq!(bind(&[1000, 1040, 1080]), None);
    assert_eq!(bind(&[1000, 1040, 1088]), Some(Refusal::UnevenRows));
    assert_eq!(bind(&[1000, 1040]), Some(Refusal::Unreadable));
}

#[test]
fn a_guard_survives_the_mailbox_and_a_cut_message_does_not() {
    let bytes = encode(&copy_guard());
    let guard: Guard = decode(&bytes).unwrap();
    let admitted = guard.admit(&machine(0x10000, 0x20000, 51)).unwrap();
    assert_eq!((guard.work_per_iteration(), guard.work(&admitted, 50)), (2, 100));
    assert!((0..bytes.len()).all(|len| decode::<Guard>(&bytes[..len]).is_none()));
}

#[test]
fn footprints_that_share_a_byte_always_overlap() {
    let mut all = Vec::new();
    for start in 100..112 {
        all.extend([1, 3, 9].map(|len| Footprint::bytes(start, len)));
        for (pitch, width) in [(4, 1), (4, 2), (6, 3), (8, 2)] {
            all.push(Footprint { start, end: start + 2 * pitch + width, rows: Some((pitch, width)) });
        }
    }
    let bytes: Vec<BTreeSet<usize>> = all.iter().map(|own| own.pieces().flatten().collect()).collect();
    for (one, its_bytes) in all.iter().zip(&bytes) {
        for (other, _) in all.iter().zip(&bytes).filter(|(_, bytes)| !bytes.is_disjoint(its_bytes)) {
            assert!(one.overlaps(other), "{one:?} and {other:?}");
        }
    }
    let columns = |start| Footprint { start, end: start + 18, rows: Some((8, 2)) };
    assert!(!columns(100).overlaps(&columns(102)), "neighbouring columns of one matrix are apart");
}

#[test]
fn a_chain_numbers_its_buffers_and_refuses_one_that_partly_overlaps_an_output() {
    let image = Image { rows: 4, cols: 16, ..Image::default() }.dense();
    let call = |from: u64, to: u64| {
        let buffers = [Buffer::input(image, from), Buffer { is_output: true, ..Buffer::input(image, to) }];
        Call { function: 0, site: 0, arguments: buffers.map(Argument::Buffer).into() }
    };
    let mut numbering = Numbering::default();
    let mut number = |call: Call| Some(numbering.number(&call, &[])?.buffers().map(|own| own.at).collect::<Vec<_>>());
    assert_eq!(number(call(1000, 2000)), Some(vec![0, 1]));
    assert_eq!(number(call(2016, 3000)), None);
    assert_eq!(number(call(2000, 3000)), Some(vec![1, 2]));
}

#[test]
fn glue_code_notices_a_delay_if_any_path_may_touch_the_pixels() {
    let at = |base: usize, offset: u64| Address { base: Some(base), index: None, offset };
    let mut registers = [None; 16];
    registers[3] = Some(0x5000);
    let cannot_notice = |on_one_path: &[Effect]| {
        let steps = [(&[][..], Next::Steps(vec![1, 2])), (on_one_path, Next::Steps(vec![2])), (&[], Next::Call(7))];
        let glue = GlueCode(steps.map(|(effects, next)| (effects.to_vec(), next)).into());
        let pixels = [Footprint::bytes(0x9000, 64)];
        glue.cannot_notice_delay(registers, &|_| Some(0x9000), &|_, _| true, &pixels, |slot, _| slot == 7)
    };
    let (load, read_through_it) = (Effect::Load(0, at(3, 0)), Effect::Read(at(0, 0), 1));
    assert!(cannot_notice(&[load, Effect::Read(at(0, 64), 1)]));
    assert!(!cannot_notice(&[load, read_through_it]));
    assert!(cannot_notice(&[Effect::Store(at(3, 0), 3), load, read_through_it]), "the path has replaced the pointer");
    assert!(!cannot_notice(&[Effect::Write(at(3, 4), 1), load, Effect::Read(at(0, 64), 1)]), "the pointer is unknown");
}
