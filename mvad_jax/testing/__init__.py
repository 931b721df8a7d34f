"""The contract that every detector keeps, as pytest tests that any package can run.

In a test file, write `from mvad_jax.testing.contract import *` and `CASES = [Case(MyDetector)]`.
"""

import pytest

pytest.register_assert_rewrite("mvad_jax.testing.contract")
