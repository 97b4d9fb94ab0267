//! The table behind write-back caches, held to a list.

use vltava_state::{Cache, Key};

#[test]
fn rows_are_found_by_key_and_by_name_and_listed_in_the_order_of_their_last_change() {
    for width in [0, 12, 16] {
        let (mut rng, mut cache, scratch) = (fastrand::Rng::with_seed(1), Cache::new(width), &mut Vec::new());
        for _ in 0..20 {
            let mut model: Vec<(Vec<u8>, u32)> = Vec::new();
            for _ in 0..rng.usize(..600) {
                let name = vec![rng.u8(..4); [0, 1, 5, 9, 20][rng.usize(..5)]];
                let bytes = [name.clone(), vec![rng.u8(..20); width]].concat();
                let (key, earlier) = (Key::split(&bytes, width), model.iter().position(|(found, _)| *found == bytes));
                cache.foresee(&[&name]);
                let at = cache.find(key);
                assert_eq!(at.is_some(), earlier.is_some());
                let count = earlier.map_or(0, |earlier| model.remove(earlier).1);
                if let Some(at) = at.filter(|_| rng.u8(..4) == 0) {
                    cache.remove(at);
                    continue;
                }
                let at = at.unwrap_or_else(|| cache.insert(key, 0));
                *cache.change(at).unwrap() += 1;
                model.push((bytes.clone(), count + 1));

                if width > 0 {
                    let is_later = |found: &&Vec<u8>| found[..found.len() - width] == name && **found >= bytes;
                    let mut later = Vec::from_iter(model.iter().map(|(found, _)| found).filter(is_later).cloned());
                    later.sort();
                    let found = cache.rows_from(key).map(|at| cache.key(at).bytes(width, scratch).to_vec());
                    assert_eq!(Vec::from_iter(found), later);
                }
            }
            let mut order = Vec::new();
            cache.list(&mut order);
            let take = |(_, at)| cache.entry(at, scratch).map(|(key, row)| (key.to_vec(), *row)).unwrap();
            assert_eq!(Vec::from_iter(order.into_iter().map(take)), model);
            cache.clear();
            assert_eq!(cache.size(), 0);
        }
    }
}
