"""Draws where calls spent their time, as bars that need no plotting library."""

import base64
import html
from collections.abc import Iterable, Mapping

from .display import Html

_COLOURS = {"setup": "#999999", "upload": "#56B4E9", "compute": "#D55E00", "download": "#0072B2"}
_WIDTH_PIXELS = 240
_HEIGHT_PIXELS = 12


def _picture(stretches: Iterable[tuple[str, float]], width: int, description: str) -> Html:
    """Notebook viewers strip inline drawings and styles, but leave an image."""
    shapes, left = "", 0.0
    for phase, length in stretches:
        shapes += (
            f'<rect x="{left:.1f}" width="{length:.1f}" height="100%" fill="{_COLOURS[phase]}"/>'
        )
        left += length
    size = f'width="{width}" height="{_HEIGHT_PIXELS}"'
    data = base64.b64encode(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{shapes}</svg>'.encode()
    )
    source, text = f"data:image/svg+xml;base64,{data.decode()}", html.escape(description)
    return Html(f'<img {size} alt="{text}" title="{text}" src="{source}"/>')


def phase_bar(phases: Mapping[str, float], longest_seconds: float) -> Html:
    scale = _WIDTH_PIXELS / (longest_seconds or 1)
    stretches = [(phase, max(seconds, 0) * scale) for phase, seconds in phases.items()]
    description = ", ".join(f"{phase} {1e3 * seconds:.3g} ms" for phase, seconds in phases.items())
    return _picture(stretches, _WIDTH_PIXELS, description)


def legend(phases: Iterable[str]) -> str:
    swatches = (
        f"{_picture([(name, _HEIGHT_PIXELS)], _HEIGHT_PIXELS, '')} {name}" for name in phases
    )
    return f"<p>{' &ensp; '.join(swatches)}</p>"
