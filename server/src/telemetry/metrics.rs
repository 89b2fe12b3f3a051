//! Prometheus metrics, under the names that gRPC dashboards expect.

use std::fmt;
use std::time::Duration;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use strum::VariantNames;
use tonic::Code;

use super::gauges::GaugeCollector;
use super::log_limiter::CODE_COUNT;
use crate::method::Method;
use crate::resources::LimitError;

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    registry: Registry,
    methods: Vec<MethodMetrics>,
    limit_errors: Family<Labels, Counter>,
    pub(crate) solved_cubes: Counter,
}

/// Every series exists from the start, because `rate()` misses a counter's first increase otherwise.
pub(crate) struct MethodMetrics {
    pub(crate) started: Counter,
    pub(crate) messages_received: Counter,
    pub(crate) messages_sent: Counter,
    handled_by_code: Vec<Counter>,
    handling_seconds: Histogram,
}

impl Metrics {
    pub(crate) fn new(gauges: GaugeCollector) -> Self {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(gauges));
        let [started, handled, received, sent, limit_errors] = [
            ("grpc_server_started", "Calls started"),
            ("grpc_server_handled", "Calls ended"),
            ("grpc_server_msg_received", "Request messages received"),
            ("grpc_server_msg_sent", "Response messages sent"),
            ("cubes_refused", "Calls that were rejected or evicted at a limit"),
        ]
        .map(|(name, help)| {
            let family = Family::<Labels, Counter>::default();
            registry.register(name, help, family.clone());
            family
        });
        let seconds = Family::<Labels, Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(1e-4, 4.0, 10))
        });
        registry.register("grpc_server_handling_seconds", "Duration of calls", seconds.clone());
        let solved_cubes = Counter::default();
        registry.register("cubes_solved", "Cubes solved, in both problems", solved_cubes.clone());
        let build = Family::<Labels, Gauge>::default();
        build.get_or_create(&vec![("version", env!("CARGO_PKG_VERSION").to_owned())]).set(1);
        registry.register("cubes_build_info", "The server's version", build);

        let methods = Method::all().map(|method| {
            let labels: Labels = vec![
                ("grpc_type", method.kind().label().to_owned()),
                ("grpc_service", method.service().name().to_owned()),
                ("grpc_method", method.name().to_owned()),
            ];
            let with_code = |code: i32| {
                [&labels[..], &[("grpc_code", format_code_label(code.into()))]].concat()
            };
            let codes = 0..CODE_COUNT as i32;
            MethodMetrics {
                started: started.get_or_create_owned(&labels),
                messages_received: received.get_or_create_owned(&labels),
                messages_sent: sent.get_or_create_owned(&labels),
                handled_by_code: codes
                    .map(|code| handled.get_or_create_owned(&with_code(code)))
                    .collect(),
                handling_seconds: seconds.get_or_create_owned(&labels),
            }
        });
        for reason in LimitError::VARIANTS {
            limit_errors.get_or_create_owned(&create_reason_labels(reason));
        }
        Self { methods: methods.collect(), registry, limit_errors, solved_cubes }
    }

    pub(crate) fn for_method(&self, method: Method) -> &MethodMetrics {
        &self.methods[method.index]
    }

    pub(crate) fn record_limit_error(&self, error: LimitError) {
        self.limit_errors.get_or_create(&create_reason_labels(error.into())).inc();
    }

    /// All metrics, in Prometheus's text format.
    pub(crate) fn encode_text(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

fn create_reason_labels(reason: &str) -> Labels {
    vec![("reason", reason.to_owned())]
}

impl MethodMetrics {
    pub(crate) fn record_handled(&self, code: Code, duration: Duration) {
        self.handled_by_code[code as usize].inc();
        self.handling_seconds.observe(duration.as_secs_f64());
    }
}

/// Dashboards use Go's spellings, and two of those differ from tonic's.
fn format_code_label(code: Code) -> String {
    match code {
        Code::Ok => "OK".to_owned(),
        Code::Cancelled => "Canceled".to_owned(),
        _ => format!("{code:?}"),
    }
}
