//! Prices orders by asking an HTTP service, many at a time. It starts the service and a broker itself.

use std::net::SocketAddr;

use http_body_util::{BodyExt, Empty};
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use vltava::BoxError;
use vltava::prelude::*;

fn price_orders(builder: &Builder, service: SocketAddr) {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    builder
        .stream(&Topic::<i64, i64>::new("orders"))
        .map_values_async(Calls::named("price").concurrency(50).timeout(5 * SECOND), async move |_, product| {
            let response = client.get(format!("http://{service}/prices/{product}").parse()?).await?;
            if !response.status().is_success() {
                return Err(format!("the service answered {}", response.status()).into());
            }
            let body = response.into_body().collect().await?.to_bytes();
            Ok(str::from_utf8(&body)?.parse::<i64>()?)
        })
        .to(&Topic::new("priced-orders"));
}

/// A service that takes 10 ms to say that a product costs a hundred times its number.
async fn serve(listener: tokio::net::TcpListener) -> std::io::Result<()> {
    let price = |request: Request<Incoming>| async move {
        tokio::time::sleep(10 * MILLISECOND).await;
        let product = request.uri().path().trim_start_matches("/prices/").parse::<i64>();
        product.map(|product| Response::new(product.saturating_mul(100).to_string()))
    };
    loop {
        let (socket, _) = listener.accept().await?;
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service_fn(price)));
    }
}

fn demonstrate() -> Result<Vec<(i64, i64)>, BoxError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let service = listener.local_addr()?;
    std::thread::spawn(move || runtime.block_on(serve(listener)));

    let data = tempfile::tempdir()?;
    let config = Config::new("pricing")
        .set("bootstrap.servers", format!("embedded:{}", data.path().join("broker").display()))
        .set("state.dir", data.path().join("state").display());
    let (orders, priced) = (Topic::<i64, i64>::new("orders"), Topic::<i64, i64>::new("priced-orders"));
    let cluster = Cluster::connect(&config)?;
    cluster.create_topic(&orders, 1)?;
    cluster.create_topic(&priced, 1)?;
    cluster.send(&orders, (0..1000).map(|order| (order, order % 7)))?;

    let builder = Builder::new();
    price_orders(&builder, service);
    App::new(builder.build()?, config)?.run_until_drained()?;
    cluster.read(&priced)?.map(|record| Ok(record.map(|record| (record.key, record.value))?)).collect()
}

fn main() -> Result<(), BoxError> {
    let priced = demonstrate()?;
    println!("{} orders were priced, beginning with {:?}", priced.len(), Vec::from_iter(priced.iter().take(3)));
    Ok(())
}

#[test]
fn every_order_is_priced_in_its_turn() {
    assert_eq!(demonstrate().unwrap(), Vec::from_iter((0..1000).map(|order| (order, order % 7 * 100))));
}
