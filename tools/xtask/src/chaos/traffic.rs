//! The payments that go in and the records that come out, both through `Relay.java`.

use std::ffi::OsStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use super::audit::{BY_ACCOUNT, BY_MERCHANT, PAYMENTS, TAKINGS, Transcript};
use super::relay::{Relay, Topics};
use super::{PATIENCE, Run};
use crate::process;

const PAYMENT_INTERVAL: Duration = Duration::from_micros(2500);
/// The input waits when it is this far ahead, so that a slow machine is not buried.
const BACKLOG: usize = 6000;
/// How many accounts there are, and how many merchants.
const KEYS: u32 = 500;
const TOPICS: Topics = Topics {
    input: PAYMENTS,
    followed: &[PAYMENTS, BY_ACCOUNT, BY_MERCHANT, TAKINGS],
    changelogs: &["accounts-changelog", "merchants-changelog", "takings-changelog"],
};

/// How many payments have come out at the far end. Doubles cannot make it grow for ever.
#[derive(Default)]
pub(super) struct Progress(AtomicUsize);

impl Progress {
    pub(super) fn outputs(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

pub(super) struct Traffic<'a> {
    relay: Relay,
    transcript: Transcript,
    progress: &'a Progress,
    random: Rng,
    sent: usize,
    next_payment: Instant,
}

impl<'a> Traffic<'a> {
    /// Returns once the application's topics exist.
    pub(super) fn start(
        run: &Run,
        bootstrap: &str,
        class_path: &OsStr,
        seed: u64,
        progress: &'a Progress,
    ) -> Result<Self> {
        let mut traffic = Self {
            relay: Relay::start(run, bootstrap, class_path, &TOPICS)?,
            transcript: Transcript::default(),
            progress,
            random: Rng::with_seed(seed),
            sent: 0,
            next_payment: Instant::now(),
        };
        traffic.pay(0, 0)?;
        process::wait_for("the first payment", PATIENCE, || {
            traffic.follow().map(|()| !traffic.transcript.topic(PAYMENTS).is_empty())
        })?;
        traffic.next_payment = Instant::now();
        Ok(traffic)
    }

    /// Sends the payments that are due, and reads what has come out.
    pub(super) fn flow(&mut self) -> Result<()> {
        self.follow()?;
        while self.next_payment < Instant::now() {
            self.next_payment += PAYMENT_INTERVAL;
            if self.sent < self.progress.outputs() + BACKLOG {
                let (account, merchant) = (self.key(), self.key());
                self.pay(account, merchant)?;
            }
        }
        Ok(())
    }

    /// Makes every row of every store show itself in an output.
    pub(super) fn pay_everyone(&mut self) -> Result<()> {
        (0..KEYS).try_for_each(|key| self.pay(key, key))
    }

    pub(super) fn is_drained(&mut self) -> Result<bool> {
        self.follow()?;
        let has_enough = self.transcript.topic(PAYMENTS).len().min(self.progress.outputs()) >= self.sent;
        Ok(has_enough && self.transcript.is_complete())
    }

    /// Checks the outputs that have been read so far.
    pub(super) fn audit(&self) -> Result<()> {
        self.transcript.audit_outputs()
    }

    /// Reads outputs and changelogs to their ends, checks them, and returns the number of payments.
    pub(super) fn finish(mut self) -> Result<usize> {
        self.relay.finish(|line| self.transcript.add(line))?;
        self.transcript.audit_outputs()?;
        self.transcript.audit_changelogs()?;
        Ok(self.sent)
    }

    /// Some keys are in every transaction, and others rest for seconds.
    fn key(&mut self) -> u32 {
        let bound = self.random.u32(1..=KEYS);
        self.random.u32(..bound)
    }

    fn pay(&mut self, account: u32, merchant: u32) -> Result<()> {
        let line = format!("a{account} {} m{merchant} {}", self.sent, self.random.u32(1..10_000));
        self.sent += 1;
        self.relay.send(&line)
    }

    fn follow(&mut self) -> Result<()> {
        self.relay.follow(|line| self.transcript.add(line))?;
        self.progress.0.store(self.transcript.topic(BY_MERCHANT).len().min(self.sent), Ordering::Relaxed);
        Ok(())
    }
}
