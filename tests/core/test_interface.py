import pytest

from fitserve_core.model.card import Card, Column, Target, TargetCard, TensorSpec
from fitserve_core.model.heads import Heads
from fitserve_core.model.interface import interface_changes

PRICE, SOLD = Target("price", "regression"), Target("sold", "classification", ("no", "yes"))


def network(takes=(None, 3), gives=(None, 1), dtype="float32"):
    return Card(kind="imported", inputs=(TensorSpec("x", dtype, takes),), outputs=(TensorSpec("y", "float32", gives),))


def table(columns="ab", targets=(PRICE,), kind="table"):
    inputs = tuple(TensorSpec(name, "float64", (None,)) for name in columns)
    described = tuple(Column(name, "number") for name in columns)
    card = Card(kind=kind, inputs=inputs, outputs=Heads(targets).specs, columns=described)
    return card.with_targets(list(map(TargetCard, targets)))


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        (network(), network(), []),
        (network(), network(takes=(None, None)), []),
        (network(gives=(None, None)), network(), []),
        (table(), table(kind="imported"), []),
        (table(targets=(PRICE, SOLD)), table(targets=(SOLD, PRICE)), []),
        (network(takes=(None, None)), network(), ["the input 'x' is now float32 [-1, 3], not float32 [-1, -1]"]),
        (network(), network(dtype="float64"), ["the input 'x' is now float64 [-1, 3], not float32 [-1, 3]"]),
        (network(), network(gives=(None,)), ["the output 'y' is now float32 [-1], not float32 [-1, 1]"]),
        (table(), table("ba"), ["its columns are in another order"]),
        (table(), table(targets=(PRICE, SOLD)), ["it also predicts 'sold'"]),
        (
            table(targets=(PRICE, SOLD)),
            table(targets=(PRICE, Target("sold", "classification", ("yes", "no")))),
            ["for 'sold', its classes are in another order"],
        ),
        (
            network(),
            table(),
            ["it gives 'value', 'lower', 'upper', not 'y'", "it takes the column 'a' and 1 more, not the tensor 'x'"],
        ),
    ],
)
def test_only_what_a_caller_would_meet_is_a_change(old, new, changes):
    assert interface_changes(old, new) == changes
