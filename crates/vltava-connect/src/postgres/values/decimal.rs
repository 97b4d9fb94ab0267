//! A number as it is written, to see what a column would round away.

use std::fmt::LowerExp;

/// No double has more, however exactly it is written.
const MOST_DIGITS: usize = 767;

/// Its magnitude is `digits` times ten to the `exponent`.
#[derive(PartialEq)]
pub(super) struct Decimal {
    /// With no zero at either end, and so none for zero itself.
    digits: String,
    exponent: i64,
}

impl Decimal {
    /// It passes over signs and separators: whether this is a number at all is for the server to say.
    pub(super) fn of(text: &str) -> Self {
        let (mantissa, exponent) = text.trim().split_once(['e', 'E']).unwrap_or((text, "0"));
        let count_digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count() as i64;
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| count_digits(fraction));
        let all = String::from_iter(mantissa.chars().filter(char::is_ascii_digit));
        let zeros = (all.len() - all.trim_end_matches('0').len()) as i64;
        match all.trim_matches('0') {
            "" => Self { digits: String::new(), exponent: i64::MAX },
            digits => {
                let exponent = exponent.parse::<i64>().unwrap_or(0).saturating_add(zeros - places);
                Self { digits: digits.into(), exponent }
            }
        }
    }

    /// Whether it has no more than so many places after the point. Below zero, they are zeros before it.
    pub(super) fn fits(&self, places: i32) -> bool {
        self.exponent >= -i64::from(places)
    }

    /// Whether `nearest`, printed again, has all its digits.
    pub(super) fn survives_as(&self, nearest: impl LowerExp) -> bool {
        let places = self.digits.len().saturating_sub(1);
        *self == Self::of(&format!("{nearest:e}"))
            || places < MOST_DIGITS && *self == Self::of(&format!("{nearest:.places$e}"))
    }
}
