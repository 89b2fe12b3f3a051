//! The HTTP/2 settings: limits, frame sizes and flow-control windows.

use cubes_proto::CONNECTION_WINDOW;
use h2::server::Builder;

/// Above this, clients queue their calls or open another connection.
const MAX_CONCURRENT_STREAMS: u32 = 256;

const MAX_FRAME_BYTES: u32 = 128 << 10;

/// This is far above the limit on metadata, which the middleware reports as RESOURCE_EXHAUSTED.
///
/// `h2` closes the connection after 1.25 CONTINUATION frames for each [`MAX_FRAME_BYTES`] of this
/// limit, however short those frames are. Most clients send headers in frames of 16 KiB, so this
/// factor allows about 350 KiB.
pub(super) const MAX_HEADER_LIST_BYTES: u32 = 16 * MAX_FRAME_BYTES;

/// A cancellation, an expired deadline and a rejection each reset a stream, so ordinary clients
/// reset hundreds at once. Only a flood reaches this many.
pub(super) const MAX_RESET_STREAMS: usize = 16 * MAX_CONCURRENT_STREAMS as usize;

/// HTTP/2's default. Streams keep it until their connection receives large frames.
pub(super) const MIN_STREAM_WINDOW: u32 = 65_535;
const MAX_STREAM_WINDOW: u32 = 2 << 20;

pub(super) fn create_builder() -> Builder {
    let mut builder = Builder::new();
    builder
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_concurrent_streams(MAX_CONCURRENT_STREAMS)
        .max_pending_accept_reset_streams(MAX_RESET_STREAMS)
        .max_concurrent_reset_streams(MAX_RESET_STREAMS)
        .max_local_error_reset_streams(Some(MAX_RESET_STREAMS))
        .max_header_list_size(MAX_HEADER_LIST_BYTES)
        .max_frame_size(MAX_FRAME_BYTES);
    builder
}

/// The server's `call_count` calls share an eighth of `max_memory` equally.
pub(super) fn compute_stream_window(max_memory: usize, call_count: usize) -> u32 {
    let share = max_memory / 8 / call_count.next_power_of_two();
    share.clamp(MIN_STREAM_WINDOW as usize, MAX_STREAM_WINDOW as usize) as u32
}
