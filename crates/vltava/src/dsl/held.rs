//! The operator behind [`Repartition::follow_slowest`](super::Repartition::follow_slowest). The task decides when its
//! records leave.
//!
//! A row's key is the record's time and its offset in the repartition, so a record that is read twice waits once. Its
//! value is the record's key, value and headers, as a tuple.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use vltava_wire::records::RawRecord;

use super::port::{Port, Spec};
use crate::coder::{Codecs, RecordCoder};
use crate::store::misshapen;
use crate::task::{Hold, Trigger, Waiting};
use crate::topology::TopicName;
use crate::{Context, KeyValueStore, Processor, Record, Result, Scan, Store};

type Fields = (Option<Bytes>, Option<Bytes>, Bytes);

impl<K: 'static, V: 'static> Port<K, V> {
    /// Holds back the records of the repartition `name`, which come straight from its `topic`.
    pub(super) fn held(self, name: &str, topic: TopicName, codecs: Codecs<K, V>) -> Self {
        let store = Store::<Bytes, Bytes>::new(format!("{name}-held")).holding(&codecs).starts_empty();
        self.attach(Spec::keeping("follow_slowest", &store.definition), move |assembly| {
            let topic = assembly.blueprint.name(&topic);
            let mut open = || {
                Ok::<_, crate::Error>(Buffer {
                    rows: KeyValueStore::open(&store, &mut assembly.stores)?,
                    coder: codecs.bind(&topic, &assembly.scope.shared.schemas),
                    fields: assembly.stores.coders(&store.definition, &Codecs::of_types()),
                })
            };
            let (way_in, way_out) = (open()?, open()?);
            let input = assembly.scope.inputs.iter().position(|input| input.topic == topic).unwrap_or(usize::MAX);
            let name = store.definition.name.clone();
            assembly.waiting.push(Box::new(Exit { name, buffer: way_out, input, context: assembly.context()? }));
            Ok(Entrance { buffer: way_in, hold: Hold::of(&assembly.scope) })
        })
    }
}

struct Buffer<K, V> {
    rows: KeyValueStore<Bytes, Bytes>,
    coder: RecordCoder<K, V>,
    fields: RecordCoder<(), Fields>,
}

struct Entrance<K, V> {
    buffer: Buffer<K, V>,
    hold: Hold,
}

impl<K: 'static, V: 'static> Processor<K, V> for Entrance<K, V> {
    type Key = K;
    type Value = V;

    fn process(&mut self, mut record: Record<K, V>, context: &mut Context<K, V>) -> Result<()> {
        if record.timestamp <= self.hold.released.get() {
            return context.forward(record);
        }
        let Buffer { rows, coder, fields } = &mut self.buffer;
        let RawRecord { timestamp, key, value, headers } = coder.encode(&mut record)?;
        let copy = Bytes::copy_from_slice;
        let row = fields.value.encode_owned(&(key.map(copy), value.map(copy), copy(headers)))?;
        let place = [timestamp, context.scope.trigger.get().offset].map(i64::to_be_bytes);
        self.hold.highest.advance(timestamp);
        rows.put(&copy(place.as_flattened()), row.unwrap_or_default())
    }
}

struct Exit<K, V> {
    name: Arc<str>,
    buffer: Buffer<K, V>,
    /// The repartition's place among the task's inputs.
    input: usize,
    context: Context<K, V>,
}

impl<K: 'static, V: 'static> Waiting for Exit<K, V> {
    fn rows(&mut self, from: i64) -> Result<Scan<(Bytes, Bytes)>> {
        self.buffer.rows.range(Bytes::copy_from_slice(&from.to_be_bytes())..)
    }

    fn release(&mut self, place: &Bytes, row: Bytes) -> Result<()> {
        let mut numbers = &place[..];
        let (Ok(timestamp), Ok(offset)) = (numbers.try_get_i64(), numbers.try_get_i64()) else {
            return Err(misshapen());
        };
        self.context.scope.trigger.set(Trigger { input: self.input, offset, timestamp });
        let (key, value, headers) = self.buffer.fields.value.decode_stored(&row, &row)?;
        let raw = RawRecord { timestamp, key: key.as_deref(), value: value.as_deref(), headers: &headers };
        let record = self.buffer.coder.decode(&raw, &row).map_err(|error| error.in_operator(&self.name))?;
        self.context.release(self.context.scope.trigger.get(), record, |_| Ok([key.clone(), value.clone()]))?;
        self.buffer.rows.delete(place)
    }
}
