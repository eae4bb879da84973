//! Finds that a process faults in the same memory again and again.

use outboard_agent_process::system;
use outboard_os::PAGE;

/// A judgement: so many faults take some milliseconds, and patching a tenth of one.
const MANY: i64 = 4096;

pub struct Refaults {
    /// What faults less the peak's pages came to when that was least. Both may be inherited.
    least: i64,
}

impl Refaults {
    pub const NONE: Refaults = Refaults { least: i64::MAX };

    pub fn are_many(&mut self) -> bool {
        // SAFETY: zeros are a valid value, and the kernel writes only to it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            system::call(libc::SYS_getrusage, [libc::RUSAGE_SELF as usize, &raw mut usage as usize]);
            usage
        };
        self.note(usage.ru_minflt, usage.ru_maxrss * 1024 / PAGE as i64)
    }

    fn note(&mut self, faults: i64, peak_pages: i64) -> bool {
        self.least = self.least.min(faults - peak_pages);
        faults - peak_pages - self.least >= MANY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts<const N: usize>(counts: [(i64, i64); N]) -> [bool; N] {
        let mut refaults = Refaults::NONE;
        counts.map(|(faults, peak)| refaults.note(faults, peak))
    }

    #[test]
    fn only_faults_that_do_not_raise_the_peak_count() {
        assert_eq!(verdicts([(900, 500), (50_900, 50_500), (55_000, 50_500)]), [false, false, true]);
    }

    #[test]
    fn huge_pages_do_not_hide_later_faults() {
        assert_eq!(verdicts([(900, 500), (1000, 90_000), (5100, 90_000)]), [false, false, true]);
    }
}
