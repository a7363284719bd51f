"""A teacher, played by a server whose effects are scripted. That tests the mechanism only."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from typer.testing import CliRunner

from lito_icl import LITO, BackendError, LocalBackend, OpenAIBackend, Workbench, evaluate
from lito_icl.cli import app
from lito_icl.sampling.teaching import lesson
from tests.backends import QuickBackend
from tests.chat_server import ChatServer, completion, prompt_of

TELLING = 8


def table(common=600, rare=15, seed=0):
    """The rare class is a little higher in 8 of 20 columns, which 15 rows can hardly show."""
    rng = np.random.default_rng(seed)
    is_rare = np.arange(common + rare) >= common
    cells = rng.normal(size=(len(is_rare), 20)) + 0.6 * np.outer(is_rare, np.arange(20) < TELLING)
    return pd.DataFrame(cells.round(3)).add_prefix("c"), pd.Series(is_rare, name="rare")


def effects(slope):
    return "\n".join(f"c{i},{x},{slope * x}" for i in range(TELLING) for x in (-4, 4))


def teaching(effects_reply, rows_reply=None):
    def intercept(request):
        reply = effects_reply if "moves the log odds" in prompt_of(request) else rows_reply
        return None if reply is None else completion(reply)

    return ChatServer(intercept=intercept)


def taught(server, backend=None, method="mixed", teacher=None, **settings):
    own = OpenAIBackend(base_url=server.url, context_tokens=100_000, **teacher or {})
    return LITO(backend or QuickBackend(), teacher=own, method=method, progress=False, **settings)


def true_rows(shift=0.6):
    rows = table(0, 40, seed=5)[0]
    rows.iloc[:, :TELLING] += shift - 0.6
    return rows.round(3).to_csv(index=False, header=False)


def precision(X, y):
    X_test, y_test = table(6000, 300, seed=1)
    scores = LogisticRegression().fit(X, y).decision_function(X_test)
    return 100 * average_precision_score(y_test, scores)


X, y = table()


def test_right_effects_reach_the_classifier_through_the_rows():
    with teaching(effects(0.6), true_rows(-0.6)) as server:
        sampler = taught(server)
        X_res, y_res = sampler.fit_resample(X, y)
    assert y_res.value_counts().tolist() == [600, 600] and not X_res.duplicated().any()
    assert sampler.lesson_.trust.loc[True, ["effects", "rows"]].tolist() == [1, 0]
    untaught = LITO(QuickBackend(), method="mixed").fit_resample(X, y)
    assert precision(X_res, y_res) > precision(*untaught) + 5
    assert sampler.report_.usage.requests == 2 and "trusted 100%" in str(sampler.report_)


@pytest.mark.parametrize("reply", [effects(-0.6), "c0,0,0"], ids=["backwards", "ignorant"])
def test_a_teacher_that_the_real_rows_do_not_bear_out_changes_no_row(reply):
    with teaching(reply, true_rows(-0.6)) as server:
        rows, _ = taught(server).fit_resample(X, y)
    assert rows.equals(LITO(QuickBackend(), method="mixed").fit_resample(X, y)[0])


@pytest.mark.parametrize("method", ["mixed", "conditional", "borderline"])
def test_trusted_rows_are_learnt_from_marked_and_handed_out_once(method, monkeypatch):
    sizes, fit = [], QuickBackend.fit
    monkeypatch.setattr(QuickBackend, "fit", lambda *a: sizes.append(len(a[1].cells)) or fit(*a))
    with teaching(effects(0.6), true_rows(1.5)) as server:
        sampler = taught(server, method=method)
        X_res, _ = sampler.fit_resample(X, y)
        marked = X_res[sampler.provenance_.teacher]
        assert sampler.provenance_.source_row.notna().sum() == len(X) or method != "conditional"
        sampler.sample(True, 100)
    assert sizes == [len(X) + 40] and len(server.requests) == 2
    assert len(marked) > 30 and marked.index.min() >= len(X)
    written = np.loadtxt(true_rows(1.5).splitlines(), delimiter=",")[:, -1]
    assert np.isin(marked.c19, written.clip(X.c19.min(), X.c19.max())).all()
    assert not sampler.provenance_.teacher.any()


def test_effects_see_no_real_row_and_rows_a_third_of_the_rare_class():
    with teaching(effects(0.6)) as server:
        taught(server).fit_resample(X, y)
    lines = [",".join(f"{cell:g}" for cell in row) for row in X[y].to_numpy()]
    assert [sum(line in prompt for line in lines) for prompt in server.prompts] == [0, 5]


def test_with_no_real_rows_allowed_no_cell_is_sent():
    planted = X.assign(town=["Rareby"] * 2 + ["Oslo", "Bergen", "Oslo"] * 204 + ["Oslo"])
    planted.loc[0, "c0"], planted.loc[614, "c1"] = 987.654, -876.543
    with teaching(effects(0.6)) as server:
        sampler = taught(server, teacher={"max_real_rows": 0})
        assert sampler.estimate(planted, y)[0].real_rows == 0
        sampler.fit_resample(planted, y)
    sent = json.dumps(server.requests)
    assert "Oslo" in sent and not any(cell in sent for cell in ("Rareby", "987", "876"))
    assert not any(f"{a:g},{b:g}" in sent for a, b in zip(X.c2, X.c3, strict=True))


@pytest.mark.parametrize("width", [5, 20, 100])
def test_a_lesson_costs_the_same_for_any_length_of_table(width):
    def estimate(rows):
        cells = np.random.default_rng(0).normal(size=(rows, width)).round(2)
        sampler = LITO(teacher=OpenAIBackend(), kinds={}, progress=False)
        return sampler.estimate(cells, np.arange(rows) % 10 == 0)[0]

    short, long = estimate(500), estimate(10_000)
    assert short.requests == long.requests == 2
    assert long.tokens == pytest.approx(short.tokens, rel=0.1) and long.tokens <= 20_000


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        (("I cannot say.",), "no usable effects"),
        (("height,1,2",), "no usable effects.*names no column"),
        ((effects(0.6), "No."), "no usable rows"),
    ],
)
def test_an_unusable_reply_is_an_error(replies, cause):
    with teaching(*replies) as server, pytest.raises(BackendError, match=cause):
        taught(server).fit_resample(X, y)


def test_the_cap_and_the_cache_cover_the_teacher():
    with teaching(effects(0.6)) as server:
        with pytest.raises(BackendError, match="max_total_tokens"):
            taught(server, teacher={"max_total_tokens": 1000}).fit_resample(X, y)
        assert not server.requests
        first, again = (taught(server).fit_resample(X, y)[0] for _ in range(2))
    assert len(server.requests) == 2 and first.equals(again)


def test_a_saved_sampler_keeps_its_lesson_and_a_pickle_does_not(tmp_path):
    pytest.importorskip("torch")
    with teaching(effects(0.6) + "\nc0 * c1,0,0\nc0 * c1,9,1", true_rows(1.5)) as server:
        sampler = taught(server, LocalBackend(steps=5), teacher={"cache": False})
        sampler.fit_resample(X, y)
        sampler.save(tmp_path / "saved")
        loaded = LITO.load(tmp_path / "saved", teacher__base_url=server.url)
        assert loaded.sample(True, 30).equals(sampler.sample(True, 30))
    assert len(server.requests) == 2 and loaded.lesson_.effects.equals(sampler.lesson_.effects)
    assert not hasattr(pickle.loads(pickle.dumps(sampler)), "lesson_")


def test_the_lesson_shows_what_was_said_and_what_was_observed():
    named = X.rename(columns={"c19": "<b>$x$"})
    with teaching(effects(0.6) + '\n"<b>$x$",-4,-4\n"<b>$x$",4,4') as server:
        sampler = taught(server)
        sampler.fit_resample(named, y)
    shown = sampler.lesson_.effects.set_index("column")
    assert shown.loc["c0", "said"] == "-4: -2.4, 4: +2.4"
    gap = X[y].mean() - X[~y].mean()
    assert shown.observed.tolist() == pytest.approx([*0.6 * gap[:TELLING], gap.c19], abs=0.01)
    assert shown.loc["<b>$x$", "expected"] > 0.5
    page = sampler.lesson_._repr_html_()
    assert "<img" in page and "&lt;b&gt;" in page and "<b>" not in page


def test_each_of_several_classes_gets_its_own_trust():
    labels = np.where(y, "up", np.where(np.arange(len(X)) < 15, "down", "usual"))
    shifted = X - 1.0 * np.outer(labels == "down", np.arange(20) < TELLING)
    with teaching(effects(0.6)) as server:
        sampler = taught(server)
        _, y_res = sampler.fit_resample(shifted, labels)
    assert sampler.lesson_.trust.effects.to_dict() == {"down": 0, "up": 1}
    assert len(set(np.unique(y_res, return_counts=True)[1])) == 1


def test_a_long_table_is_checked_against_its_largest_class(monkeypatch):
    monkeypatch.setattr(lesson, "MOST_ROWS", 200)  # both classes fill their half of it
    rows, is_rare = table(300, 120)
    with teaching(effects(0.6), true_rows()) as server:
        sampler = taught(server)
        sampler.fit_resample(rows, is_rare.map({True: "fraud", False: "ok"}))
    assert sampler.lesson_.trust.loc["fraud", "effects"] == 1
    assert (sampler.lesson_.effects.observed > 0).all()


def test_a_teachers_row_is_not_handed_out_again_with_other_rounding():
    mostly_round = X.mask(np.random.default_rng(0).random(X.shape) < 0.8, X.round(1))
    with teaching(effects(0.6), true_rows(1.5)) as server:
        sampler = taught(server)
        sampler.fit_resample(mostly_round, y)
    assert sampler.provenance_.teacher.any()
    for _ in range(3):
        sampler.sample(True, 40)
        assert not sampler.provenance_.teacher.any()


def test_a_model_that_was_fitted_before_the_lesson_learns_from_it(monkeypatch):
    sizes, fit = [], QuickBackend.fit
    monkeypatch.setattr(QuickBackend, "fit", lambda *a: sizes.append(len(a[1].cells)) or fit(*a))
    with teaching(effects(0.6), true_rows(1.5)) as server:
        sampler = taught(server, sampling_strategy={True: 15}).fit(X, y)
        sampler.sample(False, 5)
        assert not server.requests
        sampler.sample(True, 5)
    assert sizes == [len(X), len(X) + 40]


def test_the_report_says_when_the_teachers_rows_are_impossible():
    with teaching(effects(0.6), (",".join("x" * 20) + "\n") * 40) as server:
        sampler = taught(server)
        sampler.fit_resample(X, y)
    assert "0 of 40 rows used (0 valid," in str(sampler.report_)


def test_a_duration_in_a_pair_counts_in_seconds_as_the_prompt_says():
    timed = X.assign(c0=X.c0 + 10, c1=pd.to_timedelta((X.c1 * 10 + 100).round(), "s"))
    with teaching("c0 * c1,0,0\nc0 * c1,2000,2", "0,1" + ",0" * 18) as server:
        sampler = taught(server)
        sampler.fit_resample(timed, y)
    stated = timed.c0 * timed.c1.dt.total_seconds() / 1000
    assert sampler.lesson_.effects.observed[0] == pytest.approx(
        stated[y].mean() - stated[~y].mean()
    )


@pytest.mark.filterwarnings("ignore::lito_icl.LITOWarning")
@pytest.mark.parametrize("rare", [1, 2])
def test_a_class_of_one_or_two_rows_can_be_taught(rare):
    with teaching(effects(0.6), true_rows()) as server:
        _, y_res = taught(server).fit_resample(*table(60, rare))
    assert y_res.sum() == 60


def test_evaluate_states_the_cost_and_reports_the_lesson():
    costs = []
    with teaching(effects(0.6)) as server:
        settings = {"classifier": LogisticRegression(), "cv": 2, "on_cost": costs.append}
        result = evaluate(*table(200, 30), taught(server), progress=False, **settings)
    assert costs[0].requests == len(server.requests) == 4
    assert "-4: -2.4, 4: +2.4" in result.to_html(projection="pca")


def test_the_workbench_sends_the_prompts_of_a_lesson():
    with teaching(effects(0.6) + "\nheight,1,2") as server:
        sampler = taught(server)
        bench = Workbench(X, y, sampler.teacher)
        stated, written = bench.send("effects"), bench.send("lesson")
        sampler.fit_resample(X, y)
    assert len(stated.rows) == TELLING and stated.rejected.reason.tolist() == ["names no column"]
    assert len(written.rows) > 30
    assert sampler.report_.usage.cached_replies == 2


@pytest.mark.parametrize("part", ["backend", "authenticate"])
def test_no_api_is_paid_for_the_surplus_drafts_of_a_teacher(part):
    with pytest.raises(ValueError, match="needs a local backend"):
        LITO(teacher=OpenAIBackend(), **{part: OpenAIBackend()}).fit(X, y)


def test_no_lesson_is_bought_without_the_local_extra(monkeypatch):
    monkeypatch.setattr("lito_icl.extras.find_spec", lambda name: None)
    with teaching(effects(0.6)) as server, pytest.raises(ImportError, match="'local' extra"):
        taught(server, LocalBackend()).fit_resample(X, y)
    assert not server.requests


def test_training_without_new_rows_does_not_drop_a_teacher_silently(tmp_path):
    X.assign(rare=y).to_csv(source := tmp_path / "in.csv", index=False)
    options = ["-t", "rare", "-o", str(tmp_path / "model"), "--teacher", "openai", "--no-new-rows"]
    done = CliRunner().invoke(app, ["train", str(source), *options])
    assert done.exit_code == 1 and "--teacher or --no-new-rows" in done.output


def test_the_command_line_takes_a_teacher(tmp_path):
    pytest.importorskip("torch")
    X.assign(rare=y).to_csv(source := tmp_path / "in.csv", index=False)
    with teaching(effects(0.6)) as server:
        common = [str(source), "-t", "rare", "--teacher", "openai", "--base-url", server.url]
        common += ["--max-real-rows", "0", "--set", "context_tokens=100000"]
        shown = CliRunner().invoke(app, ["prompts", *common])
        assert "moves the log odds" in shown.stdout and not server.requests
        output = ["-o", str(tmp_path / "out.csv"), "--set", "steps=5"]
        done = CliRunner().invoke(app, ["oversample", *common, *output])
    assert done.exit_code == 0 and "effects trusted 100%" in done.output
    assert len(server.requests) == 2 and pd.read_csv(tmp_path / "out.csv").rare.sum() == 600


def test_an_effect_of_one_level_counts_against_the_others():
    smokes = np.where(y, np.arange(len(y)) % 5 > 0, np.arange(len(y)) % 10 == 0)
    with teaching("smokes,yes,3") as server:
        sampler = taught(server)
        sampler.fit_resample(X.assign(smokes=np.where(smokes, "yes", "no")), y)
    assert sampler.lesson_.effects.observed.tolist() == pytest.approx([3 * smokes[y].mean()])
