"""The folders are layers, in the order of the table in docs/architecture.md."""

import re

import pytest

# What each may include, besides itself, support/ and the public headers.
LAYERS = {
    "ir": set(),
    "aot": {"ir"},
    "codegen": {"ir"},
    "runtime_cache": set(),
    "jit": {"ir", "codegen", "runtime_cache"},
    "runtime": {"ir", "codegen", "runtime_cache", "jit"},
}


def includes_of(folder):
    for file in [*folder.rglob("*.cpp"), *folder.rglob("*.h")]:
        yield from re.findall(r'#include "(.*)"', file.read_text())


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_includes_only_those_above_it(root, layer):
    used = {path.split("/")[0] for path in includes_of(root / layer)}
    assert used - {layer, "support"} <= LAYERS[layer]


def test_a_family_of_kernels_needs_no_other(root):
    families = [x for x in (root / "codegen/cuda").iterdir() if x.is_dir() and x.name != "common"]
    for family in families:
        used = {path.split("/")[2] for path in includes_of(family) if "/cuda/" in path}
        assert used <= {family.name, "common", "families.h"}
    templates = [file.name for file in (root / "codegen/cuda").rglob("*.cuh")]
    assert len(families) > 1 and len(set(templates)) == len(templates), "names alone include them"


def test_kernels_list_all_of_a_vectors_elements(root):
    """See Vector, in codegen/cuda/common/types.cuh."""
    source = "".join(file.read_text() for file in root.glob("codegen/cuda/*/*.cuh"))
    lists = re.findall(
        r"(?:Float|Int|Words<|Vector<\w+, )(\d+)>?(?: \w+(?: = )?)?\{([^{}]+)\}", source
    )
    assert lists
    for count, elements in lists:
        assert re.sub(r"\([^()]*\)", "", elements).count(",") + 1 == int(count), elements
