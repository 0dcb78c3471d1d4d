"""Which cells a command line selects. No process is started."""

from pathlib import Path

import pytest

from noxrig import config
from noxrig.config.job import ExecutorKind, Tier
from noxrig.errors import UsageError
from noxrig.machine.python_versions import Python
from noxrig.run import selection
from noxrig.run.selection import Selection
from noxrig.workspace import Workspace

CONFIG = b"""
python: [3.11, 3.12]
jobs:
  unit:
  slow: {tier: continuous, python: 3.12}
  cover: {tier: nightly, python: 3.12, needs: unit}
"""


def select(wanted, **options):
    return selection.select(Workspace(config.parse(Path("absent"), CONFIG)).projects, wanted, **options)


@pytest.mark.parametrize(
    ("wanted", "ids"),
    [
        (Selection(tier=Tier.PRESUBMIT), "unit-3.11 unit-3.12"),
        (Selection(tier=Tier.CONTINUOUS), "unit-3.11 unit-3.12 slow-3.12"),
        (Selection(pythons=[Python(11)]), "unit-3.11"),
        (Selection(["slow", "unit-3.11"], tier=Tier.PRESUBMIT), "unit-3.11 slow-3.12"),
        (Selection(["cover"]), "unit-3.11 unit-3.12 cover-3.12"),
        (Selection(["cover"], [Python(12)]), "unit-3.12 cover-3.12"),
    ],
)
def test_names_tiers_pythons_and_needs_select_in_the_order_of_the_file(wanted, ids):
    assert [cell.id for cell in select(wanted)] == ids.split()


def test_needs_can_be_left_out_and_the_executor_replaced():
    (cell,) = select(Selection(["cover"], executor=ExecutorKind.DOCKER), with_needs=False)
    assert (cell.id, cell.job.executor) == ("cover-3.12", ExecutorKind.DOCKER)


@pytest.mark.parametrize(
    "wanted", [Selection(["unti"]), Selection(["slow-3.11"]), Selection([], [Python(9)])]
)
def test_selecting_nothing_is_an_error(wanted):
    with pytest.raises(UsageError):
        select(wanted)
