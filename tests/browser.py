"""Opens a report in headless Chromium and asks it questions."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")

_FLAGS = """--headless --disable-gpu --enable-unsafe-swiftshader --disable-quic --no-first-run
--disable-background-networking --disable-component-update --disable-sync --window-size=1300,900
--virtual-time-budget=60000 --dump-dom""".split()  # noqa: SIM905

# Animation frames come only from `step`, so that nothing depends on the machine's speed.
_PROBE = """<script>
const errors = [], all = (selector) => [...document.querySelectorAll(selector)];
let waiting = [], now = 0;
const settle = () => new Promise((resolve) => setTimeout(resolve, 500));
function step(ms = 0) {
  now += ms;
  waiting.splice(0).forEach((callback) => callback(now));
}
window.requestAnimationFrame = (callback) => waiting.push(callback);
performance.now = () => now;
console.error = (...parts) => errors.push(parts.join(" "));
addEventListener("error", (event) => errors.push(event.message));
addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => errors.push(`fetched ${event.blockedURI}`));
addEventListener("load", async () => {
  await settle();
  const answer = await (async () => { QUESTION })().catch((error) => errors.push(error.stack));
  document.documentElement.innerHTML = "<pre></pre>";
  all("pre")[0].textContent = JSON.stringify({ errors, answer });
});
</script>"""


def ask(page, question):
    """Return what the body of a JavaScript function returns, once the page has drawn itself.

    Fails if the page raises an error or tries to fetch anything.
    """
    probed, probe = page.with_name("probed.html"), _PROBE.replace("QUESTION", question)
    text = page.read_text(encoding="utf-8").replace("</head>", f"{probe}</head>", 1)
    probed.write_text(text, encoding="utf-8")
    command = [CHROMIUM, *_FLAGS, f"--user-data-dir={page.with_name('profile')}", probed.as_uri()]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True)
    result = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom.stdout, re.DOTALL)[1]))
    assert result["errors"] == []
    return result["answer"]
