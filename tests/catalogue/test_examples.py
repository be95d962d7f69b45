"""Each bundled recipe's examples, through the contract kit and against the real tool."""

import pytest

from pytest_defence.adapters.recipe import Recipe
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.contracts import AdapterContract

pytestmark = pytest.mark.catalogue


class Bundled(AdapterContract):
    """What is asked of our own recipes, beyond what is asked of anyone's."""

    def test_clean_is_never_assumed(self, run_adapter):
        trials = self._trials(run_adapter)
        assert trials.alone(trials.good).only["evidence"] != "assumed"

    def test_a_recipe_that_fixes_has_fixed(self):
        assert bundled(self.adapter).fixes == (self.fixed is not None)


def kind_of_runner(recipe):
    return recipe.rewrites, recipe.batch_size == 1, recipe.scope


# What becomes of a tool that is absent, crashes or hangs does not depend on a recipe's data.
ENGINE_CLAUSES = [
    f"test_{fault}_tool_is_never_clean" for fault in ("absent", "crashing", "hanging")
]
# The first three are played by scripts, and uv-lock needs a project beside each of its files.
TESTED_ELSEWHERE = ("hadolint", "phpstan", "rector", "uv-lock")
kinds_tested = set()
for name in BUNDLED:
    if name not in TESTED_ELSEWHERE and isinstance(recipe := bundled(name), Recipe):
        members = {"adapter": name}
        if (kind := (type(recipe), kind_of_runner(recipe))) in kinds_tested:
            members |= dict.fromkeys(ENGINE_CLAUSES)
        kinds_tested.add(kind)
        title = f"Test_{name.replace('-', '_')}"
        globals()[title] = type(title, (Bundled,), members)
