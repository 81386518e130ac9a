"""Prints, as JSON, where this Python keeps what the C++ build needs. Imports none of it."""

import importlib.metadata
import json
import sysconfig


def describe(package: str) -> dict[str, str] | None:
    try:
        distribution = importlib.metadata.distribution(package)
    except importlib.metadata.PackageNotFoundError:
        return None
    return {"version": distribution.version, "folder": str(distribution.locate_file(package))}


if __name__ == "__main__":
    packages = {package: describe(package) for package in ("tensorflow", "pybind11")}
    print(json.dumps({"headers": sysconfig.get_path("include"), **packages}))
