"""The figures' font, which travels inside the page: in a wider one, labels would be cut off."""

import base64
import io
from pathlib import Path

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont

FOLDER = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
FAMILY = "STIXGeneral"
FILES = {"normal": "STIXGeneral.ttf", "bold": "STIXGeneralBol.ttf"}


def font_faces(text: str) -> str:
    """CSS that holds the font, cut down to the characters of `text`."""
    unrounded = "text{text-rendering:geometricPrecision}"  # letters fitted to pixels add up to other widths
    used = "".join(set(text))
    return unrounded + "".join(
        f"@font-face{{font-family:{FAMILY};font-weight:{weight};src:url(data:font/woff;base64,{_woff(name, used)})}}"
        for weight, name in FILES.items()
    )


def _woff(name: str, text: str) -> str:
    options = subset.Options(hinting=False)
    options.drop_tables += ["FFTM"]  # FontForge's time stamp, about which fontTools would warn
    subsetter, file = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(text=text)
    with TTFont(FOLDER / name, recalcTimestamp=False) as font:
        subsetter.subset(font)
        font.flavor = "woff"
        font.save(file)
    return base64.b64encode(file.getvalue()).decode()
