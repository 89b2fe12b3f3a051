//! Metrics, logs, and the standard health and reflection services.

mod call_log;
mod call_stats;
mod gauges;
mod health;
mod log_limiter;
mod metrics;
mod reflection;

pub(crate) use call_log::{CallLogEntry, LoggedHeaders, REQUEST_ID};
pub(crate) use call_stats::{Activity, CallStats};
pub(crate) use gauges::GaugeCollector;
pub(crate) use health::create_health_service;
pub(crate) use log_limiter::{LogKind, LogLimiter};
pub(crate) use metrics::{MethodMetrics, Metrics};
pub(crate) use reflection::configure_reflection;
