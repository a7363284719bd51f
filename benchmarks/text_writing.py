"""Do written texts help the multi-view classifier on GoEmotions?

python -m benchmarks.text_writing DATA RESULTS {multi,single} --model MODEL [--base-url URL]

DATA is as for multilabel_goemotions. "multi" is that benchmark's task. "single" takes the comments
that have exactly one of the ten commonest emotions, and cuts every second class to ten texts.
--offline writes with a local model. Each run is kept in RESULTS, so the benchmark resumes.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from benchmarks.multilabel_goemotions import TRAINING_TEXTS
from lito_icl import LocalBackend, OpenAIBackend
from lito_icl.multilabel import MLSMOTE, MultiViewClassifier, TextSampler, minority_labels
from lito_icl.multilabel.inputs import check_targets
from lito_icl.multilabel.validation import macro_average_precision, tune_thresholds
from lito_icl.sampling.texts import near_pairs, shingles

DESCRIPTION = "They are comments from Reddit, labelled with the emotions that they express."
CLASSES, RARE_TEXTS = 10, 10
DRAFTS = {"multi": 200, "single": 100}


class Repeater(TextSampler):
    """The control: real texts again, as many as the drafts."""

    def fit_resample(self, X, Y):
        commission, _ = self._commission(X, Y)
        wanted, corpus = commission.job.wanted, commission.corpus
        again = [np.resize(corpus.members(label), n) for label, n in wanted.items()]
        rows = np.concatenate([np.arange(len(X)), *again])
        return X[rows], Y.take(rows, axis=0)


def read(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, keep_default_na=False)
    return table.rename(columns=lambda name: name.removeprefix("label_")).set_index("text")


def load(data: Path, task: str, seed: int) -> tuple:
    """The training labels and the test ones, both indexed by their texts, and the rare labels."""
    train = read(data / "goemotions_train.csv.gz").sample(TRAINING_TEXTS, random_state=0)
    test = read(data / "goemotions_test.csv.gz")
    if task == "multi":
        return train, test, train.columns[minority_labels(train)].tolist()
    train, test = (Y[Y.sum(axis=1) == 1].idxmax(axis=1) for Y in (train, test))
    classes = train[train != "neutral"].value_counts().index[:CLASSES]
    train, rare = train[train.isin(classes)].sample(frac=1, random_state=seed), classes[1::2]
    cut = train.isin(rare) & (train.groupby(train).cumcount() >= RARE_TEXTS)
    return train[~cut], test[test.isin(classes)], rare.tolist()


def chat_model(model: str, url: str | None, results: Path) -> OpenAIBackend:
    return OpenAIBackend(
        model, base_url=url, description=DESCRIPTION, context_tokens=64_000, rows_per_request=300,
        timeout=7200, cache_dir=results,
    )  # fmt: skip


def methods(writer, tagger, drafts: dict[str, int], seed: int) -> dict[str, dict]:
    common = {"drafts": drafts, "random_state": seed}
    written = {"sampler": TextSampler(writer, authenticate=tagger, **common)}
    return {
        "No resampling": {"sampler": None},
        "MLSMOTE": {"sampler": MLSMOTE(random_state=seed)},
        "Weighted loss": {"sampler": None, "weighted_loss": True},
        f"Repeated texts ({sum(drafts.values())})": {"sampler": Repeater(writer, **common)},
        f"{writer.model}, not authenticated": {
            "sampler": TextSampler(writer, authenticate=False, **common)
        },
        str(writer.model): written,
        f"{writer.model} and weighted loss": written | {"weighted_loss": True},
    }


def run(model: MultiViewClassifier, train, test, rare: list[str]) -> dict[str, float]:
    probabilities = model.fit(train.index, train).predict_proba(test.index)
    truth, names, exclusive = check_targets(test, len(test))
    if exclusive:
        found = probabilities == probabilities.max(axis=1, keepdims=True)
    else:
        found = probabilities > model.thresholds_
    is_rare = np.isin(names, rare)
    scores = {
        "rare AP": macro_average_precision(truth[:, is_rare], probabilities[:, is_rare]),
        "AP": macro_average_precision(truth, probabilities),
        "rare F1": f1_score(truth[:, is_rare], found[:, is_rare], average="macro"),
        "macro F1": f1_score(truth, found, average="macro"),
        "micro F1": f1_score(truth, found, average="micro"),
    }
    scores = {name: 100 * value for name, value in scores.items()}
    scores["never predicted"] = (~found.any(axis=0)).sum()
    if hasattr(model.sampler_, "drafts_"):
        kept = model.sampler_.drafts_.query("rejected == ''")["text"].tolist()
        twins = near_pairs(shingles(kept), shingles(test.index.tolist()))[:, 0]
        scores |= {"kept": len(kept), "near a test text": len(set(twins))}
        scores["tokens"] = model.sampler_.report_.tokens  # 0 if they came from the cache
    return scores if exclusive else scores | without_words(model, train, test, is_rare)


def without_words(model: MultiViewClassifier, train, test, is_rare) -> dict[str, float]:
    """The same network alone, with thresholds of its own."""
    model.words_, held, truth = None, train.iloc[model.validation_rows_], test.to_numpy(bool)
    cuts = tune_thresholds(held.to_numpy(bool), model.predict_proba(held.index))
    alone = model.predict_proba(test.index)
    return {
        "rare AP, no words": 100 * macro_average_precision(truth[:, is_rare], alone[:, is_rare]),
        "macro F1, no words": 100 * f1_score(truth, alone > cuts, average="macro"),
    }


def main(arguments: argparse.Namespace) -> None:
    results, task, scores = arguments.results, arguments.task, {}
    results.mkdir(parents=True, exist_ok=True)
    writer = chat_model(arguments.model, arguments.base_url, results)
    tagger = arguments.tagger_url and chat_model(arguments.model, arguments.tagger_url, results)
    if arguments.offline:
        writer = LocalBackend(arguments.model, encoding="text")
    for seed in arguments.seeds:
        train, test, rare = load(arguments.data, task, seed)
        drafts = dict.fromkeys(rare, arguments.drafts or DRAFTS[task])
        for name, settings in methods(writer, tagger or True, drafts, seed).items():
            path = results / f"{task} {name.replace('/', '-')} {seed}.json"
            if not path.exists():
                model = MultiViewClassifier(cache_dir=results / "cache", random_state=seed)
                pd.Series(run(model.set_params(**settings), train, test, rare)).to_json(path)
            scores[name, seed] = pd.read_json(path, typ="series")
    by_method = pd.DataFrame(scores).T.groupby(level=0, sort=False)
    mean, low, high = (by_method.agg(how).map("{:.1f}".format) for how in ("mean", "min", "max"))
    print(f"Mean and range over seeds {arguments.seeds}; scores are in points")
    print((mean + " (" + low + " to " + high + ")").T.to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("task", choices=list(DRAFTS))
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--tagger-url", help="another server, to authenticate")
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("--drafts", type=int, help="of each rare label")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    main(parser.parse_args())
