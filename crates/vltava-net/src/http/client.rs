//! A client that keeps its connections, follows no redirect and uses no proxy.

use std::error::Error;
use std::{io, iter};

use bytes::Bytes;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::connections::STILL_LIMIT;
use crate::tls::{self, Trust, Unusable};

/// It speaks TLS or not as each URL says. Its connections are tasks of the Tokio runtime that made them.
pub type Client = legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

/// A client that gives up an idle connection well before [our server](super::serve) would.
pub fn client(trust: Trust<'_>) -> Result<Client, Unusable> {
    let mut plain = HttpConnector::new();
    plain.set_nodelay(true);
    plain.enforce_http(false);
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls::client(trust)?).https_or_http();
    let mut client = legacy::Client::builder(TokioExecutor::new());
    client.pool_timer(TokioTimer::new()).pool_idle_timeout(STILL_LIMIT / 2).pool_max_idle_per_host(32);
    Ok(client.build(connector.enable_http1().wrap_connector(plain)))
}

/// What went wrong with a request. The errors around it say only at which stage.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

/// Whether a request failed because the server's certificate is not to be trusted.
pub fn is_distrust(error: &(dyn Error + 'static)) -> bool {
    causes(error).any(|cause| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_))))
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    // The `source` of an I/O error passes over the error that it wraps.
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => Some(wrapper.get_ref()?),
        None => error.source(),
    })
}
