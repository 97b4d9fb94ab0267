//! Sliding windows.
//!
//! The contents of a window change only where a record enters or leaves it. So each record has two windows: its
//! *left* one, which ends at it, and its *right* one, which starts a millisecond after it and exists only once it
//! holds something. A new window's total is copied from a neighbour, never summed afresh. A row's timestamp is that of
//! its latest record, which is how the record before this one is found.
//!
//! Windows cannot start before 0, so the records before one window's length share the left window that starts there.

use super::aggregate::{Arrival, Target};
use crate::store::WindowRow;
use crate::{DropReason, Result, Window};

impl<K: 'static, A: 'static> Target<K, A> {
    /// Folds a record in, and says whether windows may now be emitted as closed.
    pub(super) fn slide(&mut self, arrival: &Arrival<'_, impl Fn(&mut Option<A>)>) -> Result<bool> {
        if arrival.time < self.shape.first_open(arrival.close_time) {
            self.scope.dropped(DropReason::Late).map(|()| false)
        } else if arrival.time < self.shape.size {
            self.slide_early(arrival).map(|()| false)
        } else {
            self.slide_late(arrival).map(|()| true)
        }
    }

    fn slide_late(&mut self, arrival: &Arrival<'_, impl Fn(&mut Option<A>)>) -> Result<()> {
        let (time, size) = (arrival.time, self.shape.size);
        let left_start = time - size;
        // From the right window back to the first that ends before the record.
        let (mut around, mut earlier) = (Vec::new(), None);
        for row in self.rows.of_key(arrival.key, left_start.saturating_sub(size)..=time.saturating_add(1)).rev() {
            match row? {
                row if row.window.start >= left_start => around.push(row),
                row => earlier = Some(row),
            }
            if earlier.is_some() {
                break;
            }
        }
        let starts: Vec<_> = around.iter().map(|row| row.window.start).collect();
        starts.iter().filter(|&&start| start <= time).try_for_each(|&start| self.add_to(start, arrival))?;

        let left = around.pop_if(|row| row.window.start == left_start).map(|row| row.timestamp);
        if left.is_some_and(|latest| latest >= time) {
            // An earlier record of the same time has made every window that this one would.
            return Ok(());
        }
        let previous = earlier.as_ref().map(|row| row.timestamp).or(left);
        let is_known = |start| starts.contains(&start) || earlier.as_ref().is_some_and(|row| row.window.start == start);
        if let Some(start) =
            previous.map(|previous| previous + 1).filter(|&start| start >= left_start && !is_known(start))
        {
            self.open(start, None, arrival)?;
        }
        if left.is_none() {
            self.open(left_start, earlier.filter(|row| row.timestamp >= left_start).map(|row| row.value), arrival)?;
        }
        self.open_right(around.into_iter().next(), arrival)
    }

    fn slide_early(&mut self, arrival: &Arrival<'_, impl Fn(&mut Option<A>)>) -> Result<()> {
        let time = arrival.time;
        let mut rows = self.rows.all_of_key(arrival.key, 0..=time + 1)?;
        let starts: Vec<_> = rows.iter().map(|row| row.window.start).collect();
        starts.iter().filter(|start| (1..=time).contains(start)).try_for_each(|&start| self.add_to(start, arrival))?;

        let shared = rows.first().filter(|row| row.window.start == 0).map(|row| row.timestamp);
        self.open_right(rows.pop(), arrival)?;
        if let Some(previous) = shared.filter(|&latest| latest < time && !starts.contains(&(latest + 1))) {
            self.open(previous + 1, None, arrival)?;
        }
        if shared.is_some() { self.add_to(0, arrival) } else { self.open(0, None, arrival) }
    }

    /// Makes a window from `total` and the record, unless it would be closed.
    fn open(&mut self, start: i64, mut total: Option<A>, arrival: &Arrival<'_, impl Fn(&mut Option<A>)>) -> Result<()> {
        if start < self.shape.first_open(arrival.close_time) {
            return self.scope.dropped(DropReason::Late);
        }
        (arrival.add)(&mut total);
        self.put(arrival.key, Window::of_size(start, self.shape.size), total, arrival.time, arrival.headers)
    }

    /// Makes the record's right window as a copy of `nearest`, the last window to start by then, as that was before
    /// the record. There is nothing to do if that is the right window, or holds nothing later than the record.
    fn open_right(
        &mut self,
        nearest: Option<WindowRow<A>>,
        arrival: &Arrival<'_, impl Fn(&mut Option<A>)>,
    ) -> Result<()> {
        let Some(row) = nearest.filter(|row| row.window.start <= arrival.time && row.timestamp > arrival.time) else {
            return Ok(());
        };
        let window = Window::of_size(arrival.time + 1, self.shape.size);
        self.put(arrival.key, window, Some(row.value), row.timestamp, arrival.headers)
    }
}
