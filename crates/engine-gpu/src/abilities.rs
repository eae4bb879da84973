//! What a device says that it can do.

use crate::error::Error;
use outboard_ir::Type;

#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// With denormals, infinities and rounding to nearest.
    pub has_floats: bool,
    pub has_doubles: bool,
    pub divides_floats_exactly: bool,
    /// The most items in a work-group.
    pub group_items: usize,
    pub local_bytes: u64,
}

impl Abilities {
    /// Whether it can give correctly rounded quotients and square roots, if need be through doubles.
    pub fn divides(&self, ty: Type) -> bool {
        self.has_doubles || ty == Type::F32 && self.divides_floats_exactly
    }

    pub fn check_type(&self, ty: Type) -> Result<(), Error> {
        match ty {
            Type::F32 if !self.has_floats => Err(Error::FlushesDenormals),
            Type::F64 if !self.has_doubles => Err(Error::NoDoubles),
            _ => Ok(()),
        }
    }
}
