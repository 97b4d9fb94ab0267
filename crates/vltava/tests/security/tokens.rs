//! Where tokens come from, when they are replaced, and which of their failures last.

use std::io;
use std::sync::mpsc;

use vltava_client::security::{Sasl, TokenSource};

use crate::support::*;

const AN_HOUR: Duration = Duration::from_secs(3600);

fn bearer(stub: &Stub, options: &str) -> Config {
    log_in(config(&stub.address, "SASL_PLAINTEXT"), "OAUTHBEARER", options)
}

fn from_issuer(stub: &Stub, issuer: &Issuer, options: &str) -> Config {
    let options = format!(r#"clientId="shop" clientSecret="hunter2" {options}"#);
    bearer(stub, &options).set("sasl.oauthbearer.token.endpoint.url", &issuer.url)
}

fn presented(token: &str) -> String {
    format!("n,,\x01auth=Bearer {token}\x01\x01")
}

fn invalid_token() -> SaslAuthenticateResponse {
    SaslAuthenticateResponse { message: SaslMessage(r#"{"status":"invalid_token"}"#.into()), ..Default::default() }
}

/// A client whose tokens come from `issue`, which is given the number of the call.
fn client(stub: &Stub, issue: impl Fn(usize) -> io::Result<(String, Duration)> + Send + Sync + 'static) -> Client {
    let calls = AtomicUsize::new(0);
    let source = TokenSource::callback(move || issue(calls.fetch_add(1, SeqCst)));
    connect(&stub.address, |options| options.sasl = Some(Sasl::oauth_bearer(source, []).unwrap()))
}

fn reconnect(stub: &Stub, client: &Client) {
    stub.hang_up();
    block_on(client.all_topics()).unwrap();
}

#[test]
fn a_token_is_used_again_until_a_broker_refuses_it() {
    let stub = Stub::new();
    let messages = stub.authenticate(|_| Default::default());
    let client = client(&stub, |call| Ok((format!("t{call}"), AN_HOUR)));
    reconnect(&stub, &client);
    assert_eq!(*messages.lock().unwrap(), ["t0", "t0"].map(presented));

    let messages =
        stub.authenticate(|message| if message.contains("t0") { invalid_token() } else { Default::default() });
    reconnect(&stub, &client);
    assert_eq!(*messages.lock().unwrap(), ["t0", "t1"].map(presented));
}

#[test]
fn a_refused_token_is_replaced_though_the_connection_breaks_right_behind_the_refusal() {
    let stub = Stub::new();
    let accepting = stub.clone();
    let client = client(&stub, move |call| {
        accepting.authenticate(|_| Default::default());
        Ok((format!("t{call}"), AN_HOUR))
    });
    // It goes on refusing until a new token is asked for.
    stub.refuse::<SaslAuthenticateRequest>(invalid_token());
    reconnect(&stub, &client);
    assert_eq!(stub.connections(), 3);
}

#[test]
fn a_session_that_ends_with_its_token_is_renewed_with_a_new_one() {
    let stub = Stub::new();
    let messages = stub.authenticate(|_| SaslAuthenticateResponse { session_lifetime_ms: 1500, ..Default::default() });
    let client = client(&stub, |call| Ok((format!("t{call}"), Duration::from_millis(1500))));
    eventually(|| block_on(client.all_topics()).is_ok() && messages.lock().unwrap().len() == 2);
    assert_eq!(*messages.lock().unwrap(), ["t0", "t1"].map(presented));
    assert_eq!(stub.connections(), 1);
}

#[test]
fn the_old_token_serves_while_the_callback_blocks() {
    let (stub, (release, released)) = (Stub::new(), mpsc::channel::<()>());
    let (messages, released) = (stub.authenticate(|_| Default::default()), Mutex::new(released));
    let clock = Arc::new(Mutex::new(Duration::ZERO));
    let calls = AtomicUsize::new(0);
    let source = TokenSource::callback(move || {
        let call = calls.fetch_add(1, SeqCst);
        let _ = (call == 1).then(|| released.lock().unwrap().recv());
        Ok((format!("t{call}"), AN_HOUR))
    });
    let mut options = ClientOptions::new([&*stub.address]);
    options.sasl = Some(Sasl::oauth_bearer(source, []).unwrap());
    let host = Host::new(Rigged { skew: clock.clone(), ..Rigged::new() });
    let client = block_on(Client::connect(&host, options)).unwrap();

    *clock.lock().unwrap() = AN_HOUR / 4 * 3;
    reconnect(&stub, &client);
    assert_eq!(*messages.lock().unwrap(), ["t0", "t0"].map(presented));
    drop(release);
    eventually(|| {
        reconnect(&stub, &client);
        messages.lock().unwrap().last() == Some(&presented("t1"))
    });
}

#[test]
fn a_callback_is_tried_again_unless_it_is_denied_or_panics_or_its_token_is_refused() {
    let (stub, calls) = (Stub::new(), AtomicUsize::new(0));
    stub.authenticate(|_| Default::default());
    assert_connects(&bearer(&stub, "").oauth_tokens(move || match calls.fetch_add(1, SeqCst) {
        ..3 => Err(io::Error::other("the vault is down")),
        _ => Ok((SECRET.into(), AN_HOUR)),
    }));
    let denied = || Err(io::Error::new(io::ErrorKind::PermissionDenied, "no such role"));
    assert_refused(&bearer(&stub, "").oauth_tokens(denied), &["the token callback", "no such role"]);
    assert_refused(&bearer(&stub, "").oauth_tokens(|| panic!("on purpose")), &["the token callback", "panicked"]);
    stub.authenticate(|_| invalid_token());
    assert_refused(&bearer(&stub, "").oauth_tokens(|| Ok((SECRET.into(), AN_HOUR))), &["refused", "invalid_token"]);
}

#[test]
fn an_endpoint_that_is_down_is_outlasted() {
    let stub = Stub::new();
    let messages = stub.authenticate(|_| Default::default());
    let issuer = Issuer::new(None, |request| {
        match request {
        0 => String::new(),
        1 => http(503, ""),
        2 => http(429, ""),
        3 => http(200, r#"{"access_token":"hunter2"#),
        _ => "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n10\r\n{\"access_token\":\r\na\r\n\"hunter2\"}\r\n0\r\n\r\n".into(),
    }
    });
    assert_connects(&from_issuer(&stub, &issuer, r#"scope="read write" extension_logicalCluster="lkc-1""#));
    assert_eq!(*messages.lock().unwrap(), ["n,,\x01auth=Bearer hunter2\x01logicalCluster=lkc-1\x01\x01"]);
    let phrases =
        ["POST /oauth/token ", "Basic c2hvcDpodW50ZXIy\r", "\ngrant_type=client_credentials&scope=read+write"];
    assert_says(&issuer.requests.lock().unwrap()[4], &phrases);
}

#[test]
fn an_endpoint_that_refuses_is_believed() {
    for (response, expected) in [
        (http(401, r#"{"error":"invalid_client","error_description":"not hunter2"}"#), "401 (invalid_client)"),
        (http(404, "hunter2"), "HTTP status 404"),
        (http(200, r#"{"id_token":"hunter2"}"#), "no access_token"),
    ] {
        let issuer = Issuer::new(None, move |_| response.clone());
        assert_refused(&from_issuer(&Stub::new(), &issuer, ""), &["the token endpoint at 127.0.0.1:", expected]);
    }
}

#[test]
fn the_secret_goes_only_to_an_endpoint_that_is_trusted() {
    let (stub, authority) = (Stub::new(), Authority::new());
    stub.authenticate(|_| Default::default());
    let issuer = Issuer::new(Some(authority.issue("127.0.0.1").server(None)), |_| grant(SECRET));
    let trusting = |trusted: &Authority| format!(r#"ssl.truststore.certificates="{}""#, trusted.pem());
    assert_refused(&from_issuer(&stub, &issuer, &trusting(&Authority::new())), &["token endpoint", "not signed"]);
    assert_eq!(issuer.requests.lock().unwrap().len(), 0);
    assert_connects(&from_issuer(&stub, &issuer, &trusting(&authority)));
}

#[test]
fn a_token_file_is_read_for_each_authentication() {
    let (stub, file) = (Stub::new(), tempfile::NamedTempFile::new().unwrap());
    let messages = stub.authenticate(|_| Default::default());
    std::fs::write(&file, "t0\n").unwrap();
    let sasl = Sasl::oauth_bearer(TokenSource::file(file.path()), []).unwrap();
    let client = connect(&stub.address, |options| options.sasl = Some(sasl));
    std::fs::write(&file, "t1").unwrap();
    reconnect(&stub, &client);
    assert_eq!(*messages.lock().unwrap(), ["t0", "t1"].map(presented));
}
