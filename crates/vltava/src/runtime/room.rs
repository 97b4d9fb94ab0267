//! Keeps stores within their share of the memory.

use std::cmp::Reverse;
use std::ops::DerefMut;
use std::thread;

use vltava_state::Store;

use crate::{Error, Result};

/// A smaller store is saved in less time than it is worth starting a thread for.
const LARGE_STORE_BYTES: usize = 4 << 20;

/// If the stores take more memory than `budget`, has the largest evict, `at_once` at a time, until a quarter is free.
pub(super) fn make_room(mut stores: Vec<impl DerefMut<Target = Store>>, budget: usize, at_once: usize) -> Result<()> {
    let mut stores: Vec<&mut Store> = stores.iter_mut().map(|store| &mut **store).collect();
    let total = |stores: &[&mut Store]| stores.iter().map(|store| store.memory_bytes()).sum::<usize>();
    if total(&stores) <= budget {
        return Ok(());
    }
    if stores.iter().map(|store| store.filter_bytes()).sum::<usize>() > budget / 2 {
        stores.iter_mut().max_by_key(|store| store.filter_bytes()).into_iter().for_each(|store| store.drop_filters());
    }
    while total(&stores) > budget / 4 * 3 {
        stores.sort_by_cached_key(|store| Reverse(store.evictable_bytes()));
        let [largest, others @ ..] = &mut stores[..] else { break };
        let others = others.iter_mut().take(at_once - 1).filter(|store| store.evictable_bytes() > LARGE_STORE_BYTES);
        let has_freed = thread::scope(|scope| {
            // One whose thread does not start waits for the next round.
            let helpers =
                Vec::from_iter(others.flat_map(|store| thread::Builder::new().spawn_scoped(scope, || store.evict())));
            let has_freed = largest.evict();
            for helper in helpers {
                helper.join().map_err(|_| Error::internal("a store's engine panicked"))??;
            }
            Result::<bool>::Ok(has_freed?)
        })?;
        if !has_freed {
            break;
        }
    }
    Ok(())
}
