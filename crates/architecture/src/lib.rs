//! Tests that the workspace keeps to what `ARCHITECTURE.md` says of it. They read its source, and need no build of it.
#![cfg(test)]

mod circles;
mod guide;
mod imports;
mod layers;
mod reasons;
mod workspace;
