"""The experiment's means, and its analysis of variance."""

from typing import NamedTuple

import pandas as pd
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

SCORES = ["f1_micro", "f1_macro"]
_FACTORS = ["recipe", "share", "masked", "out_of_set"]


class Analysis(NamedTuple):
    means: pd.DataFrame  # over the folds or replicates of each experiment
    anova: pd.DataFrame
    effects: pd.DataFrame  # against the baseline: the first recipe, the largest share, masked, within a set


def analyse(runs: pd.DataFrame) -> Analysis:
    """The model has the recipe as a main effect and all interactions of the other factors, as in the paper's tables."""
    experiments = runs.groupby(["recipe", "share", "masked", "trained_on", "tested_on"], sort=False)
    means = experiments[SCORES].mean().join(experiments.size().rename("runs")).reset_index()

    table = runs.assign(out_of_set=runs["trained_on"] != runs["tested_on"])
    for factor in _FACTORS:
        levels = table[factor].unique()
        ordered = levels if factor == "recipe" else sorted(levels, reverse=factor != "out_of_set")
        table[factor] = pd.Categorical(table[factor].astype(str), [str(level) for level in ordered])
    varied = [factor for factor in _FACTORS if table[factor].nunique() > 1]
    terms = [*{"recipe"} & set(varied), "*".join(factor for factor in varied if factor != "recipe")]
    anovas, effects = [], []
    for score in SCORES:
        fitted = ols(f"{score} ~ {' + '.join(filter(None, terms)) or 1}", table).fit()
        # Type II sums, since there are not as many folds as replicates.
        anova = anova_lm(fitted, typ=2).rename(columns={"PR(>F)": "p"}) if varied else pd.DataFrame()
        effect = pd.DataFrame({"effect": fitted.params, "error": fitted.bse, "p": fitted.pvalues})
        effect.index = effect.index.str.replace(r"\[T\.(.*?)\]", r"=\1", regex=True).str.replace(
            "Intercept", "baseline"
        )
        anovas.append(anova)
        effects.append(effect)
    anova, effect = (
        pd.concat(parts, keys=SCORES, names=["score", "term"]).reset_index() for parts in (anovas, effects)
    )
    return Analysis(means, anova, effect)
