import shutil

import pytest


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML with the network off. A console message, a dialog or a request fails the test."""
    trouble, contexts = [], []

    def open_page(text, **options):
        path = tmp_path / f"fault{len(contexts)}.html"
        path.write_text(text, encoding="utf-8")
        contexts.append(browser.new_context(offline=True, viewport={"width": 1366, "height": 768}, **options))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []
