//! Between a record's batch and its result's batch, the library allocates nothing.
#![cfg(test)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use vltava::prelude::*;

const RECORDS: usize = 50_000;

thread_local! {
    static HAS_ALLOCATED: Cell<bool> = const { Cell::new(false) };
}

struct Noting;

// SAFETY: every call is passed on to the system's allocator as it is.
#[allow(unsafe_code, reason = "no allocator can be written without it")]
unsafe impl GlobalAlloc for Noting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HAS_ALLOCATED.set(true);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Noting = Noting;

/// How many records find that their thread has allocated since the record before. Only those that begin a batch, a
/// slice or a key should.
fn records_after_an_allocation(rest: impl FnOnce(Stream<Text, Text>, &Cluster)) -> usize {
    let dir = tempfile::tempdir().unwrap();
    let config = Config::new("allocations")
        .set("bootstrap.servers", format!("embedded:{}", dir.path().join("broker").display()))
        .set("state.dir", dir.path().display())
        .set("commit.interval.ms", i64::MAX);
    let (cluster, input) = (Cluster::connect(&config).unwrap(), Topic::<Text, Text>::new("in"));
    cluster.create_topic(&input, 1).unwrap();
    cluster.send(&input, (0..RECORDS).map(|n| (format!("key-{}", n % 10).into(), format!("{n:060}").into()))).unwrap();

    let (builder, count) = (Builder::new(), Arc::new(AtomicUsize::new(0)));
    let counted = count.clone();
    rest(
        builder.stream(&input).peek(move |_, _| _ = counted.fetch_add(HAS_ALLOCATED.take().into(), Relaxed)),
        &cluster,
    );
    App::new(builder.build().unwrap(), config).unwrap().run_until_drained().unwrap();
    count.load(Relaxed)
}

#[test]
fn filtering_allocates_nothing_for_a_record() {
    let count = records_after_an_allocation(|stream, cluster| {
        let output = Topic::new("out");
        cluster.create_topic(&output, 1).unwrap();
        stream.filter(|_, value| !value.ends_with('0')).to(&output);
    });
    assert!((1..RECORDS / 20).contains(&count), "{count}");
}

#[test]
fn counting_a_cached_key_allocates_nothing() {
    let count = records_after_an_allocation(|stream, _| drop(stream.group_by_key().count("counts")));
    assert!((1..RECORDS / 20).contains(&count), "{count}");
}

#[test]
fn an_operator_that_allocates_is_noticed() {
    let count = records_after_an_allocation(|stream, _| {
        stream.for_each(|_, value| drop(std::hint::black_box(value.to_string())))
    });
    assert_eq!(count, RECORDS);
}
