"""Time the samplers against a neighbour search, and the classifier against a plain loop.

python benchmarks/multilabel_speed.py samplers
python benchmarks/multilabel_speed.py memory
python benchmarks/multilabel_speed.py classifier goemotions_train.csv.gz [TEXTS]

Times are CPU seconds on one thread.
"""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from lito_icl.multilabel import MLSMOTE, MLSOL, MLTL, MLeNN, MultiViewClassifier, PerLabelSMOTE

SAMPLERS = (PerLabelSMOTE, MLSMOTE, MLSOL, MLeNN, MLTL)
EPOCHS, BATCH_SIZE = 5, 32


def seconds(function: Callable, *arguments: object) -> float:
    start = time.process_time()
    with threadpool_limits(1):
        function(*arguments)
    return time.process_time() - start


def random_rows(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """768 features, and 28 labels carried by 33% down to 0.2% of the rows."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 768), dtype=np.float32)
    return X, rng.random((n_rows, 28)) < np.geomspace(0.33, 0.002, 28)


def samplers() -> None:
    X, Y = random_rows(20_000)
    search = seconds(lambda: NearestNeighbors(n_neighbors=5, algorithm="brute").fit(X).kneighbors())
    print(f"brute-force search: {search:.1f} s")
    for kind in SAMPLERS:
        taken = seconds(kind().fit_resample, X, Y)
        print(f"{kind.__name__}: {taken:.1f} s, {taken / search:.2f} searches", flush=True)


def memory() -> None:
    for kind in SAMPLERS:
        for n_rows in (2500, 5000, 10_000):
            X, Y = random_rows(n_rows)
            tracemalloc.start()
            kind().fit_resample(X, Y)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{kind.__name__}, {n_rows} rows: peak of {peak / X.nbytes:.1f} times X")


def plain_loop(name: str, texts: np.ndarray, Y: np.ndarray, held: np.ndarray) -> None:
    """Train the last block and a head, padding each batch to its longest text."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokeniser = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(
        name, num_labels=Y.shape[1], problem_type="multi_label_classification"
    )
    model.distilbert.requires_grad_(False)
    model.distilbert.transformer.layer[-1].requires_grad_(True)
    optimiser = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], fused=True)
    rng = np.random.default_rng(0)
    model.train()
    for _ in range(EPOCHS):
        order = rng.permutation(np.setdiff1d(np.arange(len(Y)), held))
        for batch in np.split(order, range(BATCH_SIZE, len(order), BATCH_SIZE)):
            inputs = tokeniser(texts[batch].tolist(), padding=True, return_tensors="pt")
            model(**inputs, labels=torch.tensor(Y[batch], dtype=torch.float32)).loss.backward()
            optimiser.step()
            optimiser.zero_grad()


def classifier(path: str, n_texts: str = "500") -> None:
    from lito_icl.multilabel import training

    training.PATIENCE = EPOCHS  # No early stop: both sides run every epoch.
    table = pd.read_csv(path, keep_default_na=False).sample(int(n_texts), random_state=0)
    texts, Y = table.pop("text").to_numpy(), table.to_numpy()
    model = MultiViewClassifier(epochs=EPOCHS, batch_size=BATCH_SIZE, device="cpu", progress=False)
    ours = seconds(model.fit, texts, Y)
    plain = seconds(plain_loop, model.model, texts, Y, model.validation_rows_)
    print(
        f"{len(texts)} texts, {len(model.validation_rows_)} held out, {len(model.history_)} epochs"
    )
    print(f"MultiViewClassifier {ours:.1f} s, plain loop {plain:.1f} s: {plain / ours:.1f} times")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", r".* removed \d+ of")
    {"samplers": samplers, "memory": memory, "classifier": classifier}[sys.argv[1]](*sys.argv[2:])
