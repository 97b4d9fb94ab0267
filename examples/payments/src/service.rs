//! Puts the topology, its settings and its HTTP routes together.

use vltava::{Topology, prelude::*};
use vltava_http::Http;

use crate::risk::Risk;
use crate::topics::Topics;
use crate::topology::{define, spending, takings};

/// The settings that the service relies on, wherever it runs.
pub fn config(topics: &Topics) -> Config {
    Config::new("payments")
        .set("processing.guarantee", "exactly_once_v2")
        .set("deserialization.exception.handler", "dead_letter")
        .set("processing.exception.handler", "dead_letter")
        .set("errors.dead.letter.queue.topic.name", topics.dead_letters.name())
}

/// One instance, ready to run. It serves its totals at `application.server`, if that is set.
pub fn instance(config: Config, topics: &Topics, risk: impl Risk) -> vltava::Result<App> {
    let mut app = App::new(Topology::of(|builder| define(builder, topics, risk))?, config)?;
    Http::new().expose(&app.query(spending())?).expose(&app.query(takings())?).serve(&mut app)?;
    Ok(app)
}
