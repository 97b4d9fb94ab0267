//! The types that have a JSON form of their own.

use prost::Message;
use prost_reflect::MessageDescriptor;
use prost_reflect::prost_types::{Duration, FieldMask, Timestamp};

use crate::fault::{Fault, Result, quoted};
use crate::protobuf::file::local_name;
use crate::protobuf::print::camel_case;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Known {
    /// Stands for its only field: the wrappers, `Struct` and `ListValue`.
    Wrapper,
    /// Stands for the field that is set.
    Value,
    Any,
    Text(Text),
}

/// The types that are written as a string.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Text {
    Timestamp,
    Duration,
    FieldMask,
    Decimal,
}

/// Confluent's `confluent.type.Decimal`.
#[derive(Message)]
struct Decimal {
    /// The digits as a number in two's complement, highest byte first.
    #[prost(bytes, tag = "1")]
    value: Vec<u8>,
    #[prost(uint32, tag = "2")]
    precision: u32,
    #[prost(int32, tag = "3")]
    scale: i32,
}

/// The most digits that a decimal's text has after its point.
const SCALE: usize = 1000;

impl Known {
    pub(super) fn of(message: &MessageDescriptor) -> Option<Self> {
        Some(match (message.package_name(), local_name(message)) {
            ("confluent.type", "Decimal") => Self::Text(Text::Decimal),
            ("google.protobuf", "Any") => Self::Any,
            ("google.protobuf", "Duration") => Self::Text(Text::Duration),
            ("google.protobuf", "FieldMask") => Self::Text(Text::FieldMask),
            ("google.protobuf", "Timestamp") => Self::Text(Text::Timestamp),
            ("google.protobuf", "Value") => Self::Value,
            ("google.protobuf", name)
                if (name == "Struct" || name.ends_with("Value")) && message.fields().len() == 1 =>
            {
                Self::Wrapper
            }
            _ => return None,
        })
    }
}

impl Text {
    /// A message's text. One that is out of range has none, and is shown by its fields.
    pub(super) fn show(self, body: &[u8]) -> Option<String> {
        match self {
            Self::Timestamp => Timestamp::decode(body).ok().filter(is_timestamp).map(|time| time.to_string()),
            Self::Duration => Duration::decode(body).ok().filter(is_duration).map(|span| span.to_string()),
            Self::FieldMask => {
                let paths = FieldMask::decode(body).ok()?.paths;
                let text = camel_case(&paths.join(","));
                (mask(&text).paths == paths).then_some(text)
            }
            Self::Decimal => Decimal::decode(body).ok()?.text(),
        }
    }

    pub(super) fn parse(self, text: &str) -> Result<Vec<u8>> {
        let (body, expected) = match self {
            Self::Timestamp => (
                text.parse().ok().filter(is_timestamp).map(|time| time.encode_to_vec()),
                "a time like \"2024-05-01T12:00:00Z\"",
            ),
            Self::Duration => {
                (text.parse().ok().filter(is_duration).map(|span| span.encode_to_vec()), "a duration like \"1.5s\"")
            }
            Self::FieldMask => return Ok(mask(text).encode_to_vec()),
            Self::Decimal => {
                (Decimal::parse(text).map(|decimal| decimal.encode_to_vec()), "a decimal of up to 38 digits")
            }
        };
        body.ok_or_else(|| Fault::new(format_args!("{} is not {expected}", quoted(text))))
    }
}

/// From the year 1 to 9999.
fn is_timestamp(time: &Timestamp) -> bool {
    (-62_135_596_800..253_402_300_800).contains(&time.seconds) && (0..1_000_000_000).contains(&time.nanos)
}

/// Up to 10,000 years either way.
fn is_duration(span: &Duration) -> bool {
    span.seconds.unsigned_abs() <= 315_576_000_000
        && span.nanos.unsigned_abs() < 1_000_000_000
        && span.seconds.signum() * i64::from(span.nanos) >= 0
}

fn mask(text: &str) -> FieldMask {
    let snake_case = |path: &str| {
        let letters = path
            .chars()
            .flat_map(|letter| [letter.is_ascii_uppercase().then_some('_'), Some(letter.to_ascii_lowercase())]);
        letters.flatten().collect()
    };
    FieldMask { paths: text.split_terminator(',').map(snake_case).collect() }
}

impl Decimal {
    fn text(&self) -> Option<String> {
        let scale = usize::try_from(self.scale).ok().filter(|&scale| scale <= SCALE && self.value.len() <= 16)?;
        let sign = -i128::from(self.value.first().is_some_and(|&first| first >= 0x80));
        let number = self.value.iter().fold(sign, |number, &byte| number << 8 | i128::from(byte));
        let digits = format!("{:01$}", number.unsigned_abs(), scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        Some(format!("{}{whole}{}{fraction}", if number < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" }))
    }

    fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        if fraction.len() > SCALE || !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let number: i128 = [whole, fraction].concat().parse().ok()?;
        // The bytes that only repeat the sign are left out.
        let spare = ((number ^ number >> 127).leading_zeros() as usize - 1) / 8;
        let precision = number.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
        Some(Self { value: number.to_be_bytes()[spare..].into(), precision, scale: fraction.len() as i32 })
    }
}
