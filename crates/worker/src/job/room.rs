//! Whether there is memory for the copies on which a new kernel is compared with the original.

use outboard_ir::{Kernel, Storage};
use outboard_reason::WorkerReason;
use procfs::{Current, Meminfo};
use std::path::Path;

/// Copies of this size are made without asking.
const SMALL_BYTES: u64 = 32 << 20;
/// A program with threads needs two copies, and the machine should not be left with nothing.
const SHARE_OF_SPARE: u64 = 4;

/// The shortest launch is one iteration, which may write whole arrays. A loop further in writes less.
pub fn least_written_bytes(kernel: &Kernel, typical: &[i64], is_counted: impl Fn(&Storage) -> bool) -> u64 {
    let one_iteration = [&typical[..typical.len() - 1], &[1]].concat();
    let written = kernel.arrays.iter().filter(|array| array.writable && is_counted(&array.storage));
    written.map(|array| (array.cells(&one_iteration) * array.ty.bytes()) as u64).sum()
}

pub fn check_room_to_compare(kernel: &Kernel, typical: &[i64]) -> Result<(), WorkerReason> {
    let bytes = least_written_bytes(kernel, typical, |storage| *storage != Storage::Temp);
    if bytes > SMALL_BYTES && spare_bytes().is_some_and(|spare| bytes > spare / SHARE_OF_SPARE) {
        return Err(WorkerReason::NoMemoryToCompare { mebibytes: bytes >> 20 });
    }
    Ok(())
}

/// Of the machine, and of each control group that this process is in.
fn spare_bytes() -> Option<u64> {
    let groups = procfs::process::Process::myself().and_then(|own| own.cgroups()).map_or(Vec::new(), |groups| groups.0);
    let in_groups = groups.iter().flat_map(|group| {
        let (root, [limit, used]) = match &group.controllers[..] {
            [] => ("/sys/fs/cgroup", ["memory.max", "memory.current"]),
            _ => ("/sys/fs/cgroup/memory", ["memory.limit_in_bytes", "memory.usage_in_bytes"]),
        };
        Path::new(group.pathname.trim_start_matches('/')).ancestors().filter_map(move |folder| {
            let read =
                |name| std::fs::read_to_string(Path::new(root).join(folder).join(name)).ok()?.trim().parse().ok();
            Some(u64::saturating_sub(read(limit)?, read(used)?))
        })
    });
    in_groups.chain(Meminfo::current().ok().and_then(|machine| machine.mem_available)).min()
}
