//! The client's deadline, from the `grpc-timeout` header.

use std::time::Duration;

use http::{HeaderMap, HeaderName};
use tokio::time::Instant;

const GRPC_TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
const MAX_DIGITS: usize = 8;

/// The header is up to eight digits and a unit. Any other value is ignored.
pub(super) fn parse_deadline(headers: &HeaderMap) -> Option<Instant> {
    let timeout = headers.get(GRPC_TIMEOUT)?.to_str().ok()?;
    let (digits, unit) = timeout.split_at_checked(timeout.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    let count: u32 = digits.parse().ok().filter(|_| digits.len() <= MAX_DIGITS)?;
    Instant::now().checked_add(unit * count)
}
