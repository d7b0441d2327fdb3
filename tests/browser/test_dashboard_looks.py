"""Every page fits a phone and can be read, in light and in dark."""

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


@pytest.mark.parametrize("width", [360, 1200])
def test_every_page_fits_and_is_legible_in_light_and_dark(serve, page, shoot, width):
    a = serve("a", "orders", LONG)
    a.wait_leading("orders")
    b = serve(LONG, LONG, "vacant")
    b.wait_leading("vacant")
    assert b.delete("/groups/vacant/candidate").status == 204
    assert a.post(f"/groups/{LONG}/handover", json={"to": LONG}).status == 200
    page.resize(width, 900, phone=width < 500)

    def check(name):
        backgrounds = []
        for scheme in ("light", "dark"):
            page.prefer(scheme)
            shoot(f"{name}-{width}-{scheme}")
            assert page.run(FAINT_TEXTS) == []
            backgrounds.append(page.run("return getComputedStyle(document.body).backgroundColor"))
        light, dark = (int(colour.removeprefix("rgb(").split(",")[0]) for colour in backgrounds)
        assert light > 200 and dark < 50
        assert page.run(STICKING_OUT, width) == []

    page.open(a.url)
    page.wait_text("#groups", "No candidates")
    check("groups")
    page.click(LONG, "#groups")
    page.click("Watch")
    page.wait_text("#tuples", "Live")
    a.feed(LONG, [{"text": LONG}])
    page.wait_text(".tuples", "text")
    check("group")
    page.click("Hand over")
    check("dialog")
    page.click("Cancel")
    page.click("Nodes")
    page.wait_text("#nodes", LONG)
    check("nodes")

    loaded = page.run("return performance.getEntriesByType('resource').map((e) => e.name)")
    assert loaded and all(url.startswith(f"{a.url}/") for url in loaded)
