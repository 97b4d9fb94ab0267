//! JSON that is kept as text, so that its numbers and the order of its fields stay as they were written.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::failure::{Exit, Result};

pub(crate) type Members<'a> = BTreeMap<String, &'a RawValue>;

pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        // Its line is always the first, which would only confuse the number of the input's.
        let cause = error.to_string().replace(" at line 1 column ", " at column ");
        Exit::BadData.because(if error.is_data() { cause } else { format!("it is not JSON: {cause}") })
    })
}

/// Parses JSON, unless that would round one of its numbers.
pub(crate) fn parse_exactly(json: &str) -> Result<Value> {
    // This comes first, since it bounds the depth.
    let value = parse(json)?;
    let Some((path, number)) = find_inexact(json.trim()) else { return Ok(value) };
    let rounded = number.parse::<f64>().unwrap_or_default();
    let failure = Exit::BadData.because(format_args!("{number} would be rounded to {rounded:?}"));
    let failure = failure.and("write that, or give a decimal as a string");
    Err(if path.is_empty() { failure } else { failure.at(format_args!("field `{}`", path.trim_start_matches('.'))) })
}

/// The path and the text of a number that neither a 64-bit integer nor a double gives back.
fn find_inexact(json: &str) -> Option<(String, &str)> {
    match json.as_bytes().first()? {
        b'{' => parse::<Members<'_>>(json).ok()?.into_iter().find_map(|(name, value)| {
            find_inexact(value.get()).map(|(path, number)| (format!(".{name}{path}"), number))
        }),
        b'[' => parse::<Vec<&RawValue>>(json).ok()?.into_iter().enumerate().find_map(|(index, value)| {
            find_inexact(value.get()).map(|(path, number)| (format!("[{index}]{path}"), number))
        }),
        _ if json.parse::<i64>().is_ok() || json.parse::<u64>().is_ok() => None,
        _ => (!survives(json, json.parse().ok()?)).then(|| (String::new(), json)),
    }
}

/// Whether a double prints as the number that it was parsed from.
pub(crate) fn survives(number: &str, double: f64) -> bool {
    let digits = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '+', '.'], "").trim_matches('0').to_owned()
    };
    digits(number) == digits(&format!("{double:e}"))
}

/// Each character of some JSON, and whether it is within a string.
fn characters(json: &str) -> impl Iterator<Item = (char, bool)> {
    let (mut is_in_string, mut is_escaped) = (false, false);
    json.chars().map(move |character| {
        is_in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        (character, is_in_string)
    })
}

/// Valid JSON, without the white space between its tokens.
pub(crate) fn compact(json: &str) -> String {
    characters(json).filter(|(it, is_in_string)| *is_in_string || !it.is_ascii_whitespace()).map(|(it, _)| it).collect()
}

/// How many more objects and arrays a line of JSON opens than it closes.
pub(crate) fn deepening(line: &str) -> i64 {
    let step = |character| match character {
        ('{' | '[', false) => 1,
        ('}' | ']', false) => -1,
        _ => 0,
    };
    characters(line).map(step).sum()
}

pub(crate) fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

pub(crate) fn is_compound(json: &str) -> bool {
    json.trim_start().starts_with(['{', '['])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compacting_leaves_strings_alone() {
        assert_eq!(compact("{ \"a b\" :\n[\"\\\" \\\\\" ,\t1.10 ] }"), r#"{"a b":["\" \\",1.10]}"#);
    }

    #[test]
    fn only_numbers_that_would_change_are_refused() {
        for exact in ["0", "-0.0", "12.30", "1E+22", "0.30000000000000004", "18446744073709551615", "5e-324", "\"1.0\""]
        {
            assert!(parse_exactly(exact).is_ok(), "{exact}");
        }
        for rounded in ["18446744073709551617", "-9223372036854775809", "0.10000000000000000001", "1e-999"] {
            let failure = parse_exactly(&format!(r#"{{"a": [true, {{"b": {rounded}}}]}}"#)).unwrap_err();
            assert!(failure.to_string().starts_with(&format!("field `a[1].b`: {rounded} would be rounded")));
        }
    }
}
