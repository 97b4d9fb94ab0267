//! What goes wrong between here and the server, and which of it may pass.

use std::{fmt, io};

use crate::Failure;

/// The classes of the server's own errors. Any other is one that a trigger has raised.
const OWN_CLASSES: [&str; 40] = [
    "03", "08", "09", "0A", "0B", "0F", "0L", "0P", "0Z", "10", "20", "21", "22", "23", "24", "25", "26", "27", "28",
    "2B", "2D", "2F", "34", "38", "39", "3B", "3D", "3F", "40", "42", "44", "53", "54", "55", "57", "58", "72", "F0",
    "HV", "XX",
];

pub(super) enum Fault {
    /// The server's own error, with its SQLSTATE.
    Server { code: String, message: String },
    /// The connection could not be made, or has broken.
    Link(io::Error),
    /// There is no TLS to be had with this server.
    Tls(String),
    /// The two ends cannot work together.
    Mismatch(String),
}

impl Fault {
    pub(super) fn garbled() -> Self {
        Self::Mismatch("its answer does not follow the protocol".into())
    }

    /// Whether it has one of these SQLSTATEs, or is of one of these classes.
    pub(super) fn is_among(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Server { code, .. } if codes.iter().any(|it| code.starts_with(it)))
    }

    /// Whether a row is to blame, rather than the statement or the server.
    pub(super) fn is_refusal(&self) -> bool {
        let codes = [
            "21",    // cardinality_violation: two spellings of one key
            "22",    // data_exception
            "23",    // integrity_constraint_violation
            "42601", // syntax_error, which is what a bad `tsvector` or `jsonpath` gives
            "428C9", // generated_always
            "44",    // with_check_option_violation
            "54000", // program_limit_exceeded: too large for an index
            "54001", // statement_too_complex: nested too deeply
            "P0",    // plpgsql_error, from a trigger
        ];
        self.is_among(&codes) || matches!(self, Self::Server { .. }) && !self.is_among(&OWN_CLASSES)
    }

    fn may_pass(&self) -> bool {
        let codes = [
            "080",   // connection_exception, but not protocol_violation
            "25006", // read_only_sql_transaction: a standby that is yet to be promoted
            "25P03", // idle_in_transaction_session_timeout
            "25P04", // transaction_timeout, from version 17
            "40",    // transaction_rollback
            "53",    // insufficient_resources
            "55006", // object_in_use: a slot that its last reader still holds
            "55P03", // lock_not_available
            "57",    // operator_intervention
            "58030", // io_error
        ];
        matches!(self, Self::Link(_)) || self.is_among(&codes)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server { code, message } => write!(f, "PostgreSQL says: {message} (SQLSTATE {code})"),
            Self::Link(cause) => write!(f, "no connection to PostgreSQL: {cause}"),
            Self::Tls(problem) => write!(f, "no TLS with PostgreSQL: {problem}"),
            Self::Mismatch(problem) => write!(f, "cannot talk to PostgreSQL: {problem}"),
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        if fault.may_pass() { Self::retriable(fault.to_string()) } else { Self::fatal(fault.to_string()) }
    }
}
