// One camera on the scene. Meshes are sent once and a frame only changes poses; Plotly's 3D traces
// have no poses, and would be rebuilt for every frame.

const HALF_ANGLE = 0.3; // rad; half the field of view across the canvas's shorter side
const [LIT, FLAT, SHADOW, RIBBON] = range(4);

const VERTEX_SHADER = `
  attribute vec3 point, normal, colour;
  uniform vec3 position, eye, lens; // lens: the zoom in x and y, and the nearest depth
  uniform vec4 orientation;
  uniform mat3 axes;
  uniform int style;
  uniform float halfWidth;
  varying vec3 shade;
  vec3 turn(vec3 v) {
    vec3 swing = 2.0 * cross(orientation.yzw, v);
    return v + orientation.x * swing + cross(orientation.yzw, swing);
  }
  void main() {
    vec3 p = position + turn(point), n = turn(normal);
    shade = colour;
    if (style == ${LIT}) {
      shade *= 0.66 + 0.3 * n.z + 0.1 * dot(n, axes[0]) + 0.32 * abs(dot(n, axes[2]));
    } else if (style == ${SHADOW}) {
      p.z = 0.0;
      shade = vec3(0.84, 0.86, 0.9);
    } else if (style == ${RIBBON}) {
      vec3 across = cross(n, eye - p);
      p += across / max(length(across), 1e-6) * halfWidth * distance(eye, p);
    }
    vec3 seen = (p - eye) * axes;
    gl_Position = vec4(seen.xy * lens.xy, -seen.z - 2.0 * lens.z, -seen.z);
  }`;
const FRAGMENT_SHADER = `
  varying mediump vec3 shade;
  void main() { gl_FragColor = vec4(shade, 1.0); }`;

// Interpolates a table that has a row for each time, or one for all.
function rowAt(rows, index) {
  const whole = Math.min(Math.floor(index), rows.length - 1);
  const [a, b] = [rows[whole], rows[whole + 1] ?? rows[whole]];
  const flipped = a.length === 4 && a.reduce((sum, x, i) => sum + x * b[i], 0) < 0; // q and -q are alike
  return add(a, scale(index % 1, sub(flipped ? scale(-1, b) : b, a)));
}

// Returns a function that draws the scene at a fractional index into its times.
function createView(canvas, scene, meshes, camera, redraw) {
  const gl = canvas.getContext("webgl");
  if (!gl) {
    canvas.nextElementSibling.textContent = "The 3D view needs WebGL; turn it on in the browser.";
    return () => {};
  }
  const program = linkProgram(gl);
  const uniform = Object.fromEntries(["position", "orientation", "eye", "lens", "axes", "style", "halfWidth"]
    .map((name) => [name, gl.getUniformLocation(program, name)]));
  const upload = (vertices) => {
    const buffer = gl.createBuffer();
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(vertices), gl.STATIC_DRAW);
    return { buffer, count: vertices.length / VERTEX_SIZE };
  };
  const [ground, grid] = [upload(meshes.ground), upload(meshes.grid)];
  const [bodies, trails] = [meshes.bodies.map(upload), meshes.trails.map(upload)];
  steer(canvas, camera, redraw);

  function paint({ buffer, count }, style, position = [0, 0, 0], orientation = [1, 0, 0, 0]) {
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    for (const slot of range(3)) gl.vertexAttribPointer(slot, 3, gl.FLOAT, false, 4 * VERTEX_SIZE, 12 * slot);
    gl.uniform1i(uniform.style, style);
    gl.uniform3fv(uniform.position, position);
    gl.uniform4fv(uniform.orientation, orientation);
    gl.drawArrays(gl.TRIANGLES, 0, count);
  }

  function aim(index) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const { bearing, elevation } = camera;
    const right = [-Math.sin(bearing), Math.cos(bearing), 0];
    const back = [Math.cos(elevation) * right[1], -Math.cos(elevation) * right[0], Math.sin(elevation)];
    const distance = camera.radius / Math.sin(HALF_ANGLE);
    const zoom = Math.min(width, height) / Math.tan(HALF_ANGLE);
    gl.viewport(0, 0, width, height);
    gl.uniformMatrix3fv(uniform.axes, false, [...right, ...cross(back, right), ...back]);
    gl.uniform3fv(uniform.eye, add(rowAt(camera.target, index), scale(distance, back)));
    gl.uniform3f(uniform.lens, zoom / width, zoom / height, distance / 10);
    gl.uniform1f(uniform.halfWidth, (1.8 * devicePixelRatio) / zoom);
  }

  return (index) => {
    const poses = scene.bodies.map((body) => [rowAt(body.position, index), unit(rowAt(body.orientation, index))]);
    aim(index);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.disable(gl.DEPTH_TEST); // what lies in the floor is painted in order
    paint(ground, FLAT);
    bodies.forEach((mesh, i) => paint(mesh, SHADOW, ...poses[i]));
    paint(grid, RIBBON);
    gl.enable(gl.DEPTH_TEST);
    bodies.forEach((mesh, i) => paint(mesh, LIT, ...poses[i]));
    gl.depthMask(false); // where trails coincide, the later one shows
    trails.forEach((mesh, i) => paint(scene.trails[i].grows ? { ...mesh, count: 6 * Math.floor(index) } : mesh, RIBBON));
    gl.depthMask(true);
  };
}

function linkProgram(gl) {
  const program = gl.createProgram();
  for (const [type, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  ["point", "normal", "colour"].forEach((name, slot) => {
    gl.bindAttribLocation(program, slot, name);
    gl.enableVertexAttribArray(slot);
  });
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
  gl.useProgram(program);
  return program;
}

function steer(canvas, camera, redraw) {
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    camera.bearing -= 0.008 * event.movementX;
    camera.elevation = clamp(camera.elevation + 0.008 * event.movementY, -0.3, Math.PI / 2);
    redraw();
  };
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls the page
    event.preventDefault();
    camera.radius = clamp(camera.radius * Math.exp(0.01 * clamp(event.deltaY, -20, 20)), 0.03, 300);
    redraw();
  }, { passive: false });
}
