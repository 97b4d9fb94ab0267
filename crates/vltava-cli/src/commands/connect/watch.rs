//! Follows a run to its end, and says what it did.

use std::time::Duration;

use serde_json::json;
use vltava::{DropReason, ErrorKind, Monitor, Running};
use vltava_host::Host;

use super::end::{Direction, Route, System};
use crate::failure::{Exit, Failure, Result};
use crate::output::{Output, count};
use crate::progress::Progress;
use crate::signals::Signals;

/// How often an application publishes its counts.
const LOOK_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Summary {
    id: String,
    written: u64,
    skipped: u64,
    dead_letters: u64,
    /// How many offsets of the topic are still to be written out.
    lag: u64,
}

/// A signal has it commit and close first.
pub(super) async fn until_stopped(running: Running, route: &Route, signals: &Signals) -> Result<Summary> {
    running.retire_at_close();
    let (monitor, host) = (Monitor::clone(&running), Host::system()?);
    let show_progress = async {
        let mut progress = Progress::new("copying", 0);
        loop {
            if progress.is_wanted() {
                progress.say(Summary::of(&monitor, route).await.so_far());
            }
            host.sleep(LOOK_INTERVAL).await;
        }
    };
    let interruption = tokio::select! {
        biased;
        outcome = signals.interrupt(async { Ok(running.ended().await) }) => outcome,
        never = show_progress => never,
    };
    running.close().map_err(|error| explain(error, route))?;
    interruption.map_err(|failure| failure.and("the same command goes on from there"))?;
    Ok(Summary::of(&monitor, route).await)
}

fn explain(error: vltava::Error, route: &Route) -> Failure {
    match (error.kind(), &route.system) {
        (ErrorKind::BadRecord, _) => {
            Failure::from(error).and("--skip-bad-records or --dead-letters TOPIC goes on past it")
        }
        (ErrorKind::Fenced, _) => {
            Exit::Refused.because("another run has taken over from this one; if both are wanted, give each a --name")
        }
        // The connector itself has given up.
        (ErrorKind::Processor, System::Files(_)) if route.direction == Direction::In => Exit::BadData.because(error),
        (ErrorKind::Processor, System::S3(_) | System::Postgres(_) | System::Http(_)) => Exit::Refused.because(error),
        _ => error.into(),
    }
}

impl Summary {
    async fn of(monitor: &Monitor, route: &Route) -> Self {
        let metrics = monitor.metrics().await;
        let sum = |name| metrics.sum(name, &[("topic", &route.topic)]).unwrap_or_default() as u64;
        let [skipped, dead_letters] = [DropReason::Skipped, DropReason::DeadLettered].map(|why| monitor.dropped(why));
        let written = match route.direction {
            Direction::In => sum("vltava_records_produced_total"),
            Direction::Out => sum("vltava_records_consumed_total").saturating_sub(skipped + dead_letters),
        };
        Self { id: monitor.application_id().into(), written, skipped, dead_letters, lag: sum("vltava_lag_records") }
    }

    fn so_far(&self) -> String {
        let lag = if self.lag > 0 { format!(", with a lag of {}", self.lag) } else { String::new() };
        format!("{}{lag}{}", count(self.written, "record"), self.losses())
    }

    fn losses(&self) -> String {
        let losses = [("skipped", self.skipped, "bad record"), ("made", self.dead_letters, "dead letter")];
        let losses = losses.into_iter().filter(|(_, number, _)| *number > 0);
        losses.map(|(verb, number, noun)| format!("; {verb} {}", count(number, noun))).collect()
    }

    pub(super) fn report(&self, route: &Route, out: &mut Output) -> Result {
        let ([from, to], Self { id, written, skipped, dead_letters, .. }) = (route.ends(), self);
        let text = match written + skipped + dead_letters {
            0 => format!("copied 0 records from {from} to {to}; nothing is new to application `{id}`"),
            _ => format!("copied {} from {from} to {to}{}", count(*written, "record"), self.losses()),
        };
        let json = json!({
            "application": id, "from": from, "to": to,
            "records": written, "skipped": skipped, "dead_letters": dead_letters,
        });
        out.report(json, [text])
    }
}
