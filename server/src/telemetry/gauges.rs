//! The metrics whose values are read at each scrape.

use std::fmt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

use crate::credentials::Credentials;
use crate::resources::{LargeCaseQueue, MemoryPool, PermitKind, resident_memory};

pub(crate) struct GaugeCollector {
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) pool: Arc<MemoryPool>,
    pub(crate) large_case_queue: Arc<LargeCaseQueue>,
    pub(crate) count_dropped_log_lines: Option<fn() -> usize>,
    pub(crate) start_time: SystemTime,
}

impl Collector for GaugeCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Self { credentials, pool, large_case_queue, .. } = self;
        let from_count = |count: usize| Some(count as f64);
        let from_time =
            |time: SystemTime| Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs_f64());
        let gauges = [
            (
                "cubes_open_connections",
                "Connections within the limit",
                from_count(pool.used_permit_count(PermitKind::Connection)),
            ),
            (
                "cubes_waiting_cases",
                "Large cases in the queue",
                from_count(large_case_queue.waiting_count()),
            ),
            (
                "cubes_memory_used_bytes",
                "Memory that connections and calls have reserved",
                from_count(pool.used_bytes()),
            ),
            (
                "cubes_memory_limit_bytes",
                "The value of --max-memory",
                from_count(pool.max_memory()),
            ),
            (
                "cubes_certificate_expiry_timestamp_seconds",
                "When the certificate expires",
                credentials.certificate_expiry().and_then(from_time),
            ),
            (
                "cubes_credentials_reload_failed",
                "1 while a changed file is invalid",
                from_count(credentials.last_reload_failed().into()),
            ),
            (
                "process_resident_memory_bytes",
                "Resident memory",
                resident_memory().and_then(from_count),
            ),
            ("process_start_time_seconds", "When the server started", from_time(self.start_time)),
        ];
        let counters = [
            (
                "cubes_dropped_log_lines",
                "Lines dropped because the log was blocked",
                self.count_dropped_log_lines.and_then(|count| from_count(count())),
            ),
            ("process_cpu_seconds", "User and system CPU time", read_cpu_seconds()),
        ];
        for (name, help, value) in gauges {
            encode_metric(&mut encoder, name, help, value.map(ConstGauge::new))?;
        }
        for (name, help, value) in counters {
            encode_metric(&mut encoder, name, help, value.map(ConstCounter::new))?;
        }
        Ok(())
    }
}

impl fmt::Debug for GaugeCollector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("GaugeCollector").finish_non_exhaustive()
    }
}

/// A metric whose value is unknown is omitted.
fn encode_metric(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    metric: Option<impl EncodeMetric>,
) -> fmt::Result {
    let Some(metric) = metric else { return Ok(()) };
    metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
}

fn read_cpu_seconds() -> Option<f64> {
    cfg_select! {
        unix => {
            let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
            Some(std::time::Duration::try_from(time).ok()?.as_secs_f64())
        }
        _ => None,
    }
}
