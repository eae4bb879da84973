//! The ways to run a loop from its site. To add one, implement [`Way`](outboard_chooser::Way) for it in a file of this
//! folder, and list it in [`Ways`].

mod checked;
mod compare;
mod cores;
mod look_ahead;
mod offloaded;
mod original;
mod visit;

pub use visit::Visit;

use crate::outcome::Outcome;

/// Each region has its own, so a way can keep here what it has learnt about that region.
#[derive(Default)]
pub struct Ways {
    original: original::Original,
    offloaded: offloaded::Offloaded,
    on_cores: cores::OnCores,
    pub checked: checked::Checked,
}

impl Ways {
    /// Whether a way other than the original may take a call. The site keeps its jump only while one may.
    pub fn may_gain(&self, has_kernel: bool) -> bool {
        // Both `offloaded` and `on_cores` run a kernel.
        has_kernel || self.checked.wants_visits()
    }

    pub fn run_best(&self, visit: &mut Visit) -> Outcome {
        // The original comes first, so that no engine is woken for a visit at which the original is timed.
        outboard_chooser::run_best([&self.original, &self.offloaded, &self.on_cores, &self.checked], visit)
            .unwrap_or(Outcome::miss(0))
    }
}
