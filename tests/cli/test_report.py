import os
import re
import shutil
import subprocess
from html import unescape

import pytest

from cuebook.actors import Module, Retry, Sensitive
from tests.cli.command import HOSTILE, is_inert
from tests.cli.samples import FAN_OUT

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

# A page beside the report, since the report itself allows no script.
MEASURE = """
<iframe src="report.html" width="1200" height="800"></iframe><pre></pre>
<script>
onload = () => {
  const page = frames[0].document;
  const rows = () => [...page.querySelectorAll("summary")].filter(row => row.offsetHeight);
  const all = rows(), tallest = Math.max(...all.map(row => row.offsetHeight));
  const overflows = page.documentElement.scrollWidth > 1200;
  page.querySelector("input").click();
  document.querySelector("pre").textContent =
    [all.length, tallest, overflows, rows().length, page.scripts.length].join(" ");
};
</script>
"""


def test_the_timeline_has_attempts_waits_and_cancellation_as_text(cuebook, open_harness):
    flaky = Module("flaky")

    @flaky.action(retry=Retry(attempts=5, delay=10))
    def fetch(text, secret):
        raise OSError(text + secret.reveal())

    script = """
load("module:flaky", "fetch")

def main(w, text, secret):
    print(text)
    sleep(5 * time.second)
    gather(fetch(text, secret))
"""
    harness = open_harness(modules=[flaky])
    key = f"../{HOSTILE}"
    run = harness.system.start_workflow(script, [HOSTILE, Sensitive("hunter2")], key=key)
    harness.clock.advance(22)
    run.cancel(HOSTILE)
    harness.settle()

    written = cuebook.folder / cuebook("report", key).stdout.strip()

    page = written.read_text()
    assert written.parent == cuebook.folder
    assert re.findall(r'<i class="([\w ]+?) ?" style="[^"]*" title="([^"]*)"', page) == [
        ("print", "print, 0ms"),
        ("wait", "timer at line 6, 5s"),
        ("action failed", "flaky.fetch, 0ms"),
        ("retry", "flaky.fetch, backing off, 10s"),
        ("action failed", "flaky.fetch, attempt 2, 0ms"),
        ("retry cancelled", "flaky.fetch, backing off, 7s"),
        ("abort", "aborting: CANCELLED, 0ms"),
    ]
    assert "<script" not in page
    assert "<script>alert(1)</script>" in unescape(page)
    assert is_inert(unescape(page))
    assert "hunter2" not in page
    assert not re.search(r"src=|url\(|href=\"[^#]", page)


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_a_thousand_children_are_compact_rows_that_filter_in_a_browser(cuebook, open_harness):
    open_harness().system.start_workflow(FAN_OUT, [1000, 617], key="wide").result()
    assert cuebook.json("report", "wide", "-o", "report.html")["actors"] == 1001
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--allow-file-access-from-files", f"--user-data-dir={cuebook.folder / 'profile'}"),
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    address = cuebook.write("measure.html", MEASURE).as_uri()

    page = subprocess.run([CHROMIUM, *flags, "--dump-dom", address], capture_output=True, text=True)

    rows, tallest, overflows, filtered, scripts = re.findall("<pre>(.*)</pre>", page.stdout)[
        0
    ].split()
    assert (rows, overflows, filtered, scripts) == ("1001", "false", "2", "0")
    assert int(tallest) < 30
