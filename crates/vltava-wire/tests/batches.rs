//! Batches written and read back, whole, cut and damaged.

#![allow(clippy::unwrap_used)]

use bytes::Bytes;
use fastrand::Rng;
use vltava_wire::records::*;
use vltava_wire::{BufferPool, Error, Result};

#[derive(Clone, Debug, PartialEq)]
struct Owned {
    timestamp: i64,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Headers,
}

fn random_bytes(rng: &mut Rng) -> Option<Vec<u8>> {
    let length = [0, 5, 63, 64, 200, 9000][rng.usize(..6)];
    (rng.u8(..5) > 0).then(|| (0..length).map(|_| rng.u8(..4)).collect())
}

fn random_records(rng: &mut Rng) -> Vec<Owned> {
    let record = |rng: &mut Rng| {
        let values: Vec<_> = (0..rng.usize(..3)).map(|_| random_bytes(rng)).collect();
        Owned {
            timestamp: [0, -1, i64::MAX, i64::MIN, rng.i64(0..1 << 41)][rng.usize(..5)],
            key: random_bytes(rng),
            value: random_bytes(rng),
            headers: values.iter().map(|value| ("naïve", value.as_deref())).collect(),
        }
    };
    (0..rng.usize(2..12)).map(|_| record(rng)).collect()
}

fn seal(records: &[Owned], compression: Compression) -> SealedBatch {
    let mut builder = BatchBuilder::default();
    for Owned { timestamp, key, value, headers } in records {
        let (key, value) = (key.as_deref(), value.as_deref());
        let record = RawRecord { timestamp: *timestamp, key, value, headers: headers.as_wire() };
        let bound = builder.size() + BatchBuilder::size_bound(&record);
        builder.push(&record);
        assert!(builder.size() <= bound);
    }
    builder.seal(compression, &BufferPool::new(0)).unwrap()
}

fn read(bytes: Bytes) -> Result<Vec<Owned>> {
    let mut all = Vec::new();
    for batch in Batches::new(bytes) {
        let mut records = batch?.records(&BufferPool::new(0))?;
        let mut reader = records.reader();
        while let Some((_, raw)) = reader.read()? {
            let headers = Headers::from_wire(raw.headers, reader.buffer());
            let (key, value) = (raw.key.map(Vec::from), raw.value.map(Vec::from));
            all.push(Owned { timestamp: raw.timestamp, key, value, headers });
        }
    }
    Ok(all)
}

#[test]
fn records_come_back_from_every_codec_whole_or_split() {
    for seed in 0..100 {
        let records = random_records(&mut Rng::with_seed(seed));
        let batch = seal(&records, Compression::ALL[seed as usize % 5]);
        assert_eq!(read(batch.to_pieces().join()).unwrap(), records, "seed {seed}");
        let halves = batch.split(&BufferPool::new(0)).unwrap().map(|half| half.to_pieces().join());
        assert_eq!(read(halves[0].clone()).unwrap().len(), records.len() / 2, "seed {seed}");
        assert_eq!(read(halves.concat().into()).unwrap(), records, "seed {seed}");
    }
}

#[test]
fn a_batch_cut_anywhere_is_left_for_the_next_fetch() {
    let records = [Owned { timestamp: 1, key: None, value: Some(vec![7; 20]), headers: Headers::new() }];
    let one = seal(&records, Compression::None).to_pieces().join();
    let three = Bytes::from(one.repeat(3));
    for limit in one.len()..2 * one.len() {
        let mut batches = Batches::new(three.slice(..limit));
        assert_eq!(batches.by_ref().map(Result::unwrap).count(), 1);
        assert_eq!(batches.rest().len(), limit - one.len());
    }
}

#[test]
fn a_flipped_bit_fails_the_checksum() {
    let mut bytes = seal(&random_records(&mut Rng::with_seed(1)), Compression::None).to_pieces().join().to_vec();
    bytes[70] ^= 4;
    assert!(matches!(read(bytes.into()), Err(Error::Checksum { .. })));
}

#[test]
fn damage_under_a_valid_checksum_is_an_error_or_other_records_but_never_a_panic() {
    let mut refused = 0;
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let mut batch = seal(&random_records(&mut rng)[..2], Compression::ALL[seed as usize % 5]);
        let mut body = batch.body.to_vec();
        let at = rng.usize(..body.len().min(40));
        body[at] = rng.u8(..);
        batch.body = body.into();
        batch.header.base_offset = rng.i64(..);
        refused += read(batch.to_pieces().join()).is_err() as u32;
    }
    assert!(refused > 300, "only {refused} were refused");
}

#[test]
fn log_append_time_overrides_every_timestamp() {
    let mut batch = seal(&random_records(&mut Rng::with_seed(2)), Compression::Lz4);
    batch.header.attributes |= BatchHeader::LOG_APPEND_TIME;
    batch.header.max_timestamp = 42;
    let timestamps: Vec<_> = read(batch.to_pieces().join()).unwrap().iter().map(|record| record.timestamp).collect();
    assert_eq!(timestamps, vec![42; batch.header.count as usize]);
}

#[test]
fn sequence_numbers_wrap_to_zero() {
    assert_eq!([1, 2, 3].map(|count| next_sequence(i32::MAX - 1, count)), [i32::MAX, 0, 1]);
}

#[test]
fn headers_keep_their_order_and_the_last_of_a_name_wins() {
    let mut headers = Headers::new();
    [("a", "1"), ("b", "2"), ("a", "3")].iter().for_each(|(name, value)| headers.push(name, value));
    assert_eq!(headers.iter().map(|(name, _)| name).collect::<String>(), "aba");
    assert_eq!(headers.get("a"), Some(&b"3"[..]));
    headers.remove("a");
    headers.remove("b");
    assert_eq!(headers, Headers::new());
}
