"""`lito oversample`: flags, streams, mistakes, and never losing or spoiling a file."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import lito_icl
from lito_icl.cli import main
from lito_icl.cli.options import Settings, Source
from lito_icl.errors import BackendError
from lito_icl.files import delimited
from lito_icl.table import Validator
from tests.backends import QuickBackend, QuickModel
from tests.chat_server import ChatServer
from tests.files.tables import cells, lito, oversample, refusal


@pytest.fixture
def output(tmp_path, quick):
    return tmp_path / "out.csv"


def counts(path):
    return pd.read_csv(path)["churn"].value_counts().to_dict()


@pytest.mark.parametrize("method", ["mixed", "conditional", "borderline"])
def test_real_rows_come_first_and_classes_end_level(clean, output, method):
    result = oversample(clean, output, "--method", method)
    assert output.read_bytes().startswith(clean.read_bytes())
    assert counts(output) == {"no": 30, "yes": 30}
    assert "Accepted 20 of the 20 rows" in result.stdout
    assert result.stderr == f"Read 40 rows and 6 columns from {clean} (commas, utf-8).\n"


def test_the_default_backend_balances_a_file_and_only_we_speak(clean, tmp_path):
    command = [sys.executable, "-c", "from lito_icl.cli import main; main()", "oversample", clean]
    options = ["-t", "churn", "-o", tmp_path / "out.csv", "--steps=5", "--no-authenticate"]
    result = subprocess.run([*command, *options, "--no-progress"], capture_output=True, check=True)
    assert result.stderr.startswith(b"Read 40 rows") and result.stderr.count(b"\n") == 1
    assert counts(tmp_path / "out.csv") == {"no": 30, "yes": 30}


def test_triton_which_transformers_loads_reports_no_leaks_at_exit():
    pytest.importorskip("triton")
    program = "import triton; from lito_icl.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True)
    assert result.returncode == 0 and result.stderr == b""


def test_the_seed_decides_the_rows(clean, output):
    results = []
    for seed in (1, 1, 2):
        oversample(clean, output, "--seed", seed, "--force")
        results.append(output.read_bytes())
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize(
    ("option", "yes"), [("--ratio=0.5", 15), ("--ratio=0.1", 10), ("--count=yes=44", 44)]
)
def test_class_sizes(clean, output, option, yes):
    oversample(clean, output, option)
    assert counts(output) == {"no": 30, "yes": yes}


def test_bounds_and_kinds_apply_to_new_rows(clean, output):
    oversample(clean, output, "--bound", "Income=30000..", "--kind", "balance=category")
    table = pd.read_csv(output)
    assert table["income"][40:].min() >= 30000
    assert table["balance"][40:].isin(table["balance"][:40]).all()


def test_marked_rows_are_known_again_and_never_learnt_from(clean, output):
    oversample(clean, output, "--mark")
    data = Source(file=output, target="churn").read()
    assert data.synthetic.tolist() == [False] * 40 + [True] * 20
    assert "lito_synthetic" not in data.X
    assert "output of an earlier run" in refusal(output)


def test_flags_reach_the_backend(clean):
    data = Source(file=clean, target="churn").read()
    local = Settings(model="m", encoding="text", setting=["batch-size=4"]).sampler(data).backend
    assert (local.model, local.encoding, local.batch_size) == ("m", "text", 4)
    api = Settings(backend="openai", base_url="http://127.0.0.1:1/v1").sampler(data).backend
    assert (type(api), api.base_url) == (lito_icl.OpenAIBackend, "http://127.0.0.1:1/v1")


@pytest.mark.parametrize(
    ("text", "value"), [("False", False), ("false", False), ("True", True), ("None", None)]
)
def test_a_setting_can_be_spelled_as_in_python(clean, text, value):
    settings = Settings(backend="openai", setting=[f"cache={text}"])
    assert settings.sampler(Source(file=clean, target="churn").read()).backend.cache is value


def test_a_dry_run_fits_and_writes_nothing(clean, output, monkeypatch):
    monkeypatch.setattr(QuickBackend, "fit", lambda *_: pytest.fail("fitted"))
    shown = " ".join(oversample(clean, output, "--dry-run").stdout.split())
    assert "zip category 00501, 10001 no joined date 2023-" in shown
    assert "yes 10 20 30" in shown
    assert not output.exists()


def test_a_formula_can_be_added_or_struck_out(clean, output):
    table = pd.read_csv(clean)[["income", "churn"]]
    table.assign(
        tax=(table["income"] * 0.197).round(2), capped=table["income"].clip(upper=50_000)
    ).to_csv(clean, index=False)
    assert "\n  tax = 0.197 * income\n" in oversample(clean, output, "--dry-run").stdout
    options = ["--formula", "capped=min(income, 50000)", "--formula", "tax=none"]
    shown = oversample(clean, output, "--dry-run", *options).stdout
    assert "\n  capped = min(income, 50000)\n" in shown
    assert "tax =" not in shown
    assert "cannot be read" in refusal(clean, "--dry-run", "--formula", "tax=open('file')")


def test_a_dry_run_estimates_an_api_job_without_a_server(clean, output):
    options = ["--dry-run", "--backend", "openai", "--base-url", "http://127.0.0.1:1/v1"]
    pd.read_csv(clean).to_csv(clean, index_label="id")
    result = oversample(clean, output, *options)
    assert "tokens" in result.stdout
    assert result.stderr.count("Warning: Columns that identify rows") == 1
    assert result.stderr.endswith("(--kind COLUMN=KIND)\n")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--kind", "incom=number"], "--kind names 'incom', which is not there. Did you mean"),
        (["--kind", "income"], "--kind needs the form NAME=VALUE"),
        (["--bound", "income=5"], "--bound needs limits such as 18..65"),
        (["--count", "yess=50"], "Did you mean 'yes'?"),
        (["--count", "yes=many"], "whole number"),
        (["--count", "yes=5"], "'yes' already has 10 rows"),
        (["--count", "yes=50", "--ratio", "1"], "not both"),
        (["--base-url", "http://127.0.0.1:1"], "--base-url needs --backend openai"),
        (["--set", "colour=red"], "'colour'"),
    ],
)
def test_a_mistaken_option_gets_one_line(clean, output, options, cause):
    assert cause in refusal(clean, "-o", output, *options)
    assert not output.exists()


def test_mistaken_paths_get_one_line(clean, output):
    assert "There is no file" in refusal(output)
    assert "Say where to write" in refusal(clean, "--mark")
    assert "there is no folder" in refusal(clean, "-o", output / "out.csv")
    assert "must end in one of" in refusal(clean, "-o", output.with_suffix(".json"))


def test_an_unknown_flag_gets_one_line(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["lito", "oversample", "in.csv", "--targe", "y"])
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Error: No such option") and "--target" in line


def test_a_header_of_two_lines_is_no_title_that_force_would_lose(clean):
    clean.write_bytes(clean.read_bytes().replace(b"income", b'"yearly\nincome"'))
    before = cells(clean)
    oversample(clean, clean, "--force")
    assert cells(clean)[:41] == before


def test_nothing_is_overwritten_without_force(clean, output):
    before = clean.read_bytes()
    output.write_text("mine")
    output.chmod(0o600)
    assert "is the input" in refusal(clean, "-o", clean)
    assert "exists. Choose another name, or add --force" in refusal(clean, "-o", output)
    assert (clean.read_bytes(), output.read_text()) == (before, "mine")
    mode = output.stat().st_mode
    oversample(clean, output, "--force")
    assert (len(cells(output)), output.stat().st_mode) == (61, mode)


def test_a_file_that_appears_during_the_run_is_kept(clean, output, monkeypatch):
    def fit(self, table, job):
        output.write_text("mine")
        return QuickModel(table)

    monkeypatch.setattr(QuickBackend, "fit", fit)
    assert "exists" in refusal(clean, "-o", output)
    assert output.read_text() == "mine"
    assert counts(output.with_name("out.new.csv")) == {"no": 30, "yes": 30}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize(
    ("source", "earlier", "expected"),
    [(0o600, None, 0o600), (0o640, None, 0o640), (0o444, None, 0o644), (0o600, 0o644, 0o600)],
)
def test_the_output_is_as_private_as_the_input(clean, output, source, earlier, expected):
    clean.chmod(source)
    umask = os.umask(0o022)
    try:
        if earlier:
            output.touch(earlier)
        oversample(clean, output, "--force")
    finally:
        os.umask(umask)
    assert output.stat().st_mode & 0o777 == expected


@pytest.mark.parametrize("opened", ["before", "during"])
def test_an_output_that_is_open_in_excel_costs_no_run(clean, output, monkeypatch, opened):
    """Windows lets nobody write or replace such a file."""
    fits, open_, replace = [], Path.open, Path.replace

    def guard(path):
        if path == output and (fits or opened == "before"):
            raise PermissionError(errno.EACCES, "Access is denied")
        return path

    output.write_text("mine")
    with monkeypatch.context() as patch:
        patch.setattr(
            QuickBackend, "fit", lambda _, table, job: fits.append(1) or QuickModel(table)
        )
        patch.setattr(Path, "open", lambda path, *a, **k: open_(guard(path), *a, **k))
        patch.setattr(Path, "replace", lambda path, target: replace(path, guard(target)))
        line = refusal(clean, "-o", output, "--force")
    assert output.read_text() == "mine"
    if opened == "before":
        assert "open in another program" in line and not fits
    else:
        assert line.endswith("out.new.csv.")
        assert counts(output.with_name("out.new.csv")) == {"no": 30, "yes": 30}


@pytest.mark.parametrize("name", ["in.xlsx", "in.csv"])
def test_force_does_not_drop_what_the_input_holds_besides_the_table(clean, output, name):
    source = output.with_name(name)
    if name == "in.csv":
        source.write_bytes(b"Spring export\n" + clean.read_bytes())
    else:
        with pd.ExcelWriter(source) as book:
            pd.read_csv(clean).to_excel(book, index=False)
            pd.DataFrame({"Notes": ["mine"]}).to_excel(book, sheet_name="Notes")
    before = source.read_bytes()
    assert "Choose another name" in refusal(source, "-o", source, "--force")
    assert source.read_bytes() == before
    oversample(clean, clean, "--force")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("mishap", [OSError(errno.ENOSPC, "Disk full"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_leaves_no_half_file(clean, output, monkeypatch, suffix, mishap):
    def fail(descriptor):
        raise mishap

    output = output.with_suffix(suffix)
    output.write_text("mine")
    monkeypatch.setattr(os, "fsync", fail)
    result = lito("oversample", clean, "-t", "churn", "-o", output, "--force")
    assert result.exit_code == (1 if isinstance(mishap, OSError) else 130)
    assert (f"Could not write {output}: Disk full" in result.stderr) == (result.exit_code == 1)
    assert (sorted(output.parent.iterdir()), output.read_text()) == ([clean, output], "mine")


def test_a_shortfall_keeps_the_accepted_rows_under_another_name(clean, output, monkeypatch):
    generate = QuickModel.generate

    def generate_once(self, label, n, seed):
        if vars(self).setdefault("first", seed) != seed:
            raise BackendError("The budget is spent.")
        return generate(self, label, 5, seed)

    monkeypatch.setattr(QuickModel, "generate", generate_once)
    for name in ("out.partial.csv", "out.partial2.csv"):
        line = refusal(clean, "-o", output, "--no-authenticate")
        assert "The budget is spent." in line and line.endswith(f"{name}.")
        assert counts(output.with_name(name)) == {"no": 30, "yes": 15}
    assert not output.exists()


@pytest.mark.parametrize("mishap", ["ctrl-c", "full disk"])
def test_paid_replies_outlive_a_mishap_until_the_cache_is_cleared(
    clean, output, monkeypatch, mishap
):
    def fail(*_):
        raise KeyboardInterrupt if mishap == "ctrl-c" else OSError(errno.ENOSPC, "Disk full")

    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    cache = ["--cache-dir", output.parent / "cache"]
    with ChatServer() as server:
        options = ["--backend", "openai", "--base-url", server.url, *cache]
        with monkeypatch.context() as patch:
            patch.setattr(
                *((Validator, "admit") if mishap == "ctrl-c" else (delimited, "write")), fail
            )
            assert lito("oversample", clean, "-t", "churn", "-o", output, *options).exit_code
        paid = len(server.requests)
        assert paid and not output.exists()
        assert f"{paid} replies came from the cache" in oversample(clean, output, *options).stdout
    assert lito("clear-cache", *cache).stdout == f"Deleted {len(server.requests)} cached replies.\n"


def test_help_and_a_mistyped_target_load_no_heavy_library(clean):
    script = f"""
import sys
from typer.testing import CliRunner
from lito_icl.cli import app
assert "Example" in CliRunner().invoke(app, ["--help"]).stdout
assert "Examples" in CliRunner().invoke(app, ["oversample", "--help"]).stdout
assert not {{"numpy", "pandas", "sklearn", "torch", "openai"}} & set(sys.modules)
result = CliRunner().invoke(app, ["oversample", {str(clean)!r}, "-t", "chrn", "--dry-run"])
assert "Did you mean 'churn'?" in result.stderr
assert not {{"sklearn", "torch", "openai"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_new_gaps_are_typed_like_the_real_ones(tmp_path, output):
    lines = [
        f"{i * 7.3:.1f},{' ' if i % 3 == 0 else i / 4},{'no' if i > 14 else 'yes'}"
        for i in range(60)
    ]
    (path := tmp_path / "in.csv").write_text("\n".join(["age,total,churn", *lines]))
    oversample(path, output, "--no-authenticate")
    totals = set(pd.read_csv(output, dtype=str, keep_default_na=False)["total"][60:])
    assert " " in totals and "" not in totals
