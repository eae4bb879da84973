//! What `/proc` says of memory that may not be private.

use crate::thread::census;
use std::ops::Range;

struct Mapped {
    addresses: Range<u64>,
    is_writable: bool,
    is_shared: bool,
    is_code: bool,
    /// The device and the inode. Shared memory has them too, and anonymous private memory has none.
    file: Option<(String, u64)>,
    file_offset: u64,
}

pub struct Mappings(Vec<Mapped>);

impl Mapped {
    fn parse(line: &str) -> Option<Mapped> {
        let hex = |text: &str| u64::from_str_radix(text, 16).ok();
        let mut fields = line.split_ascii_whitespace();
        let ((start, end), rights) = (fields.next()?.split_once('-')?, fields.next()?);
        let (file_offset, device, inode) = (hex(fields.next()?)?, fields.next()?, fields.next()?.parse().ok()?);
        Some(Mapped {
            addresses: hex(start)?..hex(end)?,
            is_writable: rights.contains('w'),
            is_code: rights == "r-xp",
            is_shared: rights.ends_with('s'),
            file: (device != "00:00").then(|| (device.into(), inode)),
            file_offset,
        })
    }

    fn in_file(&self, address: u64) -> i128 {
        i128::from(address) - i128::from(self.addresses.start) + i128::from(self.file_offset)
    }

    /// The addresses at which it shows these bytes of its file.
    fn showing(&self, bytes: &Range<i128>) -> Range<u64> {
        let own = self.in_file(self.addresses.start)..self.in_file(self.addresses.end);
        let address = |offset: i128| self.addresses.start + (offset.clamp(own.start, own.end) - own.start) as u64;
        address(bytes.start)..address(bytes.end)
    }
}

impl Mappings {
    pub fn read() -> Option<Mappings> {
        // That of the process is empty once its first thread has ended.
        let text = census::with_own_descriptors(|| std::fs::read("/proc/thread-self/maps")).ok()?;
        String::from_utf8_lossy(&text).lines().map(Mapped::parse).collect::<Option<_>>().map(Mappings)
    }

    fn holding(&self, bytes: &Range<u64>) -> impl Iterator<Item = &Mapped> {
        self.0.iter().filter(|own| own.addresses.start < bytes.end && bytes.start < own.addresses.end)
    }

    pub fn is_shared(&self, bytes: &Range<u64>) -> bool {
        self.holding(bytes).any(|own| own.is_shared)
    }

    pub fn is_writable(&self, bytes: &Range<u64>) -> bool {
        self.holding(bytes).all(|own| own.is_writable)
    }

    /// An overlay gives a file another device here than `stat` does, so the inode alone decides.
    pub fn has_inode(&self, inode: u64) -> bool {
        self.0.iter().any(|mapped| mapped.file.as_ref().is_some_and(|(_, own)| *own == inode))
    }

    /// The device and inode of the module whose code is at this address.
    pub fn module_at(&self, address: u64) -> Option<&(String, u64)> {
        let mapped = self.0.get(self.0.partition_point(|own| own.addresses.end <= address))?;
        mapped.file.as_ref().filter(|_| mapped.addresses.contains(&address) && mapped.is_code)
    }

    pub fn code_around(&self, address: u64) -> Option<Range<u64>> {
        self.holding(&(address..address + 1)).find(|own| own.is_code).map(|own| own.addresses.clone())
    }

    /// The other addresses at which a store to these bytes may show. A private mapping of the same file counts.
    pub fn mirrors(&self, bytes: &Range<u64>) -> Vec<Range<u64>> {
        let mut mirrors = Vec::new();
        for written in self.holding(bytes).filter(|own| own.is_shared && own.file.is_some()) {
            let (start, end) = (bytes.start.max(written.addresses.start), bytes.end.min(written.addresses.end));
            let in_file = written.in_file(start)..written.in_file(end);
            let others =
                self.0.iter().filter(|other| other.file == written.file && other.addresses != written.addresses);
            mirrors.extend(others.map(|other| other.showing(&in_file)).filter(|mirror| !mirror.is_empty()));
        }
        mirrors
    }
}
