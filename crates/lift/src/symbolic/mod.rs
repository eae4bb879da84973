//! What a proof is made of: values, the states that hold them, the loops that they belong to, and the facts that are
//! assumed about the inputs. Nothing here knows an instruction.

pub mod facts;
pub mod flags;
pub mod loops;
pub mod predicate;
pub mod state;
pub mod value;
pub mod vars;
