import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from lito_icl import LITO, LITOClassifier
from lito_icl.cli import app
from tests.backends import QuickBackend
from tests.evaluation.cases import patients


def lito(line):
    return CliRunner().invoke(app, line.split())


@pytest.fixture(autouse=True)
def trained(quick, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    X, y = patients(120)
    X.round({"weight": 1}).assign(state=y).to_csv("old.csv", index=False)
    patients(30, seed=1)[0].round({"weight": 1}).to_csv("new.csv", index=False)
    done = lito("train old.csv -t state --classifier logistic --cost ill=4 -o model")
    assert done.exit_code == 0, done.output


def test_two_commands_score_a_file_as_python_would(tmp_path):
    assert lito("predict model new.csv -o scored.csv").exit_code == 0
    old, new, scored = map(pd.read_csv, ("old.csv", "new.csv", "scored.csv"))
    model = LITOClassifier("logistic", LITO(QuickBackend()), {"ill": 4})
    model.fit(old.drop(columns="state"), old.state)
    probabilities = scored[["probability_ill", "probability_well"]]
    np.testing.assert_allclose(probabilities, model.predict_proba(new), atol=1e-7)
    assert scored.prediction.tolist() == model.predict(new).tolist()
    before, after = ((tmp_path / n).read_text().splitlines() for n in ("new.csv", "scored.csv"))
    assert [line.rsplit(",", 3)[0] for line in after] == before


def test_other_formats_score_alike():
    pd.read_csv("new.csv", parse_dates=["seen"]).to_parquet("new.parquet")
    lito("predict model new.csv -o scored.xlsx")
    lito("predict model new.parquet -o scored.parquet")
    sheet, table = pd.read_excel("scored.xlsx"), pd.read_parquet("scored.parquet")
    np.testing.assert_allclose(sheet.probability_ill, table.probability_ill)


def test_mistakes_name_their_cause_and_write_nothing(tmp_path):
    pd.read_csv("new.csv").rename(columns={"age": "Age"}).to_csv("renamed.csv", index=False)
    for line, message in {
        "predict model renamed.csv -o out.csv": "Is 'Age' the 'age'?",
        "predict old.csv new.csv -o out.csv": "not a whole model",
        "predict model new.csv -o old.csv": "add --force",
        "train old.csv -t state --cost il=4 -o out.csv": "Did you mean 'ill'?",
        "train old.csv -t state --force -o old.csv": "is the input",
    }.items():
        done = lito(line)
        assert done.exit_code == 1
        assert message in " ".join(done.output.split())
    assert not (tmp_path / "out.csv").exists()
