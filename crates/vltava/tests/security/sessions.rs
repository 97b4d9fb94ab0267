//! Authenticating, and doing so again while requests flow.

use vltava_client::security::Sasl;

use crate::support::*;

fn plain(stub: &Stub) -> Config {
    log_in(config(&stub.address, "SASL_PLAINTEXT"), "PLAIN", r#"username="alice" password="hunter2""#)
}

fn refusal(message: &str) -> SaslAuthenticateResponse {
    let error_message = Some(message.into());
    SaslAuthenticateResponse { error_code: ErrorCode::SASL_AUTHENTICATION_FAILED, error_message, ..Default::default() }
}

#[test]
fn refused_credentials_are_tried_once_and_not_repeated_back() {
    let stub = Stub::new();
    let messages = stub.authenticate(|message| refusal(&format!("{message} is wrong")));
    assert_refused(&plain(&stub), &["SASL PLAIN", "refused the credentials"]);
    assert_eq!(messages.lock().unwrap().len(), 1);
}

#[test]
fn a_refusal_is_heard_though_the_connection_breaks_right_behind_it() {
    let stub = Stub::new();
    stub.refuse::<SaslAuthenticateRequest>(refusal("no such user"));
    assert_refused(&plain(&stub), &["refused the credentials", "no such user"]);
    assert_eq!(stub.connections(), 1);

    let (error_code, mechanisms) = (ErrorCode::UNSUPPORTED_SASL_MECHANISM, vec!["GSSAPI".into()]);
    stub.refuse::<SaslHandshakeRequest>(SaslHandshakeResponse { error_code, mechanisms });
    assert_refused(&plain(&stub), &["sasl.mechanism is PLAIN, but the listener offers GSSAPI"]);

    stub.on(|_: MetadataRequest| None);
    assert_refused(&config(&stub.address, "PLAINTEXT"), &["the listener wants SASL (GSSAPI)"]);
}

#[test]
fn a_broker_that_hangs_up_is_not_taken_to_have_refused() {
    let (stub, authentications, lookups) = (Stub::new(), AtomicUsize::new(0), AtomicUsize::new(0));
    stub.on(move |_: SaslAuthenticateRequest| (authentications.fetch_add(1, SeqCst) >= 2).then(Default::default));
    assert_connects(&plain(&stub));

    let error_code = ErrorCode::ILLEGAL_SASL_STATE;
    stub.on(move |_: SaslHandshakeRequest| Some(SaslHandshakeResponse { error_code, mechanisms: Vec::new() }));
    // A broker that is starting first hangs up, and then knows of no broker.
    stub.on(move |_: MetadataRequest| {
        let known = lookups.fetch_add(1, SeqCst).checked_sub(2)?;
        Some(MetadataResponse { brokers: vec![Default::default(); known.min(1)], ..Default::default() })
    });
    assert_connects(&config(&stub.address, "PLAINTEXT"));
}

#[test]
fn an_impostor_that_accepts_any_scram_proof_is_found_out() {
    let stub = Stub::new();
    stub.authenticate(|message| {
        let reply = match message.strip_prefix("n,,n=alice,") {
            Some(nonce) => format!("{nonce}more,s=c2FsdA==,i=4096"),
            None => "v=c2lnbmF0dXJl".into(),
        };
        SaslAuthenticateResponse { message: SaslMessage(reply.into()), ..Default::default() }
    });
    let config = log_in(config(&stub.address, "SASL_PLAINTEXT"), "SCRAM-SHA-512", "username=alice password=hunter2");
    assert_refused(&config, &["cannot prove"]);
}

#[test]
fn a_busy_connection_authenticates_again_without_losing_or_reordering_requests() {
    // `None` stands for an authentication's handshake, and for its one message.
    let (stub, seen) = (Stub::new(), Arc::<Mutex<Vec<Option<i32>>>>::default());
    let [handshakes, messages, beats] = [(); 3].map(|()| seen.clone());
    stub.on(move |_: SaslHandshakeRequest| {
        handshakes.lock().unwrap().push(None);
        Some(Default::default())
    });
    stub.authenticate(move |_| {
        messages.lock().unwrap().push(None);
        SaslAuthenticateResponse { session_lifetime_ms: 300, ..Default::default() }
    });
    stub.on(move |beat: HeartbeatRequest| {
        beats.lock().unwrap().push(Some(beat.generation_id));
        Some(HeartbeatResponse { error_code: ErrorCode(beat.generation_id as i16), ..Default::default() })
    });
    let start = Instant::now();
    let client = connect(&stub.address, |options| options.sasl = Some(Sasl::plain("alice", SECRET)));

    let (mut sent, mut in_flight) = (0, std::collections::VecDeque::new());
    eventually(|| {
        while in_flight.len() < 40 {
            let beat = HeartbeatRequest { generation_id: sent, ..Default::default() };
            in_flight.push_back((sent, client.send(&stub.address, beat)));
            sent += 1;
        }
        for (number, response) in in_flight.drain(..20) {
            assert_eq!(block_on(response).unwrap().error_code, ErrorCode(number as i16));
        }
        seen.lock().unwrap().iter().filter(|entry| entry.is_none()).count() >= 6
    });
    assert!(in_flight.into_iter().all(|(_, response)| block_on(response).is_ok()));

    let seen = seen.lock().unwrap();
    assert!(seen.iter().flatten().copied().eq(0..sent));
    let runs = seen.chunk_by(|a, b| a.is_none() == b.is_none());
    assert!(runs.filter(|run| run[0].is_none()).all(|run| run.len() % 2 == 0), "a request came between the steps");
    assert!(start.elapsed() >= Duration::from_secs(2), "Kafka allows one renewal a second");
    assert_eq!(stub.connections(), 1);
}
