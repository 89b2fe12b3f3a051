//! Health checks: the wait for a first replica, and the report on every replica.

use std::net::SocketAddr;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tonic::{Code, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::channel::{Attempt, Call, Channel, RetryPolicy, Subchannel, snapshot_subchannels};
use crate::error::Error;
use crate::failure::{Failure, FailureClass};
use crate::transport::{Timeouts, Transport};

/// When the client connects, a server that refuses connections has this long to finish starting.
const STARTUP_TIMEOUT: Duration = Duration::from_millis(1500);

/// The result of one replica's health check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HealthReport {
    /// The URL of the server that the replica belongs to.
    pub server: String,
    /// The replica's address, or `None` if the server's name cannot be resolved.
    pub address: Option<SocketAddr>,
    /// `Ok` if the replica is serving.
    pub outcome: Result<(), Error>,
}

/// Checks every replica once.
pub(crate) async fn check_all_replicas(channel: &Channel) -> Vec<HealthReport> {
    let resolution_errors = channel.resolver.resolve_all().await;
    let subchannels = channel.resolver.subchannels();
    let timeouts = Timeouts { first_response: channel.idle_timeout, idle: channel.idle_timeout };
    let mut checks = Vec::new();
    for subchannel in &subchannels {
        checks.push(async move {
            let result = async { check_health(subchannel.connect(timeouts).await?).await }.await;
            HealthReport {
                server: subchannel.id.url.to_string(),
                address: Some(subchannel.id.address),
                outcome: result.map_err(|failure| failure.into_error(&subchannel.id.url)),
            }
        });
    }
    let reports = join_all(checks).await.into_iter().zip(snapshot_subchannels(&subchannels));
    let resolved = reports.filter(|(_, subchannel)| !subchannel.is_unreachable_address_family);
    let unresolved = resolution_errors.into_iter().map(|(url, error)| HealthReport {
        server: url.to_owned(),
        address: None,
        outcome: Err(error),
    });
    resolved.map(|(report, _)| report).chain(unresolved).collect()
}

/// Probes every replica, and returns when the first responds. The other probes continue.
pub(crate) async fn wait_for_any_replica(channel: &Arc<Channel>) -> Result<(), Error> {
    let resolution_errors = channel.resolver.resolve_all().await;
    let mut errors: Vec<_> =
        resolution_errors.into_iter().map(|(_, error)| (false, error)).collect();
    let mut probes = FuturesUnordered::new();
    for subchannel in channel.resolver.subchannels() {
        probes.push(tokio::spawn(probe_subchannel(channel.clone(), subchannel)));
    }
    while let Some(result) = probes.next().await {
        match result.unwrap_or_else(|error| resume_unwind(error.into_panic())) {
            Ok(()) => return Ok(()),
            Err(error) => errors.push(error),
        }
    }
    let best_error = errors.into_iter().max_by_key(|(has_connected, error)| {
        (matches!(error, Error::Credentials { .. }), *has_connected)
    });
    best_error.map_or(Ok(()), |(_, error)| Err(error))
}

/// With an error, it returns whether the address accepted a connection.
async fn probe_subchannel(
    channel: Arc<Channel>,
    subchannel: Arc<Subchannel>,
) -> Result<(), (bool, Error)> {
    let policy = RetryPolicy::new(channel.idle_timeout).with_unavailable_timeout(STARTUP_TIMEOUT);
    let result = channel.invoke_with(policy, || vec![subchannel.clone()], &mut Probe).await;
    result.map_err(|error| (subchannel.has_connected(), error))
}

/// A health check that also passes on a rejection, because a proxy may not route health checks.
struct Probe;

impl Call for Probe {
    async fn run_attempt(&mut self, attempt: &mut Attempt<'_>) -> Result<(), Failure> {
        check_health(attempt.connect().await?).await.or_else(|failure| {
            // A rejected TLS handshake has the code UNAVAILABLE.
            let is_rejection =
                failure.class != FailureClass::Retryable && failure.cause.code != Code::Unavailable;
            if is_rejection || failure.is_busy { Ok(()) } else { Err(failure) }
        })
    }

    fn missing_result_count(&self) -> usize {
        1
    }
}

async fn check_health(transport: Transport) -> Result<(), Failure> {
    let origin = transport.origin();
    let mut client = HealthClient::with_origin(transport, origin);
    match client.check(HealthCheckRequest::default()).await?.into_inner().status() {
        ServingStatus::Serving => Ok(()),
        other => Err(Status::unavailable(other.as_str_name()).into()),
    }
}
