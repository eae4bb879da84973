//! Lets engines, which know nothing of the cache, keep what they compile in it.

use outboard_cache::Cache;
use outboard_contract::Binary;
use outboard_ir::Array;

pub struct KernelStore(pub Cache);

impl outboard_engine_cpu::Store for KernelStore {
    fn load(&self, recipe: &str) -> Option<(Vec<Array>, Binary)> {
        self.0.get(recipe)
    }

    fn save(&mut self, recipe: &str, arrays: &[Array], binary: &Binary) {
        self.0.set(recipe, Some("a client's kernel"), &(arrays.to_vec(), binary.clone()));
    }
}

/// For what the tools for hardware make.
pub struct ToolStore(Cache);

impl ToolStore {
    pub fn open_if(is_wanted: bool) -> Option<ToolStore> {
        Cache::open_if(is_wanted).map(ToolStore)
    }
}

impl outboard_engine_fpga::tools::Store for ToolStore {
    fn load(&self, recipe: &str) -> Option<Vec<u8>> {
        self.0.get(recipe)
    }

    fn save(&mut self, recipe: &str, made: &[u8]) {
        self.0.set(recipe, None, &made.to_vec());
    }
}
