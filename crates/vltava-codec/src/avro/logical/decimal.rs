//! Decimals, between digits and an unscaled integer in big-endian two's complement.

use std::fmt;

use serde_json::{Map, Value};

use crate::Shape;
use crate::avro::limits::DIGITS;
use crate::fault::{Result, refuse};

/// A byte holds more than two digits, so this is room for the largest precision.
const MAX_BYTES: usize = DIGITS / 2;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::avro) struct Decimal {
    precision: usize,
    scale: usize,
}

impl Decimal {
    /// `size` is that of the `fixed` which holds it.
    pub(super) fn declared(attributes: &Map<String, Value>, size: Option<usize>) -> Result<Self> {
        let number = |value: &Value| usize::try_from(value.as_u64()?).ok();
        let Some(precision @ 1..=DIGITS) = attributes.get("precision").and_then(number) else {
            refuse!("a decimal needs a `precision` from 1 to {DIGITS}");
        };
        let Some(scale) = attributes.get("scale").map_or(Some(0), number).filter(|&scale| scale <= precision) else {
            refuse!("a decimal's `scale` must be from 0 to its precision, {precision}");
        };
        if let Some(size) = size
            && (size > MAX_BYTES || precision as f64 > (8.0 * size as f64 - 1.0) * std::f64::consts::LOG10_2)
        {
            refuse!("a decimal with a precision of {precision} cannot have a `size` of {size}");
        }
        Ok(Self { precision, scale })
    }

    pub(in crate::avro) fn shape(self) -> Shape {
        Shape::Decimal { precision: self.precision, scale: self.scale }
    }

    /// Whether every value of `written` has the same bytes in this type.
    pub(in crate::avro) fn holds(self, written: Self) -> bool {
        self.scale == written.scale && self.precision >= written.precision
    }

    pub(in crate::avro) fn text(self, bytes: &[u8]) -> Result<String> {
        const LIMB: u64 = 10_u64.pow(16);
        let Some(first) = bytes.first().filter(|_| bytes.len() <= MAX_BYTES) else {
            refuse!("a decimal has from 1 to {MAX_BYTES} bytes, not {}", bytes.len());
        };
        let negative = *first >= 0x80;
        let mut magnitude = bytes.to_vec();
        if negative {
            negate(&mut magnitude);
        }
        let mut limbs = Vec::new();
        for byte in magnitude {
            let mut carry = u64::from(byte);
            for limb in &mut limbs {
                carry += *limb << 8;
                (*limb, carry) = (carry % LIMB, carry / LIMB);
            }
            limbs.extend((carry > 0).then_some(carry));
        }
        let digits: String = limbs.iter().rev().map(|limb| format!("{limb:016}")).collect();
        let sign = if negative { "-" } else { "" };
        let mut text = format!("{sign}{:0>width$}", digits.trim_start_matches('0'), width = self.scale + 1);
        if self.scale > 0 {
            text.insert(text.len() - self.scale, '.');
        }
        Ok(text)
    }

    /// The fewest bytes that hold the number, or else `size` of them. Nothing is rounded.
    pub(in crate::avro) fn bytes(self, text: &str, size: Option<usize>) -> Result<Vec<u8>> {
        let (negative, digits) = self.unscaled(text)?;
        let mut bytes = vec![0; size.unwrap_or(digits.len() / 2 + 1)];
        for digit in digits.bytes() {
            let mut carry = u16::from(digit - b'0');
            for byte in bytes.iter_mut().rev() {
                carry += u16::from(*byte) * 10;
                (*byte, carry) = (carry as u8, carry >> 8);
            }
        }
        if negative {
            negate(&mut bytes);
        }
        if size.is_none() {
            let padding =
                bytes.windows(2).take_while(|pair| matches!(pair, [0, 0..=0x7f] | [0xff, 0x80..=0xff])).count();
            bytes.drain(..padding);
        }
        Ok(bytes)
    }

    /// Whether the number is negative, and its digits at this scale.
    fn unscaled(self, text: &str) -> Result<(bool, String)> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = [whole, fraction].concat();
        let numeric = !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit());
        let (true, Ok(exponent)) = (numeric, exponent.parse::<i32>()) else { refuse!("`{text}` is not a decimal") };
        let digits = digits.trim_start_matches('0');
        let significant = digits.trim_end_matches('0');
        if significant.is_empty() {
            return Ok((false, String::new()));
        }
        let zeros =
            (digits.len() - significant.len() + self.scale) as i64 + i64::from(exponent) - fraction.len() as i64;
        let Ok(zeros) = usize::try_from(zeros) else { refuse!("{text} has more decimal places than a {self}") };
        if significant.len() + zeros > self.precision {
            refuse!("{text} has more digits than a {self}");
        }
        Ok((text.starts_with('-'), significant.to_owned() + &"0".repeat(zeros)))
    }
}

fn negate(bytes: &mut [u8]) {
    let mut carry = true;
    for byte in bytes.iter_mut().rev() {
        (*byte, carry) = (!*byte).overflowing_add(carry.into());
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "decimal({}, {})", self.precision, self.scale)
    }
}
