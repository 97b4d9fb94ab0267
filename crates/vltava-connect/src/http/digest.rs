//! Short names for bytes.

use ring::digest::{SHA256, digest};

/// Half of their SHA-256, in hexadecimal. It is stored and sent, so it must never change.
pub(super) fn fingerprint(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}
