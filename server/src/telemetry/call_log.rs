//! The log line for a call.

use std::net::SocketAddr;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, header};
use tonic::Code;
use tracing::Level;

use super::call_stats::{Activity, CallStats};
use super::log_limiter::{LogKind, LogLimiter};
use crate::method::Method;

pub(crate) const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// Text from a client is truncated to this many characters.
const MAX_TEXT_CHARS: usize = 200;

/// The request headers that the log line shows. Their values are untrusted.
#[derive(Default)]
pub(crate) struct LoggedHeaders {
    pub(crate) request_id: Option<HeaderValue>,
    traceparent: Option<HeaderValue>,
    user_agent: Option<HeaderValue>,
    forwarded_for: Option<HeaderValue>,
}

impl LoggedHeaders {
    /// Of a repeated header, this keeps the last, which the nearest proxy has added.
    pub(crate) fn from_headers(headers: &HeaderMap) -> Self {
        let mut logged = Self::default();
        for (name, value) in headers {
            let field = match name {
                _ if name == header::USER_AGENT => &mut logged.user_agent,
                _ if name == REQUEST_ID => &mut logged.request_id,
                _ if name == TRACEPARENT => &mut logged.traceparent,
                _ if name == FORWARDED_FOR => &mut logged.forwarded_for,
                _ => continue,
            };
            *field = Some(value.clone());
        }
        logged
    }
}

pub(crate) struct CallLogEntry<'a> {
    pub(crate) peer_address: SocketAddr,
    pub(crate) token_name: Option<&'a str>,
    pub(crate) method: Method,
    pub(crate) code: Code,
    pub(crate) error_message: Option<&'a str>,
    pub(crate) duration: Duration,
    pub(crate) stats: &'a CallStats,
    pub(crate) headers: &'a LoggedHeaders,
}

impl CallLogEntry<'_> {
    /// A success is logged at the debug level, and a failure as a warning.
    pub(crate) fn write(&self, limiter: &LogLimiter) {
        let Self { stats, headers, .. } = self;
        let sanitize_header =
            |value: &Option<HeaderValue>| Some(sanitize(value.as_ref()?.as_bytes()));
        macro_rules! log {
            ($level:ident, $message:literal) => {
                tracing::$level!(
                    peer = %self.peer_address,
                    token = self.token_name,
                    service = self.method.service().name(),
                    method = self.method.name(),
                    code = ?self.code,
                    error = self.error_message.map(|message| sanitize(message.as_bytes())),
                    duration_ms = to_milliseconds(self.duration),
                    receive_wait_ms = to_milliseconds(stats.duration(Activity::ReceiveWait)),
                    queue_ms = to_milliseconds(stats.duration(Activity::QueueWait)),
                    solve_ms = to_milliseconds(stats.duration(Activity::Solve)),
                    send_wait_ms = to_milliseconds(stats.duration(Activity::SendWait)),
                    request_count = stats.request_count,
                    cube_count = stats.cube_count,
                    request_id = sanitize_header(&headers.request_id),
                    trace_id = headers.traceparent.as_ref().and_then(parse_trace_id),
                    user_agent = sanitize_header(&headers.user_agent),
                    forwarded_for = sanitize_header(&headers.forwarded_for),
                    $message
                )
            };
        }
        if self.code == Code::Ok {
            log!(debug, "call ended");
        // The debug level logs every call, so a limit on failures would gain nothing.
        } else if tracing::enabled!(Level::DEBUG) || limiter.try_acquire(LogKind::Call(self.code)) {
            log!(warn, "call failed");
        }
    }
}

fn to_milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

/// Truncates `text`, and replaces its control characters. Both log formats quote and escape it.
fn sanitize(text: &[u8]) -> String {
    let replace_control =
        |character: char| if character.is_control() { '\u{FFFD}' } else { character };
    String::from_utf8_lossy(text).chars().take(MAX_TEXT_CHARS).map(replace_control).collect()
}

/// The second field of a `traceparent` header, if the header is valid by W3C Trace Context.
fn parse_trace_id(traceparent: &HeaderValue) -> Option<&str> {
    let mut fields = traceparent.to_str().ok()?.split('-');
    let mut next_hex_field = |len| {
        let is_lower_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        fields.next().filter(|field| field.len() == len && field.bytes().all(is_lower_hex))
    };
    let version = next_hex_field(2)?;
    let trace_id = next_hex_field(32)?;
    let parent_id = next_hex_field(16)?;
    let _flags = next_hex_field(2)?;
    let has_nonzero_ids =
        [trace_id, parent_id].iter().all(|id| id.bytes().any(|digit| digit != b'0'));
    // Only later versions may add fields.
    let is_valid =
        has_nonzero_ids && version != "ff" && (version != "00" || fields.next().is_none());
    is_valid.then_some(trace_id)
}
