// Runs towers.ts for test_streaming_examples.py, which describes the input and output.
//
//   node driver.ts ADDRESS [--first-only] [--pause-input]

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

import { CubeService } from "./gen/cubes/v1/cubes_pb.ts";
import { buildTowers, type Case } from "./towers.ts";

const FACES = ["front", "back", "left", "right", "top", "bottom"];

const report = { error: null as string | null, read_count: 0, max_unanswered_count: 0 };
let towerCount = 0;

async function* readCases(): AsyncGenerator<Case> {
  for await (const line of createInterface({ input: process.stdin })) {
    if (report.read_count === 1000 && process.argv.includes("--pause-input")) {
      await sleep(2000);
    }
    const cubes: number[][] = JSON.parse(line);
    report.read_count += 1;
    report.max_unanswered_count = Math.max(report.max_unanswered_count, report.read_count - towerCount);
    yield cubes;
    for (const cube of cubes) {
      cube.fill(0); // a caller may reuse its arrays
    }
  }
}

const client = createClient(CubeService, createGrpcTransport({ baseUrl: `http://${process.argv[2]}` }));
try {
  for await (const tower of buildTowers(client, readCases())) {
    towerCount += 1;
    const separator = towerCount > 1 ? "\n" : "";
    const layers = tower.map((layer) => `${layer.cubeNumber} ${FACES[layer.topFace - 1]}\n`).join("");
    await new Promise((resolve) => {
      process.stdout.write(`${separator}Case #${towerCount}\n${tower.length}\n${layers}`, resolve);
    });
    if (process.argv.includes("--first-only")) {
      break;
    }
  }
} catch (error) {
  if (error instanceof ConnectError) {
    const codeName = Code[error.code].replace(/\B[A-Z]/g, "_$&").toUpperCase();
    report.error = `${codeName}: ${error.rawMessage}`;
  } else {
    report.error = (error as Error).message;
  }
}
console.error(JSON.stringify(report));
