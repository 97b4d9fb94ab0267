//! The kinds of window, as users declare them.

use std::sync::Arc;
use std::time::Duration;

use crate::time::millis;

/// Adds the starts of a timestamp's windows to a list.
type Assign = Arc<dyn Fn(i64, &mut Vec<i64>) + Send + Sync>;

/// Windows, in milliseconds.
#[derive(Clone)]
pub(crate) struct Shape {
    pub(super) kind: Kind,
    /// The size, or for sessions the gap.
    pub(super) size: i64,
    pub(super) grace: i64,
    pub(super) idle_ms: Option<i64>,
}

#[derive(Clone)]
pub(super) enum Kind {
    Hopping { advance: i64 },
    Custom(Assign),
    Sliding,
    Sessions,
}

impl Shape {
    fn new(kind: Kind, size: Duration) -> Self {
        Self { kind, size: millis(size), grace: 0, idle_ms: None }
    }

    /// Why these windows cannot work, if they cannot.
    pub(super) fn problem(&self) -> Option<String> {
        match self.kind {
            Kind::Hopping { .. } | Kind::Custom(_) if self.size == 0 => {
                Some("its windows are empty; make them a millisecond at least".into())
            }
            Kind::Hopping { advance: 0 } => {
                Some("its windows never advance; make the hop a millisecond at least".into())
            }
            Kind::Hopping { advance } if advance > self.size => Some(format!(
                "its windows hop by {advance} ms but last only {} ms, so records would fall between them; shorten the hop",
                self.size
            )),
            Kind::Hopping { advance } if self.size / advance > MOST_HOPS => Some(format!(
                "each record would fall into more than {MOST_HOPS} windows; lengthen the hop, or use `Sliding`"
            )),
            _ => None,
        }
    }

    /// How long after a window's end its row can still change.
    pub(super) fn wait(&self) -> i64 {
        if let Kind::Sessions = self.kind { self.grace.saturating_add(self.size) } else { self.grace }
    }

    /// The shortest retention that keeps every row that is still needed.
    pub(super) fn least_retention(&self) -> i64 {
        self.size.saturating_mul(if let Kind::Sliding = self.kind { 2 } else { 1 }).saturating_add(self.grace)
    }

    /// The earliest start, or for sessions the earliest end, that is open when the clock stands [`Shape::wait`] past
    /// `close_time`.
    pub(super) fn first_open(&self, close_time: i64) -> i64 {
        match self.kind {
            Kind::Hopping { .. } | Kind::Custom(_) => close_time.saturating_sub(self.size).saturating_add(1),
            Kind::Sliding => close_time.saturating_sub(self.size),
            Kind::Sessions => close_time,
        }
    }

    /// The earliest close time at which a window with this start, or a session with this end, is closed.
    pub(super) fn closes_at(&self, time: i64) -> i64 {
        time.saturating_add(1).saturating_sub(self.first_open(0))
    }
}

const MOST_HOPS: i64 = 1_000_000;

/// A way to divide time, for `windowed_by`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kind of window",
    note = "use `Tumbling::of(size)`, `Hopping::of(size, hop)`, `Sliding::of(difference)` or `Sessions::with_gap(gap)`"
)]
#[allow(private_interfaces, reason = "the hidden method's type is what seals the trait")]
pub trait Windows {
    #[doc(hidden)]
    fn shape(&self) -> &Shape;
}

/// [`Windows`] of one size, which never merge.
pub trait TimeWindows: Windows {}

macro_rules! kinds_of_window {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone)]
        #[must_use]
        pub struct $name(Shape);

        impl $name {
            /// Keeps each window open for this much longer, for records that arrive out of order. The default is none.
            pub fn grace(self, grace: Duration) -> Self {
                Self(Shape { grace: millis(grace), ..self.0 })
            }

            /// Once no record has come for `timeout`, and there is none to read, lets the clock run on with the wall
            /// clock, so that `emit_on_close` and `suppress` give the last windows' results.
            pub fn close_when_idle(self, timeout: Duration) -> Self {
                Self(Shape { idle_ms: Some(millis(timeout)), ..self.0 })
            }
        }

        #[allow(private_interfaces)]
        impl Windows for $name {
            fn shape(&self) -> &Shape {
                &self.0
            }
        }
    )*};
}

kinds_of_window! {
    /// Windows that follow each other without overlap, from the Unix epoch on.
    Tumbling
    /// Windows that start at every multiple of a hop, and overlap.
    Hopping
    /// One window for each set of a key's records that lie within some time of each other.
    Sliding
    /// Bursts of a key's records, which end when none comes for some time.
    Sessions
    /// Windows of one size that start wherever the user says.
    CustomWindows
}

impl Tumbling {
    /// Windows of this size.
    pub fn of(size: Duration) -> Self {
        Self(Hopping::of(size, size).0)
    }
}

impl Hopping {
    /// Windows of this size, one starting every `hop`.
    pub fn of(size: Duration, hop: Duration) -> Self {
        Self(Shape::new(Kind::Hopping { advance: millis(hop) }, size))
    }
}

impl Sliding {
    /// Windows whose first and last moments are `difference` apart.
    pub fn of(difference: Duration) -> Self {
        Self(Shape::new(Kind::Sliding, difference))
    }
}

impl Sessions {
    /// Sessions in which no record is more than `gap` after the one before.
    pub fn with_gap(gap: Duration) -> Self {
        Self(Shape::new(Kind::Sessions, gap))
    }
}

impl CustomWindows {
    /// Windows of this size, whose starts `starts` gives for each timestamp. Negative starts are ignored, and a size
    /// of `Duration::MAX` never ends.
    pub fn of<I: IntoIterator<Item = i64>>(size: Duration, starts: impl Fn(i64) -> I + Send + Sync + 'static) -> Self {
        let assign: Assign =
            Arc::new(move |timestamp, all| all.extend(starts(timestamp).into_iter().filter(|&start| start >= 0)));
        Self(Shape::new(Kind::Custom(assign), size))
    }
}

impl TimeWindows for Tumbling {}
impl TimeWindows for Hopping {}
impl TimeWindows for Sliding {}
impl TimeWindows for CustomWindows {}
