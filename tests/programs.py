"""Programs that tests drive, and that pip does not install."""

import shutil

import pytest


def program(*names):
    """The path of the first that is installed."""
    for name in names:
        if found := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
            return found
    pytest.fail(f"{names[0]} is not installed: run scripts/test-tools, which installs it or says how", pytrace=False)
