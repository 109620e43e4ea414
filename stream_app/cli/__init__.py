"""The `cooccur` command. Its modules import NumPy, Numba and the like only when a command runs."""

import ctypes
import gc
import os
import signal
import sys
from pkgutil import resolve_name

import click

from stream_app.errors import CooccurError

# Each command's module and function, in the order of --help.
COMMANDS = {
    "demo": "serving:demo",
    "worker": "cluster:worker",
    "replay": "replay:replay",
    "serve": "serving:serve",
    "inspect": "inspect:inspect",
    "top": "queries:top",
    "recommend": "recommend:recommend",
    "rules": "mining:rules",
    "itemsets": "mining:itemsets",
    "evaluate": "evaluate:evaluate",
    "status": "queries:status",
    "export": "export:export",
    "sessions": "control:sessions",
    "forget": "control:forget",
    "hide": "control:hide",
    "unhide": "control:unhide",
    "catalog": "control:catalog",
    "backup": "backups:backup",
    "restore": "backups:restore",
    "verify": "backups:verify",
    "reset": "cluster:reset",
}


class _OneALine(click.types.StringParamType):
    envvar_list_splitter = "\n"  # The values can hold spaces.


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = resolve_name(f"stream_app.cli.{COMMANDS[cmd_name]}")
        for option in command.params:
            if isinstance(option, click.Option) and option.envvar is None:
                flag = max(option.opts, key=len)
                if flag not in ("--yes", "--replace"):  # Consent to delete is never inherited.
                    option.envvar = "COOCCUR_" + flag.lstrip("-").replace("-", "_").upper()
                if flag == "--where":
                    option.type = _OneALine()
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="cooccur")
def cooccur() -> None:
    """Exact item-to-item co-occurrence counts, from live Kafka clicks and historic logs.

    Any option can also come from the environment: --session-gap is COOCCUR_SESSION_GAP.
    """


def _reuse_freed_memory() -> None:
    """glibc would give large arrays back to the system, and faulting them in again halves a small fold's speed."""
    trim_threshold, mmap_threshold, most_arenas = -1, -3, -8  # from malloc.h
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for parameter, value in (trim_threshold, 128 << 20), (mmap_threshold, 32 << 20), (most_arenas, 1):
            mallopt(parameter, value)


def main() -> None:
    _reuse_freed_memory()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing here uses BLAS, whose idle threads spin at start.
    gc.set_threshold(100_000)  # The libraries make half a million objects as they load, and none is garbage.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # So that partial files are removed.
    try:
        cooccur(prog_name="cooccur")
    except CooccurError as error:
        sys.exit(f"Error: {error}")
    except UnicodeEncodeError:
        sys.exit("Error: an argument or a result is not valid in this terminal's encoding; use a UTF-8 locale")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
    finally:
        gc.freeze()  # Nor is there any use in searching them at exit.
