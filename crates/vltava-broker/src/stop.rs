//! The signal that ends background work.

use tokio::sync::watch;

/// Tells background work that the broker is being dropped.
#[derive(Clone)]
pub(crate) struct Stop(pub(crate) watch::Receiver<bool>);

impl Stop {
    pub(crate) fn is_due(&self) -> bool {
        *self.0.borrow()
    }

    pub(crate) async fn due(&mut self) {
        let _ = self.0.wait_for(|&stop| stop).await;
    }
}
