"""Each library's model, asked through `xb.Model`, says what it says when called by hand."""

import subprocess
import sys

import catboost
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xaibench as xb
from xaibench.models.training import fit, fresh_copy

torch, nn = pytest.importorskip("torch"), pytest.importorskip("torch.nn")
skorch = pytest.importorskip("skorch")


age, grade = xb.Integer("age years", 0, 100), xb.Category("grade", [1, 2, 3, 4, 5])
job = xb.Category("job", ["none", "part", "full"])
ADULT = {"adult": age >= 18}
PLAIN, WORDS = xb.Problem(ADULT), xb.Problem(ADULT, labels=("refused", "approved"))
DEFAULTS = xb.Problem(ADULT, labels=(1, 0))
GRADED = xb.Problem(ADULT | {"good": grade.isin([4, 5])})
SMALL = {"rows": 300, "explain": False}
NUMBERS = ["ratio", "age years", "flag"]


def applicants(count=600):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "town": rng.choice(["north", "south"], count),
            "job": pd.Categorical(rng.choice(job.values, count), ["part", "full", "none"]),
            "age years": rng.integers(0, 60, count),
            "grade": rng.integers(1, 6, count),
            "flag": rng.random(count) < 0.5,
            "ratio": rng.random(count, np.float32),
            "debt": np.where(rng.random(count) < 0.2, np.nan, rng.random(count, np.float32)),
        }
    )
    leaning = frame["age years"] / 20 + (frame.job == "full") + frame.debt.isna() - frame.ratio
    return frame, leaning + frame.flag + (frame.town == "north") + rng.normal(size=count) > 2.5


REAL, GOOD = applicants()
TYPED = REAL.drop(columns="town")


def xgb(**options):
    return xgboost.XGBClassifier(n_estimators=15, n_jobs=1, **options)


def lgb(**options):
    return lightgbm.LGBMClassifier(n_estimators=25, n_jobs=1, verbose=-1, **options)


def cat(**options):
    return catboost.CatBoostClassifier(15, 0.5, verbose=0, thread_count=1, **options)


def quiet_cat(**options):
    return cat(allow_writing_files=False, **options)


def linear():
    columns = make_column_transformer(
        (OneHotEncoder(), ["town", "job"]),
        (SimpleImputer(), ["debt"]),
        ("passthrough", ["age years", "ratio"]),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=500))


def module(*ending, outputs=1):
    """Its logits lie between 0 and 1 on many rows, as probabilities would."""
    layer = nn.Linear(3, outputs)
    with torch.no_grad():
        layer.weight.zero_()[-1] = torch.tensor([-0.5, 0.02, 0.2])
        layer.bias.zero_()[-1] = -0.3
    return nn.Sequential(nn.Dropout(0.5), layer, *ending)


def session(exported):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def matrix():
    return REAL[NUMBERS].to_numpy(np.float32)


def estimator(model, frame):
    model.fit(frame, GOOD)
    return model, {}, model.predict(frame), model.predict_proba(frame)[:, 1]


def native(model, scores, **options):
    return model, options, scores > 0.5, scores


def xgboost_booster():
    data = xgboost.DMatrix(TYPED, GOOD, enable_categorical=True)
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, data, 5)
    return native(booster, booster.predict(data))


def lightgbm_booster():
    options = {"objective": "binary", "verbose": -1, "num_threads": 1}
    saved = lightgbm.train(options, lightgbm.Dataset(TYPED, GOOD), 20).model_to_string()
    booster = lightgbm.Booster(model_str=saved)
    return native(booster, booster.predict(TYPED))


def catboost_booster():
    options = quiet_cat(loss_function="Logloss").get_params()
    booster = catboost.train(catboost.Pool(REAL, GOOD, ["town", "job"]), options)
    return native(booster, booster.predict(REAL, prediction_type="Probability")[:, 1])


def torch_module():
    scores = module().eval()(torch.tensor(matrix())).sigmoid().detach().numpy().ravel()
    return native(module(), scores, columns=NUMBERS)


def skorch_net():
    net = skorch.NeuralNetClassifier(module(nn.Softmax(1), outputs=2), verbose=0).initialize()
    return net, {"columns": NUMBERS}, net.predict(matrix()), net.predict_proba(matrix())[:, 1]


def onnx_by_name():
    frame = REAL[["town", "job", "debt", "age years", "ratio"]].astype({"job": str})
    frame = frame.astype({"debt": "f4"}).rename(columns={"age years": "age_years"})
    pipeline = linear()
    pipeline[0].transformers[2] = ("numbers", "passthrough", ["age_years", "ratio"])
    running = session(to_onnx(pipeline.fit(frame, GOOD.astype(int)), frame))
    labels, scores = running.run(None, {name: frame[[name]].to_numpy() for name in frame})
    return running, {}, labels, np.array([row[1] for row in scores], np.float32)


def onnx_matrix():
    fitted = LogisticRegression().fit(matrix(), GOOD)
    running = session(to_onnx(fitted, matrix(), options={"zipmap": False}))
    labels, scores = running.run(None, {"X": matrix()})
    return running, {"columns": NUMBERS}, labels, scores[:, 1]


LIBRARIES = {
    "scikit-learn": lambda: estimator(linear(), REAL),
    "own threshold": lambda: estimator(FixedThresholdClassifier(linear(), threshold=0.8), REAL),
    "xgboost": lambda: estimator(xgb(enable_categorical=True), TYPED),
    "lightgbm": lambda: estimator(lgb(), TYPED),
    "lightgbm in a search": lambda: estimator(GridSearchCV(lgb(), {}, cv=2), TYPED),
    "catboost": lambda: estimator(quiet_cat(cat_features=["town", "job"]), REAL),
    "xgboost booster": xgboost_booster,
    "lightgbm booster": lightgbm_booster,
    "catboost booster": catboost_booster,
    "torch": torch_module,
    "skorch": skorch_net,
    "onnx by name": onnx_by_name,
    "onnx matrix": onnx_matrix,
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_audit_sees_the_models_own_answers_on_real_rows(library):
    model, options, labels, scores = LIBRARIES[library]()
    shuffled = REAL[REAL.columns[::-1]]
    for cutoff, accepted in ((None, labels == 1), (0.55, scores >= 0.55)):
        wrapped = xb.Model(model, cutoff=cutoff, **options)
        answers = wrapped.answer_frame(PLAIN, shuffled, scores=True)
        assert 0 < accepted.mean() < 1
        assert answers.outcomes.tolist() == accepted.tolist()
        assert answers.scores == pytest.approx(scores, abs=1e-6)
        result = xb.audit(PLAIN, wrapped, background=shuffled, **SMALL)
        minor = REAL["age years"] < 18
        assert result.real["adult"].false_accepts == (accepted & minor).sum()
        assert result.general.errors == (accepted == minor).sum()


@pytest.mark.parametrize("library", ["scikit-learn", "xgboost booster", "torch", "onnx matrix"])
def test_the_cutoff_is_on_the_accepting_label(library):
    model, options, _, of_class_one = LIBRARIES[library]()
    for problem, classes in ((DEFAULTS, None), (WORDS, ["approved", "refused"])):
        wrapped = xb.Model(model, cutoff=0.6, classes=classes, **options)
        answers = wrapped.answer_frame(problem, REAL)
        assert answers.outcomes.tolist() == (1 - of_class_one >= 0.6).tolist()


@pytest.mark.parametrize("library", ["xgboost", "lightgbm booster", "torch", "skorch"])
def test_numbered_classes_are_never_matched_to_words(library):
    model, options, labels, _ = LIBRARIES[library]()
    with pytest.raises(ValueError, match="classes="):
        xb.Model(model, **options).answer_frame(WORDS, REAL)
    named = xb.Model(model, classes=["approved", "refused"], **options)
    assert named.answer_frame(WORDS, REAL).outcomes.tolist() == (labels == 0).tolist()


def test_scores_follow_the_last_label_not_the_last_class():
    fitted = linear().fit(REAL, np.where(GOOD, "approved", "refused"))
    answers = xb.Model(fitted).answer_frame(WORDS, REAL, scores=True)
    assert answers.scores == pytest.approx(fitted.predict_proba(REAL)[:, 0])
    with pytest.raises(ValueError, match="contradicts the model's own order"):
        xb.Model(fitted, classes=WORDS.labels).answer_frame(WORDS, REAL)


@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2)])
def test_a_sessions_own_labels_are_not_taken_for_column_numbers(labels):
    fitted = LogisticRegression().fit(matrix(), np.take(labels, GOOD.astype(int)))
    running = session(to_onnx(fitted, matrix(), options={"zipmap": False}))
    problem, expected = xb.Problem(ADULT, labels=labels), fitted.predict(matrix()) == labels[1]
    for options in ({}, {"classes": labels}, {"classes": labels, "cutoff": 0.5}):
        answers = xb.Model(running, columns=NUMBERS, **options).answer_frame(problem, REAL)
        assert answers.outcomes.tolist() == expected.tolist()
    with pytest.raises(ValueError, match="needs scores"):
        xb.Model(running, columns=NUMBERS, cutoff=0.5).answer_frame(problem, REAL)


def test_a_score_on_the_cutoff_is_accepted_in_its_own_precision():
    model = xb.Model(lambda rows: np.full(len(rows), 0.7, np.float32), cutoff=0.7)
    assert model.answer_frame(WORDS, REAL).outcomes.all()


def test_with_once_a_row_reaches_the_model_in_one_call():
    calls = []

    class Counted(DecisionTreeClassifier):
        def _validate_X_predict(self, X, check_input):
            calls.append(len(X))
            return super()._validate_X_predict(X, check_input)

    fitted = Counted().fit(REAL[NUMBERS], GOOD)
    for cutoff in (None, 0.5):
        xb.Model(fitted, cutoff=cutoff).answer_frame(PLAIN, REAL, scores=True, once=True)
    assert calls == [len(REAL)] * 2


UNORDERED = xb.Problem(ADULT, decision={"yes": ADULT["adult"]}, otherwise="no")
YOUNG = {"adult": age >= 18, "old": age >= 65}
THREE = xb.Problem(
    YOUNG, decision={"c": YOUNG["old"], "b": YOUNG["adult"]}, otherwise="a", labels=("a", "b", "c")
)


def ratio(rows):
    return rows.ratio


@pytest.mark.parametrize(
    ("problem", "build", "message"),
    [
        (UNORDERED, lambda: xb.Model(ratio, cutoff=0.5), "which label accepts"),
        (THREE, lambda: xb.Model(ratio, cutoff=0.5), "between two labels"),
        (DEFAULTS, lambda: xb.Model(ratio, cutoff=0.5), "probability of either"),
        (PLAIN, lambda: xb.Model(ratio, cutoff=70), "between 0 and 1"),
        (PLAIN, lambda: xb.Model(lambda r: r.flag, cutoff=0.5), "needs scores"),
        (PLAIN, lambda: xb.Model(lambda r: r.ratio * 9, cutoff=0.5), "must be probabilities"),
        (PLAIN, lambda: xb.Model(lambda r: r.debt, cutoff=0.5), "NaN"),
        (PLAIN, lambda: xb.Model(RidgeClassifier().fit(REAL[NUMBERS], GOOD), cutoff=0.5), "scores"),
        (PLAIN, lambda: xb.Model(module()), "columns="),
        (PLAIN, lambda: xb.Model(xgb().fit(matrix(), GOOD)), "columns="),
        (PLAIN, lambda: xb.Model(lgb().fit(matrix(), GOOD)), "columns="),
        (PLAIN, lambda: xb.Model(quiet_cat().fit(matrix(), GOOD)), "columns="),
        (PLAIN, lambda: xb.Model(onnx_matrix()[0]), "columns="),
        (PLAIN, lambda: xb.Model(lgb().fit(TYPED, GOOD), columns=NUMBERS), "model's record"),
        (PLAIN, lambda: xb.Model(module(), columns="age"), "must be a list"),
        (PLAIN, lambda: xb.Model(module(), columns=["town", "job", "flag"]), "needs? numbers"),
        (PLAIN, lambda: xb.Model(module(nn.Tanh()), columns=NUMBERS), "ends in Tanh"),
        (PLAIN, lambda: xb.Model(module(nn.Sigmoid(), outputs=2), columns=NUMBERS), "cannot tell"),
        (PLAIN, lambda: xb.Model(module(nn.Softmax(1)), columns=NUMBERS), "cannot tell"),
        (PLAIN, lambda: xb.Model(xgboost.train({}, xgboost.DMatrix(matrix(), GOOD))), "objective"),
        (PLAIN, lambda: xb.Model(quiet_cat()), "not fitted"),
        (PLAIN, lambda: xb.Model(lambda r: r.flag, classes=[False, True, "x"]), "classes"),
    ],
)
def test_what_cannot_be_known_is_refused(problem, build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build().answer_frame(problem, REAL)


@pytest.mark.parametrize("make", [xgb, lgb, quiet_cat, DecisionTreeClassifier])
def test_a_model_fitted_on_an_array_takes_the_columns_given(make):
    fitted = make().fit(matrix(), GOOD)
    answers = xb.Model(fitted, columns=NUMBERS).answer_frame(PLAIN, REAL)
    assert answers.outcomes.tolist() == fitted.predict(matrix()).tolist()


def test_names_that_lightgbm_spells_alike_are_refused():
    fitted = lgb().fit(REAL[NUMBERS], GOOD)
    both = REAL.assign(age_years=0)
    with pytest.raises(ValueError, match="apart"):
        xb.Model(fitted).answer_frame(PLAIN, both)
    answers = xb.Model(fitted, columns=NUMBERS).answer_frame(PLAIN, both)
    assert answers.outcomes.tolist() == fitted.predict(REAL[NUMBERS]).tolist()


@pytest.mark.parametrize(
    "built",
    [
        module(nn.Sigmoid()),
        module(nn.Sigmoid(), nn.Flatten(0)),
        module(nn.LogSigmoid()),
        module(outputs=2),
        module(nn.Softmax(1), outputs=2),
        module(nn.LogSoftmax(1), outputs=2).double(),
        module().requires_grad_(False),
    ],
)
def test_a_torch_module_is_read_by_its_last_step(built):
    with torch.no_grad():
        answers = xb.Model(built, columns=NUMBERS).answer_frame(PLAIN, REAL, scores=True)
    assert answers.scores == pytest.approx(torch_module()[3], abs=1e-6)
    assert built.training


def test_early_stopping_counts_as_in_each_librarys_predict():
    held_out = [(REAL[NUMBERS][300:], GOOD[300:])]
    stopped = xgb(early_stopping_rounds=5, learning_rate=1)
    stopped.fit(REAL[NUMBERS][:300], GOOD[:300], eval_set=held_out, verbose=False)
    booster = stopped.get_booster()
    own = stopped.predict_proba(REAL[NUMBERS])[:, 1], booster.inplace_predict(REAL[NUMBERS])
    assert not np.allclose(*own)
    for model, scores in zip((stopped, booster), own, strict=True):
        answers = xb.Model(model, cutoff=0.5).answer_frame(PLAIN, REAL)
        assert answers.scores == pytest.approx(scores)


def passing_through(model):
    columns = make_column_transformer(("passthrough", ["grade", "age years"]))
    return make_pipeline(columns.set_output(transform="pandas"), model)


BACKWARDS = pd.CategoricalDtype([5, 4, 3, 2, 1])


@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        *((make, int) for make in (xgb, lgb, quiet_cat)),
        (lambda: xgb(enable_categorical=True), BACKWARDS),
        (lgb, BACKWARDS),
        (lgb, pd.CategoricalDtype([5, 4, 3, 2, 1], ordered=True)),
        (lambda: quiet_cat(cat_features=["grade"], one_hot_max_size=9), int),
        (lambda: passing_through(xgb()), int),
        (lambda: passing_through(lgb()), BACKWARDS),
        (lambda: CalibratedClassifierCV(xgb(), cv=2), int),
    ],
)
def test_without_a_background_a_model_gets_the_types_that_it_was_fitted_on(make, dtype):
    X = REAL[["grade", "age years"]]
    lax = make().fit(X.astype({"grade": dtype}), (X["age years"] >= 18) & (X.grade >= 3))
    result = xb.audit(GRADED, lax, rows=2_000, explain=False)
    assert result.specific["good"].false_accept_rate == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize("make", [lambda: xgb(enable_categorical=True), lgb])
def test_an_integer_becomes_the_category_that_the_model_was_fitted_on(make):
    X = REAL[["grade"]].astype(BACKWARDS)
    problem = xb.Problem({"good": xb.Integer("grade", 1, 5) >= 4})
    assert xb.audit(problem, make().fit(X, REAL.grade >= 4), **SMALL).general.accuracy == 1


@pytest.mark.parametrize("make", [xgb, lgb])
def test_words_are_not_fed_as_codes_to_a_model_fitted_on_numbers(make):
    fitted = make().fit(REAL.job.cat.codes.to_frame("job"), REAL.job == "full")
    with pytest.raises(ValueError, match="fitted on numbers in column 'job'"):
        xb.audit(xb.Problem({"works": job == "full"}), fitted)


def test_categories_in_an_unknown_order_are_refused():
    fitted = xgb(feature_types=["c", "q"], enable_categorical=True)
    fitted.fit(REAL[["grade", "age years"]], GOOD)
    with pytest.raises(ValueError, match="background="):
        xb.audit(GRADED, fitted)


def test_a_flag_that_catboost_may_know_as_text_is_refused():
    fitted = quiet_cat(cat_features=["flag"]).fit(REAL[["flag"]].astype(str), REAL.flag)
    with pytest.raises(ValueError, match="flags or text"):
        xb.audit(xb.Problem({"flag": xb.Boolean("flag")}), fitted)


def test_a_bare_skorch_net_is_trained_on_the_frames_numbers():
    problem = xb.Problem({"most": xb.at_least(3, xb.booleans("b", 4))}, labels=(1, 0))
    assert xb.evaluate(problem, net(), specific_rows=100, **SMALL).general.accuracy > 0.9


def test_a_fitted_pipeline_is_not_refitted():
    for fitted in (linear().fit(REAL, GOOD), make_pipeline(quiet_cat()).fit(matrix(), GOOD)):
        with pytest.raises(ValueError, match=r"already fitted.*xb\.audit"):
            xb.evaluate(PLAIN, fitted)


def net(binary=False):
    layers = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, 2 - binary))
    options = {"max_epochs": 8, "lr": 0.05, "optimizer": torch.optim.Adam, "verbose": 0}
    if binary:
        return skorch.NeuralNetBinaryClassifier(layers, **options)
    return skorch.NeuralNetClassifier(layers, criterion=nn.CrossEntropyLoss, **options)


WORKING = xb.Problem(ADULT | {"works": job == "full"}, labels=("refused", "approved"))
TRAINABLE = {
    "xgboost": lambda: xgb(subsample=0.5),
    "xgboost in a pipeline": lambda: make_pipeline(WORKING.encoder(), xgb(subsample=0.5)),
    "lightgbm": lambda: lgb(subsample=0.5, subsample_freq=1),
    "catboost": cat,
    "catboost in a pipeline": lambda: make_pipeline(cat(cat_features=["job"])),
    "skorch": lambda: make_pipeline(WORKING.encoder(), net()),
    "skorch binary": lambda: make_pipeline(WORKING.encoder(), net(binary=True)),
}


@pytest.mark.parametrize("library", TRAINABLE)
def test_each_library_trains_on_words_and_one_seed_gives_one_model(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make = TRAINABLE[library]
    X, y = xb.training_set(WORKING, 600)
    first, again, other = (
        fit(fresh_copy(make(), np.random.default_rng(seed)), X, y) for seed in (1, 1, 2)
    )
    assert (np.ravel(first.predict(X)) == y).mean() > 0.9
    assert np.array_equal(first.predict_proba(X), again.predict_proba(X))
    assert not np.array_equal(first.predict_proba(X), other.predict_proba(X))
    result = xb.evaluate(WORKING, make(), rows=600, specific_rows=200, explain=False)
    assert result.general.accuracy > 0.9
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match=r"already fitted.*xb\.audit"):
        xb.evaluate(WORKING, first)


@pytest.mark.parametrize("make", [xgb, lgb, cat])
@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.table, lambda X: pl.from_pandas(X.astype({"job": str}))]
)
def test_boosters_take_categories_from_polars_and_arrow(make, convert):
    background = convert(TYPED)
    result = xb.evaluate(WORKING, make(), background=background, specific_rows=100, **SMALL)
    assert result.general.accuracy > 0.9
    fitted = fit(fresh_copy(make(), np.random.default_rng(0)), TYPED, GOOD)
    answers = xb.Model(fitted).answer_frame(PLAIN, background, scores=True)
    assert answers.scores == pytest.approx(fitted.predict_proba(TYPED)[:, 1])


@pytest.mark.parametrize("make", [xgb, lgb])
def test_text_in_polars_is_not_fed_as_codes(make):
    fitted = make().fit(REAL.job.cat.codes.to_frame("job"), REAL.job == "full")
    with pytest.raises(ValueError, match="fitted on numbers in column 'job'"):
        xb.Model(fitted).answer_frame(PLAIN, pl.from_pandas(REAL))


def test_a_repaired_xgboost_answers_in_words():
    repaired = xb.repair(WORKING, xgb(), rows=200, progress=False)
    assert set(repaired.model.predict(repaired.X)) == {"refused", "approved"}
    assert isinstance(xb.Model(repaired.model).estimator, xgboost.XGBClassifier)
    assert repaired.after.model == "XGBClassifier"


def test_no_library_is_imported_for_a_function():
    script = (
        "import sys, xaibench as xb\n"
        "xb.audit(xb.Problem({'a': xb.Integer('a', 0, 9) > 4}), lambda r: r.a > 4, rows=50)\n"
        "libraries = 'sklearn xgboost lightgbm catboost torch skorch onnxruntime polars'\n"
        "print([name for name in libraries.split() if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
