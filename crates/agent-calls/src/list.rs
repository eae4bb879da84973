//! A list that only grows. It needs no lock, which a signal or a fork could find held.

use std::sync::atomic::{AtomicPtr, Ordering::*};

struct Link<T> {
    value: T,
    older: *mut Link<T>,
}

pub struct List<T>(AtomicPtr<Link<T>>);

impl<T: Sync + 'static> List<T> {
    pub const fn new() -> List<T> {
        List(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// Only the holder of the connection's lock adds.
    pub fn push(&self, value: T) -> &'static T {
        let link = Box::leak(Box::new(Link { value, older: self.0.load(Acquire) }));
        self.0.store(link, Release);
        &link.value
    }

    /// The newest first.
    pub fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        // SAFETY: a pointer is null or to a link, and links are never changed or freed.
        unsafe { std::iter::successors(self.0.load(Acquire).as_ref(), |link: &&'static Link<T>| link.older.as_ref()) }
            .map(|link| &link.value)
    }
}
