"""Search for a model's settings with KerasTuner's Hyperband, and test the winner once.

python examples/tune.py [--data countries] [--epochs 6] [--directory searches]

The same command resumes a search that was stopped.
"""

import argparse

import kgfit

# isort: split
import keras_tuner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="countries", help="the name of a dataset")
    parser.add_argument("--epochs", type=int, default=6, help="the most that a trial has")
    parser.add_argument("--directory", default="searches", help="where the trials are kept")
    arguments = parser.parse_args()

    graph = kgfit.datasets.load(arguments.data)
    hypermodel = kgfit.tuning.KGEHyperModel(
        graph,
        model=["complex", "rotate"],  # Choices,
        loss="softmax",  # one value,
        hidden_channels=(16, 128),  # or a range. The rest is searched around its default.
    )
    tuner = keras_tuner.Hyperband(
        hypermodel,
        objective=keras_tuner.Objective("val_mrr", "max"),
        max_epochs=arguments.epochs,
        seed=1,
        directory=arguments.directory,
        project_name=hypermodel.name,
    )
    tuner.search(graph.train, validation_data=graph.valid, verbose=0)

    best = tuner.oracle.get_best_trials()[0]
    print(f"The best of {len(tuner.oracle.trials)} trials, with validation MRR {best.score:.3f}:")
    print(hypermodel.plan(best.hyperparameters))
    metrics = tuner.get_best_models()[0].evaluate(graph.test, verbose=0, return_dict=True)
    print(f"Test MRR: {metrics['mrr']:.3f}")


if __name__ == "__main__":
    main()
