//! Addresses, logins and TLS.

use std::io::Write;
use std::net::TcpListener;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use vltava_connect::testing::check_source;

use crate::shop::*;

/// Each row that is added says whether its connection had TLS.
const VISITS: &str = "
    CREATE FUNCTION secrecy() RETURNS text RETURN (
        SELECT CASE WHEN ssl THEN 'WITH TLS' ELSE 'IN THE CLEAR' END FROM pg_stat_ssl WHERE pid = pg_backend_pid());
    CREATE TABLE vltava_offsets (key text PRIMARY KEY, version integer NOT NULL, next_offset bigint NOT NULL);
    CREATE TABLE items (id serial PRIMARY KEY, secrecy text DEFAULT secrecy())";

/// Appends a row through an address, and gives its secrecy or the error.
fn visit(shop: &Shop, address: &str) -> String {
    let name = format!("visit-{}", fastrand::u64(..));
    let input = shop.rig.topic::<(), Raw>(&name, 1);
    shop.rig.cluster.send(&input, [((), Raw::of("{}"))]).unwrap();
    let export = |builder: &Builder| builder.export("visits", &input, Postgres::at(address).unwrap().append());
    match app(shop.rig.config(&name).set("application.id", input.name()), export).run_until_drained() {
        Ok(()) => shop.server.sql("DELETE FROM items RETURNING secrecy").concat(),
        Err(error) => format!("{error} {error:?}"),
    }
}

#[test]
fn no_error_or_debug_output_has_the_password() {
    let cases = [
        ("mysql://app:hunter2@db/shop", "must begin with postgres://"),
        ("postgres://app:hunter2@db:port/shop", "is no URL"),
        ("postgres://app:1/hunter2@db/shop", "out of place"),
        ("postgres://app:1?hunter2@db/shop", "out of place"),
        ("postgres://app:1#hunter2@db/shop", "out of place"),
        ("postgres://app@db/shop?password=a&hunter2", "has a parameter that is none of table"),
        ("postgres://app:hunter2@%2Frun/shop", "not a Unix socket"),
        ("postgres://:hunter2@db/shop", "has no user"),
        ("postgres://app:hunter2%ff@db/shop", "not UTF-8"),
        ("postgres://app:hunter2@db/shop?sslmode=yes", "has an sslmode that is none of"),
        ("postgres://app:hunter2@db/shop?sslmode=verify-ca", "needs an sslrootcert"),
        ("postgres://app:hunter2@db/shop?sslmode=require&sslrootcert=system", "must have sslmode=verify-full"),
        ("postgres://app:hunter2@db/shop?sslcert=a", "both sslcert and sslkey"),
        ("postgres://app:hunter2@db/shop?sslrootcert=system", "VerifyFull"),
        ("postgresql://app@[::1]:6432/shop?table=a%20b&password=hunter2", r#"host: "::1", port: 6432"#),
    ];
    for (address, expected) in cases {
        let text = match Postgres::at(address) {
            Ok(postgres) => format!("{:?}", postgres.changes::<(), ()>("slot")),
            Err(error) => format!("{error} {error:?}"),
        };
        assert_has(&text, expected);
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[test]
fn a_server_that_is_no_postgresql_is_refused() {
    let answers: [&[u8]; 4] =
        [b"HTTP/1.1 400 Bad Request", b"NR\0\0\0\x01", b"NR\0\0\0\x05\0", b"NR\0\0\0\x08\0\0\0\x05"];
    for answer in answers {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("postgres://app:secret@{}/shop?table=items", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let mut socket = listener.accept()?.0;
            socket.write_all(answer)?;
            std::io::copy(&mut socket, &mut std::io::sink())
        });
        let failure = check_source(|| Postgres::at(&address).unwrap().changes::<i64, i64>("shop")).unwrap_err();
        assert_eq!(failure.to_string(), "cannot talk to PostgreSQL: its answer does not follow the protocol");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn passwords_let_in_and_mistakes_are_final_and_named() {
    let shop = Shop::with(VISITS);
    shop.server.sql(
        "CREATE USER clear IN ROLE app PASSWORD 'one';
        SET password_encryption = md5; CREATE USER old IN ROLE app PASSWORD 'two'",
    );
    let methods = ["admin 127.0.0.1/32 trust", "clear 127.0.0.1/32 password", "all 127.0.0.1/32 md5"];
    shop.server.write("pg_hba.conf", &methods.map(|method| format!("host all {method}\n")).concat());
    shop.server.restart();
    let cases = [
        ("app:s3cr%40t%2F", "postgres?table=items", "IN THE CLEAR"),
        ("clear:one", "postgres?table=items", "IN THE CLEAR"),
        ("old:two", "postgres?table=items", "IN THE CLEAR"),
        ("app:hunter2", "postgres?table=items", r#"password authentication failed for user "app""#),
        ("app", "postgres?table=items", "it wants a password for app"),
        ("admin:hunter2", "shop?table=items", r#"database "shop" does not exist"#),
        ("admin:hunter2", "postgres?table=other", "PostgreSQL has no table other"),
        ("admin:hunter2", "postgres", "no table is named"),
        ("admin:hunter2", "postgres?table=items&sslmode=require", "the server has none"),
    ];
    for (login, rest, expected) in cases {
        let outcome = visit(&shop, &format!("postgres://{login}@127.0.0.1:{}/{rest}", shop.server.port));
        assert_has(&outcome, expected);
        assert!(!outcome.contains("hunter2"), "{outcome}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_sslmode_means_what_it_does_to_libpq() {
    let shop = Shop::with(VISITS);
    let subject = |name: &str| {
        let mut subject = CertificateParams::new([name.to_string()]).unwrap();
        subject.distinguished_name.push(DnType::CommonName, name);
        subject
    };
    let [authority, stranger] = ["authority", "stranger"].map(|name| {
        let mut subject = subject(name);
        subject.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(subject, KeyPair::generate().unwrap()).unwrap()
    });
    let issue = |name, file: &str| {
        let key = KeyPair::generate().unwrap();
        let certificate = subject(name).signed_by(&key, &authority).unwrap();
        [("crt", certificate.pem()), ("key", key.serialize_pem())]
            .map(|(ending, pem)| shop.server.write(&format!("{file}.{ending}"), &pem))
    };
    let (_, [certificate, key]) = (issue("localhost", "server"), issue("holder", "holder"));
    let (ours, theirs) =
        (shop.server.write("ca.crt", &authority.pem()), shop.server.write("other.crt", &stranger.pem()));
    shop.server.write("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'ca.crt'");
    let lines = ["host all admin", "hostnossl all plain"].map(|line| format!("{line} 127.0.0.1/32 trust\n")).concat();
    let secured = "hostssl all app 127.0.0.1/32 scram-sha-256\nhostssl all holder 127.0.0.1/32 cert";
    shop.server.write("pg_hba.conf", &(lines + secured));
    shop.server.sql("CREATE USER plain IN ROLE app; CREATE USER holder IN ROLE app");
    shop.server.restart();

    let cases = [
        ("app@127.0.0.1", "sslmode=disable".into(), "no pg_hba.conf entry"),
        ("admin@127.0.0.1", "sslmode=allow".into(), "IN THE CLEAR"),
        ("app@127.0.0.1", "sslmode=allow".into(), "WITH TLS"),
        ("app@127.0.0.1", String::new(), "WITH TLS"),
        ("plain@127.0.0.1", "sslmode=prefer".into(), "IN THE CLEAR"),
        ("admin@127.0.0.1", format!("sslmode=prefer&sslrootcert={theirs}"), "IN THE CLEAR"),
        ("app@127.0.0.1", "sslmode=require".into(), "WITH TLS"),
        ("app@127.0.0.1", format!("sslmode=require&sslrootcert={theirs}"), "UnknownIssuer"),
        ("app@127.0.0.1", format!("sslmode=verify-ca&sslrootcert={ours}"), "WITH TLS"),
        ("app@127.0.0.1", format!("sslmode=verify-full&sslrootcert={ours}"), "not valid for name"),
        ("app@localhost", format!("sslmode=verify-full&sslrootcert={ours}"), "WITH TLS"),
        ("app@localhost", format!("sslmode=verify-full&sslrootcert={theirs}"), "UnknownIssuer"),
        ("app@localhost", "sslmode=verify-full&sslrootcert=absent.pem".into(), "cannot use absent.pem for TLS"),
        ("holder@127.0.0.1", "sslmode=require".into(), "requires a valid client certificate"),
        ("holder@127.0.0.1", format!("sslcert={certificate}&sslkey={key}"), "WITH TLS"),
    ];
    for (who, options, expected) in cases {
        let address =
            format!("postgres://{who}:{}/postgres?table=items&password=s3cr%40t%2F&{options}", shop.server.port);
        assert_has(&visit(&shop, &address), expected);
    }

    // Only TLS admits `app`, so replication has it too.
    shop.changes_after("SELECT");
    assert_eq!(shop.changes_after("INSERT INTO items VALUES (0, '')"), [r#"0 {"id":0,"secrecy":""}"#]);
}
