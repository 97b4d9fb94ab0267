//! Text that seldom allocates.

mod conversions;
mod inline;
mod split;

use std::fmt::{self, Write};
use std::str::Utf8Error;

use bytes::Bytes;
pub use split::{Separator, Split};
use vltava_wire::records::share;

use self::inline::Inline;
use crate::Input;

/// An immutable string that is cheap to decode, clone and cut up. It dereferences to `str`.
///
/// Up to 23 bytes are held inline. Longer text shares the buffer that it was fetched in, and keeps that buffer alive;
/// to hold on to some for long outside a store, copy it with `Text::from(text.as_str())`.
///
/// ```
/// use vltava_codec::Text;
///
/// let line = Text::from("The Vltava flows through Prague");
/// let words: Vec<Text> = line.to_lowercase().split(' ').collect();
/// assert_eq!(words[1], "vltava");
/// ```
#[derive(Clone)]
pub struct Text(Repr);

/// Both forms hold valid UTF-8: each is made only from a `str`, or from bytes that were just checked.
#[derive(Clone)]
enum Repr {
    Inline(Inline),
    Shared(Bytes),
}

const _: () = assert!(size_of::<usize>() < 8 || size_of::<Text>() == size_of::<Bytes>());

impl Text {
    /// Empty text.
    pub const fn new() -> Self {
        Self(Repr::Inline(Inline::EMPTY))
    }

    /// Like `format!`, but short results allocate nothing: `Text::format(format_args!("{key}@{start}"))`.
    pub fn format(arguments: fmt::Arguments<'_>) -> Self {
        let mut draft = Draft { short: Inline::EMPTY, long: String::new() };
        // Only a broken `Display` can fail here, and what it wrote until then is kept.
        let _ = draft.write_fmt(arguments);
        if draft.long.is_empty() { Self(Repr::Inline(draft.short)) } else { draft.long.into() }
    }

    /// The text as a `str`.
    #[inline]
    #[allow(unsafe_code, reason = "checking again would make every use of the text cost its length")]
    pub fn as_str(&self) -> &str {
        let bytes = match &self.0 {
            Repr::Inline(inline) => inline.bytes(),
            Repr::Shared(bytes) => bytes,
        };
        // SAFETY: see `Repr`.
        unsafe { str::from_utf8_unchecked(bytes) }
    }

    /// The part that `pick` chooses, sharing this text's bytes: `text.part(str::trim)`.
    #[inline]
    #[must_use]
    pub fn part(&self, pick: impl FnOnce(&str) -> &str) -> Self {
        let part = pick(self);
        match &self.0 {
            Repr::Shared(buffer) if part.len() > Inline::ROOM => Self(Repr::Shared(share(part.as_bytes(), buffer))),
            _ => part.into(),
        }
    }

    /// The text in lower case. If nothing changes, nothing is copied.
    #[must_use]
    pub fn to_lowercase(&self) -> Self {
        self.change_case(u8::is_ascii_uppercase, str::make_ascii_lowercase, str::to_lowercase)
    }

    /// The text in upper case. If nothing changes, nothing is copied.
    #[must_use]
    pub fn to_uppercase(&self) -> Self {
        self.change_case(u8::is_ascii_lowercase, str::make_ascii_uppercase, str::to_uppercase)
    }

    /// The pieces between separators, as `str::split` gives them, but owned, so a closure can return them.
    pub fn split<S: Separator>(&self, separator: S) -> Split<S> {
        Split::new(self.clone(), separator)
    }

    /// The words between runs of white space, owned, so a closure can return them.
    pub fn split_whitespace(&self) -> impl Iterator<Item = Self> + use<> {
        self.split(char::is_whitespace).filter(|word| !word.is_empty())
    }

    #[inline(always)]
    pub(crate) fn decode(input: &Input<'_>) -> Result<Self, Utf8Error> {
        let bytes = input.bytes();
        let inline = Inline::new(bytes);
        if !inline.as_ref().map_or_else(|| is_ascii(bytes), Inline::is_ascii) {
            str::from_utf8(bytes)?;
        }
        Ok(Self(inline.map_or_else(|| Repr::Shared(input.share()), Repr::Inline)))
    }

    #[inline]
    fn change_case(&self, changes: fn(&u8) -> bool, ascii: fn(&mut str), unicode: fn(&str) -> String) -> Self {
        if !self.is_ascii() {
            return unicode(self).into();
        }
        if !self.as_bytes().iter().any(changes) {
            return self.clone();
        }
        if let Repr::Inline(mut inline) = self.0
            && let Ok(text) = str::from_utf8_mut(inline.bytes_mut())
        {
            ascii(text);
            return Self(Repr::Inline(inline));
        }
        let mut changed = String::from(self.as_str());
        ascii(&mut changed);
        changed.into()
    }
}

/// For text of a word at least. It has no branch for each byte, and the last word may overlap the one before.
#[inline]
fn is_ascii(bytes: &[u8]) -> bool {
    let words = bytes.as_chunks().0.iter().chain(bytes.last_chunk());
    bytes.len() >= 8 && words.fold(0, |all, word| all | u64::from_ne_bytes(*word)) & inline::HIGH_BITS == 0
}

impl From<&str> for Text {
    #[inline]
    fn from(text: &str) -> Self {
        Self(
            Inline::new(text.as_bytes())
                .map_or_else(|| Repr::Shared(Bytes::copy_from_slice(text.as_bytes())), Repr::Inline),
        )
    }
}

impl From<String> for Text {
    #[inline]
    fn from(text: String) -> Self {
        Self(Inline::new(text.as_bytes()).map_or_else(|| Repr::Shared(text.into()), Repr::Inline))
    }
}

/// Text being written: inline for as long as it fits.
struct Draft {
    short: Inline,
    long: String,
}

impl Write for Draft {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if self.long.is_empty() {
            if self.short.push(more.as_bytes()) {
                return Ok(());
            }
            self.long.reserve(2 * (Inline::ROOM + more.len()));
            self.long.push_str(&Text(Repr::Inline(self.short)));
        }
        self.long.write_str(more)
    }
}
