//! What the user's catalogue files and flow mean for the modules of a process.

use crate::library::Library;
use outboard_catalog::Catalogue;
use outboard_control_flow::Nest;
use outboard_flow::Flow;
use outboard_planner::Placement;
use outboard_worker_api::{UserFiles, checksum};

pub struct Choices {
    catalogues: Vec<String>,
    pub flow: Option<Flow>,
}

impl Choices {
    pub fn new(UserFiles { catalogues, flow }: UserFiles) -> Choices {
        Choices { catalogues, flow }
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

    /// Where the flow puts this loop, or one that it is in or around.
    pub fn loop_placement(&self, library: &Library, nest: &Nest) -> Placement {
        let around = || library.nests_around(nest.header).unwrap_or_default();
        let concerns = |(module, offset): (&str, u64)| {
            module == library.short_name()
                && (nest.contains(offset) || around().iter().any(|outer| outer.header == offset))
        };
        let placed =
            self.flow_for(library).into_iter().flat_map(|flow| &flow.loops).filter(|own| own.run != Placement::Auto);
        let placements = placed.filter(|own| own.place().is_some_and(concerns)).map(|own| own.run);
        placements.max_by_key(|run| *run == Placement::Original).unwrap_or_default()
    }
}
