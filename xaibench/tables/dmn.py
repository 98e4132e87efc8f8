"""One decision table from a DMN file."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from xaibench.data.inference import by_name
from xaibench.logic.expressions import Variable
from xaibench.logic.policy import Label
from xaibench.logic.variables import Boolean, Category
from xaibench.tables.entries import (
    Written,
    check_size,
    checked_hit_policy,
    entries_of,
    read_outcome,
    reading,
)
from xaibench.tables.table import Table
from xaibench.tables.unary import ANYTHING, NULL, TRUTHS, Literal, number_in, parse

MAX_BYTES = 5_000_000
ROOT = re.compile(
    r"(\{https?://www\.omg\.org/spec/DMN/(20151101|20180521|20191111|20211108|20230324)/.*\})"
    "definitions"
)
"""DMN 1.1 to 1.5."""
NAME = re.compile(r"(?!.*\b(and|or|in|if)\b)[^\W\d][\w .]*")


def from_dmn(
    path: str | os.PathLike[str],
    *,
    variables: Iterable[Variable] = (),
    decision: str | None = None,
    output: str | None = None,
    irrelevant: Iterable[Variable] = (),
    labels: tuple[Label, ...] | None = None,
    name: str | None = None,
) -> Table:
    """A Problem with one rule per row of a decision table in a DMN 1.1 to 1.5 file.

    Args:
        variables: For the inputs that are numbers or dates. Booleans and categories are inferred,
            unless they are here too.
        decision: Its name or id, where the file has several tables.
        output: Its name, where the table has several.
        irrelevant: Variables that the model sees and the table does not use.
        labels: The outcomes from worst to best.
    """
    root = _root(Path(path))
    title, table = _decision_table(root, decision)
    hit_policy = checked_hit_policy(table.get("hitPolicy", "unique"))
    inputs, outputs, rules = map(table.findall, ("input", "output", "rule"))
    check_size(len(rules), len(inputs))
    chosen = _output_number(outputs, output)
    rows = [f"row {number + 1}" for number in range(len(rules))]
    cells = [_entries(*each, "inputEntry", len(inputs)) for each in zip(rows, rules, strict=True)]
    declared, columns = by_name(variables), []
    for element, column in zip(inputs, zip(*cells, strict=True), strict=True):
        header = " ".join(_text(element.find("inputExpression")).split()) or element.get(
            "label", ""
        )
        try:
            columns.append(declared[header])
        except KeyError:
            columns.append(_inferred(root, element, header, dict(zip(rows, column, strict=True))))

    listed = _listed_outcomes(root, outputs, title)
    if hit_policy == "priority" and not listed:
        raise ValueError("the hit policy PRIORITY needs an output that lists its outputValues")
    written = []
    for row, rule, own in zip(rows, rules, cells, strict=True):
        results = _entries(row, rule, "outputEntry", len(outputs))
        label = _outcome(row, outputs[chosen], title, results[chosen])
        # Each output that lists its values ranks the rows, and an earlier one counts for more.
        places = [
            _place(row, outputs[n], title, results[n], values)
            for n, values in listed.items()
            if hit_policy == "priority" or n == chosen
        ]
        written.append(Written(row, own, label, tuple(places) if hit_policy == "priority" else ()))
    default = _text(outputs[chosen].find("defaultOutputEntry"))
    otherwise = None
    if default not in (*ANYTHING, "null"):
        otherwise = _outcome("the default", outputs[chosen], title, default)
    entries = entries_of(written, columns, hit_policy, otherwise, bare_words=False)
    return Table(entries, columns, hit_policy, irrelevant, labels, name or title)


def _root(path: Path) -> Element:
    """With DMN's own namespace taken off the tags, so that a vendor's elements match nothing."""
    with path.open("rb") as file:
        if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise ValueError(f"{path} is past the limit of {MAX_BYTES:,} bytes for a DMN file")
    try:
        root: Element = ElementTree.fromstring(content)
    except DefusedXmlException:
        raise ValueError(f"{path} declares XML entities, which are not read") from None
    except (ParseError, LookupError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not XML: {error}") from None
    if not (found := ROOT.fullmatch(root.tag)):
        raise ValueError(f"{path} is not a DMN 1.1 to 1.5 file: its root element is {root.tag}")
    for element in root.iter():
        element.tag = element.tag.removeprefix(found[1])
    return root


def _decision_table(root: Element, wanted: str | None) -> tuple[str, Element]:
    decisions = root.findall("decision")
    tables = [each for each in decisions if each.find("decisionTable") is not None]
    found = [d for d in decisions if wanted in (d.get("name"), d.get("id"))] if wanted else tables
    if not tables:
        raise ValueError("the file has no decision that is a decision table")
    if len(found) != 1 or (table := found[0].find("decisionTable")) is None:
        names = [each.get("name") or each.get("id") for each in tables]
        raise ValueError(f"decision= must name one of the file's tables {names}, not {wanted!r}")
    for element in (root, *table.iter()):
        language = element.get("expressionLanguage", "feel")
        if "feel" not in language.lower() and element.tag != "inputExpression":
            raise ValueError(f"the table has expressions in {language}. Only FEEL is read")
    return found[0].get("name") or found[0].get("id", "decision"), table


def _output_number(outputs: Sequence[Element], wanted: str | None) -> int:
    found = [n for n, o in enumerate(outputs) if wanted in (None, o.get("name"), o.get("label"))]
    if len(found) != 1:
        names = [each.get("name") or each.get("label") for each in outputs]
        raise ValueError(f"output= must name one of the table's outputs {names}, not {wanted!r}")
    return found[0]


def _text(element: Element | None) -> str:
    text = None if element is None else element.find("text")
    return "" if text is None else "".join(text.itertext()).strip()


def _entries(row: str, rule: Element, tag: str, expected: int) -> list[str]:
    if len(found := rule.findall(tag)) != expected:
        raise ValueError(f"{row} has {len(found)} {tag} elements for {expected} columns")
    # Read as blank, a damaged entry would match anything.
    if any((e.text or "").strip() or (len(e) and e.find("text") is None) for e in found):
        raise ValueError(f"{row} has an {tag} whose content is not in a text element")
    return list(map(_text, found))


def _type_of(root: Element, type_name: str, listed: str) -> tuple[str, str]:
    """The built-in type behind a name, and the values that are allowed, if any are listed."""
    definitions = {each.get("name"): each for each in root.findall("itemDefinition")}
    while (item := definitions.pop(type_name := type_name.split(":")[-1], None)) is not None:
        type_name = (item.findtext("typeRef") or "").strip()
        listed = listed or _text(item.find("allowedValues")) or _text(item.find("typeConstraint"))
    return type_name.lower(), listed


def _inferred(root: Element, element: Element, name: str, cells: dict[str, str]) -> Variable:
    if not NAME.fullmatch(name):
        raise ValueError(
            f"the input {name!r} is an expression, and none is read. Compute it in a column of "
            "that name, and put its variable in variables="
        )
    sources = [*element.findall("inputExpression"), *root.findall("inputData/variable")]
    types = [each.get("typeRef") for each in sources if each.get("name", name) == name]
    kind, listed = _type_of(root, next(filter(None, types), ""), _text(element.find("inputValues")))
    parsed = {}
    for row, cell in {"the allowed values": listed, **cells}.items():
        if cell not in ANYTHING:
            with reading(row, name, cell):
                parsed[row] = parse(cell)
    literals = [literal for each in parsed.values() for literal in each.literals]
    missing = NULL in literals
    plain = {literal.text for literal in literals if not literal.quoted and literal != NULL}
    if kind == "boolean" or (kind in ("", "any") and plain and plain <= {"true", "false"}):
        return Boolean(name, missing=missing)
    if kind not in ("string", "", "any") or (kind != "string" and plain):
        raise ValueError(
            f"the input {name!r} is no Boolean or category, so it needs a range: give "
            f"variables=[xb.Integer({name!r}, low, high)], or an xb.Real or xb.Date"
        )
    known = [parsed["the allowed values"]] if listed not in ANYTHING else list(parsed.values())
    values = list(dict.fromkeys(x.text for each in known for x in each.literals if x.quoted))
    if len(values) < 2 or not all(each.is_list or each.literals == [NULL] for each in known):
        raise ValueError(
            f"the file does not list all the values of the input {name!r}: give "
            f"variables=[xb.Category({name!r}, [...])]"
        )
    return Category(name, values if listed not in ANYTHING else sorted(values), missing=missing)


def _listed_outcomes(root: Element, outputs: Sequence[Element], title: str) -> dict[int, list[Any]]:
    """For the outputs whose allowed values are a plain list."""
    found = {}
    for number, output in enumerate(outputs):
        _, listed = _type_of(root, output.get("typeRef", ""), _text(output.find("outputValues")))
        if listed not in ANYTHING:
            with reading("the allowed values", output.get("name", title), listed):
                parsed = parse(listed)
            if parsed.is_list:
                found[number] = list(map(_constant, parsed.literals))
    return found


def _constant(literal: Literal) -> object:
    number = number_in(literal.text)
    unquoted = TRUTHS.get(literal.text) if number is None else number
    return literal.text if literal.quoted else unquoted


def _outcome(row: str, output: Element, title: str, text: str) -> Label:
    with reading(row, output.get("name", title), text):
        return read_outcome(text, bare_words=False)


def _place(row: str, output: Element, title: str, text: str, values: list[Any]) -> int:
    with reading(row, output.get("name", title), text):
        if (value := _constant(parse(text).literals[0])) not in values:
            raise ValueError(f"it is not one of the allowed values {values}")
    return values.index(value)
