//! Between the server's text for a value and JSON, in both directions.

mod decimal;
mod fields;
mod fit;
mod render;

pub(super) use self::fields::{Cell, key_of, row_of};
pub(super) use self::render::Shape;

/// What must be known of a type to turn it into JSON, and to see whether a value would come through whole.
#[derive(Clone, Debug, Default)]
pub(super) enum Kind {
    Boolean,
    Integer,
    Real,
    Double,
    /// With how many places after the point, if that is limited.
    Numeric(Option<i32>),
    /// With how many characters, if that is limited.
    Text(Option<usize>),
    Bytes,
    Json,
    Date,
    /// A time of day or a timestamp, with so many `places` in its seconds.
    Time {
        has_date: bool,
        has_zone: bool,
        places: usize,
    },
    /// With so many places in its seconds.
    Interval(usize),
    Array {
        element: Box<Kind>,
        delimiter: char,
    },
    #[default]
    Other,
}

impl Kind {
    /// The ids of built-in types never change. A modifier is -1 if there is none.
    pub(super) fn built_in(type_id: u32, modifier: i32) -> Option<Self> {
        let limit = (modifier >= 4).then(|| modifier - 4);
        let places = (modifier & 0xffff).min(6) as usize;
        let time = |has_date, has_zone| Self::Time { has_date, has_zone, places };
        Some(match type_id {
            16 => Self::Boolean,
            17 => Self::Bytes,
            18 => Self::Text(Some(1)),          // "char"
            19 => Self::Text(Some(63)),         // name
            20 | 21 | 23 | 26 => Self::Integer, // int8, int2, int4, oid
            114 | 3802 => Self::Json,           // json, jsonb
            700 => Self::Real,
            701 => Self::Double,
            790 => Self::Numeric(Some(2)),                                     // money
            25 | 1042 | 1043 => Self::Text(limit.map(|limit| limit as usize)), // text, char, varchar
            1082 => Self::Date,
            1083 => time(false, false),
            1114 => time(true, false),
            1184 => time(true, true),
            1186 => Self::Interval(places),
            1266 => time(false, true),
            1700 => Self::Numeric(limit.map(|limit| limit << 21 >> 21)), // The scale is the last 11 bits, signed.
            _ => return None,
        })
    }
}
