//! Keys, certificates and stores for one run, written by the tools that users write theirs with.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process;

/// Of every store and every encrypted key.
const PASSWORD: &str = "hunter2";

const EC: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const RSA: &str = "rsa:2048";
const AUTHORITY: &str = "basicConstraints=critical,CA:TRUE";
const SERVER: &str = "subjectAltName=DNS:localhost";
const CLIENT: &str = "extendedKeyUsage=clientAuth";

/// Fills `dir`. `NAME.crt` is a chain, `NAME.key` its key, and `NAME.pem` both.
pub(crate) fn make(dir: &Path) -> Result<()> {
    process::require("openssl", "openssl")?;
    let run = |line: String| run(dir, &line);
    let join = |parts: [String; 2], whole: String| -> Result<()> {
        let [first, second] = parts.map(|part| fs::read(dir.join(part)));
        Ok(fs::write(dir.join(whole), [first?, second?].concat())?)
    };
    for root in ["ca", "other-ca"] {
        run(format!("openssl req -x509 -newkey {EC} -nodes -keyout {root}.key -out {root}.crt -subj /CN={root}"))?;
    }
    // One that lasts no days has expired a second later.
    for (name, key, issuer, days, extension) in [
        ("branch", EC, "ca", 2, AUTHORITY),
        ("broker", RSA, "ca", 2, SERVER),
        ("expired-broker", EC, "ca", 0, SERVER),
        ("client", RSA, "branch", 2, CLIENT),
        ("expired-client", EC, "ca", 0, CLIENT),
        ("stranger", EC, "other-ca", 2, CLIENT),
    ] {
        fs::write(dir.join("extension"), extension)?;
        run(format!("openssl req -newkey {key} -nodes -keyout {name}.key -out request -subj /CN={name}"))?;
        run(format!(
            "openssl x509 -req -in request -CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial -days {days} \
             -extfile extension -out leaf"
        ))?;
        join(["leaf".into(), format!("{issuer}.crt")], format!("{name}.crt"))?;
        join([format!("{name}.key"), format!("{name}.crt")], format!("{name}.pem"))?;
    }

    for (name, scheme) in [("client-aes", "-v2 aes256"), ("client-3des", "-v1 PBE-SHA1-3DES")] {
        run(format!("openssl pkcs8 -topk8 {scheme} -in client.key -out {name}.key -passout pass:{PASSWORD}"))?;
        join([format!("{name}.key"), "client.crt".into()], format!("{name}.pem"))?;
    }
    let export = format!("openssl pkcs12 -export -passout pass:{PASSWORD}");
    let old_ciphers = "-certpbe PBE-SHA1-3DES -keypbe PBE-SHA1-3DES -macalg sha1";
    run(format!("{export} -in client.pem -out client-openssl.p12"))?;
    run(format!("{export} -in client.pem -out client-old.p12 {old_ciphers}"))?;
    run(format!("{export} -in ca.crt -nokeys -out ca-openssl.p12"))?;

    let keytool = format!("keytool -J-XX:TieredStopAtLevel=1 -noprompt -storepass {PASSWORD}");
    run(format!("{keytool} -importcert -file ca.crt -keystore ca-keytool.p12 -storetype PKCS12"))?;
    run(format!("{keytool} -importcert -file ca.crt -keystore ca.jks -storetype JKS"))?;
    run(format!(
        "{keytool} -importkeystore -srckeystore client-openssl.p12 -srcstorepass {PASSWORD} \
         -destkeystore client-keytool.p12 -deststoretype PKCS12"
    ))
}

/// These tools chatter when all is well, so what they say is shown only after a failure.
fn run(dir: &Path, line: &str) -> Result<()> {
    let mut words = line.split_whitespace();
    let output = Command::new(words.next().unwrap_or_default()).args(words).current_dir(dir).output();
    let output = output.with_context(|| format!("cannot start `{line}`"))?;
    ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
