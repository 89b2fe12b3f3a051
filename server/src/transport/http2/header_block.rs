//! Estimates the memory of a header block that `h2` has started to decode, which it does not report.
//!
//! One byte of HPACK can decode to a whole header, and a client may never send the rest of the block.

use super::settings::MAX_HEADER_LIST_BYTES;

const PREFACE_BYTES: usize = 24;
const FRAME_HEADER_BYTES: usize = 9;

const HEADERS: u8 = 1;
const PUSH_PROMISE: u8 = 5;
const CONTINUATION: u8 = 9;
const END_HEADERS: u8 = 4;

/// A header's entry in a `HeaderMap`, with the map's spare capacity.
const DECODED_HEADER_BYTES: usize = 144;
const MAX_DECODED_BLOCK_BYTES: usize = 2 * MAX_HEADER_LIST_BYTES as usize;

/// Follows the frame boundaries in a connection's input.
pub(super) struct HeaderBlockTracker {
    frame_header: [u8; FRAME_HEADER_BYTES],
    frame_header_len: usize,
    /// The bytes before the next frame header.
    remaining_payload_bytes: usize,
    /// The payload size of the current frame, if it continues a header block in another frame.
    fragment_bytes: Option<usize>,
    /// The encoded size of the received fragments of an incomplete block.
    block_bytes: usize,
}

impl Default for HeaderBlockTracker {
    fn default() -> Self {
        Self {
            frame_header: [0; _],
            frame_header_len: 0,
            remaining_payload_bytes: PREFACE_BYTES,
            fragment_bytes: None,
            block_bytes: 0,
        }
    }
}

impl HeaderBlockTracker {
    pub(super) fn record_input(&mut self, mut input: &[u8]) {
        while let Some((&byte, rest)) = input.split_first() {
            if self.remaining_payload_bytes > 0 {
                let byte_count = self.remaining_payload_bytes.min(input.len());
                self.remaining_payload_bytes -= byte_count;
                input = &input[byte_count..];
            } else {
                self.frame_header[self.frame_header_len] = byte;
                self.frame_header_len = (self.frame_header_len + 1) % FRAME_HEADER_BYTES;
                input = rest;
                if self.frame_header_len > 0 {
                    continue;
                }
                self.start_frame();
            }
            if self.remaining_payload_bytes == 0 {
                self.block_bytes = self.fragment_bytes.map_or(0, |bytes| self.block_bytes + bytes);
            }
        }
    }

    fn start_frame(&mut self) {
        let [high, middle, low, kind, flags, ..] = self.frame_header;
        self.remaining_payload_bytes = u32::from_be_bytes([0, high, middle, low]) as usize;
        let is_fragment =
            matches!(kind, HEADERS | PUSH_PROMISE | CONTINUATION) && flags & END_HEADERS == 0;
        self.fragment_bytes = is_fragment.then_some(self.remaining_payload_bytes);
    }

    /// An upper bound on the decoded size of the incomplete block, or 0 if there is none.
    pub(super) fn decoded_bytes(&self) -> usize {
        self.block_bytes.saturating_mul(DECODED_HEADER_BYTES).min(MAX_DECODED_BLOCK_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_fragments_until_block_ends_for_any_read_size() {
        let frames = [
            (0, 0, 200, 0),
            (HEADERS, END_HEADERS, 30, 0),
            (HEADERS, 0, 20, 20),
            (CONTINUATION, 0, 0, 20),
            (CONTINUATION, 0, 5, 25),
            (CONTINUATION, END_HEADERS, 0, 0),
            (PUSH_PROMISE, 0, 7, 7),
            (CONTINUATION, END_HEADERS, 3, 0),
        ];
        for read_bytes in [1, 4, 9, 1000] {
            let mut tracker = HeaderBlockTracker::default();
            tracker.record_input(&[HEADERS; PREFACE_BYTES]);
            for (kind, flags, payload_bytes, expected_bytes) in frames {
                let mut frame = vec![0, 0, payload_bytes, kind, flags, 0, 0, 0, 1];
                frame.resize(FRAME_HEADER_BYTES + usize::from(payload_bytes), HEADERS);
                frame.chunks(read_bytes).for_each(|input| tracker.record_input(input));
                assert_eq!(tracker.decoded_bytes(), expected_bytes * DECODED_HEADER_BYTES);
            }
        }
    }
}
