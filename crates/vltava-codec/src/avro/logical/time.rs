//! Dates, times and timestamps, between their numbers and ISO 8601.

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp, civil};

use crate::Shape;
use crate::avro::schema::Kind;
use crate::fault::{Fault, Result, refuse};

const DAY: i64 = 86_400_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::avro) struct Time(&'static Unit);

#[derive(PartialEq)]
struct Unit {
    name: &'static str,
    underlying: &'static str,
    meaning: Meaning,
    nanoseconds: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Date,
    TimeOfDay,
    Instant,
    Local,
}

static UNITS: [Unit; 9] = {
    const fn unit(name: &'static str, underlying: &'static str, meaning: Meaning, nanoseconds: i64) -> Unit {
        Unit { name, underlying, meaning, nanoseconds }
    }
    [
        unit("date", "int", Meaning::Date, DAY),
        unit("time-millis", "int", Meaning::TimeOfDay, 1_000_000),
        unit("time-micros", "long", Meaning::TimeOfDay, 1_000),
        unit("timestamp-millis", "long", Meaning::Instant, 1_000_000),
        unit("timestamp-micros", "long", Meaning::Instant, 1_000),
        unit("timestamp-nanos", "long", Meaning::Instant, 1),
        unit("local-timestamp-millis", "long", Meaning::Local, 1_000_000),
        unit("local-timestamp-micros", "long", Meaning::Local, 1_000),
        unit("local-timestamp-nanos", "long", Meaning::Local, 1),
    ]
};

impl Time {
    pub(super) fn named(name: &str, kind: &Kind) -> Option<Self> {
        UNITS.iter().find(|unit| unit.name == name && unit.underlying == kind.word()).map(Self)
    }

    pub(super) fn name(self) -> &'static str {
        self.0.name
    }

    pub(in crate::avro) fn shape(self) -> Shape {
        let digits = 9_u32.saturating_sub(self.0.nanoseconds.ilog10());
        match self.0.meaning {
            Meaning::Date => Shape::Date,
            Meaning::TimeOfDay => Shape::Time(digits),
            Meaning::Instant => Shape::Timestamp(digits),
            Meaning::Local => Shape::LocalTimestamp(digits),
        }
    }

    /// What to multiply by for a number of `finer`, if that means the same and loses nothing.
    pub(in crate::avro) fn factor_to(self, Self(finer): Self) -> Option<i64> {
        (self.0.meaning == finer.meaning && self.0.nanoseconds >= finer.nanoseconds)
            .then(|| self.0.nanoseconds / finer.nanoseconds)
    }

    pub(in crate::avro) fn text(self, number: i64) -> Result<String> {
        let nanoseconds = i128::from(number) * i128::from(self.0.nanoseconds);
        let in_range = self.0.meaning != Meaning::TimeOfDay || (0..DAY.into()).contains(&nanoseconds);
        let seconds = i64::try_from(nanoseconds / 1_000_000_000).ok().filter(|_| in_range);
        let fraction = (nanoseconds % 1_000_000_000) as i32;
        let Some(instant) = seconds.and_then(|seconds| Timestamp::new(seconds, fraction).ok()) else {
            refuse!("{number} is out of range for a {}", self.name());
        };
        let local = Offset::UTC.to_datetime(instant);
        Ok(match self.0.meaning {
            Meaning::Date => local.date().to_string(),
            Meaning::TimeOfDay => local.time().to_string(),
            Meaning::Instant => instant.to_string(),
            Meaning::Local => local.to_string(),
        })
    }

    /// Digits that are finer than the unit are dropped, as in Java, since a clock's reading seldom ends with the unit.
    pub(in crate::avro) fn number(self, text: &str) -> Result<i64> {
        let epoch = civil::date(1970, 1, 1);
        let since: Result<SignedDuration, jiff::Error> = match self.0.meaning {
            Meaning::Date => text.parse().map(|date| epoch.duration_until(date)),
            Meaning::TimeOfDay => text.parse().map(|time| civil::Time::midnight().duration_until(time)),
            Meaning::Instant => text.parse().map(|instant| Timestamp::UNIX_EPOCH.duration_until(instant)),
            Meaning::Local => text.parse().map(|local| epoch.at(0, 0, 0, 0).duration_until(local)),
        };
        let since = since.map_err(|error| Fault::new(format_args!("`{text}` is not a {}: {error}", self.name())))?;
        i64::try_from(since.as_nanos().div_euclid(self.0.nanoseconds.into()))
            .map_err(|_| Fault::new(format_args!("`{text}` is out of range for a {}", self.name())))
    }
}
