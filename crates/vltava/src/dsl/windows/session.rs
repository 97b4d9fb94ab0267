//! Sessions: a record replaces all sessions within a gap of it by one that spans them and itself.

use super::aggregate::{Arrival, Target};
use crate::store::WindowRow;
use crate::{DropReason, Headers, Result, Window};

/// The headers of the W3C's Trace Context and Baggage.
const TRACE_CONTEXT: [&str; 3] = ["traceparent", "tracestate", "baggage"];

impl<K: 'static, A: 'static> Target<K, A> {
    /// A key's sessions that lie within a gap of `time`.
    #[inline(always)]
    pub(super) fn touched(&self, key: &[u8], time: i64) -> Result<Vec<WindowRow<A>>> {
        let gap = self.shape.size;
        let mut touched = self.rows.all_of_key(key, time.saturating_sub(gap)..=i64::MAX)?;
        touched.retain(|session| session.window.start <= time.saturating_add(gap));
        Ok(touched)
    }

    pub(super) fn extend_session(&mut self, arrival: &Arrival<'_, impl Fn(&mut Option<A>)>) -> Result<()> {
        let &Arrival { key, time, close_time, .. } = arrival;
        let (touched, alone) = (self.touched(key, time)?, Window::new(time, time));
        let whole = touched.iter().fold(alone, |whole, session| {
            Window::new(whole.start.min(session.window.start), whole.end.max(session.window.end))
        });
        if whole.end < close_time {
            return self.scope.dropped(DropReason::Late);
        }
        // Java passes headers on only by way of its cache. A trace goes on regardless.
        let keeps_all = arrival.headers.is_empty() || self.rows.rows.borrow().is_cached();
        let headers = if keeps_all { arrival.headers } else { &trace_context(arrival.headers) };
        let mut total = None;
        for session in touched {
            if whole != alone {
                self.rows.put(key, session.window, None, session.window.end, headers)?;
            }
            if let Some(merge) = &self.merge {
                merge(&mut total, session.value);
            }
        }
        (arrival.add)(&mut total);
        self.put(key, whole, total, whole.end, headers)
    }
}

#[inline(never)]
fn trace_context(headers: &Headers) -> Headers {
    headers.iter().filter(|(name, _)| TRACE_CONTEXT.contains(name)).collect()
}
