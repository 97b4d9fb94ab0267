//! Certificates that are trusted and that are not, and listeners that speak something else.

use crate::support::*;

fn trusting(authority: &Authority, stub: &Stub) -> Config {
    config(&stub.address, "SSL").set("ssl.truststore.certificates", authority.pem())
}

fn showing(config: Config, issued: &Issued) -> Config {
    config.set("ssl.keystore.key", &issued.key).set("ssl.keystore.certificate.chain", &issued.certificate)
}

fn serving(issued: Issued) -> Stub {
    Stub::with_tls(Some(issued.server(None)))
}

#[test]
fn the_host_name_is_verified_unless_that_is_turned_off() {
    let authority = Authority::new();
    assert_connects(&trusting(&authority, &serving(authority.issue("127.0.0.1"))));
    let misnamed = trusting(&authority, &serving(authority.issue("elsewhere.test")));
    assert_refused(&misnamed, &["another host name", "elsewhere.test", "not 127.0.0.1"]);
    assert_connects(&misnamed.set("ssl.endpoint.identification.algorithm", ""));
}

#[test]
fn an_expired_or_untrusted_certificate_is_refused_even_if_names_are_not_verified() {
    let authority = Authority::new();
    for (issued, expected) in [
        (authority.issue_until("127.0.0.1", 2020), "its certificate expired"),
        (Authority::new().issue("127.0.0.1"), "not signed by an authority in the truststore"),
    ] {
        let config = trusting(&authority, &serving(issued));
        assert_refused(&config, &[expected]);
        assert_refused(&config.set("ssl.endpoint.identification.algorithm", ""), &[expected]);
    }
}

#[test]
fn a_broker_that_wants_a_certificate_says_what_is_wrong_with_ours() {
    let authority = Authority::new();
    let stub = Stub::with_tls(Some(authority.issue("127.0.0.1").server(Some(&authority))));
    for version in ["TLSv1.2", "TLSv1.3"] {
        let config = || trusting(&authority, &stub).set("ssl.enabled.protocols", version);
        assert_connects(&showing(config(), &authority.issue("us")));
        assert_refused(&config(), &["wants a client certificate"]);
        assert_refused(&showing(config(), &authority.issue_until("us", 2020)), &["our certificate", "which expired"]);
        assert_refused(&showing(config(), &Authority::new().issue("us")), &["our certificate", "not signed"]);
    }
}

#[test]
fn tls_and_plaintext_do_not_mix() {
    let authority = Authority::new();
    assert_refused(&trusting(&authority, &Stub::new()), &["does not speak TLS"]);
    assert_refused(&config(&serving(authority.issue("127.0.0.1")).address, "PLAINTEXT"), &["the listener speaks TLS"]);
}

#[test]
fn a_broker_that_hangs_up_in_the_handshake_is_tried_again() {
    let authority = Authority::new();
    let stub = serving(authority.issue("127.0.0.1"));
    stub.rebuff(5);
    assert_connects(&trusting(&authority, &stub));
}

#[test]
fn pem_reads_the_same_however_it_was_saved() {
    let authority = Authority::new();
    let (stub, file) = (serving(authority.issue("127.0.0.1")), tempfile::NamedTempFile::new().unwrap());
    let (pem, other) = (authority.pem(), Authority::new().pem());
    for text in [
        format!("\u{feff}{}", pem.replace('\n', "\r\n")),
        pem.replace('\n', ""),
        pem.replace('\n', r"\n"),
        format!("Bag Attributes\n  friendlyName: žluť\n{other}\n\nsubject=CN = ca\n{}", pem.replace('\n', " \n  ")),
    ] {
        std::fs::write(&file, text).unwrap();
        assert_connects(&config(&stub.address, "SSL").set("ssl.truststore.location", file.path().display()));
    }
}

#[test]
fn a_store_that_cannot_work_is_refused_before_connecting() {
    let (authority, stub, file) = (Authority::new(), Stub::new(), tempfile::NamedTempFile::new().unwrap());
    let Issued { certificate, key } = authority.issue("us");
    let old_format = key.replacen("KEY-----\n", "KEY-----\nProc-Type: 4,ENCRYPTED\n", 1);
    for (store, expected) in [
        (b"\xfe\xed\xfe\xed\0\0\0\x02".into(), "JKS"),
        (b"\x30\x82\xff\xff".into(), "nor a PKCS12 store"),
        (Vec::new(), "neither PKCS12 nor PEM"),
        (certificate.clone().into(), "no private key"),
        (key.clone().into(), "no certificate"),
        (format!("{key}{}", authority.pem()).into(), "not the key's"),
        (format!("{key}{key}{certificate}").into(), "2 private keys"),
        (format!("{key}{}", &certificate[..100]).into(), "section 2 has no END line"),
        (format!("{old_format}{certificate}").into(), "openssl pkcs8 -topk8"),
        (
            format!("{}{certificate}", key.replace("PRIVATE", "ENCRYPTED PRIVATE")).into(),
            "ssl.key.password must be set",
        ),
    ] {
        std::fs::write::<_, Vec<u8>>(&file, store).unwrap();
        let config = trusting(&authority, &stub).set("ssl.keystore.location", file.path().display());
        assert_eq!(assert_refused(&config, &["ssl.keystore.location", expected]).kind(), ErrorKind::Config);
    }
    let misplaced = trusting(&authority, &stub).set("ssl.keystore.location", key.replacen('M', SECRET, 1));
    assert_refused(&misplaced, &["must be a file's path"]);
    assert_eq!(stub.connections(), 0);
}
