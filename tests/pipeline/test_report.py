import base64
import os
import re
import shutil
from xml.etree import ElementTree

import pytest

import isn_dask as isn

SCRIPT = "<script>document.title='run'</script>"
IMAGE = '"><img src="http://127.0.0.1:9/x.png">'
QUIET_BROWSER = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="module")
def hostile(cohort):
    """A result whose view, genes and extreme patient are named in HTML and TeX."""
    genes = {gene: f"<b>${gene}\\frac$" for gene in cohort.tables["rna"]}
    table = cohort.tables["rna"].rename(index={"P09": SCRIPT}, columns=genes)
    table.loc[SCRIPT] = table.mean() + 4 * (table.loc[SCRIPT] - table.mean())
    nets = isn.networks(table, cohort.scaffold.map(genes.get))
    return isn.subtype({IMAGE: nets}, n_clusters=3, survival=cohort.survival)


@pytest.fixture(scope="module")
def browser():
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    if not (chromium := shutil.which("chromium")):
        stop("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)
        yield browser
        browser.close()


@pytest.mark.parametrize("width", [1200, 360])
def test_a_browser_fetches_nothing_and_shows_ids_as_text(browser, hostile, tmp_path, width):
    hostile.save(tmp_path)
    address, requests, complaints = (tmp_path / "report.html").as_uri(), [], []
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))  # blocked requests too
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert not complaints
    text = page.inner_text("body")
    assert all(name in text for name in (SCRIPT, IMAGE, "<b>$G"))
    assert page.title() == "3 subtypes among 60 patients"
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 6
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_equal_results_give_equal_pages_with_valid_figures(hostile):
    page = hostile.report()
    assert page == hostile.report()
    assert "<script" not in page
    pictures = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    roots = [ElementTree.fromstring(base64.b64decode(picture)) for picture in pictures]
    assert len(roots) == 6
    size = hostile.sizes[2]
    assert any(f"2 (n = {size})" in "".join(root.itertext()) for root in roots)


def test_hundreds_of_subtypes_do_not_swell_the_page():
    many = isn.simulate.cohort(300, 20)
    options = {"clustering": "mcl", "neighbors": 3, "clustering_options": {"inflation": 8}}
    result = isn.subtype(many.tables, survival=many.survival, permutations=0, **options)
    page = result.report()
    assert len(result.sizes) > 50
    assert f"summary.json has all {len(result.sizes)}" in page
    assert len(page) < 1e6
