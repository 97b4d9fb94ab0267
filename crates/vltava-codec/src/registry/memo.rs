//! A map that only grows, and so can be read without a lock.

use std::sync::OnceLock;

/// A trie over the hashes of its entries, two bits a level.
pub(super) struct Memo<T>(OnceLock<Box<Node<T>>>);

struct Node<T> {
    hash: u64,
    entry: T,
    children: [Memo<T>; 4],
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Memo<T> {
    /// The entry with this hash in which `pick` finds something.
    #[inline]
    pub(super) fn find<'a, R>(&'a self, hash: u64, pick: impl Fn(&'a T) -> Option<R>) -> Option<R> {
        let (mut memo, mut path) = (self, hash);
        loop {
            let node = memo.0.get()?;
            if let Some(found) = (node.hash == hash).then(|| pick(&node.entry)).flatten() {
                return Some(found);
            }
            (memo, path) = (&node.children[path as usize % 4], path.rotate_right(2));
        }
    }

    /// If two threads add the same entry, both are kept, and only the first is ever found.
    pub(super) fn add(&self, hash: u64, entry: T) {
        let (mut memo, mut path, mut new) = (self, hash, Box::new(Node { hash, entry, children: Default::default() }));
        while let Err(refused) = memo.0.set(new) {
            new = refused;
            (memo, path) = (&memo.0.wait().children[path as usize % 4], path.rotate_right(2));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Memo;

    #[test]
    fn entries_from_many_threads_are_all_found_even_where_their_hashes_are_equal() {
        let (memo, hash) = (Memo::default(), |number: u64| (number / 3).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        std::thread::scope(|scope| {
            for first in 0..4 {
                let memo = &memo;
                scope.spawn(move || (first..1000).step_by(4).for_each(|number| memo.add(hash(number), number)));
            }
        });
        let find = |wanted| memo.find(hash(wanted), |&number| (number == wanted).then_some(number));
        assert!((0..1001).filter_map(find).eq(0..1000));
    }
}
