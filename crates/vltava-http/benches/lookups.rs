//! Key look-ups a second, beside an axum route that does nothing. Each server has one thread, and so has the load.

use std::error::Error;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::Router;
use futures_util::future::try_join_all;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder as Runtimes, Runtime};
use vltava::prelude::*;
use vltava_http::Http;

const KEYS: u32 = 1_000_000;
const CONNECTIONS: usize = 32;
const TURN: Duration = Duration::from_secs(3);
const TURNS: usize = 5;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let config =
        Config::new("lookups").set("bootstrap.servers", format!("embedded:{}", dir.path().join("broker").display()));
    let config = config.set("state.dir", dir.path().display()).set("application.server", "127.0.0.1:0");
    let (cluster, topic) = (Cluster::connect(&config)?, Topic::<Text, Text>::new("rows"));
    cluster.create_table_topic(&topic, 4)?;
    cluster.send(&topic, (0..KEYS).map(|key| (format!("k{key}").into(), format!("{key:0100}").into())))?;
    let app = || {
        let builder = Builder::new();
        builder.table(&topic, "rows");
        App::new(builder.build()?, config.clone())
    };

    // After a restart, every look-up reads the store's files.
    app()?.run_until_drained()?;
    let mut app = app()?;
    let ours = Http::new().expose(&app.query::<Text, Text>("rows")?).serve(&mut app)?.ok_or("nothing listens")?;
    let running = app.start()?;
    running.wait_ready(MINUTE)?;

    let (servers, load, mut rates) = ([empty_server()?, ours], runtime()?, [Vec::new(), Vec::new()]);
    for _ in 0..TURNS {
        for (&server, rates) in servers.iter().zip(&mut rates) {
            let asked = load.block_on(try_join_all((0..CONNECTIONS).map(|_| ask_for_a_turn(server))))?;
            rates.push(asked.iter().sum::<u64>() / TURN.as_secs());
        }
    }
    rates.iter_mut().for_each(|rates| rates.sort_unstable());
    let [empty, ours] = rates.map(|rates| rates[TURNS / 2]);
    println!(
        "an empty route: {empty} a second\nkey look-ups:   {ours} a second, or {:.2} of that",
        ours as f64 / empty as f64
    );
    Ok(running.close()?)
}

fn runtime() -> Result<Runtime> {
    Ok(Runtimes::new_current_thread().enable_all().build()?)
}

fn empty_server() -> Result<SocketAddr> {
    let (runtime, router) =
        (runtime()?, Router::new().route("/stores/{store}/keys/{key}", axum::routing::get(async || {})));
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let address = listener.local_addr()?;
    std::thread::spawn(move || runtime.block_on(axum::serve(listener, router).into_future()));
    Ok(address)
}

/// Asks for one random key after another, and says for how many.
async fn ask_for_a_turn(server: SocketAddr) -> Result<u64> {
    let (mut stream, began) = (BufReader::new(TcpStream::connect(server).await?), Instant::now());
    let (mut count, mut head, mut body) = (0, String::new(), Vec::new());
    while began.elapsed() < TURN {
        let request = format!("GET /stores/rows/keys/k{} HTTP/1.1\r\nhost: localhost\r\n\r\n", fastrand::u32(..KEYS));
        stream.write_all(request.as_bytes()).await?;
        head.clear();
        while stream.read_line(&mut head).await? > 2 {}
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "))
            .filter(|_| head.starts_with("HTTP/1.1 200"));
        body.resize(length.ok_or_else(|| format!("the answer is {head}"))?.parse()?, 0);
        stream.read_exact(&mut body).await?;
        count += 1;
    }
    Ok(count)
}
