"""What a notebook shows."""

import base64
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest

import gpusort
from gpusort._core.profiles import Call, Profile


def parsed(thing):
    markup = thing._repr_html_().replace("&ensp;", " ")
    return ElementTree.fromstring(f"<div>{markup}</div>")


def records(thing):
    headings, *rows = ([cell.text for cell in row] for row in parsed(thing).iter("tr"))
    return [dict(zip(headings, row, strict=True)) for row in rows]


def test_devices():
    gpus = gpusort.devices()
    assert pickle.loads(pickle.dumps(gpus)) == gpus == list(gpus)
    if gpus:
        assert [(x["device"], x["name"]) for x in records(gpus)] == [(str(x), x.name) for x in gpus]
        assert records(gpus[0]) == records(gpus)[:1]
    else:
        assert "No usable GPU" in gpus._repr_html_()


def test_memory(gpu):
    gpusort.set_memory_limit("3MiB")
    assert records(gpusort.memory_info())[0]["limit"] == "3.0 MiB"


def test_a_plan_is_escaped():
    plan = gpusort.explain(gpusort.sort, np.zeros(1 << 20, [("<a>", "O")]))
    (record,) = records(plan)
    assert "<a>" in plan.reason
    assert (record["reason"], record["device_bytes"]) == (plan.reason, "0 bytes")


def test_a_profile(device):
    with gpusort.profile() as recorded:
        assert "0 calls" in str(recorded) + recorded._repr_html_()
        gpusort.sort([2, 1])
        gpusort.median([2, 1], device="cpu")
    assert [(x["function"], x["device"]) for x in records(recorded)] == [
        ("sort", device),
        ("median", "cpu"),
    ]
    assert ("upload" in str(recorded).splitlines()[0]) == (device != "cpu")
    assert records(recorded.calls[1])[0]["function"] == "median"


def call_of(**phases):
    return Call("cuda:0", "", "", 0, "sort", sum(phases.values()), phases)


def test_bars_are_in_proportion_to_the_time():
    widths = []
    for picture in parsed(Profile([call_of(upload=3, compute=1), call_of(compute=2)])).iterfind(
        ".//td/img"
    ):
        drawing = ElementTree.fromstring(base64.b64decode(picture.get("src").partition(",")[2]))
        widths += [float(shape.get("width")) / float(drawing.get("width")) for shape in drawing]
    assert widths == pytest.approx([0.75, 0.25, 0.5])


def test_a_long_profile_shows_its_slowest_calls_in_order():
    recorded = Profile([call_of(compute=n % 50) for n in range(100)])
    assert [x["ms"] for x in records(recorded)] == [f"{n}000" for n in range(35, 50)] * 2
    assert str(recorded).endswith("100 calls in 2450000 ms; these are the slowest 30")
