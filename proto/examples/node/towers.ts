// Solves any number of cases, of any size. This is the fast path from Node.js 26 or later.
//
// Copy this file, buf.gen.yaml, tsconfig.json and package.json, and generate the stubs:
//
//   npm install && npx buf generate PATH/TO/proto

import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";

import { create } from "@bufbuild/protobuf";
import { type Client, Code, ConnectError } from "@connectrpc/connect";

import { StreamTowersRequestSchema } from "./gen/cubes/v1/cubes_pb.ts";
import type { CubeService, Face, StreamTowersRequest, StreamTowersResponse } from "./gen/cubes/v1/cubes_pb.ts";

/** Cubes, lightest first. A cube is its front, back, left, right, top and bottom colors. */
export type Case = readonly ArrayLike<number>[];

/** Layers, from the top down. `cubeNumber` counts from 1 within the case. */
export type Tower = { cubeNumber: number; topFace: Face }[];

type Cases = Iterable<Case> | AsyncIterable<Case>;

/** Consecutive cases, each as a flat array of colors. */
type Batch = Uint32Array[];

const COLORS_PER_CUBE = 6;
const MAX_COLOR = 2 ** 32 - 1;
const COLORS_PER_REQUEST = 100_000 * COLORS_PER_CUBE; // below 4 MiB even with four-byte colors
const MAX_UNANSWERED_BATCHES = 4;

/** Consecutive attempts without a tower. Their backoff adds up to about 30 seconds. */
const MAX_ATTEMPTS = 20;
const INITIAL_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 2000;
const RETRYABLE_CODES = new Set([
  Code.Unavailable,
  Code.ResourceExhausted,
  // A broken connection can appear as any of these.
  Code.Canceled,
  Code.Internal,
  Code.Unknown,
]);

/** The longest wait for one response. A server that is busy, or still receiving, sends heartbeats. */
const IDLE_TIMEOUT_SECONDS = 15;
const HEARTBEAT_HEADERS = { "cubes-heartbeat-ms": String(Math.floor((IDLE_TIMEOUT_SECONDS * 1000) / 10)) };
/** An idle timeout counts as this many attempts, so a frozen server also fails in about 30 seconds. */
const ATTEMPTS_PER_IDLE_TIMEOUT = 10;

/**
 * Yields the tallest tower of each case, in order, and resumes after a retryable error.
 * `cases` is read a few batches ahead.
 *
 * An invalid case throws `RangeError`, and a permanent error or `MAX_ATTEMPTS` failures throw
 * `ConnectError`. An error in a case names its index, and follows the towers of earlier cases.
 */
export async function* buildTowers(client: Client<typeof CubeService>, cases: Cases): AsyncGenerator<Tower> {
  await using job = new Job(cases);
  while (!job.isFinished()) {
    const batches = new Readable({ objectMode: true, read() {} });
    await job.startAttempt((batch) => batches.push(batch));
    const idleController = new AbortController();
    const options = { headers: HEARTBEAT_HEADERS, signal: idleController.signal };
    try {
      const call = client.streamTowers(batches.flatMap(encodeRequests), options);
      for await (const response of readResponses(call, idleController)) {
        yield* job.decodeTowers(response);
        await job.readAhead();
      }
      job.checkComplete();
    } catch (error) {
      await sleep(job.handleError(error, idleController.signal.aborted));
    } finally {
      batches.destroy();
    }
  }
  job.throwInputError();
}

/** Yields the responses of `call`, with an idle timeout that is suspended during each yield. */
async function* readResponses<T>(call: AsyncIterable<T>, idleController: AbortController): AsyncGenerator<T> {
  const abortCall = () => {
    const message = `no response from the server for ${IDLE_TIMEOUT_SECONDS} seconds`;
    idleController.abort(new ConnectError(message, Code.Unavailable));
  };
  const startTimer = () => setTimeout(abortCall, IDLE_TIMEOUT_SECONDS * 1000);
  let timer = startTimer();
  try {
    for await (const response of call) {
      clearTimeout(timer);
      yield response;
      timer = startTimer();
    }
  } finally {
    clearTimeout(timer);
  }
}

/** The unanswered cases of one input, across attempts. It does no network I/O. */
class Job {
  readonly #input: AsyncGenerator<Batch, void>;
  #isInputExhausted = false;
  #inputFailure?: { error: unknown };
  readonly #unanswered: Batch[] = [];
  #answeredCount = 0;
  #failureCount = 0;

  // The current attempt.
  #send: (batch: Batch | null) => void = () => {};
  #assembler = new TowerAssembler();
  #streamStartIndex = 0;

  constructor(cases: Cases) {
    this.#input = readBatches(cases);
  }

  isFinished(): boolean {
    return this.#isInputExhausted && this.#unanswered.length === 0;
  }

  /** Resumes from the first unanswered case. `send` queues a batch, or `null` at the end. */
  async startAttempt(send: (batch: Batch | null) => void): Promise<void> {
    this.#send = send;
    this.#assembler = new TowerAssembler();
    this.#streamStartIndex = this.#answeredCount;
    for (const batch of this.#unanswered) {
      send(batch);
    }
    if (this.#isInputExhausted) {
      send(null);
    }
    await this.readAhead();
  }

  /** Sends new batches until `MAX_UNANSWERED_BATCHES` are unanswered. */
  async readAhead(): Promise<void> {
    while (!this.#isInputExhausted && this.#unanswered.length < MAX_UNANSWERED_BATCHES) {
      const batch = await this.#readBatch();
      if (batch === null) {
        this.#isInputExhausted = true;
      } else {
        this.#unanswered.push(batch);
      }
      this.#send(batch);
    }
  }

  async #readBatch(): Promise<Batch | null> {
    try {
      const result = await this.#input.next();
      return result.done ? null : result.value;
    } catch (error) {
      this.#inputFailure = { error };
      return null;
    }
  }

  /** Returns the towers that `response` completes, and releases their cases. */
  decodeTowers(response: StreamTowersResponse): Tower[] {
    const towers = this.#assembler.addResponse(response);
    if (towers.length > 0) {
      this.#answeredCount += towers.length;
      this.#failureCount = 0;
      this.#releaseCases(towers.length);
    }
    return towers;
  }

  #releaseCases(caseCount: number): void {
    while (caseCount > 0) {
      const batch = this.#unanswered[0];
      if (caseCount < batch.length) {
        this.#unanswered[0] = batch.slice(caseCount);
      } else {
        this.#unanswered.shift();
      }
      caseCount -= batch.length;
    }
  }

  checkComplete(): void {
    if (!this.isFinished()) {
      throw new Error(`the stream ended with no tower for cases[${this.#answeredCount}]`);
    }
  }

  /** Returns the milliseconds to wait before the next attempt, or throws if there is none. */
  handleError(error: unknown, isIdleTimeout: boolean): number {
    if (!(error instanceof ConnectError)) {
      throw error;
    }
    if (this.isFinished()) {
      return 0;
    }
    this.#failureCount += isIdleTimeout ? ATTEMPTS_PER_IDLE_TIMEOUT : 1;
    const delay = getRetryDelay(error, this.#failureCount);
    if (delay === undefined) {
      throw addCaseIndex(error, this.#streamStartIndex);
    }
    return delay;
  }

  /** An exception from the input is deferred until all earlier cases are answered. */
  throwInputError(): void {
    if (this.#inputFailure !== undefined) {
      throw this.#inputFailure.error;
    }
  }

  /** Closes the input's iterator, as a `for...of` loop does when it exits early. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.#input.return();
  }
}

/** Divides one stream's layers into towers by `heights`. A tower may span many responses. */
class TowerAssembler {
  /** The heights of the incomplete towers, and the layers so far of the first of them. */
  #heights: number[] = [];
  #layers: Tower = [];

  /** Returns the towers that `response` completes. */
  addResponse(response: StreamTowersResponse): Tower[] {
    const heights = this.#heights.concat(response.heights);
    const towers: Tower[] = [];
    for (const [index, cubeNumber] of response.cubeNumbers.entries()) {
      this.#layers.push({ cubeNumber, topFace: response.topFaces[index] });
      if (this.#layers.length === heights[towers.length]) {
        towers.push(this.#layers);
        this.#layers = [];
      }
    }
    this.#heights = heights.slice(towers.length);
    return towers;
  }
}

/** Yields batches of about `COLORS_PER_REQUEST` colors. An error follows all earlier cases. */
async function* readBatches(cases: Cases): AsyncGenerator<Batch, void> {
  let batch: Batch = [];
  let colorCount = 0;
  let caseIndex = 0;
  try {
    for await (const cubes of cases) {
      const colors = flattenCase(cubes, caseIndex);
      batch.push(colors);
      colorCount += colors.length;
      caseIndex += 1;
      if (colorCount >= COLORS_PER_REQUEST) {
        yield batch;
        batch = [];
        colorCount = 0;
      }
    }
  } catch (error) {
    if (batch.length > 0) {
      yield batch;
    }
    throw error;
  }
  if (batch.length > 0) {
    yield batch;
  }
}

/** Validates a case, and copies its colors, because the caller may reuse its arrays. */
function flattenCase(cubes: Case, caseIndex: number): Uint32Array {
  if (!cubes?.length) {
    throw new RangeError(`cases[${caseIndex}]: expected one or more cubes, got none`);
  }
  const colors = new Uint32Array(cubes.length * COLORS_PER_CUBE);
  for (let cubeIndex = 0; cubeIndex < cubes.length; cubeIndex++) {
    const cube = cubes[cubeIndex];
    if (cube?.length !== COLORS_PER_CUBE) {
      throw new RangeError(`cases[${caseIndex}]: expected six colors in cubes[${cubeIndex}], got ${cube?.length}`);
    }
    for (let face = 0; face < COLORS_PER_CUBE; face++) {
      const color = cube[face];
      if (!Number.isInteger(color) || color < 0 || color > MAX_COLOR) {
        const expected = `integer colors from 0 to ${MAX_COLOR} in cubes[${cubeIndex}]`;
        throw new RangeError(`cases[${caseIndex}]: expected ${expected}, got ${inspect(color)}`);
      }
      colors[cubeIndex * COLORS_PER_CUBE + face] = color;
    }
  }
  return colors;
}

/** The first request declares every case, and the last case may continue in later ones. */
function* encodeRequests(batch: Batch): Generator<StreamTowersRequest> {
  const caseSizes = batch.map((colors) => colors.length / COLORS_PER_CUBE);
  const colors = concatenateColors(batch);
  for (let start = 0; start < colors.length; start += COLORS_PER_REQUEST) {
    yield create(StreamTowersRequestSchema, {
      caseSizes: start === 0 ? caseSizes : [],
      packedCubes: packColors(colors.subarray(start, start + COLORS_PER_REQUEST)),
    });
  }
}

function concatenateColors(batch: Batch): Uint32Array {
  const allColors = new Uint32Array(batch.reduce((count, colors) => count + colors.length, 0));
  let offset = 0;
  for (const colors of batch) {
    allColors.set(colors, offset);
    offset += colors.length;
  }
  return allColors;
}

/** Encodes `colors` as the smallest little-endian integers that hold them all. */
function packColors(colors: Uint32Array): { bytesPerColor: number; colors: Uint8Array } {
  let maxColor = 0;
  for (let index = 0; index < colors.length; index++) {
    maxColor = Math.max(maxColor, colors[index]);
  }
  const bytesPerColor = maxColor <= 0xff ? 1 : maxColor <= 0xffff ? 2 : 4;
  const bytes = new Uint8Array(colors.length * bytesPerColor);
  for (let byteIndex = 0; byteIndex < bytesPerColor; byteIndex++) {
    for (let index = 0; index < colors.length; index++) {
      bytes[index * bytesPerColor + byteIndex] = colors[index] >>> (8 * byteIndex);
    }
  }
  return { bytesPerColor, colors: bytes };
}

/** Returns the milliseconds to wait after `failureCount` consecutive failures. `undefined` means no retry. */
function getRetryDelay(error: ConnectError, failureCount: number): number | undefined {
  const pushbackMs = error.metadata.get("grpc-retry-pushback-ms") ?? "0";
  const isPermanent = !RETRYABLE_CODES.has(error.code) || !/^\d+$/.test(pushbackMs);
  if (isPermanent || failureCount >= MAX_ATTEMPTS) {
    return undefined;
  }
  const backoffMs = Math.min(INITIAL_BACKOFF_MS * 2 ** (failureCount - 1), MAX_BACKOFF_MS);
  const jitter = 0.8 + 0.4 * Math.random();
  return Math.max(backoffMs * jitter, Number(pushbackMs));
}

/** Replaces the server's case number, which restarts on each stream, with the input's index. */
function addCaseIndex(error: ConnectError, streamStartIndex: number): ConnectError {
  const match = /^case (\d+) of the stream: (.*)/.exec(error.rawMessage);
  if (match === null) {
    return error;
  }
  const message = `cases[${streamStartIndex + Number(match[1]) - 1}]: ${match[2]}`;
  return new ConnectError(message, error.code, error.metadata, undefined, error);
}
