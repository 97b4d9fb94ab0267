//! What the tests share. `use crate::support::*` brings in all of it, and the library's prelude.

mod apps;
mod batches;
mod child;
mod proxy;
mod rig;
pub(crate) mod upheavals;
mod waiting;

pub(crate) use std::collections::BTreeMap;
pub(crate) use std::time::Duration;

pub(crate) use vltava::prelude::*;
pub(crate) use vltava::{ErrorKind, Running};
pub(crate) use vltava_host::block_on;
pub(crate) use vltava_wire::{ErrorCode, TopicPartition};

pub(crate) use self::apps::*;
pub(crate) use self::batches::*;
pub(crate) use self::child::*;
pub(crate) use self::proxy::*;
pub(crate) use self::rig::*;
pub(crate) use self::waiting::*;

/// Asserts that a message has each of the phrases.
#[track_caller]
pub(crate) fn assert_says(message: impl ToString, phrases: &[&str]) {
    let message = message.to_string();
    for phrase in phrases {
        assert!(message.contains(phrase), "{phrase:?} is not in: {message}");
    }
}

/// Asserts that there is an error of this kind, whose message has each of the phrases.
#[track_caller]
pub(crate) fn assert_fails<T>(outcome: vltava::Result<T>, kind: ErrorKind, phrases: &[&str]) {
    let error = outcome.err().expect("there is no error");
    assert_eq!(error.kind(), kind, "{error}");
    assert_says(error, phrases);
}

/// Randomness that a failing test reports, and that `TEST_SEED` repeats.
pub(crate) fn seeded() -> fastrand::Rng {
    let seed = std::env::var("TEST_SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("TEST_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}
