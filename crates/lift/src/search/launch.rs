//! Tries a new kernel's guard on the call that it was proved from, and measures what was left of that call.

use crate::stop::{Lifting, Stop};
use crate::symbolic::facts::Facts;
use outboard_contract::{Guard, Refusal};
use outboard_ir::Kernel;
use outboard_reason::LiftReason;

/// An outer loop is guessed to be no longer than this. A judgement: longer ones would be tuned in the same way.
const LONGEST_GUESS: i64 = 2048;

/// What was left to do in the first snapshot.
pub struct Launch {
    pub typical: Vec<i64>,
    pub iterations: u64,
    pub work: u64,
    pub bytes: u64,
}

pub fn first_launch(facts: &mut Facts, kernel: &Kernel, guard: &Guard) -> Lifting<Launch> {
    let ahead = facts.point(facts.snapshots.len());
    let machine = facts.live();
    let admitted = guard.admit(&machine).map_err(reason_for)?;
    let iterations = Some(admitted.iterations).filter(|left| *left > 0).ok_or(Stop::TooLate)?;
    let bound = guard.bind(&machine, &admitted, iterations).map_err(|refusal| match refusal {
        Refusal::Overlap => {
            let arrays = guard.footprints(&admitted, iterations).into_iter().flatten();
            Stop::Overlap(arrays.map(|footprint| footprint.start as i64..footprint.end as i64).collect())
        }
        _ => reason_for(refusal).into(),
    })?;
    outboard_poly::prove_in_bounds(kernel)
        .map_err(|why| LiftReason::LiftedKernelUnverified { detail: why.to_string() })?;
    let bytes = kernel.arrays.iter().map(|array| (array.cells(&bound.sizes) * array.ty.bytes()) as u64).sum();
    let steps: Vec<i64> = guard.sizes.iter().map(|size| size.eval(&ahead)).chain([-1]).collect();
    let typical = rewound(kernel, &bound.sizes, &steps);
    Ok(Launch { typical, iterations, work: guard.work(&admitted, iterations), bytes })
}

fn reason_for(refusal: Refusal) -> LiftReason {
    match refusal {
        Refusal::Changed | Refusal::UnevenRows => LiftReason::AssumptionsDoNotHold,
        Refusal::Overlap => LiftReason::ExaminedArraysOverlap,
        Refusal::Unreadable => LiftReason::ExaminedMemoryUnreadable,
        Refusal::Errno => LiftReason::ExaminedCallUsesErrno,
        Refusal::Nan => LiftReason::ExaminedFactorIsNan,
    }
}

/// The sizes earlier in a call, since a snapshot from its end would have the kernel tuned for a few iterations.
/// `steps` is how an iteration changes them. The outer loop is guessed to be as long as the longest dimension.
fn rewound(kernel: &Kernel, sizes: &[i64], steps: &[i64]) -> Vec<i64> {
    let longest = kernel.arrays.iter().flat_map(|array| &array.dims).map(|dim| dim.len(sizes)).max().unwrap_or(0);
    let distances =
        std::iter::successors(Some(longest.min(LONGEST_GUESS) - sizes[sizes.len() - 1]), |back| Some(back * 7 / 8));
    let earlier = |back: i64| sizes.iter().zip(steps).map(|(size, step)| size - back * step).collect::<Vec<i64>>();
    distances
        .take_while(|back| *back > 0)
        .map(earlier)
        .find(|sizes| kernel.requires.eval(sizes))
        .unwrap_or(sizes.to_vec())
}
