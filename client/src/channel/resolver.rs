//! Name resolution: it keeps one subchannel for each address of each target.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tonic::Code;

use super::subchannel::{Subchannel, SubchannelId};
use crate::error::{Cause, Error};
use crate::failure::{ErrorKind, Failure, FailureClass};
use crate::target::Target;
use crate::transport::Connector;

/// Names are resolved again this often while the client makes calls.
const REFRESH_INTERVAL: Duration = Duration::from_secs(30);

/// The shorter interval that applies after a failure.
const MIN_REFRESH_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) type LookupHost =
    Arc<dyn Fn(String, u16) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> + Send + Sync>;

pub(crate) struct Resolver {
    entries: Vec<TargetEntry>,
    lookup_host: LookupHost,
    lookup_timeout: Duration,
    refreshed_at: Mutex<Instant>,
}

struct TargetEntry {
    target: Target,
    connector: Arc<Connector>,
    subchannels: Mutex<Vec<Arc<Subchannel>>>,
}

impl Resolver {
    /// `targets` must not be empty. There is no subchannel until [`Self::resolve_all`] has run.
    pub(crate) fn new(
        targets: Vec<(Target, Connector)>,
        lookup_host: LookupHost,
        lookup_timeout: Duration,
    ) -> Self {
        let entries = targets.into_iter().map(|(target, connector)| TargetEntry {
            target,
            connector: Arc::new(connector),
            subchannels: Mutex::default(),
        });
        let refreshed_at = Mutex::new(Instant::now());
        Self { entries: entries.collect(), lookup_host, lookup_timeout, refreshed_at }
    }

    pub(crate) fn first_url(&self) -> &str {
        &self.entries[0].target.url
    }

    pub(crate) fn subchannels(&self) -> Vec<Arc<Subchannel>> {
        self.entries.iter().flat_map(|entry| entry.subchannels.lock().clone()).collect()
    }

    /// Returns the URL and the error of each target that cannot be resolved. Such a target keeps
    /// its previous subchannels.
    pub(crate) async fn resolve_all(&self) -> Vec<(&str, Error)> {
        let lookups = self.entries.iter().map(async |entry| {
            let error = self.resolve_target(entry).await.err()?;
            let message = format!("cannot resolve the host name: {error}");
            let cause = Cause::new(Code::Unavailable, error);
            let failure = Failure::new(FailureClass::Retryable, ErrorKind::Service, message, cause);
            Some((&*entry.target.url, failure.into_error(&entry.target.url)))
        });
        let lookups: Vec<_> = lookups.collect();
        join_all(lookups).await.into_iter().flatten().collect()
    }

    pub(super) fn refresh_if_stale(self: &Arc<Self>) {
        self.refresh_if_older_than(REFRESH_INTERVAL);
    }

    pub(super) fn refresh_after_failure(self: &Arc<Self>) {
        self.refresh_if_older_than(MIN_REFRESH_INTERVAL);
    }

    fn refresh_if_older_than(self: &Arc<Self>, max_age: Duration) {
        let mut refreshed_at = self.refreshed_at.lock();
        if refreshed_at.elapsed() >= max_age {
            *refreshed_at = Instant::now();
            let resolver = self.clone();
            tokio::spawn(async move {
                resolver.resolve_all().await;
            });
        }
    }

    async fn resolve_target(&self, entry: &TargetEntry) -> io::Result<()> {
        let Target { url, host, port, .. } = &entry.target;
        let mut addresses = match host.parse::<IpAddr>() {
            Ok(ip) => vec![SocketAddr::new(ip, *port)],
            Err(_) => {
                timeout(self.lookup_timeout, (self.lookup_host)(host.clone(), *port)).await??
            }
        };
        if addresses.is_empty() {
            return Err(io::Error::other("it has no address"));
        }
        addresses.sort();
        addresses.dedup();

        let mut subchannels = entry.subchannels.lock();
        let get_or_create_subchannel = |address| {
            let id = SubchannelId { url: url.clone(), address };
            let existing = subchannels.iter().find(|subchannel| subchannel.id == id).cloned();
            existing.unwrap_or_else(|| Arc::new(Subchannel::new(id, entry.connector.clone())))
        };
        *subchannels = addresses.into_iter().map(get_or_create_subchannel).collect();
        Ok(())
    }
}
