"""Runs once after the install, outside the sandbox, to make the caches that it cannot write inside."""

import io
import stat
import sys
from importlib import import_module
from pathlib import Path

_MODULES = ("pandas", "scipy.stats", "scipy.optimize", "seaborn", "openpyxl", "xlrd", "ctypes", "socket")


def main() -> None:
    for name in _MODULES:
        import_module(name)
    matplotlib, fonts = import_module("matplotlib"), import_module("matplotlib.font_manager")
    import_module("pandas").DataFrame({"a": [1]}).plot().figure.savefig(io.BytesIO())
    # The sandbox does not have the host's fonts.
    for known in (fonts.fontManager.ttflist, fonts.fontManager.afmlist):
        known[:] = [font for font in known if font.fname.startswith(matplotlib.get_data_path())]
    for listing in Path(matplotlib.get_cachedir()).glob("fontlist*.json"):
        fonts.json_dump(fonts.fontManager, listing)
    # Whatever the umask was, the sandbox's user must be able to read it all.
    for path in (Path(sys.prefix), *Path(sys.prefix).rglob("*")):
        mode = path.lstat().st_mode
        if (wider := mode | (0o055 if mode & stat.S_IXUSR else 0o044)) != mode:
            path.chmod(wider)


if __name__ == "__main__":
    main()
