//! What has been seen of an instruction. It only chooses how the instruction is checked.

use std::ops::Range;

/// More hulls than this are joined.
const MAX_HULLS: usize = 4;

/// How exactly the addresses of a load from shared memory are kept. Each costs more than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    /// The lowest and the highest.
    #[default]
    Hull,
    /// Those, and a stride that all share, as for one field of an array of structures.
    Stride,
    /// Each byte, as for memory that the loop writes.
    Exact,
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// How often it has run.
    pub count: u64,
    /// Whether it has touched the frames of the loop's callees, blocks that the iteration allocated, and other memory.
    pub on_stack: bool,
    pub in_arena: bool,
    pub in_shared: bool,
    pub precision: Precision,
    /// Whether it has loaded what the loop had stored.
    pub finds_written: bool,
    /// Whether it has touched bytes that its own iteration had not written.
    pub finds_unwritten: bool,
    /// Whether each iteration has found it at higher addresses than the one before, and whether two have shown that.
    pub is_rising: bool,
    pub has_risen: bool,
    /// Set once a check outside its loop, or a hull with slack, has failed.
    pub needs_own_check: bool,
    pub needs_tight_hull: bool,
    /// Set once a lean check has failed, an owned window has, or a hull for accesses that are put off.
    pub needs_full_check: bool,
    pub cannot_own: bool,
    pub is_of_fields: bool,
    /// Set once it has touched a kind of memory that its check did not allow, and once its cell has turned out to be none.
    pub is_misplaced: bool,
    pub has_escaped: bool,
    /// How often it has gone back to an array that it had left, and whether that has been seen to cost a launch much.
    pub switches: u64,
    pub is_restless: bool,
    /// Where its operand would be with an index of zero, and whether that has been seen to change.
    pub table: Option<u64>,
    pub has_moving_table: bool,
    /// In how many iterations it has read what an earlier one had changed.
    pub carried_reads: u64,
    /// Set once putting it off until the commit has failed.
    pub cannot_wait: bool,
    /// Set for a store that must keep its place among accesses that are put off.
    pub must_wait: bool,
    /// Whether it is the site of a proved kernel, and whether stopping for that has been of no use.
    pub has_kernel: bool,
    pub has_idle_kernel: bool,
    /// Its addresses in the latest observation in which it ran.
    pub hulls: Vec<Range<u64>>,
}

pub fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Addresses, as ranges that are in order and apart.
#[derive(Default)]
pub struct Coverage(Vec<Range<u64>>);

impl Coverage {
    pub fn of<'a>(profiles: impl Iterator<Item = &'a Profile>) -> Coverage {
        let mut hulls: Vec<Range<u64>> = profiles.flat_map(|profile| &profile.hulls).cloned().collect();
        hulls.sort_unstable_by_key(|hull| hull.start);
        hulls.dedup_by(|next, last| (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some());
        Coverage(hulls)
    }

    pub fn within(&self, bytes: &Range<u64>) -> impl Iterator<Item = &Range<u64>> {
        let end = bytes.end;
        self.0[self.0.partition_point(|own| own.end <= bytes.start)..].iter().take_while(move |own| own.start < end)
    }

    pub fn touches(&self, bytes: &Range<u64>) -> bool {
        self.within(bytes).next().is_some()
    }
}

impl Profile {
    /// From its least address to its greatest.
    pub fn span(&self) -> Option<Range<u64>> {
        Some(self.hulls.iter().map(|hull| hull.start).min()?..self.hulls.iter().map(|hull| hull.end).max()?)
    }

    pub fn add_hull(&mut self, hull: Range<u64>) {
        let gap = |a: &Range<u64>, b: &Range<u64>| a.start.max(b.start).saturating_sub(a.end.min(b.end));
        let is_full = self.hulls.len() == MAX_HULLS;
        match self
            .hulls
            .iter_mut()
            .min_by_key(|known| gap(known, &hull))
            .filter(|known| is_full || gap(known, &hull) == 0)
        {
            Some(known) => *known = known.start.min(hull.start)..known.end.max(hull.end),
            None => self.hulls.push(hull),
        }
    }

    /// If it indexes one array from near its start, the bytes up to its greatest address.
    pub fn table_bytes(&self) -> Option<u64> {
        let Range { start, end } = self.span()?;
        let skipped = start.checked_sub(self.table.filter(|_| !self.has_moving_table && !self.has_risen)?)?;
        (skipped <= end - start).then_some(skipped + end - start)
    }

    pub fn touches(&self, bytes: &Range<u64>) -> bool {
        self.hulls.iter().any(|hull| overlap(hull, bytes))
    }

    pub fn meets(&self, other: &Profile) -> bool {
        other.hulls.iter().any(|hull| self.touches(hull))
    }
}
