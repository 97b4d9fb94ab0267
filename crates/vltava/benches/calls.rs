//! Calls of 10 ms on one partition, blocking and async: `cargo bench -p vltava --bench calls`.

use std::time::{Duration, Instant};

use vltava::BoxError;
use vltava::prelude::*;

const CALL: Duration = Duration::from_millis(10);

/// Gives the records a second, from the application's start to its close. Each output is checked.
fn measure(records: i64, step: impl FnOnce(Stream<i64, i64>) -> Stream<i64, i64>) -> Result<f64, BoxError> {
    let data = tempfile::tempdir()?;
    let config = Config::new("calls")
        .set("bootstrap.servers", format!("embedded:{}", data.path().join("broker").display()))
        .set("state.dir", data.path().join("state").display())
        .set("processing.guarantee", "exactly_once_v2");
    let (input, output, cluster) = (Topic::new("in"), Topic::new("out"), Cluster::connect(&config)?);
    cluster.create_topic(&input, 1)?;
    cluster.create_topic(&output, 1)?;
    cluster.send(&input, (0..records).map(|number| (number, number)))?;

    let (builder, began) = (Builder::new(), Instant::now());
    step(builder.stream(&input)).to(&output);
    App::new(builder.build()?, config)?.run_until_drained()?;
    let rate = records as f64 / began.elapsed().as_secs_f64();

    let found =
        cluster.read(&output)?.map(|record| record.map(|record| record.value)).collect::<Result<Vec<_>, _>>()?;
    if found.into_iter().eq((0..records).map(|number| 2 * number)) { Ok(rate) } else { Err("wrong output".into()) }
}

fn main() -> Result<(), BoxError> {
    let blocking = measure(500, |stream| {
        stream.map_values(|number| {
            std::thread::sleep(CALL);
            2 * number
        })
    })?;
    println!("blocking: {blocking:.0} records a second");
    for concurrency in [100, 1000] {
        let rate = measure(300 * concurrency as i64, |stream| {
            stream.map_values_async(Calls::named("double").concurrency(concurrency), async |_, number| {
                tokio::time::sleep(CALL).await;
                Ok(2 * number)
            })
        })?;
        println!("{concurrency} calls at once: {rate:.0} records a second, {:.0} times as many", rate / blocking);
    }
    Ok(())
}
