"""The part of docs/guide.md that needs a browser."""

from guide import Reader, parts
from harness import request, wait_for


def test_a_stream_in_a_browser_behind_a_load_balancer(page, cluster):
    reader = Reader(cluster, parts()["A stream in a browser, behind a load balancer"])
    reader.run()
    for port in reversed(reader.ports.values()):
        wait_for(lambda: request("GET", f"http://127.0.0.1:{port}/readyz").status == 200, port)
    page.open(f"http://127.0.0.1:{reader.ports['7400']}/")
    page.run("window.shown = []; console.log = (line) => shown.push(line);" + reader.take("js"))
    reader.run()
    wait_for(lambda: page.run("return shown"), "the first tuple")
    reader.run()
    reader.run()
    wait_for(lambda: len(page.run("return shown")) > 1, "the second tuple")
    assert page.run("return shown") == ['{"id": 1}', '{"id": 2}']
    reader.finish()
