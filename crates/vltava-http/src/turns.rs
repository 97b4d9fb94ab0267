//! Answers that can be large are made away from the thread that answers the probes, and only a few at a time.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::failure::{Code, Failure};

/// It bounds their memory too, since a turn lasts until the client has taken its answer.
const AT_ONCE: usize = 16;

const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Turns(Arc<Semaphore>);

struct Held(Bytes, #[allow(dead_code, reason = "it is there to be dropped")] OwnedSemaphorePermit);

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Turns {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Semaphore::new(AT_ONCE)))
    }

    /// `answer` may block.
    pub(crate) async fn take(
        &self,
        answer: impl FnOnce() -> Result<Bytes, Failure> + Send + 'static,
    ) -> Result<Bytes, Failure> {
        let Ok(Ok(turn)) = tokio::time::timeout(LONGEST_WAIT, self.0.clone().acquire_owned()).await else {
            return Err(Failure::new(Code::Busy, format_args!("{AT_ONCE} pages are being made or sent")));
        };
        let answered = tokio::task::spawn_blocking(|| Ok(Bytes::from_owner(Held(answer()?, turn)))).await;
        answered.map_err(|cause| Failure::new(Code::Failed, cause))?
    }
}
