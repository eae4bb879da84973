//! Tries one of this machine's engines, as a run would reach it.

use crate::check::Check;
use crate::connector::Connector;
use crate::drivers;
use outboard_planner::Engine;

pub fn probe(engine: Engine) -> Check {
    drivers::check(engine.description().driver, || {
        let connector = Connector::local(None)?;
        let about = connector.connect(engine, None).map(|connection| connection.about().clone());
        connector.disconnect();
        Ok(about?)
    })
}
