//! Where reading starts.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};
use vltava::client::{Offsets, Place};

use super::{Consumer, find};
use crate::failure::Result;

#[derive(clap::Args)]
#[group(multiple = false)]
pub(super) struct Start {
    /// Start at the oldest record
    #[arg(long)]
    from_beginning: bool,

    /// Start at this offset in each partition; -N is N before the end
    #[arg(short = 'o', long, value_name = "OFFSET", alias = "offset", allow_negative_numbers = true)]
    from_offset: Option<i64>,

    /// Start at this time: ISO 8601 (UTC unless it has an offset), milliseconds since 1970, or such as '10m ago'
    #[arg(long, value_name = "TIME", aliases = ["time", "since"], value_parser = |text: &str| time(text, Timestamp::now()))]
    from_time: Option<i64>,
}

impl Start {
    pub(super) fn is_at_end(&self) -> bool {
        !self.from_beginning && self.from_offset.is_none() && self.from_time.is_none()
    }

    /// The first offset that is wanted from each partition. It may lie past the end.
    pub(super) async fn offsets(&self, consumer: &mut Consumer, ends: &Offsets) -> Result<Offsets> {
        if self.is_at_end() {
            return Ok(ends.clone());
        }
        let mut offsets = find(consumer, self.from_time.map_or(Place::Start, Place::Time)).await?;
        if let Some(given) = self.from_offset {
            for (first, end) in offsets.values_mut().zip(ends.values()) {
                *first = (*first).max(if given < 0 { end.saturating_add(given) } else { given });
            }
        }
        Ok(offsets)
    }
}

/// Milliseconds since the epoch. Brokers give negative times other meanings, so there are none.
fn time(text: &str, now: Timestamp) -> Result<i64, &'static str> {
    if (8..=10).contains(&text.len()) && text.parse::<u64>().is_ok() {
        return Err("as milliseconds, that is in 1970; add 000 to seconds, or write a date as 2026-03-01");
    }
    let in_utc = || text.parse::<civil::DateTime>().ok()?.to_zoned_datetime(TimeZone::UTC).ok();
    // A time of day would be read as a span too.
    let span = || text.parse::<Span>().ok().filter(|_| !text.contains(':'));
    let ago = || now.to_zoned_datetime(TimeZone::UTC).checked_sub(span()?.abs()).ok();
    // A zone's name alone would be dropped, and the time read as UTC.
    let moment =
        || text.parse().ok().or_else(|| Some(in_utc().filter(|_| !text.contains('[')).or_else(ago)?.timestamp()));
    let millis = text.parse::<i64>().ok().or_else(|| moment().map(Timestamp::as_millisecond));
    millis.map(|millis| millis.max(0)).ok_or("it is not like 2026-03-01T12:00:00Z, 1772366400000 or '10m ago'")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_three_forms() {
        let noon = 1_772_366_400_000;
        let read = |text| time(text, Timestamp::from_millisecond(noon).unwrap()).map(|millis| (millis - noon) / 60_000);
        for same in ["1772366400000", "2026-03-01T12:00:00Z", "2026-03-01T13:00+01:00", "2026-03-01 12:00"] {
            assert_eq!(read(same), Ok(0), "{same}");
        }
        let earlier = ["2026-03-01", "10m ago", "1h 30m", "2 days ago", "1969-01-01"].map(read);
        assert_eq!(earlier, [-720, -10, -90, -2880, -noon / 60_000].map(Ok));
        for wrong in [
            "",
            "yesterday",
            "01/02/2026",
            "2026-02-30",
            "14:30:00",
            "1772366400",
            "20260301",
            "2026-03-01T12:00[Europe/Prague]",
        ] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }
}
