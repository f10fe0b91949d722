"""Where app.py, pages/ and assets/ are: inside an installed package, or beside a checkout's."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
APP_FOLDER = _PACKAGE / "application" if (_PACKAGE / "application").is_dir() else _PACKAGE.parent
ASSETS = APP_FOLDER / "assets"
