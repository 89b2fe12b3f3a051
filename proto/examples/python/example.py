"""Calls the unary RPCs of CubeService from Python. For larger inputs, see numpy_towers.py.

pip install grpcio grpcio-tools
python example.py [ADDRESS]
"""

import json
import sys
from pathlib import Path
from typing import Any

import grpc

sys.path.append(str(Path(__file__).resolve().parent.parent.parent))  # has cubes/v1/cubes.proto
messages, services = grpc.protos_and_services("cubes/v1/cubes.proto")

FACES = ["front", "back", "left", "right", "top", "bottom"]
CASES = [
    [[1, 2, 3, 4, 5, 6], [1, 7, 8, 9, 10, 11]],
    [[1, 1, 1, 1, 1, 1], [2, 2, 2, 2, 2, 2], [1, 1, 1, 1, 1, 1]],
    [[0, 0, 5, 9, 0, 0], [7, 7, 7, 7, 9, 8]],
]

# Every RPC is idempotent, so retries are safe.
SERVICE_CONFIG = {
    "methodConfig": [
        {
            "name": [{"service": "cubes.v1.CubeService"}],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.05s",
                "maxBackoff": "1s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
            },
        }
    ]
}
TIMEOUT_SECONDS = 30


def create_request(case: list[list[int]]) -> Any:
    return messages.BuildTowerRequest(cubes=[dict(zip(FACES, cube, strict=True)) for cube in case])


def print_tower(case_number: int, tower: Any) -> None:
    print(f"Case #{case_number}")
    print(len(tower.layers))
    for layer in tower.layers:
        print(layer.cube_number, FACES[layer.top_face - 1])
    print()


address = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:50051"
options = [("grpc.service_config", json.dumps(SERVICE_CONFIG))]
with grpc.insecure_channel(address, options) as channel:
    stub = services.CubeServiceStub(channel)

    # One case.
    print_tower(1, stub.BuildTower(create_request(CASES[0]), timeout=TIMEOUT_SECONDS))

    # Many cases, up to 80,000 cubes in total. responses[i] answers requests[i].
    batch = messages.BatchBuildTowersRequest(requests=[create_request(case) for case in CASES[1:]])
    towers = stub.BatchBuildTowers(batch, timeout=TIMEOUT_SECONDS).responses
    for case_number, tower in enumerate(towers, start=2):
        print_tower(case_number, tower)

    # An error.
    invalid_request = messages.BuildTowerRequest(cubes=[{"front": 1, "back": 2}])
    try:
        stub.BuildTower(invalid_request, timeout=TIMEOUT_SECONDS)
    except grpc.RpcError as error:
        print(f"A cube with two faces gets {error.code().name}: {error.details()}")
