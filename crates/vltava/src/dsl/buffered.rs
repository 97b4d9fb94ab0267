//! A record that waits in a buffer, in the bytes of Java's `suppress` and grace buffers.

use bytes::{Buf, BufMut, Bytes};

use crate::Headers;
use crate::task::{Scope, Trigger};

const NULL: i32 = -1;
const SAME_AS_PRIOR: i32 = -2;

pub(super) struct Buffered {
    /// The input record that it came from, with the buffered record's own timestamp.
    pub(super) trigger: Trigger,
    pub(super) headers: Headers,
    /// The row as downstream last saw it.
    pub(super) prior: Option<Bytes>,
    pub(super) old: Option<Bytes>,
    pub(super) new: Option<Bytes>,
    /// The time from which its wait counts.
    pub(super) since: i64,
}

impl Buffered {
    pub(super) fn encode(&self, scope: &Scope) -> Bytes {
        let (mut out, input) = (Vec::new(), scope.inputs.get(self.trigger.input));
        out.put_i64(self.trigger.timestamp);
        out.put_i64(self.trigger.offset);
        put_blob(&mut out, Some(input.map_or(&[], |input| input.topic.as_bytes())));
        out.put_i32(input.map_or(-1, |input| input.partition));
        out.put_i32(self.headers.iter().count() as i32);
        for (name, value) in self.headers.iter() {
            put_blob(&mut out, Some(name.as_bytes()));
            put_blob(&mut out, value);
        }
        put_blob(&mut out, self.prior.as_deref());
        match &self.old {
            Some(_) if self.old == self.prior => out.put_i32(SAME_AS_PRIOR),
            old => put_blob(&mut out, old.as_deref()),
        }
        put_blob(&mut out, self.new.as_deref());
        out.put_i64(self.since);
        out.into()
    }

    pub(super) fn decode(mut bytes: Bytes, scope: &Scope) -> Option<Self> {
        let (timestamp, offset, topic) =
            (bytes.try_get_i64().ok()?, bytes.try_get_i64().ok()?, take_blob(&mut bytes)??);
        let input = scope.inputs.iter().position(|input| input.topic.as_bytes() == topic).unwrap_or(usize::MAX);
        let (_partition, count) = (bytes.try_get_i32().ok()?, bytes.try_get_i32().ok()?);
        let headers: Vec<_> =
            (0..count).map(|_| take_blob(&mut bytes)?.zip(take_blob(&mut bytes))).collect::<Option<_>>()?;
        let headers = headers
            .iter()
            .map(|(name, value)| Some((str::from_utf8(name).ok()?, value.as_deref())))
            .collect::<Option<_>>()?;
        let prior = take_blob(&mut bytes)?;
        let old = match bytes.starts_with(&SAME_AS_PRIOR.to_be_bytes()) {
            true => bytes.try_get_i32().ok().and(prior.clone()),
            false => take_blob(&mut bytes)?,
        };
        let (new, since) = (take_blob(&mut bytes)?, bytes.try_get_i64().ok()?);
        Some(Self { trigger: Trigger { input, offset, timestamp }, headers, prior, old, new, since })
    }
}

/// Writes a length and that many bytes, or -1 for a null.
pub(super) fn put_blob(out: &mut Vec<u8>, blob: Option<&[u8]>) {
    out.put_i32(blob.map_or(NULL, |blob| blob.len() as i32));
    out.put_slice(blob.unwrap_or_default());
}

pub(super) fn take_blob(bytes: &mut Bytes) -> Option<Option<Bytes>> {
    match bytes.try_get_i32().ok()? {
        NULL => Some(None),
        length => usize::try_from(length)
            .ok()
            .filter(|&length| length <= bytes.len())
            .map(|length| Some(bytes.split_to(length))),
    }
}
