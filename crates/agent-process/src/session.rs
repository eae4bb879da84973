//! This process's view of the memory that the whole run shares.

use outboard_shared_memory::session::{Counters, Header, Session};
use std::ffi::CStr;
use std::sync::OnceLock;

pub const VARIABLE: &CStr = c"OUTBOARD_SESSION";

static SESSION: OnceLock<Session> = OnceLock::new();

pub fn join(address: &str) -> Option<()> {
    SESSION.set(Session::join(address)?).ok()
}

#[inline]
pub fn get() -> Option<&'static Session> {
    SESSION.get()
}

#[inline]
pub fn settings() -> Option<&'static Header> {
    get().map(Session::header)
}

/// The counters that the worker has set aside under this number.
pub fn counters(number: usize) -> Option<&'static Counters> {
    settings()?.counters.get(number)
}
