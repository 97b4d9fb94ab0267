//! To and from HTTP, with one run as the other's server.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use crate::support::*;

fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

#[test]
fn records_are_posted_with_a_token_and_outlast_an_outage() {
    let (dev, address) = (Dev::start(), free_address());
    dev.send_values("from", &[br#"{"z":1.10,"id":"a"}"#, br#"{"id":"b"}"#]);
    dev.write_file("token", "sesame\n");
    let post = format!("connect topic:from http://{address}/in --secret-env TOKEN --exit");
    let mut poster = Running::start(dev.command(&post).env("TOKEN", "sesame"));
    let warning = BufReader::new(poster.child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(warning.contains("will try again") && warning.contains(&address), "{warning}");

    let listen = format!("connect http://{address}/in topic:to --key id --secret-file token");
    let mut listener = Running::start(&mut dev.command(&listen));
    assert_eq!(poster.finish().ok(), format!("copied 2 records from topic:from to http://{address}\n"));
    assert_eq!(dev.read("to -K =").ok(), "a={\"z\":1.10,\"id\":\"a\"}\nb={\"id\":\"b\"}\n");
    run(dev.command(&format!("{post} --name stranger")).env("TOKEN", "barley"), "").fails(5, &["401"]);
    listener.signal(Signal::INT);
    listener.finish().ok();
}
