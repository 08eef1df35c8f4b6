import runpy

import pytest
from numba.core import config

SOURCE = """
from meta_opt.solvers.kernels import kernel

@kernel
def twice(x):
    return 2 * x
"""


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: bytes(len(data))],
    ids=["empty", "cut short", "zeroed"],
)
def test_a_damaged_kernel_is_compiled_and_kept_again(files, damage, tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "kernels.py").write_text(SOURCE)

    def is_loaded_from_cache():
        twice = runpy.run_path(str(tmp_path / "kernels.py"), run_name=__name__)["twice"]
        assert twice(4) == 8
        return bool(twice.stats.cache_hits)

    assert not is_loaded_from_cache()
    (file,) = (tmp_path / "cache").rglob(files)
    file.write_bytes(damage(file.read_bytes()))
    assert not is_loaded_from_cache()
    assert is_loaded_from_cache()
