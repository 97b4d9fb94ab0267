//! From JSON to the text that the server reads. What the server would refuse is left to it; what it would quietly round,
//! cut or guess at is refused here.

use std::str::FromStr;

use serde_json::value::RawValue;

use super::Kind;
use super::decimal::Decimal;

/// The server's own limit.
const MOST_DIMENSIONS: usize = 6;

/// The error completes a sentence about the value.
pub(super) fn fit(kind: &Kind, json: &RawValue) -> Result<Option<String>, String> {
    let text = match (kind, json.get()) {
        (_, "null") => return Ok(None),
        (Kind::Json, json) => json.into(),
        (Kind::Array { element, delimiter }, _) => array(element, *delimiter, json, 1)?,
        (Kind::Bytes, json) if json.starts_with('[') => {
            let bytes = serde_json::from_str::<Vec<u8>>(json).map_err(|_| "is no list of bytes")?;
            format!("\\x{}", String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))))
        }
        (_, json) if json.starts_with('"') => {
            scalar(kind, serde_json::from_str(json).map_err(|cause| format!("is no text: {cause}"))?)?
        }
        (_, json) => scalar(kind, json.into())?,
    };
    Ok(Some(text))
}

fn array(element: &Kind, delimiter: char, json: &RawValue, dimension: usize) -> Result<String, String> {
    require(dimension <= MOST_DIMENSIONS, || format!("has more than {MOST_DIMENSIONS} dimensions"))?;
    let items = serde_json::from_str::<Vec<&RawValue>>(json.get()).map_err(|_| "is no list")?;
    let nests = !matches!(element, Kind::Json | Kind::Bytes | Kind::Array { .. });
    let quote = |text: String| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let items = items.into_iter().map(|item| match nests && item.get().starts_with('[') {
        true => array(element, delimiter, item, dimension + 1),
        false => Ok(fit(element, item)?.map_or_else(|| "NULL".into(), quote)),
    });
    Ok(format!("{{{}}}", items.collect::<Result<Vec<_>, _>>()?.join(&delimiter.to_string())))
}

fn scalar(kind: &Kind, text: String) -> Result<String, String> {
    require(!text.contains('\0'), || "has a NUL character".into())?;
    let rounded = || format!("would be rounded from {text}");
    match *kind {
        Kind::Integer => {
            let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
            let integer = whole.parse::<i128>().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'));
            return integer.map(|integer| integer.to_string()).ok_or_else(|| format!("is no integer, but {text}"));
        }
        Kind::Real => require(Decimal::of(&text).survives_as(float::<f32>(&text)?), rounded)?,
        Kind::Double => require(Decimal::of(&text).survives_as(float::<f64>(&text)?), rounded)?,
        Kind::Numeric(Some(places)) => require(Decimal::of(&text).fits(places), rounded)?,
        Kind::Text(Some(most)) => require(text.chars().count() <= most, || format!("has over {most} characters"))?,
        Kind::Bytes => require(text.starts_with("\\x"), || "is neither a list of bytes nor hex after \\x".into())?,
        Kind::Date | Kind::Time { has_date: true, .. } if text.ends_with("infinity") => {}
        Kind::Date => require(has_date(&text) && !text.contains([':', 'T']), || format!("is no date, but {text}"))?,
        Kind::Time { has_date: needs_date, has_zone, places } => {
            let form = if needs_date { "2030-01-31T23:59:59" } else { "23:59:59" };
            require(has_date(&text) == needs_date, || format!("is not written like {form}, but {text}"))?;
            require(has_zone || is_utc_or_local(&text), || format!("would lose the time zone of {text}"))?;
            require(places_in_seconds(&text) <= places, rounded)?;
        }
        Kind::Interval(places) => require(places_in_seconds(&text) <= places, rounded)?,
        _ => {}
    }
    Ok(text)
}

fn float<T: FromStr>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|_| format!("is no number, but {text}"))
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

/// The server would also take `01/02/03` and `today`.
fn has_date(text: &str) -> bool {
    text.split_once('-').is_some_and(|(year, _)| year.len() >= 4 && year.bytes().all(|byte| byte.is_ascii_digit()))
}

fn is_utc_or_local(text: &str) -> bool {
    let after_hours = text.split_once(':').map_or("", |(_, rest)| rest);
    let zone = after_hours.trim_start_matches(|it: char| it.is_ascii_digit() || matches!(it, ':' | '.'));
    matches!(zone.trim(), "" | "Z" | "z" | "UTC" | "+00" | "+0000" | "+00:00" | "BC")
}

fn places_in_seconds(text: &str) -> usize {
    let fraction = text.rsplit_once('.').and_then(|(_, rest)| rest.split(|it: char| !it.is_ascii_digit()).next());
    fraction.unwrap_or_default().trim_end_matches('0').len()
}
