//! An error that gathers the path of its field on the way out.

use std::fmt::Display;

use crate::CodecError;

pub(super) type Result<T> = std::result::Result<T, Fault>;

pub(super) struct Fault {
    cause: CodecError,
    path: String,
}

impl Fault {
    pub(super) fn new(cause: impl Display) -> Self {
        CodecError::new(cause).into()
    }

    pub(super) fn in_field(self, name: impl Display) -> Self {
        Self { path: format!(".{name}{}", self.path), ..self }
    }

    pub(super) fn in_item(self, index: impl Display) -> Self {
        Self { path: format!("[{index}]{}", self.path), ..self }
    }

    pub(super) fn in_entry(self, key: &str) -> Self {
        self.in_item(shown(key))
    }
}

/// A user's text, quoted, cut short and free of control characters.
pub(super) fn shown(text: &str) -> String {
    format!("{:?}", &text[..text.floor_char_boundary(100)])
}

impl From<CodecError> for Fault {
    fn from(cause: CodecError) -> Self {
        Self { cause, path: String::new() }
    }
}

impl From<Fault> for CodecError {
    fn from(Fault { cause, path }: Fault) -> Self {
        if path.is_empty() {
            cause
        } else {
            Self::new(format_args!("field `{}`: {cause}", path.trim_start_matches('.')))
        }
    }
}
