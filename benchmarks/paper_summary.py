"""The results of paper_tables.py as Markdown, beside the figures that the paper reports."""

import numpy as np
import pandas as pd
import protocol

# From Yang et al. (ICLR 2024), for PAPER_TABLES in order. Their mild Sick has a ratio of 12.2.
# fmt: off
QUOTED_SCORES = {  # tables 1 and 2: F1 and balanced accuracy
    ("extreme", "SOS"): [(56.19, 56.71), (65.65, 63.30), (80.53, 83.04),
                         (49.80, 54.39), (47.53, 50.79), (75.66, 76.35)],
    ("extreme", "LITO-C"): [(61.91, 62.11), (73.75, 71.06), (85.09, 84.69),
                            (63.04, 63.20), (66.62, 67.58), (81.74, 81.14)],
    ("extreme", "LITO-B"): [(65.52, 67.33), (74.58, 73.09), (85.63, 87.67),
                            (64.23, 64.05), (68.02, 69.08), (76.81, 78.24)],
    ("mild", "SOS"): [(60.96, 60.16), (74.24, 75.19), (84.04, 90.51),
                      (53.06, 55.92), (68.66, 69.93), (83.05, 82.79)],
    ("mild", "LITO-C"): [(67.94, 67.48), (75.85, 77.66), (86.00, 91.13),
                         (64.29, 64.00), (78.13, 79.23), (84.53, 83.82)],
    ("mild", "LITO-B"): [(66.86, 68.85), (75.59, 76.86), (85.83, 91.92),
                         (65.94, 66.12), (79.74, 80.64), (84.69, 83.92)],
}
QUOTED_CLOSENESS = {  # tables 6 and 7: coverage and spillage
    ("extreme", "SOS"): [(0.608, 0.203), (0.769, 0.213), (0.929, 0.466),
                         (0.375, 0.553), (0.657, 0.161), (0.338, 0.045)],
    ("extreme", "LITO-C"): [(0.945, 0.629), (0.891, 0.324), (0.950, 0.466),
                            (0.761, 0.338), (0.912, 0.370), (0.672, 0.108)],
}
# fmt: on
SCORES, CLOSENESS = ["f1", "bacc"], ["coverage", "spillage"]


def summarise(results, ablation):
    """`results` has a row for each table, ratio, seed and method; `ablation` names table 3's."""
    results = results.reindex(columns=results.columns.union([*SCORES, *CLOSENESS, "ap", "copies"]))
    ours = results[~results.method.isin(ablation) | (results.method == "lito-b")]
    extreme = results.ratio == results.table.map(protocol.extreme_ratio)
    scores = pd.concat([ours, _quoted(QUOTED_SCORES, SCORES, ours)])
    scores["score"] = scores[SCORES].mean(axis="columns")
    closeness = pd.concat([ours, _quoted(QUOTED_CLOSENESS, CLOSENESS, ours)])
    ablated = results[results.method.isin(ablation) & extreme]
    ablated = ablated[ablated.table.isin(ablated.table[ablated.method != "lito-b"])]
    short = results[results.get("filled", pd.Series(100, results.index)) < 100]
    sections = {
        "Macro F1 / balanced accuracy (tables 1 and 2)": _grid(scores, SCORES),
        "Mean of F1 and balanced accuracy ± standard error": _grid(scores, ["score"], errors=True),
        "XGBoost's average precision ± standard error": _grid(ours, ["ap"], errors=True),
        "Ablation: macro F1 / balanced accuracy (table 3)": _grid(ablated, SCORES),
        "Coverage / spillage (tables 6 and 7)": _grid(closeness, CLOSENESS, digits=3),
        "Percent of new rows that copy a real row": _grid(ours, ["copies"], digits=2),
        "Runs that fell short: percent of the rows asked for": _grid(short, ["filled"]),
        "Seconds to fit and sample (a first LITO run also imports torch)": _grid(ours, ["seconds"]),
        "Splits": _grid(results.assign(n=_group(results).seed.transform("size")), ["n"], digits=0),
    }
    return "\n\n".join(f"## {title}\n\n{grid}" for title, grid in sections.items() if grid)


def _quoted(figures, measures, ours):
    """The paper's figures for the settings that were run."""
    settings = set(zip(ours.table, ours.ratio, strict=True))
    rows = []
    for (severity, method), pairs in figures.items():
        for table, pair in zip(protocol.PAPER_TABLES, pairs, strict=True):
            ratio = protocol.MILD_RATIO if severity == "mild" else protocol.extreme_ratio(table)
            if (table, ratio) in settings:
                rows.append((table, ratio, f"{method} (quoted)", *pair))
    return pd.DataFrame(rows, columns=["table", "ratio", "method", *measures]) if rows else None


def _group(results):
    return results.groupby(["table", "ratio", "method"])


def _grid(results, measures, digits=1, errors=False):
    """A row for each setting and a column for each method; empty if nothing was measured."""
    results = results.reindex(columns=["table", "ratio", "method", *measures]).dropna()
    cells = {}
    for key, runs in _group(results):
        cells[key] = " / ".join(f"{runs[measure].mean():.{digits}f}" for measure in measures)
        if errors and not np.isnan(error := runs[measures[0]].sem()):
            cells[key] += f" ± {error:.{digits}f}"
    methods, tables = list(results.method.unique()), protocol.PAPER_TABLES + protocol.OTHER_TABLES
    settings = sorted(
        {key[:2] for key in cells},
        key=lambda s: (
            s[0] in protocol.OTHER_TABLES,
            s[1] <= protocol.MILD_RATIO,
            tables.index(s[0]),
            s[1],
        ),
    )
    lines = [["Table", "Ratio", *methods], ["---", *["---:"] * (len(methods) + 1)]]
    lines += [[t, str(r), *(cells.get((t, r, m), "") for m in methods)] for t, r in settings]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if cells else ""
