"""One cell of a table, read as DMN unary tests: `< 18`, `[18..65)`, `"a","b"`, `not(...)`, `-`.

The grammar finds operators and literals. What a literal means depends on the column's variable,
and anything that is no value of it is an error. So no cell is ever executed.
"""

import datetime
import re
import unicodedata
from functools import cache
from typing import Any, NamedTuple

import lark

from xaibench.logic.expressions import COMPARISONS, Condition, Symmetric, Variable
from xaibench.logic.variables import Boolean, Category, Date, Number

LONGEST_CELL = 20_000
ANYTHING = ("", "-", "\N{EN DASH}", "\N{EM DASH}", "\N{MINUS SIGN}")
TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
SYMBOLS = {"≥": ">=", "≤": "<=", "≠": "!=", "<>": "!=", "=": "=="}
NUMBER = re.compile(r"[-+]?(\d+(\.\d+)?|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)
GRAMMAR = r"""
    start: NOT tests ")" | tests
    tests: test ("," test)*
    test: SYMBOL? literal | opening literal ".." literal closing
    !?opening: "[" | "]" | "("
    !?closing: "[" | "]" | ")"
    ?literal: QUOTED | BARE | _DATE QUOTED ")"

    NOT.2: /not\s*\(/i
    _DATE.2: /date\s*\(/
    SYMBOL: /<=|>=|!=|<>|[<>=≥≤≠]/
    QUOTED.2: /"([^"\\]|\\["\\])*"/ | /[“”„][^“”„"]*[“”"]/ | /['\u2018][^'\u2019]*['\u2019]/
    BARE: /(?!\s)([^,"“”„()\[\]<>=!≥≤≠.]|\.(?!\.))+/
    %ignore /\s+/
"""


class Literal(NamedTuple):
    text: str
    quoted: bool


NULL = Literal("null", quoted=False)


class Parsed(NamedTuple):
    """Any of `tests` may hold. Each is one comparison, or the two of an interval."""

    negated: bool
    tests: list[list[tuple[str, Literal]]]

    @property
    def literals(self) -> list[Literal]:
        return [literal for test in self.tests for _, literal in test]

    @property
    def is_list(self) -> bool:
        return not self.negated and all(test[0][0] == "==" for test in self.tests)


def parse(text: str) -> Parsed:
    if len(text) > LONGEST_CELL:
        raise ValueError(f"it is past the limit of {LONGEST_CELL:,} characters")
    try:
        tree: Any = _parser().parse(text)
    except lark.UnexpectedInput:
        raise ValueError(
            'it is not a unary test such as < 18, [18..65), "a","b", not("a") or -'
        ) from None
    *negation, tests = tree.children
    return Parsed(bool(negation), [_comparisons(test.children) for test in tests.children])


def read_cell(cell: object, variable: Variable, bare_words: bool) -> Condition | None:
    """None for a cell that anything matches. A spreadsheet's words need no quotes."""
    if cell is None:
        return None
    if not isinstance(cell, str):
        return _compared(variable, "==", _stored_value(cell, variable))
    text = cell.strip()
    if bare_words and isinstance(variable, Category) and text in variable.values:
        return _whole_word(text, variable)
    if text in ANYTHING:
        return None
    parsed = parse(text)
    if isinstance(variable, Number):
        _refuse_ambiguous_numbers(text, variable, bare_words)
    parts: list[Condition] = []
    listed = []
    for test in parsed.tests:
        symbol, literal = test[0]
        if literal == NULL and symbol in ("==", "!="):
            parts.append(variable.isna() if symbol == "==" else variable.notna())
        elif isinstance(variable, Category) and symbol == "==":
            listed.append(_category(literal, variable, bare_words))
        else:
            parts.append(_test(test, variable, bare_words))
    if isinstance(variable, Category) and listed:
        parts.append(variable.isin(listed) if listed[1:] else variable == listed[0])
    condition = joined("|", parts)
    return ~condition if parsed.negated else condition


def joined(symbol: str, parts: list[Condition]) -> Condition:
    """With `&` or `|`, as one flat gate however many parts there are."""
    if len(parts) == 1:
        return parts[0]
    counts = [len(parts)] if symbol == "&" else range(1, len(parts) + 1)
    return Symmetric(f" {symbol} ".join(part.bracketed for part in parts), symbol, parts, counts)


def number_in(text: str) -> float | None:
    text = re.sub(r"^[-\N{MINUS SIGN}]\s*", "-", text)
    return float(text) if NUMBER.fullmatch(text) else None


@cache
def _parser() -> lark.Lark:
    return lark.Lark(GRAMMAR, parser="lalr")


def _comparisons(tokens: list[Any]) -> list[tuple[str, Literal]]:
    if len(tokens) == 4:
        opening, low, high, closing = tokens
        return [
            (">=" if opening == "[" else ">", _literal(low)),
            ("<=" if closing == "]" else "<", _literal(high)),
        ]
    symbol = str(tokens[0]) if tokens[1:] else "="
    return [(SYMBOLS.get(symbol, symbol), _literal(tokens[-1]))]


def _literal(token: lark.Token) -> Literal:
    if token.type == "BARE":
        return Literal(token.strip(), False)
    return Literal(re.sub(r'\\(["\\])', r"\1", token[1:-1]), True)


def _test(test: list[tuple[str, Literal]], variable: Variable, bare_words: bool) -> Condition:
    if not isinstance(variable, Number) and test[0][0] not in ("==", "!="):
        raise ValueError(f"the values of {variable!r} have no order")
    bounds = [(symbol, _value(literal, variable, bare_words)) for symbol, literal in test]
    if bounds[1:] and bounds[0][1] > bounds[1][1]:
        raise ValueError("the interval starts above its end")
    return joined("&", [_compared(variable, symbol, value) for symbol, value in bounds])


def _compared(variable: Any, symbol: str, value: Any) -> Condition:
    if isinstance(variable, Boolean):
        return variable if value == (symbol == "==") else ~variable
    if symbol == "==" and isinstance(value, float) and variable.size != float("inf") and value % 1:
        raise ValueError(f"{variable!r} takes whole numbers, so it never equals {value}")
    condition: Condition = COMPARISONS[symbol](variable, value)
    return condition


def _value(literal: Literal, variable: Variable, bare_words: bool) -> Any:
    if isinstance(variable, Category):
        return _category(literal, variable, bare_words)
    value: Any
    if isinstance(variable, Date):
        is_day = re.fullmatch(r"\d{4}-\d\d-\d\d( 00:00:00)?", literal.text)
        value = datetime.date.fromisoformat(literal.text[:10]) if is_day else None
        expected = "a date such as 2024-03-31"
    elif isinstance(variable, Boolean):
        value = None if literal.quoted and not bare_words else TRUTHS.get(literal.text.lower())
        expected = "true or false"
    else:
        value, expected = None if literal.quoted else number_in(literal.text), "a plain number"
    if value is None:
        raise ValueError(f"{literal.text!r} is not {expected}, and expressions are not read")
    return value


def _category(literal: Literal, variable: Category, bare_words: bool) -> str | int:
    if literal.text in variable.codes and (literal.quoted or bare_words):
        return literal.text
    for form in ("NFC", "NFD"):  # An accent has two encodings that look the same.
        word = unicodedata.normalize(form, literal.text)
        if word in variable.codes and (literal.quoted or bare_words):
            return word
    if not literal.quoted and (number := number_in(literal.text)) in variable.values:
        return variable.values[variable.values.index(number)]
    if literal.quoted or bare_words:
        raise ValueError(f"{literal.text!r} is not one of {variable.values}")
    raise ValueError(f"{literal.text} has no quotes, so it is an expression, and none is read")


def _stored_value(cell: Any, variable: Variable) -> Any:
    """A cell that a spreadsheet keeps as a number, a Boolean or a date."""
    is_bool, is_number = isinstance(cell, bool), isinstance(cell, int | float)
    if isinstance(variable, Category):
        # A spreadsheet turns the words 1 and TRUE into a number and a Boolean.
        spelled = str(cell).lower().removesuffix(".0")
        found = [value for value in variable.values if str(value).lower() == spelled]
        if len(found) == 1:
            return found[0]
    elif isinstance(variable, Date):
        if isinstance(cell, datetime.date):
            return cell
    elif is_number and (cell in (0, 1) if isinstance(variable, Boolean) else not is_bool):
        return cell
    raise ValueError(f"it is not a value of {variable!r}")


def _whole_word(text: str, variable: Category) -> Condition:
    """A cell that spells out one value, which may hold any character: `< 1 year`."""
    words = [word.strip() for word in text.split(",")]
    if text in (*ANYTHING, "null") or (words[1:] and set(words) <= set(variable.values)):
        raise ValueError("it is ambiguous, being both a test and a value. Put values in quotes")
    return variable == text


def _refuse_ambiguous_numbers(text: str, variable: Number, typed_freely: bool) -> None:
    thousands = re.search(r"(?<![\d.])\d{1,3},\d{3}(?!\d)", text)
    fraction = variable.size == float("inf") and re.search(r"(?<![\d.,])\d+,\d+(?![\d,.])", text)
    if (found := thousands or fraction) and not isinstance(variable, Date):
        raise ValueError(
            f"{found[0]} is ambiguous. Write one number with no comma, "
            "or a list with a space after each comma"
        )
    if "..." in text:
        raise ValueError("three dots are ambiguous. An interval has two: [0..5] or [0..0.5]")
    for digits in re.findall(r"(?<!\d)(?<!\d\.)[1-9]\d{0,2}\.\d{3}(?!\d)", text) * typed_freely:
        if (grouped := int(digits.replace(".", ""))) <= max(variable.high, -variable.low):
            raise ValueError(f"{digits} is ambiguous. Write {grouped} or {digits}0")
