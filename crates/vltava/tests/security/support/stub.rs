//! A broker with no topics, whose answers a test can replace.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use vltava_wire::frame::{self, RequestHeader};

use super::*;

pub(crate) trait Duplex: Read + Write {}

impl<T: Read + Write> Duplex for T {}

/// Serves each connection to a new port on a thread of its own. The port is kept until the process ends.
pub(crate) fn listen(
    tls: Option<Arc<ServerConfig>>,
    serve: impl Fn(&TcpStream, &mut dyn Duplex) -> Option<()> + Send + Sync + 'static,
) -> String {
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (tls, serve) = (tls.clone(), serve.clone());
            thread::spawn(move || {
                socket.set_nodelay(true).ok()?;
                match tls {
                    Some(tls) => serve(&socket, &mut StreamOwned::new(ServerConnection::new(tls).unwrap(), &socket)),
                    None => serve(&socket, &mut &socket),
                };
                // Closing with input unread would reset the connection, and might lose what was written last.
                socket.shutdown(Shutdown::Write).ok()?;
                std::io::copy(&mut &socket, &mut std::io::sink()).ok()
            });
        }
    });
    address
}

type Handler = Arc<dyn Fn(&RequestHeader, Bytes) -> Option<Bytes> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Stub {
    pub(crate) address: Arc<str>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    handlers: BTreeMap<i16, Handler>,
    sockets: Vec<TcpStream>,
    /// How many more connections to close without a word.
    rebuffs: usize,
}

impl Stub {
    pub(crate) fn new() -> Self {
        Self::with_tls(None)
    }

    pub(crate) fn with_tls(tls: Option<Arc<ServerConfig>>) -> Self {
        let shared = Arc::<Mutex<Shared>>::default();
        let served = shared.clone();
        let stub = Self { address: listen(tls, move |socket, stream| serve(&served, socket, stream)).into(), shared };
        stub.offer(|_| 20);
        stub.advertise(&[&stub.address]);
        stub.on(|_: SaslHandshakeRequest| Some(Default::default()));
        stub
    }

    /// From now on `answer` responds to each request of this kind, or with `None` hangs up. It may block.
    pub(crate) fn on<R: Request>(&self, answer: impl Fn(R) -> Option<R::Response> + Send + Sync + 'static) {
        self.on_frame(R::KEY, move |&RequestHeader { version, correlation_id, .. }, rest| {
            let response = answer(frame::read_request(rest, version).unwrap())?;
            Some(frame::write_response::<R>(&response, version, correlation_id).unwrap().join())
        });
    }

    /// From now on each request of this kind gets `response`, and the connection breaks right behind it.
    ///
    /// Kafka breaks it by hanging up, which a client may or may not notice in the same read. A length that no frame can
    /// have goes in one write with the response, so the two always come together.
    pub(crate) fn refuse<R: Request<Response: Sync>>(&self, response: R::Response) {
        self.on_frame(R::KEY, move |&RequestHeader { version, correlation_id, .. }, _| {
            let frame = frame::write_response::<R>(&response, version, correlation_id).unwrap().join();
            Some([&frame[..], &u32::MAX.to_be_bytes()].concat().into())
        });
    }

    pub(crate) fn on_frame(
        &self,
        key: i16,
        answer: impl Fn(&RequestHeader, Bytes) -> Option<Bytes> + Send + Sync + 'static,
    ) {
        self.shared.lock().unwrap().handlers.insert(key, Arc::new(answer));
    }

    /// Sets the highest version of each request.
    pub(crate) fn offer(&self, highest: fn(i16) -> i16) {
        self.on(move |_: ApiVersionsRequest| {
            let api_keys = (0..64).map(|api_key| ApiVersion { api_key, min_version: 0, max_version: highest(api_key) });
            Some(ApiVersionsResponse { api_keys: api_keys.collect(), ..Default::default() })
        });
    }

    pub(crate) fn advertise(&self, brokers: &[&str]) {
        let response = metadata(brokers, &[]);
        self.on(move |_: MetadataRequest| Some(response.clone()));
    }

    /// Records what each authentication says, and has `answer` respond.
    pub(crate) fn authenticate(
        &self,
        answer: impl Fn(&str) -> SaslAuthenticateResponse + Send + Sync + 'static,
    ) -> Arc<Mutex<Vec<String>>> {
        let messages = Arc::<Mutex<Vec<String>>>::default();
        let recorded = messages.clone();
        self.on(move |request: SaslAuthenticateRequest| {
            let message = str::from_utf8(&request.message.0).unwrap();
            recorded.lock().unwrap().push(message.into());
            Some(answer(message))
        });
        messages
    }

    pub(crate) fn rebuff(&self, connections: usize) {
        self.shared.lock().unwrap().rebuffs = connections;
    }

    /// How many connections it has served.
    pub(crate) fn connections(&self) -> usize {
        self.shared.lock().unwrap().sockets.len()
    }

    pub(crate) fn hang_up(&self) {
        self.shared.lock().unwrap().sockets.iter().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }
}

/// These brokers, and these topics with one partition each.
pub(crate) fn metadata(brokers: &[&str], topics: &[&str]) -> MetadataResponse {
    let broker = |(node_id, address): (i32, &&str)| {
        let (host, port) = address.split_once(':').unwrap();
        MetadataBroker { node_id, host: host.into(), port: port.parse().unwrap(), rack: None }
    };
    let topic =
        |&name: &&str| MetadataTopic { name: name.into(), partitions: vec![Default::default()], ..Default::default() };
    MetadataResponse {
        brokers: (0..).zip(brokers).map(broker).collect(),
        topics: topics.iter().map(topic).collect(),
        ..Default::default()
    }
}

fn serve(shared: &Mutex<Shared>, socket: &TcpStream, stream: &mut dyn Duplex) -> Option<()> {
    match &mut *shared.lock().unwrap() {
        Shared { rebuffs: 0, sockets, .. } => sockets.push(socket.try_clone().unwrap()),
        Shared { rebuffs, .. } => {
            *rebuffs -= 1;
            return None;
        }
    }
    loop {
        let mut length = [0; 4];
        stream.read_exact(&mut length).ok()?;
        // Like Kafka, it takes the start of a TLS handshake for a frame that is too large.
        let mut request = vec![0; Some(u32::from_be_bytes(length) as usize).filter(|&length| length < 1 << 20)?];
        stream.read_exact(&mut request).ok()?;
        let (header, rest) = frame::read_request_header(request.into()).unwrap();
        let handler = shared.lock().unwrap().handlers.get(&header.api_key)?.clone();
        stream.write_all(&handler(&header, rest)?).ok()?;
    }
}
