//! From the text that the server prints to JSON. A snapshot, a change and a look-up all come this way.

use super::Kind;
use crate::postgres::catalog::Column;
use crate::{Failure, Result};

/// How rows that have certain columns become JSON.
pub(in crate::postgres) struct Shape {
    pub(in crate::postgres) columns: Vec<Column>,
    /// Each column's name as JSON, and a colon.
    labels: Vec<String>,
    /// The places of the primary key's columns.
    key: Vec<usize>,
}

impl Shape {
    pub(in crate::postgres) fn new(columns: Vec<Column>, key: &[String]) -> Result<Self> {
        let place = |name: &String| {
            let missing =
                || Failure::fatal(format!("the key's column {name:?} is not among those that are replicated"));
            columns.iter().position(|column| column.name == *name).ok_or_else(missing)
        };
        let key = key.iter().map(place).collect::<Result<_>>()?;
        let labels = columns.iter().map(|column| format!("{}:", serde_json::Value::from(&*column.name))).collect();
        Ok(Self { columns, labels, key })
    }

    /// Those of a row's cells that are its key.
    pub(in crate::postgres) fn key<'a>(&self, row: &[Option<&'a str>]) -> impl Iterator<Item = Option<&'a str>> {
        self.key.iter().map(|&place| cell(row, place))
    }

    pub(in crate::postgres) fn write_key(&self, row: &[Option<&str>], json: &mut String) {
        match self.key[..] {
            [place] => value(&self.columns[place].kind, cell(row, place), json),
            _ => self.write_object(self.key.iter().copied(), row, json),
        }
    }

    pub(in crate::postgres) fn write_row(&self, row: &[Option<&str>], json: &mut String) {
        self.write_object(0..self.columns.len(), row, json);
    }

    fn write_object(&self, places: impl Iterator<Item = usize>, row: &[Option<&str>], json: &mut String) {
        json.push('{');
        for (index, place) in places.enumerate() {
            json.extend((index > 0).then_some(','));
            json.push_str(&self.labels[place]);
            value(&self.columns[place].kind, cell(row, place), json);
        }
        json.push('}');
    }
}

fn cell<'a>(row: &[Option<&'a str>], place: usize) -> Option<&'a str> {
    row.get(place).copied().flatten()
}

fn value(kind: &Kind, text: Option<&str>, json: &mut String) {
    let Some(text) = text else { return json.push_str("null") };
    match kind {
        Kind::Boolean => json.push_str(if text == "t" { "true" } else { "false" }),
        // JSON has no number for `NaN` or `Infinity`.
        Kind::Integer | Kind::Real | Kind::Double if text.ends_with(|it: char| it.is_ascii_digit()) => {
            json.push_str(text);
        }
        // A line break can only be between its tokens.
        Kind::Json => json.extend(text.split(['\n', '\r'])),
        Kind::Time { has_date: true, .. } => match text.split_once(' ').filter(|_| !text.ends_with("BC")) {
            Some((date, time)) => {
                let (time, zone) = time.strip_suffix("+00").map_or((time, ""), |time| (time, "Z"));
                json.extend(["\"", date, "T", time, zone, "\""]);
            }
            None => string(text, json),
        },
        Kind::Array { element, delimiter } => array(element, *delimiter, text, json),
        _ => string(text, json),
    }
}

fn string(mut text: &str, json: &mut String) {
    json.push('"');
    while let Some(place) = text.bytes().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        json.push_str(&text[..place]);
        match text.as_bytes()[place] {
            b'\n' => json.push_str("\\n"),
            control @ ..b' ' => json.push_str(&format!("\\u{control:04x}")),
            other => json.extend(['\\', other.into()]),
        }
        text = &text[place + 1..];
    }
    json.extend([text, "\""]);
}

/// Such as `{{1,NULL},{"a \"b\"",c}}`. Bounds that come before it, as in `[0:1]={1,2}`, are left out.
fn array(element: &Kind, delimiter: char, text: &str, json: &mut String) {
    let mut characters = text.chars().skip_while(|&it| it != '{').peekable();
    let mut item = String::new();
    while let Some(first) = characters.next() {
        item.clear();
        match first {
            '{' => json.push('['),
            '}' => json.push(']'),
            _ if first == delimiter => json.push(','),
            '"' => {
                while let Some(next) = characters.next().filter(|&it| it != '"') {
                    item.extend(if next == '\\' { characters.next() } else { Some(next) });
                }
                value(element, Some(&item), json);
            }
            _ => {
                item.push(first);
                item.extend(std::iter::from_fn(|| characters.next_if(|&it| it != delimiter && it != '}')));
                value(element, Some(&*item).filter(|&item| item != "NULL"), json);
            }
        }
    }
}
