//! An error that gathers the path of its field on the way out, so that success pays nothing for it.

use std::fmt::{self, Display};

use crate::CodecError;

/// What is wrong, and where.
#[derive(Clone, Debug)]
pub(crate) struct Fault(Box<Details>);

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
struct Details {
    message: String,
    /// Innermost first.
    path: Vec<String>,
    #[cfg_attr(not(feature = "avro"), expect(dead_code))]
    undecided: bool,
}

/// Returns a [`Fault`] with a formatted message.
#[cfg(feature = "avro")]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::fault::Fault::new(format_args!($($message)*)))
    };
}
#[cfg(feature = "avro")]
pub(crate) use refuse;

impl Fault {
    #[cold]
    #[inline(never)]
    pub(crate) fn new(message: impl Display) -> Self {
        Self(Box::new(Details { message: printable(&message.to_string(), 400), path: Vec::new(), undecided: false }))
    }

    #[cold]
    pub(crate) fn in_field(self, name: &str) -> Self {
        self.within(format!(".{}", printable(name, 100)))
    }

    #[cold]
    pub(crate) fn in_item(self, index: impl Display) -> Self {
        self.within(format!("[{index}]"))
    }

    #[cold]
    pub(crate) fn in_entry(self, key: &str) -> Self {
        self.in_item(quoted(key))
    }

    fn within(mut self, step: String) -> Self {
        self.0.path.push(step);
        self
    }
}

/// For choosing among the branches of a union.
#[cfg(feature = "avro")]
impl Fault {
    /// Several branches of a union might take the value, and only trying them will tell.
    #[cold]
    pub(crate) fn undecided() -> Self {
        let mut fault = Self::new("the value fits several branches of the union");
        fault.0.undecided = true;
        fault
    }

    pub(crate) fn is_undecided(&self) -> bool {
        self.0.undecided
    }

    /// Of two attempts at one value, the one that got further says more.
    pub(crate) fn or_deeper(self, earlier: Option<Self>) -> Self {
        earlier.filter(|earlier| earlier.0.path.len() >= self.0.path.len()).unwrap_or(self)
    }
}

/// A user's text, as a message may show it.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(text, 100))
}

/// Messages quote records and schemas, which may be long and may hold control characters.
fn printable(text: &str, limit: usize) -> String {
    let mut shown = String::new();
    for (index, character) in text.chars().enumerate() {
        match character {
            _ if index == limit => return shown + "…",
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((outermost, inner)) = self.0.path.split_last() {
            write!(f, "field `{}", outermost.strip_prefix('.').unwrap_or(outermost))?;
            inner.iter().rev().try_for_each(|step| f.write_str(step))?;
            f.write_str("`: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Fault {}

impl From<CodecError> for Fault {
    fn from(cause: CodecError) -> Self {
        Self::new(cause)
    }
}

impl serde::de::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::ser::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}
