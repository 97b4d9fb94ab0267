//! What the handlers share.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Semaphore;
use vltava::Monitor;

use crate::exposure::Exposed;
use crate::guard::Guard;
use crate::peers::Peers;
use crate::turns::Turns;

pub(crate) struct Site {
    pub(crate) monitor: Monitor,
    pub(crate) stores: BTreeMap<String, Box<dyn Exposed>>,
    pub(crate) guard: Guard,
    pub(crate) peers: Peers,
    /// As it is announced to the group.
    pub(crate) server: Option<String>,
    pub(crate) feeds: Arc<Semaphore>,
    pub(crate) pages: Turns,
    /// For other instances. They are apart, since their pages wait for these.
    pub(crate) parts: Turns,
}
