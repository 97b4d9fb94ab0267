//! Logs that give the simulated time, and the simulated thread that wrote each line.

use std::fmt;
use std::sync::Arc;

use tracing::Level;
use tracing::subscriber::{DefaultGuard, NoSubscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;

use crate::world::World;

struct Stamp(Arc<World>);

impl FormatTime for Stamp {
    fn format_time(&self, line: &mut Writer<'_>) -> fmt::Result {
        write!(line, "{:10.6} {:<12}", self.0.now().as_secs_f64(), self.0.running().as_deref().unwrap_or("-"))
    }
}

/// Sends this thread's logs to standard output until the result is dropped.
pub(crate) fn show(world: &Arc<World>, level: Level) -> DefaultGuard {
    let format = tracing_subscriber::fmt().with_timer(Stamp(world.clone())).with_target(false);
    tracing::subscriber::set_default(format.with_max_level(level).finish())
}

/// For dropping the handles of processes that were killed, which would report their threads missing.
pub(crate) fn without(action: impl FnOnce()) {
    tracing::subscriber::with_default(NoSubscriber::new(), action);
}
