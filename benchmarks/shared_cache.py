"""Times a fresh clone with and without a warm shared cache: `ci/dev python benchmarks/shared_cache.py`."""

from __future__ import annotations

import argparse
import shutil
import tempfile
from pathlib import Path

from suites import unpack
from timing import ENV, SCRIPTS, compare, medians, run

from noxrig.cache import signing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("stores", nargs="*", help="URLs of stores to time as well as a folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, keys = Path(name), signing.generate()
        source = unpack("cachetools==6.1.0", folder, ["3.11", "3.12", "3.13"], [])
        stores = {"a folder": str(folder / "store"), **{url.partition(":")[0]: url for url in args.stores}}
        for url in stores.values():
            run(
                SCRIPTS / "noxrig",
                "test",
                "--no-cache",
                cwd=source,
                env={**ENV, **keys, "NOXRIG_SHARED_CACHE": url},
            )

        def clone(_: str) -> None:
            shutil.rmtree(folder / "clone", ignore_errors=True)
            shutil.copytree(source, folder / "clone", ignore=shutil.ignore_patterns(".noxrig"))

        def test(url: str) -> None:
            env = {**ENV, signing.PUBLIC_VARIABLE: keys[signing.PUBLIC_VARIABLE], "NOXRIG_SHARED_CACHE": url}
            run(SCRIPTS / "noxrig", "test", "--locked", cwd=folder / "clone", env=env)
            assert bool(url) != any(folder.glob("clone/.noxrig/cells/*/env"))

        sides = {name: lambda url=url: test(url) for name, url in {**stores, "a cold run": ""}.items()}
        times = medians(sides, args.rounds, clone)
    for store in stores:
        pair = {"noxrig": times[store], "a cold run": times["a cold run"]}
        compare(f"cachetools on three Pythons, from {store}", pair, {"a cold run": 0.25})


if __name__ == "__main__":
    main()
