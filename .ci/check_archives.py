"""Check that the wheel and the sdist in a folder hold what they should, and nothing else."""

import sys
import tarfile
import zipfile
from pathlib import Path, PurePosixPath

PROJECT = Path(__file__).parent.parent
SDIST = {
    *("polars_eval", "tests", "docs", "benchmarks", "scripts", "conftest.py", "mkdocs.yml"),
    *("Makefile", "pyproject.toml", "README.md", "CHANGELOG.md", "LICENSE"),
    *("PKG-INFO", ".gitignore"),
}

[wheel], [sdist] = (Path(sys.argv[1]).glob(pattern) for pattern in ("*.whl", "*.tar.gz"))

with zipfile.ZipFile(wheel) as archive:
    names = set(archive.namelist())
shipped = {name for name in names if ".dist-info/" not in name}
sources = {
    path.relative_to(PROJECT).as_posix()
    for path in (PROJECT / "polars_eval").rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
}
assert shipped == sources, f"The wheel and the package differ in {shipped ^ sources}"
assert "polars_eval/py.typed" in shipped
assert any(name.endswith("/LICENSE") for name in names)

with tarfile.open(sdist) as archive:
    paths = [PurePosixPath(name) for name in archive.getnames()]
top = {path.parts[1] for path in paths}
assert top == SDIST, f"The sdist and its list differ in {top ^ SDIST}"
strays = [path for path in paths if path.suffix in {".pyc", ".nbc", ".nbi", ".parquet"}]
assert not strays, f"The sdist holds {strays}"
