//! Cutting text into owned pieces.

use super::Text;

/// What [`Text::split`] cuts at: a `char`, or any for which a closure holds.
pub trait Separator: sealed::Separator {}

impl<S: sealed::Separator> Separator for S {}

mod sealed {
    pub trait Separator {
        fn matches(&mut self, candidate: char) -> bool;
    }

    impl Separator for char {
        #[inline]
        fn matches(&mut self, candidate: char) -> bool {
            *self == candidate
        }
    }

    impl<F: FnMut(char) -> bool> Separator for F {
        #[inline]
        fn matches(&mut self, candidate: char) -> bool {
            self(candidate)
        }
    }
}

/// The pieces of a [`Text`], from [`Text::split`].
#[derive(Clone, Debug)]
pub struct Split<S> {
    text: Text,
    /// Where the next piece starts, if there is one.
    start: Option<usize>,
    separator: S,
}

impl<S> Split<S> {
    pub(super) fn new(text: Text, separator: S) -> Self {
        Self { text, start: Some(0), separator }
    }
}

impl<S: Separator> Iterator for Split<S> {
    type Item = Text;

    #[inline]
    fn next(&mut self) -> Option<Text> {
        let start = self.start?;
        let found = self.text[start..].char_indices().find(|&(_, candidate)| self.separator.matches(candidate));
        self.start = found.map(|(at, separator)| start + at + separator.len_utf8());
        let end = found.map_or(self.text.len(), |(at, _)| start + at);
        Some(self.text.part(|text| &text[start..end]))
    }
}
