// Prints the median time of buildTowers for one shape of input. from_typescript.py runs it.
//
//   node time_towers.ts ADDRESS '[CASE_COUNT, CASE_SIZE, COLOR_COUNT]'

import assert from "node:assert/strict";

import { createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

import { CubeService } from "./gen/cubes/v1/cubes_pb.ts";
import { buildTowers } from "./towers.ts";

const ROUND_COUNT = 5;

const client = createClient(CubeService, createGrpcTransport({ baseUrl: `http://${process.argv[2]}` }));
const [caseCount, caseSize, colorCount]: number[] = JSON.parse(process.argv[3]);

const createCube = (): number[] => [0, 0, 0, 0, 0, 0].map(() => Math.floor(Math.random() * colorCount));
const cases = Array.from({ length: caseCount }, () => Array.from({ length: caseSize }, createCube));

const durations: number[] = [];
for (let round = 0; round < ROUND_COUNT; round++) {
  const start = performance.now();
  const towers = await Array.fromAsync(buildTowers(client, cases));
  durations.push(performance.now() - start);
  assert.equal(towers.length, caseCount);
}

const milliseconds = durations.toSorted((a, b) => a - b)[Math.floor(ROUND_COUNT / 2)];
const rate = (caseCount * caseSize) / milliseconds / 1000;
console.log(`${caseCount} cases of ${caseSize} cubes: ${milliseconds.toFixed(1)} ms, ${rate.toFixed(2)} million cubes/s`);
