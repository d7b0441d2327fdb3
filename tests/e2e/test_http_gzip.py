"""Compressed request bodies."""

import gzip
import zlib
from concurrent.futures import ThreadPoolExecutor

from harness import wait_for
from raw_http import connect, detail, head, leader, metric, read_response

TUPLES = "/groups/g/tuples"
GZIP = {"Content-Encoding": "gzip"}


def test_content_encoding_is_a_list_of_codings_in_any_case(cluster):
    a = leader(cluster, format="text")
    output = a.stream(TUPLES)
    layers = {"gzip": 1, "GZip": 1, "x-gzip": 1, "identity": 0, "": 0}
    layers |= {"identity ,\t, gzip,": 1, "gzip, X-GZIP": 2}
    lines = [b"%d" % number for number in range(20000)]
    bodies = [b"\n".join(lines)]
    bodies += [gzip.compress(bodies[0]), gzip.compress(gzip.compress(bodies[0], 0))]
    for header, count in layers.items():
        assert a.post(TUPLES, bodies[count], headers={"Content-Encoding": header}).status == 200
    headers = ["Content-Encoding: gzip", "content-encoding: gzip"]
    spread = head("POST", TUPLES, *headers, f"Content-Length: {len(bodies[2])}")
    assert read_response(connect(a, spread + bodies[2])).status == 200
    expected = lines * (len(layers) + 1)
    assert output.wait_lines(len(expected)) == expected

    for header, cause in [("br", '"br"'), ("gzip, zstd", '"zstd"'), ("gzip,gzip,gzip", "2 times")]:
        refusal = a.post(TUPLES, bodies[1], headers={"Content-Encoding": header})
        assert cause in detail(refusal, 415) and refusal.headers["Accept-Encoding"] == "gzip"
    transfer = head("POST", TUPLES, "Transfer-Encoding: gzip, chunked") + b"1\r\nx\r\n0\r\n\r\n"
    assert read_response(connect(a, transfer)).status == 501
    assert metric(a, "tuples_accepted_total", "g") == len(expected)


def test_members_follow_each_other_and_damage_is_named_with_the_lines_that_stand(cluster):
    a = leader(cluster, format="text")
    output = a.stream(TUPLES)
    members = gzip.compress(b"a\nb") + gzip.compress(b"") + gzip.compress(b"c\n")
    assert a.post(TUPLES, members, headers=GZIP).json["accepted"] == 2
    whole = gzip.compress(b"d\nhalf")
    for body, cause, accepted in [
        (whole[:-1], "ends in the middle", 1),
        (whole + b"junk", "not gzip", 1),
        (whole[:-8] + bytes(8), "incorrect data check", 0),
        (b"plain\n", "not gzip", 0),
    ]:
        refusal = a.post(TUPLES, body, headers=GZIP)
        assert cause in detail(refusal, 400) and refusal.json["accepted"] == accepted
    a.feed("g", ["end"])
    assert output.wait_lines(5) == [b"a", b"bc", b"d", b"d", b"end"]


def test_an_endless_upload_flows_at_each_flush_and_under_back_pressure(cluster):
    a = leader(cluster, format="text", buffer="1MiB", max_tuple=2000, consumer_timeout="60s")
    output = a.stream(TUPLES, paused=True)
    upload = a.upload("g", headers=GZIP)
    compressor = zlib.compressobj(wbits=31)
    lines = [b"%01000d" % number for number in range(8000)]
    data = compressor.compress(b"\n".join([*lines, b""])) + compressor.flush(zlib.Z_SYNC_FLUSH)
    with ThreadPoolExecutor() as pool:
        pool.submit(upload.write, data)
        wait_for(lambda: metric(a, "output_lag_seconds", "g") > 0.1)
        assert metric(a, "tuples_accepted_total", "g") < len(lines)
        output.resume()
        assert output.wait_lines(len(lines)) == lines
    for byte in compressor.flush():
        upload.write(bytes([byte]))
    assert upload.finish().json["accepted"] == len(lines)


def test_the_limits_apply_to_the_decompressed_bytes(cluster):
    a = leader(cluster, max_tuple=2000)
    assert "line 1" in detail(a.post(TUPLES, gzip.compress(b"1" * 10**6), headers=GZIP), 413)
    candidate = "/groups/other/candidate"
    padded = gzip.compress(b"{}" + b" " * 10**6)
    assert "larger than 16384" in detail(a.put(candidate, padded, headers=GZIP), 413)
    settings = gzip.compress(b'{"key": "n"}')
    assert "ends in the middle" in detail(a.put(candidate, settings[:-1], headers=GZIP), 400)
    assert a.put(candidate, settings, headers=GZIP).status == 201
    assert "line 1" in detail(a.feed("other", [{}]), 400)
