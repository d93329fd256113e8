"""The learner's public API is documented with examples, which `tests/test_doctests.py` runs."""

import inspect

import pytest

import labelworth as lw
from labelworth import contract

INTERNAL = {
    "check_index",
    "was_screened",
    "decline",
    "set_seen",
    "query_context",
    "withhold",
    "load_items",
}
INTERNAL |= {"has_learned", "was_chosen", "leave_one_out", "leave_groups_out", "near_copies"}
FUNCTIONS = [
    contract.check_model,
    contract.check_strategy,
    *(
        member
        for owner in (lw.Learner, lw.Utility)
        for name, member in inspect.getmembers(owner, inspect.isroutine)
        if not name.startswith("_") and name not in {*INTERNAL, "load"}
    ),
]
CLASSES = [lw.Learner, lw.Utility, lw.LabelCosts, lw.NumberLoss, lw.Scale, lw.Source]


@pytest.mark.parametrize("public", FUNCTIONS + CLASSES, ids=lambda public: public.__qualname__)
def test_a_public_name_documents_its_arguments_and_has_an_example(public):
    text, signature = inspect.getdoc(public), inspect.signature(public)
    assert [name for name in signature.parameters if f"{name}: " not in text] in ([], ["self"])
    assert "Example:" in text
    assert ("Returns:" in text) == (signature.return_annotation not in ("None", None))
