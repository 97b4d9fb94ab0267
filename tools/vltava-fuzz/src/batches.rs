//! Record batches, in every compression.

use bytes::Bytes;
use vltava_wire::records::{Batch, BatchBuilder, Batches, Compression, Headers, ProducerStamp, RawRecord, SealedBatch};
use vltava_wire::{BufferPool, Result};

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    Compression::ALL.map(|compression| sample(compression, ProducerStamp::NONE).to_pieces().join().into()).into()
}

pub(crate) fn sample(compression: Compression, producer: ProducerStamp) -> SealedBatch {
    let (mut builder, headers) = (BatchBuilder::default(), Headers::from_iter([("h", Some(&b"v"[..])), ("n", None)]));
    builder.push(&RawRecord { timestamp: 5, key: Some(b"key"), value: Some(&[7; 40]), headers: headers.as_wire() });
    builder.push(&RawRecord { timestamp: 3, key: Some(b"key"), value: None, headers: &[] });
    let mut batch = builder.seal(compression, &BufferPool::new(0)).unwrap();
    batch.header.producer = producer;
    batch
}

/// The same batches with checksums that fit, so that damage reaches the checks behind them.
pub(crate) fn resealed(bytes: Bytes) -> Bytes {
    let reseal = |batch: Batch| SealedBatch { header: *batch.header(), body: batch.body() }.to_pieces().join();
    Batches::new(bytes).flatten().flat_map(reseal).collect()
}

pub(crate) fn accepts(input: &[u8]) -> bool {
    let counts = Batches::new(resealed(Bytes::copy_from_slice(input))).map(|batch| count(&batch?));
    counts.sum::<Result<usize>>().is_ok_and(|records| records > 0)
}

fn count(batch: &Batch) -> Result<usize> {
    let mut records = batch.records(&BufferPool::new(0))?;
    let foreseen = Vec::from_iter(records.coming_keys().map(|key| key.map(<[u8]>::to_vec)));
    let (mut reader, mut count) = (records.reader(), 0);
    while let Some((_, record)) = reader.read()? {
        assert_eq!(foreseen[count].as_deref(), record.key);
        let headers = Headers::from_wire(record.headers, reader.buffer());
        assert!(Headers::from_iter(headers.iter()).iter().eq(headers.iter()));
        count += 1;
    }
    records.rewind_to(batch.header().base_offset.saturating_add(1))?;
    Ok(count)
}
