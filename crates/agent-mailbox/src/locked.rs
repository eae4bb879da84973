//! State of the layers above that the connection's lock protects.

use crate::Connection;
use std::cell::UnsafeCell;

/// A static that is borrowed along with the [`Connection`]. It needs no lock of its own, which a fork could leave held.
pub struct Locked<T>(UnsafeCell<T>);

// SAFETY: a process has one connection, behind a mutex, and every borrow of the value is tied to a borrow of that.
unsafe impl<T: Send + Sync> Sync for Locked<T> {}

impl<T> Locked<T> {
    pub const fn new(value: T) -> Locked<T> {
        Locked(UnsafeCell::new(value))
    }

    pub fn get<'a>(&'a self, _: &'a Connection) -> &'a T {
        // SAFETY: `get_mut` cannot be called while the connection is borrowed.
        unsafe { &*self.0.get() }
    }

    pub fn get_mut<'a>(&'a self, _: &'a mut Connection) -> &'a mut T {
        // SAFETY: the only connection is borrowed exclusively for as long as the value is.
        unsafe { &mut *self.0.get() }
    }
}
