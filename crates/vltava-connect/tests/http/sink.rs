//! What a destination is sent, and what the sink makes of its answers.

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use serde_json::value::RawValue;
use vltava::DropReason;
use vltava::prelude::Json;
use vltava_connect::http::Endpoint;
use vltava_connect::testing::check_sink;

use crate::destination::{Destination, Reply};
use crate::rig::*;
use crate::wire::Port;

const FOR_EVER: Duration = Duration::MAX;

/// Drains a topic of those values into a sink, and gives the dead letters.
pub(crate) fn export<V: Codable + Send>(
    values: impl IntoIterator<Item = V>,
    sink: vltava::Result<impl SinkConnector<(), V>>,
    policy: &str,
) -> vltava::Result<Vec<V>> {
    let rig = Rig::new();
    let (input, letters) = (rig.topic::<(), V>("in", 1), rig.topic::<(), V>("letters", 1));
    rig.cluster.send(&input, values.into_iter().map(|value| ((), value))).unwrap();
    let config = rig.config("one").set("production.exception.handler", policy);
    let config =
        if policy == "fail" { config } else { config.set("errors.dead.letter.queue.topic.name", letters.name()) };
    let app = app(config, |builder| builder.export("out", &input, sink.unwrap()));
    let monitor = app.monitor();
    app.run_until_drained()?;
    eventually(|| rig.values(&letters).len() as u64 >= monitor.dropped(DropReason::DeadLettered));
    Ok(rig.values(&letters))
}

/// A sink with a destination that passes over repeats. Together they promise more than the sink alone.
struct Beside<S>(S, Destination);

impl<S: SinkConnector<(), i64>> SinkConnector<(), i64> for Beside<S> {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    async fn write(&self, inlet: &mut Inlet<(), i64>) -> Result<()> {
        self.0.write(inlet).await
    }
}

fn beside<S>(make: impl Fn(Endpoint) -> vltava::Result<S>) -> impl Fn() -> Beside<S> {
    move || {
        let destination = Destination::willing();
        Beside(make(Endpoint::at(&destination.url())).unwrap(), destination)
    }
}

#[test]
fn crashed_at_every_step_it_is_exactly_once_for_a_destination_that_goes_by_ids_or_single_keys() {
    let values = [1, 2, 2, 3, 4];
    let records = values.map(|value| Record::new((), value, 0));
    let batched = beside(|endpoint| endpoint.with_ids().linger(Duration::ZERO).json_arrays());
    check_sink(&records, &values, batched, |it| it.1.values_once_per_id()).unwrap();
    let bodies = values.map(|value| value.to_string());
    check_sink(&records, &bodies, beside(Endpoint::json_each), |it| it.1.bodies_once_per_key()).unwrap();
}

#[test]
fn a_batch_ends_at_its_count_or_its_bytes() {
    let (arrays, lines) = (Destination::willing(), Destination::willing());
    export(1..=5_i64, Endpoint::at(&arrays.url()).batch_records(2).linger(FOR_EVER).json_arrays(), "fail").unwrap();
    assert_eq!(arrays.bodies(), ["[1,2]", "[3,4]", "[5]"]);
    assert_eq!(arrays.requests()[0].header("content-type"), "application/json");

    let sink = Endpoint::at(&lines.url()).batch_bytes(6).linger(FOR_EVER).json_lines();
    export([1_i64, 2, 3, 44, 555, 7_777_777, 8], sink, "fail").unwrap();
    assert_eq!(lines.bodies(), ["1\n2\n3\n", "44\n", "555\n", "7777777\n", "8\n"]);
    assert_eq!(lines.requests()[0].header("content-type"), "application/x-ndjson");
}

#[test]
fn a_lingering_batch_outlasts_an_outage_unchanged_while_more_records_come() {
    let (rig, port) = (Rig::new(), Port::reserve());
    let input = rig.topic::<(), i64>("in", 1);
    let sink = Endpoint::at(&port.url()).json_arrays().unwrap();
    let running = app(rig.config("one"), |builder| builder.export("out", &input, sink)).start().unwrap();
    rig.cluster.send(&input, [((), 1)]).unwrap();
    eventually(|| running.metrics().wait().sum("vltava_connector_failures_total", &[]) >= Some(1.0));
    rig.cluster.send(&input, [((), 2), ((), 3)]).unwrap();
    let failures = || running.metrics().wait().sum("vltava_connector_failures_total", &[]);
    let so_far = failures();
    eventually(|| failures() > so_far);
    let destination = Destination::at(port.address, |_| Reply::Status(204));
    eventually(|| destination.bodies().concat().contains('3'));
    assert_eq!(destination.bodies(), ["[1]", "[2,3]"]);
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Unordered(HashMap<i64, i64>);

impl Codable for Unordered {
    type Codec = Json;
}

#[test]
fn what_may_pass_is_tried_again_with_the_same_key_and_bytes() {
    let troubles = [408, 409, 429, 500, 503].map(Reply::Status).into_iter().chain([Reply::HangUp, Reply::Silence]);
    let mut replies = troubles.flat_map(|trouble| [trouble, Reply::Status(201)]);
    let destination = Destination::new(move |_| replies.next().unwrap_or(Reply::Status(200)));
    let values = (0..7).map(|number| Unordered((0..20).map(|key| (key, number)).collect()));
    export(values, Endpoint::at(&destination.url()).timeout(Duration::from_secs(1)).json_each(), "fail").unwrap();
    assert_eq!((destination.bodies().len(), destination.bodies_once_per_key().len()), (14, 7));
    let key = destination.requests()[0].header("idempotency-key").to_owned();
    assert!(key.len() == 34 && key.starts_with('"') && key.ends_with('"'), "{key}");
}

#[test]
fn retry_after_is_heeded_as_seconds_and_as_a_date() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let destination = Destination::new(move |_| {
        let mut times = noted.lock().unwrap();
        times.push(Instant::now());
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(2));
        match times.len() {
            1 => Reply::With(413, "Retry-After: 1".into()),
            2 => Reply::With(503, format!("Retry-After: {date}")),
            3 => Reply::With(429, "Retry-After: soon".into()),
            _ => Reply::Status(200),
        }
    });
    export([1_i64], Endpoint::at(&destination.url()).json_arrays(), "fail").unwrap();
    let times = times.lock().unwrap();
    assert_eq!(times.len(), 4);
    assert!(times[..3].windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(1)), "{times:?}");
}

#[test]
fn a_refusal_is_narrowed_to_the_guilty_records_and_the_rest_arrive_in_order() {
    const HUGE: i64 = 1_000_000_000_000_000;
    let taken = Arc::new(Mutex::new(Vec::new()));
    let noted = taken.clone();
    let destination = Destination::new(move |request| {
        let values: Vec<i64> = serde_json::from_str(&request.body).unwrap();
        Reply::Status(match () {
            () if request.body.len() > 16 => 413,
            () if values.contains(&-1) => 400,
            () if values.contains(&-2) => 422,
            () => {
                noted.lock().unwrap().extend(values);
                200
            }
        })
    });
    let sink = || Endpoint::at(&destination.url()).batch_records(10).linger(FOR_EVER).quotes_answers().json_arrays();
    let values = [1, -1, 2, 3, 4, 5, -2, 6, 7, 8, 9, HUGE].into_iter().chain(10..40);
    assert_eq!(export(values, sink(), "dead_letter").unwrap(), [-1, -2, HUGE]);
    assert_eq!(*taken.lock().unwrap(), Vec::from_iter(1..40));
    // Once it has met the limit, it keeps within it.
    assert_eq!(destination.bodies_once_per_key().iter().filter(|body| body.len() > 16).count(), 2);

    let error = export([1, -2], sink(), "fail").unwrap_err().to_string();
    assert!(
        error.contains("offset 1") && error.ends_with(r#"422 Unprocessable Entity with "POST /in HTTP/1.1""#),
        "{error}"
    );
}

/// Text that is passed on as the JSON that it should be.
#[derive(Clone, Debug)]
struct Verbatim(Text);

impl serde::Serialize for Verbatim {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

#[test]
fn raw_json_keeps_to_its_line_and_what_is_not_json_is_rejected() {
    let destination = Destination::willing();
    let records = ["{\"a\":\r\n1}", "oops", "1.10"].map(|text| Record::new((), Verbatim(text.into()), 0));
    let make = || Endpoint::at(&destination.url()).json_lines().unwrap();
    let expected = ["{\"a\":  1}\n", "1.10\n"].map(String::from);
    check_sink(&records, &expected, make, |_| destination.bodies_once_per_key()).unwrap();
}
