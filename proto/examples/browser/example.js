// FindCorner's messages are small enough to encode by hand, so this page needs no build step.
// For the other RPCs, generate a client from cubes.proto with grpc-web or Connect.

const server = new URLSearchParams(location.search).get("server") ?? "http://127.0.0.1:50051";
const CORNERS = ["front", "back"].flatMap((first) =>
  ["left", "right"].flatMap((second) => ["top", "bottom"].map((third) => `${first}, ${second}, ${third}`)),
);

/**
 * @param {number} value
 * @returns {number[]}
 */
function encodeVarint(value) {
  return value < 128 ? [value] : [(value % 128) + 128, ...encodeVarint(Math.floor(value / 128))];
}

/**
 * @param {number[]} colors
 * @returns {Promise<string>}
 */
async function findCorner(colors) {
  const cube = colors.flatMap((color, face) => [8 * (face + 1), ...encodeVarint(color)]);
  const request = [10, cube.length, ...cube];
  const response = await fetch(`${server}/cubes.v1.CubeService/FindCorner`, {
    method: "POST",
    headers: { "content-type": "application/grpc-web+proto" },
    // A message starts with a compression flag and a four-byte length.
    body: new Uint8Array([0, 0, 0, 0, request.length, ...request]),
  });
  if (!response.ok || response.headers.has("grpc-status")) {
    throw new Error(decodeURIComponent(response.headers.get("grpc-message") ?? `HTTP ${response.status}`));
  }
  // The response is empty for NO. Otherwise it is two fields of two bytes each: found, and corner.
  const [, , , , length, ...fields] = new Uint8Array(await response.arrayBuffer());
  return length === 0 ? "NO" : `YES: ${CORNERS[fields[3] - 1]}`;
}

const [input] = document.getElementsByTagName("input");
const [output] = document.getElementsByTagName("output");

/** @returns {Promise<void>} */
async function showCorner() {
  const colors = input.value.trim().split(/\s+/).map(Number);
  output.value = await findCorner(colors).catch((error) => `The call failed: ${error.message}`);
}

document.forms[0].addEventListener("submit", (event) => {
  event.preventDefault();
  void showCorner();
});
void showCorner();
