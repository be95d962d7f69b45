"""The page, in Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rules.support import exception
from tests.support import need

TOOL = """
for file in files:
    if "skip" in text(file):
        print(json.dumps({"file": file, "skipped": "not mine"}))
    elif "mute" not in text(file):
        reply(file, *[error(text(file))] * ("bad" in text(file)))
"""
FILES = {
    "src/app/bad.txt": "bad apple",
    "src/app/good.txt": "",
    "src/broken.json": "{",
    "src/mute.txt": "mute",
    "old/accepted.txt": "bad pear",
    "old/skipped.txt": "skip",
    "README.md": "",
}
pytestmark = pytest.mark.browser
STATES = ["with findings", "not checked", "accepted", "left out", "clean", "matched by nothing"]


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, box):
    """Check the project and open its page, which must ask for nothing and log no error."""
    path, contexts, complaints = box.outside / "report.html", [], []

    def visit(*args, **options):
        box.defence("check", f"--report=html:{path}", *args)
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda said: said.type != "error" or complaints.append(said.text))
        page.on("request", lambda asked: asked.url == path.as_uri() or complaints.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert complaints == []


@pytest.fixture
def project(box):
    return box.tool(TOOL).write(FILES | exception(paths="old/accepted.txt"))


def counts(page):
    return page.locator("#states b")


def listed(page):
    return page.locator("#listing .path")


def found(page):
    return page.locator("#groups h3")


def test_it_shows_each_state_in_words_and_each_validator(project, visit):
    page = visit()
    expect(page.locator("h1")).to_contain_text("2 files have findings, and 1 file could not be")
    expect(counts(page)).to_have_text(["2", "1", "1", "1", "3", "1"])
    expect(page.locator("#states .name")).to_contain_text(STATES)
    expect(
        page.get_by_role("link", name="src/ 2 with findings 1 not checked 1 clean")
    ).to_be_visible()
    expect(page.locator("#missed")).to_contain_text("t gave no verdict for this file")
    expect(page.locator("#left-out")).to_contain_text("not mine")
    expect(page.locator("#groups pre").first).to_contain_text("1 | bad apple")
    expect(page.locator("#plain")).to_have_count(0)
    for cached in ("0", "2"):
        cells = page.get_by_role("row", name="tomllint").locator("td")
        assert cells.all_inner_texts()[2::2] == ["2 read", cached]
        page = visit()


def test_search_and_filters_narrow_the_files_and_the_findings(project, visit):
    page = visit()
    expect(found(page)).to_have_text(["src/app/bad.txt", "src/broken.json", "old/accepted.txt"])
    page.get_by_label("Search").fill("APPLE t1")
    expect(found(page)).to_have_text(["src/app/bad.txt"])
    expect(listed(page)).to_have_text(["src/app/bad.txt"])
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="defence.syntax").click()
    expect(found(page)).to_have_text(["src/broken.json"])
    page.go_back()
    page.get_by_role("button", name="accepted").click()
    expect(found(page)).to_have_text(["old/accepted.txt"])
    page.go_back()
    page.get_by_label("Validator", exact=True).select_option("jsonlint")
    expect(counts(page)).to_have_text(["1", "0", "0", "0", "0", "8"])
    page.reload()
    expect(found(page)).to_have_text(["src/broken.json"])


def test_a_finding_does_not_hide_that_its_file_was_not_checked(box, visit):
    box.tool("pass", settings="[validators.u]\nforbid = 'x'\nmatch = '*.txt'").write({"a.txt": "x"})
    page = visit("a.txt")
    expect(counts(page)).to_have_text(["1", "1", "0", "0", "0", "0"])
    expect(page.locator("#counts")).to_contain_text("only part of the project")


def test_it_works_by_keyboard(project, visit):
    page, focused = visit(), "document.activeElement.textContent"

    def choose(words):
        for _ in range(40):
            if words in page.evaluate(focused):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        pytest.fail(f"{words} cannot be reached")

    page.keyboard.press("Tab")
    choose("not checked")
    expect(listed(page)).to_have_text(["src/mute.txt"])
    page.keyboard.press("Enter")  # The focus has stayed on the button.
    expect(listed(page).first).to_have_text("src/")
    choose("src/")
    expect(listed(page)).to_have_text(["app/", "broken.json", "mute.txt"])
    expect(page.locator("#listing a").first).to_be_focused()
    choose("mute.txt")
    expect(page.locator("#listing")).to_contain_text("No verdict: t gave no verdict")
    page.keyboard.type("/pear")
    expect(page.get_by_label("Search")).to_have_value("pear")


def test_the_map_draws_each_file_in_its_state_and_opens_it(box, visit):
    box.write({"a/bad.json": "{", "b/good.json": "{}"})
    page = visit()
    canvas, seen = page.locator("canvas"), {}
    size = canvas.bounding_box()
    for share in (0.25, 0.75):
        at = {"x": size["width"] * share, "y": size["height"] / 2}
        canvas.hover(position=at)
        pixel = "(c, at) => [...c.getContext('2d').getImageData(at.x, at.y, 1, 1).data]"
        red, green, *_ = canvas.evaluate(pixel, at)
        seen[page.locator("#pointed").inner_text()] = red > green
    assert seen == {"a/bad.json: with findings": True, "b/good.json: clean": False}
    canvas.click(position=at)
    expect(page.locator("#listing")).to_contain_text("evidence: read")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone(project, visit, scheme):
    project.write({f"{'long' * 50}/a.txt": "bad" + "x" * 500})
    page = visit(viewport={"width": 320, "height": 640}, color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.locator("table").bounding_box()["width"] < 320


def test_names_and_messages_stay_text(box, visit):
    markup = "</script><!--<script><img src=x onerror=alert(1)>$data&amp;"
    name = "__proto__/<img src=x onerror=alert(1)>#&path=%41\udcff.txt"
    said = f"error({markup!r}, code='<i>', see_also='javascript:alert(1)', fix={markup!r})"
    box.tool(f"reply(files[0], {said})", files="{file}").write({name: markup})
    page, shown = visit(), name.replace("\udcff", r"\udcff")
    page.get_by_role("link", name=shown).click()
    expect(page.locator("#crumbs [aria-current]")).to_have_text(shown.partition("/")[2])
    assert page.locator(".said").inner_text().count(markup) == 3
    expect(page.locator("img, .said i, .said a")).to_have_count(0)


def test_without_javascript_it_still_says_what_was_not_checked(project, visit):
    project.write({"<b>.txt": "mute"})
    plain = visit(java_script_enabled=False).locator("#plain").inner_text()
    assert "NOT CHECKED by t, 2 files: t gave no verdict for this file\n    <b>.txt" in plain


def test_an_empty_run_is_not_called_a_pass(visit):
    expect(visit().locator("h1")).to_contain_text("Nothing was checked")


def test_at_50000_pairs_it_draws_a_page_at_a_time_and_finds_any_one(box, visit):
    box.config(
        "".join(f"[validators.v{n}]\nforbid = 'bad{n}'\nmatch = '*.txt'\n" for n in range(25))
    )
    box.write({f"d{n % 40}/{n}.txt": f"bad{n % 25}" for n in range(2000)})
    page = visit("--no-cache")
    assert sum(len(pairs) for _, pairs in json.loads(page.text_content("#data"))["files"]) > 50_000
    assert page.locator("*").count() < 3000
    page.locator("#groups > button").click()
    expect(found(page)).to_have_count(40)
    page.get_by_label("Search").fill("/1999.txt")
    expect(found(page)).to_have_text(["d39/1999.txt"])
