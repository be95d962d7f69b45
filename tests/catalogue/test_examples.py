"""Each bundled recipe's examples, through the contract kit and against the real tool."""

from pytest_defence.adapters.recipe import Recipe
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.contracts import AdapterContract


class Bundled(AdapterContract):
    """What is asked of our own recipes, beyond what is asked of anyone's."""

    def test_clean_is_never_assumed(self, run_adapter):
        trials = self._trials(run_adapter)
        assert trials.alone(trials.good).only["evidence"] != "assumed"

    def test_a_recipe_that_fixes_has_fixed(self):
        assert bundled(self.adapter).fixes == (self.fixed is not None)


for name in BUNDLED:
    if isinstance(bundled(name), Recipe):
        title = f"Test_{name.replace('-', '_')}"
        globals()[title] = type(title, (Bundled,), {"adapter": name})
