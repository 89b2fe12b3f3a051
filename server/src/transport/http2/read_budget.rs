//! Limits how much `h2` reads from a socket at a time, and estimates the memory that this takes.
//!
//! `h2` reads as long as the socket has data, and keeps each frame in a queue entry of about 256
//! bytes, however small the frame. The queue never shrinks. So a connection reads in rounds, and its
//! calls take the frames after each. The byte budget of a round adapts to the size of those frames.

use std::mem;

use super::header_block::HeaderBlockTracker;

const TARGET_FRAMES_PER_ROUND: usize = 64;
const MIN_BYTES_PER_ROUND: usize = 8 << 10;
const MAX_BYTES_PER_ROUND: usize = 256 << 10;

const QUEUE_ENTRY_BYTES: usize = 256;
const LARGE_FRAME_BYTES: usize = 2 << 10;

#[derive(Clone, Copy, Default)]
pub(super) struct ReadRound {
    pub(super) read_bytes: usize,
    pub(super) written_bytes: usize,
    /// The HEADERS and DATA frames that `h2` has delivered.
    frame_count: usize,
}

impl ReadRound {
    pub(super) fn has_large_frames(&self) -> bool {
        self.read_bytes > LARGE_FRAME_BYTES * self.frame_count.max(1)
    }
}

pub(super) struct ReadBudget {
    round: ReadRound,
    bytes_per_round: usize,
    peak_frame_count: usize,
    /// The size of `h2`'s read buffer, and its free space after the last read.
    read_buffer_bytes: usize,
    read_buffer_free_bytes: usize,
    header_block: HeaderBlockTracker,
}

impl Default for ReadBudget {
    fn default() -> Self {
        Self {
            round: ReadRound::default(),
            bytes_per_round: MIN_BYTES_PER_ROUND,
            peak_frame_count: 0,
            read_buffer_bytes: 0,
            read_buffer_free_bytes: 0,
            header_block: HeaderBlockTracker::default(),
        }
    }
}

impl ReadBudget {
    /// The bytes that may still be read in this round.
    pub(super) fn remaining_bytes(&self) -> usize {
        self.bytes_per_round - self.round.read_bytes
    }

    /// Records a read of `input`, which may be empty, into a buffer that had `free_bytes`.
    pub(super) fn record_read(&mut self, free_bytes: usize, input: &[u8]) {
        // Any change that the last read did not cause means a new buffer.
        if free_bytes != self.read_buffer_free_bytes {
            self.read_buffer_bytes = free_bytes;
        }
        self.read_buffer_free_bytes = free_bytes - input.len();
        self.round.read_bytes += input.len();
        self.header_block.record_input(input);
    }

    pub(super) fn record_write(&mut self, byte_count: usize) {
        self.round.written_bytes += byte_count;
    }

    pub(super) fn record_frame(&mut self) {
        self.round.frame_count += 1;
    }

    /// Sets the budget of the next round, and returns the one that has ended.
    pub(super) fn finish_round(&mut self) -> ReadRound {
        let round = mem::take(&mut self.round);
        let bytes_per_round = if round.frame_count > TARGET_FRAMES_PER_ROUND {
            round.read_bytes * TARGET_FRAMES_PER_ROUND / round.frame_count
        } else if round.frame_count <= TARGET_FRAMES_PER_ROUND / 2 {
            self.bytes_per_round.max(2 * round.read_bytes)
        } else {
            self.bytes_per_round
        };
        self.bytes_per_round = bytes_per_round.clamp(MIN_BYTES_PER_ROUND, MAX_BYTES_PER_ROUND);
        self.peak_frame_count = self.peak_frame_count.max(round.frame_count);
        round
    }

    /// The memory that `h2` holds for its input.
    pub(super) fn buffered_bytes(&self) -> usize {
        let queue_bytes = QUEUE_ENTRY_BYTES * self.peak_frame_count.next_power_of_two();
        self.read_buffer_bytes + queue_bytes + self.header_block.decoded_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a whole round of frames of `frame_bytes` each, and returns the number of bytes.
    fn read_round(budget: &mut ReadBudget, frame_bytes: usize) -> usize {
        let byte_count = budget.remaining_bytes();
        budget.record_read(byte_count, &vec![0; byte_count]);
        for _ in 0..byte_count / frame_bytes {
            budget.record_frame();
        }
        assert_eq!(budget.remaining_bytes(), 0);
        budget.finish_round().read_bytes
    }

    #[test]
    fn doubles_budget_up_to_maximum_for_large_frames() {
        let mut budget = ReadBudget::default();
        let kibibytes = [(); 7].map(|()| read_round(&mut budget, 16 << 10) >> 10);
        assert_eq!(kibibytes, [8, 16, 32, 64, 128, 256, 256]);
    }

    #[test]
    fn keeps_minimum_budget_and_small_queue_for_tiny_frames() {
        let mut budget = ReadBudget::default();
        for _ in 0..10 {
            assert_eq!(read_round(&mut budget, 28), MIN_BYTES_PER_ROUND);
        }
        assert_eq!(budget.buffered_bytes(), MIN_BYTES_PER_ROUND + 512 * QUEUE_ENTRY_BYTES);
    }

    #[test]
    fn shrinks_budget_at_once_and_counts_queue_when_frames_become_tiny() {
        let mut budget = ReadBudget::default();
        while read_round(&mut budget, 16 << 10) < MAX_BYTES_PER_ROUND {}
        read_round(&mut budget, 32);
        assert_eq!(read_round(&mut budget, 32), MIN_BYTES_PER_ROUND);
        assert!(budget.buffered_bytes() >= MAX_BYTES_PER_ROUND / 32 * QUEUE_ENTRY_BYTES);
    }
}
