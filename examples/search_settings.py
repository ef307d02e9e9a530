"""Search settings with Optuna, which ends a poor trial early. It needs: pip install optuna"""

from typing import Any

import optuna

import gtree

reviews = gtree.datasets.load_reviews()


def objective(trial: optuna.Trial) -> float:
    def report(epoch: dict[str, Any]) -> None:
        trial.report(epoch["dev.macro_f1"], epoch["epoch"])
        if trial.should_prune():
            raise optuna.TrialPruned

    model = gtree.train(
        "classify",
        reviews["train"],
        dev=reviews["dev"],
        lr=trial.suggest_float("lr", 0.001, 0.3, log=True),
        hidden=trial.suggest_int("hidden", 16, 64, step=16),
        readout=trial.suggest_categorical("readout", ["root", "max"]),
        optimizer="adagrad",
        epochs=5,
        select="macro_f1",
        on_epoch=report,
        progress=False,
    )
    return model.record["metrics"]["dev.macro_f1"]


study = optuna.create_study(
    direction="maximize",
    sampler=optuna.samplers.TPESampler(seed=0),
    pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
)
study.optimize(objective, n_trials=8)
pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
print(f"Best dev macro-F1: {study.best_value:.3f}, with {study.best_params}. Pruned: {len(pruned)}")
