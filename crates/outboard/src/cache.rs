//! `outboard cache list` and `outboard cache clear`.

use outboard_cache::{Contents, Error};
use outboard_user_io::print;

pub fn list() -> Result<(), Error> {
    let Contents { folder, kernels, bytes } = outboard_cache::contents()?;
    for kernel in &kernels {
        print(&format!("{:>5} KiB  {}\n", kernel.bytes.div_ceil(1024), kernel.name.escape_debug()));
    }
    print(&format!("{} kernels; {} KiB in all, in {}\n", kernels.len(), bytes.div_ceil(1024), folder.display()));
    Ok(())
}

pub fn clear() -> Result<(), Error> {
    let (folder, removed) = outboard_cache::clear()?;
    print(&format!("removed {removed} files from {}\n", folder.display()));
    Ok(())
}
