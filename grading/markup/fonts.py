"""The maths font, and a subset of it that is a sixth of the size. A page loads the rest only if a formula needs it."""

import io
from importlib.metadata import distribution
from pathlib import Path

lazy from fontTools import subset

CORE_UNICODE_RANGES = (
    "20-FF, 2C6-2DF, 300-338",  # Latin and accents
    "391-3F5",  # Greek
    "2000-206F, 20D0-20EF, 2100-214F",  # Punctuation, vector accents and letterlike symbols
    "2190-21D5, 2200-230B, 27C2, 27E6-27FC",  # Arrows, operators and brackets
    "1D400-1D4CF, 1D6A4-1D755, 1D7CE-1D7D7",  # Bold, italic and script letters; bold digits
)


def load_maths_font() -> bytes:
    return Path(str(distribution("ziamath").locate_file("ziamath/fonts/STIXTwoMath-Regular.ttf"))).read_bytes()


def build_core_maths_font() -> bytes:
    """Return the font's CORE_UNICODE_RANGES and all its stretchy characters, without hinting.

    Browsers stretch a character only if the first font of an element has it.
    """
    options = subset.Options(hinting=False, name_IDs=["*"], drop_tables=["DSIG"])
    font = subset.load_font(io.BytesIO(load_maths_font()), options)
    variants = font["MATH"].table.MathVariants
    stretchy_glyphs = {*variants.VertGlyphCoverage.glyphs, *variants.HorizGlyphCoverage.glyphs}
    stretchy_unicodes = [code for code, glyph in font.getBestCmap().items() if glyph in stretchy_glyphs]
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=[*subset.parse_unicodes(",".join(CORE_UNICODE_RANGES)), *stretchy_unicodes])
    subsetter.subset(font)
    font.save(output := io.BytesIO())
    return output.getvalue()


FONT_LOADERS = {"maths-core.ttf": build_core_maths_font, "maths.ttf": load_maths_font}
"""By the file name that `prose.css` requests."""
