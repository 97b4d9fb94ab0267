//! Numbers and times from their text, exactly or not at all.

use jiff::{SignedDuration, Timestamp, civil};
use vltava::codec::Shape;

/// Of a decimal column.
pub(super) const MOST_DIGITS: usize = 38;

/// A double holds every integer up to this.
pub(super) const EXACT_IN_DOUBLE: u64 = 1 << 53;

/// The number times ten to the power of `scale`, if that is an integer.
pub(super) fn scaled(text: &str, scale: usize) -> Option<i128> {
    if let (Ok(integer), 0) = (text.parse(), scale) {
        return Some(integer);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let significant = digits.trim_end_matches('0');
    if digits.parse::<f64>() == Ok(0.0) {
        return Some(0);
    }
    let shift = i64::from(exponent.parse::<i32>().ok()?) + (scale + whole.len()) as i64 - significant.len() as i64;
    significant
        .parse::<i128>()
        .ok()
        .filter(|_| !fraction.starts_with(['-', '+']))?
        .checked_mul(10_i128.checked_pow(shift.try_into().ok()?)?)
}

pub(super) fn decimal(text: &str, precision: usize, scale: usize) -> Option<String> {
    let unscaled = scaled(text, scale).filter(|it| it.unsigned_abs() < 10_u128.pow(precision as u32))?;
    let digits = format!("{:01$}", unscaled.unsigned_abs(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    Some([if unscaled < 0 { "-" } else { "" }, whole, if scale > 0 { "." } else { "" }, fraction].concat())
}

/// Whether a number is within range, and says no more than a floating-point number can.
pub(super) fn is_real(text: &str, is_double: bool) -> bool {
    let nearest = if is_double { text.parse() } else { text.parse::<f32>().map(f64::from) };
    let Some(nearest) = nearest.ok().filter(|it| it.is_finite()) else { return false };
    if !text.contains(['.', 'e', 'E']) {
        return text.parse() == Ok(nearest as i128);
    }
    let digits = text.split(['e', 'E']).next().unwrap_or_default().trim_matches(['-', '0', '.']);
    // Seventeen digits tell any two doubles apart, so more are a decimal's.
    digits.bytes().filter(u8::is_ascii_digit).count() <= 17 && (nearest != 0.0 || digits.is_empty())
}

/// How many of a shape's units lie between the start of 1970, or of the day, and a time in ISO 8601.
pub(super) fn ticks(text: &str, shape: &Shape) -> Option<i128> {
    let epoch = civil::DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
    let fraction = |digits: u32| 10_i128.pow(9 - digits);
    let (since, unit) = match *shape {
        // The parser would drop the offset.
        Shape::Date | Shape::Time(_) | Shape::LocalTimestamp(_) if text.parse::<Timestamp>().is_ok() => return None,
        Shape::Date => (epoch.duration_until(text.parse().ok()?), SignedDuration::from_hours(24).as_nanos()),
        Shape::Time(digits) => (epoch.time().duration_until(text.parse().ok()?), fraction(digits)),
        Shape::Timestamp(digits) => (Timestamp::UNIX_EPOCH.duration_until(text.parse().ok()?), fraction(digits)),
        Shape::LocalTimestamp(digits) => (epoch.duration_until(text.parse().ok()?), fraction(digits)),
        _ => return None,
    };
    (since.as_nanos() % unit == 0).then(|| since.as_nanos() / unit)
}
