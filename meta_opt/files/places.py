"""Where the cache and the bundled files lie."""

import os
from pathlib import Path


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("META_OPT_CACHE") or user_cache_path("meta-opt")).resolve()


def bundled(folder: str) -> Path:
    """`studies` or `surrogates`: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder
