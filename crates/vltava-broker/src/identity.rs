//! Who this broker is, and which of its runs this is.
//!
//! Each run that writes takes the next *epoch*. It is the leader epoch of every partition, so a client can tell when a
//! loss of power has cut a log and other records have taken the same offsets. It is also the upper half of every
//! producer id, so none is given twice. The epoch is stored before its first use and not at the start, which lets a
//! broker start on a full disk.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use vltava_wire::ErrorCode;

use crate::error::{Error, Result};
use crate::files::Files;
use crate::lock;
use crate::refusal::Refusal;

#[derive(Serialize, Deserialize)]
struct Stored {
    cluster_id: String,
    next_epoch: i32,
}

pub(crate) struct Identity {
    pub(crate) cluster_id: String,
    pub(crate) epoch: i32,
    files: Files,
    path: PathBuf,
    is_claimed: Mutex<bool>,
    producers: Mutex<std::ops::RangeInclusive<u32>>,
}

impl Identity {
    /// Reads the identity in `dir`, or makes one up if the directory holds no data yet.
    pub(crate) fn open(files: &Files, dir: &Path, has_data: bool) -> Result<Self> {
        let path = dir.join("identity");
        let Stored { cluster_id, next_epoch: epoch } = match files.load(&path)? {
            Some(stored) => stored,
            None if has_data => return Err(Error::damaged_file(&path, "it is missing")),
            None => {
                let stored = Stored { cluster_id: format!("vltava{:016x}", files.host.random()), next_epoch: 0 };
                files.save(&path, &stored)?;
                stored
            }
        };
        let (is_claimed, producers) = (Mutex::new(false), Mutex::new(0..=u32::MAX));
        Ok(Self { cluster_id, epoch, files: files.clone(), path, is_claimed, producers })
    }

    /// This run's epoch, once it is certain that no later run will have the same.
    pub(crate) fn claim_epoch(&self) -> Result<i32> {
        let mut is_claimed = lock(&self.is_claimed);
        if !*is_claimed {
            let stored = Stored { cluster_id: self.cluster_id.clone(), next_epoch: self.epoch.saturating_add(1) };
            self.files.save(&self.path, &stored)?;
            *is_claimed = true;
        }
        Ok(self.epoch)
    }

    pub(crate) fn new_producer_id(&self) -> Result<i64, Refusal> {
        let epoch = self.claim_epoch()?;
        let number = lock(&self.producers).next().ok_or(ErrorCode::UNKNOWN_SERVER_ERROR)?;
        Ok(i64::from(epoch) << 32 | i64::from(number))
    }

    /// Compares the leader epoch that a client believes in, if any, with the true one.
    pub(crate) fn check_epoch(&self, believed: i32) -> Result<(), ErrorCode> {
        match believed {
            ..0 => Ok(()),
            _ if believed < self.epoch => Err(ErrorCode::FENCED_LEADER_EPOCH),
            _ if believed > self.epoch => Err(ErrorCode::UNKNOWN_LEADER_EPOCH),
            _ => Ok(()),
        }
    }
}
