//! Which code a user's name for a module, function, line or region means.
//!
//! The worker asks about the loops that it meets, and the launcher about the names that met none.
//!
//! Invariant: whatever a summary prints for a region is a [`Name`] for that region.
#![forbid(unsafe_code)]

mod debug_info;
mod fortran;
mod mapped;
mod module_file;
mod name;

pub use debug_info::DebugInfo;
pub use mapped::mapped_modules;
pub use module_file::{Kind, ModuleFile};
pub use name::{Name, is_module_named};
