//! One address of one target.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::connectivity::Connectivity;
use crate::failure::Failure;
use crate::transport::{Connection, Connector, Timeouts, Transport};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SubchannelId {
    /// The URL of the target.
    pub(crate) url: Arc<str>,
    pub(crate) address: SocketAddr,
}

pub(crate) struct Subchannel {
    pub(crate) id: SubchannelId,
    pub(super) connectivity: Mutex<Connectivity>,
    connector: Arc<Connector>,
    /// It stays locked while connecting, so that concurrent attempts share one connection.
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    has_connected: AtomicBool,
}

impl Subchannel {
    pub(super) fn new(id: SubchannelId, connector: Arc<Connector>) -> Self {
        Self {
            id,
            connectivity: Mutex::default(),
            connector,
            connection: tokio::sync::Mutex::default(),
            has_connected: AtomicBool::new(false),
        }
    }

    /// Whether its address has ever accepted a TCP connection.
    pub(crate) fn has_connected(&self) -> bool {
        self.has_connected.load(Ordering::Relaxed)
    }

    /// Returns a transport on the current connection, or on a new one if that is not usable.
    pub(crate) async fn connect(&self, timeouts: Timeouts) -> Result<Transport, Failure> {
        let Timeouts { first_response, idle } = timeouts;
        let connection = timeout(first_response, self.get_or_open_connection())
            .await
            .map_err(|_| Failure::from_timeout(first_response, idle))??;
        Ok(Transport { connection, timeouts })
    }

    async fn get_or_open_connection(&self) -> Result<Arc<Connection>, Failure> {
        let mut current = self.connection.lock().await;
        let connection = match current.take().filter(|connection| connection.is_usable()) {
            Some(connection) => connection,
            None => {
                let on_dialed = || self.has_connected.store(true, Ordering::Relaxed);
                Arc::new(self.connector.connect(self.id.address, on_dialed).await?)
            }
        };
        Ok(current.insert(connection).clone())
    }
}

/// The state of a subchannel at one time.
#[derive(Clone, Debug)]
pub(crate) struct SubchannelSnapshot {
    pub(super) id: SubchannelId,
    /// See [`Connectivity::is_available`].
    pub(super) is_available: bool,
    /// See [`Subchannel::has_connected`].
    pub(super) has_connected: bool,
    /// Whether its target has accepted connections only on the other IP version. That is normal for
    /// `localhost`, and on a network without IPv6, so the address is not a replica that is down.
    pub(crate) is_unreachable_address_family: bool,
}

pub(crate) fn snapshot_subchannels(subchannels: &[Arc<Subchannel>]) -> Vec<SubchannelSnapshot> {
    let now = Instant::now();
    let mut used_ip_versions: Vec<_> = subchannels
        .iter()
        .filter(|subchannel| subchannel.has_connected())
        .map(|subchannel| (&subchannel.id.url, subchannel.id.address.is_ipv6()))
        .collect();
    used_ip_versions.dedup();
    let snapshots = subchannels.iter().map(|subchannel| {
        let SubchannelId { url, address } = &subchannel.id;
        SubchannelSnapshot {
            id: subchannel.id.clone(),
            is_available: subchannel.connectivity.lock().is_available(now),
            has_connected: subchannel.has_connected(),
            is_unreachable_address_family: !used_ip_versions.contains(&(url, address.is_ipv6()))
                && used_ip_versions.contains(&(url, !address.is_ipv6())),
        }
    });
    snapshots.collect()
}
