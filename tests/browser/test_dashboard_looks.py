"""Every page fits a phone and a tablet, and can be read, in light and in dark."""

import pytest

LONG = "W" * 200

# The visible texts whose contrast is below the 4.5 that WCAG asks for.
FAINT_TEXTS = """
const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
function paint(colours) {
  for (const colour of colours) {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
  }
  const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}
const layers = (e) => (e ? [...layers(e.parentElement), getComputedStyle(e).backgroundColor] : []);
return [...document.querySelectorAll("body *")]
  .filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeValue?.trim()))
  .filter((e) => {
    const [back, text] = [paint(layers(e)), paint([getComputedStyle(e).color])];
    return Math.max(back / text, text / back) < 4.5;
  })
  .map((e) => e.textContent);
"""

STICKING_OUT = """
return [...document.querySelectorAll("body *")]
  .filter((e) => e.getBoundingClientRect().right > arguments[0] + 1)
  .map((e) => `${e.tagName} ${e.textContent.slice(0, 30)}`);
"""

NARROWEST_NAME = """
return Math.min(...[...document.querySelectorAll("main td:first-child")].map((e) => e.offsetWidth));
"""


@pytest.mark.unsanitized
def test_every_page_fits_and_is_legible(chromium_only, cluster, serve, page, shoot):
    work = {"key": "seq", "journal": "1h", "lead_if": "true", "probe_interval": "1m"}
    a = serve("a", "orders", LONG, **work)
    a.wait_leading("orders")
    b = serve(LONG, LONG, "vacant", **work)
    b.wait_leading("vacant")
    assert b.delete("/groups/vacant/candidate").status == 204
    assert a.put(f"/groups/{LONG}/pin", json={"to": LONG}).status == 200
    assert a.feed(LONG, [{"seq": 1, "text": LONG}]).status == 200
    cluster.db.sql(f"SELECT * FROM take('{LONG}', '{LONG}')")
    assert a.put("/nodes/retired/drain").status == 200

    def check(name):
        backgrounds = []
        for scheme in ("dark", "light"):
            page.prefer(scheme)
            shoot(f"{name}-{scheme}")
            assert page.run(FAINT_TEXTS) == []
            backgrounds.append(page.run("return getComputedStyle(document.body).backgroundColor"))
        dark, light = (int(colour.removeprefix("rgb(").split(",")[0]) for colour in backgrounds)
        assert light > 200 and dark < 50
        for width in (360, 768, 1200):
            page.resize(width, 900, phone=width < 500)
            shoot(f"{name}-{width}")
            assert page.run(STICKING_OUT, width) == []
            assert page.run(NARROWEST_NAME) > 90

    page.open(a.url)
    page.wait_text("#groups", "No candidates")
    check("groups")
    page.click(LONG, "#groups")
    page.click("Watch")
    page.wait_text("#tuples", "Live")
    assert a.feed(LONG, [{"seq": 2, "text": LONG}]).status == 200
    page.wait_text(".tuples", "text")
    check("group")
    page.click("Hand over")
    check("dialog")
    page.click("Cancel")
    page.click("Nodes")
    page.wait_text("#nodes", LONG)
    check("nodes")
    page.click("Rebalance")
    page.wait_text("dialog", "would move")
    check("rebalance")

    loaded = page.run("return performance.getEntriesByType('resource').map((e) => e.name)")
    assert loaded and all(url.startswith(f"{a.url}/") for url in loaded)
