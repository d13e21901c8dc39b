// Plays each scene. It announces the time shown with a "shown" event, and obeys "seek" events.

const SLOWEST = 0.08; // of real time, at a mark
const SLOW_WINDOW = 0.45; // s either side of a mark

const dataOf = (element) => JSON.parse(element.querySelector("script").textContent);
const announce = (name, t) => document.dispatchEvent(new CustomEvent(name, { detail: t }));

function fractionalIndex(times, t) {
  const after = times.findIndex((time) => time > t);
  if (after <= 0) return after === 0 ? 0 : times.length - 1;
  return after - (times[after] - t) / (times[after] - times[after - 1]);
}

function createPlayer(element) {
  const scene = dataOf(element);
  const [play, slider, clock, speed] = [".play", "input", "output", "select"].map((s) => element.querySelector(s));
  const [first, last] = [scene.t[0], scene.t.at(-1)];
  const meshes = sceneMeshes(scene);
  const views = [...element.querySelectorAll("canvas")]
    .map((canvas, i) => createView(canvas, scene, meshes, scene.views[i], redraw));
  let t = scene.marks[0]?.[1] ?? first;
  let [playing, untouched, requested, lastFrame] = [false, true, false, 0];

  function rate() {
    if (speed.value !== "auto") return Number(speed.value);
    const away = Math.min(...scene.marks.map(([, mark]) => Math.abs(t - mark)));
    return Math.min(SLOWEST + (away / SLOW_WINDOW) ** 2, 1);
  }

  function frame(now) {
    requested = false;
    if (playing) t = Math.min(t + (rate() * Math.min(Math.max(now - lastFrame, 0), 100)) / 1000, last);
    [lastFrame, playing] = [now, playing && t < last];
    const index = fractionalIndex(scene.t, t);
    for (const draw of views) draw(index);
    slider.value = t;
    clock.value = `${t.toFixed(3)} s`;
    play.textContent = playing ? "Pause" : "Play";
    announce("shown", t);
    if (playing) redraw();
  }

  function redraw() {
    if (!requested) requestAnimationFrame(frame);
    requested = true;
  }

  function seek(time) {
    [t, playing, untouched] = [Math.min(Math.max(time, first), last), false, false];
    redraw();
  }

  play.onclick = () => {
    if (untouched || t >= last) t = Math.max(first, Math.min(0, last)); // it opens on its first mark
    [playing, untouched, lastFrame] = [!playing, false, performance.now()];
    redraw();
  };
  slider.oninput = () => seek(slider.valueAsNumber);
  for (const button of element.querySelectorAll(".mark")) button.onclick = () => seek(Number(button.value));
  document.addEventListener("seek", (event) => seek(event.detail));
  addEventListener("resize", redraw);
  frame(0);
}

document.querySelectorAll(".player").forEach(createPlayer);
