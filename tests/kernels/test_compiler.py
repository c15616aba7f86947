"""A kernel works whatever state its cache is in."""

import os
import subprocess
import sys

import numpy as np
import pytest

from polars_eval.kernels.compiler import checked_kernel

# A kernel for each kind of damage, since each has its own files and a process is slow to start.
DAMAGE = {
    "empty_index": ("nbi", lambda _: b""),
    "short_index": ("nbi", lambda content: content[: len(content) // 2]),
    "garbage_index": ("nbi", lambda _: b"not a pickle"),
    "short_code": ("nbc", lambda content: content[: len(content) // 2]),
    "garbage_code": ("nbc", lambda _: b"\x8e" + b"\x7f" * 40),  # Unpickles as a MemoryError.
}
HEADER = """
from polars_eval.kernels.compiler import helper, kernel

@helper
def one():
    return 1
"""
KERNEL = """
@kernel
def {name}(counts):
    counts[0] += one()
"""
SCRIPT = """
import sys
import numpy as np
import small
{after}
counts = np.zeros(1, np.int64)
for name in sys.argv[1:] * 2:
    getattr(small, name)(counts)
print("calls:", counts[0])
"""


def run(folder, names=tuple(DAMAGE), after=""):
    """Call each kernel twice in a new process, and count those that were read from the cache."""
    script = SCRIPT.format(after=after)
    settings = {"NUMBA_CACHE_DIR": str(folder / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    child = subprocess.run(
        [
            sys.executable,
            "-B",
            "-c",
            f"import sys; sys.path.append({str(folder)!r})\n{script}",
            *names,
        ],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        check=False,
    )
    assert child.returncode == 0, child.stderr
    assert f"calls: {2 * len(names)}\n" in child.stdout
    return child.stdout.count("data loaded")


@pytest.fixture
def folder(tmp_path):
    kernels = "".join(KERNEL.format(name=name) for name in DAMAGE)
    (tmp_path / "small.py").write_text(HEADER + kernels)
    return tmp_path


def test_a_damaged_cache_is_passed_over_and_then_heals(folder):
    assert run(folder) == 0
    for name, (suffix, damage) in DAMAGE.items():
        (path,) = folder.rglob(f"small.{name}-*.{suffix}")
        path.write_bytes(damage(path.read_bytes()))
    assert run(folder) == 0
    run(folder)
    assert run(folder) == len(DAMAGE)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on the size of files")
def test_a_full_disk_does_not_stop_a_kernel(folder):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    run(folder, ["empty_index"], after=no_room)
    assert not list(folder.rglob("*.nbc"))


def test_a_cache_that_can_no_longer_be_read_or_written_does_not_stop_a_kernel(folder):
    # A file in the folder's place stops even a user whom permissions do not.
    cache = str(folder / "cache")
    block = f"import shutil; shutil.rmtree({cache!r}); open({cache!r}, 'w').close()"
    run(folder, ["empty_index"], after=block)


def count_at(counts, positions):
    for position in positions:
        counts[position] += 1


def test_a_checked_kernel_raises_and_is_not_run_again():
    counts = np.zeros(2)
    with pytest.raises(IndexError):
        checked_kernel(count_at)(counts, np.array([0, 2]))
    assert counts.tolist() == [1, 0]
