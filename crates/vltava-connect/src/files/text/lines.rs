//! Formats with a record on each line.

use serde::de::DeserializeOwned;
use vltava::Text;

use super::parser::{Chunk, Parsed, Parser, Unreadable, past_break};

/// It has the function that reads one line, or passes over it.
pub(in crate::files) struct Lines<F>(pub(in crate::files) F);

impl<V, F: Fn(Text) -> Result<Option<V>, String> + Send + Sync + 'static> Parser for Lines<F> {
    type Value = V;
    type Header = ();

    fn parse(&self, chunk: Chunk<'_>, (): &mut (), parsed: &mut impl Parsed<V>) -> Result<usize, Unreadable> {
        let (bytes, mut start) = (chunk.whole_lines(), 0);
        // The lines share one copy, unless some are not text. To allocate each costs more than all the rest of its way.
        let all = str::from_utf8(bytes).map(Text::from);
        while start < bytes.len() {
            let end = memchr::memchr2(b'\n', b'\r', &bytes[start..]).map_or(bytes.len(), |length| start + length);
            let line = match &all {
                Ok(all) => Ok(all.part(|all| &all[start..end])),
                Err(_) => str::from_utf8(&bytes[start..end]).map(Text::from),
            };
            match line.map_err(|_| "it is not UTF-8".into()).and_then(&self.0) {
                Ok(value) => value.into_iter().for_each(|value| parsed.record(value)),
                Err(why) => parsed.bad(start..end, why),
            }
            start = past_break(bytes, end);
        }
        Ok(start)
    }
}

pub(in crate::files) fn json<V: DeserializeOwned>(line: Text) -> Result<Option<V>, String> {
    let value = (!line.trim().is_empty()).then(|| serde_json::from_str(&line));
    // The parser saw only this line, and would call it the first.
    value.transpose().map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))
}
