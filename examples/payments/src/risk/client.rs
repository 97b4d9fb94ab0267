//! Asks for scores over HTTP.

use http_body_util::{BodyExt, Limited};
use hyper::{Request, Uri, header::CONTENT_TYPE};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::json;
use vltava::BoxError;

use super::Risk;
use crate::model::Payment;

const MAX_ANSWER_BYTES: usize = 1024;

/// Posts `{"card": …, "payment": …}`, and reads a number.
#[derive(Clone, Debug)]
pub struct RiskClient {
    http: Client<HttpConnector, String>,
    url: Uri,
}

impl RiskClient {
    /// A client of the service at `url`. It connects when it is first asked.
    pub fn new(url: Uri) -> Self {
        Self { http: Client::builder(TokioExecutor::new()).build_http(), url }
    }
}

impl Risk for RiskClient {
    async fn score(&self, card: &str, payment: &Payment) -> Result<u8, BoxError> {
        let question = json!({ "card": card, "payment": payment }).to_string();
        let request = Request::post(&self.url).header(CONTENT_TYPE, "application/json").body(question)?;
        let response = self.http.request(request).await?;
        if !response.status().is_success() {
            return Err(format!("the risk service answered {}", response.status()).into());
        }
        let answer = Limited::new(response.into_body(), MAX_ANSWER_BYTES).collect().await?.to_bytes();
        Ok(serde_json::from_slice(&answer)?)
    }
}
