//! Whose `traceparent` header each operator's results carry.
//!
//! A case is a script, such as `in:a@0 right:b@5 restart`, and the traces that come out, with `-` for a result that has
//! none. Each record is named by a letter, which is its value and its trace.

use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{Lookup, Result};

use crate::support::*;

const TRACEPARENT: &str = "traceparent";

type Input = Stream<String, String>;

/// Runs a script, whose steps are `TOPIC:NAME@TIME`, `commit`, `restart` and `idle`, and then commits.
fn run<K: 'static, V: 'static>(script: &str, define: impl FnOnce(Input, &Builder) -> Stream<K, V>) -> String {
    run_with(Config::new("test"), script, define).unwrap()
}

/// As [`run`], with dead letters among the results.
fn run_forgiving<K: 'static, V: 'static>(script: &str, define: impl FnOnce(Input, &Builder) -> Stream<K, V>) -> String {
    let config = Config::new("test").set("errors.dead.letter.queue.topic.name", "out");
    let stages = ["deserialization", "processing", "production"].map(|stage| format!("{stage}.exception.handler"));
    run_with(stages.iter().fold(config, |config, key| config.set(key, "dead_letter")), script, define).unwrap()
}

fn run_with<K: 'static, V: 'static>(
    config: Config,
    script: &str,
    define: impl FnOnce(Input, &Builder) -> Stream<K, V>,
) -> Result<String> {
    let (builder, out) = (Builder::new(), Topic::<(), ()>::new("out"));
    define(builder.stream(&topic("in")), &builder).map(|_, _| ((), ())).to(&out);
    let mut driver = TestDriver::with_config(builder.build()?, &config)?;
    driver.commit_by_hand();
    for step in script.split(' ') {
        match (step, Vec::from_iter(step.split([':', '@'])).as_slice()) {
            ("commit", _) => driver.commit(),
            ("restart", _) => driver.commit()?.restart(),
            ("idle", _) => driver.commit()?.advance_wall_clock(MINUTE)?.advance_wall_clock(MINUTE),
            (_, &[name, trace, time]) => {
                let mut record = record("k", trace, time.parse().unwrap());
                record.headers.push(TRACEPARENT, trace);
                driver.pipe_record(&topic(name), record)
            }
            _ => panic!("{step} is no step"),
        }?;
    }
    let trace = |it: &Record<(), ()>| String::from_utf8_lossy(it.headers.get(TRACEPARENT).unwrap_or(b"-")).into_owned();
    Ok(Vec::from_iter(driver.commit()?.read(&out)?.iter().map(trace)).join(" "))
}

fn store<V: Codable>(is_cached: bool) -> Store<String, V> {
    if is_cached { Store::new("rows") } else { Store::new("rows").uncached() }
}

fn right(builder: &Builder) -> Table<String, String> {
    builder.table(&topic("right"), "right")
}

fn fail<K: 'static, V: 'static>(stream: Stream<K, V>) -> Stream<K, V> {
    stream.try_map_values(|_| Err("no"))
}

const TWO: &str = "in:a@0 in:b@1";

#[test]
fn stateless_operators_and_repartitions_keep_each_records_own() {
    let changed = run(TWO, |input, _| {
        let values = input.filter(|_, _| true).map_values(|it| it).filter_map_values(Some).peek(|_, _| {});
        let keys = values.select_key(|key, _| key.len()).map(|key, it| (key, it)).with_metadata();
        keys.try_filter(|_, _| Ok::<_, &str>(true)).try_map(|key, it| Ok::<_, &str>((key, it)))
    });
    assert_eq!(changed, "a b");
    assert_eq!(run(TWO, |input, _| input.flat_map_values(|_| [1, 2]).flat_map(|_, it| [(it, it)])), "a a b b");
    let rejoined = run(TWO, |input, _| {
        let mut split = input.split();
        split.branch("first", |_, it| it == "a").merge(split.otherwise("rest"))
    });
    assert_eq!(rejoined, "a b");
    assert_eq!(run(TWO, |input, _| input.repartition(Repartition::named("hop"))), "a b");
    assert_eq!(run(TWO, |input, _| input.repartition(Repartition::named("hop").follow_slowest())), "a b");
    assert_eq!(run("in:a@0 in:b@1 in:c@99", |input, _| input.deduplicate("seen", ms(10))), "a c");
}

#[test]
fn a_tables_update_has_that_of_the_last_record_that_changed_the_row() {
    type Define = fn(Input, bool) -> Stream<String, ()>;
    fn changes<V: 'static>(table: Table<String, V>) -> Stream<String, ()> {
        table.to_stream().map_values(drop)
    }
    let tables: [Define; 8] = [
        |input, cached| changes(input.to_table(store(cached)).filter(|_, _| true).map_values(String::len)),
        |input, cached| {
            changes(input.to_table(Store::new("all").uncached()).map_values(Clone::clone).store_in(store(cached)))
        },
        |input, cached| changes(input.to_table(store(cached).ttl(MINUTE))),
        |input, cached| changes(input.group_by(|key, _| key.clone()).count(store(cached))),
        |input, cached| changes(input.group_by_key().reduce(store(cached), |all, it| *all += &it)),
        |input, cached| {
            changes(input.group_by_key().try_aggregate(store(cached), || 0, |_: &mut i64, _| Ok::<_, &str>(())))
        },
        |input, cached| {
            changes(input.group_by_key().cogroup(|count, _| *count += 1).aggregate(store::<i64>(cached), || 0))
        },
        |input, cached| {
            let rows = input.to_table(Store::new("all").uncached());
            changes(rows.group_by(|_, _| ("all".to_owned(), 0)).count(store(cached)))
        },
    ];
    for (number, table) in tables.into_iter().enumerate() {
        let traces = [true, false].map(|is_cached| run(TWO, |input, _| table(input, is_cached)));
        assert_eq!(traces, ["b", "a b"], "table {number}");
    }
    assert_eq!(run(TWO, |input, _| input.to_table(Store::new("rows").versioned(MINUTE)).to_stream()), "a b");
    assert_eq!(run("right:a@0 right:b@1", |_, builder| right(builder).to_stream()), "b");
}

#[test]
fn a_partial_total_has_that_of_its_last_record() {
    let traces = run("in:a@0 in:b@1 commit in:c@2", |input, _| {
        input.group_by(|key, _| key.clone()).combine_first().count(store(false)).to_stream()
    });
    assert_eq!(traces, "b c");
}

#[test]
fn a_windows_update_has_that_of_the_last_record_that_changed_it() {
    const SCRIPT: &str = "in:a@100 in:b@101";
    let tumbling = |cached| {
        run(SCRIPT, |it, _| it.group_by_key().windowed_by(Tumbling::of(ms(10))).count(store(cached)).to_stream())
    };
    let hopping = |cached| {
        run(SCRIPT, |it, _| it.group_by_key().windowed_by(Hopping::of(ms(10), ms(5))).count(store(cached)).to_stream())
    };
    let sliding = |cached| {
        run(SCRIPT, |it, _| it.group_by_key().windowed_by(Sliding::of(ms(10))).count(store(cached)).to_stream())
    };
    assert_eq!([true, false].map(tumbling), ["b", "a b"]);
    assert_eq!([true, false].map(hopping), ["b b", "a a b b"]);
    assert_eq!([true, false].map(sliding), ["a b b", "a b b"]);
}

#[test]
fn a_sessions_update_and_the_deletion_of_those_it_replaces_have_that_of_the_record() {
    let sessions = |is_cached| {
        run("in:a@0 commit in:b@1", |input, _| {
            input.group_by_key().windowed_by(Sessions::with_gap(ms(10))).count(store(is_cached)).to_stream()
        })
    };
    assert_eq!([true, false].map(sessions), ["a b b", "a b b"]);
}

#[test]
fn a_session_without_a_cache_passes_on_trace_context_and_as_in_java_no_other_header() -> Result<()> {
    let out = Topic::<Windowed<String>, i64>::new("out");
    let mut driver = TestDriver::of(|builder| {
        builder
            .stream(&topic("in"))
            .group_by_key()
            .windowed_by(Sessions::with_gap(ms(10)))
            .count(store(false))
            .to(&out);
    })?;
    let mut traced = record("k", "a", 0);
    [TRACEPARENT, "other", "tracestate", "baggage"].into_iter().for_each(|name| traced.headers.push(name, "x"));
    let results = driver.pipe_record(&topic("in"), traced)?.read(&out)?;
    assert_eq!(Vec::from_iter(results[0].headers.iter().map(|it| it.0)), [TRACEPARENT, "tracestate", "baggage"]);
    Ok(())
}

#[test]
fn a_window_that_emits_on_close_has_that_of_the_record_that_closed_it_or_none() {
    for (ending, trace) in [("in:c@500", "c"), ("idle", "-")] {
        let script = &format!("in:a@100 in:b@100 restart {ending}");
        let (tumbling, sliding, sessions) = (Tumbling::of(ms(10)), Sliding::of(ms(10)), Sessions::with_gap(ms(10)));
        let traces = [
            run(script, |it, _| {
                it.group_by_key().windowed_by(tumbling.close_when_idle(SECOND)).emit_on_close().count("n").to_stream()
            }),
            run(script, |it, _| {
                it.group_by_key().windowed_by(sliding.close_when_idle(SECOND)).emit_on_close().count("n").to_stream()
            }),
            run(script, |it, _| {
                it.group_by_key().windowed_by(sessions.close_when_idle(SECOND)).emit_on_close().count("n").to_stream()
            }),
        ];
        assert_eq!(traces, [trace; 3], "{ending}");
    }
}

#[test]
fn suppress_keeps_that_of_the_last_update_through_a_restart() {
    for ending in ["in:c@500", "idle"] {
        let script = &format!("in:a@0 commit in:b@1 restart {ending}");
        let (tumbling, sessions) =
            (Tumbling::of(ms(10)).close_when_idle(SECOND), Sessions::with_gap(ms(10)).close_when_idle(SECOND));
        for is_cached in [true, false] {
            let last = |counts: Table<_, i64>| counts.suppress("final", Suppress::until_window_closes()).to_stream();
            let traces = [
                run(script, |input, _| {
                    last(input.group_by_key().windowed_by(tumbling.clone()).count(store(is_cached)))
                }),
                run(script, |input, _| {
                    last(input.group_by_key().windowed_by(sessions.clone()).count(store(is_cached)))
                }),
            ];
            assert_eq!(traces, ["b", "b"], "{ending}");
        }
    }
    let limited = run("in:a@0 commit in:b@1 restart idle", |input, _| {
        input.to_table("rows").suppress("calm", Suppress::until_time_limit(ms(10)).close_when_idle(SECOND)).to_stream()
    });
    assert_eq!(limited, "b");
}

#[test]
fn a_stream_joined_with_a_table_keeps_its_own_even_after_waiting() {
    const SCRIPT: &str = "in:a@0 right:r@1 in:b@2";
    assert_eq!(run(SCRIPT, |input, builder| input.join("j", &right(builder), |_, _| ())), "b");
    assert_eq!(run(SCRIPT, |input, builder| input.left_join("j", &right(builder), |_, _| ())), "a b");
    assert_eq!(run(SCRIPT, |input, builder| input.left_join("j", right(builder).when_loaded(), |_, _| ())), "a b");
    assert_eq!(run(SCRIPT, |input, builder| input.join_with_unmatched("j", &right(builder), |_, _| ()).1), "a");
    let global = |builder: &Builder| {
        builder.global_table(&topic("right"), "right").by(|key: &String, _: &String| Some(key.clone()))
    };
    assert_eq!(run(SCRIPT, |input, builder| input.left_join("j", global(builder), |_, _| ())), "a b");
    assert_eq!(run(SCRIPT, |input, builder| input.join_with_unmatched("j", global(builder), |_, _| ()).1), "a");
    for ending in ["in:c@500", "idle"] {
        let graced = run(&format!("in:a@5 restart right:r@1 {ending}"), |input, builder| {
            let rows = builder.table(&topic("right"), Store::new("right").versioned(MINUTE));
            input.join("j", rows.with_grace(ms(10)).close_when_idle(SECOND), |_, _| ())
        });
        assert_eq!(graced, "a", "{ending}");
    }
}

#[test]
fn a_join_of_streams_has_that_of_the_record_that_matched_or_closed_the_window() {
    let other =
        |builder: &Builder| builder.stream(&topic("right")).within(JoinWindow::of(ms(10)).close_when_idle(SECOND));
    assert_eq!(run("in:a@0 right:r@1 in:b@2", |input, builder| input.join("j", other(builder), |_, _| ())), "r b");
    for (ending, trace) in [("right:r@500 in:c@500", "r c"), ("idle", "-")] {
        let script = &format!("in:a@0 restart {ending}");
        assert_eq!(run(script, |input, builder| input.left_join("j", other(builder), |_, _| ())), trace);
        assert_eq!(run(script, |input, builder| input.outer_join("j", other(builder), |_, _| ())), trace);
        assert_eq!(run(script, |input, builder| input.join_with_unmatched("j", other(builder), |_, _| ()).1), "a");
    }
    // Its window has closed already, so it does not wait.
    assert_eq!(run("right:r@500 in:a@0", |input, builder| input.left_join("j", other(builder), |_, _| ())), "a");
}

#[test]
fn a_join_of_tables_has_that_of_the_record_that_changed_either_side() {
    const SCRIPT: &str = "in:a@0 commit right:r@1 commit in:b@2";
    let (left, key) = (|input: Input| input.to_table("left"), |key: &String, _: &String| Some(key.clone()));
    assert_eq!(run(SCRIPT, |it, builder| left(it).join(right(builder), |_, _| ()).to_stream()), "r b");
    assert_eq!(run(SCRIPT, |it, builder| left(it).left_join(right(builder), |_, _| ()).to_stream()), "a r b");
    assert_eq!(run(SCRIPT, |it, builder| left(it).outer_join(right(builder), |_, _| ()).to_stream()), "a r b");
    for is_cached in [true, false] {
        let inner = run(SCRIPT, |input, builder| {
            left(input).join_by_foreign_key(store(is_cached), right(builder), key, |_, _| 0).to_stream()
        });
        let outer = run(SCRIPT, |input, builder| {
            left(input).left_join_by_foreign_key(store(is_cached), right(builder), key, |_, _| 0).to_stream()
        });
        assert_eq!([inner, outer], ["r b", "a r b"]);
    }
}

#[test]
fn async_steps_keep_each_records_own() {
    assert_eq!(run(TWO, |input, _| input.map_values_async("call", async |_, it| Ok(it))), "a b");
    assert_eq!(run(TWO, |input, _| input.map_async("call", async |_, it| Ok((0, it)))), "a b");
    assert_eq!(run(TWO, |input, _| input.filter_async("call", async |_, it| Ok(it == "b"))), "b");
    assert_eq!(run(TWO, |input, _| input.map_batches_async("call", 2, async |all| Ok(all))), "a b");
    let lookup = Lookup::new(MINUTE, async |key: &String| Ok(key.len()));
    assert_eq!(run(TWO, |input, _| input.look_up_async("call", |key, _| key.clone(), lookup, |_, _| ())), "a b");
}

#[test]
fn late_records_and_those_from_the_future_keep_their_own() {
    let late =
        run("in:a@500 in:b@0", |it, _| it.group_by_key().windowed_by(Tumbling::of(ms(10))).with_late().count("n").1);
    assert_eq!(late, "b");
    let diverted = run("soon:a@0 soon:b@500", |_, builder| {
        builder.stream(Source::new(&topic("soon")).divert_future(ms(10), &topic("out"))).filter(|_, _| false)
    });
    assert_eq!(diverted, "b");
}

#[test]
fn a_dead_letter_has_that_of_the_record_or_the_result_that_failed() {
    assert_eq!(run_forgiving(TWO, |input, _| fail(input)), "a b");
    assert_eq!(run_forgiving("n:a@0", |_, builder| builder.stream(&Topic::<String, i64>::new("n"))), "a");
    assert_eq!(run_forgiving(TWO, |input, _| fail(input.group_by_key().count("n").to_stream())), "b");
    assert_eq!(
        run_forgiving(TWO, |input, _| input.map_values_async::<()>("call", async |_, _| Err("no".into()))),
        "a b"
    );
    let windows = |input: Input| input.group_by_key().windowed_by(Tumbling::of(ms(10)));
    const CLOSED: &str = "in:a@0 restart in:b@500";
    assert_eq!(run_forgiving(CLOSED, |input, _| fail(windows(input).emit_on_close().count("n").to_stream())), "b");
    let suppressed = |input| windows(input).count("n").suppress("final", Suppress::until_window_closes()).to_stream();
    assert_eq!(run_forgiving(CLOSED, |input, _| fail(suppressed(input))), "a");
    let other = |builder: &Builder| builder.stream(&topic("right")).within(JoinWindow::of(ms(10)));
    assert_eq!(run_forgiving(CLOSED, |input, builder| fail(input.left_join("j", other(builder), |_, _| ()))), "b");
    assert_eq!(
        run_forgiving(CLOSED, |it, builder| fail(it.join_with_unmatched("j", other(builder), |_, _| ()).1)),
        "a"
    );
}
