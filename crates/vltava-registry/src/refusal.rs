//! Why a request is not granted, in the codes of Confluent's API.

use std::fmt;

pub(crate) type Result<T, E = Refusal> = std::result::Result<T, E>;

/// An `error_code`. Its first three digits are the HTTP status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub(crate) enum Code {
    Incompatible = 409,
    Internal = 500,
    SubjectNotFound = 40401,
    VersionNotFound = 40402,
    SchemaNotFound = 40403,
    SubjectSoftDeleted = 40404,
    SubjectNotSoftDeleted = 40405,
    VersionSoftDeleted = 40406,
    VersionNotSoftDeleted = 40407,
    NoSubjectLevel = 40408,
    NoSubjectMode = 40409,
    InvalidSchema = 42201,
    InvalidVersion = 42202,
    InvalidLevel = 42203,
    NotPermitted = 42205,
    Referenced = 42206,
    InvalidSubject = 42208,
    SchemaTooLarge = 42209,
    InvalidRuleSet = 42210,
    Storage = 50001,
}

impl Code {
    pub(crate) fn because(self, message: impl fmt::Display) -> Refusal {
        Refusal { code: self, message: message.to_string() }
    }

    pub(crate) fn status(self) -> u16 {
        match self as u16 {
            code @ ..1000 => code,
            code => code / 100,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) code: Code,
    pub(crate) message: String,
}

impl Refusal {
    pub(crate) fn no_subject(subject: &str) -> Self {
        Code::SubjectNotFound.because(format_args!("Subject '{subject}' not found."))
    }

    pub(crate) fn no_schema(id: impl fmt::Display) -> Self {
        Code::SchemaNotFound.because(format_args!("Schema {id} not found"))
    }

    pub(crate) fn invalid_schema(reason: impl fmt::Display) -> Self {
        Code::InvalidSchema.because(format_args!("Invalid schema: {reason}"))
    }
}
