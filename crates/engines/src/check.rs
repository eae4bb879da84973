//! What `outboard doctor` finds when it tries something.

use outboard_user_io::AnyError;

/// Each comes with a line for the user.
pub enum Found {
    Usable(String),
    /// It works, but only stands in for hardware.
    Simulated(String),
}

/// The error's message ends with the fix.
pub type Check = Result<Found, AnyError>;
