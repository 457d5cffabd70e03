"""Every page in real browsers: offline, on a phone, by keyboard and in the dark.

Each skips where its browser is absent. Playwright drives Chromium and, in version 1.64, Firefox ESR
over WebDriver BiDi. Selenium drives WebKitGTK, which needs `webkit2gtk-driver` and `xvfb`.
"""

import os
import subprocess
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

from tests.browser.conftest import _explain, require

PHONE = {"width": 360, "height": 740}
PATIENCE = 120  # seconds; only a failure waits that long

UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"
SIDEWAYS = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
ON_A_WIDE_TABLE = """(box => box.matches('.scroll') && !!box.querySelector('table')
    && box.scrollWidth > box.clientWidth)(document.activeElement)"""
SCROLLED = "document.activeElement.scrollLeft > 0"
# What scrolls must take the focus and have a name, and what is cut off must scroll.
OUT_OF_REACH = """[...document.body.querySelectorAll('*')].filter(each => {
    const overflow = getComputedStyle(each).overflowX;
    return each.scrollWidth > each.clientWidth && overflow != 'visible'
        && !(overflow == 'auto' && each.tabIndex == 0 && each.ariaLabel);
}).map(each => each.outerHTML.slice(0, 80))"""
CROPPED = """[...document.images].filter(image => {
    const own = image.getBoundingClientRect(), box = image.parentElement.getBoundingClientRect();
    return own.width == 0 || own.right > Math.min(box.right, innerWidth) + 1;
}).map(image => image.alt)"""
# With each table scrolled to its end: the names of rows, and last cells, that cannot be seen whole.
HIDDEN = """[...document.querySelectorAll('.scroll:has(table)')].flatMap(box => {
    box.scrollLeft = box.scrollWidth;
    return [...box.querySelectorAll('tbody th .name, td:last-child')].filter(cell => {
        cell.closest('tr').scrollIntoView({block: 'center'});
        box.scrollLeft = box.scrollWidth;
        const {left, right, top, bottom} = cell.getBoundingClientRect();
        const seen = x => cell.contains(document.elementFromPoint(x, (top + bottom) / 2));
        return cell.innerText && !(seen(left + 2) && seen(right - 2));
    }).map(cell => `${box.ariaLabel}: ${cell.innerText}`);
})"""
# WCAG 2's contrast ratio of each piece of text with the nearest ground behind it.
CONTRASTS = """() => {
    const channels = colour => colour.match(/[\\d.]+/g).map(Number);
    const luminance = colour => channels(colour).slice(0, 3).map(c => c / 255)
        .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
        .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
    const ground = each => {
        const colour = getComputedStyle(each).backgroundColor;
        return channels(colour)[3] === 0 ? ground(each.parentElement) : colour;
    };
    const written = each => [...each.childNodes].some(n => n.nodeType == 3 && n.data.trim());
    return [...document.body.querySelectorAll('*')].filter(written).map(each => {
        const [ink, paper] = [getComputedStyle(each).color, ground(each)].map(luminance);
        return [Math.max(ink / paper, paper / ink), each.outerHTML.slice(0, 80)];
    });
}"""


def opened(browser, address, **options):
    page = browser.new_page(viewport=PHONE, **options)
    page.set_default_timeout(1000 * PATIENCE)
    page.goto(address)
    page.evaluate(UNFOLD)
    return page


def tab_to_a_wide_table(press_tab, evaluate):
    for _ in range(evaluate("document.querySelectorAll('a, summary, input, [tabindex]').length")):
        press_tab()
        if evaluate(ON_A_WIDE_TABLE):
            return
    pytest.fail("The Tab key reaches no table that is wider than a phone.")


def scroll_by_keyboard(page):
    assert page.evaluate(SIDEWAYS) == 0
    tab_to_a_wide_table(lambda: page.keyboard.press("Tab"), page.evaluate)
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    assert not page.evaluate(SCROLLED)
    page.keyboard.press("ArrowRight")
    page.wait_for_function(SCROLLED)


def test_a_page_asks_for_nothing_else_and_its_links_lead_somewhere(chromium, address):
    asked = []
    with chromium.new_page(offline=True) as page:
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        assert [url for url in asked if not url.startswith("data:")] == [address]
        assert page.evaluate("[...document.images].every(each => each.naturalWidth && each.alt)")
        links = list(map(urlparse, page.evaluate("[...document.links].map(link => link.href)")))
        ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
    assert {link.scheme for link in links} == {"file"}
    assert {link.fragment for link in links} <= {"", *ids}
    linked = {Path(url2pathname(link.path)) for link in links}
    assert all(path.is_file() for path in linked)
    folder = Path(url2pathname(urlparse(address).path)).parent
    assert {p for p in folder.iterdir() if p.suffix in (".csv", ".tex", ".pdf")} <= linked


def test_long_and_japanese_names_never_make_a_phone_scroll_sideways(chromium, address):
    with opened(chromium, address) as page:
        assert "例題を見る" in page.inner_text("main")
        for width in (320, 768, 1280):
            page.set_viewport_size({"width": width, "height": 740})
            assert page.evaluate(SIDEWAYS) == 0, width
            assert page.evaluate(OUT_OF_REACH) == []


def test_figures_are_whole_and_rows_keep_their_names_at_any_width(chromium, any_address):
    with opened(chromium, any_address) as page:
        assert page.locator("img").count() and page.locator("tbody th").count()
        for width in (360, 768, 1280):
            page.set_viewport_size({"width": width, "height": 740})
            assert page.evaluate(SIDEWAYS) == 0, width
            assert page.evaluate(CROPPED) == [], width
            assert page.evaluate(HIDDEN) == [], width


def test_a_phone_enlarges_a_shrunken_figure_on_request(chromium, built):
    with opened(chromium, built(_explain)) as page:
        page.get_by_label("Enlarge").first.check()
        assert len(page.evaluate(CROPPED)) == 1
        assert page.evaluate(SIDEWAYS) == 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_can_be_read_in_either_scheme(chromium, address, scheme):
    with opened(chromium, address, color_scheme=scheme) as page:
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (paper == "rgb(255, 255, 255)") == (scheme == "light")
        ratio, worst = min(page.evaluate(CONTRASTS))
    assert ratio >= 4.5, worst


def test_a_wide_table_scrolls_by_keyboard_in_chromium(chromium, address):
    with opened(chromium, address) as page:
        scroll_by_keyboard(page)


@pytest.fixture(scope="module")
def firefox(playwright):
    """A stock Firefox, which Playwright drives by WebDriver BiDi."""
    program = require("firefox-esr", "firefox")
    options = {"channel": "moz-firefox", "executable_path": program, "timeout": 1000 * PATIENCE}
    with playwright.firefox.launch(**options) as browser:
        yield browser


def test_a_wide_table_scrolls_by_keyboard_in_firefox(firefox, address):
    with opened(firefox, address) as page:
        scroll_by_keyboard(page)


@pytest.fixture(scope="module")
def webkit():
    """WebKitGTK on a virtual screen. Playwright drives only its own build, so Selenium does."""
    webdriver = pytest.importorskip("selenium.webdriver", reason="Selenium is not installed")
    program, command = require("WebKitWebDriver"), [require("Xvfb"), "-displayfd", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        try:
            environment = os.environ | {"DISPLAY": f":{screen.stdout.readline().strip()}"}
            service = webdriver.WebKitGTKService(program, env=environment)
            with webdriver.WebKitGTK(service=service) as browser:
                browser.set_window_size(**PHONE)
                yield browser
        finally:
            screen.terminate()


def test_a_wide_table_scrolls_by_keyboard_in_webkit(webkit, address):
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.support.wait import WebDriverWait

    def evaluate(expression):
        return webkit.execute_script(f"return {expression}")

    webkit.get(address)
    evaluate(UNFOLD)
    assert evaluate(SIDEWAYS) == 0
    # WebKitGTK's window cannot be made as narrow as a phone.
    evaluate(f"document.documentElement.style.width = '{PHONE['width']}px'")
    tab_to_a_wide_table(lambda: ActionChains(webkit).send_keys(Keys.TAB).perform(), evaluate)
    assert not evaluate(SCROLLED)
    ActionChains(webkit).send_keys(Keys.RIGHT).perform()
    WebDriverWait(webkit, PATIENCE).until(lambda _: evaluate(SCROLLED))
