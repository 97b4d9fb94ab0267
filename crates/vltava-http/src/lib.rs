//! Serves a Vltava application over HTTP: its stores, probes, metrics and console.
//!
//! ```no_run
//! use vltava::prelude::*;
//! use vltava_http::Http;
//!
//! # fn run(topology: vltava::Topology) -> vltava::Result<()> {
//! let mut app = App::new(topology, Config::from_env("word-count")?.set("application.server", "localhost:7070"))?;
//! Http::new().expose(&app.query::<Text, i64>("counts")?).serve(&mut app)?;
//! app.run()
//! # }
//! ```
//!
//! Now `GET /stores/counts/keys/river` answers on every instance. So do the application's own
//! [queries](vltava::query), exposed or not.

mod console;
mod exposure;
mod failure;
mod feed;
mod guard;
mod params;
mod peers;
mod reactor;
mod routes;
mod settings;
mod site;
mod status;
mod stores;
mod turns;

use std::collections::BTreeMap;
use std::fmt;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use futures_util::TryFutureExt;
use hyper_util::service::TowerToHyperService;
use serde::Serialize;
use serde::de::DeserializeOwned;
use vltava::query::Query;
use vltava::service::Service;
use vltava::{App, Result};

use crate::exposure::{Exposed, Exposure};
use crate::guard::Guard;
use crate::peers::Peers;
use crate::reactor::Reactor;
use crate::settings::Settings;
use crate::site::Site;
use crate::turns::Turns;

/// What to serve. The `http.*` settings and `application.server` say where, and to whom.
#[derive(Default)]
#[must_use = "nothing is served until `serve` or `router` is called"]
pub struct Http {
    stores: BTreeMap<String, Box<dyn Exposed>>,
}

impl Http {
    /// The probes, the metrics and the console, and no store.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a store visible under its name, with keys and values as JSON. A key in a URL is the text itself if `K`
    /// reads from a string, and otherwise JSON. The handle's own terms, such as [`Query::max_lag`], are the defaults.
    pub fn expose<K, V>(self, store: &Query<K, V>) -> Self
    where
        K: Serialize + DeserializeOwned + Clone + Send + Sync + 'static,
        V: Serialize + Send + 'static,
    {
        self.expose_as(store, |value| value)
    }

    /// As [`Http::expose`], with each value as `show` makes it: to leave out what is private, or for a type that serde
    /// does not know.
    pub fn expose_as<K, V, S>(mut self, store: &Query<K, V>, show: impl Fn(V) -> S + Send + Sync + 'static) -> Self
    where
        K: Serialize + DeserializeOwned + Clone + Send + Sync + 'static,
        V: Send + 'static,
        S: Serialize,
    {
        self.stores.insert(store.name().into(), Box::new(Exposure::new(store, show)));
        self
    }

    /// Listens, on a thread of its own, until the application has stopped and its handle is gone. Gives the address.
    ///
    /// Unless `application.server` or `http.listen` is set, it does nothing.
    pub fn serve(self, app: &mut App) -> Result<Option<SocketAddr>> {
        let mut settings = Settings::new(Service::of(app).config())?;
        let Some(listen) = settings.listen_at()? else { return Ok(None) };
        let unbound = |cause| settings::problem(format_args!("cannot listen at {listen}: {cause}"));
        let listener = TcpListener::bind(&listen).map_err(unbound)?;
        let address = listener.local_addr().map_err(unbound)?;
        settings.note_port(address.port());
        let (tls, is_private) = (settings.server_tls()?, settings.is_private(address));
        let (router, mut reactor) = self.attach(app, &settings, is_private)?;
        let service = TowerToHyperService::new(router.fallback(routes::unknown));
        reactor.serve(|stop| {
            vltava_net::http::serve(listener, tls, service, stop)
                .unwrap_or_else(|error| tracing::error!("cannot serve HTTP: {error}"))
        });
        Service::of(app).keep(reactor);
        tracing::info!("serving HTTP at {address}");
        Ok(Some(address))
    }

    /// The routes, for a server of one's own. If they are nested under a path, `application.server` must end in it.
    ///
    /// There is no telling who can reach that server, so exposing a store takes `http.token` or `http.allow.anonymous`.
    pub fn router(self, app: &mut App) -> Result<Router> {
        let settings = Settings::new(Service::of(app).config())?;
        let (router, reactor) = self.attach(app, &settings, false)?;
        Service::of(app).keep(reactor);
        Ok(router)
    }

    fn attach(self, app: &mut App, settings: &Settings, is_private: bool) -> Result<(Router, Reactor)> {
        let guard = Guard::new(settings, is_private);
        if let Some(store) = self.stores.keys().next().filter(|_| !guard.may_show_data()) {
            return Err(settings::problem(format_args!(
                "store `{store}` would be open to anyone who can reach this instance; \
                 set `http.token`, or `http.allow.anonymous=true` if that is what you want"
            )));
        }
        let reactor = Reactor::start()?;
        let (peers, server) =
            (Peers::new(settings, reactor.handle())?, settings.server.as_ref().map(ToString::to_string));
        if let Some(server) = &server {
            Service::of(app).connect(server, peers.clone())?;
        }
        let (feeds, pages, parts) = (feed::slots(), Turns::new(), Turns::new());
        let site = Site { monitor: app.monitor(), stores: self.stores, guard, peers, server, feeds, pages, parts };
        Ok((routes::router(Arc::new(site)), reactor))
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").field("stores", &self.stores.keys()).finish()
    }
}

/// Has the manual's code compiled with the doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/http.md")]
mod manual {}
