//! Carries the S3 library's requests over the HTTP client and the TLS that the rest of Vltava has.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Full, Limited};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use vltava::BoxError;
use vltava_net::http::{Client, root_cause};

/// For an answer, on top of the time that it takes to send the request or to copy its object.
const PATIENCE: Duration = Duration::from_secs(30);
const SLOWEST_UPLOAD: usize = 32 << 10;
const LONGEST_COPY: Duration = Duration::from_secs(900);

/// Only listings and a ledger's entries are ever read.
const LARGEST_ANSWER: usize = 16 << 20;

#[derive(Clone, Debug)]
pub(super) struct Transport(pub(super) Client);

impl Transport {
    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let work = match head.headers.contains_key("x-amz-copy-source") {
            true => LONGEST_COPY,
            false => Duration::from_secs((body.len() / SLOWEST_UPLOAD) as u64),
        };
        let answer = async {
            let (head, body) = self.0.request(hyper::Request::from_parts(head, Full::new(body))).await?.into_parts();
            let body = Limited::new(body, LARGEST_ANSWER).collect().await?.to_bytes();
            let body = if head.status.is_success() { body } else { gist(&String::from_utf8_lossy(&body)).into() };
            Ok(HttpResponse::from_parts(head, body.into()))
        };
        tokio::time::timeout(PATIENCE + work, answer).await.map_err(|_| "there was no answer in time")?
    }
}

/// An error's code and message. Its rest can repeat the request, with a session's token, and would reach the log.
fn gist(error: &str) -> String {
    let element = |name| Some(error.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    Vec::from_iter(["Code", "Message"].into_iter().filter_map(element)).join(": ")
}

impl HttpService for Transport {
    fn call<'a: 'b, 'b>(&'a self, request: HttpRequest) -> BoxFuture<'b, Result<HttpResponse, HttpError>> {
        let failed = |cause: BoxError| HttpError::new_boxed(HttpErrorKind::Interrupted, root_cause(&*cause).into());
        self.exchange(request).map(move |outcome| outcome.map_err(failed)).boxed()
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_keeps_only_its_code_and_message() {
        let error = "<Error><Code>ExpiredToken</Code><Message>It is old.</Message><Token-0>hunter2</Token-0></Error>";
        assert_eq!(super::gist(error), "ExpiredToken: It is old.");
    }
}
