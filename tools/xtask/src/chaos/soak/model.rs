//! What the events must give, worked out with plain maps that forget each window as it closes.
//!
//! A key's events share a partition and are in the order of time, so its results do not depend on how tasks interleave.
//! The model's clock is never behind a task's, so it calls for each result before the application can give it.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::events::{Event, Kind, MINUTE};

const TUMBLING: u64 = MINUTE;
const HOPPING: u64 = 2 * MINUTE;
const HOP: u64 = MINUTE;
const GAP: u64 = MINUTE;
const PAIRING: u64 = MINUTE / 2;

/// Sums, by a window's end and the key.
type Sums = BTreeMap<(u64, u32), u64>;

#[derive(Default)]
pub(super) struct Model {
    tumbling: Sums,
    hopping: Sums,
    /// By key.
    sessions: HashMap<u32, Session>,
    /// The time and key of each view that may yet be the last of its session.
    session_ends: VecDeque<(u64, u32)>,
    /// By key, the times that can still be paired. A view also says whether it has been.
    views: HashMap<u32, VecDeque<(u64, bool)>>,
    clicks: HashMap<u32, VecDeque<u64>>,
    /// The same events, oldest first.
    pairable: VecDeque<Event>,
    profiles: HashMap<u32, Event>,
    baskets: HashMap<u32, Event>,
    products: HashMap<u32, Event>,
}

struct Session {
    start: u64,
    end: u64,
    sum: u64,
}

impl Model {
    /// Returns the results that are due from now on, each as `KEY VALUE`. No two are ever the same.
    pub(super) fn apply(&mut self, event: Event) -> Vec<String> {
        let mut results = Vec::new();
        self.close(event.time - 1, &mut results);
        match event.kind {
            Kind::View => self.view(event, &mut results),
            Kind::Click => self.click(event, &mut results),
            Kind::Profile => update(&mut self.profiles, event),
            Kind::Basket => update(&mut self.baskets, event),
            Kind::Product => update(&mut self.products, event),
        }
        self.close(event.time, &mut results);
        results
    }

    /// The rows of the foreign-key join. Its updates depend on timing, and only where they lead is certain.
    pub(super) fn baskets(&self) -> BTreeMap<String, String> {
        let row = |basket: &Event| {
            let product = self.products.get(&basket.number)?;
            Some((format!("k{}", basket.key), format!("{} {}", basket.time, product.time)))
        };
        self.baskets.values().filter_map(row).collect()
    }

    fn view(&mut self, event @ Event { key, time, number, .. }: Event, results: &mut Vec<String>) {
        for hops in 1..=HOPPING / HOP {
            *self.hopping.entry(((time / HOP + hops) * HOP, key)).or_default() += u64::from(number);
        }

        let session = self.sessions.entry(key).or_insert(Session { start: time, end: time, sum: 0 });
        session.end = time;
        session.sum += u64::from(number);
        self.session_ends.push_back((time, key));

        let clicks = self.clicks.entry(key).or_default();
        results.extend(clicks.iter().map(|click| format!("k{key} pair {time} {click}")));
        self.views.entry(key).or_default().push_back((time, !clicks.is_empty()));
        self.pairable.push_back(event);
    }

    fn click(&mut self, event @ Event { key, time, number, .. }: Event, results: &mut Vec<String>) {
        let end = (time / TUMBLING + 1) * TUMBLING;
        let sum = self.tumbling.entry((end, key)).or_default();
        *sum += u64::from(number);
        results.push(format!("k{key} tumbling {} {end} {sum}", end - TUMBLING));

        let profile = self.profiles.get(&key).map_or("none".into(), |profile| profile.time.to_string());
        results.push(format!("k{key} lookup {time} {profile}"));

        for (view, is_paired) in self.views.entry(key).or_default() {
            *is_paired = true;
            results.push(format!("k{key} pair {view} {time}"));
        }
        self.clicks.entry(key).or_default().push_back(time);
        self.pairable.push_back(event);
    }

    /// Lets go of all that no event later than `time` can change.
    fn close(&mut self, time: u64, results: &mut Vec<String>) {
        while pop_ended(&mut self.tumbling, time).is_some() {}
        while let Some(((end, key), sum)) = pop_ended(&mut self.hopping, time) {
            results.push(format!("k{key} hopping {} {end} {sum}", end - HOPPING));
        }

        while let Some(&(end, key)) = self.session_ends.front().filter(|(end, _)| end + GAP <= time) {
            self.session_ends.pop_front();
            if let Some(Session { start, sum, .. }) = self.sessions.get(&key).filter(|session| session.end == end) {
                results.push(format!("k{key} session {start} {end} {sum}"));
                self.sessions.remove(&key);
            }
        }

        while let Some(&Event { key, kind, .. }) = self.pairable.front().filter(|old| old.time + PAIRING <= time) {
            self.pairable.pop_front();
            if matches!(kind, Kind::Click) {
                self.clicks.entry(key).or_default().pop_front();
            } else if let Some((view, false)) = self.views.entry(key).or_default().pop_front() {
                results.push(format!("k{key} pair {view} none"));
            }
        }
    }
}

fn pop_ended(sums: &mut Sums, time: u64) -> Option<((u64, u32), u64)> {
    sums.first_entry().filter(|first| first.key().0 <= time).map(|first| first.remove_entry())
}

fn update(table: &mut HashMap<u32, Event>, event: Event) {
    match event.number {
        0 => table.remove(&event.key),
        _ => table.insert(event.key, event),
    };
}
