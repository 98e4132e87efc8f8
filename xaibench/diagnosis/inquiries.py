"""Searches that need a live model, run side by side so that each round costs one call."""

from collections.abc import Callable, Generator, Sequence
from itertools import islice

from xaibench.data.rows import Rows
from xaibench.rules.rule import Answers

type Inquiry[T] = Generator[list[Rows], list[Answers], T]
"""Yields rows, is sent their answers, and returns what it found.

An answer is UNKNOWN where the budget is spent or the model is not at hand.
"""


def together[T](inquiries: Sequence[Inquiry[T]]) -> Inquiry[list[T]]:
    found: dict[int, T] = {}
    replies: dict[int, list[Answers] | None] = dict.fromkeys(range(len(inquiries)))
    while True:
        questions = {}
        for number, reply in replies.items():
            try:
                questions[number] = inquiries[number].send(reply)  # type: ignore[arg-type]
            except StopIteration as done:
                found[number] = done.value
        if not questions:
            return [found[number] for number in range(len(inquiries))]
        answers = iter((yield [rows for asked in questions.values() for rows in asked]))
        replies = {number: list(islice(answers, len(asked))) for number, asked in questions.items()}


def conduct[T](inquiry: Inquiry[T], ask: Callable[[list[Rows]], list[Answers]]) -> T:
    try:
        questions = next(inquiry)
        while True:
            questions = inquiry.send(ask(questions))
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
