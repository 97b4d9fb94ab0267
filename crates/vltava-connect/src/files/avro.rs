//! Avro's container files, a few thousand records at a time.

use std::io::{self, BufReader, Seek, SeekFrom};

use serde::de::DeserializeOwned;
use vltava::codec::{AvroBlocks, CodecError, HasSchema, Schema};

use super::format::{Findings, Format, Input, Place, Step, Trouble};
use super::progress::Progress;
use crate::container::Header;

const STEP_RECORDS: u64 = 4096;
const STEP_BYTES: usize = 256 << 10;

pub(super) struct Container<V> {
    prepare: fn(AvroBlocks) -> Result<AvroBlocks, CodecError>,
    decode: fn(&AvroBlocks, &[u8]) -> Result<V, CodecError>,
}

impl<V: DeserializeOwned + 'static> Container<V> {
    pub(super) fn resolved() -> Self
    where
        V: HasSchema,
    {
        Self { prepare: AvroBlocks::resolved_to::<V>, decode: AvroBlocks::read }
    }

    pub(super) fn as_json() -> Self {
        let decode = |blocks: &AvroBlocks, value: &[u8]| {
            let mut text = Vec::with_capacity(4 * value.len());
            blocks.read_json(value, &mut text)?;
            Ok(serde_json::from_slice(&text)?)
        };
        Self { prepare: Ok, decode }
    }
}

#[derive(Default)]
pub(super) struct Reader {
    header: Option<(Header, AvroBlocks)>,
    block: Option<Block>,
}

struct Block {
    bytes: Vec<u8>,
    records: u64,
    /// How many records and bytes have been taken.
    taken: (u64, usize),
    /// The offset after it.
    end: u64,
}

impl<V: 'static> Format for Container<V> {
    type Value = V;
    /// How many records have been passed on of the block at the offset.
    type Layout = u64;
    type Reader = Reader;

    fn step(
        &self,
        reader: &mut Reader,
        input: &mut Input,
        progress: &mut Progress<u64>,
        findings: &mut impl Findings<V>,
    ) -> Result<Step, Trouble> {
        if progress.offset >= input.length {
            return Ok(Step::Finished);
        }
        match self.advance(reader, input, progress, findings) {
            Err(Trouble::Io(cause)) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(Step::Incomplete),
            Err(Trouble::Io(cause)) if cause.kind() == io::ErrorKind::InvalidData => Err(Trouble::unreadable(cause)),
            outcome => outcome.map(|()| Step::Took),
        }
    }
}

impl<V> Container<V> {
    fn advance(
        &self,
        reader: &mut Reader,
        input: &mut Input,
        progress: &mut Progress<u64>,
        findings: &mut impl Findings<V>,
    ) -> Result<(), Trouble> {
        let mut file = BufReader::new(&mut input.file);
        let Some((header, blocks)) = &reader.header else {
            file.rewind()?;
            let header = Header::read(&mut file)?;
            let blocks = AvroBlocks::new(&Schema::avro(&header.schema)).and_then(self.prepare);
            let blocks = blocks.map_err(|why| Trouble::unreadable(format_args!("its schema cannot be used: {why}")))?;
            progress.offset = progress.offset.max(file.stream_position()?);
            reader.header = Some((header, blocks));
            return Ok(());
        };
        let block = match &mut reader.block {
            Some(block) => block,
            none => {
                file.seek(SeekFrom::Start(progress.offset))?;
                let (records, bytes) = header.read_block(&mut file)?;
                none.insert(Block { bytes, records, taken: (0, 0), end: file.stream_position()? })
            }
        };
        let (mut rest, mut passed) = (&block.bytes[block.taken.1..], (0, 0));
        while block.taken.0 < block.records && passed.0 < STEP_RECORDS && passed.1 < STEP_BYTES {
            let at = Place::Record(progress.passed + 1);
            let value =
                blocks.take(&mut rest).map_err(|why| Trouble::Unreadable(at, format!("it is damaged: {why}")))?;
            block.taken = (block.taken.0 + 1, block.taken.1 + value.len());
            if block.taken.0 > progress.layout {
                match (self.decode)(blocks, value) {
                    Ok(value) => findings.record(value),
                    Err(why) => findings.bad(at, value, why),
                }
                passed = (passed.0 + 1, passed.1 + value.len());
                (progress.layout, progress.passed) = (block.taken.0, progress.passed + 1);
            }
        }
        if block.taken.0 == block.records {
            if !rest.is_empty() {
                return Err(Trouble::unreadable("it is damaged: a block has bytes after its last record"));
            }
            (progress.offset, progress.layout) = (block.end, 0);
            reader.block = None;
        }
        Ok(())
    }
}
