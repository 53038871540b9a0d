import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from entropy import AgentRun, Results, ToolCall, Trial
from entropy_report import to_html
from report_runs import HOSTILE, run, saying

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Open a page from a file. It may raise no error, break no rule of its policy, and ask for nothing else."""
    page, path, problems = browser.new_page(), tmp_path / "report.html", []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def show(text):
        path.write_text(text, "utf-8")
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert problems == []


def test_clicks_lead_from_a_flaky_case_to_a_failing_trace(show):
    page = show(to_html(run()))
    page.locator(".row", has_text="flaky").get_by_role("button", name="late").click()
    card = page.locator(".case", has=page.locator("summary:focus"))
    expect(card.locator(".finding")).to_contain_text("issue_refund passes 10/10 and search_faq 0/10")
    expect(card.locator(".tree path")).to_have_count(2)
    card.locator(".node.marked", has_text="search_faq").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Case late, trial 1")
    expect(dialog.locator(".reason")).to_contain_text("expected 'refunded', got 'wait'")
    expect(dialog.locator(".event.tool b")).to_have_text(["lookup_order", "search_faq"])


def test_markup_in_outputs_tool_names_and_case_ids_stays_text(show):
    results = saying(HOSTILE)
    page = show(to_html(results, baseline=results))
    expect(page.locator(".row .name")).to_have_text(HOSTILE)
    expect(page.locator(".node .name").first).to_contain_text("</script><script>")
    page.locator("button.cell.f").first.click()
    expect(page.locator(".event.tool b")).to_have_text(HOSTILE + "b")
    expect(page.locator(".event.answer pre")).to_have_text(HOSTILE)
    assert page.evaluate("[window.pwned, document.scripts.length, document.images.length]") == [None, 2, 0]


def test_keyboard_alone_reaches_a_trial_and_comes_back(show):
    page = show(to_html(run()))
    for key in ("Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#trial-title")).to_have_text("Case late, trial 1")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".reason")).to_have_text("✓ passed")
    page.keyboard.press("Escape")
    expect(page.locator(":focus")).to_have_attribute("aria-label", "Trial 1: failed")


def test_every_case_can_be_found_and_a_narrow_page_does_not_scroll_sideways(show):
    records = ({"case_id": f"{'long' * 20}-{n}", "passed": n > 3, "tools": ["t" * 50]} for n in range(300))
    page = show(to_html(Results.from_records(records)))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#more-rows").click()
    expect(page.locator(".row")).to_have_count(250)
    page.get_by_role("searchbox").fill("-299")
    expect(page.locator(".row")).to_have_count(1)
    page.get_by_role("searchbox").fill("")
    page.get_by_role("combobox").select_option("always failing")
    expect(page.locator(".row")).to_have_count(4)


def test_trace_that_was_left_out_is_not_passed_off_as_another(show):
    def trial(index):
        events = tuple(ToolCall("read", {}, f"{index} {step} " + "x" * 9000) for step in range(10))
        return Trial("a", index * 2, "passed", "", AgentRun(output="same", events=events))

    frame = show(Results(map(trial, range(30)))._repr_html_()).frame_locator("iframe")
    frame.locator("button.cell").last.click()
    expect(frame.locator("#timeline")).to_contain_text("entropy show LOG CASE --trial 58")
    expect(frame.locator(".event")).to_have_count(0)
    frame.get_by_role("button", name="behaved alike").click()
    expect(frame.locator("#trial-title")).to_have_text("Case a, trial 0")


def test_notebook_reports_share_nothing_with_the_notebook_or_each_other(show):
    notebook = "<meta charset=utf-8><style>.row, h1 { display: none }</style><p class=card id=own>Notes</p>"
    page = show(notebook + run()._repr_html_() + saying(HOSTILE)._repr_html_())
    first, second = (page.locator("iframe").nth(n).content_frame for n in (0, 1))
    first.locator("button.cell.f").first.click()
    expect(first.get_by_role("dialog")).to_contain_text("Case gift")
    expect(second.locator(".row .name")).to_be_visible()
    expect(second.get_by_role("dialog")).to_be_hidden()
    expect(page.locator("#own")).to_have_css("border-top-width", "0px")
    assert page.evaluate("[window.pwned, document.querySelector('iframe').contentDocument]") == [None, None]
