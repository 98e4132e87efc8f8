from itertools import product

import pandas as pd

import xaibench as xb


def test_tort_holds_on_112_rows():
    problem = xb.catalog.tort()
    X = pd.DataFrame(product([False, True], repeat=10), columns=list(problem.variables))
    duty = X.eval(
        "dmg & cau & (vun | ((vst | vrt) & ~jus)) & (ift | ila | ico) & (~vst | prp)",
    )
    assert duty.sum() == 112
    assert xb.coverage(problem, X, duty).contradictions == 0
