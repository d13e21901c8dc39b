// Triangles for the scene's shapes. A vertex is nine numbers: position, normal and colour.

const VERTEX_SIZE = 9;
const THIN = 0.012; // m; the radius up to which a few facets look round

const add = (a, b) => a.map((x, i) => x + b[i]);
const scale = (k, a) => a.map((x) => k * x);
const sub = (a, b) => add(a, scale(-1, b));
const unit = (a) => scale(1 / (Math.hypot(...a) || 1), a);
const cross = (a, b) => [0, 1, 2].map((i) => a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
const range = (count) => [...Array(count).keys()];
const quad = (a, b, c, d) => [a, b, c, a, c, d].flat();

function solidMesh({ form, half_size: half, colour, position, end }) {
  const rgb = colour.slice(0, 3);
  const [radius, , height] = half;
  if (form === "box") return box(half, position, rgb);
  if (form === "cylinder") {
    const outline = [[0, -height, 0, -1], [radius, -height, 0, -1], [radius, -height, 1, 0],
      [radius, height, 1, 0], [radius, height, 0, 1], [0, height, 0, 1]];
    return lathe(outline, position, [0, 0, 1], rgb);
  }
  // A sphere is a capsule of no length.
  const span = form === "capsule" ? sub(end, position) : [0, 0, 0];
  const [length, steps] = [Math.hypot(...span), radius > THIN ? 6 : 2];
  const cap = (from, z) => range(steps + 1).map((step) => {
    const latitude = from + (step * Math.PI) / (2 * steps);
    const [out, up] = [Math.cos(latitude), Math.sin(latitude)];
    return [radius * out, z + radius * up, out, up];
  });
  return lathe([...cap(-Math.PI / 2, 0), ...cap(0, length)], position, length ? unit(span) : [0, 0, 1], rgb);
}

function box(half, centre, rgb) {
  const face = (axis, side) => quad(...[[-1, -1], [1, -1], [1, 1], [-1, 1]].map(([u, v]) => {
    const onAxes = (values) => range(3).map((i) => values[(i + 3 - axis) % 3]);
    const corner = onAxes([side, u, v]).map((sign, i) => centre[i] + sign * half[i]);
    return [...corner, ...onAxes([side, 0, 0]), ...rgb];
  }));
  return range(3).flatMap((axis) => [...face(axis, -1), ...face(axis, 1)]);
}

// Turns an outline about an axis. Each of its points is radius, height and the normal's two parts.
function lathe(outline, origin, axis, rgb) {
  const u = unit(cross(axis, Math.abs(axis[0]) < 0.9 ? [1, 0, 0] : [0, 1, 0]));
  const v = cross(axis, u);
  const facets = outline.some(([radius]) => radius > THIN) ? 32 : 10;
  const rings = outline.map(([radius, height, out, up]) => range(facets + 1).map((step) => {
    const angle = (2 * Math.PI * step) / facets;
    const radial = add(scale(Math.cos(angle), u), scale(Math.sin(angle), v));
    const mix = (a, b) => add(scale(a, radial), scale(b, axis));
    return [...add(origin, mix(radius, height)), ...mix(out, up), ...rgb];
  }));
  return rings.slice(1).flatMap((ring, below) =>
    range(facets).flatMap((i) => quad(rings[below][i], rings[below][i + 1], ring[i + 1], ring[i])));
}

// WebGL's lines are one pixel wide, so a line is a ribbon of two triangles for each step. In place
// of a normal its vertices hold the direction of travel, with a sign for the side.
function ribbon(points, rgb) {
  return points.slice(1).flatMap((to, index) => {
    const from = points[index];
    const vertex = (point, side) => [...point, ...scale(side, unit(sub(to, from))), ...rgb];
    return quad(vertex(from, 1), vertex(from, -1), vertex(to, -1), vertex(to, 1));
  });
}

// The grid's lines are cut at each crossing, since a ribbon that passes behind the camera is twisted.
function floorGrid([low, high], spacing, rgb) {
  const ticks = (axis) => {
    const [first, last] = [Math.ceil(low[axis] / spacing), Math.floor(high[axis] / spacing)];
    return [low[axis], ...range(last - first + 1).map((i) => spacing * (first + i)), high[axis]];
  };
  const [xs, ys] = [ticks(0), ticks(1)];
  const lines = [...xs.map((x) => ys.map((y) => [x, y, 0])), ...ys.map((y) => xs.map((x) => [x, y, 0]))];
  return lines.flatMap((line) => ribbon(line, rgb));
}

function sceneMeshes(scene) {
  const rgbOf = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16) / 255);
  const [low, high] = scene.floor;
  const ground = box([...scale(0.5, sub(high, low)).slice(0, 2), 0], [...scale(0.5, add(low, high)).slice(0, 2), 0], [1, 1, 1]);
  return {
    ground,
    grid: floorGrid(scene.floor, scene.grid, [0.8, 0.83, 0.87]),
    bodies: scene.bodies.map((body) => body.solids.flatMap(solidMesh)),
    trails: scene.trails.map((trail) => ribbon(trail.points, rgbOf(trail.colour))),
  };
}
