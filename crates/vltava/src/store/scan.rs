//! Scans that stream.
//!
//! A scan holds no borrow of its store. It reads a page, remembers where that ended, and seeks there for the next. So
//! a processor can write to the store and forward records in the middle of one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Bound::Excluded;
use std::rc::Rc;

use bytes::Bytes;

use super::layout::{Span, Stored, borrow};
use super::{AnyStore, Rows};
use crate::Result;

const FIRST_PAGE: usize = 8;
const LARGEST_PAGE: usize = 512;

/// A key on disk, and its value there.
pub(super) type Entry = (Bytes, Bytes);

/// Reads up to so many entries from the front or the back of a span.
type ReadPage = Box<dyn Fn(&Span, usize, bool) -> Result<Vec<Entry>>>;

/// Makes an item of an entry, or passes over it.
type ReadItem<T> = Box<dyn Fn(Entry) -> Result<Option<T>>>;

/// A store's rows in order, read as the iteration goes; `rev()` reverses it. It ends after an error.
///
/// The store can be written during a scan. A write that lies ahead of the scan may or may not be seen.
#[must_use = "a scan reads nothing until it is iterated"]
pub struct Scan<T> {
    unread: VecDeque<Span>,
    front: VecDeque<Entry>,
    back: VecDeque<Entry>,
    page: usize,
    read_page: ReadPage,
    read_item: ReadItem<T>,
}

impl<T> Scan<T> {
    pub(super) fn new(
        spans: Vec<Span>,
        read_page: impl Fn(&Span, usize, bool) -> Result<Vec<Entry>> + 'static,
        read_item: impl Fn(Entry) -> Result<Option<T>> + 'static,
    ) -> Self {
        let (read_page, read_item) = (Box::new(read_page), Box::new(read_item));
        Self {
            unread: spans.into(),
            front: VecDeque::new(),
            back: VecDeque::new(),
            page: FIRST_PAGE,
            read_page,
            read_item,
        }
    }

    /// Scans a task's store. `read_item` gets a key on disk, the row there, and the rows, to decode it with.
    pub(super) fn of_rows<K: 'static, V: 'static>(
        rows: &Rc<RefCell<Rows<K, V>>>,
        spans: Vec<Span>,
        read_item: impl Fn(Bytes, &Stored, &Rows<K, V>) -> Result<Option<T>> + 'static,
    ) -> Self {
        let (for_pages, for_items) = (rows.clone(), rows.clone());
        let pages = move |span: &Span, limit, backwards| {
            let mut rows = for_pages.borrow_mut();
            rows.settle()?;
            read_page(&rows.logged().bytes, span, limit, backwards)
        };
        Self::new(spans, pages, move |(place, row)| read_item(place, &Stored::parse(row)?, &for_items.borrow()))
    }

    fn advance(&mut self, backwards: bool) -> Result<Option<T>> {
        loop {
            let (near, far) =
                if backwards { (&mut self.back, &mut self.front) } else { (&mut self.front, &mut self.back) };
            let span = if backwards { self.unread.back_mut() } else { self.unread.front_mut() };
            if let (true, Some(span)) = (near.is_empty(), span) {
                *near = (self.read_page)(span, self.page, backwards)?.into();
                match near.get(self.page - 1) {
                    Some((last, _)) => *if backwards { &mut span.1 } else { &mut span.0 } = Excluded(last.to_vec()),
                    None => drop(if backwards { self.unread.pop_back() } else { self.unread.pop_front() }),
                }
                self.page = (2 * self.page).min(LARGEST_PAGE);
                continue;
            }
            let Some(entry) = near.pop_front().or_else(|| far.pop_back()) else { return Ok(None) };
            if let Some(item) = (self.read_item)(entry)? {
                return Ok(Some(item));
            }
        }
    }

    fn step(&mut self, backwards: bool) -> Option<Result<T>> {
        self.advance(backwards).inspect_err(|_| (self.unread, self.front, self.back) = Default::default()).transpose()
    }
}

impl<T> Iterator for Scan<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.step(false)
    }
}

impl<T> DoubleEndedIterator for Scan<T> {
    fn next_back(&mut self) -> Option<Result<T>> {
        self.step(true)
    }
}

pub(super) fn read_page(store: &vltava_state::Store, span: &Span, limit: usize, backwards: bool) -> Result<Vec<Entry>> {
    let mut entries = store.range(borrow(span));
    let entries = std::iter::from_fn(|| if backwards { entries.next_back() } else { entries.next() });
    Ok(entries.take(limit).collect::<Result<_, _>>()?)
}
