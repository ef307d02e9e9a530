import shutil
import subprocess
import sys
import zipfile


def test_the_wheel_holds_all_of_gtree_and_nothing_else(repository, tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__", "venv")
    source = shutil.copytree(repository, tmp_path / "source", ignore=ignored)
    files = {p.relative_to(source).as_posix() for p in (source / "gtree").rglob("*") if p.is_file()}
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == files
