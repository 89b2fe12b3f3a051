"""Solves any number of cases, of any size, from numpy arrays. This is the fast path from Python.

pip install grpcio grpcio-tools numpy
python numpy_towers.py [ADDRESS]

Copy this file next to the directory `proto/cubes`, or next to the stubs generated from it.
`tallest_towers` and `tallest_towers_async` only do the I/O. `Job` has the logic of both.
"""

import asyncio
import contextlib
import io
import math
import queue
import random
import re
import sys
import threading
import time
from bisect import bisect_right
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

sys.path.append(str(Path(__file__).resolve().parent.parent.parent))  # has cubes/v1/cubes.proto
messages, services = grpc.protos_and_services("cubes/v1/cubes.proto")

Array = NDArray[np.integer[Any]]

MAX_COLOR = 2**32 - 1
CUBES_PER_REQUEST = 100_000  # below 4 MiB even with four-byte colors
MAX_UNANSWERED_BATCHES = 4

# Consecutive attempts without a tower. Their backoff adds up to about 30 seconds.
MAX_ATTEMPTS = 20
INITIAL_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 2.0
RETRYABLE_CODES = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    # A broken connection can appear as any of these.
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNKNOWN,
}

# The longest wait for one response. A server that is busy, or still receiving, sends heartbeats.
IDLE_TIMEOUT_SECONDS = 15
HEARTBEAT_METADATA = (("cubes-heartbeat-ms", str(int(IDLE_TIMEOUT_SECONDS * 1000 / 10))),)
# An idle timeout counts as this many attempts, so a frozen server also fails in about 30 seconds.
ATTEMPTS_PER_IDLE_TIMEOUT = 10


def tallest_towers(channel: grpc.Channel, cases: Iterable[Array]) -> Iterator[Array]:
    """Yields the tallest tower of each case, in order, and resumes after a retryable error.

    A case has a row of six colors for each cube, lightest first. A tower has a row of cube number
    and `Face` for each layer, from the top down. `cases` is read a few batches ahead.

    An invalid case raises `ValueError`, and a permanent error or `MAX_ATTEMPTS` failures raise
    `grpc.RpcError`. An error in a case names its index, and follows the towers of earlier cases.
    """
    stub = services.CubeServiceStub(channel)
    job = Job(cases)
    while not job.is_finished():
        batches: queue.SimpleQueue[Batch | None] = queue.SimpleQueue()
        job.start_attempt(batches.put)
        call = stub.StreamTowers(
            (request for batch in iter(batches.get, None) for request in batch.encode_requests()),
            metadata=HEARTBEAT_METADATA,
        )
        try:
            for response in read_responses(call):
                yield from job.decode_towers(response)
                job.read_ahead()
            job.check_complete()
        except grpc.RpcError as error:
            time.sleep(job.handle_error(error))
        finally:
            call.cancel()
            batches.put(None)  # ends gRPC's request thread
    job.raise_input_error()


async def tallest_towers_async(
    channel: grpc.aio.Channel, cases: Iterable[Array]
) -> AsyncIterator[Array]:
    """`tallest_towers` for asyncio."""
    stub = services.CubeServiceStub(channel)
    job = Job(cases)
    while not job.is_finished():
        batches: asyncio.Queue[Batch | None] = asyncio.Queue()
        job.start_attempt(batches.put_nowait)
        call = stub.StreamTowers(metadata=HEARTBEAT_METADATA)
        start_writer(call, batches)
        try:
            async for response in read_responses_async(call):
                for tower in job.decode_towers(response):
                    yield tower
                job.read_ahead()
            job.check_complete()
        except grpc.RpcError as error:
            await asyncio.sleep(job.handle_error(error))
        finally:
            call.cancel()
    job.raise_input_error()


class IdleTimeoutError(grpc.aio.AioRpcError):
    """A retryable error for a call that received nothing for `IDLE_TIMEOUT_SECONDS`."""


def create_idle_timeout_error() -> IdleTimeoutError:
    details = f"no response from the server for {IDLE_TIMEOUT_SECONDS} seconds"
    metadata = grpc.aio.Metadata()
    return IdleTimeoutError(grpc.StatusCode.UNAVAILABLE, metadata, metadata, details)


def read_responses(call: Any) -> Iterator[Any]:
    """Yields the responses of `call`, with an idle timeout that is suspended during each yield."""
    deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
    is_done = threading.Event()

    # A blocking read has no timeout parameter, so another thread has to cancel the call.
    def cancel_at_deadline() -> None:
        while (remaining_seconds := deadline - time.monotonic()) > 0:
            if is_done.wait(min(remaining_seconds, IDLE_TIMEOUT_SECONDS)):
                return
        is_done.set()
        call.cancel()

    threading.Thread(target=cancel_at_deadline, daemon=True).start()
    try:
        for response in call:
            deadline = math.inf
            yield response
            deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
    except grpc.RpcError:
        if is_done.is_set():
            raise create_idle_timeout_error() from None
        raise
    finally:
        is_done.set()


async def read_responses_async(call: grpc.aio.StreamStreamCall[Any, Any]) -> AsyncIterator[Any]:
    """`read_responses` for asyncio, where cancelling a read cancels the call."""
    responses = aiter(call)
    while True:
        try:
            async with asyncio.timeout(IDLE_TIMEOUT_SECONDS):
                response = await anext(responses)
        except StopAsyncIteration:
            return
        except TimeoutError:
            raise create_idle_timeout_error() from None
        yield response


@dataclass(frozen=True)
class Batch:
    """Consecutive cases, packed. `first_index` is the index of the first in the whole input."""

    first_index: int
    case_sizes: list[int]
    cubes: Array

    @property
    def end_index(self) -> int:
        return self.first_index + len(self.case_sizes)

    def drop_cases_before(self, index: int) -> "Batch":
        case_count = index - self.first_index
        cube_count = sum(self.case_sizes[:case_count])
        return Batch(index, self.case_sizes[case_count:], self.cubes[cube_count:])

    def encode_requests(self) -> Iterator[Any]:
        """The first request declares every case, and the last case may continue in later ones."""
        for start in range(0, len(self.cubes), CUBES_PER_REQUEST):
            colors = self.cubes[start : start + CUBES_PER_REQUEST].tobytes()
            yield messages.StreamTowersRequest(
                case_sizes=self.case_sizes if start == 0 else [],
                packed_cubes={"bytes_per_color": self.cubes.itemsize, "colors": colors},
            )


def start_writer(
    call: grpc.aio.StreamStreamCall[Any, Any], batches: asyncio.Queue[Batch | None]
) -> None:
    """Writes `batches` to `call` in a task that ends with the call. `None` half-closes."""

    async def write_batches() -> None:
        # A write fails only if the call has ended, and the reader reports that.
        with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
            while batch := await batches.get():
                for request in batch.encode_requests():
                    await call.write(request)
            await call.done_writing()

    # grpc.aio replaces the server's status with INTERNAL when a pending write fails, which makes a
    # permanent error look retryable. Cancelling that write first preserves the status.
    def cancel_writer(_call: object) -> None:
        writer.cancel()

    writer = asyncio.create_task(write_batches())
    call.add_done_callback(cancel_writer)


class Job:
    """The unanswered cases of one input, across attempts. It does no I/O."""

    def __init__(self, cases: Iterable[Array]) -> None:
        self._input: Iterator[Batch] | None = Batcher().read_batches(cases)
        self._input_error: Exception | None = None
        self._unanswered: deque[Batch] = deque()
        self._answered_count = 0
        self._failure_count = 0

    def is_finished(self) -> bool:
        return self._input is None and not self._unanswered

    def start_attempt(self, send: Callable[[Batch | None], None]) -> None:
        """Resumes from the first unanswered case. `send` queues a batch, or `None` at the end."""
        self._send = send
        self._assembler = TowerAssembler()
        self._stream_start_index = self._answered_count
        if self._unanswered:
            self._unanswered[0] = self._unanswered[0].drop_cases_before(self._answered_count)
        for batch in self._unanswered:
            send(batch)
        if self._input is None:
            send(None)
        self.read_ahead()

    def read_ahead(self) -> None:
        """Sends new batches until `MAX_UNANSWERED_BATCHES` are unanswered."""
        while self._input is not None and len(self._unanswered) < MAX_UNANSWERED_BATCHES:
            try:
                batch = next(self._input, None)
            except Exception as error:
                self._input_error = error
                batch = None
            if batch is None:
                self._input = None
            else:
                self._unanswered.append(batch)
            self._send(batch)

    def decode_towers(self, response: Any) -> list[Array]:
        """Returns the towers that `response` completes, and releases their batches."""
        towers = self._assembler.add_response(response)
        if towers:
            self._answered_count += len(towers)
            self._failure_count = 0
        while self._unanswered and self._unanswered[0].end_index <= self._answered_count:
            self._unanswered.popleft()
        return towers

    def check_complete(self) -> None:
        if not self.is_finished():
            raise RuntimeError(f"the stream ended with no tower for cases[{self._answered_count}]")

    def handle_error(self, error: grpc.RpcError) -> float:
        """Returns the seconds to wait before the next attempt, or raises if there is none."""
        if self.is_finished():
            return 0
        is_idle_timeout = isinstance(error, IdleTimeoutError)
        self._failure_count += ATTEMPTS_PER_IDLE_TIMEOUT if is_idle_timeout else 1
        delay = get_retry_delay(error, self._failure_count)
        if delay is None:
            raise add_case_index(error, self._stream_start_index) from None
        return delay

    def raise_input_error(self) -> None:
        """An exception from the input is deferred until all earlier cases are answered."""
        if self._input_error is not None:
            raise self._input_error


class TowerAssembler:
    """Divides one stream's layers into towers by `heights`. A tower may span many responses."""

    def __init__(self) -> None:
        self._heights: list[int] = []
        self._layer_chunks: list[Array] = []

    def add_response(self, response: Any) -> list[Array]:
        """Returns the towers that `response` completes."""
        chunk = np.empty((len(response.cube_numbers), 2), dtype=np.int64)
        chunk[:, 0] = response.cube_numbers
        chunk[:, 1] = response.top_faces
        self._layer_chunks.append(chunk)
        self._heights.extend(response.heights)

        layer_count = sum(map(len, self._layer_chunks))
        offsets = list(accumulate(self._heights, initial=0))
        tower_count = bisect_right(offsets, layer_count) - 1
        if tower_count == 0:
            return []
        layers = np.concatenate(self._layer_chunks)
        self._layer_chunks = [layers[offsets[tower_count] :]]
        del self._heights[:tower_count]
        return [layers[start:end] for start, end in pairwise(offsets[: tower_count + 1])]


class Batcher:
    """Validates cases and copies them into batches, so the caller may reuse its arrays."""

    def __init__(self) -> None:
        # The small cases of the next batch.
        self._first_index = 0
        self._case_sizes: list[int] = []
        self._cube_count = 0
        self._colors = io.BytesIO()  # reused for each batch, which avoids page faults
        self._dtype: np.dtype[Any] = np.dtype(np.uint8)

    def read_batches(self, cases: Iterable[Array]) -> Iterator[Batch]:
        """Yields a large case alone and small ones together. An error follows all earlier cases."""
        try:
            for case in cases:
                cubes = np.ascontiguousarray(case)
                shape = cubes.shape
                if len(shape) != 2 or shape[0] == 0 or shape[1] != 6:
                    raise self._create_error(f"expected shape (N, 6) with N > 0, got {shape}")
                if cubes.dtype != self._dtype:
                    cubes = self._convert_to_common_dtype(cubes)
                if shape[0] >= CUBES_PER_REQUEST:
                    yield from self._flush()
                    yield from pack_cases(self._first_index, [shape[0]], cubes)
                    self._first_index += 1
                    continue
                # An array is a buffer, but numpy's stubs say so only from Python 3.12.
                self._colors.write(cubes)  # type: ignore[arg-type, unused-ignore]
                self._case_sizes.append(shape[0])
                self._cube_count += shape[0]
                if self._cube_count >= CUBES_PER_REQUEST:
                    yield from self._flush()
        except Exception:
            yield from self._flush()
            raise
        yield from self._flush()

    def _create_error(self, message: str) -> ValueError:
        return ValueError(f"cases[{self._first_index + len(self._case_sizes)}]: {message}")

    def _convert_to_common_dtype(self, cubes: Array) -> Array:
        """Converts `cubes` and the buffered cases to a type that holds the colors of both."""
        if cubes.dtype.kind not in "iu":
            raise self._create_error(f"expected integer colors, got dtype {cubes.dtype}")
        dtype = np.promote_types(self._dtype, cubes.dtype)
        if dtype.kind == "f":  # from uint64 and a signed type
            dtype = np.dtype(np.int64)
        if dtype != self._dtype:
            self._colors.write(self._rewind_buffer().astype(dtype).tobytes())
            self._dtype = dtype
        return cubes.astype(dtype, copy=False)

    def _flush(self) -> Iterator[Batch]:
        cubes = self._rewind_buffer()
        case_sizes = self._case_sizes
        self._case_sizes = []
        self._cube_count = 0
        if case_sizes:
            yield from pack_cases(self._first_index, case_sizes, cubes)
            self._first_index += len(case_sizes)

    def _rewind_buffer(self) -> Array:
        """Returns the buffered cubes, and makes the next write start at the beginning."""
        self._colors.seek(0)
        colors = np.frombuffer(self._colors.getvalue(), self._dtype, 6 * self._cube_count)
        return colors.reshape(-1, 6)


def pack_cases(first_index: int, case_sizes: list[int], cubes: Array) -> Iterator[Batch]:
    """Yields the cases before the first invalid color as one batch, and then raises for it."""
    # Checking all cases at once is much faster than checking each.
    min_color = 0 if cubes.dtype.kind == "u" else int(cubes.min())
    max_color = int(cubes.max())
    if min_color >= 0 and max_color <= MAX_COLOR:
        bytes_per_color = np.min_scalar_type(max_color).itemsize
        yield Batch(first_index, case_sizes, cubes.astype(f"<u{bytes_per_color}"))
        return

    cube_index, face_index = np.argwhere((cubes < 0) | (cubes > MAX_COLOR))[0]
    valid_count = bisect_right(list(accumulate(case_sizes)), cube_index)
    if valid_count > 0:
        valid_sizes = case_sizes[:valid_count]
        yield from pack_cases(first_index, valid_sizes, cubes[: sum(valid_sizes)])
    raise ValueError(
        f"cases[{first_index + valid_count}]: expected colors from 0 to {MAX_COLOR}, "
        f"got {int(cubes[cube_index, face_index])}"
    )


def get_retry_delay(error: grpc.RpcError, failure_count: int) -> float | None:
    """Returns the backoff in seconds after `failure_count` failures. `None` means no retry."""
    pushback_ms = str(get_trailers(error).get("grpc-retry-pushback-ms", 0))
    is_permanent = error.code() not in RETRYABLE_CODES or not pushback_ms.isdecimal()
    if is_permanent or failure_count >= MAX_ATTEMPTS:
        return None
    backoff = min(INITIAL_BACKOFF_SECONDS * 2.0 ** (failure_count - 1), MAX_BACKOFF_SECONDS)
    return max(backoff * random.uniform(0.8, 1.2), int(pushback_ms) / 1000)


def add_case_index(error: grpc.RpcError, stream_start_index: int) -> grpc.RpcError:
    """Replaces the server's case number, which restarts on each stream, with the input's index."""
    match = re.fullmatch(r"case (\d+) of the stream: (.*)", error.details() or "")
    if match is None:
        return error
    details = f"cases[{stream_start_index + int(match[1]) - 1}]: {match[2]}"
    # The only subclass of RpcError that has a public constructor. It does not need asyncio.
    return grpc.aio.AioRpcError(error.code(), grpc.aio.Metadata(), get_trailers(error), details)


def get_trailers(error: grpc.RpcError) -> grpc.aio.Metadata:
    """The blocking API has a tuple of pairs, and asyncio has `Metadata`."""
    pairs: Iterable[Any] = error.trailing_metadata() or ()
    return grpc.aio.Metadata(*pairs)


if __name__ == "__main__":
    million_cubes = np.random.default_rng(1).integers(1, 101, size=(1_000_000, 6))
    with grpc.insecure_channel(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:50051") as channel:
        for tower in tallest_towers(channel, [million_cubes]):
            print(f"height {len(tower)}, with cube {tower[0, 0]} on top")
