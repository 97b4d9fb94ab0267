//! Who listens where, and what each machine's link does to the traffic on it.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::mpsc;
use vltava_host::{BoxFuture, Listener, Socket};

use super::{Api, Process, Time, lock, pipe};

/// Which of a machine's traffic a partition holds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Inbound,
    Outbound,
    Both,
}

/// What befalls one request, and so all that follows it on its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mishap {
    /// It arrives this much later, even if its sender has hung up by then.
    Delay(Duration),
    /// It never arrives. With `reset` the sender sees the connection end, and otherwise only silence.
    LoseRequest { reset: bool },
    /// It arrives, and its reply does not.
    LoseReply { reset: bool },
}

/// A machine's connection to the network.
#[derive(Default)]
pub(crate) struct Link(Mutex<Conditions>);

#[derive(Default)]
struct Conditions {
    latency: Duration,
    /// A longer latency, and when it ends.
    congestion: (Duration, Time),
    inbound_cut_until: Time,
    outbound_cut_until: Time,
    /// Each awaits the next request of its kind, until a time.
    mishaps: Vec<(Api, Mishap, Time)>,
    /// The kinds of request that have been sent since they were last asked for.
    sent: Vec<Api>,
}

impl Link {
    /// A link that delays each packet by up to `latency`.
    pub(crate) fn new(latency: Duration) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Conditions { latency, ..Conditions::default() })))
    }

    /// Holds traffic up until a time. As with TCP, what was sent meanwhile arrives afterwards.
    pub(crate) fn cut(&self, direction: Direction, until: Time) {
        let mut link = lock(&self.0);
        if direction != Direction::Outbound {
            link.inbound_cut_until = until.max(link.inbound_cut_until);
        }
        if direction != Direction::Inbound {
            link.outbound_cut_until = until.max(link.outbound_cut_until);
        }
    }

    pub(crate) fn congest(&self, latency: Duration, until: Time) {
        lock(&self.0).congestion = (latency, until);
    }

    /// Has `mishap` befall the next request of a kind, if one is sent before `expiry`.
    pub(crate) fn ambush(&self, api: Api, mishap: Mishap, expiry: Time) {
        lock(&self.0).mishaps.push((api, mishap, expiry));
    }

    /// The kinds of request that have been sent since the last call.
    pub(crate) fn take_sent(&self) -> Vec<Api> {
        std::mem::take(&mut lock(&self.0).sent)
    }

    /// Notes a request, and says what befalls it.
    pub(super) fn pass(&self, api: Api, now: Time) -> Option<Mishap> {
        let mut link = lock(&self.0);
        link.sent.push(api);
        let index = link.mishaps.iter().position(|&(awaited, _, expiry)| awaited == api && now < expiry)?;
        Some(link.mishaps.remove(index).1)
    }

    /// When a packet can first cross, and the longest that it then takes.
    fn crossing(&self, direction: Direction, now: Time) -> (Time, Duration) {
        let link = lock(&self.0);
        let open_at = if direction == Direction::Inbound { link.inbound_cut_until } else { link.outbound_cut_until };
        (open_at.max(now), if now < link.congestion.1 { link.congestion.0 } else { link.latency })
    }
}

/// When a packet that a process sends now reaches the machine with the link `to`.
pub(super) fn arrival(from: &Process, to: &Link) -> Time {
    let now = from.world.now();
    let (out, into) = (from.link.crossing(Direction::Outbound, now), to.crossing(Direction::Inbound, now));
    out.0.max(into.0) + Duration::from_micros(from.world.rng().u64(1..=(out.1 + into.1).as_micros() as u64 + 1))
}

/// By address. An entry outlives its listener, as a machine does its process.
#[derive(Default)]
pub(super) struct Listeners(Mutex<BTreeMap<String, Port>>);

#[derive(Clone)]
struct Port {
    link: Arc<Link>,
    process: Weak<Process>,
    backlog: mpsc::UnboundedSender<Socket>,
}

pub(super) fn listen(process: &Arc<Process>, address: &str) -> io::Result<Box<dyn Listener>> {
    let mut ports = lock(&process.world.listeners.0);
    if ports.get(address).is_some_and(|port| !port.backlog.is_closed()) {
        return Err(io::ErrorKind::AddrInUse.into());
    }
    let (backlog, accepted) = mpsc::unbounded_channel();
    ports.insert(address.into(), Port { link: process.link.clone(), process: Arc::downgrade(process), backlog });
    Ok(Box::new(Backlog { address: address.into(), accepted: Mutex::new(accepted) }))
}

pub(super) async fn connect(client: &Arc<Process>, address: &str) -> io::Result<Socket> {
    let world = &client.world;
    let find = || lock(&world.listeners.0).get(address).cloned().ok_or(io::ErrorKind::HostUnreachable);
    let link = find()?.link;
    let answered_at = arrival(client, &link).max(client.link.crossing(Direction::Inbound, world.now()).0);
    world.clock.alarm(answered_at).await;

    let port = find()?;
    let server = port.process.upgrade().filter(|server| server.is_alive()).ok_or(io::ErrorKind::ConnectionRefused)?;
    let (near, far) = pipe::connection(client, &server);
    port.backlog.send(far).map_err(|_| io::ErrorKind::ConnectionRefused)?;
    Ok(near)
}

struct Backlog {
    address: String,
    accepted: Mutex<mpsc::UnboundedReceiver<Socket>>,
}

impl Listener for Backlog {
    fn address(&self) -> &str {
        &self.address
    }

    fn accept(&self) -> BoxFuture<'_, io::Result<Socket>> {
        let closed = || io::ErrorKind::NotConnected.into();
        Box::pin(poll_fn(move |context| {
            lock(&self.accepted).poll_recv(context).map(|socket| socket.ok_or_else(closed))
        }))
    }
}
