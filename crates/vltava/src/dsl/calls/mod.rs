//! Async steps: operators that wait for something outside, many records at a time, without blocking their thread.

mod lookup;
mod options;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;

pub use self::lookup::Lookup;
pub use self::options::Calls;
use super::Stream;
use super::port::Spec;
use crate::coder::{Codecs, RecordCoder};
use crate::task::{Finish, Line, Raw, Saved, Scope, Try, Waiter};
use crate::topology::CALL;
use crate::{BoxError, Codable, Context, Error, ErrorKind, KeyValueStore, OnError, Processor, Record, Result};

impl<K: Codable, V: Codable> Stream<K, V> {
    /// Replaces each value with what `call` gives for it.
    ///
    /// Many calls are under way at once, but results leave in the order of their records, so the output is what a
    /// blocking call would have given. A crash can repeat a call; under exactly-once it never repeats a result.
    ///
    /// Calls run on the stream thread, inside a Tokio runtime, and must not block.
    pub fn map_values_async<V2: 'static>(
        self,
        calls: impl Into<Calls>,
        call: impl AsyncFn(&K, V) -> Result<V2, BoxError> + Send + Sync + 'static,
    ) -> Stream<K, V2> {
        let call = Arc::new(call);
        self.call(calls.into(), move |_| {
            let call = call.clone();
            one_by_one(async move |key: &K, value: V| call(key, value).await)
        })
    }

    /// As [`Stream::map_values_async`], with a new key too.
    pub fn map_async<K2: 'static, V2: 'static>(
        self,
        calls: impl Into<Calls>,
        call: impl AsyncFn(&K, V) -> Result<(K2, V2), BoxError> + Send + Sync + 'static,
    ) -> Stream<K2, V2> {
        self.map_values_async(calls, call).map(|_, pair| pair)
    }

    /// Keeps the records for which `keep` comes to hold. See [`Stream::map_values_async`].
    pub fn filter_async(
        self,
        calls: impl Into<Calls>,
        keep: impl AsyncFn(&K, &V) -> Result<bool, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let test = async move |key: &K, value: V| Ok(keep(key, &value).await?.then_some(value));
        self.map_values_async(calls, test).filter_map_values(|kept| kept)
    }

    /// Ends the stream in a call, which is made at least once for each record. See [`Stream::map_values_async`].
    pub fn for_each_async(
        self,
        calls: impl Into<Calls>,
        call: impl AsyncFn(&K, V) -> Result<(), BoxError> + Send + Sync + 'static,
    ) {
        drop(self.map_values_async(calls, call));
    }

    /// As [`Stream::map_values_async`], with one call for up to `most` records, which gives one value for each in their
    /// order. A call takes the records that are waiting, and waits for no more. If it fails, all its records do.
    pub fn map_batches_async<V2: 'static>(
        self,
        calls: impl Into<Calls>,
        most: usize,
        call: impl AsyncFn(Vec<(K, V)>) -> Result<Vec<V2>, BoxError> + Send + Sync + 'static,
    ) -> Stream<K, V2> {
        let call = Arc::new(call);
        self.call(calls.into().in_batches_of(most), move |_| {
            let call = call.clone();
            async move |records: Vec<(K, V)>| call(records).await
        })
    }

    /// Adds a step, whose function `make` makes for each task.
    fn call<R: 'static, F: AsyncFn(Vec<(K, V)>) -> Result<Vec<R>, BoxError> + 'static>(
        self,
        Calls { name, terms }: Calls,
        make: impl Fn(&Rc<Scope>) -> F + Send + Sync + 'static,
    ) -> Stream<K, R> {
        let store = name
            .derive::<i64, Saved>("", Codecs::of_types())
            .holding(&Codecs::<K, V>::of_types())
            .uncached()
            .starts_empty();
        let spec = Spec::keeping(if terms.keeps_order { CALL } else { "call_in_key_order" }, &store.definition);
        let port = self.port.attach(spec, move |assembly| {
            let (name, scope) = (&store.definition.name, assembly.scope.clone());
            if terms.on_error == Some(OnError::DeadLetter) && scope.shared.settings.policies.dead_letters.is_none() {
                let problem = "its failed records have nowhere to go; set `errors.dead.letter.queue.topic.name`";
                return Err(Error::new(ErrorKind::Config, problem));
            }
            let coder = || assembly.stores.coders(&store.definition, &Codecs::<K, V>::of_types());
            let (call, coder, writer) = (make(&scope), coder(), coder());
            let once = Caller { call, coder, children: RefCell::new(assembly.context()?) }.into_try();
            let line = Line::open(name, terms, once, KeyValueStore::open(&store, &mut assembly.stores)?, &scope)?;
            let line = Rc::new(RefCell::new(line));
            assembly.add_step(&line)?;
            Ok(Entrance { line, coder: writer, results: std::marker::PhantomData })
        });
        Stream { port, rekeyed: self.rekeyed, repartition_name: self.repartition_name }
    }
}

fn one_by_one<K, V, R>(
    call: impl AsyncFn(&K, V) -> Result<R, BoxError>,
) -> impl AsyncFn(Vec<(K, V)>) -> Result<Vec<R>, BoxError> {
    async move |records: Vec<(K, V)>| {
        let mut results = Vec::with_capacity(records.len());
        for (key, value) in records {
            results.push(call(&key, value).await?);
        }
        Ok(results)
    }
}

/// The typed end of a line. Records wait there as bytes, so each try gets values of its own.
struct Caller<K, V, R, F> {
    call: F,
    coder: RecordCoder<K, V>,
    children: RefCell<Context<K, R>>,
}

impl<K: 'static, V: 'static, R: 'static, F> Caller<K, V, R, F>
where
    F: AsyncFn(Vec<(K, V)>) -> Result<Vec<R>, BoxError> + 'static,
{
    fn into_try(self) -> Try {
        let this = Rc::new(self);
        Rc::new(move |records| Box::pin(this.clone().try_once(records)))
    }

    async fn try_once(self: Rc<Self>, records: Rc<[Raw]>) -> Result<Vec<Finish>> {
        let decode = |raw: &Raw| self.coder.decode(&raw.as_raw(), &Bytes::new()).map(|it| (it.key, it.value));
        let results = (self.call)(records.iter().map(decode).collect::<Result<_>>()?).await.map_err(Error::custom)?;
        let finish = |value| -> Finish {
            let this = self.clone();
            Box::new(move |raw| {
                let (key, headers) =
                    (this.coder.key.decode(raw.key.as_deref(), &Bytes::new(), &raw.headers)?, raw.headers.clone());
                this.children.borrow_mut().forward(Record { key, value, timestamp: raw.timestamp, headers })
            })
        };
        Ok(results.into_iter().map(finish).collect())
    }
}

struct Entrance<K, V, R> {
    line: Rc<RefCell<Line>>,
    coder: RecordCoder<K, V>,
    results: std::marker::PhantomData<R>,
}

impl<K: 'static, V: 'static, R: 'static> Processor<K, V> for Entrance<K, V, R> {
    type Key = K;
    type Value = R;

    fn process(&mut self, mut record: Record<K, V>, _: &mut Context<K, R>) -> Result<()> {
        let record = Raw::of(&self.coder.encode(&mut record)?, &Bytes::new());
        Line::join(&self.line, Waiter::Call(record, None))
    }

    fn flush(&mut self, _: &mut Context<K, R>) -> Result<()> {
        self.line.borrow_mut().save()
    }
}
