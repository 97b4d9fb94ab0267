//! The forms that a record takes on a line. What `show` prints, `encode` reads back.

pub(crate) mod encode;
pub(crate) mod envelope;
pub(crate) mod json;
pub(crate) mod show;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::failure::{Exit, Result};

/// What the bytes of a key or a value are.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Auto,
    Registry,
    Text,
    Json,
    Bytes,
    Long,
    Int,
    Double,
}

#[derive(clap::Args)]
pub(crate) struct Formats {
    /// How keys are encoded; long, int and double are Java's
    #[arg(long, value_name = "FORMAT", default_value = "auto")]
    pub(crate) key_format: Format,

    /// How values are encoded
    #[arg(long, value_name = "FORMAT", default_value = "auto")]
    pub(crate) value_format: Format,
}

/// Bytes as JSON. Nothing else is ever printed in this shape.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Binary {
    #[serde(rename = "$base64")]
    base64: String,
}

impl Binary {
    fn json(bytes: &[u8]) -> String {
        format!(r#"{{"$base64":"{}"}}"#, BASE64_STANDARD.encode(bytes))
    }

    fn parse(json: &str) -> Option<Self> {
        // Serde would also take an array for a struct.
        json.trim_start().starts_with('{').then(|| serde_json::from_str(json).ok()).flatten()
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        BASE64_STANDARD.decode(&self.base64).map_err(|error| Exit::BadData.because(error).at("it is not Base64"))
    }
}
