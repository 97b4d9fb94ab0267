//! Times, as people write them in arguments.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};

/// Reads an argument that gives a time.
pub(crate) fn argument(text: &str) -> Result<i64, &'static str> {
    time(text, Timestamp::now())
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
