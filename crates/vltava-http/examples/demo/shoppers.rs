//! Made-up customers and their orders. A few orders are a stranger's, a few are invalid, and a few come late.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use vltava::prelude::*;

use crate::shop::{Customer, Order, Topics};

const NAMES: [&str; 8] = ["alena", "bohumil", "eliska", "jakub", "lucie", "milan", "tereza", "vaclav"];
const SURNAMES: [&str; 8] = ["benes", "dvorak", "fiala", "horak", "kral", "marek", "novak", "sykora"];
const CITIES: [&str; 5] = ["Praha", "Brno", "Ostrava", "Plzeň", "Český Krumlov"];
const PRODUCTS: [(&str, i64); 4] = [("paddle", 4900), ("life jacket", 6500), ("dry bag", 1900), ("river map", 700)];
const PAUSE: Duration = Duration::from_millis(100);

/// Writes every customer, as of some time before the oldest order.
pub(crate) fn register(cluster: &Cluster, topics: &Topics) -> vltava::Result<()> {
    let names = NAMES.iter().flat_map(|name| SURNAMES.map(|surname| format!("{name}.{surname}")));
    let time = now() - 600_000;
    cluster.send_records(&topics.customers, names.map(|name| Record::new(name.into(), customer(), time)))
}

/// Places orders, at a rate that swells and ebbs, until the other end of `closed` is dropped.
pub(crate) fn shop(cluster: &Cluster, topics: &Topics, closed: &Receiver<()>) {
    let start = Instant::now();
    while closed.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
        let seconds = start.elapsed().as_secs_f64();
        let count = 14.0 + 5.0 * (seconds / 7.0).sin() + 3.0 * (seconds / 19.0).sin();
        let moves = (fastrand::u8(..5) == 0).then(|| (name().into(), customer()));
        let sent = cluster
            .send(&topics.customers, moves)
            .and_then(|()| cluster.send_records(&topics.orders, (0..count as usize).map(|_| order())));
        if let Err(error) = sent {
            eprintln!("The shoppers could not order, and will try again: {error}");
        }
    }
}

fn order() -> Record<Text, Order> {
    let (product, cents_each) = pick(&PRODUCTS);
    let order = Order { product: product.into(), quantity: fastrand::i64(1..=4), cents_each };
    let mut record = Record::new(name().into(), order, now());
    match fastrand::u16(..1000) {
        0..50 => record.key = format!("guest-{}", fastrand::u16(1000..10_000)).into(),
        50..65 => record.timestamp -= fastrand::i64(20_000..90_000),
        65..72 => record.value.quantity = -fastrand::i64(0..3),
        _ => {}
    }
    record
}

fn name() -> String {
    format!("{}.{}", pick(&NAMES), pick(&SURNAMES))
}

fn customer() -> Customer {
    Customer { city: pick(&CITIES).into(), discount_percent: pick(&[0, 0, 5, 10]) }
}

fn pick<T: Copy>(choices: &[T]) -> T {
    choices[fastrand::usize(..choices.len())]
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}
