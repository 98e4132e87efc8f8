"""The test module from which xaibench 0.1.0 wrote the two files beside it, as test_old.py."""

import os

import pandas as pd

import xaibench as xb

AGE = int(os.environ.get("AGE", 18))
age = xb.Integer("age", 0, 100)
problem = xb.Problem({"adult": age >= 18, "Größe": xb.Boolean("tall")})
policy = xb.Problem({"adult": age >= 18}, sufficient=False)
adults = pd.DataFrame({"age": range(18, 100)})


def test_sufficient(rationale):
    rationale.audit(problem, lambda X: (X.age >= AGE) & X.tall, rows=400)


def test_necessary(rationale):
    rationale.audit(policy, lambda X: X.age >= AGE, rows=400, background=adults)


def test_unsteady(rationale):
    rationale.audit(problem, lambda X: (X.age >= 18 * (1 - rationale.seed % 2)) & X.tall, rows=400)
