"""``make gpu`` promises to need only torch, PyG and Triton, and the packages that it installs."""

import re
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, packages_distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def with_dependencies(names):
    found, waiting = set(), list(names)
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in found:
            found.add(name)
            try:
                needs = map(Requirement, requires(name) or ())
            except PackageNotFoundError:
                continue
            waiting += [n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
    return found


def test_its_tests_are_collected_with_only_its_packages(repository):
    recipe = subprocess.check_output(["make", "--dry-run", "gpu"], cwd=repository, text=True)
    needs, files = (re.search(f"{key} (.*)", recipe)[1].split() for key in ("install", "-m gpu"))
    allowed = with_dependencies(["torch", "torch-geometric", "triton", *needs]) | {"torch-gtree"}
    absent = [
        module
        for module, packages in packages_distributions().items()
        if not allowed & set(map(canonicalize_name, packages))
    ]
    assert "spacy" in absent
    code = f"import sys; sys.modules.update(dict.fromkeys({absent!r})); import pytest; "
    code += "sys.exit(pytest.main())"
    options = "--collect-only -qq -m gpu --disable-plugin-autoload --assert=plain"
    command = [sys.executable, "-c", code, *options.split(), *files]
    done = subprocess.run(command, cwd=repository, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "tests/devices/test_layers.py" in done.stdout
