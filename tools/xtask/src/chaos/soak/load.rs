//! The events on their way in at a steady pace, and the results on their way to the ledger.

use std::ffi::OsStr;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::events::{Event, Events};
use super::ledger::Ledger;
use crate::chaos::Run;
use crate::chaos::relay::{Relay, Topics};

const EVENT_INTERVAL: Duration = Duration::from_millis(1);
/// Events go in bursts, since the broker's work is by the request.
const BURST_INTERVAL: Duration = Duration::from_millis(250);
/// The input waits while this many results are owed, which bounds the ledger.
const BACKLOG: usize = 60_000;
const TOPICS: Topics = Topics { input: "events", followed: &["results"], changelogs: &[] };

pub(super) struct Load {
    relay: Relay,
    events: Events,
    next_event: Instant,
    pub(super) ledger: Ledger,
}

impl Load {
    /// Creates the topics, and sends the tables' first rows.
    pub(super) fn start(run: &Run, bootstrap: &str, class_path: &OsStr, seed: u64) -> Result<Self> {
        let mut load = Self {
            relay: Relay::start(run, bootstrap, class_path, &TOPICS)?,
            events: Events::new(seed, SystemTime::UNIX_EPOCH.elapsed()?.as_secs() * 1000),
            next_event: Instant::now(),
            ledger: Ledger::default(),
        };
        load.events.opening().into_iter().try_for_each(|event| load.send(event))?;
        Ok(load)
    }

    /// Counts the pace from now on.
    pub(super) fn begin(&mut self) {
        self.next_event = Instant::now();
    }

    /// Sends the events that are due.
    pub(super) fn feed(&mut self) -> Result<()> {
        let now = Instant::now();
        if now < self.next_event + BURST_INTERVAL {
            return Ok(());
        }
        while self.next_event < now {
            self.next_event += EVENT_INTERVAL;
            if self.ledger.owed() < BACKLOG {
                let event = self.events.draw();
                self.send(event)?;
            }
        }
        Ok(())
    }

    pub(super) fn close_windows(&mut self) -> Result<()> {
        self.events.closing().into_iter().try_for_each(|event| self.send(event))
    }

    /// Checks the results that have come.
    pub(super) fn follow(&mut self) -> Result<()> {
        self.relay.follow(|line| self.ledger.received(line))
    }

    /// Checks the results to the end of their topic.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.relay.finish(|line| self.ledger.received(line))?;
        self.ledger.audit_debts(Duration::ZERO)?;
        self.ledger.audit_table()
    }

    fn send(&mut self, event: Event) -> Result<()> {
        self.ledger.sent(event);
        self.relay.send(&event.to_string())
    }
}
