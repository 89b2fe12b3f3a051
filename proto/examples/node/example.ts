// Calls the unary RPCs of CubeService from Node.js 26 or later. Connect has no built-in retries.
// For retries, and for larger inputs, see towers.ts.
//
//   npm install && npx buf generate ../..
//   node example.ts [ADDRESS]

import { create } from "@bufbuild/protobuf";
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

import { BuildTowerRequestSchema, CubeService } from "./gen/cubes/v1/cubes_pb.ts";
import type { BuildTowerRequest, BuildTowerResponse } from "./gen/cubes/v1/cubes_pb.ts";

type Cube = [front: number, back: number, left: number, right: number, top: number, bottom: number];

const FACES = ["front", "back", "left", "right", "top", "bottom"];
const CASES: Cube[][] = [
  [[1, 2, 3, 4, 5, 6], [1, 7, 8, 9, 10, 11]],
  [[1, 1, 1, 1, 1, 1], [2, 2, 2, 2, 2, 2], [1, 1, 1, 1, 1, 1]],
  [[0, 0, 5, 9, 0, 0], [7, 7, 7, 7, 9, 8]],
];

function createRequest(cubes: Cube[]): BuildTowerRequest {
  return create(BuildTowerRequestSchema, {
    cubes: cubes.map(([front, back, left, right, top, bottom]) => ({ front, back, left, right, top, bottom })),
  });
}

function printTower(caseNumber: number, tower: BuildTowerResponse): void {
  const lines = tower.layers.map((layer) => `${layer.cubeNumber} ${FACES[layer.topFace - 1]}\n`);
  console.log(`Case #${caseNumber}\n${lines.length}\n${lines.join("")}`);
}

const baseUrl = `http://${process.argv[2] ?? "127.0.0.1:50051"}`;
const client = createClient(CubeService, createGrpcTransport({ baseUrl, defaultTimeoutMs: 30_000 }));

// One case.
printTower(1, await client.buildTower(createRequest(CASES[0])));

// Many cases, up to 80,000 cubes in total. responses[i] answers requests[i].
const { responses } = await client.batchBuildTowers({ requests: CASES.slice(1).map(createRequest) });
for (const [index, tower] of responses.entries()) {
  printTower(index + 2, tower);
}

// An error.
try {
  await client.buildTower({ cubes: [{ front: 1, back: 2 }] });
} catch (error) {
  const { code, rawMessage } = ConnectError.from(error);
  console.log(`A cube with two faces gets ${Code[code]}: ${rawMessage}`);
}
