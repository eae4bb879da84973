//! Hashes and copies files block by block. A file may be mostly holes, which are neither read nor filled.

use rustix::fs::{SeekFrom, seek};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use xxhash_rust::xxh3::Xxh3;

const BLOCK_BYTES: u64 = 64 << 10;

/// Gives each block that is not all zeros, with its offset, and then the file's length.
fn for_each_block(file: &File, mut take: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<u64> {
    let len = file.metadata()?.len();
    let (mut buffer, mut offset) = (vec![0; BLOCK_BYTES.min(len) as usize], 0);
    while offset < len {
        offset = match seek(file, SeekFrom::Data(offset)) {
            Ok(data) if data < len => offset.max(data - data % BLOCK_BYTES),
            Ok(_) | Err(rustix::io::Errno::NXIO) => break,
            Err(_) => offset,
        };
        let block = &mut buffer[..BLOCK_BYTES.min(len - offset) as usize];
        file.read_exact_at(block, offset)?;
        if block.iter().any(|byte| *byte != 0) {
            take(offset, block)?;
        }
        offset += BLOCK_BYTES;
    }
    Ok(len)
}

/// It does not depend on where the holes are.
pub fn hash(file: &File) -> io::Result<u128> {
    let mut hasher = Xxh3::new();
    let len = for_each_block(file, |offset, block| {
        hasher.update(&offset.to_le_bytes());
        hasher.update(block);
        Ok(())
    })?;
    hasher.update(&len.to_le_bytes());
    Ok(hasher.digest128())
}

/// `to` must be empty.
pub fn copy(from: &File, to: &File) -> io::Result<()> {
    // Some file systems can share the blocks.
    if rustix::fs::ioctl_ficlone(to, from).is_ok() {
        return Ok(());
    }
    to.set_len(for_each_block(from, |offset, block| to.write_all_at(block, offset))?)
}
