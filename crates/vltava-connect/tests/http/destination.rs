//! A server that answers as a test says, and notes all that it is sent.

use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::rig::*;
use crate::wire::Message;

pub(crate) enum Reply {
    Status(u16),
    With(u16, String),
    HangUp,
    Silence,
}

pub(crate) struct Destination {
    pub(crate) address: SocketAddr,
    requests: Arc<Mutex<Vec<Message>>>,
    is_closed: Arc<AtomicBool>,
}

impl Destination {
    pub(crate) fn new(reply: impl FnMut(&Message) -> Reply + Send + 'static) -> Self {
        Self::at(([127, 0, 0, 1], 0).into(), reply)
    }

    pub(crate) fn willing() -> Self {
        Self::new(|_| Reply::Status(200))
    }

    /// Each answer's body echoes the request's first line.
    pub(crate) fn at(address: SocketAddr, mut reply: impl FnMut(&Message) -> Reply + Send + 'static) -> Self {
        let (listener, mut ignored) = (TcpListener::bind(address).unwrap(), Vec::new());
        let this =
            Self { address: listener.local_addr().unwrap(), requests: Arc::default(), is_closed: Arc::default() };
        let (requests, is_closed) = (this.requests.clone(), this.is_closed.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !is_closed.load(SeqCst)) {
                let Ok(request) = Message::read(&socket) else { continue };
                requests.lock().unwrap().push(request.clone());
                match reply(&request) {
                    Reply::Status(status) => answer(socket, status, "", &request.first_line),
                    Reply::With(status, header) => {
                        answer(socket, status, &format!("{header}\r\n"), &request.first_line)
                    }
                    Reply::HangUp => {}
                    Reply::Silence => ignored.push(socket),
                }
            }
        });
        this
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/in", self.address)
    }

    pub(crate) fn requests(&self) -> Vec<Message> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn bodies(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.body).collect()
    }

    /// What one that honours `Idempotency-Key` would act on. No key may have had two bodies.
    pub(crate) fn bodies_once_per_key(&self) -> Vec<String> {
        let (mut seen, mut bodies) = (std::collections::BTreeMap::new(), Vec::new());
        for request in self.requests() {
            match seen.insert(request.header("idempotency-key").to_owned(), request.body.clone()) {
                Some(earlier) => assert_eq!(earlier, request.body),
                None => bodies.push(request.body),
            }
        }
        bodies
    }

    /// What one that goes by the records' ids would act on. No id may have had two values.
    pub(crate) fn values_once_per_id(&self) -> Vec<i64> {
        #[derive(serde::Deserialize)]
        struct Envelope {
            id: String,
            value: i64,
        }
        let (mut seen, mut values) = (std::collections::BTreeMap::new(), Vec::new());
        for body in self.bodies_once_per_key() {
            for Envelope { id, value } in serde_json::from_str::<Vec<_>>(&body).unwrap() {
                match seen.insert(id, value) {
                    Some(earlier) => assert_eq!(earlier, value),
                    None => values.push(value),
                }
            }
        }
        values
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        self.is_closed.store(true, SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn answer(mut socket: TcpStream, status: u16, headers: &str, body: &str) {
    let length = body.len();
    let response =
        format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
    let _ = socket.write_all(response.as_bytes());
}
