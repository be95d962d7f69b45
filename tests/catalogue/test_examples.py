"""Each bundled recipe's examples, through the contract kit and against the real tool."""

from pytest_defence.adapters.recipe import Recipe
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.contracts import AdapterContract

for name in BUNDLED:
    if isinstance(bundled(name), Recipe):
        title = f"Test_{name.replace('-', '_')}"
        globals()[title] = type(title, (AdapterContract,), {"adapter": name})
