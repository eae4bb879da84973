//! Finds the catalogue's functions in a process, and the words through which its modules call them.

use super::symbols::{self, Symbols, Use};
use crate::library::Library;
use crate::maps::{Mapped, Maps};
use outboard_catalog::Catalogue;
use outboard_contract::Role;
use outboard_contract::hook::{Hook, OpenCv, Order};
use std::collections::HashSet;

/// Their threads run a program's code only inside one of its calls, if at all.
const POOLS: [&str; 8] = ["libtbb", "libopencv_", "libav", "libsw", "libopenblas", "libx26", "libxvid", "libvpx"];
const KNOWN_FFMPEG: &str = "libavformat.so.59.";

struct Module<'a> {
    library: &'a Library,
    base: u64,
    symbols: Symbols,
}

/// `done` has the slots that have been ordered before. With `early`, slots are patched before their first call.
pub fn find(catalogue: &Catalogue, maps: &Maps, early: bool, done: &mut HashSet<u64>) -> Vec<Order> {
    let libraries = || maps.iter().filter_map(|mapped| Some((mapped, mapped.library.as_deref()?)));
    let is_listed = |name: &str| catalogue.entries.iter().any(|entry| entry.is_in(name));
    if !libraries().any(|(_, library)| is_listed(&library.name)) {
        return Vec::new();
    }
    let wanted: Vec<&str> =
        catalogue.entries.iter().map(|entry| entry.symbol.as_str()).chain(OpenCv::SYMBOLS).collect();
    // Patching early must know that no other module defines a function. Later the loader's own choice shows it.
    let is_read = |library: &Library| {
        !library.is_system() && (early || is_listed(&library.name) || symbols::needs(&library.path, is_listed))
    };
    let module = |(mapped, library): (&Mapped, _)| {
        let library: &Library = library;
        Some(Module {
            library,
            base: symbols::base(&library.path, mapped.range.start, mapped.file_offset)?,
            symbols: symbols::read(&library.path, &wanted),
        })
    };
    let modules: Vec<Module> = libraries().filter(|(_, library)| is_read(library)).filter_map(module).collect();
    let mut orders: Vec<Order> = opencv(&modules, maps).map(Order::UseOpenCv).into_iter().collect();
    let has_opencv = !orders.is_empty();
    for (function, entry) in
        catalogue.entries.iter().enumerate().filter(|(_, entry)| has_opencv || !entry.takes_images())
    {
        let definers = || {
            modules.iter().filter_map(|module| {
                Some((module, module.base.wrapping_add(*module.symbols.definitions.get(&entry.symbol)?)))
            })
        };
        for (_, original) in definers().filter(|(module, _)| entry.is_in(&module.library.name)) {
            // A library's calls of itself are part of a call that is hooked already. Video is read through virtual calls.
            let is_video = matches!(entry.role, Role::ReadsVideo | Role::WritesVideo);
            let callers = modules.iter().filter(|module| {
                is_video || !is_listed(&module.library.name) && !module.library.name.starts_with("libopencv_")
            });
            let slots = callers.flat_map(|module| {
                let own = module
                    .symbols
                    .slots
                    .iter()
                    .filter(|slot| slot.symbol == entry.symbol && (is_video || slot.kind == Use::Call));
                own.map(|slot| module.base.wrapping_add(slot.offset))
            });
            let slots: Vec<_> = slots
                .filter(|slot| done.insert(slot ^ original.rotate_left(32)))
                .map(|slot| (slot, early && definers().count() == 1))
                .collect();
            let parameters = entry.parameters.iter().map(|parameter| parameter.kind).collect();
            orders.extend((!slots.is_empty()).then_some(Order::Hook(Hook {
                function,
                parameters,
                role: entry.role,
                original,
                slots,
            })));
        }
    }
    orders
}

fn opencv(modules: &[Module], maps: &Maps) -> Option<OpenCv> {
    let core = modules.iter().find(|module| module.library.name.starts_with(OpenCv::LIBRARY))?;
    let [create, copy_to, destroy, has_hardware, uses_ipp] =
        OpenCv::SYMBOLS.map(|name| Some(core.base.wrapping_add(*core.symbols.definitions.get(name)?)));
    let named = |test: &dyn Fn(&Library) -> bool| {
        maps.iter()
            .filter(|mapped| mapped.library.as_deref().is_some_and(test))
            .map(|mapped| (mapped.range.start, mapped.range.end))
            .collect::<Vec<_>>()
    };
    Some(OpenCv {
        create: create?,
        copy_to: copy_to?,
        destroy: destroy?,
        has_hardware: has_hardware?,
        uses_ipp: uses_ipp?,
        pools: named(&|library| library.is_agent() || POOLS.iter().any(|stem| library.name.starts_with(stem))),
        knows_ffmpeg: !named(&|library| library.name.starts_with(KNOWN_FFMPEG)).is_empty(),
    })
}
