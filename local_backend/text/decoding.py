"""Drawing and scoring phrases, a whole batch at a time."""

import numpy as np
import torch

from local_backend.text.predictor import Predictor, Reader

# Tokens between looks at which rows are complete. Each look stalls an accelerator.
CPU_STRIDE, ACCELERATOR_STRIDE = 1, 16


def complete(
    predictor: Predictor, known: np.ndarray, columns: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The `known` phrases, with one of `columns` drawn for each -1. Those come last in a row.

    Every row reads one token a step, whichever column it is in, so none reads padding.
    """
    grammar, reader = predictor.grammar, Reader(predictor)
    prompts = grammar.rows(known)
    start, limit = int(prompts.lengths.min()), grammar.longest_row
    logits = _read_prompts(reader, prompts.nodes[:, :start])
    everyone, slots = np.arange(len(known)), (known >= 0).sum(axis=1)
    # A complete row idles in a spare last slot.
    root, drawn = (grammar.tensor(np.c_[part, part[:, 0]]) for part in (columns, known))
    script = np.full((len(known), limit + 1), -1)  # the rest of each prompt, and the next root
    script[:, : prompts.nodes.shape[1]] = np.where(prompts.columns < 0, -1, prompts.nodes)
    script[everyone, prompts.lengths] = columns[everyone, slots % columns.shape[1]]
    forced, uniform = grammar.tensor(script), grammar.tensor(rng.random(script.shape, np.float32))
    alive, nodes, slot = map(grammar.tensor, (everyone, prompts.nodes[:, start - 1], slots))
    result = drawn.clone()
    spare = columns.shape[1]
    stride = CPU_STRIDE if grammar.device.type == "cpu" else ACCELERATOR_STRIDE
    for position in range(start, limit + 1):
        children = _draw(predictor, nodes, logits, uniform[:, position])
        free = forced[:, position] < 0
        drawn.scatter_(1, slot[:, None], grammar.only_phrase[children].where(free, -1)[:, None])
        ended = free & (grammar.child_count[children] == 0)
        slot = (slot + ended).clamp(max=spare)
        nodes = torch.where(ended, root.gather(1, slot[:, None])[:, 0], children)
        nodes = nodes.where(free, forced[:, position])
        if position % stride == 0 or position == limit:
            result[alive] = drawn
            going = (drawn[:, :spare] < 0).any(dim=1).nonzero()[:, 0]
            if not len(going):
                break
            if len(going) < len(alive):
                reader.select(going)
                alive, nodes, slot, drawn, root, forced, uniform = (
                    part[going] for part in (alive, nodes, slot, drawn, root, forced, uniform)
                )
        logits = reader.read(nodes[:, None])[:, -1]
    return result[:, :spare].cpu().numpy()


def _read_prompts(reader: Reader, nodes: np.ndarray) -> torch.Tensor:
    """The logits after the last node. What all rows begin with is read once."""
    shared = int((nodes == nodes[0]).all(axis=0).cumprod().sum())
    logits = reader.read(nodes[:1, :shared]).expand(len(nodes), -1, -1)
    reader.select(logits.new_zeros(len(nodes), dtype=torch.long))
    if shared < nodes.shape[1]:
        logits = reader.read(nodes[:, shared:])
    return logits[:, -1]


def _draw(
    predictor: Predictor, nodes: torch.Tensor, logits: torch.Tensor, uniform: torch.Tensor
) -> torch.Tensor:
    grammar = predictor.grammar
    below = predictor.log_probabilities(nodes, logits).exp().cumsum(dim=1) <= uniform[:, None]
    return grammar.first_child[nodes] + below.sum(dim=1).minimum(grammar.child_count[nodes] - 1)


def score_endings(predictor: Predictor, known: np.ndarray, endings: np.ndarray) -> np.ndarray:
    """The log probability of each of one column's phrases after each row: (rows, endings)."""
    grammar, reader = predictor.grammar, Reader(predictor)
    prompts = grammar.rows(known)
    lengths, start = prompts.lengths, prompts.lengths.min()
    reader.read(prompts.nodes[:, :start])
    paths = [grammar.path(ending) for ending in endings]
    forks = [np.flatnonzero(grammar.choices[path] > 1) for path in paths]
    logits_at: dict[int, torch.Tensor] = {}
    scores = torch.zeros(len(known), len(endings), device=grammar.device)
    everyone = grammar.tensor(np.arange(len(known)))
    # The deepest first: reading one ending serves all that part from it on the way.
    for i in sorted(range(len(endings)), key=lambda i: -forks[i][-1]):
        path = paths[i]
        if path[forks[i][-1]] not in logits_at:
            nodes = grammar.rows(np.c_[known, np.full(len(known), endings[i])]).nodes
            logits = reader.fork().read(nodes[:, start : lengths.max() + forks[i][-1] + 1])
            for depth in forks[i]:
                logits_at[path[depth]] = logits[everyone, grammar.tensor(lengths - start + depth)]
        for depth in forks[i]:
            parents, children = (np.full(len(known), node) for node in path[depth : depth + 2])
            scores[:, i] += predictor.log_probability(parents, children, logits_at[path[depth]])
    return scores.cpu().numpy()
