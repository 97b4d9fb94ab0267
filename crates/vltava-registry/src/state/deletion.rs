//! Deleting versions and subjects: softly first, and then for good.

use super::{Change, Scope, State, Which};
use crate::refusal::{Code, Result};

impl State {
    /// Plans the deletion of one version, and gives its number.
    pub(crate) fn delete_version(&self, subject: &str, which: Which, permanent: bool) -> Result<(i32, Change)> {
        let version = self.version(subject, which, Scope::WithDeleted)?;
        let what = format!("Version {} of subject '{subject}'", version.number);
        check_order(&what, version.deleted, permanent, Code::VersionSoftDeleted, Code::VersionNotSoftDeleted)?;
        Ok((version.number, self.delete(subject, vec![version.number], permanent)?))
    }

    /// Plans the deletion of all versions, and gives their numbers.
    pub(crate) fn delete_subject(&self, subject: &str, permanent: bool) -> Result<(Vec<i32>, Change)> {
        self.require_subject(subject, Scope::WithDeleted)?;
        let (what, deleted) = (format!("Subject '{subject}'"), !self.has_subject(subject, Scope::Live));
        check_order(&what, deleted, permanent, Code::SubjectSoftDeleted, Code::SubjectNotSoftDeleted)?;
        let numbers: Vec<_> = self.versions(subject, affected(permanent)).map(|version| version.number).collect();
        Ok((numbers.clone(), self.delete(subject, numbers, permanent)?))
    }

    /// Refuses if a version that stays refers to one of `versions`, which are in order.
    fn delete(&self, subject: &str, versions: Vec<i32>, permanent: bool) -> Result<Change> {
        let goes = |name: &str, number: i32| name == subject && versions.binary_search(&number).is_ok();
        for (id, reference) in self.references().filter(|(_, reference)| goes(&reference.subject, reference.version)) {
            if let Some(user) = self.holders(id, affected(permanent)).find(|user| !goes(user.subject, user.number)) {
                return Err(Code::Referenced.because(format_args!(
                    "Version {} of subject '{subject}' is referenced by {}version {} of subject '{}' (schema {id}).",
                    reference.version,
                    if user.deleted { "the soft-deleted " } else { "" },
                    user.number,
                    user.subject,
                )));
            }
        }
        Ok(Change::Delete { subject: subject.into(), versions, permanent })
    }
}

/// A soft-deleted schema can still be read by its id, so it needs its references until it is gone for good.
fn affected(permanent: bool) -> Scope {
    if permanent { Scope::WithDeleted } else { Scope::Live }
}

fn check_order(what: &str, deleted: bool, permanent: bool, repeated: Code, skipped: Code) -> Result<()> {
    match (deleted, permanent) {
        (true, false) => {
            Err(repeated.because(format_args!("{what} is soft-deleted. Add permanent=true to remove it.")))
        }
        (false, true) => Err(skipped.because(format_args!("{what} has to be deleted without permanent=true first."))),
        _ => Ok(()),
    }
}
