"""The workbench as its user meets it: `paratope app`, in real Chromium."""

import contextlib
import http.client
import json
import re
import signal
import subprocess
from urllib.parse import urlsplit

import numpy as np
import pytest
from browser import chromium
from commands import PROGRAM, hear_ctrl_c, paratope

pytest.importorskip("nicegui")
expect = pytest.importorskip("playwright.sync_api").expect
PATIENCE = 90_000  # milliseconds
expect.set_options(timeout=PATIENCE)

LINE = "x\ty\n" + "".join(f"{x}\t{2 * x + 1 + 0.01 * (-1) ** x + 9 * (x == 4)}\n" for x in range(9))
HOSTILE = "<img src=x onerror=alert(1)>${alert(2)}{{7*7}}`</script>"


@contextlib.contextmanager
def serving(*arguments):
    command = [PROGRAM, "app", "--no-browser", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, preexec_fn=hear_ctrl_c, **pipes) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)
            said = server.communicate(timeout=60)[1]
    assert server.returncode == 0 and "Traceback" not in said, said


@pytest.fixture(scope="module")
def address():
    with serving() as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, address):
    """Whatever a test does, the page has no error, opens no alert, and asks no other host."""
    page, troubles = browser.new_page(viewport={"width": 1024, "height": 768}), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", troubles.append)
    page.on("dialog", troubles.append)
    here = urlsplit(address).netloc
    page.on("request", lambda r: here in r.url or r.url[:5] == "data:" or troubles.append(r))
    page.goto(address)
    page.wait_for_function("window.did_handshake")
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 1024
    page.close()
    assert not troubles


def press(page, name):
    page.get_by_role("button", name=name, exact=True).filter(visible=True).click()


def shown(page, text):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


def pick(page, label, option):
    page.get_by_label(label, exact=True).filter(visible=True).first.click()
    page.get_by_role("option", name=option).click()


def bring(page, text, name="table.csv"):
    with page.expect_response(re.compile("/open")), page.expect_file_chooser() as chooser:
        press(page, "Open a file")
        chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def example(page, title):
    if page.get_by_role("button", name="Examples").count():
        press(page, "Examples")
    page.get_by_text(title).filter(visible=True).last.click()


def fit(page, formula):
    page.get_by_label(re.compile("Your (formula|equations)")).fill(formula)
    page.keyboard.press("Enter")


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path()


def click_dot(page, at):
    """In the first plot on show."""
    dots = page.locator(".plot").filter(visible=True).first.locator(".dots").first
    dots.scroll_into_view_if_needed()
    x, y = re.findall(r"M(-?\d+) (-?\d+)h0", dots.get_attribute("d"))[at]
    script = "(e, p) => new DOMPoint(...p).matrixTransform(e.getScreenCTM()).toJSON()"
    point = dots.evaluate(script, [int(x), int(y)])
    page.mouse.click(point["x"], point["y"])


def test_a_newcomer_finds_a_law_and_picks_another(page):
    shown(page, "Drop a table here")
    example(page, "An enzyme")
    shown(page, "Read 20 rows")
    press(page, "Find a law")
    shown(page, "Formulas found")
    shown(page, "Law: michaelis_menten")
    shown(page, "the rate at saturation")
    page.get_by_role("radio", checked=True).focus()
    page.keyboard.press("ArrowDown")
    shown(page, "Law: hill")
    page.reload()
    shown(page, "Law: hill")
    page.get_by_role("tab", name="Take away").click()
    shown(page, "--select hill")


def test_stop_keeps_the_best_so_far(page):
    example(page, "Plucked wires")
    shown(page, "Read 60 rows")
    page.get_by_text("Noise and effort").click()
    pick(page, "Effort of a search", "Ten minutes")
    press(page, "Find a law")
    shown(page, "The best so far")
    press(page, "Stop, and keep the best")
    shown(page, "The search was stopped early")
    shown(page, "The formula against each input")


def test_pasted_cells_are_fitted_without_a_clicked_point(page):
    script = """text => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", text);
        document.body.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
    }"""
    page.evaluate(script, LINE)
    shown(page, "Read 9 rows")
    fit(page, "a*x + b")
    shown(page, "Line 6 lies too far from the formula")
    click_dot(page, 4)
    shown(page, "Fitted without line 6")
    shown(page, re.compile(r"2\.0000 ± 0\.001"))

    page.get_by_role("tab", name="Ask").click()
    page.get_by_label("x", exact=True).fill("10")
    page.keyboard.press("Enter")
    shown(page, "outside the fitted range")
    page.get_by_label("Readings").fill("9")
    press(page, "Read back")
    shown(page, re.compile(r"^4\.000$"))
    page.get_by_label("Quantities").fill("b/a\nnonsense(")
    press(page, "Work out")
    shown(page, "Cannot read")

    page.get_by_role("tab", name="Take away").click()
    for name in ("Report", "Figure as SVG"):
        assert "Fitted without line 6" in downloaded(page, name).read_text()
    assert downloaded(page, "Figure as PNG").read_bytes().startswith(b"\x89PNG")
    assert paratope("show", downloaded(page, "The model’s file"), "--json").json[
        "excluded_lines"
    ] == [6]
    pick(page, "Program", "NumPy")
    shown(page, "# Fitted without line 6")

    work = downloaded(page, "Save work").read_text()
    example(page, "A spectrum")
    shown(page, "Read 301 rows")
    bring(page, work, "work.json")
    shown(page, "Fitted without line 6")
    page.get_by_role("tab", name="Ask").click()
    shown(page, "outside the fitted range")


def test_a_law_is_picked_by_its_picture_and_its_constants_are_set(page):
    example(page, "Two drugs")
    shown(page, "'drug' has 2 levels")
    press(page, "Pick a law by its picture")
    page.get_by_label("Look for").fill("hill")
    page.locator("button[value=hill]").click()
    shown(page, "Constants that differ by level")
    page.get_by_label("Share slope between the groups").click()
    page.get_by_label("bottom: fix at").fill("12")
    page.get_by_label("top: most").fill("90")
    page.keyboard.press("Enter")
    shown(page, "2. hill(dose, bottom=12, top=top[drug], ec50=ec50[drug])")
    shown(page, "has reached its bound, 90")
    page.get_by_role("tab", name="Ask").click()
    press(page, "Compare")
    shown(page, "The score clearly favours model 1")
    press(page, "Halfway point")
    shown(page, "95% interval")


def test_a_formula_is_typeset_or_its_fault_is_marked(page):
    bring(page, LINE)
    page.get_by_label("Your formula").fill("a*x/(b + x)")
    expect(page.locator(".preview mfrac")).to_be_visible()
    page.get_by_label("Your formula").fill("a*x + frob(x) + b")
    expect(page.locator("mark")).to_have_text("frob")
    expect(page.get_by_role("button", name="Fit", exact=True)).to_be_disabled()


def test_a_plot_zooms_and_switches_to_a_logarithmic_axis(page):
    bring(page, "x,y\n" + "".join(f"{x},{2**x}\n" for x in range(1, 21)))
    shown(page, "Read 20 rows")
    plot = page.locator(".plot").filter(visible=True).first
    ticks, whole = plot.locator("text"), plot.locator("text").all_text_contents()
    area = plot.locator(".chart").bounding_box()
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + 50)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] * 0.7, area["y"] + 50)
    page.mouse.up()
    expect(ticks.filter(has_text=re.compile("^11$"))).to_have_count(1)
    plot.get_by_role("button", name="Show all").press("Enter")
    expect(ticks).to_have_text(whole)
    plot.get_by_role("button", name="log y").click()
    expect(ticks.filter(has_text=re.compile("^100$"))).to_have_count(1)


def test_an_ambiguous_file_is_settled_with_a_control(page):
    bring(page, "x\ty\n1\t1,234\n2\t2,468\n3\t3,702\n")
    shown(page, "Say which with “Decimal mark”")
    pick(page, "Decimal mark", "Comma")
    shown(page, "Read 3 rows")
    expect(page.get_by_role("cell", name="2.468")).to_be_visible()


def test_a_bad_file_and_a_failed_fit_lose_nothing(page):
    bring(page, LINE, "good.csv")
    fit(page, "a*x + b")
    shown(page, "The formula against the data")
    page.get_by_label("a: fix at").fill("two")
    page.keyboard.press("Enter")
    shown(page, "The value of 'a' must be a number")
    shown(page, "The formula against the data")
    bring(page, '{"paratope": "workbench", "version": 1, "content": {}}', "work.json")
    shown(page, "work.json is damaged")
    bring(page, " ", "empty.csv")
    shown(page, "empty.csv: It is empty")
    pick(page, "The file on show", "good.csv")
    shown(page, "The formula against the data")


def test_names_and_cells_stay_text(page):
    rows = "".join(f'"{HOSTILE}{x % 2}",{x},{3 * x + x % 2 + x % 3 / 9}\n' for x in range(12))
    bring(page, f'"g{HOSTILE}","x{HOSTILE}","y{HOSTILE}"\n{rows}', "<b onclick=alert(3)>.csv")
    shown(page, "Read 12 rows")
    press(page, "Pick a law by its picture")
    page.locator("button[value=line]").click()
    shown(page, "Constants that differ by level")
    page.reload()
    for tab in ("Data", "Result", "Ask", "Take away"):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel", name=tab)).to_contain_text("{{7*7}}")
    assert not page.locator("img, [onclick]").count()


def test_a_time_series_gets_equations_and_a_simulation(page):
    times = np.linspace(0, 4, 25)
    bring(page, "t,x\n" + "".join(f"{t:.4f},{8 * np.exp(-t / 2):.3f}\n" for t in times))
    pick(page, "Role of t", "time")
    expect(page.get_by_role("button", name="Find equations")).to_be_enabled()
    fit(page, "x' = -k*x")
    shown(page, "Trajectories")
    page.get_by_role("tab", name="Ask").click()
    page.get_by_label("x at the start").fill("100")
    page.get_by_label("Until t").fill("2")
    press(page, "Simulate")
    expect(page.get_by_role("cell", name="36.79")).to_be_visible()  # 100/e


def status(address, path=None, method="GET", **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    with contextlib.closing(connection):
        names = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path or f"/?{parts.query}", headers=names)
        return connection.getresponse().status


def test_only_its_own_page_with_the_token_is_served(address):
    parts = urlsplit(address)
    assert parts.hostname == "127.0.0.1" and status(address) == 200
    for path in ("/", "/?token=", "/?token=%C3%A9", "/favicon.ico", "/_nicegui_ws/socket.io/"):
        assert status(address, path) == 403
    assert status(address, "/open?name=a.csv", "POST") == 403
    assert status(address, Host=f"example.test:{parts.port}") == 403
    assert status(address, Origin="http://example.test") == 403
    assert status(address, Origin=f"http://127.0.0.1:{parts.port + 1}") == 403
    assert status(address, Sec_Fetch_Site="same-site") == 403
    assert status(address, f"/open?name=a&{parts.query}", "POST", Content_Length=2**40) == 413

    socket = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec_WebSocket_Version": "13"}
    upgrade["Sec_WebSocket_Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
    assert status(address, f"{socket}&{parts.query}", **upgrade) == 101
    assert status(address, socket, **upgrade) == 403
    assert (
        status(address, f"{socket}&{parts.query}", Origin="http://example.test", **upgrade) == 403
    )


def test_the_command_opens_a_file_and_refuses_what_it_cannot_do(browser, address, tmp_path):
    (table := tmp_path / "line.tsv").write_text(LINE)
    with serving(table) as own:
        page = browser.new_page()
        page.goto(own)
        shown(page, "Read 9 rows")
        assert json.loads(downloaded(page, "Save work").read_text())["paratope"] == "workbench"
        page.close()
    for arguments, cause in [
        ([tmp_path / "none"], "Cannot read"),
        (["--port", urlsplit(address).port], "Cannot listen"),
    ]:
        done = paratope("app", "--no-browser", *arguments)
        assert done.status == 2 and cause in done.err
