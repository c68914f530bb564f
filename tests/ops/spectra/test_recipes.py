"""The manual's recipes, as they stand there, on every kind of file that they are for."""

import doctest
import json
import pathlib
import re
import wave

import numpy as np
import pytest
import scipy.io.wavfile

import gpusort

PAGE = (pathlib.Path(__file__).parents[3] / "docs" / "spectra.md").read_text()
ANGLES = 2 * np.pi * 6000 / 48000 * np.arange(4096)
TONE = np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1) / 2


def follow(title, folder):
    """Returns the recipe's variables."""
    recipe = re.search(rf"\*\*{title}.*?```python(.*?)```", PAGE, re.DOTALL)[1]
    names = {"np": np, "gpusort": gpusort, "scipy": scipy, "json": json, "folder": folder}
    for example in doctest.DocTestParser().get_examples(recipe):
        if "cleanup" not in example.source:
            exec(example.source, names)
    return names


@pytest.mark.parametrize("width", [1, 2, 3, 4, "float"])
def test_wav(device, tmp_path, width):
    if width == "float":
        scipy.io.wavfile.write(tmp_path / "tone.wav", 48000, TONE.astype("f4"))
    else:
        counts = np.round(TONE * 2 ** (8 * width - 1) + 128 * (width == 1)).astype("<i4")
        with wave.open(str(tmp_path / "tone.wav"), "wb") as file:
            file.setparams((2, width, 48000, 0, "NONE", ""))
            file.writeframes(counts[..., None].view("u1")[..., :width].tobytes())
    found = follow("WAV", tmp_path)
    assert found["f"][found["power"].argmax(axis=0)].tolist() == [6000, 6000]
    assert found["power"].sum(axis=0) * found["f"][1] == pytest.approx(1 / 8, rel=0.02)


DTYPES = {"i8": "i1", "u8": "u1", "i16_le": "<i2", "u16_be": ">u2", "i32_le": "<i4"}
DTYPES |= {"f32_le": "<f4", "f64_be": ">f8"}


@pytest.mark.parametrize("channel_count", [1, 2])
@pytest.mark.parametrize("kind", "rc")
@pytest.mark.parametrize("name", DTYPES)
def test_sigmf(device, tmp_path, name, kind, channel_count):
    samples = np.zeros((len(TONE), channel_count, 2))
    samples[:, 0] = 100 * TONE + 60
    samples[..., : 1 + (kind == "c")].astype(DTYPES[name]).tofile(tmp_path / "tone.sigmf-data")
    fields = {"datatype": kind + name, "sample_rate": 48000, "num_channels": channel_count}
    meta = {"global": {f"core:{key}": value for key, value in fields.items()}}
    (tmp_path / "tone.sigmf-meta").write_text(json.dumps(meta))
    found = follow("SigMF", tmp_path)
    assert found["f"][np.load(tmp_path / "out.npy").argmax(axis=0)].tolist() == [6000] * 8
