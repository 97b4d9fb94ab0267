//! SCRAM (RFC 5802), with no I/O. As in Kafka, there is no channel binding and passwords are not normalised.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::rand::SystemRandom;
use ring::{digest, hmac, pbkdf2};

use super::Failure;

/// Fewer would let an impostor guess the password cheaply, and more would let it stall the I/O thread. Kafka itself
/// stores no more than 16,384.
const ITERATIONS: RangeInclusive<u32> = 4096..=65_536;

pub(super) struct Scram {
    hash: (hmac::Algorithm, pbkdf2::Algorithm),
    user: String,
    password: String,
    is_delegation_token: bool,
    /// The last salt and count of iterations, and what the password came to. They are the same for every connection.
    salted: Mutex<Option<(Vec<u8>, NonZeroU32, hmac::Key)>>,
}

/// An exchange that awaits the server's first message.
pub(super) struct Begun<'a> {
    scram: &'a Scram,
    nonce: String,
    bare: String,
}

/// An exchange that awaits the server's proof that it knows the password too.
pub(super) struct Proved {
    server_key: hmac::Key,
    transcript: String,
}

impl Scram {
    pub(super) const SHA_256: (hmac::Algorithm, pbkdf2::Algorithm) = (hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256);
    pub(super) const SHA_512: (hmac::Algorithm, pbkdf2::Algorithm) = (hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512);

    pub(super) fn new(
        hash: (hmac::Algorithm, pbkdf2::Algorithm),
        user: &str,
        password: &str,
        is_delegation_token: bool,
    ) -> Self {
        Self { hash, user: user.into(), password: password.into(), is_delegation_token, salted: Mutex::new(None) }
    }

    /// Our first message. The nonce is not the host's, whose randomness is not fit for secrets.
    pub(super) fn begin(&self) -> Result<(String, Begun<'_>), Failure> {
        let random = ring::rand::generate::<[u8; 24]>(&SystemRandom::new());
        let random = random.map_err(|_| Failure::retriable("the system gives no random numbers"))?;
        Ok(self.begin_with(BASE64_STANDARD.encode(random.expose())))
    }

    fn begin_with(&self, nonce: String) -> (String, Begun<'_>) {
        let user = self.user.replace('=', "=3D").replace(',', "=2C");
        let bare = format!("n={user},r={nonce}{}", if self.is_delegation_token { ",tokenauth=true" } else { "" });
        (format!("n,,{bare}"), Begun { scram: self, nonce, bare })
    }

    fn salted_password(&self, salt: Vec<u8>, iterations: NonZeroU32) -> hmac::Key {
        let mut last = self.salted.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((.., key)) = last.as_ref().filter(|last| last.0 == salt && last.1 == iterations) {
            return key.clone();
        }
        let mut salted = vec![0; self.hash.0.digest_algorithm().output_len()];
        pbkdf2::derive(self.hash.1, iterations, &salt, self.password.as_bytes(), &mut salted);
        last.insert((salt, iterations, hmac::Key::new(self.hash.0, &salted))).2.clone()
    }
}

impl Begun<'_> {
    /// Our answer to the server's first message.
    pub(super) fn prove(self, challenge: &[u8]) -> Result<(String, Proved), Failure> {
        let malformed = || Failure::lasting("the broker's SCRAM challenge is malformed");
        let challenge = str::from_utf8(challenge).map_err(|_| malformed())?;
        let mut attributes = challenge.split(',');
        let mut next =
            |name| attributes.next().and_then(|attribute| attribute.strip_prefix(name)).ok_or_else(malformed);
        let (nonce, salt, iterations) = (next("r=")?, next("s=")?, next("i=")?);
        let salt = BASE64_STANDARD.decode(salt).map_err(|_| malformed())?;
        let iterations: NonZeroU32 = iterations.parse().map_err(|_| malformed())?;
        if !nonce.starts_with(&self.nonce) {
            return Err(Failure::lasting("the broker's SCRAM challenge does not repeat our nonce"));
        }
        if !ITERATIONS.contains(&iterations.get()) {
            let (least, most) = ITERATIONS.into_inner();
            let problem = format!("the broker asks for {iterations} SCRAM iterations; {least} to {most} are allowed");
            return Err(Failure::Lasting(problem));
        }

        let (algorithm, salted) = (self.scram.hash.0, self.scram.salted_password(salt, iterations));
        let unproved = format!("c=biws,r={nonce}");
        let transcript = format!("{},{challenge},{unproved}", self.bare);
        let client_key = hmac::sign(&salted, b"Client Key");
        let stored_key = digest::digest(algorithm.digest_algorithm(), client_key.as_ref());
        let signature = hmac::sign(&hmac::Key::new(algorithm, stored_key.as_ref()), transcript.as_bytes());
        let proof: Vec<_> = client_key.as_ref().iter().zip(signature.as_ref()).map(|(key, mask)| key ^ mask).collect();
        let server_key = hmac::Key::new(algorithm, hmac::sign(&salted, b"Server Key").as_ref());
        Ok((format!("{unproved},p={}", BASE64_STANDARD.encode(proof)), Proved { server_key, transcript }))
    }
}

impl Proved {
    pub(super) fn verify(self, last: &[u8]) -> Result<(), Failure> {
        let encoded = last.split(|&byte| byte == b',').next().and_then(|first| first.strip_prefix(b"v="));
        let signature = encoded.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok()).unwrap_or_default();
        hmac::verify(&self.server_key, self.transcript.as_bytes(), &signature)
            .map_err(|_| Failure::lasting("the broker cannot prove that it knows our SCRAM credentials"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// RFC 7677's example.
    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO";
    const CHALLENGE: &str = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";

    fn prove(challenge: &str) -> Result<(String, Proved), Failure> {
        Scram::new(Scram::SHA_256, "user", "pencil", false).begin_with(NONCE.into()).1.prove(challenge.as_bytes())
    }

    #[test]
    fn both_sides_prove_themselves() {
        let (answer, proved) = prove(CHALLENGE).unwrap();
        assert!(answer.ends_with("$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="), "{answer}");
        proved.verify(b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").unwrap();
        for forged in ["v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=", "v=", "", "e=other-error"] {
            assert!(prove(CHALLENGE).unwrap().1.verify(forged.as_bytes()).is_err(), "{forged}");
        }
    }

    #[test]
    fn a_challenge_that_is_weak_costly_replayed_or_malformed_is_refused() {
        for (from, to, expected) in [
            ("i=4096", "i=4095", "4095 SCRAM iterations"),
            ("i=4096", "i=2000000000", "2000000000 SCRAM iterations"),
            ("r=rOpr", "r=xOpr", "nonce"),
            (",s=", ",x=", "malformed"),
        ] {
            let failure = prove(&CHALLENGE.replace(from, to)).err();
            assert!(matches!(&failure, Some(Failure::Lasting(cause)) if cause.contains(expected)), "{failure:?}");
        }
    }

    #[test]
    fn a_name_is_escaped_and_a_delegation_token_is_marked() {
        let scram = Scram::new(Scram::SHA_512, "a=b,c", "", true);
        assert_eq!(scram.begin_with("x".into()).0, "n,,n=a=3Db=2Cc,r=x,tokenauth=true");
    }
}
