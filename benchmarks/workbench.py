"""How long the workbench's user waits, in Chromium. It needs the extra `app`, and Playwright.

python -m benchmarks.workbench
"""

import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

COMMAND = Path(sys.executable).with_name("paratope")


def seconds_until(page: Page, text: str, started: float) -> float:
    script = "text => document.body.innerText.includes(text)"
    page.wait_for_function(script, arg=text, polling=10, timeout=120_000)
    return time.monotonic() - started


def waits(browser: Browser, table: Path) -> dict[str, float]:
    page, started, found = browser.new_page(), time.monotonic(), {}
    command = [COMMAND, "app", table, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        page.goto(server.stdout.readline().decode())
        page.wait_for_function("window.did_handshake", polling=10)
        found["the page"] = seconds_until(page, "Drag to zoom", started)
        fits = {"a first typed fit": ("a*x/(b + x)", "standard error")}
        fits["a law by name"] = "hill(x)", "Law: hill"
        for name, (formula, sign) in fits.items():
            page.get_by_label("Your formula").fill(formula)
            page.wait_for_timeout(1000)
            started = time.monotonic()
            page.keyboard.press("Enter")
            found[name] = seconds_until(page, sign, started)
        started = time.monotonic()
        page.get_by_role("button", name="Find a law").click()
        found["a search's first formula"] = seconds_until(page, "The best so far", started)
        started = time.monotonic()
        page.get_by_role("tab", name="Data").click()
        found["a click while it searches"] = seconds_until(page, "Lines to leave out", started)
        server.send_signal(signal.SIGINT)
    page.close()
    return found


def main() -> None:
    random = np.random.default_rng(0)
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as folder:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for rows in (30, 100_000):
            x, table = random.uniform(0.1, 20, rows), Path(folder, "table.csv")
            cells = np.column_stack([x, 9 * x / (2 + x) + random.normal(0, 0.2, rows)])
            np.savetxt(table, cells, "%.6g", ",", header="x,y", comments="")
            runs = [waits(browser, table) for _ in range(3)]
            medians = (f"{name} {median(run[name] for run in runs):.2f} s" for name in runs[0])
            print(f"{rows:,} rows: {'; '.join(medians)}", flush=True)


if __name__ == "__main__":
    main()
