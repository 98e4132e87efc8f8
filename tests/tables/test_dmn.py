import re
from xml.sax.saxutils import escape

import pandas as pd
import pytest

import xaibench as xb

NAMESPACES = [
    "http://www.omg.org/spec/DMN/20151101/dmn.xsd",
    "http://www.omg.org/spec/DMN/20180521/MODEL/",
    "https://www.omg.org/spec/DMN/20191111/MODEL/",
    "https://www.omg.org/spec/DMN/20211108/MODEL/",
    "https://www.omg.org/spec/DMN/20230324/MODEL/",
]
WEIGHT = xb.Real("parcel weight", 0, 50)
ROWS = [
    ["< 2", "", "false", '"post"', "1"],
    ["< 20", '"near","far"', "-", '"van"', "2"],
    ["-", '"abroad"', "true", '"air"', "3"],
]
PARCELS = pd.DataFrame(
    [[1, "near", False], [2, "far", False], [1, "abroad", True], [20, "near", True]],
    columns=["parcel weight", "zone", "fragile"],
)


def text(tag, content):
    return f"<{tag}><text>{escape(content)}</text></{tag}>"


def dmn(rows=ROWS, hit_policy="FIRST", namespace=NAMESPACES[-1]):
    rules = "".join(
        "<rule><description>A note</description>"
        + "".join(text("inputEntry" if i < 3 else "outputEntry", c) for i, c in enumerate(row))
        + "</rule>"
        for row in rows
    )
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<definitions xmlns="{namespace}" xmlns:vendor="urn:vendor" name="parcels">
  <itemDefinition name="tZone">
    <typeRef>string</typeRef>{text("allowedValues", '"near","far","abroad"')}
  </itemDefinition>
  <decision id="d1" name="Shipping"><decisionTable hitPolicy="{hit_policy}">
    <input><inputExpression typeRef="number"><text>parcel weight</text></inputExpression></input>
    <input><inputExpression><text>zone</text></inputExpression></input>
    <input><inputExpression typeRef="feel:boolean"><text>fragile</text></inputExpression></input>
    <output name="carrier">{text("outputValues", '"air","van","post","truck"')}
      {text("defaultOutputEntry", '"truck"')}</output>
    <output name="days"/>
    {rules}<vendor:rule/>
  </decisionTable></decision>
  <inputData name="zone"><variable name="zone" typeRef="tZone"/></inputData>
</definitions>"""


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        (tmp_path / "table.dmn").write_text(content, encoding)
        options = {"variables": [WEIGHT], "output": "carrier"} | options
        return xb.from_dmn(tmp_path / "table.dmn", **options)

    return read


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_every_version_is_read_with_its_types_and_its_default(read, namespace):
    table = read(dmn(namespace=namespace))
    assert table.label(PARCELS).tolist() == ["post", "van", "air", "truck"]
    assert list(map(repr, table.variables.values())) == [
        repr(WEIGHT),
        "Category('zone', ['near', 'far', 'abroad'])",
        "Boolean('fragile')",
    ]
    assert (table.name, list(table.rules)[-1], table.gaps) == ("Shipping", "otherwise", [])


def test_another_output_has_its_own_outcomes_and_no_default(read):
    table = read(dmn(), output="days")
    assert table.label(PARCELS).tolist() == [1, 2, 3, pd.NA]
    assert {"parcel weight": "[20..50]", "zone": '"near", "far"'} in [g.cells for g in table.gaps]


def test_priority_follows_the_listed_values_of_any_output(read):
    assert read(dmn(hit_policy="PRIORITY")).label(PARCELS)[0] == "van"
    assert read(dmn(hit_policy="PRIORITY"), output="days").label(PARCELS)[0] == 2
    tied = [*ROWS, ["< 5", "-", "-", '"van"', "4"]]
    with pytest.raises(ValueError, match=r"row 2 and row 4 both match .* outcomes 2 and 4"):
        read(dmn(tied, "PRIORITY"), output="days")


def test_categories_come_from_the_cells_where_no_list_gives_them(read):
    table = read(dmn().replace('typeRef="tZone"', ""))
    assert table.variables["zone"].values == ["abroad", "far", "near"]


def test_the_files_own_encoding_is_used(read):
    content = dmn().replace("UTF-8", "UTF-16").replace("van", "vélo")
    assert read(content, "utf-16").label(PARCELS)[1] == "vélo"


def test_one_of_several_decisions_is_picked_by_name_or_id(read):
    [decision] = re.findall("<decision .*</decision>", dmn(), re.DOTALL)
    other = decision.replace('"d1" name="Shipping"', '"d2" name="Bikes"').replace("van", "bike")
    both = dmn().replace(decision, decision + other)
    assert [read(both, decision=d).label(PARCELS)[1] for d in ("d1", "Bikes")] == ["van", "bike"]
    with pytest.raises(ValueError, match=r"decision= must name one of .*'Shipping', 'Bikes'"):
        read(both)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("FIRST", "COLLECT", "COLLECT takes several rows"),
        ("FIRST", "OUTPUT ORDER", "OUTPUT ORDER takes several rows"),
        ('hitPolicy="FIRST"', "", "row 1 and row 2 both match.*'unique'"),
        ("&lt; 20", "&lt; limit", "row 2, column 'parcel weight'.*expressions are not read"),
        ("&lt; 20", "&lt; 1,000", "row 2, column 'parcel weight'.*ambiguous"),
        ('<text>"abroad"', "<text>abroad", "row 3, column 'zone'.*no quotes"),
        ('<text>"abroad"', '<text>"Abroad"', "row 3, column 'zone'.*not one of"),
        ('<text>"van"', '<text>"v" + "an"', "row 2, column 'carrier'.*expressions are not read"),
        ('<text>"van"', '<text>"vna"', "row 2, column 'carrier'.*allowed values"),
        ("<text>fragile", "<text>fragile or heavy", "'fragile or heavy' is an expression"),
        ("parcel weight", "weight", "'weight' is no Boolean or category"),
        ('<text>"near","far","abroad"', '<text>not("near")', "does not list all the values"),
        ("<inputEntry><text>-</text></inputEntry>", "", "row 2 has 2 inputEntry elements for 3"),
        ("<text>false</text>", "false", "row 1 has an inputEntry whose content"),
        ("<inputEntry>", '<inputEntry expressionLanguage="juel">', "Only FEEL"),
        ('name="days"', 'name="carrier"', "output= must name one"),
        ("decisionTable", "literalExpression", "no decision that is a decision table"),
        ("20230324", "20130901", "not a DMN 1.1 to 1.5 file"),
        ("</definitions>", "", "is damaged"),
        ("UTF-8", "no-such-encoding", "is damaged"),
        ("<definitions", '<!DOCTYPE d [<!ENTITY a "b">]><definitions', "entities"),
        ("A note", "x" * 2_000_000, "limit of 5,000,000 bytes"),
    ],
    ids=lambda value: value[:25],
)
def test_a_bad_file_is_refused_with_its_cause(read, old, new, complaint):
    with pytest.raises(ValueError, match=complaint):
        read(dmn().replace(old, new))
