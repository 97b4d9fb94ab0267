//! Reuse of large buffers.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

/// Smaller buffers are cheap for the allocator to recycle.
const WORTH_KEEPING: usize = 32 << 10;

/// Large buffers that come back when their last reader is done.
///
/// Fresh memory costs a page fault for every 4 KiB, which is more than parsing the records in it.
#[derive(Clone, Debug)]
pub struct BufferPool(Arc<Mutex<Shelf>>);

#[derive(Debug)]
struct Shelf {
    idle: Vec<Vec<u8>>,
    room: usize,
    lent: usize,
}

impl BufferPool {
    /// A pool that keeps at most `idle_bytes` of unused buffers.
    pub fn new(idle_bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Shelf { idle: Vec::new(), room: idle_bytes, lent: 0 })))
    }

    /// An empty buffer with room for at least `capacity` bytes, and for at most twice that.
    pub fn take(&self, capacity: usize) -> Vec<u8> {
        if capacity < WORTH_KEEPING {
            return Vec::with_capacity(capacity);
        }
        let mut shelf = self.shelf();
        match shelf.idle.iter().rposition(|buffer| (capacity..=2 * capacity).contains(&buffer.capacity())) {
            Some(index) => {
                let buffer = shelf.idle.remove(index);
                shelf.room += buffer.capacity();
                buffer
            }
            // A little extra lets the next request, which is seldom exactly the same size, reuse it.
            None => Vec::with_capacity(capacity + capacity / 8),
        }
    }

    /// Shares a filled buffer. It returns to the pool when the last slice of it is dropped.
    pub fn share(&self, buffer: Vec<u8>) -> Bytes {
        if buffer.capacity() < WORTH_KEEPING {
            return buffer.into();
        }
        self.shelf().lent += buffer.capacity();
        Bytes::from_owner(Loan { buffer, pool: self.clone() })
    }

    /// The size of the shared buffers that someone still holds a slice of.
    pub fn lent_bytes(&self) -> usize {
        self.shelf().lent
    }

    /// Takes back a buffer that was never shared. The longest unused make room for it.
    pub fn give_back(&self, mut buffer: Vec<u8>) {
        if buffer.capacity() < WORTH_KEEPING {
            return;
        }
        let mut shelf = self.shelf();
        while shelf.room < buffer.capacity() && !shelf.idle.is_empty() {
            shelf.room += shelf.idle.remove(0).capacity();
        }
        if let Some(room) = shelf.room.checked_sub(buffer.capacity()) {
            shelf.room = room;
            buffer.clear();
            shelf.idle.push(buffer);
        }
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Loan {
    buffer: Vec<u8>,
    pool: BufferPool,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.pool.shelf().lent -= self.buffer.capacity();
        self.pool.give_back(std::mem::take(&mut self.buffer));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_returns_with_its_last_slice() {
        let pool = BufferPool::new(1 << 20);
        let mut buffer = pool.take(100_000);
        buffer.extend([1, 2, 3]);
        let capacity = buffer.capacity();
        let slice = pool.share(buffer).slice(1..);
        assert_eq!((pool.lent_bytes(), pool.shelf().idle.len()), (capacity, 0));
        drop(slice);
        assert_eq!(pool.lent_bytes(), 0);
        let again = pool.take(90_000);
        assert_eq!((again.len(), again.capacity()), (0, capacity));
    }

    #[test]
    fn idle_buffers_stay_within_the_limit() {
        let pool = BufferPool::new(250_000);
        (0..5).for_each(|_| pool.give_back(Vec::with_capacity(100_000)));
        assert_eq!(pool.shelf().idle.len(), 2);
    }
}
