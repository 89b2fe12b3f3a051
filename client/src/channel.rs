//! gRPC's channel model: it balances calls over the replicas of a service, and retries them.
//!
//! | Part | Job |
//! |---|---|
//! | [`Resolver`] | Turns each target into addresses. |
//! | [`Subchannel`] | Holds the connection to one address, with its [`connectivity`] and backoff. |
//! | [`Picker`] | Chooses the subchannel for an attempt, by round robin. |
//! | [`RetryPolicy`] | Decides, without I/O, whether and when to retry a call. |

mod connectivity;
mod picker;
mod resolver;
mod retry;
mod subchannel;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tonic::metadata::AsciiMetadataValue;

use crate::error::Error;
use crate::failure::{Failure, FailureClass};
use crate::transport::{Timeouts, Transport};
use picker::Picker;
pub(crate) use resolver::{LookupHost, Resolver};
use retry::AttemptProgress;
pub(crate) use retry::RetryPolicy;
pub(crate) use subchannel::{Subchannel, snapshot_subchannels};

pub(crate) type BusyCallback = Arc<dyn Fn(&str) + Send + Sync>;

/// An idempotent call, which keeps its results from one attempt to the next.
pub(crate) trait Call: Send {
    /// Sends one RPC for the results that are still missing.
    fn run_attempt(
        &mut self,
        attempt: &mut Attempt<'_>,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    fn missing_result_count(&self) -> usize;
}

pub(crate) struct Channel {
    pub(crate) resolver: Arc<Resolver>,
    pub(crate) idle_timeout: Duration,
    pub(crate) authorization: Option<AsciiMetadataValue>,
    pub(crate) on_busy: Option<BusyCallback>,
    pub(crate) picker: Picker,
}

impl Channel {
    /// Completes `call` on any of the resolver's subchannels.
    pub(crate) async fn invoke(&self, call: &mut impl Call) -> Result<(), Error> {
        let list_subchannels = || {
            self.resolver.refresh_if_stale();
            self.resolver.subchannels()
        };
        self.invoke_with(RetryPolicy::new(self.idle_timeout), list_subchannels, call).await
    }

    /// Makes attempts until `call` is complete or `policy` allows no more attempts.
    /// `list_subchannels` must return at least one subchannel.
    pub(crate) async fn invoke_with(
        &self,
        mut policy: RetryPolicy,
        list_subchannels: impl Fn() -> Vec<Arc<Subchannel>>,
        call: &mut impl Call,
    ) -> Result<(), Error> {
        loop {
            let subchannels = list_subchannels();
            let snapshots = snapshot_subchannels(&subchannels);
            let ranks = snapshots.iter().map(|snapshot| policy.rank_subchannel(snapshot));
            let Some(index) = self.picker.pick_index(ranks) else {
                return Err(policy.into_error(&snapshots));
            };
            let subchannel = &subchannels[index];
            let plan = policy.plan_attempt(&subchannel.id, Instant::now());
            if plan.start_at > Instant::now() {
                sleep_until(plan.start_at).await;
            }

            let missing_before = call.missing_result_count();
            let mut attempt = Attempt::start(self, subchannel, plan.first_response_timeout);
            let Err(failure) = call.run_attempt(&mut attempt).await else {
                subchannel.connectivity.lock().record_success();
                return Ok(());
            };
            attempt.record_failure(&failure);
            let progress = match call.missing_result_count() {
                0 if failure.class != FailureClass::Permanent => return Ok(()),
                missing if missing < missing_before => AttemptProgress::Results,
                _ if attempt.has_response => AttemptProgress::ResponseOnly,
                _ => AttemptProgress::None,
            };
            policy.record_failure(&subchannel.id, failure, progress, Instant::now())?;
        }
    }
}

/// One attempt of a call, on one subchannel.
pub(crate) struct Attempt<'a> {
    pub(crate) channel: &'a Channel,
    subchannel: &'a Subchannel,
    timeouts: Timeouts,
    has_response: bool,
}

impl<'a> Attempt<'a> {
    fn start(channel: &'a Channel, subchannel: &'a Subchannel, first_response: Duration) -> Self {
        subchannel.connectivity.lock().record_attempt(Instant::now(), first_response);
        let timeouts = Timeouts { first_response, idle: channel.idle_timeout };
        Self { channel, subchannel, timeouts, has_response: false }
    }

    pub(crate) async fn connect(&self) -> Result<Transport, Failure> {
        self.subchannel.connect(self.timeouts).await
    }

    /// Records that a response message has arrived, even if it is only a heartbeat.
    pub(crate) fn record_response(&mut self) {
        if !self.has_response {
            self.has_response = true;
            self.subchannel.connectivity.lock().record_response();
        }
    }

    pub(crate) fn report_busy(&self, reason: &str) {
        if let Some(on_busy) = &self.channel.on_busy {
            on_busy(&format!("server {}: {reason}", self.subchannel.id.url));
        }
    }

    fn record_failure(&self, failure: &Failure) {
        let mut connectivity = self.subchannel.connectivity.lock();
        connectivity.record_failure(failure, Instant::now(), self.timeouts.idle);
        drop(connectivity);
        if failure.is_busy {
            self.report_busy(&failure.message);
        } else {
            self.channel.resolver.refresh_after_failure();
        }
    }
}
