"""Any attrs class that the model may come to hold is read as attrs would build it."""

import attrs
import pytest

from reconcile import InvalidInput
from reconcile.model.objects import Open
from reconcile.wire.records import structure


@attrs.frozen(kw_only=True)
class Sample(Open):
    step_names: tuple[str, ...] = attrs.Factory(lambda: ("first",))
    weight: int = attrs.field(default=0, validator=attrs.validators.le(100))
    either: bool | tuple[str, ...] | None = None


def test_factories_unions_and_unknown_fields():
    assert structure(Sample, {"either": True, "stepNames": None}) == Sample(either=True)
    assert structure(Sample, {"either": ["a"]}).either == ("a",)
    assert structure(Sample, {"newer": 1}).extra == {"newer": 1}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"weight": 101}, "'weight' must be <= 100"),
        ({"either": 5}, "either: expected"),
        ({"stepNames": [5]}, r"stepNames\[0\]"),
    ],
)
def test_errors(data, message):
    with pytest.raises(InvalidInput, match=message):
        structure(Sample, data)
