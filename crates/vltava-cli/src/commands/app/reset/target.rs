//! Where a reset moves an application to.

use vltava::client::{Admin, Offsets, Place};

use crate::failure::Result;

#[derive(clap::Args)]
#[group(multiple = false)]
pub(super) struct Target {
    /// Go to the oldest record (the default)
    #[arg(long, aliases = ["to-beginning", "to-earliest"])]
    to_start: bool,

    /// Go to this time: ISO 8601 (UTC unless it has an offset), milliseconds since 1970, or such as '10m ago'
    #[arg(long, value_name = "TIME", alias = "to-datetime", value_parser = crate::time::argument)]
    to_time: Option<i64>,

    /// Go to this offset in each partition, or as near as there is; -N is N before the end
    #[arg(long, value_name = "OFFSET", allow_negative_numbers = true)]
    to_offset: Option<i64>,
}

impl Target {
    pub(super) async fn offsets(&self, admin: &Admin, topic: &str) -> Result<Offsets> {
        let mut offsets = admin.offsets(topic, self.to_time.map_or(Place::Start, Place::Time)).await?;
        if let Some(given) = self.to_offset {
            for (offset, end) in offsets.values_mut().zip(admin.offsets(topic, Place::End).await?.into_values()) {
                *offset = (*offset).max(if given < 0 { end.saturating_add(given) } else { given.min(end) });
            }
        }
        Ok(offsets)
    }
}
