"""Set up a fresh clone, then start the app or run the tests.

python run.py [FLAGS]         `graftlab serve`, with any of its flags
python run.py test [ARGS]     pytest; without ARGS, the whole suite in two processes
"""

import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
CONSTRAINTS = ROOT / "constraints.txt"
# pyproject.toml installs each of these folders as graftlab.NAME.
MAPPED_FOLDERS = ("engine", "annotation", "train", "webapp", "docs")
# A file's tests share their servers and models, so each file stays in one process.
WHOLE_SUITE = ["--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder"]


def install(extra: str) -> None:
    """Does nothing, and needs no network, once these requirements have been installed."""
    requirements = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes()
    wanted = hashlib.sha256(requirements).hexdigest()
    stamp = ENVIRONMENT / f"installed{extra}"
    if stamp.exists() and stamp.read_text() == wanted and is_editable():
        return
    print(f"Installing into {ENVIRONMENT}. The first time takes a few minutes.", file=sys.stderr)
    if not Path(PYTHON).exists() or not list(ENVIRONMENT.glob("*/pip*")):
        subprocess.run([sys.executable, "-m", "venv", str(ENVIRONMENT)], check=True)
    pip = [PYTHON, "-m", "pip", "install", "--editable", f".{extra}"]
    # A tested version may have no build for this Python or platform. CI accepts no other.
    tested, strict = [*pip, "--constraint", CONSTRAINTS.name], bool(os.environ.get("CI"))
    if subprocess.run(tested, check=strict, cwd=ROOT, stdout=sys.stderr).returncode:
        print("The tested versions did not install. Trying any that fit.", file=sys.stderr)
        subprocess.run(pip, check=True, cwd=ROOT, stdout=sys.stderr)
    stamp.write_text(wanted)


def is_editable() -> bool:
    """A plain `pip install .` takes this install's place, with a copy that edits do not reach."""
    check = [PYTHON, "-I", "-c", "import graftlab; print(ascii(graftlab.__path__[0]))"]
    found = subprocess.run(check, capture_output=True, text=True).stdout.strip()
    return found == ascii(str(ROOT / "graftlab"))


def link_folders() -> None:
    """Editors do not read pyproject.toml's mapping, but they follow these links."""
    for name in MAPPED_FOLDERS:
        with suppress(OSError):  # The link exists, or Windows does not allow one.
            (ROOT / "graftlab" / name).symlink_to(Path("..", name), target_is_directory=True)


def install_browser() -> None:
    names = ("chromium", "chromium-browser", "google-chrome")
    if os.environ.get("GRAFTLAB_BROWSER") or any(map(shutil.which, names)):
        return
    if not install_from_debian("chromium", "fonts-liberation"):
        subprocess.run([PYTHON, "-m", "playwright", "install", "chromium"], check=True)


def install_postgres() -> None:
    """The tests start a server of their own. Where they find none, they skip those that need it."""
    if not (shutil.which("initdb") or list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        install_from_debian("postgresql")


def install_from_debian(*packages: str) -> bool:
    if able := Path("/etc/debian_version").exists() and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-q"], check=True)
        apt = ["apt-get", "install", "-qy", "--no-install-recommends", *packages]
        subprocess.run(apt, check=True)
    return able


def main(arguments: list[str]) -> None:
    link_folders()
    if arguments[:1] == ["test"]:
        install("[dev]")
        install_browser()
        install_postgres()
        os.chdir(ROOT)
        command = [PYTHON, "-m", "pytest", *(arguments[1:] or WHOLE_SUITE)]
    else:
        install("")
        command = [PYTHON, "-m", "graftlab", "serve", *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("graftlab needs Python 3.11 or later. Run this with a newer Python.")
    try:
        main(sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(
            f"Set-up failed at: {' '.join(error.cmd)}\nMend the cause above, and run it again."
        )
    except KeyboardInterrupt:
        sys.exit(130)
