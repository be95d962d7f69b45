"""The page, in Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rules.support import ADOPT, HAZARD, SCOPE, exception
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
    page.locator("#groups > .more").get_by_role("button", name="20 more").click()
    expect(found(page)).to_have_count(40)
    page.get_by_label("Search").fill("/1999.txt")
    expect(found(page)).to_have_text(["d39/1999.txt"])


def test_every_finding_has_its_source_unless_the_file_holds_a_secret(box, visit):
    key = "-----BEGIN RSA PRIVATE" + " KEY-----\n" + "MIIEow" * 10 + "\n"
    lines = "".join(f"bad {number}\n" for number in range(1, 61))
    box.config("""
        validators.f = {forbid = 'bad', match = '*.txt'}
        validators.hygiene.checks = ['private-key']
    """)
    box.write({"a.txt": lines, "b.txt": key + lines})
    page = visit()
    page.get_by_role("link", name="a.txt", exact=True).click()
    expect(page.locator(".said pre")).to_have_count(60)
    expect(page.locator(".said pre").nth(50)).to_contain_text("51 | bad 51")
    page.goto(page.url.replace("a.txt", "b.txt"))
    expect(page.locator(".said")).to_have_count(61)
    expect(page.locator(".said pre")).to_have_count(0)


@pytest.mark.parametrize("view", ["code=T1", "q=apple", "state=finding", "code=T1&validator=t"])
def test_no_filter_hides_what_was_not_checked(project, visit, view):
    page = visit()
    page.goto(f"{page.url}#path=src/&{view}")
    expect(found(page).first).to_have_text("src/app/bad.txt")
    expect(page.locator("#missed")).to_be_visible()
    expect(page.locator("#missed summary")).to_contain_text("t, 1 file")


def test_a_link_to_what_the_report_lacks_says_so(project, visit):
    page = visit()
    address = page.url
    for view, subject in {
        "path=src/gone.txt": "src/gone.txt",
        "path=gone/": "gone/",
        "validator=mypy": "The validator mypy",
    }.items():
        page.goto(f"{address}#{view}")
        expect(page.locator("#absent p")).to_have_text(f"{subject} is not in this report.")
        expect(page.locator("#findings")).to_be_hidden()
    page.get_by_role("link", name="Show the whole report").click()
    expect(found(page)).to_have_count(3)
    page.goto(f"{address}#path=src/app")
    expect(listed(page)).to_have_text(["bad.txt", "good.txt"])
    expect(page.locator("#absent")).to_be_hidden()


def test_it_says_what_the_config_excludes(box, visit):
    box.tool(top="exclude = 'vendor/'\nprojects = 'api'", settings="exclude = 'old/'")
    box.write({"api/defence.toml": "exclude = 'gen/'", "vendor/a.txt": "bad", "a.txt": ""})
    page = visit()
    expect(page.locator("#excluded")).to_contain_text("excludes vendor/, gen/ (in api/)")
    expect(page.locator("tbody")).to_contain_text("It excludes old/.")
    assert "excludes vendor/" in visit(java_script_enabled=False).locator("#plain").inner_text()


@pytest.fixture
def crowded(box):
    """740 findings in 148 files, under 98 identifiers, and a file that is not checked."""
    box.tool("""
        for file in files:
            if text(file):
                reply(file, *[error(code=f"C{(int(text(file)) * 5 + n) % 98}") for n in range(5)])
    """)
    return box.write({"mute.txt": ""} | {f"d{n % 2}/{n}.txt": str(n) for n in range(148)})


def test_all_identifiers_and_findings_are_a_press_away(crowded, visit):
    page = visit()
    page.get_by_role("button", name="Show all 148").click()
    expect(page.locator(".said")).to_have_count(740)
    page.get_by_role("button", name="Show all 98").click()
    expect(page.locator("#codes button")).to_have_count(98)
    page.get_by_role("button", name="C97").click()
    expect(page.locator("#found")).to_have_text("7 findings")
    expect(page.get_by_role("button", name="C97", pressed=True)).to_be_focused()


@pytest.mark.parametrize("step", ["open", "search"])
def test_back_returns_to_the_same_place(crowded, visit, step):
    page = visit()
    page.locator("#missed summary").click()
    page.get_by_role("button", name="Show all 148").click()
    link = found(page).nth(100).get_by_role("link")
    link.scroll_into_view_if_needed()
    place = link.bounding_box()
    if step == "open":
        link.click()
    else:
        page.keyboard.type("/d0/12.txt")
    expect(found(page)).to_have_count(1)
    page.go_back()
    expect(found(page)).to_have_count(148)
    expect(page.locator("#missed li")).to_be_visible()
    assert link.bounding_box() == place
    if step == "open":
        expect(link).to_be_focused()


def test_under_a_filter_the_list_goes_by_directory(box, visit):
    bad = ["a/b/c/1.txt", "a/b/c/2.txt", "a/b/d/3.txt", "e/f/4.txt"]
    box.tool().write(dict.fromkeys(bad, "bad") | {"a/good.txt": "", "g/good.txt": ""})
    page = visit()
    page.get_by_role("button", name="T1").click()
    expect(listed(page)).to_have_text(["a/b/", "e/f/4.txt"])
    page.locator("#listing a").first.press("Enter")
    expect(listed(page)).to_have_text(["c/", "d/3.txt"])
    page.keyboard.press("Tab")  # The focus is on the way up.
    page.keyboard.press("Enter")
    expect(listed(page)).to_have_text(["1.txt", "2.txt"])


def test_a_right_to_left_path_keeps_its_order(box, visit):
    box.tool().write({"שלום/עולם/1.txt": "bad"})
    page = visit()
    found(page).get_by_role("link").click()
    for names in (found(page).locator("bdi"), page.locator("#crumbs a")):
        edges = [name.bounding_box()["x"] for name in names.all()]
        assert len(edges) >= 3
        assert edges == sorted(edges)


def test_a_very_long_path_leaves_room_for_the_page(box, visit):
    box.tool().write({"/".join(["directory" * 6] * 14) + "/last.txt": "bad"})
    page = visit()
    found(page).get_by_role("link").click()
    assert page.locator("#filters").bounding_box()["height"] < 100
    expect(page.locator("#crumbs [aria-current]")).to_be_in_viewport()
    page.locator("canvas").hover()
    caption = page.locator("#pointed")
    expect(caption).to_contain_text("last.txt: with findings")
    assert caption.evaluate("caption => caption.scrollWidth <= caption.clientWidth")


def test_one_name_for_two_tools_has_two_rows(box, visit):
    box.config("projects = ['a', 'b']").write({"a/1.json": "{", "b/1.ini": "", "b/2.ini": ""})
    for project, adapter in {"a": "jsonlint", "b": "inilint"}.items():
        box.write({f"{project}/defence.toml": f"validators.lint.adapter = '{adapter}'"})
    page = visit()
    rows = page.get_by_role("row").filter(has=page.get_by_role("link", name="lint", exact=True))
    expect(rows.locator("th")).to_contain_text(["in a/JSON files", "in b/INI files"])
    expect(rows.locator("td:nth-child(2)")).to_have_text(["1", "2"])
    expect(page.get_by_role("row", name="tomllint")).to_have_count(1)


def test_counts_are_true_beyond_the_findings_that_are_listed(box, visit):
    errors = "*[error(code='A')] * 900, *[error(code='B')] * 1300, *[error(code='C')] * 7"
    box.tool(f"reply(files[0], {errors})").write({"a.txt": "x"})
    page = visit()
    expect(page.locator("#found")).to_have_text("2,207 findings")
    expect(page.locator("#codes button")).to_have_text(["B 1,300", "A 900", "C 7"])
    page.get_by_role("button", name="B 1,300").click()
    expect(page.locator("#found")).to_have_text("1,300 findings")


def test_an_accepted_finding_shows_its_own_entry(box, visit):
    box.tool().write({"a.txt": "bad", "b.txt": "bad"})
    entry = exception(more="expires = 2999-01-01")["defence-record.toml"]
    box.write({"defence-record.toml": entry.replace(SCOPE, "Only <b>this</b> sample note.")})
    box.defence(*ADOPT)
    expect(visit().locator(".said dd")).to_have_text(
        [HAZARD, "Only <b>this</b> sample note.", "2999-01-01", HAZARD, SCOPE, "never"]
    )


def test_a_run_with_warnings_is_not_called_clean(box, visit):
    box.tool(settings="warn = true").write({"a.txt": "bad"})
    expect(visit().locator("h1")).to_contain_text("Passed: 1 warning to read")
