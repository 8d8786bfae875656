"""Where the real exams and solutions are. They are read in place, and are not part of the project."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
REAL_DATA = Path(os.environ.get("OLYGRADE_TEST_DATA") or ROOT.parent / "shared" / "data")
