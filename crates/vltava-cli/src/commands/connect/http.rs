//! A URL as an end: one to listen at, or one to post to.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use vltava::{Builder, Topic};
use vltava_connect::Connect;
use vltava_connect::http::{Endpoint, Listener};

use super::address::Address;
use super::entry::{self, Entry};
use super::payload::Payload;
use crate::arguments::pair;
use crate::failure::{Exit, Result};

pub(super) const LISTENING: &str = "Listening for HTTP";
pub(super) const POSTING: &str = "Posting by HTTP";

const CONNECTOR: &str = "http";

#[derive(clap::Args)]
#[command(next_help_heading = LISTENING)]
pub(super) struct Listening {
    /// Listen beyond loopback with no token, so that anyone who can connect can post
    #[arg(long)]
    allow_anonymous: bool,

    /// For https: a PEM file with the certificate and its chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,

    /// A PEM file with its key
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = POSTING)]
pub(super) struct Posting {
    /// What a request holds: a JSON array, JSON lines, or one record [default: array]
    #[arg(long, value_name = "KIND")]
    body: Option<Body>,

    /// The most records in a request [default: 500]
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,

    /// Send each record as {"id": ..., "value": ...}, with an id that stays the same if it is sent again
    #[arg(long)]
    with_ids: bool,

    /// Add a header to each request. It may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME=VALUE")]
    headers: Vec<String>,

    /// For https: trust the authorities in this PEM file [default: the system's]
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Body {
    #[default]
    Array,
    Lines,
    Single,
}

impl Listening {
    pub(super) fn read(&self, builder: &Builder, at: &Address, token: Option<String>, topic: &str) -> Result {
        let mut listener = token.into_iter().fold(Listener::at(at.reveal()), Listener::token);
        if self.allow_anonymous {
            listener = listener.allows_anonymous();
        }
        if let Some((chain, key)) = self.tls_certificate.as_ref().zip(self.tls_key.as_ref()) {
            listener = listener.tls(chain, key);
        }
        entry::send(builder.read_from(CONNECTOR, listener.json::<Entry>()?), topic);
        Ok(())
    }
}

impl Posting {
    pub(super) fn write<K: Send + 'static>(
        &self,
        builder: &Builder,
        topic: &Topic<K, Payload>,
        to: &Address,
        token: Option<String>,
    ) -> Result {
        let mut endpoint = token.into_iter().fold(Endpoint::at(to.reveal()), Endpoint::token);
        endpoint = self.tls_ca.iter().fold(endpoint, Endpoint::trusts);
        endpoint = self.batch.into_iter().map(NonZeroUsize::get).fold(endpoint, Endpoint::batch_records);
        // Clap would repeat a malformed one in its error, and it may hold a key.
        for header in &self.headers {
            let (name, value) = pair(header).map_err(|why| Exit::Usage.because(why).at("--header"))?;
            endpoint = endpoint.header(name, value);
        }
        if self.with_ids {
            endpoint = endpoint.with_ids();
        }
        match self.body.unwrap_or_default() {
            Body::Array => builder.export(CONNECTOR, topic, endpoint.json_arrays()?),
            Body::Lines => builder.export(CONNECTOR, topic, endpoint.json_lines()?),
            Body::Single => builder.export(CONNECTOR, topic, endpoint.json_each()?),
        }
        Ok(())
    }
}
