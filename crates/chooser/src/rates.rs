//! How long one way of running a region takes for its work, in calls of each size.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// The median of so many recent measurements counts. A judgement: two may have met page faults or another process.
const KEPT: usize = 5;
/// Three measurements outvote one that went wrong.
const ENOUGH: u64 = 3;
/// As powers of two: the work of the smallest calls that have a class, and of those in which a visit and the waking
/// of threads stop mattering. From there on a class is twice as wide.
const SMALLEST: u32 = 9;
const LARGE: u32 = 23;

/// Calls whose work is so alike that the same way is best for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeClass(usize);

impl SizeClass {
    pub const COUNT: usize = (LARGE - SMALLEST) as usize + 3;

    #[inline]
    pub fn of(work: u64) -> SizeClass {
        let power = (work | 1 << SMALLEST).ilog2();
        let number = power.min(LARGE) - SMALLEST + power.saturating_sub(LARGE) / 2;
        SizeClass::numbered(number as usize)
    }

    pub fn numbered(number: usize) -> SizeClass {
        SizeClass(number.min(SizeClass::COUNT - 1))
    }

    pub fn all() -> impl Iterator<Item = SizeClass> {
        (0..SizeClass::COUNT).map(SizeClass)
    }

    pub fn number(self) -> usize {
        self.0
    }
}

/// Nanoseconds for 65,536 operations. It is never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rate(pub u64);

impl Rate {
    pub fn new(nanos: u64, work: u64) -> Rate {
        Rate((nanos.saturating_mul(1 << 16) / work.max(1)).max(1))
    }

    pub fn nanos_for(self, work: u64) -> u64 {
        ((u128::from(self.0) * u128::from(work)) >> 16).min(1 << 60) as u64
    }
}

#[derive(Default)]
struct Series {
    recent: [AtomicU64; KEPT],
    count: AtomicU64,
    /// Zero while there is none.
    median: AtomicU64,
    least: AtomicU64,
    is_firm: AtomicBool,
}

#[derive(Default)]
pub struct Rates([Series; SizeClass::COUNT]);

impl Rates {
    pub fn add(&self, class: SizeClass, nanos: u64, work: u64) {
        let rate = Rate::new(nanos, work);
        let series = &self.0[class.0];
        let before = series.count.fetch_add(1, Relaxed) as usize;
        series.recent[before % KEPT].store(rate.0, Relaxed);
        let mut recent = series.recent.each_ref().map(|rate| rate.load(Relaxed));
        series.least.store(recent[..KEPT.min(before + 1)].iter().copied().min().unwrap_or(rate.0), Relaxed);
        let votes = if series.is_firm.load(Relaxed) { KEPT } else { KEPT.min(before + 1) };
        recent[..votes].sort_unstable();
        series.median.store(recent[(votes - 1) / 2], Relaxed);
    }

    /// For a rate from elsewhere, which does not count as a measurement. If it `is_firm`, it takes three of those to
    /// overturn it, and otherwise one.
    pub fn assume(&self, class: SizeClass, rate: Rate, is_firm: bool) {
        let series = &self.0[class.0];
        if series.median.compare_exchange(0, rate.0, Relaxed, Relaxed).is_ok() {
            series.recent.iter().for_each(|slot| slot.store(rate.0, Relaxed));
            series.is_firm.store(is_firm, Relaxed);
        }
    }

    pub(crate) fn is_firm(&self, class: SizeClass) -> bool {
        self.0[class.0].is_firm.load(Relaxed)
    }

    pub fn count(&self, class: SizeClass) -> u64 {
        self.0[class.0].count.load(Relaxed)
    }

    pub fn has_enough(&self, class: SizeClass) -> bool {
        self.count(class) >= ENOUGH
    }

    pub fn median(&self, class: SizeClass) -> Option<Rate> {
        Some(Rate(self.0[class.0].median.load(Relaxed))).filter(|rate| rate.0 > 0)
    }

    pub(crate) fn least(&self, class: SizeClass) -> Option<Rate> {
        (self.count(class) > 0).then(|| Rate(self.0[class.0].least.load(Relaxed)))
    }

    /// The median of this class, or else of the nearest that has one.
    pub fn nearest(&self, class: SizeClass) -> Option<Rate> {
        let at = |distance: usize| [class.0 + distance, class.0.wrapping_sub(distance)];
        let mut numbers = (0..SizeClass::COUNT).flat_map(at).filter(|number| *number < SizeClass::COUNT);
        numbers.find_map(|number| self.median(SizeClass(number)))
    }

    pub(crate) fn forget(&self, class: SizeClass) {
        let Series { count, median, .. } = &self.0[class.0];
        [count, median].into_iter().for_each(|field| field.store(0, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_double_and_then_quadruple() {
        let numbers = [0, 1023, 1024, 1 << 22, 1 << 23, 1 << 24, 1 << 25, 1 << 27, u64::MAX];
        assert_eq!(numbers.map(|work| SizeClass::of(work).number()), [0, 0, 1, 13, 14, 14, 15, 16, 16]);
    }

    #[test]
    fn two_outliers_change_nothing_and_a_lasting_change_does() {
        let (rates, class) = (Rates::default(), SizeClass::of(1 << 16));
        let after = |nanos| {
            rates.add(class, nanos, 1 << 16);
            rates.median(class).unwrap().0
        };
        assert_eq!([9000, 100, 110, 105, 8000, 7000, 7000].map(after), [9000, 100, 110, 105, 110, 110, 7000]);
    }

    #[test]
    fn a_class_without_measurements_borrows_from_the_nearest() {
        let rates = Rates::default();
        assert_eq!(rates.nearest(SizeClass(5)), None);
        [(2, 20), (12, 120)].into_iter().for_each(|(class, rate)| rates.assume(SizeClass(class), Rate(rate), false));
        assert_eq!([0, 6, 8, 16].map(|class| rates.nearest(SizeClass(class)).unwrap().0), [20, 20, 120, 120]);
        assert_eq!(rates.median(SizeClass(6)), None);
    }
}
