//! What the user's catalogue files, flow and `--exclude` mean for the modules of a process.

use crate::exclusions::Exclusions;
use crate::library::Library;
use outboard_catalog::Catalogue;
use outboard_control_flow::Nest;
use outboard_flow::{Flow, Location};
use outboard_planner::Placement;
use outboard_worker_api::{UserFiles, checksum};
use std::ops::Range;

pub struct Choices {
    catalogues: Vec<String>,
    pub flow: Option<Flow>,
    pub exclusions: Exclusions,
}

impl Choices {
    pub fn new(UserFiles { catalogues, flow }: UserFiles, exclude: Vec<String>) -> Choices {
        Choices { catalogues, flow, exclusions: Exclusions::new(&exclude) }
    }

    pub fn catalogue(&self) -> Catalogue {
        let mut catalogue = Catalogue::built_in();
        self.catalogues.iter().for_each(|text| drop(catalogue.add(text)));
        catalogue
    }

    /// The flow, if it was made for this very module.
    pub fn flow_for(&self, library: &Library) -> Option<&Flow> {
        self.flow.as_ref().filter(|flow| {
            flow.checksums.get(library.short_name()).is_some_and(|known| *known == checksum(library.contents()))
        })
    }

    pub fn keeps_any_loop(&self) -> bool {
        self.flow.iter().flat_map(|flow| &flow.loops).any(|own| own.run == Placement::Original)
    }

    /// Whether a loop that the flow keeps as it is begins between these offsets.
    pub fn keeps_loop_in(&self, library: &Library, offsets: &Range<u64>) -> bool {
        let kept = self.flow.iter().flat_map(|flow| &flow.loops).filter(|own| own.run == Placement::Original);
        let is_there = |at: Location| at.module == library.short_name() && offsets.contains(&at.offset);
        kept.filter_map(|own| own.location()).any(is_there) && self.flow_for(library).is_some()
    }

    /// Where the flow puts this loop, or one that it is in or around.
    pub fn loop_placement(&self, library: &Library, nest: &Nest) -> Placement {
        let concerns =
            |Location { module, offset }: Location| module == library.short_name() && is_related(library, nest, offset);
        let placed =
            self.flow_for(library).into_iter().flat_map(|flow| &flow.loops).filter(|own| own.run != Placement::Auto);
        let placements = placed.filter(|own| own.location().is_some_and(concerns)).map(|own| own.run);
        placements.max_by_key(|run| *run == Placement::Original).unwrap_or_default()
    }
}

/// Whether the offset lies in the nest, or is the header of a loop around it.
fn is_related(library: &Library, nest: &Nest, offset: u64) -> bool {
    let around = || library.nests_around(nest.header).unwrap_or_default();
    nest.contains(offset) || around().iter().any(|outer| outer.header == offset)
}
