//! What a running application says of itself.

use vltava::client::Wait;
use vltava::metrics::{Counter as Refunds, Gauge, Histogram};
use vltava::{Monitor, Remedy, State, TaskRole};

use crate::support::*;

/// Waits until a metric, without its prefix, sums to `expected` over the samples with these labels.
#[track_caller]
fn await_metric(monitor: &Monitor, name: &str, labels: &[(&str, &str)], expected: impl Fn(f64) -> bool) {
    eventually(|| monitor.metrics().wait().sum(&format!("vltava_{name}"), labels).is_some_and(&expected));
}

#[test]
fn records_are_counted_at_each_operator_and_wherever_they_are_lost() {
    let rig = Rig::new();
    let (input, side, output) =
        (rig.topic::<Text, Text>("in", 1), rig.topic::<Text, Text>("side", 1), rig.topic::<Text, Text>("out", 1));
    rig.send(&side, [("known", "row", 0)]);
    rig.send(&input, [("known", "a", 100), ("known", "", 101), ("stranger", "b", 102), ("known", "late", 1)]);
    let app = app(rig.config(), |builder| {
        let filled = builder.stream(&input).filter(|_, value| !value.is_empty()).named("filled");
        filled.clone().group_by_key().windowed_by(Tumbling::of(10 * MILLISECOND)).count("windows");
        let joined = filled.join("lookup", &builder.table(&side, "rows"), |value, _| value.clone());
        joined.map_values_async("ask", async |_, value| Ok(value)).to(&output);
    });
    let running = app.start().unwrap();

    let exactly = |name, labels: &[(&str, &str)], count| await_metric(&running, name, labels, |it| it == count);
    exactly("records_consumed_total", &[("topic", input.name())], 4.0);
    exactly("operator_records_total", &[("operator", "filled")], 4.0);
    exactly("operator_records_total", &[("operator", "windows")], 3.0);
    exactly("records_produced_total", &[("topic", output.name())], 2.0);
    exactly("join_matches_total", &[("join", "lookup")], 2.0);
    exactly("join_misses_total", &[("join", "lookup"), ("reason", "no_row")], 1.0);
    exactly("dropped_records_total", &[("reason", "late")], 1.0);
    exactly("async_calls_total", &[("operator", "ask"), ("outcome", "ok")], 2.0);
    exactly("async_calls_in_flight", &[], 0.0);
    exactly("record_latency_seconds_bucket", &[("topic", input.name()), ("le", "86400")], 0.0);
    exactly("record_latency_seconds_count", &[("topic", input.name())], 4.0);
    exactly("tasks", &[("role", "active")], 1.0);
    exactly("state", &[("state", "running")], 1.0);
    for name in ["commit_duration_seconds_count", "rebalances_total", "store_memory_bytes", "memory_used_bytes"] {
        await_metric(&running, name, &[], |it| it > 0.0);
    }
    let [late] = &running.recent_drops()[..] else { panic!("{:?}", running.recent_drops()) };
    assert_eq!((late.timestamp, late.stream_time, late.origin.as_ref().unwrap().offset()), (1, 102, 3));
    eventually(|| {
        running.tasks().iter().map(|it| (it.role, it.thread, it.stream_time)).eq([(
            TaskRole::Active,
            Some(1),
            Some(102),
        )])
    });

    let monitor = Monitor::clone(&running);
    running.close().unwrap();
    assert_eq!(monitor.metrics().wait().sum("vltava_store_memory_bytes", &[]), Some(0.0));
    assert!(!monitor.has_settled() && monitor.tasks().is_empty());
}

#[test]
fn lag_grows_while_an_application_is_paused_and_a_restore_is_counted() {
    let rig = Rig::new();
    let counter = KeyCount::new(&rig, 1);
    counter.count(&rig, "a b c");
    rig.wipe_state();
    let running = counter.app(rig.config().set("state.checkpoint.interval.ms", 50)).start().unwrap();
    running.pause();
    eventually(|| running.state() == State::Paused);
    await_metric(&running, "restored_records_total", &[("store", "counts")], |it| it == 3.0);
    await_metric(&running, "store_disk_bytes", &[("store", "counts")], |it| it > 0.0);

    counter.send(&rig, "a b");
    await_metric(&running, "lag_records", &[("partition", "0")], |it| it == 2.0);
    running.resume();
    await_metric(&running, "lag_records", &[], |it| it == 0.0);
}

#[test]
fn failures_of_threads_records_and_the_client_are_shown() {
    let rig = Rig::new();
    let (proxy, input, tries) = (Proxy::new(&rig), rig.topic::<Text, i64>("in", 1), Counter::default());
    rig.send(&rig.named::<Text, Text>("in"), [("bad", "no number", 1), ("good", "8 bytes!", 2)]);
    let config = proxy.config(&rig).set("deserialization.exception.handler", "skip");
    let app =
        app(config, |builder| builder.stream(&input).for_each(move |_, _| assert!(tries.add(1) > 0, "only once")));
    let running = app.on_thread_failure(|_| Remedy::ReplaceThread).start().unwrap();
    rig.await_committed(&input);

    await_metric(&running, "thread_failures_total", &[], |it| it == 1.0);
    assert_says(running.last_error().unwrap(), &["only once"]);
    assert_eq!((running.trouble(), running.has_settled()), (None, true));
    let skipped = &running.recent_drops()[0];
    assert_eq!(skipped.key.as_deref(), Some(&b"bad"[..]));
    assert_says(skipped.error.as_ref().unwrap(), &["offset 0", "takes 8 bytes"]);
    proxy.cut_off();
    await_metric(&running, "client_errors_total", &[("kind", "unreachable")], |it| it > 0.0);
    let _ = running.close_within(Duration::ZERO);
}

#[test]
fn an_instance_that_has_failed_is_not_live() {
    let rig = Rig::new();
    let input = rig.topic::<Text, Text>("in", 1);
    rig.send(&input, [("k", "v", 1)]);
    let running =
        app(rig.config(), |builder| builder.stream(&input).for_each(|_, _| panic!("on purpose"))).start().unwrap();
    eventually(|| running.trouble().is_some_and(|trouble| trouble.contains("on purpose")));
}

#[test]
fn an_instance_whose_global_store_is_stuck_is_not_live() {
    let (rig, gate) = (Rig::new(), Gate::default());
    let (side, held) = (rig.topic::<Text, Text>("side", 1), gate.clone());
    rig.send(&side, [("k", "v", 1)]);
    let fill = move |_, _: &mut vltava::GlobalWriter<Text, Text>| {
        held.pass();
        Ok(())
    };
    let app = app(rig.config().set("thread.stuck.ms", 50), |builder| drop(builder.global_store(&side, "rows", fill)));
    let running = app.start().unwrap();
    gate.await_arrival();
    eventually(|| running.trouble().is_some_and(|trouble| trouble.contains("fills global stores has been stuck")));
    gate.open();
    eventually(|| running.trouble().is_none());
}

#[test]
fn a_users_metrics_are_checked_and_shown_in_prometheuss_format() {
    let app = app(Config::new("shop").set("bootstrap.servers", "localhost:1"), |builder| {
        builder.stream(&Topic::<Text, Text>::new("in")).for_each(|_, _| {})
    });
    let (refunds, sizes) = (Refunds::default(), Histogram::new(&[10.0, 1.0]));
    app.measure("refunds_total", "Two\nlines.", &[("shop", "a \"b\" \\")], &refunds).unwrap();
    app.measure("sizes", "Sizes.", &[], &sizes).unwrap();
    refunds.add(2);
    [0.5, 5.0, 50.0, f64::NAN].into_iter().for_each(|size| sizes.observe(size));
    let lines = [
        r"# HELP refunds_total Two\nlines.",
        "# TYPE refunds_total counter",
        r#"refunds_total{application="shop",shop="a \"b\" \\"} 2"#,
        "# HELP sizes Sizes.",
        "# TYPE sizes histogram",
        r#"sizes_bucket{application="shop",le="1"} 1"#,
        r#"sizes_bucket{application="shop",le="10"} 2"#,
        r#"sizes_bucket{application="shop",le="+Inf"} 3"#,
        r#"sizes_sum{application="shop"} 55.5"#,
        r#"sizes_count{application="shop"} 3"#,
    ];
    assert_eq!(Vec::from_iter(app.monitor().metrics().wait().to_string().lines().take(lines.len())), lines);

    let gauge = Gauge::default();
    for (name, label, why) in [
        ("a-b", "x", "letters"),
        ("vltava_x", "x", "vltava_"),
        ("x_total", "x", "counters"),
        ("x", "le", "label"),
        ("sizes", "x", "another kind"),
    ] {
        assert_fails(app.measure(name, "", &[(label, "")], &gauge), ErrorKind::Config, &[name, why]);
    }
    assert_fails(app.measure("sizes", "", &[], &sizes), ErrorKind::Config, &["exists"]);
}
