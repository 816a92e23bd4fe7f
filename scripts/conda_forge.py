"""Installs packages of conda-forge into a folder, for any platform, with no conda.

conda_forge.py FOLDER PLATFORM SPEC...      such as: .deps/x win-64 'python 3.12.*'
"""

import argparse
import asyncio
import os
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract

CHANNELS = ["conda-forge"]


async def install(folder: Path, platform: str, specs: list[str]) -> None:
    system = (
        {"__win": "10"}
        if platform.startswith("win")
        else {"__linux": "5", "__unix": "0", "__glibc": "2.28"}
    )
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in system.items()
    ]
    subdir = rattler.Subdir(platform)
    records = await rattler.solve(
        CHANNELS, specs, platforms=[subdir, "noarch"], virtual_packages=virtual
    )
    await rattler.install(records, folder.absolute(), platform=subdir, show_progress=False)


async def unpack(folder: Path, platform: str, specs: list[str]) -> None:
    for spec in specs:
        found = await rattler.Gateway().query(
            CHANNELS, [rattler.Subdir(platform)], [spec], recursive=False
        )
        smallest = min(found[0], key=lambda record: record.size or 0)
        await download_and_extract(rattler.Client(), smallest.url, folder, smallest.sha256)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("platform")
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--no-deps", action="store_true", help="only unpack these")
    given = parser.parse_args()
    asyncio.run((unpack if given.no_deps else install)(given.folder, given.platform, given.specs))
    os._exit(0)  # Its threads now and then crash a Python that is shutting down.


if __name__ == "__main__":
    main()
