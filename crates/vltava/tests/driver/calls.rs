//! Async steps, beside the blocking ones whose answers they must give.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use tokio::sync::{Barrier, Notify};
use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{ErrorKind, Lookup, Result};

use crate::support::*;

/// Comes back after as many turns as its value says, so that later calls overtake earlier ones.
async fn dawdle(value: &str) {
    for _ in 0..value.bytes().next().unwrap_or(0) % 10 {
        tokio::task::yield_now().await;
    }
}

fn enqueue(driver: &mut TestDriver, records: &[(&str, &str, i64)]) -> Result<()> {
    records
        .iter()
        .try_for_each(|&(key, value, time)| driver.enqueue(&topic("in"), record(key, value, time)).map(drop))?;
    driver.commit().map(drop)
}

/// Stamps each record with the stream time, and speaks at every 20 ms of it.
struct Watch;

impl Processor<String, String> for Watch {
    type Key = String;
    type Value = String;

    fn init(&mut self, context: &mut Context<String, String>) -> Result<()> {
        context.schedule(ms(20), Clock::Stream);
        Ok(())
    }

    fn process(&mut self, record: Record<String, String>, context: &mut Context<String, String>) -> Result<()> {
        let now = context.stream_time();
        context.forward(record.map_value(|value| format!("{value} by {now}")))
    }

    fn punctuate(&mut self, _: &Schedule, now: i64, context: &mut Context<String, String>) -> Result<()> {
        context.forward(record("tick", "", now))
    }
}

#[test]
fn two_steps_with_a_table_a_merge_and_a_schedule_after_them_give_what_blocking_ones_give() {
    with_seeds(|rng| {
        let input = Vec::from_iter((0..700).map(|step| {
            let name = ["in", "in", "in", "table", "other"][rng.usize(..5)];
            (topic(name), record(&rng.u8(..3).to_string(), &rng.u8(..10).to_string(), step + rng.i64(0..5)))
        }));
        let [blocking, calling] = [false, true].map(|is_async| {
            let step = |stream: Stream<String, String>, name: &str| match is_async {
                false => stream.map_values(|value| value + "!"),
                true => stream.map_values_async(Calls::named(name).concurrency(8), async |_, value| {
                    dawdle(&value).await;
                    Ok(value + "!")
                }),
            };
            let mut driver = TestDriver::of(|builder| {
                let first = step(builder.stream(&topic("in")), "first");
                let joined =
                    first.left_join("rows", &builder.table(&topic("table"), "table"), |it, row| pair(Some(it), row));
                step(joined, "second")
                    .merge(builder.stream(&topic("other")).process((), |()| Watch))
                    .process((), |()| Watch)
                    .to(&topic("out"));
            })?;
            input.iter().try_for_each(|(topic, record)| driver.enqueue(topic, record.clone()).map(drop))?;
            Result::<_>::Ok(shown(driver.commit()?, &topic("out")))
        });
        assert_eq!(calling?, blocking?);
        Ok(())
    });
}

#[test]
fn blocking_calls_wait_for_each_other_and_async_ones_all_begin_before_the_first_ends() -> Result<()> {
    for (is_async, expected) in [(false, "<><><>"), (true, "<<<>>>")] {
        let calls = Arc::new(Mutex::new(String::new()));
        let noted = calls.clone();
        let call = async move |_: &String, value: String| {
            noted.lock().unwrap().push('<');
            // It lets the other calls have a turn, if there are any.
            let mut has_waited = false;
            std::future::poll_fn(|context| {
                context.waker().wake_by_ref();
                if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
            noted.lock().unwrap().push('>');
            Ok::<_, vltava::BoxError>(value)
        };
        let mut driver = TestDriver::of(|builder| match (builder.stream(&topic("in")), is_async) {
            (input, true) => input.map_values_async("ask", call).to(&topic("out")),
            (input, false) => input
                .map_values(move |value| vltava_host::block_on(call(&value.clone(), value)).unwrap())
                .to(&topic("out")),
        })?;
        enqueue(&mut driver, &[("k", "a", 0), ("k", "b", 0), ("k", "c", 0)])?;
        assert_eq!(driver.read_values(&topic("out"))?, ["a", "b", "c"]);
        assert_eq!(*calls.lock().unwrap(), expected);
    }
    Ok(())
}

#[test]
fn as_many_calls_are_under_way_as_are_allowed_and_no_more() -> Result<()> {
    let shared = Arc::new((Barrier::new(4), AtomicUsize::new(0)));
    let mut driver = TestDriver::of(|builder| {
        let calls = builder.stream(&topic("in")).map_values_async(
            Calls::named("meet").concurrency(4),
            async move |_, value| {
                assert!(shared.1.fetch_add(1, Relaxed) < 4);
                tokio::task::yield_now().await;
                shared.0.wait().await;
                shared.1.fetch_sub(1, Relaxed);
                Ok(value)
            },
        );
        calls.to(&topic("out"));
    })?;
    enqueue(&mut driver, &[("k", "v", 0); 12])?;
    assert_eq!(driver.read(&topic("out"))?.len(), 12);
    Ok(())
}

#[test]
fn a_call_is_tried_again_after_an_error_or_a_timeout_and_then_follows_its_policy() -> Result<()> {
    let run = |calls: Calls| {
        let (builder, tries) = (Builder::new(), AtomicUsize::new(0));
        let stream =
            builder.stream(&topic("in")).map_values_async(calls.timeout(ms(20)), async move |_, value| {
                match (value.as_str(), tries.fetch_add(1, Relaxed)) {
                    ("shaky", 0) => Err("refused".into()),
                    ("shaky", 1) | ("silent", _) => std::future::pending().await,
                    _ => Ok(value),
                }
            });
        stream.to(&topic("out"));
        let config = Config::new("test").set("errors.dead.letter.queue.topic.name", "letters");
        let mut driver = TestDriver::with_config(builder.build()?, &config)?;
        ["shaky", "silent", "fine"].iter().try_for_each(|value| driver.pipe(&topic("in"), "k", *value).map(drop))?;
        Result::<_>::Ok(
            [driver.read_values(&topic("out"))?, driver.read_values(&topic("letters"))?].map(|it| it.join(" ")),
        )
    };
    let failure = run(Calls::named("ask")).unwrap_err();
    assert_eq!((failure.kind(), failure.origin().unwrap().offset()), (ErrorKind::Timeout, 1));
    assert!(failure.to_string().contains("in `ask`: a call gave no answer within 20ms"), "{failure}");
    assert_eq!(run(Calls::named("ask").on_error(OnError::Skip))?, ["shaky fine", ""]);
    assert_eq!(run(Calls::named("ask").on_error(OnError::DeadLetter).retries(1))?, ["fine", "shaky silent"]);
    Ok(())
}

#[test]
fn a_batch_takes_what_is_waiting_and_must_answer_for_all_of_it() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let sizes = builder.stream(&topic("in")).map_batches_async("sizes", 3, async |batch| {
            Ok(batch
                .iter()
                .filter(|(_, value)| value != "lost")
                .map(|(_, value)| format!("{value}/{}", batch.len()))
                .collect())
        });
        sizes.to(&topic("out"));
    })?;
    enqueue(&mut driver, &[("k", "a", 0), ("k", "b", 0), ("k", "c", 0), ("k", "d", 0)])?;
    assert_eq!(driver.read_values(&topic("out"))?, ["a/3", "b/3", "c/3", "d/1"]);
    let failure = enqueue(&mut driver, &[("k", "a", 0), ("k", "lost", 0)]).unwrap_err();
    assert!(failure.to_string().contains("a call for 2 records gave 1 results"), "{failure}");
    Ok(())
}

#[test]
fn a_look_up_asks_once_for_a_key_until_its_answer_expires() -> Result<()> {
    let asked = AtomicUsize::new(0);
    let service = Lookup::new(MINUTE, async move |_: &String| {
        tokio::task::yield_now().await;
        Ok(asked.fetch_add(1, Relaxed))
    });
    let mut driver = TestDriver::of(|builder| {
        let stream = builder.stream(&topic("in"));
        stream
            .look_up_async("ask", |_, value| value.clone(), service, |value, answer| format!("{value}{answer}"))
            .to(&topic("out"));
    })?;
    enqueue(&mut driver, &[("k", "a", 0), ("k", "a", 0), ("k", "b", 0)])?;
    driver.advance_wall_clock(59 * SECOND)?.pipe(&topic("in"), "k", "a")?;
    driver.advance_wall_clock(SECOND)?.pipe(&topic("in"), "k", "a")?;
    assert_eq!(driver.read_values(&topic("out"))?, ["a0", "a0", "b1", "a0", "a2"]);
    Ok(())
}

#[test]
fn in_key_order_other_keys_overtake_a_slow_call_without_making_it_late() -> Result<()> {
    let (overtaken, order) = (Arc::new(Notify::new()), Arc::new(Mutex::new(String::new())));
    let (awaited, seen) = (overtaken.clone(), order.clone());
    let mut driver = TestDriver::of(|builder| {
        let results =
            builder.stream(&topic("in")).map_values_async(Calls::named("ask").in_key_order(), async move |_, value| {
                if value == "1" {
                    awaited.notified().await;
                }
                Ok(value)
            });
        let results = results.peek(move |_, value| {
            seen.lock().unwrap().push_str(value);
            overtaken.notify_one();
        });
        results.group_by_key().windowed_by(Tumbling::of(ms(10))).count("counts");
    })?;
    enqueue(&mut driver, &[("slow", "1", 1), ("slow", "2", 2), ("quick", "3", 500)])?;
    assert_eq!((order.lock().unwrap().as_str(), driver.dropped(DropReason::Late)), ("312", 0));
    Ok(())
}

#[test]
fn records_that_could_not_be_kept_in_order_are_refused_with_the_remedy() {
    let build = |calls: Calls| {
        let builder = Builder::new();
        let input = builder.stream(&topic("in"));
        input.clone().filter_async(calls, async |_, _| Ok(true)).merge(input).to(&topic("out"));
        builder.build()
    };
    let refusal = build(Calls::named("ask")).unwrap_err().to_string();
    assert!(refusal.contains("go round it") && refusal.contains("in_key_order"), "{refusal}");
    build(Calls::named("ask").in_key_order()).unwrap();
}
