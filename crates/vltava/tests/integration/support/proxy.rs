//! Stands between clients and one broker, so that a test can drop, delay, refuse or alter what passes.
//!
//! Like a broker, it serves one request of a connection at a time.

use std::any::Any;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use vltava_client::Client;
use vltava_wire::frame::{self, RequestHeader};
use vltava_wire::messages::*;
use vltava_wire::{Pieces, Uuid};

use super::*;

/// Passes a request on to the broker. There is no response if the broker hangs up.
pub(crate) type Forward<'a, R> = &'a mut dyn FnMut(R) -> Option<<R as Request>::Response>;

type Interceptor = Arc<dyn Fn(&RequestHeader, Bytes, &mut Line) -> Option<Pieces> + Send + Sync>;

pub(crate) struct Proxy {
    pub(crate) address: String,
    /// `None` once it is cut off.
    shared: Arc<Mutex<Option<Shared>>>,
    manifest: Manifest,
}

/// The application's manifest topic. Reads and writes of it always pass, so a test's are those of records and rows.
#[derive(Clone)]
struct Manifest {
    name: String,
    client: Client,
}

impl Manifest {
    fn is_subject_of(&self, request: &dyn Any) -> bool {
        let has_id = |id| block_on(self.client.topics(&[&self.name])).unwrap().values().any(|found| found.id == id);
        let is_fetched = |topic: &FetchTopic| topic.name == self.name || has_id(topic.topic_id);
        // It is fetched without a wait, which spares the other fetches the question.
        request.downcast_ref().is_some_and(|it: &FetchRequest| it.max_wait_ms == 0 && it.topics.iter().any(is_fetched))
            || request.downcast_ref().is_some_and(|it: &ProduceRequest| it.topics[0].name == self.name)
    }
}

#[derive(Default)]
struct Shared {
    interceptors: BTreeMap<i16, Interceptor>,
    clients: Vec<Weak<TcpStream>>,
}

impl Proxy {
    pub(crate) fn new(rig: &Rig) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, broker) = (listener.local_addr().unwrap(), rig.bootstrap.clone());
        let manifest = Manifest { name: format!("{}-vltava-manifest", rig.id), client: rig.client.clone() };
        let proxy =
            Self { address: address.to_string(), manifest, shared: Arc::new(Mutex::new(Some(Shared::default()))) };
        let shared = proxy.shared.clone();
        // It keeps its port until the process ends, so a client that still retries cannot reach another test's broker.
        thread::spawn(move || {
            for client in listener.incoming().flatten().map(Arc::new) {
                match &mut *shared.lock().unwrap() {
                    Some(shared) => shared.clients.push(Arc::downgrade(&client)),
                    None => continue,
                }
                let (shared, broker) = (shared.clone(), broker.clone());
                thread::spawn(move || {
                    Line { broker: TcpStream::connect(broker).ok()?, address }.serve(&client, &shared)
                });
            }
        });
        proxy
    }

    /// The rig's settings, for an application that goes through the proxy.
    pub(crate) fn config(&self, rig: &Rig) -> Config {
        rig.config().set("bootstrap.servers", &self.address)
    }

    pub(crate) fn client(&self) -> Client {
        connect(&self.address)
    }

    /// From now on `answer` responds to each request of this kind, or with `None` hangs up. It may block.
    pub(crate) fn intercept<R: Request>(
        &self,
        answer: impl Fn(R, Forward<'_, R>) -> Option<R::Response> + Send + Sync + 'static,
    ) {
        let manifest = self.manifest.clone();
        let interceptor: Interceptor = Arc::new(move |header, rest, line| {
            let RequestHeader { version, correlation_id, .. } = *header;
            let mut forward = |request: R| {
                let request = frame::write_request(&request, version, correlation_id, "proxy").unwrap();
                let response = line.exchange(header, &request)?.join().slice(4..);
                Some(frame::read_response::<R>(response, version, correlation_id).unwrap())
            };
            let request: R = frame::read_request(rest, version).unwrap();
            let response =
                if manifest.is_subject_of(&request) { forward(request) } else { answer(request, &mut forward) }?;
            Some(frame::write_response::<R>(&response, version, correlation_id).unwrap())
        });
        self.shared.lock().unwrap().as_mut().unwrap().interceptors.insert(R::KEY, interceptor);
    }

    /// Holds up each request of this kind at the gate that it returns.
    pub(crate) fn hold<R: Request>(&self) -> Gate {
        let gate = Gate::default();
        let held = gate.clone();
        self.intercept(move |request: R, forward| {
            held.pass();
            forward(request)
        });
        gate
    }

    /// Shows each partition of one topic in a fetch's response to `alter`, before the client sees it. It may block.
    pub(crate) fn alter_fetched<K: 'static, V: 'static>(
        &self,
        rig: &Rig,
        topic: &Topic<K, V>,
        alter: impl Fn(&mut FetchedPartition) + Send + Sync + 'static,
    ) {
        let (name, id) = (topic.name().to_owned(), block_on(rig.client.topic(topic.name())).unwrap().id);
        self.intercept(move |request: FetchRequest, forward| {
            let mut response = forward(request)?;
            let is_ours = |topic: &&mut FetchedTopic| topic.name == name || id != Uuid::ZERO && topic.topic_id == id;
            response.topics.iter_mut().filter(is_ours).flat_map(|topic| &mut topic.partitions).for_each(&alter);
            Some(response)
        });
    }

    /// The first answer to where the topic ends is too high, as if its logs were truncated just afterwards.
    pub(crate) fn overstate_end_once<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) {
        let (name, answers) = (topic.name().to_owned(), Counter::default());
        self.intercept(move |request: ListOffsetsRequest, forward| {
            let asked = &request.topics[0];
            let is_end = asked.name == name && asked.partitions[0].timestamp == ListOffsetsPartition::LATEST;
            let mut response = forward(request)?;
            if is_end && answers.add(1) == 0 {
                response.topics[0].partitions.iter_mut().for_each(|listed| listed.offset += 5);
            }
            Some(response)
        });
    }

    /// Closes every connection, now and from now on, as if the broker had died.
    pub(crate) fn cut_off(&self) {
        let clients = self.shared.lock().unwrap().take().unwrap_or_default().clients;
        clients.iter().filter_map(Weak::upgrade).for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut_off();
    }
}

/// The response with which a broker refuses all of a request's batches.
pub(crate) fn refusal(request: &ProduceRequest, error_code: ErrorCode) -> ProduceResponse {
    let refuse =
        |sent: &ProducePartition| ProducedPartition { partition: sent.partition, error_code, ..Default::default() };
    let topic = |sent: &ProduceTopic| ProducedTopic {
        name: sent.name.clone(),
        partitions: sent.partitions.iter().map(refuse).collect(),
    };
    ProduceResponse { topics: request.topics.iter().map(topic).collect(), throttle_time_ms: 0 }
}

/// One client's connection to the broker.
struct Line {
    broker: TcpStream,
    /// The proxy's, which clients are given in place of the broker's.
    address: SocketAddr,
}

impl Line {
    fn serve(mut self, client: &TcpStream, shared: &Mutex<Option<Shared>>) -> Option<()> {
        client.set_nodelay(true).and(self.broker.set_nodelay(true)).ok()?;
        loop {
            let request = read_frame(client)?;
            let (header, rest) = frame::read_request_header(request.slice(4..)).unwrap();
            let interceptor = shared.lock().unwrap().as_ref()?.interceptors.get(&header.api_key).cloned();
            let response = match interceptor {
                Some(interceptor) => interceptor(&header, rest, &mut self),
                None => self.exchange(&header, &request.into()),
            };
            { client }.write_all(&response?.join()).ok()?;
        }
    }

    fn exchange(&mut self, header: &RequestHeader, request: &Pieces) -> Option<Pieces> {
        self.broker.write_all(&request.join()).ok()?;
        let response = read_frame(&self.broker)?;
        let here = || (self.address.ip().to_string(), self.address.port().into());
        Some(match header.api_key {
            MetadataRequest::KEY => rewrite::<MetadataRequest>(header, &response, |metadata| {
                metadata.brokers.iter_mut().for_each(|broker| (broker.host, broker.port) = here());
            }),
            FindCoordinatorRequest::KEY => {
                rewrite::<FindCoordinatorRequest>(header, &response, |found| (found.host, found.port) = here())
            }
            _ => response.into(),
        })
    }
}

fn rewrite<R: Request>(header: &RequestHeader, response: &Bytes, change: impl FnOnce(&mut R::Response)) -> Pieces {
    let mut response = frame::read_response::<R>(response.slice(4..), header.version, header.correlation_id).unwrap();
    change(&mut response);
    frame::write_response::<R>(&response, header.version, header.correlation_id).unwrap()
}

/// The next frame, length included.
fn read_frame(mut socket: &TcpStream) -> Option<Bytes> {
    let mut length = [0; 4];
    socket.read_exact(&mut length).ok()?;
    let mut frame = vec![0; 4 + u32::from_be_bytes(length) as usize];
    frame[..4].copy_from_slice(&length);
    socket.read_exact(&mut frame[4..]).ok()?;
    Some(frame.into())
}
