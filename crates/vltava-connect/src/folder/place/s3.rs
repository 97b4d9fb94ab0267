//! A prefix in an S3 bucket. A draft is written to a temporary file, uploaded, and published by a copy.

use std::error::Error as _;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, RetryError};
use vltava_net::tls::Trust;

use super::Place;
use super::transport::Transport;
use crate::{Failure, Result};

/// S3 wants at least 5 MiB in each part but the last, and at most 10,000 parts.
const PART_BYTES: u64 = 8 << 20;

/// S3 copies at most 5 GB in one request.
const LARGEST_FILE: u64 = 4 << 30;

/// An `s3://bucket/prefix`, and how to reach it. What is not set here comes from the `AWS_` variables of the environment.
#[derive(Clone)]
pub struct S3 {
    url: String,
    settings: Vec<(AmazonS3ConfigKey, String)>,
}

impl S3 {
    /// The prefix may be left out.
    pub fn at(url: &str) -> Self {
        Self { url: url.into(), settings: Vec::new() }
    }

    /// The URL of a server other than Amazon's.
    #[must_use]
    pub fn endpoint(self, url: &str) -> Self {
        self.set(AmazonS3ConfigKey::S3Endpoint, url)
    }

    /// The bucket's region.
    #[must_use]
    pub fn region(self, region: &str) -> Self {
        self.set(AmazonS3ConfigKey::Region, region)
    }

    /// An access key.
    #[must_use]
    pub fn key(self, id: &str, secret: &str) -> Self {
        self.set(AmazonS3ConfigKey::AccessKeyId, id).set(AmazonS3ConfigKey::SecretAccessKey, secret)
    }

    fn set(mut self, key: AmazonS3ConfigKey, value: &str) -> Self {
        self.settings.push((key, value.into()));
        self
    }

    /// The bucket and the prefix. Whatever else the text may be, it may hold a secret.
    fn parts(&self) -> Option<(&str, Path)> {
        let rest = self.url.strip_prefix("s3://").filter(|rest| !rest.contains('?'))?;
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = !bucket.is_empty() && bucket.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        Path::parse(prefix).ok().filter(|_| is_name).map(|prefix| (bucket, prefix))
    }

    pub(in crate::folder) fn connect(&self, file_bytes: u64) -> Result<Bucket> {
        let form = "an address in S3 is `s3://BUCKET/PREFIX`, with no key, no `?`, and no empty part, `.` or `..`";
        let (bucket, prefix) = self.parts().ok_or_else(|| Failure::fatal(form))?;
        if file_bytes > LARGEST_FILE {
            return Err(Failure::fatal(format!("a file in S3 must be rolled at {LARGEST_FILE} bytes or fewer")));
        }
        let builder =
            self.settings.iter().fold(AmazonS3Builder::from_env(), |it, (key, value)| it.with_config(*key, value));
        let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
            .iter()
            .find_map(|key| builder.get_config_value(key));
        if endpoint.as_ref().is_some_and(|url| url.contains('@') || !url.starts_with("http")) {
            return Err(Failure::fatal(
                "an S3 endpoint is `https://HOST[:PORT]` or `http://HOST[:PORT]`, with no password",
            ));
        }
        let trust = if endpoint.is_some_and(|url| url.starts_with("http://")) { Trust::Nobody } else { Trust::System };
        let store = builder
            .with_bucket_name(bucket)
            .with_allow_http(true)
            .with_disable_bulk_delete(true)
            // A longer outage is the task's to report and to wait out.
            .with_retry(RetryConfig { max_retries: 3, ..RetryConfig::default() })
            .with_http_connector(Transport(vltava_net::http::client(trust)?))
            .build()?;
        Ok(Bucket { url: self.url.clone(), prefix, store })
    }
}

impl From<&str> for S3 {
    fn from(url: &str) -> Self {
        Self::at(url)
    }
}

impl fmt::Debug for S3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("S3").field("url", &self.parts().map(|_| &self.url)).finish_non_exhaustive()
    }
}

pub(in crate::folder) struct Bucket {
    url: String,
    prefix: Path,
    store: AmazonS3,
}

impl Bucket {
    fn path(&self, path: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}/{path}", self.prefix))?)
    }

    /// What the server has refused will be refused again, unless it says that the moment was wrong.
    fn judge(&self, error: Error) -> Failure {
        let answer = std::iter::successors(error.source(), |&cause| cause.source())
            .find_map(|it| it.downcast_ref::<RetryError>());
        let is_lasting = match answer.and_then(|it| Some((it.status()?.as_u16(), it.body().unwrap_or_default()))) {
            Some((_, body))
                if ["RequestTimeout", "ExpiredToken", "NoSuchUpload"].iter().any(|code| body.contains(code)) =>
            {
                false
            }
            Some((status, _)) => matches!(status, 300..=499 | 501) && ![408, 409, 429].contains(&status),
            None => matches!(error, Error::NotImplemented { .. } | Error::NotSupported { .. }),
        };
        let problem = format!("cannot write to {self}: {error}");
        if is_lasting { Failure::fatal(problem) } else { Failure::retriable(problem) }
    }

    fn unless_missing<T>(&self, outcome: Result<T, Error>) -> Result<Option<T>> {
        match outcome {
            Err(Error::NotFound { .. }) => Ok(None),
            outcome => outcome.map(Some).map_err(|error| self.judge(error)),
        }
    }

    fn next_part(&self, draft: &mut File) -> Result<Vec<u8>> {
        let mut part = Vec::new();
        draft.take(PART_BYTES).read_to_end(&mut part).map_err(|cause| self.trouble(cause))?;
        Ok(part)
    }
}

impl Place for Bucket {
    fn draft(&self, _: &str) -> io::Result<File> {
        let explained =
            |cause: io::Error| io::Error::new(cause.kind(), format!("no temporary file can be made: {cause}"));
        tempfile::tempfile().map_err(explained)
    }

    fn discard(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    async fn keep(&self, path: &str, mut draft: File) -> Result<()> {
        draft.rewind().map_err(|cause| self.trouble(cause))?;
        let (path, mut part) = (self.path(path)?, self.next_part(&mut draft)?);
        if (part.len() as u64) < PART_BYTES {
            return self.store.put(&path, part.into()).await.map(drop).map_err(|error| self.judge(error));
        }
        let mut upload = self.store.put_multipart(&path).await.map_err(|error| self.judge(error))?;
        let sent = async {
            while !part.is_empty() {
                upload.put_part(part.into()).await.map_err(|error| self.judge(error))?;
                part = self.next_part(&mut draft)?;
            }
            upload.complete().await.map(drop).map_err(|error| self.judge(error))
        };
        let outcome = sent.await;
        if outcome.is_err() {
            // If this fails too, the parts stay until the bucket's lifecycle rule removes them.
            let _ = upload.abort().await;
        }
        outcome
    }

    async fn publish(&self, draft: &str, path: &str) -> Result<()> {
        // Servers differ in how they refuse to copy what is missing, and agree on how they say that it is.
        if self.unless_missing(self.store.head(&self.path(draft)?).await)?.is_some() {
            let copied = self.store.copy(&self.path(draft)?, &self.path(path)?).await;
            if let Err(error) = copied
                && self.unless_missing(self.store.head(&self.path(draft)?).await)?.is_some()
            {
                return Err(self.judge(error));
            }
        }
        self.remove(draft).await
    }

    async fn create(&self, path: &str, bytes: Vec<u8>) -> Result<bool> {
        match self.store.put_opts(&self.path(path)?, bytes.into(), PutMode::Create.into()).await {
            Err(Error::AlreadyExists { .. }) => Ok(false),
            outcome => outcome.map(|_| true).map_err(|error| self.judge(error)),
        }
    }

    async fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path(path)?;
        Ok(self.unless_missing(async { self.store.get(&path).await?.bytes().await }.await)?.map(Vec::from))
    }

    async fn list(&self, dir: &str) -> Result<Vec<String>> {
        let listing =
            self.store.list_with_delimiter(Some(&self.path(dir)?)).await.map_err(|error| self.judge(error))?;
        Ok(listing.objects.iter().filter_map(|object| object.location.filename()).map(String::from).collect())
    }

    async fn remove(&self, path: &str) -> Result<()> {
        self.unless_missing(self.store.delete(&self.path(path)?).await).map(drop)
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}
