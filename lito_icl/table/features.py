"""Cells as the numeric matrix that a scikit-learn model needs."""

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from lito_icl.table.columns import Category
from lito_icl.table.schema import Schema

HUGE = 1e150  # beyond which standardising would overflow
MOST_LEVELS = 50


def feature_encoder(schema: Schema, sparse: bool = False) -> Pipeline:
    """For cells. A classifier gets the derived columns too, which are often the most telling."""
    categories = [c.name for c in schema.columns if isinstance(c, Category)]
    numbers = [c.name for c in schema.columns if not isinstance(c, Category)]
    numbers += [derived.name for derived in schema.derived if not derived.kept]
    steps = FunctionTransformer(schema.with_derived), matrix_encoder(numbers, categories, sparse)
    return make_pipeline(*steps).set_output(transform="default")


def matrix_encoder(
    numbers: list[str], categories: list[str], sparse: bool = False
) -> ColumnTransformer:
    """Numbers filled and standardised, and flagged where missing; categories one-hot."""
    filled = SimpleImputer(strategy="median", keep_empty_features=True)
    bounded = FunctionTransformer(np.clip, kw_args={"a_min": -HUGE, "a_max": HUGE})
    flagged = "all" if sparse else "missing-only"  # a sparse matrix cannot have an empty part
    gaps = MissingIndicator(features=flagged, sparse=sparse, error_on_new=False)
    one_hot = OneHotEncoder(
        handle_unknown="ignore", max_categories=MOST_LEVELS, sparse_output=sparse
    )
    # A level that the real rows lack is INVALID, an infinity, which the encoder would refuse.
    finite = FunctionTransformer(np.nan_to_num, kw_args={"nan": -1, "posinf": -2})
    return ColumnTransformer(
        [
            ("numbers", make_pipeline(bounded, filled, StandardScaler()), numbers),
            ("gaps", gaps, numbers),
            ("categories", make_pipeline(finite, one_hot), categories),
        ]
    ).set_output(transform="default")
