from enum import StrEnum

import pytest
from attrs import frozen, make_class

from mailward.domain.shared.json_schema import NamedSchemas, schema_of
from mailward.domain.usecases.shared.paging import Page


class Colour(StrEnum):
    RED = "red"


@frozen
class Lamp:
    colour: Colour
    watts: int = 40


@frozen
class Shelf:
    lamps: tuple[Lamp, ...]
    label: str = ""


def test_each_record_and_choice_is_defined_once_under_its_name():
    schemas = NamedSchemas("#/")

    assert schemas.of(Page[Shelf] | None, output=True) == {
        "anyOf": [{"$ref": "#/ShelfPage"}, {"type": "null"}]
    }
    assert set(schemas.definitions) == {"ShelfPage", "Shelf", "Lamp", "Colour"}
    assert schemas.definitions["ShelfPage"]["properties"]["items"]["items"] == {"$ref": "#/Shelf"}
    assert schemas.definitions["Shelf"]["required"] == ["lamps", "label"]


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_a_record_that_goes_both_ways_requires_only_what_a_request_needs(order):
    schemas = NamedSchemas("#/")
    for output in order:
        schemas.of(Shelf, output=output)

    assert [schemas.definitions[name]["required"] for name in ("Shelf", "Lamp")] == [["lamps"], ["colour"]]


def test_two_records_cannot_share_a_name():
    schemas = NamedSchemas("#/")
    schemas.of(Shelf)

    with pytest.raises(TypeError, match=r"one schema name.*\.Lamp"):
        schemas.of(make_class("Lamp", []), output=True)


def test_a_tools_schema_refers_to_nothing():
    lamp, shelf = schema_of(Lamp | Shelf | None)["anyOf"]

    assert shelf["properties"]["lamps"]["items"] == lamp
    assert lamp["properties"]["colour"] == {"type": "string", "enum": ["red"]}
